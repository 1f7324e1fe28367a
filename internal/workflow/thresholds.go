package workflow

import (
	"slices"
	"strings"

	"github.com/wophost/wophost/internal/workflow/document"
)

// Under a threshold nobody is asked, so it must test the number that is sent.

// thresholdOf lists what decides whether the action runs without the gate's being asked.
func (s *sight) thresholdOf(gate, action *Node) (tests []datum) {
	if s.def.Nodes[gate.Index].Item.Get("config").Get("autoApprove") != nil {
		tests = append(tests, datum{configOf(gate), []string{"autoApprove"}})
	}
	tests = append(tests, s.thresholdBelow(gate)...)
	for _, edge := range s.skips[gate] {
		if edge.Target == action || s.leadsTo(action)[edge.Target.Index] {
			tests = append(tests, s.tests[edge]...)
		}
	}
	return tests
}

// thresholdBelow lists what a call passes to the thresholds of the gates in its child.
func (s *sight) thresholdBelow(call *Node) []datum {
	if child := s.children[s.traits[call.Index].Calls]; child != nil {
		return s.passedPaths(call, child.gates.thresholds)
	}
	return nil
}

// noteThresholds keeps them for a parent, which may be the one to pay.
func (s *sight) noteThresholds() {
	var tests []datum
	for _, gate := range s.gates {
		own := s.thresholdBelow(gate)
		if s.def.Nodes[gate.Index].Item.Get("config").Get("autoApprove") != nil {
			own = []datum{{configOf(gate), []string{"autoApprove"}}}
		}
		if own == nil {
			return
		}
		tests = append(tests, own...)
	}
	for _, edge := range s.wf.Edges {
		tests = append(tests, s.tests[edge]...)
	}
	if len(s.gates) > 0 {
		s.wf.gates.thresholds = s.variablePaths(tests, func(flow) bool { return true })
	}
}

// outgrowsThreshold reports whether the action combines the number with one by which a gate is passed unasked, as a tip is added to an amount,
// or sends it as the quantity for that price.
func (s *sight) outgrowsThreshold(d datum, action *Node, gates []*Node) bool {
	for _, gate := range gates {
		tests := s.thresholdOf(gate, action)
		if s.steps++; tests == nil {
			continue
		}
		tested, numbers := s.sourcesOf(tests, func(flow) bool { return true })
		if numbers = slices.DeleteFunc(numbers, func(n datum) bool { return !s.isRequestedAmount(n) }); len(numbers) == 0 || s.has(tested, d) {
			continue
		}
		if !s.isMessage(action) && len(numbers) == 1 && wordsOf("price").ends(numbers[0].name()) && wordsOf("quantity qty").ends(d.name()) {
			return true
		}
		bounded, _ := s.resultsOf(numbers, isInside)
		_, places := s.resultsOf([]datum{d}, isInside)
		if !s.isMessage(action) && slices.ContainsFunc(places, func(place datum) bool { return place.node == action && s.has(bounded, place) }) {
			return true
		}
	}
	return false
}

// checkThresholdBinds is for an amount that the action sends, and that the threshold of one of its gates leaves untested.
func (s *sight) checkThresholdBinds(action *Node, gates []*Node) {
	if !s.isMain(action) || s.isMessage(action) {
		return
	}
	for _, gate := range gates {
		if tests := s.thresholdOf(gate, action); tests != nil && !s.exhausted() && !s.checkClaimBinds(action, gate, gates, tests) {
			s.checkLookupBinds(action, gate, gates, tests)
		}
	}
}

const untestedAmount = "%s sends %s, which the requester chooses, and only %s decides whether %s is asked; test %[2]s there too"

// checkLookupBinds is for a threshold on a number that was looked up.
// A looked-up sum is plainly taken for the requester's amount. Another number, such as a score, may be meant to settle it alone.
func (s *sight) checkLookupBinds(action, gate *Node, gates []*Node, tests []datum) {
	if !slices.ContainsFunc(s.sentBy(action), s.isRequestedAmount) {
		return
	}
	looked := slices.DeleteFunc(slices.Clone(s.thresholdValues(gate, tests)), func(d datum) bool { return !s.isLookedUpNumber(d) })
	if len(looked) == 0 {
		return
	}
	tested, _ := s.sourcesOf(tests, func(flow) bool { return true })
	sum := slices.IndexFunc(looked, isMoney)
	for _, d := range s.sentBy(action) {
		if !s.isRequestedAmount(d) || !s.isSum(d) && (sum < 0 || !isSize(d.name())) || s.has(tested, d) || s.excuses(action, d) || s.hasCeiling(d, action, gate, gates) {
			continue
		}
		if sum >= 0 {
			s.refuseUnlessMeant(s.placeOf(action), action, []datum{d}, untestedAmount, document.Quote(action.ID), d, looked[sum], document.Quote(gate.ID))
		} else {
			s.report.Warn(s.placeOf(action), untestedAmount+". %[5]s", document.Quote(action.ID), d, looked[0], document.Quote(gate.ID), s.wayOut(action, d))
		}
	}
}

// thresholdValues is valuesIn. A rule that stands alone is the same for every action.
func (s *sight) thresholdValues(gate *Node, tests []datum) []datum {
	if s.skips[gate] != nil {
		return s.valuesIn(tests)
	}
	return remember(s.ruled, gate, func() []datum { return s.valuesIn(tests) })
}

// isLookedUpNumber reports whether the datum is from an answer, and is compared by its size.
func (s *sight) isLookedUpNumber(d datum) bool {
	return s.isLookedUp(d) && d.name() != statusOutput && s.isCompared(d)
}

func (s *sight) isLookedUp(d datum) bool {
	source := s.answerer(d)
	return source != nil && !s.asksApproval(source)
}

func (s *sight) isCompared(d datum) bool {
	if s.compared == nil {
		var data []datum
		for _, u := range s.uses {
			if u.program != nil && strings.ContainsAny(u.program.Source(), "<>") {
				data = append(data, s.resolve(u.node, u.reference))
			}
		}
		for _, gate := range s.gates {
			data = append(data, slices.DeleteFunc(s.valuesIn(s.thresholdBelow(gate)), func(d datum) bool { return !s.isRequestedNumber(d) })...)
		}
		s.compared, _ = s.sourcesOf(data, isInside)
	}
	return s.has(s.compared, d)
}

// hasCeiling reports whether something else limits the amount: its maximum, a condition on the way, or another gate that is always asked.
func (s *sight) hasCeiling(d datum, action, gate *Node, gates []*Node) bool {
	v := s.wf.variables[d.variable]
	return v != nil && (v.Maximum != nil || v.Enum != nil) || !s.mayRun(func(e *Edge) bool { return e.Source == gate && s.skips[gate] != nil || len(s.ceilingsOn(e, d)) > 0 })[action.Index] ||
		slices.ContainsFunc(gates, func(other *Node) bool {
			return other != gate && s.has(s.shown[other], d) && (s.isSure[other] && s.thresholdOf(other, action) == nil && !s.hasRival(other, action) ||
				slices.ContainsFunc(s.valuesIn(s.thresholdOf(other, action)), d.overlaps))
		})
}
