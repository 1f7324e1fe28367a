// What the generated types must take, and what they must refuse. This is compiled and never run.
// The compiler fails on a line marked @ts-expect-error that has no error.
import createClient from "openapi-fetch";
import type { components, operations, paths, webhooks } from "./wophost.js";

type Schemas = components["schemas"];
const client = createClient<paths>();

client.POST("/runs", { body: { workflowId: "approval", inputs: { title: "x", artifact: { rows: [1] } }, metadata: { ticket: 7 } } });
// @ts-expect-error A create needs a workflow.
client.POST("/runs", { body: { inputs: {} } });
// @ts-expect-error Inputs are an object.
client.POST("/runs", { body: { workflowId: "approval", inputs: "x" } });
// @ts-expect-error There is no such status.
client.GET("/runs", { params: { query: { status: "waiting" } } });

const byToken = "/interrupts/{token}";
const params = { path: { token: "t" } };
client.POST(byToken, { params, body: { resumeValue: { action: "accept" } } });
client.POST(byToken, { params, body: { resumeValue: { action: "accept", replacesAnswer: "" } } });
client.POST(byToken, { params, body: { resumeValue: { action: "reject", feedback: "No", revision: 1 } } });
client.POST(byToken, { params, body: { resumeValue: { action: "edit-accept", editedArtifactData: { amount: 1 } } } });
client.POST(byToken, { params, body: { resumeValue: { action: "refine", refineFeedback: { scope: "whole", text: "Shorter" } } } });
client.POST(byToken, { params, body: { resumeValue: { action: "ask", question: "Why?" } } });
client.POST(byToken, { params, body: { resumeValue: { answers: [{ id: "region", answer: ["eu"] }] } } });
client.POST(byToken, { params, body: { resumeValue: { order: "A-1", status: "shipped" } } });
client.POST(byToken, { params, body: { resumeValue: null } });
client.POST(byToken, { params, body: { resumeValue: { action: "opened" } as unknown as Schemas["CustomValue"] } });
const withTicket = { action: "accept", ticket: "OPS-7" } as const; // as a gate's resumeSchema may ask
client.POST(byToken, { params, body: { resumeValue: withTicket } });
// @ts-expect-error There is no such action.
client.POST(byToken, { params, body: { resumeValue: { action: "approve" } } });
// @ts-expect-error An edit needs the edited artifact.
client.POST(byToken, { params, body: { resumeValue: { action: "edit-accept" } } });
// @ts-expect-error A refine needs a scope.
client.POST(byToken, { params, body: { resumeValue: { action: "refine", refineFeedback: { text: "Shorter" } } } });
// @ts-expect-error An answer names its question.
client.POST(byToken, { params, body: { resumeValue: { answers: [{ answer: "eu" }] } } });
// @ts-expect-error A resolve needs a value.
client.POST(byToken, { params, body: {} });
// @ts-expect-error A comment goes in feedback.
({ action: "accept", comment: "Fine" }) satisfies Schemas["ApprovalResponse"];

client.PUT("/admin/workflows/{workflowId}", { params: { path: { workflowId: "w" } }, body: { id: "w", nodes: [{ id: "a", type: "core.noop" }] } });
client.PATCH("/admin/approvers/{approverId}", { params: { path: { approverId: "ana" } }, body: { groups: ["finance"], away: null } });
client.POST("/hooks/results/{resumeToken}", { params: { path: { resumeToken: "t" } }, body: { status: "shipped" } });
// @ts-expect-error A secret names the hosts that it may be sent to.
client.PUT("/admin/secrets/{name}", { params: { path: { name: "KEY" } }, body: { value: "x" } });

export function readRun(run: Schemas["Run"], approval: Schemas["Approval"]) {
  run.inputs?.amount satisfies unknown;
  run.nodeStates?.review === "suspended";
  // @ts-expect-error The outcome is "approved".
  approval.outcome === "accepted";
}

export function receiveCallback(callback: Schemas["Callback"]) {
  callback.event.payload.data.title satisfies string | undefined;
  callback.intent satisfies "resolve" | "inspect";
}

export function receiveEvent(message: webhooks["runEvent"]["post"]["requestBody"]["content"]["application/json"]) {
  message.event.sequence satisfies number;
}

// No operation has a body that nothing fits.
type JSONBody<Operation> = Operation extends { requestBody?: { content: { "application/json": infer Body } } } ? Body : unknown;
type Unusable = { [Id in keyof operations]: JSONBody<operations[Id]> extends Record<string, never> ? Id : never }[keyof operations];
export const usable: [Unusable] extends [never] ? true : Unusable = true;
