package machine

import "github.com/wophost/wophost/internal/workflow"

// A refusal at one of two gates under any_success holds even where an edge reports it, and so keeps
// the run from failing. The other gate is withdrawn, and the join is skipped as after any failure.

// veto is the execution of a gate that was refused.
type veto struct {
	by      *node
	ordinal int
}

// isVetoed is false again once a cycle has the gate asked anew.
func (n *node) isVetoed() bool {
	return n.veto.by != nil && n.veto.by.phase == failed && n.veto.by.ordinal == n.veto.ordinal
}

// noteVeto is for a node that has just failed. It spares what the failure's own edges lead on to, as an escalation's do.
func (s *State) noteVeto(n *node) {
	race := n.Race()
	if race == nil || n.outcome == "" {
		return
	}
	var rivals []*node
	for _, rival := range race.Rivals {
		rivals = append(rivals, &s.nodes[rival.Index])
	}
	// A pass that asks all the gates again begins only when this one is over.
	asksAll := s.reachable(rivals, (*node).predecessors)
	var handlers []*node
	for _, e := range n.Out {
		if taken(e, s.edges[e.Index].signal) && (!e.Back || !asksAll[e.Target.Index]) {
			handlers = append(handlers, &s.nodes[e.Target.Index])
		}
	}
	spared := s.reachable(handlers, func(from *node) (next []*workflow.Node) {
		for _, e := range from.Out {
			if !e.Back || !asksAll[e.Target.Index] {
				next = append(next, e.Target)
			}
		}
		return next
	})
	for _, held := range race.Vetoes {
		if target := &s.nodes[held.Index]; !spared[held.Index] && !target.isVetoed() {
			target.veto = veto{n, n.ordinal}
		}
	}
	s.races++
}

// isHeldBack is for a node that is ready. A replay follows its source, which may be from before there were vetoes.
func (t *Turn) isHeldBack(n *node) bool {
	return n.isVetoed() && n.execution == nil && (!t.IsReplay() || t.recall(n, n.ordinal).cutOff)
}
