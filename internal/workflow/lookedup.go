package workflow

import (
	"regexp"
	"slices"
	"strings"
)

// A gate that shows a lookup's member by name says at load what members.go otherwise learns in a run.
// Most such members describe their record, so the same judge of names picks those that are orders.

var (
	// requestWords, in a lookup's id, URL or key, say that its answer is what someone asks for.
	requestWords = wordsOf("request ticket")
	// granteeWords name the member of a request that says whom it is for. A person's own record has none.
	granteeWords = wordsOf("user principal grantee subject member")
	// stageNames are what environments are commonly called.
	stageNames = wordsOf("prod production staging live dev qa")
	// presentLead ends the words before a value that says how things stand.
	presentLead = regexp.MustCompile(`(?i)\b(from|now|was|currently|current|today|tested)\b( \w+)?[ :(]*$`)
)

// lookedUpAt lists the parts of services' answers that the gate shows and that have no bearing.
func (s *sight) lookedUpAt(gate *Node) []datum {
	return remember(s.lookedUp, gate, func() []datum {
		return slices.DeleteFunc(slices.Clone(s.inertAt(gate)), func(d datum) bool {
			source := s.answerer(d)
			if source == nil || !s.sendsRequest(source) && s.traits[source.Index].Calls == "" {
				return true
			}
			s.steps += nameCost
			name := d.name()
			mayOrder := isOwnCurrency(name) || isEnvironment(name) || isTimeLimit(name) || name == "role" || dryRunName.MatchString(phrase(name))
			return !mayOrder || s.isShownAsPresent(d, gate)
		})
	})
}

// lookedUpOrders lists those that the action drops, or spells out otherwise.
func (s *sight) lookedUpOrders(gate, action *Node) []datum {
	return slices.DeleteFunc(slices.Clone(s.lookedUpAt(gate)), func(d datum) bool { return s.exhausted() || !s.ignoresOrder(d, gate, action) })
}

func (s *sight) ignoresOrder(d datum, gate, action *Node) bool {
	source, name, members := s.answerer(d), d.name(), s.membersOf(action)
	s.steps += nameCost * (1 + len(s.sentBy(action)) + len(members))
	var used []string
	isNamed := false
	for _, sent := range s.sentBy(action) {
		if s.answerer(sent) == source {
			used, isNamed = append(used, sent.name()), isNamed || lastWord(sent.name()) == "id" && (sent.name() == "id" || s.acts(source))
		} else if isNamed = isNamed || slices.ContainsFunc(s.sentBy(source), sent.overlaps); lastWord(sent.name()) == lastWord(name) {
			return false // Another is sent in its place, which must be shown too.
		}
	}
	// A thing that is named to its own service is only described by the rest.
	isNamed = isNamed && s.sendsRequest(source) && slices.ContainsFunc(s.changesAt(action), func(c change) bool { return c.host == s.hostOf(source) })
	r := record{conduct: s.conductOf(action, members), provenance: provenance{isClaimed: s.isRequest(source, used), isOrigin: s.isOrigin(source, action)}}
	literal := s.literalFor(name, action)
	switch {
	case literal != nil && s.states(gate, literal), isNamed && (literal == nil || r.changes):
		return false
	case isOwnCurrency(name) && literal != nil:
		return slices.ContainsFunc(s.sentBy(action), s.isSum) && !slices.ContainsFunc(used, isCurrency)
	case isOwnCurrency(name) && !r.pays && s.sendsRequest(action):
		return false
	case !isCurrency(name) && s.has(s.choosing, d) && literal == nil:
		return false
	case name == "role":
		return r.isClaimed && r.grants && (literal != nil || !slices.ContainsFunc(s.sentBy(action), func(sent datum) bool { return s.isCalled(sent, entitlementWords) }))
	case r.isClaimed && r.grants:
		used = append(used, "role") // Whatever it grants, the request's end holds for that.
	}
	return r.orderIn(name, used) != noOrder
}

var entitlementWords = slices.Concat(accessWords, wordsOf("group"))

// isRequest reports whether the lookup, of which those members are sent, gives what someone asks for, as an input would.
func (s *sight) isRequest(source *Node, used []string) bool {
	return s.isNamed(source, requestWords) ||
		slices.ContainsFunc(s.sentBy(source), func(key datum) bool { return slices.ContainsFunc(wordsOf(key.name()), requestWords.ends) }) ||
		slices.ContainsFunc(used, func(name string) bool { return slices.Contains(granteeWords, name) })
}

// isOrigin reports whether the action promotes what the lookup found: it is named so, or the lookup or a gate names a stage outright.
func (s *sight) isOrigin(source, action *Node) bool {
	s.steps += nameCost
	return s.isNamed(action, wordsOf("promote promotion")) || s.isNamed(source, stageNames) ||
		slices.ContainsFunc(s.governing[action.Index], func(gate *Node) bool { return slices.ContainsFunc(s.proseOf(gate), stageNames.ends) })
}

// literalFor gives the words that the action spells out under that name.
func (s *sight) literalFor(name string, action *Node) (words vocabulary) {
	for _, c := range s.changesAt(action) {
		for key, json := range c.literals() {
			if phrase(key) == phrase(name) || isOwnCurrency(key) && isOwnCurrency(name) || isEnvironment(key) && isEnvironment(name) {
				words = append(words, wordsOf(json)...)
			}
		}
	}
	return words
}

// states reports whether the gate itself spells out the words, so that an approver reads what is sent.
func (s *sight) states(gate *Node, words vocabulary) bool {
	prose := s.proseOf(gate)
	return !slices.ContainsFunc(words, func(word string) bool { return !prose.abbreviates(word) })
}

func (s *sight) proseOf(gate *Node) vocabulary {
	s.steps += len(s.wordingOf(gate))
	return wordsOf(s.wordingOf(gate))
}

// wordingOf gives what the gate says in every run.
func (s *sight) wordingOf(gate *Node) string {
	return remember(s.wordings, gate, func() string {
		config := s.def.Nodes[gate.Index].Item.Get("config")
		prose := config.Get("title").Text() + " " + config.Get("description").Text()
		for _, member := range config.Get("artifactData").Members() {
			prose += " " + member.Text()
		}
		s.steps += len(prose)
		return computedPart.ReplaceAllString(prose, " ")
	})
}

// isShownAsPresent reports whether the gate gives the datum as the old side of a change, as under currentRole or after "from".
func (s *sight) isShownAsPresent(d datum, gate *Node) bool {
	return isStanding(strings.Join(d.path, " ")) || slices.ContainsFunc(s.holesWith(gate, "title", "description"), func(h hole) bool {
		if h.text == nil {
			return false
		}
		key := strings.Join(h.path, " ")
		isOld, lead := isStanding(key) || direction(key) == "from", ""
		for _, part := range h.text.Parts {
			if lead += part.Literal; part.Program == nil {
				continue
			}
			s.steps += nameCost
			if (isOld || presentLead.MatchString(lead) && !isDeadline(d.name())) && slices.ContainsFunc(s.valuesIn(s.readBy(gate, part.Program)), d.overlaps) {
				return true
			}
			lead = ""
		}
		return false
	})
}
