package agents

import "encoding/json"

// ReplyTool is offered beside the others, on the mount and by the proxy.
const ReplyTool = "wophost_reply"

// Reply is that tool's arguments.
type Reply struct {
	ApprovalID string `json:"approvalId"`
	Text       string `json:"text"`
}

// What a model is told of that tool.
const (
	ReplyDescription = "Answer a question that an approver asked about one of your tool calls. Use it only when a tool's result says so."
	ReplySent        = "The approver has your reply. To wait for the decision, call the first tool again with exactly the same arguments."
)

// ReplySchema is the tool's input schema.
var ReplySchema = json.RawMessage(`{"type":"object","required":["approvalId","text"],"additionalProperties":false,"properties":{` +
	`"approvalId":{"type":"string","description":"As the result with the question gave it."},` +
	`"text":{"type":"string","description":"Your answer, for a person to read."}}}`)
