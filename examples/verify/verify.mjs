import { createHmac, timingSafeEqual } from "node:crypto";

// headers has lower-case names, as in node:http. body is a Buffer of the bytes received.
export function verify(secret, headers, body, now = Date.now() / 1000) {
  const timestamp = headers["openwop-timestamp"] ?? "";
  if (!/^\d{1,12}$/.test(timestamp) || Math.abs(now - Number(timestamp)) > 300) return false;
  const mac = createHmac("sha256", secret).update(`${timestamp}.`).update(body).digest("hex");
  const expected = Buffer.from(`sha256=${mac}`);
  const given = Buffer.from(headers["openwop-signature"] ?? "");
  return headers["openwop-signature-algorithm"] === "v1" &&
    given.length === expected.length && timingSafeEqual(given, expected);
}
