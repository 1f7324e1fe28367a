package client

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/fault"
)

// Event is one entry of a run's log.
type Event struct {
	Sequence  int64          `json:"sequence"`
	Type      string         `json:"type"`
	NodeID    string         `json:"nodeId"`
	Timestamp string         `json:"timestamp"`
	Payload   jsontext.Value `json:"payload"`
	// JSON is the whole envelope.
	JSON jsontext.Value `json:"-"`
}

// Outcome is what a run's end means to someone who was waiting for a yes.
type Outcome string

const (
	// Completed is the only yes: the run completed, and no approval in it or in
	// its child runs ended in anything but a plain accept.
	Completed Outcome = "completed"
	Failed    Outcome = "failed"
	Cancelled Outcome = "cancelled"
	Rejected  Outcome = "rejected"
	TimedOut  Outcome = "timed-out"
	Edited    Outcome = "edited"
	SentBack  Outcome = "sent-back"
)

// End is how a run ended.
type End struct {
	Outcome Outcome `json:"outcome"`
	// NodeID is the gate or the failed node behind any outcome but Completed.
	NodeID string `json:"nodeId,omitempty"`
	// Message is the approver's feedback, or else the run's error.
	Message string         `json:"message,omitempty"`
	Outputs jsontext.Value `json:"outputs,omitzero"`
}

// Follow gives each event of a run, in order and once, until the run ends. It
// resumes where it was if the connection drops.
func (c *Client) Follow(ctx context.Context, runID string, each func(Event)) (End, error) {
	history := history{calls: map[string]string{}}
	r := Request{Method: http.MethodGet, Path: Path("runs", runID, "events", "poll"), Query: url.Values{"timeout": {"25"}}}
	for history.end.Outcome == "" {
		var page struct {
			Events []jsontext.Value `json:"events"`
		}
		if err := c.Call(ctx, r, &page); err != nil {
			return End{}, err
		}
		for _, raw := range page.Events {
			event := Event{JSON: raw}
			if err := json.Unmarshal(raw, &event); err != nil {
				return End{}, err
			}
			each(event)
			history.add(event)
			r.Query.Set("afterSequence", strconv.FormatInt(event.Sequence, 10))
		}
	}
	return c.judge(ctx, &history)
}

// judge looks past the run's status, because a workflow that handles a
// rejection, or whose approver changed the artifact, completes too.
func (c *Client) judge(ctx context.Context, h *history) (End, error) {
	if h.end.Outcome == Cancelled {
		return h.end, nil
	}
	if len(h.refusals) > 0 {
		refusal := h.refusals[0]
		refusal.Outputs = h.end.Outputs
		return refusal, nil
	}
	for _, child := range h.children {
		end, err := c.Follow(ctx, child.runID, func(Event) {})
		if err != nil {
			return End{}, err
		}
		// A failure that the parent absorbs is the author's choice; a person's answer is not.
		if end.Outcome != Completed && end.Outcome != Failed {
			end.Outputs = h.end.Outputs
			return end, nil
		}
	}
	return h.end, nil
}

// history keeps only the last word of each node, since a loop may ask again.
type history struct {
	end      End
	refusals []End
	children []child
	// calls holds, for each node that calls a workflow, the child that it is waiting for.
	calls map[string]string
}

type child struct{ nodeID, runID string }

// payload is what history reads, from several types of event.
type payload struct {
	TypeID, Kind, Action, Decision, Reason, FailedNodeID, ChildRunID string

	ResumeValue jsontext.Value
	Outputs     jsontext.Value
	Error       struct {
		Code    fault.Code
		Message string
	}
}

// read leaves alone what has another shape: users choose some of these values.
func read[T any](value jsontext.Value) (result T) {
	_ = json.Unmarshal(value, &result, json.MatchCaseInsensitiveNames(true))
	return result
}

func (h *history) add(event Event) {
	p := read[payload](event.Payload)
	switch event.Type {
	case "interrupt.resolved":
		h.refusals = slices.DeleteFunc(h.refusals, func(earlier End) bool { return earlier.NodeID == event.NodeID })
		if outcome := p.outcome(); outcome != Completed {
			feedback := read[struct{ Feedback string }](p.ResumeValue).Feedback
			h.refusals = append(h.refusals, End{Outcome: outcome, NodeID: event.NodeID, Message: feedback})
		}
	case "node.started":
		if p.TypeID == "core.subWorkflow" {
			h.calls[event.NodeID] = ""
		}
	case "node.dispatched":
		h.calls[event.NodeID] = p.ChildRunID
	case "node.completed", "node.failed":
		// A parent may handle the failure that a child's rejection caused, and complete.
		if runID, calls := h.calls[event.NodeID]; calls {
			h.children = slices.DeleteFunc(h.children, func(earlier child) bool { return earlier.nodeID == event.NodeID })
			// A replay dispatches nothing, and names its source's child in the outputs.
			if runID = cmp.Or(runID, read[struct{ ChildRunID string }](p.Outputs).ChildRunID); runID != "" {
				h.children = append(h.children, child{event.NodeID, runID})
			}
		}
	case "run.completed":
		h.end = End{Outcome: Completed, Outputs: p.Outputs}
	case "run.cancelled":
		h.end = End{Outcome: Cancelled, Message: p.Reason}
	case "run.failed":
		h.end = End{Outcome: Failed, NodeID: p.FailedNodeID, Message: p.Error.Message}
		if p.Error.Code == fault.ApprovalRejected {
			h.end.Outcome = Rejected
		}
	}
}

// outcome reads an interrupt.resolved. An approval is a yes only if it says so.
func (p payload) outcome() Outcome {
	switch {
	case p.Reason == "timeout":
		return TimedOut
	case p.Action == "accept", p.Kind != "approval":
		return Completed
	case p.Action == "edit-accept":
		return Edited
	case p.Action == "refine":
		return SentBack
	}
	return Rejected
}
