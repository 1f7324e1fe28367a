package mount

import (
	"context"
	"encoding/json"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/wophost/wophost/internal/agents"
	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/ids"
)

// toolResult is the SDK's CallToolResult, but says isError when it is false too, as upstream's suite wants.
type toolResult struct {
	mcp.ResultBase
	ResultType string          `json:"resultType,omitempty"`
	Content    []mcp.Content   `json:"content"`
	Structured json.RawMessage `json:"structuredContent,omitempty"`
	IsError    bool            `json:"isError"`
}

func (x *exchange) result(isError bool, texts ...string) *toolResult {
	result := &toolResult{IsError: isError}
	if x.Params.Meta.Revision != "" {
		result.ResultType = "complete"
	}
	for _, text := range texts {
		result.Content = append(result.Content, &mcp.TextContent{Text: text})
	}
	return result
}

// resultOf marks even a call that only waits as an error, so that no program takes it for success.
func (x *exchange) resultOf(status agents.Status) (*toolResult, error) {
	result := x.result(status.State != agents.Completed, status.Message)
	if len(status.Outputs) > len("{}") {
		result.Content = append(result.Content, &mcp.TextContent{Text: "The workflow's outputs: " + string(status.Outputs)})
	}
	status.Impatient = false
	var err error
	result.Structured, err = jsonv2.Marshal(status)
	return result, err
}

func (m *Mount) callTool(ctx context.Context, request *mcp.CallToolRequest) (mcp.Result, error) {
	x := exchangeOf(ctx)
	call := agents.Call{WorkflowID: request.Params.Name, Inputs: jsontext.Value(request.Params.Arguments), IsTask: x.declaresTasks()}
	if call.Inputs == nil || call.Inputs.Kind() == 'n' {
		call.Inputs = jsontext.Value("{}")
	}
	if call.WorkflowID == agents.ReplyTool {
		return m.reply(ctx, x, call.Inputs)
	}
	var (
		status   agents.Status
		answered ids.Bound
		err      error
	)
	if state := request.Params.RequestState; state != "" {
		status, answered, err = m.continueCall(ctx, x, call, state)
	} else {
		status, err = m.open(ctx, x, call)
	}
	if err != nil {
		return nil, err
	}
	if call.IsTask {
		x.EndTurn()
		if status = m.Calls.AwaitRest(ctx, x.Caller, status, taskWait); !status.State.Ended() {
			return newTask(status, "task"), nil
		}
	}
	if status, err = m.hold(ctx, x, request, status, answered); err != nil {
		return nil, err
	}
	if status.State.Ended() {
		// Calls that joined the same run each get its result.
		if _, err := m.Calls.Claim(ctx, x.Caller, status.RunID, nil); err != nil && !fault.Is(err, fault.InterruptAlreadyResolved) {
			return nil, err
		}
	} else if x.wouldElicit(status, answered) {
		if asking, err := m.elicit(ctx, x, call, status); asking != nil || err != nil {
			return asking, err
		}
	}
	// The outputs are in the result twice.
	m.awaitEncoding(ctx, 2*len(status.Outputs))
	return x.resultOf(status)
}

func (m *Mount) open(ctx context.Context, x *exchange, call agents.Call) (agents.Status, error) {
	wf, err := m.Calls.Workflows.Startable(ctx, x.Caller.Tenant, call.WorkflowID)
	if err != nil {
		return agents.Status{}, err
	}
	inputs, err := expr.Plain(call.Inputs).Members()
	if err != nil {
		return agents.Status{}, fault.Invalid("arguments", "the arguments must be a JSON object")
	}
	// Models make names up, and one that nothing reads would be a wish that is silently ignored.
	if err := wf.RefuseUndeclared(inputs); err != nil {
		return agents.Status{}, err
	}
	return m.Calls.Open(ctx, x.Caller, call)
}

// hold waits until there is something to tell the agent. If the agent hangs up first, its call is withdrawn.
func (m *Mount) hold(ctx context.Context, x *exchange, request *mcp.CallToolRequest, status agents.Status, answered ids.Bound) (agents.Status, error) {
	x.EndTurn()
	waiting, stop := context.WithCancel(x.connected)
	defer stop()
	defer context.AfterFunc(x.Serving, stop)()
	token := request.Params.GetProgressToken()
	abandoned := func() bool { return x.Serving.Err() == nil && x.connected.Err() != nil }
	held, err := m.holds.Keep(agents.Hold{
		Limit: m.Wait, HearsProgress: token != nil, Abandoned: abandoned,
		CanAnswer: func(status agents.Status) bool { return x.wouldElicit(status, answered) },
		Wait: func(beat int, status agents.Status, wait time.Duration) (agents.Status, error) {
			if err := x.Recheck(); err != nil {
				return status, err
			}
			if token != nil {
				// A client that has gone ends the wait below.
				_ = request.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: token, Progress: float64(beat), Message: status.Progress()})
			}
			return m.Calls.Get(waiting, x.Caller, status.RunID, wait)
		},
		Withdraw: func(withdrawal agents.Withdrawal) {
			if _, err := m.Calls.Withdraw(context.WithoutCancel(ctx), x.Caller, status.RunID, withdrawal, nil); err != nil && !fault.Is(err, fault.NotFound) {
				m.Calls.Log.Warn("cannot withdraw an abandoned call", "run", status.RunID, "error", err)
			}
		},
	}, status)
	switch {
	case x.Serving.Err() != nil:
		return held, nil
	case abandoned():
		return held, context.Canceled
	}
	return held, err
}
