package workflow

import (
	"regexp"
	"slices"
	"strings"
)

// The same name is an order for one action and background for another: an expiry to a grant, and to a renewal.

var (
	// renewingWords name a call that is made because something expires.
	renewingWords = wordsOf("renew renewal rotate rotation reissue")
	expiryWords   = wordsOf("expire expiry expiration")
	// supplyingWords name a call that gets someone goods, and no access.
	supplyingWords = wordsOf("order ship shipment booking")
	// forecastWords, anywhere in a name, say that a figure only follows from the action.
	forecastWords = wordsOf("estimate estimated expected projected forecast approx")
	// askingLead ends the words before a date that is asked for, and appraisingLead those before a figure that only describes.
	askingLead     = regexp.MustCompile(`(?i)\b(until|till|to|through|new|will|then)\b( \w+){0,2}[ :(]*$`)
	appraisingLead = regexp.MustCompile(`(?i)\b(worth|valued at|about|around|roughly|approx|approximately|estimated)[ .:]*$`)
)

// leadsOf lists the words before each place where one of the gate's sentences gives the datum, back to the value before it.
func (s *sight) leadsOf(d datum, gate *Node) (leads []string) {
	for _, h := range s.holesWith(gate, "title", "description") {
		if h.text == nil || len(h.text.Parts) < 2 {
			continue
		}
		lead := ""
		for _, part := range h.text.Parts {
			if lead += part.Literal; part.Program == nil {
				continue
			}
			if s.steps += nameCost; slices.ContainsFunc(s.valuesIn(s.readBy(gate, part.Program)), d.overlaps) {
				leads = append(leads, lead)
			}
			lead = ""
		}
	}
	return leads
}

func (s *sight) isLedBy(d datum, gate *Node, lead *regexp.Regexp) bool {
	return slices.ContainsFunc(s.leadsOf(d, gate), lead.MatchString)
}

// describesSubject reports whether a shown input tells of what the action is for: when the thing that it renews expires, or the job of whom it supplies.
func (s *sight) describesSubject(d datum, gate, action *Node) bool {
	switch words := wordsOf(d.name()); {
	case s.grants(action) || slices.ContainsFunc(words, stageWords.ends):
		return false
	case slices.ContainsFunc(words, expiryWords.ends):
		return s.isNamed(action, renewingWords) && !s.isLedBy(d, gate, askingLead)
	}
	return lastWord(d.name()) == "role" && (s.movesMoney(action) || s.isNamed(action, supplyingWords) || s.describesDeletedUser(d, gate, action))
}

// describesDeletedUser is for "Remove ${name} (${role})" before a DELETE of the user. A title that speaks of access asks for less than that.
func (s *sight) describesDeletedUser(role datum, gate, action *Node) bool {
	title := s.def.Nodes[gate.Index].Item.Get("config").Get("title").Text()
	speaksOfAccess := slices.ContainsFunc(wordsOf(computedPart.ReplaceAllString(title, "")), func(word string) bool { return accessWords.ends(word) || word == "revoke" })
	return s.methodOf(action) == "DELETE" && lastWord(addressOf(s.urlOf(action))) == "user" && !speaksOfAccess && strings.Contains(title, "} (${"+role.String()+"})")
}

// isAppraisal reports whether a shown figure is given as what something is worth, or is likely to come to.
func (s *sight) isAppraisal(d datum, gate *Node) bool {
	return slices.ContainsFunc(wordsOf(d.name()), forecastWords.ends) || s.isLedBy(d, gate, appraisingLead)
}
