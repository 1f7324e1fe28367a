package workflow

import (
	"regexp"
	"slices"
	"strings"
)

// A removal or a grant that is not told where, or for whom, reaches further than the one that was approved:
// taking a user out of a team deletes the team. A team may as well say where someone works, so the gate's wording decides.

var (
	// scopeWords name what holds other things, or gives access to them.
	scopeWords = wordsOf("team project org organization organisation workspace group channel repo repository namespace cluster region database db schema table bucket folder")
	// affiliationWords are those of them that may only say where someone works.
	affiliationWords = wordsOf("team org organization organisation region")
	// These end the words before the place of a removal, the place of a grant, and whoever asks.
	removalLead = regexp.MustCompile(`(?i)\b(from|out of|in|on|(access|rights?|permissions?) to)( the| a)?( \w+)?[ :"']*$`)
	grantLead   = regexp.MustCompile(`(?i)\b(to|in|on|of)( the| a)?( \w+)?[ :"']*$`)
	askerLead   = regexp.MustCompile(`(?i)\b(by|for|owner|requester)[ :]*$`)
	// bracketLead ends the words before a value in brackets.
	bracketLead = regexp.MustCompile(`\([^)]*$`)
)

func isScope(name string) bool { return scopeWords.ends(nounOf(name)) }

// droppedTargets lists the inputs by which the gate says where or for whom the action removes or grants, and which have no bearing on it.
func (s *sight) droppedTargets(gate, action *Node, members map[string][]datum) []datum {
	dropped := remember(s.inertTargets, gate, func() []datum {
		return slices.DeleteFunc(slices.Clone(s.inertAt(gate)), func(d datum) bool {
			s.steps += nameCost
			return !s.isInput(d) || len(s.wf.variables[d.variable].Enum) == 1 || !isScope(d.name()) && !isPerson(d.name()) || isStanding(d.name())
		})
	})
	if len(dropped) == 0 || s.exhausted() {
		return nil
	}
	c, sent := s.conductOf(action, members), s.sentBy(action)
	if !c.grants && !c.takesAway || slices.ContainsFunc(sent, isOwnID) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(dropped), func(d datum) bool {
		s.steps += nameCost * len(sent)
		switch {
		case s.exhausted() || s.isLedBy(d, gate, bracketLead):
			return true
		case isScope(d.name()):
			return s.isSentOtherwise(d, action) || !s.dropsScope(d, gate, action, c) && !s.removesPlace(gate, action)
		case c.grants:
			return slices.ContainsFunc(sent, mayBeGrantee)
		}
		return s.isLedBy(d, gate, askerLead) || !s.removesPlace(gate, action)
	})
}

// isOwnID reports whether the datum is the id of a membership, a server or the like, which says where that is and whose.
func isOwnID(d datum) bool {
	noun := nounOf(d.name())
	return lastWord(d.name()) == "id" && !isPerson(noun) && !isScope(noun) && !accessWords.ends(noun) && !labelWords.ends(noun)
}

func mayBeGrantee(d datum) bool {
	noun := nounOf(d.name())
	return affiliationWords.ends(noun) || lastWord(noun) == "group" || !accessWords.ends(noun) && !isScope(noun) && !isTimeLimit(d.name()) && !remarkWords.ends(noun)
}

// isSentOtherwise reports whether the action names that kind of thing by another value, as by a teamId for a teamName.
func (s *sight) isSentOtherwise(d datum, action *Node) bool {
	kind := lastWord(nounOf(d.name()))
	return slices.ContainsFunc(s.sentBy(action), func(sent datum) bool { return lastWord(nounOf(sent.name())) == kind }) ||
		slices.ContainsFunc(s.targetsOf(action), func(t target) bool { return lastWord(t.noun) == kind })
}

// dropsScope reports whether the gate gives the datum as the place to which the action is confined.
func (s *sight) dropsScope(d datum, gate, action *Node, c conduct) bool {
	noun, lead := nounOf(d.name()), removalLead
	if c.grants {
		lead = grantLead
	}
	switch sendsScope := slices.ContainsFunc(s.sentBy(action), func(sent datum) bool { return isScope(sent.name()) }); {
	case c.grants && sendsScope && affiliationWords.ends(noun):
		return false
	case s.isPlace(d, gate, lead):
		return true
	case sendsScope || s.has(s.choosing, d) || affiliationWords.ends(noun):
		return false
	}
	return c.grants || !labelWords.ends(noun)
}

// removesPlace reports whether the action does away with the very thing that the gate says something is taken out of.
func (s *sight) removesPlace(gate, action *Node) bool {
	return slices.ContainsFunc(s.targetsOf(action), func(t target) bool {
		return t.isRemoved && slices.ContainsFunc(s.valuesIn([]datum{t.datum}), func(d datum) bool { return isScope(d.name()) && s.isPlace(d, gate, removalLead) })
	})
}

// isPlace reports whether such words lead to the datum or, if only the artifact has it, to its noun, as in "Remove from team?".
func (s *sight) isPlace(d datum, gate *Node, lead *regexp.Regexp) bool {
	if leads := s.leadsOf(d, gate); leads != nil {
		return slices.ContainsFunc(leads, lead.MatchString)
	}
	before, _, found := strings.Cut(strings.ToLower(s.wordingOf(gate)), " "+lastWord(nounOf(d.name())))
	return found && lead.MatchString(before)
}
