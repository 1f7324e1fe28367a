package console

import (
	"context"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/fair"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/rawjson"
	"github.com/wophost/wophost/internal/runs"
	"github.com/wophost/wophost/internal/stamp"
)

// history is what a run's events tell, arranged for its page.
type history struct {
	FailedNode string
	// Stop is the run's cancel, or its last pause.
	Stop    eventPayload
	Outputs jsontext.Value

	// outputsOf is the one node whose outputs are kept, as all of them may come to the whole log.
	outputsOf          string
	steps              map[string]*step
	requests, children []ids.Bound
}

// step is what became of one node.
type step struct {
	// Attempts are the latest, oldest first, and Earlier counts the others.
	Attempts []attempt
	Earlier  int
	// Outputs and Failure are those of its last end.
	Outputs            jsontext.Value
	Failure            *runs.Failure
	Requests, Children []ids.Bound
	// started is the sequence at which its last execution began. Every attempt of that sends the same.
	started  int64
	retrying bool
}

const maxShownAttempts = 20

// attempt is one go at a node. State is a node's state.
type attempt struct {
	At, State, Reason string
	Failure           *runs.Failure
}

// eventPayload is what a history reads, from several types of event.
type eventPayload struct {
	Reason       string         `json:"reason"`
	CancelledBy  string         `json:"cancelledBy"`
	FailedNodeID string         `json:"failedNodeId"`
	ParentRunID  ids.Bound      `json:"parentRunId"`
	ChildRunID   ids.Bound      `json:"childRunId"`
	InterruptID  ids.Bound      `json:"interruptId"`
	Outputs      jsontext.Value `json:"outputs"`
	Error        *runs.Failure  `json:"error"`
	LastError    *runs.Failure  `json:"lastError"`
}

func readPayload(event runs.Event) (payload eventPayload) {
	switch event.Type {
	case "run.started", "node.started", "variable.changed", "interrupt.requested", "interrupt.resolved", "node.resumed":
		// These hold nothing that is read here, and may be large.
	case "node.completed", "run.completed":
		payload.Outputs = rawjson.At(event.Payload, "outputs")
	default:
		_ = json.Unmarshal(event.Payload, &payload) // in a type that is not read here, a member may have another shape
	}
	return payload
}

// readHistory shows each event to each on the way. With an error it returns as much as it could read.
func (c *console) readHistory(ctx context.Context, id ids.Bound, outputsOf string, each func(runs.Event)) (*history, error) {
	h := &history{steps: map[string]*step{}, outputsOf: outputsOf}
	work := fair.Computation{Tenant: id.Tenant}
	defer work.Rest()
	for after := int64(-1); ; {
		log, err := c.Runs.Read(ctx, id, after)
		if err != nil {
			return h, err
		}
		for _, event := range log.Events {
			if err := work.Pace(ctx); err != nil {
				return h, err
			}
			each(event)
			h.add(event)
			after = event.Sequence
		}
		if len(log.Events) == 0 || after >= log.LastSequence {
			return h, nil
		}
	}
}

func (h *history) step(nodeID string) *step {
	if h.steps[nodeID] == nil {
		h.steps[nodeID] = &step{}
	}
	return h.steps[nodeID]
}

// Failed is the step at which the run failed, or nil.
func (h *history) Failed() *step { return h.steps[h.FailedNode] }

func (h *history) add(event runs.Event) {
	p := readPayload(event)
	switch event.Type {
	case "run.completed":
		h.Outputs = p.Outputs
	case "run.failed":
		h.FailedNode = p.FailedNodeID
	case "run.cancelled", "run.paused":
		h.Stop = p
	}
	if event.NodeID == "" {
		return
	}
	s, at := h.step(event.NodeID), stamp.Time(event.At)
	switch event.Type {
	case "node.started":
		if !s.retrying {
			s.started = event.Sequence
		}
		s.retrying = false
		s.advance(attempt{At: at, State: "running"})
	case "node.suspended":
		s.advance(attempt{At: at, State: "suspended"})
		if !p.InterruptID.IsZero() && !slices.Contains(s.Requests, p.InterruptID) {
			s.Requests, h.requests = append(s.Requests, p.InterruptID), append(h.requests, p.InterruptID)
		}
	case "node.dispatched":
		s.Children, h.children = append(s.Children, p.ChildRunID), append(h.children, p.ChildRunID)
	case "node.retried":
		s.retrying = true
		s.advance(attempt{At: at, State: "failed", Failure: p.LastError})
	case "node.completed":
		if s.Failure = nil; event.NodeID == h.outputsOf {
			s.Outputs = p.Outputs
		}
		s.advance(attempt{At: at, State: "completed"})
	case "node.failed":
		s.Outputs, s.Failure = nil, p.Error
		s.advance(attempt{At: at, State: "failed", Failure: p.Error})
	case "node.skipped":
		s.advance(attempt{At: at, State: "skipped", Reason: p.Reason})
	case "node.cancelled":
		s.advance(attempt{At: at, State: "cancelled", Reason: p.Reason})
	}
}

// advance moves the attempt that is under way on, or else begins another.
func (s *step) advance(next attempt) {
	if last := len(s.Attempts) - 1; last >= 0 && (s.Attempts[last].State == "running" || s.Attempts[last].State == "suspended") {
		next.At, s.Attempts = s.Attempts[last].At, s.Attempts[:last]
	}
	if s.Attempts = append(s.Attempts, next); len(s.Attempts) > maxShownAttempts {
		s.Attempts, s.Earlier = s.Attempts[1:], s.Earlier+1
	}
}
