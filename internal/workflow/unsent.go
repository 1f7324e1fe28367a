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
	for _, gate := range gates {
		unsent := slices.DeleteFunc(slices.Clone(s.idleAt(gate)), func(d datum) bool {
			_, hasPlace := members[d.name()]
			return !hasPlace && s.isBackground(d, gate, action)
		})
		// Whatever else it sends may be the amount in another form.
		sendsOnlyIDs := !slices.ContainsFunc(s.sentBy(action), func(d datum) bool { return s.isTerm(d) || !s.isRequested(d) && !d.isDetail() })
		if terms := s.unsentTermsAt(gate, action); len(terms) > 0 && s.hasPurpose(action, commits) && sendsOnlyIDs {
			unsent = append(unsent, slices.DeleteFunc(slices.Clone(terms[0]), func(d datum) bool { return !s.isTerm(d) || s.has(s.heeded, d) })...)
		}
		unsent = slices.DeleteFunc(unsent, func(d datum) bool {
			isNew := !isListed[d.key()]
			isListed[d.key()] = true
			return !isNew || s.excuses(action, d)
		})
		if len(unsent) > 0 && !s.exhausted() {
			s.refuseUnlessMeant(s.placeOf(action), action, unsent, "%s goes by %s, which no node sends, so %s acts whatever it is; send it, or show what is sent or a lookup of that",
				document.Quote(gate.ID), listOf(unsent), document.Quote(action.ID))
		}
	}
}

// isBackground reports whether a shown input may well be there only to inform. A role or a dry run is not, unless it
// says who is asked or describes a list's item that is acted on, nor a value for which the action sends another: a newSalary for a salary, or a vendorName for an unseen vendorId.
func (s *sight) isBackground(d datum, gate, action *Node) bool {
	words := wordsOf(d.name())
	if accessWords.ends(d.name()) || slices.Contains(words, "dry") {
		describesItem := d.variable == ItemVariable && len(d.path) > 0 && accessWords.ends(d.name()) && slices.ContainsFunc(s.sentBy(action), datum{owner: d.owner}.holds)
		return describesItem || s.has(s.choosing, d) || slices.ContainsFunc(words, wordsOf("current old requester").ends)
	}
	return !slices.ContainsFunc(s.sentBy(action), func(sent datum) bool {
		isItsID := len(words) > 1 && lastWord(d.name()) == "name" && slices.Equal(wordsOf(sent.name()), slices.Concat(words[:len(words)-1], vocabulary{"id"}))
		return sent.root == expr.Variables && (isItsID && !s.has(s.about[gate], sent) || slices.Contains(words, "new") && lastWord(sent.name()) == lastWord(d.name()))
	})
}

// idleAt lists the inputs that the gate shows and that have no bearing on any action, nor has another of their kind, as a roleId has for a role.
func (s *sight) idleAt(gate *Node) []datum {
	return remember(s.idle, gate, func() []datum {
		hasBearing := func(d datum) bool { return s.has(s.sent, d) || s.has(s.heeded, d) }
		return slices.DeleteFunc(slices.Clone(s.values[gate]), func(d datum) bool {
			return !s.isRequested(d) || labelWords.ends(d.name()) || contentWords.ends(d.name()) || hasBearing(d) || direction(d.name()) != "to" &&
				slices.ContainsFunc(s.values[gate], func(other datum) bool {
					return hasBearing(other) && slices.Contains(wordsOf(other.name()), lastWord(d.name()))
				})
		})
	})
}

