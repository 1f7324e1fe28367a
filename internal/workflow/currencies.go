package workflow

import (
	"regexp"
	"slices"
)

// A currency files a report as any label does. Beside an amount it changes what is paid, so there it must be seen.

// statedCurrency matches a code or a sign in a gate's own words.
var statedCurrency = regexp.MustCompile(`\b[A-Z]{3}\b|\p{Sc}`)

// setsCurrency reports whether the datum says in which currency the action's amount is, and may be more than one.
func (s *sight) setsCurrency(d datum, action *Node, gates []*Node) bool {
	if !isCurrency(d.name()) && !s.isCalled(d, vocabulary{"currency"}) || s.isAside(action) || s.isMessage(action) {
		return false
	}
	// A list's items hold their own amounts.
	if !s.sendsAmount(action) && !s.movesMoney(action) && (!s.traits[action.Index].ForEach || !isOwnCurrency(d.name())) {
		return false
	}
	if source := s.answerer(d); source != nil {
		// A refund, or the next step of a payment, can only be in the currency that the charge has.
		isGiven := s.isNamed(action, wordsOf("refund capture")) || s.hasPurpose(source, commits) && s.acts(source)
		if isGiven && !slices.ContainsFunc(gates, func(gate *Node) bool { return statedCurrency.MatchString(s.wordingOf(gate)) }) {
			return false
		}
	} else if v := s.wf.variables[d.variable]; v != nil && len(v.Enum) == 1 {
		return false
	}
	return !s.isCapped(d, action)
}
