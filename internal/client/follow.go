package client

import (
	"context"
	"net/http"
	"net/url"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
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
	// Undecided is a run that completed although a gate that it or a child reached got no answer.
	Undecided Outcome = "undecided"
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
	h := newHistory()
	for h.end.Outcome == "" {
		if err := c.catchUp(ctx, runID, h, each); err != nil {
			return End{}, err
		}
	}
	return c.judge(ctx, h)
}

// catchUp adds every event that h lacks, and waits a while if there is none.
func (c *Client) catchUp(ctx context.Context, runID string, h *history, each func(Event)) error {
	r := Request{Method: http.MethodGet, Path: Path("runs", runID, "events", "poll"), Query: url.Values{"timeout": {"25"}}}
	if h.lastSequence >= 0 {
		r.Query.Set("afterSequence", strconv.FormatInt(h.lastSequence, 10))
	}
	var page struct {
		Events []jsontext.Value `json:"events"`
	}
	if err := c.Call(ctx, r, &page); err != nil {
		return err
	}
	for _, raw := range page.Events {
		event := Event{JSON: raw}
		if err := json.Unmarshal(raw, &event); err != nil {
			return err
		}
		each(event)
		h.add(event)
	}
	return nil
}

// judge looks past the run's status, because a workflow that handles a
// rejection, or whose approver changed the artifact, completes too.
func (c *Client) judge(ctx context.Context, h *history) (End, error) {
	if h.end.Outcome == Cancelled {
		return h.end, nil
	}
	objection, err := c.objection(ctx, h)
	if err != nil {
		return End{}, err
	}
	// A run's own failure says more than the gates that it left open.
	if objection.Outcome == "" || objection.Outcome == Undecided && h.end.Outcome != Completed {
		return h.end, nil
	}
	objection.Outputs = h.end.Outputs
	return objection, nil
}

// objection finds what keeps a run and its children from being a yes, or gives
// the zero End. A person's answer comes before a gate that got none.
func (c *Client) objection(ctx context.Context, h *history) (End, error) {
	if len(h.refusals) > 0 {
		return h.refusals[0], nil
	}
	var undecided End
	if len(h.undecided) > 0 {
		undecided = End{Outcome: Undecided, NodeID: h.undecided[0]}
	}
	for _, child := range h.children {
		end, err := c.childsObjection(ctx, child)
		switch {
		case err != nil:
			return End{}, err
		case end.Outcome != "" && end.Outcome != Undecided:
			return end, nil
		case undecided.Outcome == "":
			undecided = end
		}
	}
	return undecided, nil
}

// childsObjection does not wait for the child, since one that was abandoned may run on.
func (c *Client) childsObjection(ctx context.Context, child child) (End, error) {
	h := newHistory()
	if err := c.catchUp(ctx, child.runID, h, func(Event) {}); err != nil {
		return End{}, err
	}
	if h.end.Outcome == Cancelled && !child.abandoned {
		return h.end, nil
	}
	// A failure that the parent absorbs is the author's choice; going on without a yes is not.
	end, err := c.objection(ctx, h)
	if err == nil && end.Outcome == "" && h.end.Outcome == Rejected {
		return h.end, nil
	}
	return end, err
}
