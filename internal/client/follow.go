package client

import (
	"context"
	"net/http"
	"net/url"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/sync/errgroup"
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
	// Unapproved is for a caller to whom Completed is not enough without Granted.
	Unapproved Outcome = "unapproved"
)

// End is how a run ended.
type End struct {
	Outcome Outcome `json:"outcome"`
	// NodeID is the gate or the failed node behind any outcome but Completed.
	NodeID string `json:"nodeId,omitempty"`
	// Message is the approver's feedback, or else the run's error.
	Message string         `json:"message,omitempty"`
	Outputs jsontext.Value `json:"outputs,omitzero"`
	// Granted reports whether an approval gate was granted, in the run or in a child.
	Granted bool `json:"granted"`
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

// Peek is Follow without the wait. The Outcome is empty while the run goes on.
func (c *Client) Peek(ctx context.Context, runID string) (End, error) {
	h, err := c.history(ctx, runID)
	if err != nil || h.end.Outcome == "" {
		return End{}, err
	}
	return c.judge(ctx, h)
}

// history reads a run's log as it stands.
func (c *Client) history(ctx context.Context, runID string) (*history, error) {
	h := newHistory()
	return h, c.catchUp(ctx, runID, h, func(Event) {})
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
		if err := json.Unmarshal(raw, &event, checked); err != nil {
			return err
		}
		each(event)
		h.add(event)
	}
	return nil
}

// readChildren reads the log of each descendant, and notes in h whether any had
// a gate granted. It does not wait for them, since one that was abandoned may run on.
func (c *Client) readChildren(ctx context.Context, h *history) error {
	// A list may have thousands, each a round trip away.
	const readsAtOnce = 8
	reads, readCtx := errgroup.WithContext(ctx)
	reads.SetLimit(readsAtOnce)
	for i := range h.children {
		reads.Go(func() (err error) {
			h.children[i].history, err = c.history(readCtx, h.children[i].runID)
			return err
		})
	}
	if err := reads.Wait(); err != nil {
		return err
	}
	for _, child := range h.children {
		if err := c.readChildren(ctx, child.history); err != nil {
			return err
		}
		h.granted = h.granted || child.history.granted
	}
	return nil
}

// judge looks past the run's status, because a workflow that handles a
// rejection, or whose approver changed the artifact, completes too.
func (c *Client) judge(ctx context.Context, h *history) (End, error) {
	if err := c.readChildren(ctx, h); err != nil {
		return End{}, err
	}
	end := h.objection()
	// A parent fails as if rejected when a child's gate has failed, though nobody said no.
	if end.Outcome == Undecided && h.end.Outcome == Rejected {
		h.end.Outcome = Failed
	}
	// A run's own failure says more than the gates that it left open.
	if h.end.Outcome == Cancelled || end.Outcome == "" || end.Outcome == Undecided && h.end.Outcome != Completed {
		end = h.end
	}
	end.Outputs, end.Granted = h.end.Outputs, h.granted
	return end, nil
}
