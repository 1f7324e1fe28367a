import hmac
import re
import time


def verify(secret: str, headers, body: bytes, now=None) -> bool:
    """headers must find lower-case names, as Flask's and Django's do. body is the bytes received."""
    timestamp = headers.get("openwop-timestamp", "")
    now = time.time() if now is None else now
    if not re.fullmatch(r"[0-9]{1,12}", timestamp) or abs(now - int(timestamp)) > 300:
        return False
    mac = hmac.new(secret.encode(), f"{timestamp}.".encode() + body, "sha256").hexdigest()
    given = headers.get("openwop-signature", "").encode(errors="replace")
    return headers.get("openwop-signature-algorithm") == "v1" and hmac.compare_digest(given, f"sha256={mac}".encode())
