package machine

import (
	"slices"

	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/runs/journal"
	"github.com/wophost/wophost/internal/workflow"
)

// Approvals is where a run stands with its approvals, all taken together.
type Approvals struct {
	// Ahead is a gate that has yet to be decided and may still be reached. In a run that
	// has ended, it is one that the end cut off.
	Ahead *workflow.Node
	// Calls are the workflows that the run may still start or is waiting for, whose gates count too.
	Calls []string
	// Refused is the outcome of a gate that was not granted and that no later gate made up for.
	// RefusedGate is its id, unless it was a child's or was never raised.
	Refused     gate.Outcome
	RefusedGate ids.Bound
	// Withdrawn are the gates that were outrun, and so say nothing of the run. LastAnswered is the last that does, if any.
	Withdrawn    []ids.Bound
	LastAnswered ids.Bound
	// Granted says that an approval was, here or in a child.
	Granted bool
}

// Approvals looks at the whole graph, so it takes time in proportion to its size.
func (s *State) Approvals() (a Approvals) {
	var unsettled []*node
	for i := range s.nodes {
		if n := &s.nodes[i]; s.outcome != Completed && (!n.phase.settled() || n.phase == cancelled) {
			unsettled = append(unsettled, n)
		} else if n.withdrawn {
			a.Withdrawn = append(a.Withdrawn, n.lastGate)
		}
	}
	a.LastAnswered, a.Granted = s.lastAnswered, s.approved
	for i, reached := range s.reachable(unsettled, (*node).successors) {
		if n := &s.nodes[i]; !reached || n.Disabled || n.Step == nil {
			continue
		} else if calls := n.Step.Traits().Calls; calls != "" {
			a.Calls = append(a.Calls, calls)
		} else if a.Ahead == nil && n.isApproval() {
			a.Ahead = n.Node
		}
	}
	if n := s.refusedNode(gate.Lapsed, gate.Rejected, gate.SentBack, gate.Failed); n != nil {
		if a.Refused = n.outcome; n.outcome != gate.Failed {
			a.RefusedGate = n.lastGate
		}
	} else if s.failureSkippedGate() {
		a.Refused = gate.Failed
	}
	return a
}

// failureSkippedGate reports whether a failure, handled or not, kept a gate from being asked, with no gate after that failure granted.
func (s *State) failureSkippedGate() bool {
	var granted, failures, cut []*node
	for i := range s.nodes {
		n := &s.nodes[i]
		if n.countsAsGranted() {
			granted = append(granted, n)
		} else if n.phase == failed || n.phase == completed && n.Step.Traits().SideEffect && n.outputs["error"].Real != nil {
			failures = append(failures, n)
		}
	}
	if len(failures) == 0 {
		return false
	}
	skippedAfter := func(n *node) (next []*workflow.Node) {
		for _, e := range n.Out {
			if target := &s.nodes[e.Target.Index]; !e.Back && target.Rule != workflow.AnyFailed && (target.phase == skipped || target.phase == skipping) {
				next = append(next, e.Target)
			}
		}
		return next
	}
	leadsToGrant := s.reachable(granted, (*node).predecessors)
	for _, n := range failures {
		if !leadsToGrant[n.Index] {
			cut = append(cut, n)
		}
	}
	for i, reached := range s.reachable(cut, skippedAfter) {
		if n := &s.nodes[i]; reached && n.phase != failed && n.isApproval() {
			return true
		}
	}
	return false
}

// refusedNode returns a node whose approval was not granted the last time. One with an outcome
// among those excused does not count if a gate after it was granted.
func (s *State) refusedNode(excused ...gate.Outcome) *node {
	var granted, refused []*node
	for i := range s.nodes {
		if n := &s.nodes[i]; n.countsAsGranted() {
			granted = append(granted, n)
		} else if n.outcome != "" {
			refused = append(refused, n)
		}
	}
	if len(refused) == 0 {
		return nil
	}
	leadsToGrant := s.reachable(granted, (*node).predecessors)
	for _, n := range refused {
		if !leadsToGrant[n.Index] || !slices.Contains(excused, n.outcome) {
			return n
		}
	}
	return nil
}

// countsAsGranted takes in an approval that was withdrawn, since another's grant stands for it.
func (n *node) countsAsGranted() bool {
	return n.outcome == gate.Approved || n.outcome == gate.Edited || n.withdrawn && n.standsForApproval()
}

func (n *node) successors() (next []*workflow.Node) {
	for _, e := range n.Out {
		next = append(next, e.Target)
	}
	if n.Loopback != nil {
		next = append(next, n.Loopback.Target)
	}
	return next
}

// predecessors leaves out back edges, over which an earlier pass's grant would excuse a later refusal.
func (n *node) predecessors() (previous []*workflow.Node) {
	for _, e := range n.In {
		if !e.Back {
			previous = append(previous, e.Source)
		}
	}
	return previous
}

// reachable marks, by index, the nodes given and all that follow from them.
func (s *State) reachable(from []*node, next func(*node) []*workflow.Node) []bool {
	reached := make([]bool, len(s.nodes))
	for len(from) > 0 {
		n := from[len(from)-1]
		if from = from[:len(from)-1]; reached[n.Index] {
			continue
		}
		reached[n.Index] = true
		for _, other := range next(n) {
			from = append(from, &s.nodes[other.Index])
		}
	}
	return reached
}

// noteOutcome records, as a node fails, that an approval in it or below it was not granted.
func (n *node) noteOutcome(why journal.EventFailure) {
	switch {
	case n.isApproval() && n.refusal == nil:
		n.outcome = gate.Failed
	case why.Code == fault.ApprovalRejected && n.Step != nil && n.Step.Traits().Calls != "":
		n.outcome = gate.Rejected
	}
}

// ActionAhead names a node that needs an approval and can run with no further gate asked, or is empty.
func (s *State) ActionAhead() string {
	var moving []*node
	for i := range s.nodes {
		if n := &s.nodes[i]; n.phase != idle && !n.phase.settled() {
			moving = append(moving, n)
		}
	}
	ahead := s.reachable(moving, func(n *node) []*workflow.Node {
		if _, isAnswered := n.wait.(*answer); n.isApproval() && !isAnswered && n.phase != skipping {
			return nil
		}
		return n.successors()
	})
	for i := range s.nodes {
		if n := &s.nodes[i]; ahead[i] && n.NeedsApproval() {
			return n.ID
		}
	}
	return ""
}
