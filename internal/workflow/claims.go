package workflow

import (
	"slices"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/workflow/document"
)

// A requester who states one number for the threshold and another for the payment decides whether anyone is asked.

// checkClaimBinds is for a threshold on a number of the requester's, such as an estimate or a batch's total. It reports whether it refused.
func (s *sight) checkClaimBinds(action, gate *Node, gates []*Node, tests []datum) (refused bool) {
	_, claims := s.sourcesOf(tests, func(flow) bool { return true })
	if claims = slices.DeleteFunc(claims, func(d datum) bool { return !s.isClaim(d) }); len(claims) == 0 {
		return false
	}
	follows, _ := s.resultsOf(claims, func(flow) bool { return true })
	isListed := map[datumKey]bool{}
	for _, d := range s.sentInPlaceOf(claims, action) {
		isRequested := s.isRequested(d.datum)
		// One that no gate shows is refused for that.
		if isListed[d.key()] || !s.isShown(d.datum, gates) && (!isRequested || s.inputMisleads(d.datum, action, gates)) || s.outgrowsThreshold(d.datum, action, gates) ||
			!isRequested && s.has(follows, d.datum) || s.excuses(action, d.datum) || s.readsFigure(gate, tests, d.datum) ||
			s.hasCeiling(d.datum, action, gate, gates) || s.isHeldTo(claims, d.datum, action, gate) {
			continue
		}
		isListed[d.key()] = true
		message, args := untestedAmount, []any{document.Quote(action.ID), listOf([]datum{d.datum}), claims[0], document.Quote(gate.ID)}
		if !isRequested {
			message = "%s sends %s, and only %s, which the requester chooses, decides whether %s is asked; test %[2]s there too"
		}
		if slices.Contains(d.path, anyItem) {
			message += ", as in list.map(i, i.amount).sum() < 100"
		}
		if refused = refused || d.isPlain; d.isPlain {
			s.refuseUnlessMeant(s.placeOf(action), action, []datum{d.datum}, message, args...)
		} else {
			s.report.Warn(s.placeOf(action), message+". %[5]s", append(args, s.wayOut(action, d.datum))...)
		}
	}
	return refused
}

// isClaim reports whether the datum is a number of the requester's, or a list that may be counted.
func (s *sight) isClaim(d datum) bool {
	if !s.isRequested(d) {
		return false
	}
	kind := s.wf.variables[d.variable].Type
	return isMoney(d) || (kind == "number" || kind == "array" || kind == "object" && !d.isDetail()) && s.isCompared(d)
}

// rivalAmount is sent where a threshold tests another number. Unless isPlain, that may be meant to settle it alone.
type rivalAmount struct {
	datum
	isPlain bool
}

// sentInPlaceOf lists the amounts that the action, or its child, sends where it does not go by one of the claims.
func (s *sight) sentInPlaceOf(claims []datum, action *Node) (amounts []rivalAmount) {
	// A list that is only counted says nothing of the amounts in it.
	numbers := slices.DeleteFunc(slices.Clone(claims), func(d datum) bool { return len(d.path) == 0 && s.wf.variables[d.variable].Type == "array" })
	isPrice := slices.ContainsFunc(claims, func(d datum) bool { return isMoney(d) || slices.ContainsFunc(wordsOf(d.name()), guessWords.ends) })
	isWorked := slices.ContainsFunc(numbers, func(d datum) bool { return s.has(s.worked, d) })
	payments := slices.DeleteFunc(slices.Clone(s.paymentsAt(action)), func(p payment) bool { return p.isRelease })
	for _, p := range payments {
		sent, _ := s.sourcesOf(p.all, isInside)
		capped, _ := s.sourcesOf(p.capped, isCopy)
		paid := slices.DeleteFunc(s.valuesIn(p.all), func(d datum) bool {
			return !s.mayBePaid(d, action) || !s.isRequested(d) && (isWorked || !s.isLookedUp(d))
		})
		isSent := slices.ContainsFunc(numbers, func(d datum) bool { return s.has(sent, d) })
		if isSent || slices.ContainsFunc(paid, s.isSum) {
			paid = slices.DeleteFunc(paid, func(d datum) bool { return !s.isSum(d) })
		}
		if slices.ContainsFunc(numbers, func(d datum) bool { return s.has(sent, d) && s.isSum(d) }) {
			continue
		}
		for _, d := range paid {
			if !s.has(capped, d) {
				amounts = append(amounts, rivalAmount{d, s.isRequested(d) || isPrice})
			}
		}
	}
	// Another call may well be what the claim is about, as a discount is, and send a price beside it.
	if len(payments) > 0 || isWorked {
		return amounts
	}
	for _, t := range s.takersAt(action, nil) {
		for _, d := range s.valuesIn(t.data) {
			if !s.isRequested(d) || !s.isRequestedAmount(d) && !slices.Contains(d.path, anyItem) {
				continue
			}
			isNamesake := slices.ContainsFunc(numbers, func(claim datum) bool { return lastWord(claim.name()) == lastWord(d.name()) })
			if isSum := s.isSum(d); isSum || len(numbers) > 0 && (isNamesake || isSize(d.name())) {
				amounts = append(amounts, rivalAmount{d, isNamesake || isSum && isPrice})
			}
		}
	}
	return amounts
}

// guessWords, anywhere in a name, say that it stands for an amount that is not known yet.
var guessWords = wordsOf("estimate estimated expected forecast quote quoted declared planned")

// readsFigure reports whether the tests go by the datum itself, and not just by the size or another member of its list.
func (s *sight) readsFigure(gate *Node, tests []datum, d datum) bool {
	reads := func(program *expr.Program, by *Node, whole datum) bool {
		if program == nil || !whole.holds(d) || !slices.Contains(d.path, anyItem) {
			return true
		}
		s.steps += nameCost
		read, filtered := program.ItemReferences(anyItem)
		// What is compared inside a loop is not among those that it lists.
		return filtered != nil || slices.Contains(program.Words(), d.name()) || slices.ContainsFunc(read, func(r expr.Reference) bool {
			return s.resolve(by, r).holds(d) && !slices.Equal(r.Path[max(0, len(r.Path)-2):], []string{anyItem, anyItem})
		})
	}
	tests = slices.DeleteFunc(slices.Clone(tests), func(test datum) bool {
		return test.root != configRoot && test.node != gate && !slices.ContainsFunc(s.skips[gate], func(e *Edge) bool {
			return slices.ContainsFunc(s.tests[e], test.overlaps) && reads(e.condition.program, e.Source, test)
		})
	})
	tested, _ := s.sourcesOf(tests, func(f flow) bool { return reads(f.program, f.by, f.from) })
	return s.has(tested, d)
}

// isHeldTo reports whether the action runs only past a condition on both the datum and a claim, such as that a total is the sum of its lines.
func (s *sight) isHeldTo(claims []datum, d datum, action, gate *Node) bool {
	return !s.mayRun(func(e *Edge) bool {
		if e.Source == gate && s.skips[gate] != nil {
			return true
		} else if !e.isChoice() {
			return false
		}
		// A service that is sent both may be the one to compare them.
		tested, _ := s.sourcesOf(s.tests[e], func(flow) bool { return true })
		return s.has(tested, d) && slices.ContainsFunc(claims, func(claim datum) bool { return !claim.holds(d) && s.has(tested, claim) })
	})[action.Index]
}
