package workflow

import (
	"slices"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/workflow/document"
)

// unseen.go sees to it that what is sent was shown. The rules here are the converse: what
// was shown or answered has a bearing on what is sent. Much of what a gate shows is only background, so they refuse the plain cases alone.

// checkUnsent is for an action that goes ahead whatever the gate showed, such as a payment by id beside which the requester may claim any amount.
func (s *sight) checkUnsent(action *Node, gates []*Node) {
	if !s.isMain(action) || s.isMessage(action) || s.asksApproval(action) {
		return
	}
	members, isListed := s.membersOf(action), map[datumKey]bool{}
	sweeps := s.sweepsBy(action)
	for _, gate := range gates {
		unsent := slices.DeleteFunc(slices.Clone(s.idleAt(gate)), func(d datum) bool {
			_, hasPlace := members[d.name()]
			return !hasPlace && s.isBackground(d, gate, action)
		})
		unsent = slices.Concat(unsent, s.lookedUpOrders(gate, action), s.unsentFilters(gate, action, sweeps), s.droppedTargets(gate, action, members))
		// Whatever else it sends may be the amount in another form.
		sendsOnlyIDs := !slices.ContainsFunc(s.sentBy(action), func(d datum) bool { return s.isTerm(d) || !s.isRequested(d) && !d.isDetail() })
		if terms := s.unsentTermsAt(gate, action); len(terms) > 0 && s.hasPurpose(action, commits) && sendsOnlyIDs {
			unsent = append(unsent, slices.DeleteFunc(slices.Clone(terms[0]), func(d datum) bool { return !s.isTerm(d) || s.has(s.heeded, d) })...)
		}
		unsent = slices.DeleteFunc(unsent, func(d datum) bool {
			isNew := !isListed[d.key()]
			isListed[d.key()] = true
			return !isNew || s.excuses(action, d) || isCurrency(d.name()) && s.has(s.choosing, d) && s.isCapped(d, action)
		})
		if len(unsent) == 0 {
			s.checkPinned(gate, action)
		}
		s.checkLiterals(gate, action)
		s.warnOfIdle(gate, action, unsent)
		if len(unsent) > 0 && !s.exhausted() {
			s.refuseUnlessMeant(s.placeOf(action), action, unsent, "%s goes by %s, which no node sends, so %s acts whatever it is; send it, or show what is sent or a lookup of that",
				document.Quote(gate.ID), listOf(unsent), document.Quote(action.ID))
		}
	}
}

// warnOfIdle is for the other inputs that the gate shows and that nothing sends, tests or waits by. Only a text,
// or a figure that says how things stand, can pass for background by its name. It speaks once for a gate, at its first action.
func (s *sight) warnOfIdle(gate, action *Node, refused []datum) {
	if s.isWarned[gate] {
		return
	}
	if s.isWarned[gate] = true; s.inEffect == nil {
		var used []datum
		for _, node := range s.wf.Nodes {
			if child := s.children[s.traits[node.Index].Calls]; child != nil {
				used = append(used, s.usedByChild(node, child)...)
			} else if s.acts(node) || s.sendsRequest(node) {
				used = append(used, givenTo(node)...)
			}
		}
		s.inEffect, _ = s.sourcesOf(used, isInside)
	}
	idle := slices.DeleteFunc(slices.Clone(s.values[gate]), func(d datum) bool {
		if !s.isRequested(d) || d.variable == ItemVariable || s.has(s.inEffect, d) || s.has(s.heeded, d) || s.has(s.choosing, d) || slices.ContainsFunc(refused, d.overlaps) {
			return true
		}
		s.steps += len(s.wf.Nodes)
		v := s.wf.variables[d.variable]
		isText := len(d.path) > 0 || v.Type == "string" && v.Enum == nil
		isBackground := d.isDetail() || contentWords.ends(d.name()) || recordWords.ends(d.name())
		return isText && isBackground || (isText || v.Type == "number") && isStanding(d.name()) || s.isSentAsEnds(d, gate) || len(v.Enum) == 1 || v.Type == "object" && len(d.path) == 0 ||
			s.describesSubject(d, gate, action) || !slices.ContainsFunc(s.sentBy(action), s.isSum) && s.isAppraisal(d, gate) ||
			slices.ContainsFunc(s.wf.Nodes, func(n *Node) bool { return !n.withoutApproval && s.excuses(n, d) })
	})
	if len(idle) > 0 && !s.exhausted() {
		s.report.Warn(s.placeOf(action), "%s shows %s, which nothing sends, tests or waits by, so %s does the same whatever it is; send it or test it. If it is only background, %s",
			document.Quote(gate.ID), listOf(idle), document.Quote(action.ID), s.waiver(action, s.excusesFor(action, idle...)...))
	}
}

