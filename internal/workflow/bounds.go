package workflow

import (
	"fmt"
	"slices"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/workflow/document"
)

// Branches that split on a threshold must give the threshold itself to exactly one side.

// misfit is a mistake at a threshold. The withoutApproval of the action, naming what the edge tests, lifts it.
type misfit struct {
	edge    *Edge
	action  *Node
	message string
}

func (s *sight) checkBounds(node *Node) {
	m := s.gapAtGate(node)
	if m == nil {
		m = s.misfitOfActions(node, func(action *Node) bool { return s.governing[action.Index] != nil })
	}
	if m != nil {
		s.refuseUnlessMeant(s.edgeItems[m.edge.Index].At(), m.action, s.tests[m.edge][:1], "%s", m.message)
	}
}

// noteMisfit keeps one for a parent, whose gate may be the one that approves the actions.
func (s *sight) noteMisfit() {
	for _, node := range s.wf.Nodes {
		if s.wf.gates.slip != "" || s.exhausted() {
			return
		} else if m := s.misfitOfActions(node, func(action *Node) bool { return s.governing[action.Index] == nil }); m != nil {
			s.wf.gates.slip = fmt.Sprintf("in %s, %s. %s", s.wf.ID, m.message, s.wayOut(m.action, s.tests[m.edge][0]))
		}
	}
}

func choicesOf(node *Node) []*Edge {
	return slices.DeleteFunc(slices.Clone(node.Out), func(e *Edge) bool { return !e.isChoice() })
}

func (s *sight) misfitAt(edge *Edge, action *Node, format string, args ...any) *misfit {
	if tested := s.tests[edge]; len(tested) == 0 || s.excuses(action, tested[0]) {
		return nil
	}
	return &misfit{edge, action, fmt.Sprintf(format, args...)}
}

const gapMessage = "no edge out of %s is taken when the two sides are equal; write <= or >= on one"

// onlyAtBounds reports whether the claim can hold, but only where a value equals what it is compared with.
func (a *analysis) onlyAtBounds(claim expr.Claim) bool {
	return !a.impossible(claim, sourceSucceeded) && a.impossible(claim, sourceSucceeded, claim.OffBounds())
}

// gapAtGate is for amount > 500 beside amount < 500, between which 500 itself is neither approved nor paid.
func (s *sight) gapAtGate(node *Node) *misfit {
	ways, asks := choicesOf(node), func(e *Edge) bool { return s.asksApproval(e.Target) }
	if len(ways) < 2 || !slices.ContainsFunc(ways, asks) || !s.onlyAtBounds(expr.All(s.noneOf(node, func(e *Edge) bool { return !e.takesFailure() })...)) {
		return nil
	}
	last := ways[max(0, slices.IndexFunc(ways, func(e *Edge) bool { return !asks(e) }))]
	return s.misfitAt(last, last.Target, gapMessage, document.Quote(node.ID))
}

// misfitOfActions is for branches between which an approved action is done twice, or not at all.
func (s *sight) misfitOfActions(node *Node, counts func(action *Node) bool) *misfit {
	ways := slices.DeleteFunc(choicesOf(node), func(e *Edge) bool { return e.takesFailure() || e.Back })
	if len(ways) < 2 {
		return nil
	}
	actionOf := func(e *Edge) *Node { return s.actions[e.Target.Index] }
	acting := slices.DeleteFunc(slices.Clone(ways), func(e *Edge) bool {
		// What a service answers is a status, and no amount.
		return actionOf(e) == nil || !s.isMain(actionOf(e)) || !counts(actionOf(e)) || e.condition.program == nil || e.TestsStatus()
	})
	if len(acting) == 0 {
		return nil
	}
	for i, first := range acting {
		for _, second := range acting[i+1:] {
			if s.steps++; s.exhausted() {
				return nil
			} else if m := s.overlap(first, second); m != nil {
				return m
			}
		}
	}
	none := expr.All(s.noneOf(node, func(e *Edge) bool { return slices.Contains(ways, e) })...)
	if !s.onlyAtBounds(none) || s.leavesNothingToDo(acting, none) || slices.ContainsFunc(acting, func(e *Edge) bool { return s.misfitAt(e, actionOf(e), "") == nil }) {
		return nil
	}
	return s.misfitAt(acting[0], actionOf(acting[0]), gapMessage, document.Quote(node.ID))
}

// leavesNothingToDo reports whether a gap is where a difference is zero, as between scaling up and scaling down.
func (s *sight) leavesNothingToDo(ways []*Edge, none expr.Claim) bool {
	varying := slices.DeleteFunc(slices.Clone(ways[0].condition.program.References()), s.isConstant)
	if slices.ContainsFunc(varying, func(r expr.Reference) bool {
		return s.impossible(none, sourceSucceeded, expr.ClaimEqual(r, expr.Int(0).Real).Not())
	}) {
		return true
	}
	return len(varying) > 1 && (len(ways) < 2 || !s.paysSame(s.actions[ways[0].Target.Index], s.actions[ways[1].Target.Index]))
}

// overlap is for amount <= 500 beside amount >= 500, and for one payment under each of two ranges of which one lies in the other.
func (s *sight) overlap(first, second *Edge) *misfit {
	one, other := s.actions[first.Target.Index], s.actions[second.Target.Index]
	both := expr.All(s.claim(first), s.claim(second))
	if one == other || s.leadsTo(one)[other.Index] || s.leadsTo(other)[one.Index] || s.impossible(both) || s.misfitAt(first, one, "") == nil {
		return nil
	}
	// level == 3 beside level >= 3 adds a step for that one case.
	isRange := func(e *Edge) bool { return !s.impossible(s.claim(e), both.OffBounds()) }
	if s.onlyAtBounds(both) && isRange(first) && isRange(second) {
		return s.misfitAt(second, other, "%s and %s both run when the two sides are equal; write < or > on one", document.Quote(one.ID), document.Quote(other.ID))
	}
	// That two conditions can both hold is sure only where one implies the other.
	isNested := s.impossible(s.claim(first), s.claim(second).Not()) || s.impossible(s.claim(second), s.claim(first).Not())
	if isNested && first.condition.text != second.condition.text && slices.ContainsFunc(s.tests[second], s.isAmount) && s.paysSame(one, other) {
		return s.misfitAt(second, other, "%s and %s make the same payment, and both conditions can hold; make them opposites", document.Quote(one.ID), document.Quote(other.ID))
	}
	return nil
}

// paysSame reports whether both calls pay, and send the same values.
func (s *sight) paysSame(one, other *Node) bool {
	first, second := s.sentBy(one), s.sentBy(other)
	s.steps += len(first) * len(second)
	return s.hasPurpose(one, commits) && s.hasPurpose(other, commits) && s.sendsAmount(one) && len(first) == len(second) &&
		!slices.ContainsFunc(first, func(d datum) bool { return !slices.ContainsFunc(second, d.overlaps) })
}
