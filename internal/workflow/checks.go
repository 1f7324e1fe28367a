package workflow

import (
	"fmt"
	"slices"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/workflow/document"
)

// The conditions before a gate are often its limits: no refund over 1,000, no deploy unless the build is green.
// An edit must not bring in values that they would have kept out.

// check is a condition before an editable gate that rests on its artifact.
type check struct {
	edge *Edge
	basis
	// stops marks an edge that fails the run. Any other leads to the gate.
	stops bool
	// equals are the other ways from its source that do what it does, or go straight to what the gate allows.
	// lessers will do only for a request that was made smaller, such as the way to a junior approver.
	equals, lessers []*Edge
	// isOptional says that nothing acts after the gate, so a request that skips it is none the worse.
	isOptional bool
}

// course is where an edge leads short of an editable gate: surely, and if further conditions allow.
type course struct{ surely, maybe []bool }

func (a *analysis) courseOf(edge *Edge, gate *Node) course {
	along := func(passes func(*Edge) bool) []bool {
		reached := a.walk(edge.Target, func(from *Node, visit func(*Node)) {
			for _, out := range from.Out {
				if from != gate && !out.Back && out.Target.Rule != AnyFailed && passes(out) {
					visit(out.Target)
				}
			}
		})
		reached[edge.Target.Index] = true
		return reached
	}
	return course{along(func(e *Edge) bool { return e.condition.holds == nil }), along(func(*Edge) bool { return true })}
}

func (a *analysis) noteChecks(e *edit) {
	gate, courses := e.node, map[*Edge]course{}
	courseOf := func(edge *Edge) course {
		return remember(courses, edge, func() course { return a.courseOf(edge, gate) })
	}
	some := func(marked []bool, is func(*Node) bool) bool {
		a.steps += len(marked)
		return slices.ContainsFunc(a.wf.Nodes, func(n *Node) bool { return marked[n.Index] && is(n) })
	}
	isAllowed := func(n *Node) bool { return a.onGrantOf(gate)[n.Index] && a.isMain(n) }
	a.steps += len(a.wf.Edges)
	for _, edge := range a.wf.Edges {
		if edge.Back || edge.Source == gate || !e.before[edge.Source.Index] || a.exhausted() {
			continue
		}
		// That a hold or a draft was made says nothing about what it holds.
		tests := slices.DeleteFunc(slices.Clone(a.tests[edge]), func(d datum) bool {
			_, _, isStale := a.find(e.stale, d)
			return !isStale || d.root == expr.Nodes && slices.Equal(d.path, []string{statusOutput}) && a.sendsChange(d.node) && !a.hasPurpose(d.node, quotes)
		})
		if len(tests) == 0 {
			continue
		}
		own := courseOf(edge)
		c := check{edge: edge, stops: some(own.surely, isFail), isOptional: !some(a.onGrantOf(gate), a.acts)}
		if !c.stops && !own.maybe[gate.Index] {
			continue
		}
		for _, other := range edge.Source.Out {
			if other == edge || c.stops || other.Back || other.Target.Rule == AnyFailed || a.exhausted() {
				continue
			}
			its := courseOf(other)
			// Two ways to the gate that set different values, such as a fee for each size of order, are not alike.
			setsOthers := its.maybe[gate.Index] && some(e.before, func(n *Node) bool {
				return own.maybe[n.Index] != its.maybe[n.Index] && len(a.traits[n.Index].Sets) > 0
			})
			switch {
			case setsOthers:
			case other.Target == edge.Target || some(its.surely, isAllowed):
				c.equals = append(c.equals, other)
			case some(its.maybe, func(n *Node) bool { return a.asksApproval(n) || a.isMain(n) }) && !some(its.surely, isFail):
				c.lessers = append(c.lessers, other)
			}
		}
		c.basis = a.basisOf(e, isInside, tests...)
		gate.checks = append(gate.checks, c)
	}
}

const failType = "core.fail"

func isFail(node *Node) bool { return node.TypeID == failType && !node.Disabled }

// FailedCheck finds a condition that let the run reach the gate and would not have, or may not have, with the edited values.
func (n *Node) FailedCheck(edit Edit) (path []string, why string) {
	holds := func(edge *Edge, scope expr.Scope) (bool, error) {
		outputs, _ := scope.Outputs(edge.Source.ID)
		return edge.Holds(scope, outputs)
	}
	holdsAfter := func(edge *Edge) bool {
		does, err := holds(edge, edit.After)
		return does && err == nil
	}
	for _, c := range n.checks {
		if _, ended := edit.Before.Outputs(c.edge.Source.ID); !ended || edit.Taken(c.edge) == c.stops {
			continue
		}
		condition := fmt.Sprintf("the condition after %s (%s)", document.Quote(c.edge.Source.ID), c.edge.Condition())
		lost := n.unfollowed(c.basis, edit)
		// What it read may have been set anew since.
		did, err := holds(c.edge, edit.Before)
		isRepeatable := err == nil && did != c.stops
		if !isRepeatable {
			lost = append(lost, c.members...)
		}
		if i := slices.IndexFunc(lost, edit.raises); i >= 0 {
			return lost[i], fmt.Sprintf("%s was checked for the old value of %s, and cannot be checked again here; leave that as it was, or reject the request so that it can be made again",
				condition, memberName(lost[i]))
		}
		if does, err := holds(c.edge, edit.After); !isRepeatable || err == nil && does != c.stops || slices.ContainsFunc(c.equals, holdsAfter) {
			continue
		}
		if c.stops || slices.ContainsFunc(c.members, edit.raises) || !c.isOptional && !slices.ContainsFunc(c.lessers, holdsAfter) {
			return nil, "with these values the request would not have come this far, because of " + condition
		}
	}
	return nil, ""
}