// isSentAsEnds reports whether the datum is a length of time whose start and end are shown and sent.
func (s *sight) isSentAsEnds(d datum, gate *Node) bool {
	isEnd := func(other datum) bool { return isDeadline(other.name()) && s.has(s.worked, other) }
	first := slices.IndexFunc(s.values[gate], isEnd)
	return spanWords.ends(d.name()) && first >= 0 && slices.ContainsFunc(s.values[gate][first+1:], isEnd)
}

// isBackground reports whether a shown input may well be there only to inform. A deadline is not, nor the currency of what is sent.
// Nor is a role or a dry run, unless it says who is asked or describes a list's item that is acted on, nor a
// value for which the action sends another: a newSalary for a salary, or a vendorName for an unseen vendorId.
func (s *sight) isBackground(d datum, gate, action *Node) bool {
	words := wordsOf(d.name())
	switch {
	case s.describesSubject(d, gate, action):
		return true
	case isCurrency(d.name()): // A child that is not at hand may send no amount.
		return !s.sendsRequest(action) && s.children[s.traits[action.Index].Calls] == nil || !slices.ContainsFunc(s.sentBy(action), s.isSum)
	case s.isTime(d, gate) && s.has(s.heeded, d) && !s.grants(action): // It may bound a report. unsentFilters judges a purge.
		return true
	case s.isTime(d, gate):
		return d.variable == ItemVariable && slices.ContainsFunc(s.sentBy(action), func(sent datum) bool { return sent.owner == d.owner && sent.isHandle() })
	case spanWords.ends(d.name()) && s.grants(action): // Unless its two ends are sent in its place.
		return slices.ContainsFunc(s.values[gate], func(other datum) bool { return isDeadline(other.name()) })
	case accessWords.ends(d.name()) || slices.Contains(words, "dry"):
		describesItem := d.variable == ItemVariable && len(d.path) > 0 && accessWords.ends(d.name()) && slices.ContainsFunc(s.sentBy(action), datum{owner: d.owner}.holds)
		isOrigin := direction(d.name()) == "from" && s.has(s.heeded, d)
		return describesItem || isOrigin || s.has(s.choosing, d) || slices.ContainsFunc(words, bygoneWords.ends)
	}
	return !slices.ContainsFunc(s.sentBy(action), func(sent datum) bool {
		isItsID := len(words) > 1 && lastWord(d.name()) == "name" && slices.Equal(wordsOf(sent.name()), slices.Concat(words[:len(words)-1], vocabulary{"id"}))
		return sent.root == expr.Variables && (isItsID && !s.has(s.about[gate], sent) || slices.Contains(words, "new") && lastWord(sent.name()) == lastWord(d.name()))
	})
}

func (s *sight) isSum(d datum) bool { return !d.isHandle() && s.isCalled(d, moneyWords) }

// grants reports whether the action gives someone access.
func (s *sight) grants(action *Node) bool {
	return s.isNamed(action, grantWords)
}

// isTime reports whether a shown input says from or until when the action holds. A "before" beside an "after" may be the old side of a change.
func (s *sight) isTime(d datum, gate *Node) bool {
	v := s.wf.variables[d.variable]
	isOldSide := slices.Contains(wordsOf(d.name()), "before") &&
		slices.ContainsFunc(s.values[gate], func(other datum) bool { return slices.Contains(wordsOf(other.name()), "after") })
	return isDeadline(d.name()) && !isOldSide && (len(d.path) > 0 || v.Type == "string" || v.Type == "number")
}

