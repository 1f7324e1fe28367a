"""Ask a person before doing something risky. Standard library only.

    from require_approval import NotApproved, require_approval

    call = require_approval("Refund order 1042?", {"order": 1042, "amount": 120})
    refund(**call)

WOPHOST_URL and WOPHOST_KEY name the host and a key with runs:create and runs:read.
"""

import hashlib
import http.client
import json
import os
import sys
import time
import urllib.error
import urllib.parse
import urllib.request
import uuid

POLL_SECONDS = 30


class NotApproved(Exception):
    """The answer was anything but a yes. `approval` has the feedback and the votes."""

    def __init__(self, approval):
        self.approval = approval
        self.outcome = approval["outcome"]
        feedback = approval.get("feedback")
        super().__init__(f"{self.outcome}: {feedback}" if feedback else self.outcome)


class HostError(Exception):
    """The host refused the request, or stayed out of reach."""


def require_approval(title, artifact, *, description="", timeout="24h", allow_edit=False, on_question=None, key=None, patience=300):
    """Block until a person decides, and return the artifact as approved.

    An edit counts as a yes only with allow_edit; then act on the value returned,
    not on the one you passed. on_question gets an approver's question and returns
    the reply, or None to give none. For a day, calls with the same key share one
    approval, so a caller that restarts does not ask twice. patience is how many
    seconds the host may be out of reach.
    """
    inputs = {"title": title, "description": description, "artifact": artifact, "timeout": timeout}
    idempotency_key = _digest(key or str(uuid.uuid4()))
    run = _call("/runs", patience, {"workflowId": "approval", "inputs": inputs}, idempotency_key)
    path = f"/approvals/{urllib.parse.quote(run['runId'], safe='')}"
    asks = []
    while True:
        approval = _call(f"{path}?wait={POLL_SECONDS}&asksSeen={len(asks)}", patience)
        if approval["outcome"] != "pending":
            break
        seen, asks = len(asks), approval.get("asks", [])
        questions = _unanswered(asks)
        if on_question and questions and len(asks) > seen and (text := on_question(questions)):
            try:
                _call(f"{path}/replies", patience, {"text": text}, _digest(f"{path} {len(asks)}"))
            except HostError:
                # The request may have been decided while the reply was being written.
                if _call(path, patience)["outcome"] == "pending":
                    raise
    if approval["outcome"] == "approved" or (approval["outcome"] == "edited" and allow_edit):
        return approval["artifact"]
    raise NotApproved(approval)


def _unanswered(asks):
    """The questions since the last reply, a line each."""
    questions = []
    for said in asks:
        questions = questions + [said["comment"]] if said["action"] == "ask" else []
    return "\n".join(questions)


def _digest(text):
    return hashlib.sha256(text.encode()).hexdigest()


def _call(path, patience, body=None, idempotency_key=None):
    headers = {"Authorization": "Bearer " + os.environ["WOPHOST_KEY"], "OpenWOP-Version": "2"}
    data = None
    if body is not None:
        headers.update({"Content-Type": "application/json", "Idempotency-Key": idempotency_key})
        data = json.dumps(body).encode()
    base = os.environ.get("WOPHOST_URL", "http://127.0.0.1:8787").rstrip("/")
    request = urllib.request.Request(base + path, data, headers)
    give_up, pause = None, 0.1
    while True:
        try:
            with urllib.request.urlopen(request, timeout=POLL_SECONDS + 15) as response:
                return json.load(response)
        except urllib.error.HTTPError as error:
            problem = f"HTTP {error.code}: {error.read().decode(errors='replace')}"
            if error.code < 500 and error.code != 429 and "idempotency_in_flight" not in problem:
                raise HostError(problem) from None
        except (OSError, http.client.HTTPException) as error:
            problem = str(error)
        give_up = give_up or time.monotonic() + patience
        if time.monotonic() >= give_up:
            raise HostError(f"the host stayed out of reach: {problem}")
        time.sleep(pause)
        pause = min(pause * 2, 5)


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit("usage: require_approval.py TITLE ARTIFACT_JSON [--allow-edit] [--answer]")
    flags = sys.argv[3:]

    def answer(question):
        print(question, file=sys.stderr, flush=True)
        return sys.stdin.readline().strip()

    try:
        on_question = answer if "--answer" in flags else None
        print(json.dumps(require_approval(sys.argv[1], json.loads(sys.argv[2]), allow_edit="--allow-edit" in flags, on_question=on_question)))
    except (NotApproved, HostError) as error:
        sys.exit(str(error))
