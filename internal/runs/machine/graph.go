package machine

import (
	"slices"

	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/runs/journal"
	"github.com/wophost/wophost/internal/workflow"
)

// signal is what an edge tells its target about its source.
type signal uint8

const (
	silent signal = iota
	succeeded
	// notTaken is a skip that nothing bad caused, such as a false condition.
	notTaken
	sourceFailed
	// upstreamFailed is a skip that a failure or a rejection caused. It spreads, so
	// that no side path leads round a rejected gate.
	upstreamFailed
	signals
)

// edge is the state of one edge of the graph.
type edge struct {
	signal signal
	// unmet says that the edge's condition was false.
	unmet bool
	// held says that the target has not heard the signal, because a cycle may yet change it.
	held bool
}

// signalCounts counts what a node has heard over its forward edges.
type signalCounts struct {
	of           [signals]int
	unmet        int
	heard, total int
}

func (s *State) buildGraph() {
	cyclic := false
	for i, definition := range s.workflow.Nodes {
		n := &s.nodes[i]
		n.Node = definition
		for _, e := range n.In {
			if e.Back {
				cyclic = true
			} else {
				n.inbound.total++
			}
		}
		if n.Loopback != nil {
			s.nodes[n.Loopback.Target.Index].loopGate = n
		}
	}
	s.edges = make([]edge, len(s.workflow.Edges))
	if cyclic {
		s.findCycles()
	}
}

func handlesFailure(rule workflow.Rule) bool {
	return rule == workflow.AnyFailed || rule == workflow.AllComplete
}

// taken reports whether a signal is, by itself, a reason for the edge's target to run.
func taken(e *workflow.Edge, sent signal) bool {
	return sent == succeeded && e.Target.Rule != workflow.AnyFailed || sent == sourceFailed && handlesFailure(e.Target.Rule)
}

// routed reports whether some edge leads on from a settled node to one that can run.
func (s *State) routed(n *node) bool {
	return slices.ContainsFunc(n.Out, func(e *workflow.Edge) bool { return taken(e, s.edges[e.Index].signal) && !e.Target.Disabled })
}

// finish ends a node's execution and tells its successors. The edges in unmet had a false condition.
func (s *State) finish(n *node, p phase, sent signal, unmet []int) {
	otherwise := notTaken
	var action string
	if sent == succeeded {
		action = n.action
	}
	// A refine grants nothing, so the paths that it does not take are closed as after a rejection.
	refined := action == gate.ActionRefine
	if sent == sourceFailed || refined {
		otherwise = upstreamFailed
	}
	s.enter(n, p)
	for _, e := range n.Out {
		at := &s.edges[e.Index]
		at.signal = sent
		if _, at.unmet = slices.BinarySearch(unmet, e.Index); at.unmet {
			at.signal = otherwise
		}
	}
	if (refined || action == gate.ActionEditAccept) && !s.routed(n) {
		s.unroutedAction = action
	}
	s.tellSuccessors(n)
}

// finishFailedCall is finish for a failed call that some edge took. Each edge hears its own signal.
func (s *State) finishFailedCall(n *node, routed journal.Routing, alternatives []int) {
	s.enter(n, completed)
	for _, e := range n.Out {
		at := &s.edges[e.Index]
		among := func(edges []int) bool {
			_, found := slices.BinarySearch(edges, e.Index)
			return found
		}
		switch at.unmet = among(routed.Unmet); {
		case among(routed.Taken):
			at.signal = succeeded
		case among(alternatives):
			at.signal = notTaken
		case at.unmet:
			at.signal = upstreamFailed
		default:
			at.signal = sourceFailed
		}
	}
	s.tellSuccessors(n)
}

func (s *State) tellSuccessors(n *node) {
	for _, e := range n.Out {
		if e.Back {
			s.review(s.nodes[e.Target.Index].heads)
		} else {
			s.deliver(e)
		}
	}
	if n.heads != nil {
		s.review(n.heads)
	}
}

// deliver lets the target hear an edge, unless a cycle that is still turning holds it.
func (s *State) deliver(e *workflow.Edge) {
	at := &s.edges[e.Index]
	if !taken(e, at.signal) {
		for _, c := range s.cycles {
			if s.leaves(e, c) && !s.finished(c) {
				at.held = true
				c.holding = append(c.holding, e)
				return
			}
		}
	}
	at.held = false
	target := &s.nodes[e.Target.Index]
	target.inbound.count(at, 1)
	s.consider(target)
	if target.isWonJoin() && target.inbound.heard < target.inbound.total {
		s.races++
	}
}

func (t *signalCounts) count(e *edge, by int) {
	t.of[e.signal] += by
	t.heard += by
	if e.unmet {
		t.unmet += by
	}
}

// withdraw takes back an edge's signal.
func (s *State) withdraw(e *workflow.Edge) {
	at := &s.edges[e.Index]
	if at.signal != silent && !at.held && !e.Back {
		s.nodes[e.Target.Index].inbound.count(at, -1)
	}
	at.signal, at.unmet, at.held = silent, false, false
}

// consider puts an idle node on the agenda once its rule can be decided.
func (s *State) consider(n *node) {
	if n.phase != idle || n.IsFinally {
		return
	}
	switch runs, decided := n.inbound.decide(n.Rule); {
	case !decided:
	case runs && !n.Disabled:
		s.enter(n, ready)
	default:
		s.enter(n, skipping)
	}
}

func (t *signalCounts) afterFailure() bool { return t.of[sourceFailed]+t.of[upstreamFailed] > 0 }

func (t *signalCounts) decide(rule workflow.Rule) (runs, decided bool) {
	all := t.heard == t.total
	switch {
	case t.total == 0:
		return true, true
	case t.unmet == t.total:
		return false, true
	}
	switch rule {
	case workflow.AnySuccess:
		return t.of[succeeded] > 0, all || t.of[succeeded] > 0
	case workflow.AnyFailed:
		return t.of[sourceFailed] > 0, all || t.of[sourceFailed] > 0
	case workflow.AllComplete:
		return true, all
	case workflow.NoneFailed:
		return !t.afterFailure(), all || t.afterFailure()
	default:
		return !t.afterFailure() && t.of[succeeded] > 0, all || t.afterFailure()
	}
}

// liveEdges returns the edges that carry their source's outputs to the node.
func (s *State) liveEdges(n *node) (live []*workflow.Edge) {
	for _, e := range n.In {
		if !e.Back && s.edges[e.Index].signal == succeeded {
			live = append(live, e)
		}
	}
	if n.heads != nil {
		live = append(live, n.heads.reopenedBy...)
	}
	return live
}
