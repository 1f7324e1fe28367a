// This program starts a run of the workflow "expense" and approves it.
import createClient from "openapi-fetch";
import type { paths } from "./wophost.js";

const client = createClient<paths>({
  baseUrl: process.env.WOPHOST_URL,
  headers: { Authorization: `Bearer ${process.env.WOPHOST_KEY}` },
});
const header = { Prefer: "wait=30" }; // answer once the run waits for someone or ends

const created = await client.POST("/runs", {
  params: { header },
  body: { workflowId: "expense", inputs: { who: "Bo", amount: 720 } },
});
if (created.error) throw new Error(created.error.message);
console.log(created.data.status);

const resolved = await client.POST("/runs/{runId}/interrupts/{nodeId}", {
  params: { header, path: { runId: created.data.runId, nodeId: "review" } },
  body: { resumeValue: { action: "accept", feedback: "Receipt seen" } },
});
if (resolved.error) throw new Error(resolved.error.message);
console.log(resolved.data.status);
