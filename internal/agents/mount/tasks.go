package mount

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/wophost/wophost/internal/agents"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/ids"
)

// The SDK has no tasks, so the extension's methods and shapes are here.
const tasksExtension = "io.modelcontextprotocol/tasks"

const (
	pollWorking = 1000 // milliseconds
	pollPeople  = 5000
	// taskWait is as long as the client would wait before it polled. A run that is quicker spares it that poll.
	taskWait = pollWorking * time.Millisecond
)

// task is a run as the extension shows it. Its id is the run's.
type task struct {
	mcp.ResultBase
	ResultType    string              `json:"resultType"`
	ID            string              `json:"taskId"`
	Status        string              `json:"status"`
	StatusMessage string              `json:"statusMessage"`
	CreatedAt     string              `json:"createdAt"`
	LastUpdatedAt string              `json:"lastUpdatedAt"`
	TTL           *int64              `json:"ttlMs"` // null: it lasts as long as the run
	PollInterval  int                 `json:"pollIntervalMs"`
	InputRequests mcp.InputRequestMap `json:"inputRequests,omitempty"`
	Result        *toolResult         `json:"result,omitempty"`
}

type acknowledged struct {
	mcp.ResultBase
	ResultType string `json:"resultType"`
}

func (x *exchange) declaresTasks() bool {
	_, declared := x.Params.Meta.Capabilities.Extensions[tasksExtension]
	return declared
}

func newTask(status agents.Status, resultType string) *task {
	t := &task{
		ResultType: resultType, ID: status.RunID.Segment(), Status: "working", StatusMessage: status.Progress(),
		CreatedAt: status.StartedAt, LastUpdatedAt: status.StartedAt, PollInterval: pollWorking,
	}
	if request := status.Approval; request != nil {
		t.LastUpdatedAt, t.PollInterval = cmp.Or(request.ClosedAt, request.RaisedAt), pollPeople
	}
	t.LastUpdatedAt = cmp.Or(status.EndedAt, t.LastUpdatedAt)
	return t
}

func (m *Mount) addTasks(server *mcp.Server) {
	type params struct{ mcp.ParamsBase }
	for method, serve := range map[string]func(context.Context, *exchange, agents.Status) (mcp.Result, error){
		"tasks/get": m.getTask, "tasks/update": m.updateTask, "tasks/cancel": m.cancelTask,
	} {
		// It fails only for a method that the SDK has itself.
		_ = mcp.AddReceivingCustomMethod(server, method, func(ctx context.Context, _ *mcp.ServerSession, _ *params) (mcp.Result, error) {
			x := exchangeOf(ctx)
			status, err := m.findTask(ctx, x)
			if err != nil {
				return nil, err
			}
			return serve(ctx, x, status)
		})
	}
}

// findTask answers for another tenant's task exactly as for one that does not exist.
func (m *Mount) findTask(ctx context.Context, x *exchange) (status agents.Status, err error) {
	if !x.declaresTasks() {
		return status, &jsonrpc.Error{
			Code: mcp.CodeMissingRequiredClientCapabilities, Message: "declare the extension " + tasksExtension,
			Data: []byte(`{"requiredCapabilities":{"extensions":{"` + tasksExtension + `":{}}}}`),
		}
	}
	id, malformed := ids.ParseSegment(x.Params.TaskID)
	if malformed == nil {
		status, err = m.Calls.Get(ctx, x.Caller, id, 0)
	}
	if malformed != nil || fault.Is(err, fault.NotFound) || fault.Is(err, fault.TenantMismatch) {
		return status, fault.New(fault.NotFound, "there is no such task")
	}
	return status, err
}

func (m *Mount) getTask(_ context.Context, x *exchange, status agents.Status) (_ mcp.Result, err error) {
	t := newTask(status, "complete")
	switch {
	case status.State == agents.Cancelled:
		t.Status = "cancelled"
	case status.State.Ended(): // a run that failed is still a tool's result
		t.Status = "completed"
		t.Result, err = x.resultOf(status)
	case x.wouldElicit(status, ids.Bound{}):
		t.InputRequests = m.inputRequests(x, status.Approval)
	case status.State == agents.Questioned && x.Params.Meta.Capabilities.Elicitation != nil:
		// A model that waits for a task sees nothing until it ends, so the question goes to its user.
		t.InputRequests = mcp.InputRequestMap{replyKey(status): replyForm(status)}
	}
	if t.InputRequests != nil {
		t.Status = "input_required"
	}
	return t, err
}

// updateTask passes over responses to anything that is not asked of this caller now, as the extension wants.
func (m *Mount) updateTask(ctx context.Context, x *exchange, status agents.Status) (_ mcp.Result, err error) {
	if response, given := x.Params.InputResponses[status.ApprovalID.String()]; given && mayDecide(status) {
		// A task does not say which revision its user saw. After an edit, they decide on the page.
		request := *status.Approval
		request.Revision = 0
		if err = m.respond(ctx, x, status.RunID, &request, response); err == nil {
			// The client's next tasks/get then sees what came of the response.
			x.EndTurn()
			_, _ = m.Calls.Runs.AwaitRest(ctx, status.RunID, taskWait)
		}
	}
	if status.State == agents.Questioned {
		err = errors.Join(err, m.replyByForm(ctx, x, status))
	}
	return &acknowledged{ResultType: "complete"}, err
}

func (m *Mount) cancelTask(ctx context.Context, x *exchange, status agents.Status) (_ mcp.Result, err error) {
	if !status.State.Ended() {
		err = m.Calls.Cancel(ctx, x.Caller, status.RunID)
	}
	return &acknowledged{ResultType: "complete"}, err
}
