package mount

import (
	"context"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/wophost/wophost/internal/agents"
	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/interrupt"
	"github.com/wophost/wophost/internal/runs"
)

const roundLifetime = time.Hour

// round is what a requestState holds. It is sealed under the call's digest, which ties it to the caller and the arguments.
type round struct {
	RunID, InterruptID ids.Bound
	Number             int64
	// Revision is that of the artifact that the user was shown.
	Revision int
	Expires  time.Time
}

func roundLabel(digest []byte) string { return "mcp round " + hex.EncodeToString(digest) }

type inputResponse struct {
	Action  string                    `json:"action"`
	Content map[string]jsontext.Value `json:"content"`
}

type inputRequired struct {
	mcp.ResultBase
	ResultType    string              `json:"resultType"`
	InputRequests mcp.InputRequestMap `json:"inputRequests"`
	RequestState  string              `json:"requestState"`
}

// mayDecide is the whole of who gets an elicitation: the agent's own user is the approver only if the gate says so.
func mayDecide(status agents.Status) bool {
	request := status.Approval
	return request != nil && request.CanDecide && request.YourVote == "" && (request.Kind == gate.Approval || request.Kind == gate.Clarification)
}

// wouldElicit leaves out the request that this exchange has just answered, which may need more people.
func (x *exchange) wouldElicit(status agents.Status, answered ids.Bound) bool {
	return x.Params.Meta.Capabilities.Elicitation != nil && mayDecide(status) && status.ApprovalID != answered
}

// inputRequests is nil if the client can show the request in no way.
func (m *Mount) inputRequests(x *exchange, request *interrupt.View) mcp.InputRequestMap {
	modes := x.Params.Meta.Capabilities.Elicitation
	params := formFor(request)
	switch {
	case params != nil && (modes.Form != nil || modes.URL == nil):
	case modes.URL != nil:
		// The page asks its visitor to sign in. A link that could approve must never reach the agent.
		params = &mcp.ElicitParams{Mode: "url", Message: request.Title, URL: m.PublicURL + "/console/approvals/" + request.ID.Segment()}
	default:
		return nil
	}
	return mcp.InputRequestMap{request.ID.String(): params}
}

func (m *Mount) elicit(ctx context.Context, x *exchange, call agents.Call, status agents.Status) (mcp.Result, error) {
	requests := m.inputRequests(x, status.Approval)
	if requests == nil {
		return nil, nil
	}
	digest, err := m.Calls.Digest(x.Caller, call)
	if err != nil {
		return nil, err
	}
	number, err := m.Calls.BeginRound(ctx, status.RunID, MaxRounds)
	if errors.Is(err, agents.ErrRoundOver) {
		return nil, nil // an identical call is asking the user
	} else if err != nil {
		return nil, err
	}
	state, err := json.Marshal(round{status.RunID, status.ApprovalID, number, status.Approval.Revision, m.Calls.DB.Now().Add(roundLifetime)})
	return &inputRequired{
		ResultType: "input_required", InputRequests: requests,
		RequestState: base64.RawURLEncoding.EncodeToString(m.Calls.Key.Seal(roundLabel(digest), state)),
	}, err
}

// continueCall takes the user's response to an elicitation, and also names the request that it was for.
func (m *Mount) continueCall(ctx context.Context, x *exchange, call agents.Call, requestState string) (status agents.Status, answered ids.Bound, err error) {
	digest, err := m.Calls.Digest(x.Caller, call)
	if err != nil {
		return status, answered, err
	}
	var r round
	sealed, err := base64.RawURLEncoding.Strict().DecodeString(requestState)
	state, unsealing := m.Calls.Key.Open(roundLabel(digest), sealed)
	if err != nil || unsealing != nil || json.Unmarshal(state, &r) != nil || m.Calls.DB.Now().After(r.Expires) {
		return status, answered, fault.Invalid("requestState", "this requestState has expired, or was not given for this call")
	}
	response, given := x.Params.InputResponses[r.InterruptID.String()]
	if !given {
		return status, answered, fault.Invalid("inputResponses", "inputResponses needs an entry for "+r.InterruptID.String())
	}
	// Used up first, so that after a refused response an identical call joins the run and asks the user again.
	if err := m.Calls.EndRound(ctx, r.RunID, r.Number, digest); err != nil {
		return status, answered, err
	}
	request, err := m.Calls.Interrupts.Get(ctx, x.Caller, r.InterruptID, 0)
	if err != nil {
		return status, answered, err
	}
	request.Revision = r.Revision
	if err := m.respond(ctx, x, r.RunID, &request, response); err != nil {
		return status, answered, err
	}
	status, err = m.Calls.Get(ctx, x.Caller, r.RunID, 0)
	return status, r.InterruptID, err
}

// respond goes through the same judge as every other vote. A request that has closed meanwhile is no error.
func (m *Mount) respond(ctx context.Context, x *exchange, call ids.Bound, request *interrupt.View, response inputResponse) error {
	value := expr.Values{}
	switch {
	case request.Outcome != gate.Pending, response.Action == "accept" && response.Content == nil: // the user has gone to the page
		return nil
	case response.Action == "accept" && request.Kind == gate.Clarification:
		var answers []expr.Value
		for id, answer := range response.Content {
			answers = append(answers, expr.Values{"id": expr.String(id), "answer": expr.Plain(answer)}.Object())
		}
		slices.SortFunc(answers, func(a, b expr.Value) int { return slices.Compare(a.Real, b.Real) })
		value["answers"] = expr.Array(answers)
	case response.Action == "accept":
		for name, member := range response.Content {
			value[name] = expr.Plain(member)
		}
		value["revision"] = expr.Int(int64(request.Revision))
	case response.Action == "decline" && slices.Contains(request.Actions, gate.ActionReject):
		value["action"] = expr.String(gate.ActionReject)
	case response.Action == "decline", response.Action == "cancel":
		return m.Calls.Cancel(ctx, x.Caller, call)
	default:
		return fault.Invalid("inputResponses", "a response's action is accept, decline or cancel")
	}
	_, err := m.Calls.Runs.Resolve(ctx, runs.ResolveRequest{
		RunID: request.RunID, InterruptID: request.ID, Actor: interrupt.Actor{Principal: &x.Caller}, ResumeValue: value.Object().Real,
	}, nil)
	if fault.Is(err, fault.InterruptAlreadyResolved) {
		return nil
	}
	return err
}
