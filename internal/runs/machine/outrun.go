package machine

import (
	"slices"

	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/runs/journal"
	"github.com/wophost/wophost/internal/workflow"
)

// A gate is outrun once all that it leads to is joins under any_success that have gone ahead without it, or been vetoed.
// It is then withdrawn, since it could only hold up, or fail, a run that has its answer.

// nextOutrun returns an active node that is to be withdrawn, or nil.
func (t *Turn) nextOutrun() *node {
	if t.racesChecked != t.races {
		if at := slices.IndexFunc(t.active, t.isOutrun); at >= 0 {
			return t.active[at]
		}
		t.racesChecked = t.races
	}
	return nil
}

// recheckRaces is for a node that may have been outrun before it began to wait.
func (s *State) recheckRaces() {
	if s.races > 0 {
		s.races++
	}
}

// IsOutrun reports whether the node's open gate is about to be withdrawn, and so takes no answer.
func (t *Turn) IsOutrun(nodeID string) bool { return t.isOutrun(t.node(nodeID)) }

// isOutrun is for a node that is ready or active.
func (t *Turn) isOutrun(n *node) bool {
	if t.races == 0 || !n.onlyAsks() && !t.IsReplay() {
		return false
	}
	// A replay follows its source, where the gate may have stayed open and been answered.
	if t.IsReplay() && n.openGate() == nil {
		source := t.recall(n, n.ordinal)
		return source.withdrawn && (n.execution != nil || source.started == 0) && t.joinsAhead(n) != nil
	}
	joins := t.joinsAhead(n)
	if joins == nil {
		return false
	}
	before, needsGrant := t.reachable([]*node{n}, (*node).predecessors), slices.ContainsFunc(t.stillAhead(n), (*node).standsForApproval)
	return !slices.ContainsFunc(joins, func(join *node) bool { return !join.isVetoed() && !t.isWonForGood(join, before, needsGrant) })
}

// onlyAsks reports whether the node does nothing but get an answer that it does not have yet.
func (n *node) onlyAsks() bool {
	switch w := n.wait.(type) {
	case nil:
		return n.Step != nil && n.Step.Traits().Asks()
	case *gateWait:
		return true
	case *children:
		return w.list == nil && w.running[0].OnlyAsks && w.running[0].PropagateCancel
	}
	return false
}

// stillAhead lists the node and those that wait to hear of it.
func (s *State) stillAhead(n *node) (ahead []*node) {
	reached := s.reachable([]*node{n}, func(from *node) (next []*workflow.Node) {
		for _, e := range from.Out {
			if target := &s.nodes[e.Target.Index]; target.phase == idle && !target.isDecidedJoin() && !reportsRefusal(e) {
				next = append(next, e.Target)
			}
		}
		return next
	})
	for i := range s.nodes {
		if reached[i] {
			ahead = append(ahead, &s.nodes[i])
		}
	}
	return ahead
}

// joinsAhead lists the joins that have gone ahead without the node. It is nil if the node can still
// lead to anything else: a call, a message, another pass of a cycle, or the run's outputs.
func (s *State) joinsAhead(n *node) (joins []*node) {
	for _, at := range s.stillAhead(n) {
		if len(at.Out) == 0 || at != n && !at.IsPassive() {
			return nil
		}
		for _, e := range at.Out {
			target := &s.nodes[e.Target.Index]
			if reportsRefusal(e) {
				continue
			} else if e.Back && target != n {
				return nil
			} else if !e.Back && target.isDecidedJoin() && !slices.Contains(joins, target) {
				joins = append(joins, target)
			}
		}
	}
	return joins
}

// reportsRefusal reports whether the edge is for a refusal at one of two gates, which is no reason to go on asking.
func reportsRefusal(e *workflow.Edge) bool {
	return e.Target.Rule == workflow.AnyFailed && e.Source.Race() != nil
}

func (n *node) isDecidedJoin() bool {
	return n.isWonJoin() || n.Rule == workflow.AnySuccess && n.isVetoed()
}

func (n *node) isWonJoin() bool {
	return n.Rule == workflow.AnySuccess && n.phase != idle && n.inbound.of[succeeded] > 0
}

func (n *node) standsForApproval() bool {
	return n.isApproval() || n.Step != nil && n.Step.Traits().Calls != ""
}

// isWonForGood judges a join for a gate, which the nodes marked in before lead to. Only another's grant makes an
// approval needless: one that a timer outruns still says whether the run was approved.
func (s *State) isWonForGood(join *node, before []bool, needsGrant bool) bool {
	winners := s.reachable([]*node{join}, func(n *node) (sources []*workflow.Node) {
		for _, e := range n.In {
			if !e.Back && taken(e, s.edges[e.Index].signal) {
				sources = append(sources, e.Source)
			}
		}
		return sources
	})
	for i := range s.nodes {
		if n := &s.nodes[i]; winners[i] && !before[i] && n != join {
			// On the next pass, the gate's answer could be the first.
			if n.heads != nil && !s.finished(n.heads) || n.loopGate != nil && !n.loopGate.phase.settled() {
				return false
			}
			needsGrant = needsGrant && !n.isGranted()
		}
	}
	return !needsGrant
}

// isGranted reports whether the node is an approval that was given, or the call of a child that has completed with one.
func (n *node) isGranted() bool {
	if n.childApproved {
		return n.phase == completed && n.outputs["childStatus"].Text() == string(Completed) && string(n.outputs["childRejected"].Real) != "true"
	}
	return n.outcome == gate.Approved || n.outcome == gate.Edited
}

func (t *Turn) withdrawOutrun(n *node) {
	if n.execution == nil {
		t.emit(n, &journal.NodeSkipped{NodeID: n.ID, Reason: journal.Outrun})
	} else {
		t.cancelNode(n, journal.Outrun)
	}
}

// nodeOutrun counts as an execution, so that a replay can tell it from the next pass's.
func (s *State) nodeOutrun(n *node, shown string) {
	n.ordinal++
	n.shown, n.outputs, n.withdrawn = shown, nil, true
	s.finish(n, skipped, notTaken, nil)
}
