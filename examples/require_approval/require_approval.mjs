// Ask a person before doing something risky. Needs Node.js 18 or later, and no package.
//
//   import { requireApproval } from "./require_approval.mjs";
//
//   const call = await requireApproval("Refund order 1042?", { order: 1042, amount: 120 });
//   await refund(call);
//
// WOPHOST_URL and WOPHOST_KEY name the host and a key with runs:create and runs:read.

import { createHash, randomUUID } from "node:crypto";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { pathToFileURL } from "node:url";

const POLL_SECONDS = 30;

/** The answer was anything but a yes. `approval` has the feedback and the votes. */
export class NotApproved extends Error {
  constructor(approval) {
    super(approval.feedback ? `${approval.outcome}: ${approval.feedback}` : approval.outcome);
    this.approval = approval;
    this.outcome = approval.outcome;
  }
}

/** The host refused the request, or stayed out of reach. */
export class HostError extends Error {}

/**
 * Waits until a person decides, and returns the artifact as approved.
 *
 * An edit counts as a yes only with allowEdit; then act on the value returned,
 * not on the one you passed. onQuestion gets an approver's question and returns
 * the reply, or nothing to give none. For a day, calls with the same key share one
 * approval, so a caller that restarts does not ask twice. patience is how many
 * seconds the host may be out of reach.
 */
export async function requireApproval(title, artifact, options = {}) {
  const { description = "", timeout = "24h", allowEdit = false, onQuestion, key = randomUUID(), patience = 300 } = options;
  const inputs = { title, description, artifact, timeout };
  const run = await call("/runs", patience, { workflowId: "approval", inputs }, digest(key));
  const path = `/approvals/${encodeURIComponent(run.runId)}`;
  let approval;
  for (let seen = 0; ; ) {
    approval = await call(`${path}?wait=${POLL_SECONDS}&asksSeen=${seen}`, patience);
    if (approval.outcome !== "pending") break;
    const asks = approval.asks ?? [];
    const questions = asks.length > seen ? unanswered(asks) : "";
    seen = asks.length;
    const text = questions && (await onQuestion?.(questions));
    if (!text) continue;
    await call(`${path}/replies`, patience, { text }, digest(`${path} ${seen}`)).catch(async (error) => {
      // The request may have been decided while the reply was being written.
      if ((await call(path, patience)).outcome === "pending") throw error;
    });
  }
  if (approval.outcome === "approved" || (approval.outcome === "edited" && allowEdit)) {
    return approval.artifact;
  }
  throw new NotApproved(approval);
}

/** The questions since the last reply, a line each. */
function unanswered(asks) {
  const lastReply = asks.findLastIndex((said) => said.action !== "ask");
  return asks.slice(lastReply + 1).map((said) => said.comment).join("\n");
}

function digest(text) {
  return createHash("sha256").update(text).digest("hex");
}

async function answerAtTerminal(question) {
  console.error(question);
  for await (const line of createInterface({ input: process.stdin })) return line.trim();
}

async function call(path, patience, body, idempotencyKey) {
  if (!process.env.WOPHOST_KEY) throw new HostError("WOPHOST_KEY is not set");
  const request = { headers: { Authorization: `Bearer ${process.env.WOPHOST_KEY}`, "OpenWOP-Version": "2" } };
  if (body) {
    Object.assign(request, { method: "POST", body: JSON.stringify(body) });
    Object.assign(request.headers, { "Content-Type": "application/json", "Idempotency-Key": idempotencyKey });
  }
  const url = new URL((process.env.WOPHOST_URL ?? "http://127.0.0.1:8787").replace(/\/$/, "") + path);
  let giveUp;
  for (let pause = 100; ; pause = Math.min(pause * 2, 5000)) {
    let problem;
    try {
      const response = await fetch(url, { ...request, signal: AbortSignal.timeout((POLL_SECONDS + 15) * 1000) });
      if (response.ok) return await response.json();
      problem = `HTTP ${response.status}: ${await response.text()}`;
      if (response.status < 500 && response.status !== 429 && !problem.includes("idempotency_in_flight")) {
        throw new HostError(problem);
      }
    } catch (error) {
      if (error instanceof HostError) throw error;
      problem = (error.cause ?? error).message;
    }
    giveUp ??= Date.now() + patience * 1000;
    if (Date.now() >= giveUp) throw new HostError(`the host stayed out of reach: ${problem}`);
    await sleep(pause);
  }
}

if (process.argv[1] && import.meta.url === pathToFileURL(process.argv[1]).href) {
  const [title, artifact, ...flags] = process.argv.slice(2);
  try {
    if (!artifact) throw new Error("usage: require_approval.mjs TITLE ARTIFACT_JSON [--allow-edit] [--answer]");
    const allowEdit = flags.includes("--allow-edit");
    const onQuestion = flags.includes("--answer") ? answerAtTerminal : undefined;
    console.log(JSON.stringify(await requireApproval(title, JSON.parse(artifact), { allowEdit, onQuestion })));
  } catch (error) {
    console.error(error.message);
    process.exitCode = 1;
  }
}