// idleAt lists the inputs that the gate shows and that have no bearing on any action, nor has another of their kind, as a roleId has for a role.
func (s *sight) idleAt(gate *Node) []datum {
	return remember(s.idle, gate, func() []datum {
		return slices.DeleteFunc(slices.Clone(s.inertAt(gate)), func(d datum) bool {
			switch {
			case !s.isRequested(d):
				return true
			case isCurrency(d.name()) || s.isTime(d, gate):
				return len(s.wf.variables[d.variable].Enum) == 1
			}
			return labelWords.ends(d.name()) || contentWords.ends(d.name()) || direction(d.name()) != "to" &&
				slices.ContainsFunc(s.values[gate], func(other datum) bool {
					return s.hasBearing(other) && slices.Contains(wordsOf(other.name()), lastWord(d.name()))
				})
		})
	})
}

// inertAt lists all that the gate shows and that has no bearing.
func (s *sight) inertAt(gate *Node) []datum {
	return remember(s.inert, gate, func() []datum { return slices.DeleteFunc(slices.Clone(s.values[gate]), s.hasBearing) })
}

// hasBearing reports whether the datum goes into the work, a wait or a condition. A lookup that is only shown does not take it there.
func (s *sight) hasBearing(d datum) bool {
	return s.has(s.worked, d) || s.has(s.heeded, d) && s.has(s.carried, d)
}

// findBearings traces what matters other than by being sent. heeded is what a wait lasts by, a lookup is asked or
// a condition tests, and choosing what only decides whether a gate is asked, and of whom. carried is what
// the work, a wait or a condition goes by, through the answers of lookups too.
func (s *sight) findBearings(worked []datum) {
	var asked, forGates []datum
	forActions := s.waitedFor()
	for _, node := range s.wf.Nodes {
		if forGates = append(forGates, s.policyOf(node)...); s.sendsRequest(node) && !s.acts(node) {
			asked = append(asked, givenTo(node)...)
		}
		for _, edge := range node.Out {
			if s.decidesGate[edge] {
				forGates = append(forGates, s.tests[edge]...)
			} else {
				forActions = append(forActions, s.tests[edge]...)
			}
		}
	}
	s.heeded, _ = s.sourcesOf(slices.Concat(forActions, asked), isInside)
	s.choosing, _ = s.sourcesOf(forGates, isInside)
	if asked == nil {
		s.carried = s.heeded
		return
	}
	s.carried, _ = s.sourcesOf(slices.Concat(forActions, worked), func(flow) bool { return true })
}

// membersOf gives the members of a call's body, or the inputs of its child, each with the values that go into it.
func (s *sight) membersOf(action *Node) map[string][]datum {
	members, config := map[string][]datum{}, s.def.Nodes[action.Index].Item.Get("config")
	for _, key := range []string{"body", "inputMapping", "inputs"} {
		for _, member := range config.Get(key).Members() {
			members[member.Key] = s.valuesIn([]datum{{configOf(action), []string{key, member.Key}}})
		}
	}
	for _, p := range action.ports {
		members[p.name] = s.valuesIn([]datum{{portsOf(action), []string{p.name}}})
	}
	return members
}

// checkCrosswise refuses two shown values that are each passed under the other's name.
func (s *sight) checkCrosswise(action *Node, gates []*Node) {
	filledBy := map[string]datum{}
	for name, values := range s.membersOf(action) {
		if len(values) == 1 && direction(values[0].name()) != direction(name) && s.isShown(values[0], gates) && !s.excuses(action, values[0]) {
			filledBy[direction(name)] = values[0]
		}
	}
	for _, name := range namesFor(s.compiler, filledBy) {
		d := filledBy[name]
		// To undo a move, its two ends change places.
		if other, found := filledBy[direction(d.name())]; found && direction(other.name()) == name && !s.isAside(action) && action.Rule != AnyFailed {
			s.refuseUnlessMeant(s.placeOf(action), action, []datum{d}, "%s passes %s and %s each in the other's place; swap them", document.Quote(action.ID), d, other)
			delete(filledBy, name)
		}
	}
}
