package client

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/fault"
)

// history keeps only the last word of each node, since a loop may ask again.
type history struct {
	lastSequence int64
	end          End
	refusals     []End
	granted      bool
	// undecided lists the approval gates that have begun and got no answer since.
	undecided []string
	children  []child
	// calls holds, for each node that calls a workflow, the children that it has started.
	calls map[string][]string
	// lists marks those that call one for each item.
	lists map[string]bool
}

func newHistory() *history {
	return &history{lastSequence: -1, calls: map[string][]string{}, lists: map[string]bool{}}
}

type child struct {
	nodeID, runID string
	// abandoned is set when the node that called it was cancelled.
	abandoned bool
	// history is nil until the parent has ended.
	history *history
}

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

// checked is for a part of an answer, in which Call has looked for repeated names already.
var checked = jsontext.AllowDuplicateNames(true)

// read leaves alone what has another shape: users choose some of these values.
func read[T any](value jsontext.Value) (result T) {
	_ = json.Unmarshal(value, &result, json.MatchCaseInsensitiveNames(true), checked)
	return result
}

func (h *history) add(event Event) {
	h.lastSequence = event.Sequence
	var p payload
	// These say nothing of how the run ends, and may be large.
	if event.Type != "run.started" && event.Type != "interrupt.requested" && event.Type != "variable.changed" {
		p = read[payload](event.Payload)
	}
	// A gate that another's answer made needless is no objection, nor is the child that it was in.
	if event.Type == "node.cancelled" && p.Reason == "outrun" {
		h.undecided = slices.DeleteFunc(h.undecided, func(gate string) bool { return gate == event.NodeID })
		return
	}
	switch event.Type {
	case "interrupt.resolved":
		h.undecided = slices.DeleteFunc(h.undecided, func(gate string) bool { return gate == event.NodeID })
		h.refusals = slices.DeleteFunc(h.refusals, func(earlier End) bool { return earlier.NodeID == event.NodeID })
		outcome := p.outcome()
		h.granted = h.granted || p.Kind == "approval" && (outcome == Completed || outcome == Edited)
		if outcome != Completed {
			feedback := read[struct{ Feedback string }](p.ResumeValue).Feedback
			h.refusals = append(h.refusals, End{Outcome: outcome, NodeID: event.NodeID, Message: feedback})
		}
	case "node.started":
		switch p.TypeID {
		case "wophost.forEach":
			h.lists[event.NodeID] = true
			fallthrough
		case "core.subWorkflow":
			h.calls[event.NodeID] = nil
		case "core.approvalGate":
			// Counted from its start, since a gate may fail before it asks anyone.
			h.undecided = append(h.undecided, event.NodeID)
		}
	case "node.dispatched":
		if !h.lists[event.NodeID] {
			// A retry's child replaces its source's.
			h.calls[event.NodeID] = nil
		}
		h.calls[event.NodeID] = append(h.calls[event.NodeID], p.ChildRunID)
	case "node.completed", "node.failed", "node.cancelled":
		if h.lists[event.NodeID] {
			h.listEnded(event, p)
		}
		// A parent may handle the failure that a child's rejection caused, and complete.
		if started, calls := h.calls[event.NodeID]; calls {
			h.children = slices.DeleteFunc(h.children, func(earlier child) bool { return earlier.nodeID == event.NodeID })
			for _, runID := range p.children(started) {
				h.children = append(h.children, child{nodeID: event.NodeID, runID: runID, abandoned: event.Type == "node.cancelled" || h.lists[event.NodeID]})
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

func (h *history) listEnded(event Event, p payload) {
	h.refusals = slices.DeleteFunc(h.refusals, func(earlier End) bool { return earlier.NodeID == event.NodeID })
	if rejected := read[struct{ Rejected int }](p.Outputs).Rejected; rejected > 0 {
		h.refusals = append(h.refusals, End{Outcome: Rejected, NodeID: event.NodeID, Message: fmt.Sprintf("%d of the items were not approved", rejected)})
	} else if p.Error.Code == fault.ApprovalRejected {
		h.refusals = append(h.refusals, End{Outcome: Rejected, NodeID: event.NodeID, Message: p.Error.Message})
	}
}

// children gives the runs that an ended node's result rests on. Its outputs know best, if they
// are shown: a replay starts no child, and a retry or a branch has replaced some of those started.
func (p payload) children(started []string) (named []string) {
	outputs := read[struct {
		ChildRunID string
		Results    []struct{ RunID string }
	}](p.Outputs)
	for _, result := range outputs.Results {
		if result.RunID != "" {
			named = append(named, result.RunID)
		}
	}
	switch {
	case named != nil:
		return named
	case started == nil && outputs.ChildRunID != "":
		return []string{outputs.ChildRunID}
	}
	return started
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

// objection finds what keeps a run and its children from being a plain yes, or gives the
// zero End. A person's no comes first, then a gate that got no answer. An edit comes last, as it is a yes of a kind.
func (h *history) objection() End {
	objections := slices.Clone(h.refusals)
	if len(h.undecided) > 0 {
		objections = append(objections, End{Outcome: Undecided, NodeID: h.undecided[0]})
	}
	for _, child := range h.children {
		objections = append(objections, child.objection())
	}
	mildness := func(end End) int { return slices.Index([]Outcome{Undecided, Edited, ""}, end.Outcome) }
	return slices.MinFunc(append(objections, End{}), func(a, b End) int { return cmp.Compare(mildness(a), mildness(b)) })
}

func (c child) objection() End {
	ended := c.history.end
	if ended.Outcome == Cancelled && !c.abandoned {
		return ended
	}
	// A failure that the parent absorbs is the author's choice; going on without a yes is not.
	if end := c.history.objection(); end.Outcome != "" && end.Outcome != Edited || ended.Outcome != Rejected {
		return end
	}
	return ended
}
