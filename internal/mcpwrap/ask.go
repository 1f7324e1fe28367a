package mcpwrap

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/wophost/wophost/internal/agents"
	"github.com/wophost/wophost/internal/client"
	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/userschema"
)

// Clients kill a server that lingers after they have closed its input.
const withdrawTimeout = 2 * time.Second

// notRun tells the model why the tool has not run, and what to do.
type notRun string

func (n notRun) Error() string { return string(n) }

// ask returns once the call's approval is this caller's alone to use.
func (p *proxy) ask(ctx context.Context, call *toolCall) (approved, error) {
	t, err := p.findTool(ctx, call)
	if err != nil {
		return approved{}, err
	}
	request := agents.ToolRequest{
		WorkflowID: p.WorkflowID, Server: p.Name, Fingerprint: p.Fingerprint, Timeout: p.Timeout,
		Tool: t.Name, Description: t.Description, Schema: checkable(t.InputSchema), Arguments: call.Arguments,
	}
	if call.Arguments == nil || call.Arguments.Kind() == 'n' {
		request.Arguments = jsontext.Value("{}")
	}
	// Seen through even if the agent gives up meanwhile, or there would be no id to withdraw.
	var status agents.Status
	if err := p.Host.Call(context.WithoutCancel(ctx), client.Request{
		Method: http.MethodPost, Path: "/mcp/calls", Body: request, Traceparent: agents.Traceparent(call.Meta.Rest["traceparent"]),
	}, &status); err != nil {
		return approved{}, err
	}
	status, err = p.holds.Keep(agents.Hold{
		Limit: p.Wait, HearsProgress: call.Meta.ProgressToken != nil,
		Wait: func(beat int, status agents.Status, wait time.Duration) (agents.Status, error) {
			p.reportProgress(ctx, call, beat, status)
			return p.poll(ctx, status.RunID, wait)
		},
		Abandoned: func() bool { return ctx.Err() != nil },
		Withdraw:  func(withdrawal agents.Withdrawal) { p.withdraw(ctx, status.RunID, withdrawal) },
	}, status)
	switch {
	case ctx.Err() != nil:
		return approved{}, ctx.Err()
	case err != nil:
		return approved{}, err
	case !status.State.Ended():
		return approved{}, notRun("The tool has not run yet. " + status.Message)
	}
	yes, verdict := p.judge(ctx, request, status)
	if _, decided := errors.AsType[notRun](verdict); verdict != nil && !decided {
		return approved{}, verdict
	}
	// A no is claimed too, so that the same call can be asked again.
	err = p.Host.Call(ctx, client.Request{Method: http.MethodPost, Path: client.Path("mcp", "calls", status.RunID.String(), "claim")}, nil)
	switch {
	case verdict != nil:
		return approved{}, verdict
	case fault.Is(err, fault.InterruptAlreadyResolved):
		return approved{}, notRun("An identical call has used this approval, and the tool ran for that one. Call again only if it should run a second time.")
	}
	return yes, err
}

func (p *proxy) poll(ctx context.Context, runID ids.Bound, wait time.Duration) (status agents.Status, err error) {
	err = p.Host.Call(ctx, client.Request{
		Method: http.MethodGet, Path: client.Path("mcp", "calls", runID.String()),
		Query: url.Values{"wait": {strconv.Itoa(int((wait + time.Second - 1) / time.Second))}},
	}, &status)
	return status, err
}

func (p *proxy) reportProgress(ctx context.Context, call *toolCall, beat int, status agents.Status) {
	if call.Meta.ProgressToken == nil {
		return
	}
	// Progress must only rise, and the server's own, which starts near 0, may follow.
	params, err := json.Marshal(struct {
		Token    jsontext.Value `json:"progressToken"`
		Progress float64        `json:"progress"`
		Message  string         `json:"message"`
	}{call.Meta.ProgressToken, float64(beat) / 1e9, "Waiting for approval, as run " + status.RunID.String()})
	if err == nil {
		p.toAgent(ctx, &jsonrpc.Request{Method: "notifications/progress", Params: params})
	}
}

func (p *proxy) withdraw(ctx context.Context, runID ids.Bound, withdrawal agents.Withdrawal) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), withdrawTimeout)
	defer cancel()
	if err := p.Host.Call(ctx, client.Request{
		Method: http.MethodPost, Path: client.Path("mcp", "calls", runID.String(), "withdraw"), Body: withdrawal,
	}, nil); err != nil {
		p.Log.Warn("cannot withdraw a request", "run", runID, "error", err)
	}
}

// judge reads an ended run. Completing is not enough: it must have had a yes, to these very arguments or to an edit of them.
func (p *proxy) judge(ctx context.Context, request agents.ToolRequest, status agents.Status) (approved, error) {
	if status.State != agents.Completed {
		return approved{}, notRun("The tool did not run. " + status.Message)
	}
	end, err := p.Host.Peek(ctx, status.RunID.String())
	if err != nil {
		return approved{}, err
	}
	if !end.Granted || end.Outcome != client.Completed && end.Outcome != client.Edited {
		return approved{}, notRun(fmt.Sprintf("The tool did not run: the workflow %s ended without an approval. %s", p.WorkflowID, end.Message))
	}
	var last struct {
		Artifact jsontext.Value `json:"artifact"`
	}
	if err := p.Host.Get(ctx, client.Path("approvals", status.ApprovalID.String()), &last); err != nil {
		return approved{}, err
	}
	switch {
	case last.Artifact != nil && expr.Equal(last.Artifact, request.Arguments):
		return approved{arguments: request.Arguments}, nil
	case end.Outcome != client.Edited || last.Artifact.Kind() != '{' || strings.Contains(string(last.Artifact), expr.Redacted):
		return approved{}, notRun(fmt.Sprintf("The tool did not run: the last gate of the workflow %s does not show the call's arguments, whole, as its artifact. Tell your user.", p.WorkflowID))
	}
	// A workflow of the user's own may not have held the edit to the schema.
	if schema, err := userschema.Compile(request.Schema); err == nil {
		if err := schema.Validate(last.Artifact); err != nil {
			return approved{}, notRun(fmt.Sprintf("The tool did not run: the approver changed the arguments to %s, which do not fit the tool's schema: %v", last.Artifact, err))
		}
	}
	return approved{arguments: last.Artifact, edited: true}, nil
}
