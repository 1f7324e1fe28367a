package workflow

import "slices"

// Where either of two gates will do, a refusal at one ends the run. An edge that only reports
// the refusal must not turn that into "any yes wins". This file marks what such a gate holds back.

// Race says that a gate, or a call of a child that may have one, shares a join under any_success with another.
type Race struct {
	// Rivals are the others.
	Rivals []*Node
	// Vetoes are the joins, and the main actions after them, that must not start once it has been refused.
	Vetoes []*Node
}

// Race is nil unless the node is in one, and has an edge for its failure.
func (n *Node) Race() *Race { return n.race }

func (a *analysis) noteRaces() {
	mayAsk := func(n *Node) bool { return a.traits[n.Index].IsGate || a.traits[n.Index].Calls != "" }
	for _, gate := range a.wf.Nodes {
		if !mayAsk(gate) || !slices.ContainsFunc(gate.Out, (*Edge).takesFailure) {
			continue
		}
		a.Pace()
		// Past an action of its own, the gate is no longer one of two that allow the same.
		own := a.walk(gate, func(from *Node, visit func(*Node)) {
			if from == gate || !a.isMain(from) {
				successTargets(from, visit)
			}
		})
		isBeside := func(n *Node) bool { return n != gate && !own[n.Index] && !a.leadsTo(gate)[n.Index] }
		rivalled := a.behind(func(n *Node) bool { return mayAsk(n) && isBeside(n) })
		joins := slices.DeleteFunc(slices.Clone(a.wf.Nodes), func(n *Node) bool {
			return !own[n.Index] || n.Rule != AnySuccess || !slices.ContainsFunc(n.In, func(e *Edge) bool { return isBeside(e.Source) && rivalled[e.Source.Index] })
		})
		if len(joins) == 0 {
			continue
		}
		gate.race = &Race{}
		before := a.walkAll(joins, forwardSources)
		joins = slices.DeleteFunc(joins, func(join *Node) bool {
			action := a.actions[join.Index]
			return join.ignores(gate) || action != nil && slices.Contains(action.excused, gate)
		})
		after := a.walkAll(joins, successTargets)
		for _, node := range a.wf.Nodes {
			if before[node.Index] && mayAsk(node) && isBeside(node) {
				gate.race.Rivals = append(gate.race.Rivals, node)
			} else if slices.Contains(joins, node) || after[node.Index] && a.isMain(node) && !node.ignores(gate) {
				gate.race.Vetoes = append(gate.race.Vetoes, node)
			}
		}
	}
}