// findBearings traces what matters other than by being sent. heeded is what a wait lasts by, a lookup is asked or
// a condition tests, and choosing what only decides whether a gate is asked, and of whom.
func (s *sight) findBearings() (heeded, choosing traced) {
	forActions, forGates := s.waitedFor(), []datum(nil)
	for _, node := range s.wf.Nodes {
		if forGates = append(forGates, s.policyOf(node)...); s.sendsRequest(node) && !s.acts(node) {
			forActions = append(forActions, givenTo(node)...)
		}
		for _, edge := range node.Out {
			if s.decidesGate[edge] {
				forGates = append(forGates, s.tests[edge]...)
			} else {
				forActions = append(forActions, s.tests[edge]...)
			}
		}
	}
	heeded, _ = s.sourcesOf(forActions, isInside)
	choosing, _ = s.sourcesOf(forGates, isInside)
	return heeded, choosing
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

// refusals are the ways in which an event plainly says no.
var refusals = map[string][]string{
	"false":      {"approved", "accepted", "granted", "allowed", "confirmed", "ok", "success", "passed", "valid"},
	`"rejected"`: verdictKeys, `"declined"`: verdictKeys, `"denied"`: verdictKeys, `"failed"`: verdictKeys,
}

var verdictKeys = []string{"action", "decision", "outcome", "result", "state", "status", "verdict"}

// checkUnreadAnswers refuses a question, a yes or no, or an amount in a vote that has no bearing on the action after it.
// What an event without a schema will say is not known yet, so it is held to that when it comes.
func (a *analysis) checkUnreadAnswers() {
	var read traced
	isRead := func(d datum) bool {
		if read == nil {
			used, _ := a.bearing(func(n *Node) bool { return !a.isMessage(n) || !a.isAside(n) || len(n.Out) > 0 })
			read, _ = a.sourcesOf(slices.Concat(used, a.shownAnywhere()), isInside)
		}
		_, _, found := a.find(read, d)
		return found || a.exhausted()
	}
	for _, node := range a.wf.Nodes {
		next := slices.IndexFunc(node.Out, func(e *Edge) bool { return !e.takesFailure() && a.actions[e.Target.Index] != nil })
		if next < 0 || !slices.Contains(a.traits[node.Index].Outputs, answerOutput) {
			continue
		}
		answer, action := datum{outputsOf(node), []string{answerOutput}}, a.actions[node.Out[next].Target.Index]
		if action.withoutApproval || slices.Contains(action.excused, node) {
			continue
		}
		for _, d := range a.askedAt(node) {
			if !isRead(d) {
				a.refuseUnlessMeant(a.placeOf(node), action, []datum{answer}, "nothing reads %s, so %s runs whatever the answer is; send it or test it", d, document.Quote(action.ID))
			}
		}
		if node.TypeID != "core.interrupt" {
			continue
		}
		for _, no := range namesFor(a.compiler, refusals) {
			for _, key := range refusals[no] {
				if d := answer.at(key); !isRead(d) {
					node.Out[next].guard.unread = append(node.Out[next].guard.unread, refusal{d, expr.Plain([]byte(no))})
				}
			}
		}
	}
}

func (a *analysis) shownAnywhere() (shown []datum) {
	for _, node := range a.wf.Nodes {
		if a.traits[node.Index].IsGate {
			shown = append(shown, a.shownAt(node)...)
		}
	}
	return shown
}

// askedAt lists the parts of a node's answer that its definition shows to matter.
func (a *analysis) askedAt(node *Node) (asked []datum) {
	answer, config := datum{outputsOf(node), []string{answerOutput}}, a.def.Nodes[node.Index].Item.Get("config")
	isChoice := func(schema *document.Item) bool {
		return schema.Get("type").Text() == "boolean" && schema.Get("const") == nil && schema.Get("enum") == nil || len(schema.Get("enum").Elements()) > 1
	}
	// Free text may be for a message alone, and a remark for the record.
	if slices.ContainsFunc(config.Get("questions").Elements(), func(q *document.Item) bool {
		return isChoice(q.Get("schema")) || a.from[answer.owner] == nil && !remarkWords.ends(q.Get("id").Text())
	}) {
		asked = append(asked, answer)
	}
	for _, member := range config.Get("resumeSchema").Get("properties").Members() {
		isNumber := member.Get("type").Text() == "number" || moneyWords.ends(member.Key)
		if isGate := a.traits[node.Index].IsGate; isGate && isNumber || !isGate && isChoice(member) && !labelWords.ends(member.Key) {
			asked = append(asked, answer.at(member.Key))
		}
	}
	return asked
}
