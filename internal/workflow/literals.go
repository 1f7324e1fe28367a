package workflow

import (
	"maps"
	"slices"
	"strings"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/workflow/document"
)

// A value that is spelt out passes through no variable, so no trace finds that a gate shows one and the call sends another.
// Only terms are compared: an artifact's status or type may well differ from the request's.

// levelWords name a level of access, which a job's title does not.
var levelWords = wordsOf("guest viewer view reader read readonly member contributor editor edit writer write maintainer admin owner")

// termNamed gives the name under which a term is compared, or nothing for another value.
func termNamed(name string) string {
	switch {
	case isOwnCurrency(name):
		return "currency"
	case isEnvironment(name):
		return "environment"
	case isQuantity(name):
		return "quantity"
	case moneyWords.ends(name) || extentWords.ends(name) && !isTimeLimit(name) || lastWord(name) == "region":
		return phrase(name)
	}
	return ""
}

func isQuantity(name string) bool { return phrase(name) == "quantity" || phrase(name) == "qty" }

// speltTerms gives, by termNamed, the JSON of the terms that the action spells out.
func (s *sight) speltTerms(action *Node) map[string][]string {
	return remember(s.spelt, action, func() map[string][]string {
		terms := map[string][]string{}
		for _, c := range s.changesAt(action) {
			literals := c.literals()
			s.steps += nameCost * len(literals)
			for _, name := range slices.Sorted(maps.Keys(literals)) {
				if term := termNamed(name); term != "" {
					terms[term] = append(terms[term], literals[name])
				}
			}
		}
		return terms
	})
}

// differ reports whether two JSON values of a term are plainly not the same. A phrase may put any value in words, and an amount may be in cents.
func differ(term, shown, sent string) bool {
	a, b := expr.Plain([]byte(shown)), expr.Plain([]byte(sent))
	switch kind := a.Real.Kind(); {
	case kind != b.Real.Kind():
		return false
	case kind == '0':
		return essence(a) != essence(b) || !moneyWords.ends(term) && !expr.Equal(a.Real, b.Real)
	case term == "currency":
		return currencyCode(shown) != "" && currencyCode(sent) != "" && currencyCode(shown) != currencyCode(sent)
	case kind != '"' || strings.Contains(a.Text(), " ") || len(wordsOf(shown)) == 0 || moneyWords.ends(term):
		return false
	}
	return slices.ContainsFunc(wordsOf(shown), func(word string) bool { return !wordsOf(sent).abbreviates(word) })
}

// mentions reports whether a gate's wording has the JSON value, so that an approver reads what is sent.
func mentions(wording, json string) bool {
	words, prose := wordsOf(json), wordsOf(wording)
	if len(words) == 0 {
		return slices.Contains(strings.FieldsFunc(wording, func(r rune) bool { return strings.ContainsRune(" ?,:()", r) }), json)
	}
	return !slices.ContainsFunc(words, func(word string) bool { return !prose.abbreviates(word) })
}

// checkLiterals refuses an action that spells out a term otherwise than the gate's artifact does.
func (s *sight) checkLiterals(gate, action *Node) {
	sent := s.speltTerms(action)
	if len(sent) == 0 || s.exhausted() || s.excuses(action, datum{}) {
		return
	}
	artifact, _ := s.artifactOf(gate)
	for _, member := range s.def.Nodes[gate.Index].Item.Get("config").Get(artifact.name()).Members() {
		s.steps += nameCost
		term, shown := termNamed(member.Key), string(member.JSON())
		if sent[term] == nil || computedPart.MatchString(shown) || s.exhausted() {
			continue
		}
		isOther := func(json string) bool { return differ(term, shown, json) && !mentions(s.wordingOf(gate), json) }
		// One call may do what was shown, and a later one put it back.
		isDone := func(n *Node) bool {
			s.steps++
			return n != action && s.leadsTo(action)[n.Index] && term != "environment" &&
				slices.ContainsFunc(s.speltTerms(n)[term], func(json string) bool { return !isOther(json) })
		}
		if !slices.ContainsFunc(sent[term], func(json string) bool { return !isOther(json) }) && !slices.ContainsFunc(s.wf.Nodes, isDone) {
			s.refuseUnlessMeant(s.placeOf(action), action, []datum{{}}, "%s shows %s as %.80s, and %s sends %.80s; make the two agree",
				document.Quote(gate.ID), document.Quote(member.Key), shown, document.Quote(action.ID), sent[term][0])
		}
	}
}

// overrides reports whether the action spells out a term under the name of a member that the requester asked for, and that no gate's wording gives.
func (r record) overrides(name string, used []string) bool {
	term := termNamed(name)
	if r.spelt[term] == nil || r.takesAway || slices.ContainsFunc(r.spelt[term], func(json string) bool { return mentions(strings.Join(r.wording, " "), json) }) {
		return false
	}
	uses := func(words vocabulary) bool { return slices.ContainsFunc(used, words.ends) }
	if term == "role" { // A person's own record has a role too, but names no grantee.
		return r.grants && uses(granteeWords)
	}
	// A stock level is set to a figure, and a whole line is billed once by its total.
	return term == "quantity" && !r.changes && !uses(wordsOf("amount total subtotal"))
}

// isOverridden is for a value of such a member.
func (r record) isOverridden(name string, value expr.Value) bool {
	term := termNamed(name)
	return (term != "role" || slices.Contains(levelWords, phrase(value.Text()))) &&
		!slices.ContainsFunc(r.spelt[term], func(json string) bool { return !differ(term, string(value.Real), json) })
}
