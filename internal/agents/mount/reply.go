package mount

import (
	"context"
	stdjson "encoding/json"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/wophost/wophost/internal/agents"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/interrupt"
	"github.com/wophost/wophost/internal/runs"
)

// reply serves agents.ReplyTool.
func (m *Mount) reply(ctx context.Context, x *exchange, arguments jsontext.Value) (mcp.Result, error) {
	var reply agents.Reply
	if json.Unmarshal(arguments, &reply, json.RejectUnknownMembers(true)) != nil {
		return nil, fault.Invalid("arguments", "give approvalId and text")
	}
	id, err := ids.ParseSegment(reply.ApprovalID)
	if err == nil {
		err = m.sendReply(ctx, x, id, reply.Text)
	}
	if refusal, ok := errors.AsType[*fault.Error](err); ok {
		return x.result(true, "The reply was not sent: "+refusal.Message), nil
	}
	return x.result(false, agents.ReplySent), err
}

func (m *Mount) sendReply(ctx context.Context, x *exchange, approval ids.Bound, text string) error {
	run, approval, err := m.Calls.Interrupts.Locate(ctx, x.Caller, approval)
	if err == nil {
		_, err = m.Calls.Runs.Reply(ctx, runs.ReplyRequest{RunID: run, InterruptID: approval, Actor: interrupt.Actor{Principal: &x.Caller}, Text: text}, nil)
	}
	return err
}

// replyKey is new for each question, since a task's keys are never used twice.
func replyKey(status agents.Status) string {
	return fmt.Sprintf("%s question %d", status.ApprovalID, len(status.Approval.Asks))
}

func replyForm(status agents.Status) *mcp.ElicitParams {
	return &mcp.ElicitParams{
		Mode: "form", Message: status.Progress(),
		RequestedSchema: stdjson.RawMessage(`{"type":"object","required":["text"],"properties":{"text":{"type":"string","title":"Your reply"}}}`),
	}
}

func (m *Mount) replyByForm(ctx context.Context, x *exchange, status agents.Status) error {
	var text string
	response := x.Params.InputResponses[replyKey(status)]
	if response.Action != "accept" || json.Unmarshal(response.Content["text"], &text) != nil {
		return nil
	}
	return m.sendReply(ctx, x, status.ApprovalID, text)
}
