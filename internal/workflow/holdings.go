package workflow

import (
	"slices"
	"strings"

	"github.com/wophost/wophost/internal/expr"
)

// To change what someone holds, a workflow often has to read all of it first. That list may go unseen, since the approval is for the change.

// holdingWords name what gives someone access, and can be given again.
var holdingWords = wordsOf("role permission privilege grant group team membership assignment entitlement key token session device license licence seat")

// isAmended reports whether the datum is a list that the action only writes back where it was read, with more items or without shown ones.
func (s *sight) isAmended(d datum, action *Node, gates []*Node) bool {
	if !s.isFetched(d) || !s.sendsRequest(action) || s.urlOf(action) != s.urlOf(d.node) || len(d.path) < 2 {
		return false
	}
	otherwise, _ := s.sourcesOf(givenTo(action), func(f flow) bool {
		if f.program == nil || f.to.key() != (datum{configOf(action), d.path}).key() {
			return isInside(f)
		}
		s.steps += nameCost
		amendment, amends := f.program.Amends()
		return !amends || s.resolve(f.by, amendment.List).key() != d.key() ||
			slices.ContainsFunc(amendment.Removed, func(r expr.Reference) bool { return !s.isAgreed(s.resolve(f.by, r), gates) })
	})
	return !s.has(otherwise, d)
}

func (s *sight) isFetched(d datum) bool {
	return d.root == expr.Nodes && s.sendsRequest(d.node) && !s.acts(d.node)
}

// isAgreed reports whether the gates show the datum or a lookup by it, or it is not this run's to choose.
func (s *sight) isAgreed(d datum, gates []*Node) bool {
	return !slices.ContainsFunc(s.valuesIn([]datum{d}), func(value datum) bool {
		isChosen := s.answerer(value) != nil || s.isInput(value) && !s.hasGateAbove
		return isChosen && !slices.ContainsFunc(gates, func(gate *Node) bool { return s.has(s.about[gate], value) })
	})
}

// isStripped reports whether the datum lists the access of a shown person, all of which the action takes away.
func (s *sight) isStripped(d datum, action *Node, gates []*Node) bool {
	if !s.isFetched(d) {
		return false
	}
	s.steps += nameCost
	source := d.node
	isHeld := holdingWords.ends(strings.TrimSuffix(addressOf(s.urlOf(source)), "/")) || slices.ContainsFunc(d.path, holdingWords.ends)
	isOfPerson := slices.ContainsFunc(s.requests[source.Index].targets, func(t target) bool { return isPerson(t.noun) || isPerson(t.name()) })
	if !isHeld || !isOfPerson || slices.ContainsFunc(s.sentBy(source), func(key datum) bool { return !s.isAgreed(key, gates) }) ||
		s.asksAgain(source, gates) || s.rereadsShown(d, gates) || s.replacesShown(d, gates) {
		return false
	}
	if calls := s.traits[action.Index].Calls; calls != "" && s.children[calls] == nil {
		return true // It is judged when the two are linked.
	}
	changes := s.changesAt(action)
	return len(changes) > 0 && !slices.ContainsFunc(changes, func(c change) bool {
		return c.host != s.hostOf(source) || !strings.EqualFold(c.method, "DELETE") && !slices.ContainsFunc(wordsOf(addressOf(c.url)), endingWords.ends)
	})
}
