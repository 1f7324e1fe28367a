package workflow

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/workflow/document"
)

// The one rule about data: a step that acts on an approval sends no answer, from a service or a person, and no input
// of the requester's, that nobody has seen and that would mislead. isSeen lists what counts as seen, and doubts.go weighs the rest.

// voteMembers are those of a gate's answer that its resumeSchema did not add.
var voteMembers = []string{"action", "decidedAt", "decidedBy", "editedArtifactData", "feedback", "refineFeedback"}

// answerer gives the node that got the datum from outside the run, or nil.
func (a *analysis) answerer(d datum) *Node {
	for _, writer := range a.writers[d.variable] {
		mapped := a.def.Nodes[writer.Index].Item.Get("config").Get("outputMapping").Get(d.variable)
		if child := a.children[a.traits[writer.Index].Calls]; child != nil && slices.Contains(child.gates.learnt, mapped.Text()) {
			return writer
		}
	}
	if d.root != expr.Nodes {
		return nil
	} else if child := a.children[a.traits[d.node.Index].Calls]; child != nil && child.gates.any && !child.gates.endsUnseen {
		return nil
	}
	traits := a.traits[d.node.Index]
	isAnswer := func(output string) bool {
		return (len(d.path) == 0 || d.path[0] == output) && slices.Contains(traits.Outputs, output)
	}
	if traits.IsGate && (len(d.path) < 2 || slices.Contains(voteMembers, d.path[1])) || !slices.ContainsFunc([]string{"body", "headers", "result", answerOutput, "results"}, isAnswer) ||
		traits.ForEach && a.children[traits.Calls] == nil {
		return nil
	}
	return d.node
}

// isRequested reports whether whoever starts the run chooses the datum, and it is no id.
func (a *analysis) isRequested(d datum) bool { return a.isInput(d) && !d.isReference() }

func (a *analysis) isInput(d datum) bool {
	v := a.wf.variables[d.variable]
	return v != nil && v.Input && (len(a.writers[v.Name]) == 0 || v.Default != nil)
}

func (a *analysis) isRequestedNumber(d datum) bool {
	return a.isRequested(d) && a.wf.variables[d.variable].Type == "number"
}

func (a *analysis) checkUnseen() {
	if !slices.ContainsFunc(a.wf.Nodes, a.asksApproval) {
		return
	}
	s := a.sightOf()
	s.checkSlips()
	s.checkChoices()
	for i, gates := range s.governing {
		action := a.wf.Nodes[i]
		// A wait says when the action after it happens, or how long the one before it lasts.
		if gates == nil || !a.acts(action) && !a.mayAct[i] && (!isWait(action) || a.actions[i] == nil && a.wf.Finally == nil) || action.withoutApproval || action.Disabled || a.exhausted() {
			continue
		}
		a.Pace()
		if child := a.children[a.traits[i].Calls]; child != nil && !slices.Contains(action.excused, action) {
			s.checkChildSends(action, child, gates)
		}
		s.checkCrosswise(action, gates)
		if a.asksApproval(action) {
			continue
		}
		s.checkSent(action, gates)
		s.checkThresholdBinds(action, gates)
		s.checkUnsent(action, gates)
	}
}

// checkSent refuses what the action sends unseen, in one message for all that has the same remedy.
func (s *sight) checkSent(action *Node, gates []*Node) {
	var inputs, parts, answers []datum
	isUnsafe := false
	for _, u := range s.unseenBy(action, gates) {
		switch {
		case u.isOnlyIfStandsIn:
			continue
		case s.exhausted():
			return
		case u.isShownInPart:
			parts = append(parts, u.datum)
		case s.answerer(u.datum) != nil:
			answers = append(answers, u.datum)
		default:
			inputs = append(inputs, u.datum)
		}
		isUnsafe = s.report.Stored && s.guardSecondLookup(action, u.datum, gates) || isUnsafe
	}
	refuse := func(data []datum, why string) {
		if data != nil {
			s.waivables = append(s.waivables, waivable{
				at: s.placeOf(action), node: action, names: s.excusesFor(action, data...), isUnsafe: isUnsafe,
				message: fmt.Sprintf("%s sends %s, %s. If that is meant", document.Quote(action.ID), listOf(data), why),
			})
		}
	}
	blind := func(data []datum) string {
		i := slices.IndexFunc(gates, func(gate *Node) bool {
			return slices.ContainsFunc(data, func(d datum) bool { return s.answerer(d) != gate && !s.has(s.shown[gate], d) })
		})
		return document.Quote(gates[max(i, 0)].ID)
	}
	refuse(answers, "which no approver at "+blind(answers)+" has seen; get that before the gate and show it, or give an edge on the way a condition that it is == or <= what was shown")
	refuse(inputs, "which the requester chooses and "+blind(inputs)+" does not judge; show that there, and have any threshold test it")
	refuse(parts, "and "+document.Quote(gates[0].ID)+" shows only a part of it, or another value that is worked out from it; send what is shown, or show what is sent")
}

// checkChoices refuses an input that no gate shows and that picks among the actions after it, which is as good as sending it.
func (s *sight) checkChoices() {
	for _, edge := range s.wf.Edges {
		action := s.actions[edge.Target.Index]
		if !edge.isChoice() || s.decidesGate[edge] || action == nil || !s.isMain(action) || s.governing[action.Index] == nil || s.exhausted() {
			continue
		}
		gates := s.governing[action.Index]
		s.steps += len(s.wf.Nodes)
		// With no other action, the most that it can do is nothing.
		if !slices.ContainsFunc(s.wf.Nodes, func(n *Node) bool { return n != action && s.isMain(n) && s.onGrantOf(gates[0])[n.Index] }) {
			continue
		}
		for _, d := range s.valuesIn(s.tests[edge]) {
			if s.isRequested(d) && !s.excuses(action, d) && s.inputMisleads(d, action, gates) {
				s.refuseUnlessMeant(s.edgeItems[edge.Index].At(), action, []datum{d}, "%s decides whether %s runs, and %s does not show it; show it there",
					d, document.Quote(action.ID), document.Quote(gates[0].ID))
			}
		}
	}
}

func (s *sight) checkChildSends(call *Node, child *Workflow, gates []*Node) {
	s.checkShownIsPassed(call, child, gates)
	if child.gates.slip != "" {
		s.report.Add(s.placeOf(call), "%s", child.gates.slip)
	}
	unseen, isUnsafe := child.gates.unseen, false
	if s.repeats(child.gates.sentLookups, s.lookupsShown(gates)) {
		unseen, isUnsafe = cmp.Or(unseen, child.ID+" sends a second answer to a request whose first was shown"), true
	} else if unseen == "" && child.gates.standsIn != "" && s.leavesOutTerm(gates, call) {
		unseen = child.gates.standsIn
	}
	if unseen != "" && !s.isGoAhead(gates) {
		s.waivables = append(s.waivables, waivable{at: s.placeOf(call), node: call, names: []string{call.ID}, isUnsafe: isUnsafe, message: fmt.Sprintf(
			"%s acts on the approval at %s, and %s, which no approver has seen; get that before the gate, show it and pass it in. If it needs no approval",
			document.Quote(call.ID), document.Quote(gates[0].ID), unseen)})
	}
}

// checkShownIsPassed refuses a call whose child would go by its own default for a variable that the gate shows.
func (s *sight) checkShownIsPassed(call *Node, child *Workflow, gates []*Node) {
	item := s.def.Nodes[call.Index].Item
	passed, _ := s.sourcesOf(givenTo(call), isInside)
	for _, v := range child.Variables {
		s.steps += len(gates) + len(child.gates.used)
		isGiven := passed[variable(v.Name)] != nil || s.traits[call.Index].ForEach && (v.Name == ItemVariable || v.Name == IndexVariable) ||
			cmp.Or(item.Get("inputs").Get(v.Name), item.Get("config").Get("inputs").Get(v.Name), item.Get("config").Get("inputMapping").Get(v.Name)) != nil
		shows := slices.IndexFunc(gates, func(gate *Node) bool { return s.shown[gate][variable(v.Name)] != nil })
		if !isGiven && shows >= 0 && slices.Contains(child.gates.defaulted, v.Name) && !s.excuses(call, datum{owner: variable(v.Name)}) &&
			slices.ContainsFunc(child.gates.used, func(path []string) bool { return path[0] == v.Name }) {
			s.refuseUnlessMeant(item.At(), call, []datum{{owner: variable(v.Name)}}, "%s shows %s, and %s is not given it, so it would use its own default; pass it in",
				document.Quote(gates[shows].ID), v.Name, child.ID)
		}
	}
}

type unseenDatum struct {
	datum
	// isShownInPart says that a gate shows it, but not as it is sent.
	isShownInPart bool
	// isOnlyIfStandsIn marks an answer that misleads only if a parent's gate shows an amount which nothing sends.
	isOnlyIfStandsIn bool
}

// unseenBy lists the answers and the inputs that the action sends unseen.
func (s *sight) unseenBy(action *Node, gates []*Node) (unseen []unseenDatum) {
	data, sentences := s.requestOf(action)
	for _, d := range s.valuesIn(slices.Concat(data, sentences)) {
		source := s.answerer(d)
		if v := s.wf.variables[d.variable]; v != nil && v.Sensitive && v.Type == "number" && !s.excuses(action, d) && !s.isMessage(action) && s.isShown(d, gates) {
			s.report.Warn(s.placeOf(action), "%s sends %s, which is sensitive, so an approver sees only its mask. %s", document.Quote(action.ID), d, s.wayOut(action, d))
		}
		switch {
		case source == nil && !s.hasGateAbove && s.isUnseenTarget(d, action, gates):
			unseen = append(unseen, unseenDatum{datum: d})
		case s.excuses(action, d) || source == nil && (s.hasGateAbove || !s.isRequested(d)) || source != nil && isWait(action):
		case source == nil && s.isSetting(d, action, gates):
			if !slices.Contains(wordsOf(d.name()), "timeout") && s.inputMisleads(d, action, gates) {
				s.report.Warn(s.placeOf(action), "%s sends %s, which no approver sees, so the requester may choose any up to its maximum. %s", document.Quote(action.ID), d, s.wayOut(action, d))
			}
		case source == nil && s.inputMisleads(d, action, gates):
			unseen = append(unseen, unseenDatum{datum: d})
		case source != nil && s.isRestOfDraft(d, source, action, gates):
			unseen = append(unseen, unseenDatum{datum: d})
		case source != nil && !s.isSeen(d, source, action, gates):
			if s.isRestored(d, action) || s.isAmended(d, action, gates) || s.isStripped(d, action, gates) || s.onlyLowers(d, action, gates) {
				continue
			}
			if misleads := s.answerMisleads(d, source, action, gates); misleads || s.hasPurpose(action, commits) {
				unseen = append(unseen, unseenDatum{datum: d, isOnlyIfStandsIn: !misleads})
			}
		case s.isShownInPart(d, action, gates):
			unseen = append(unseen, unseenDatum{datum: d, isShownInPart: true})
		}
	}
	for _, d := range s.alteredAt(action, gates) {
		if s.steps += len(unseen); !slices.ContainsFunc(unseen, func(u unseenDatum) bool { return !u.isOnlyIfStandsIn && u.holds(d) }) && (!s.hasGateAbove || s.answerer(d) != nil) {
			unseen = append(unseen, unseenDatum{datum: d, isShownInPart: true})
		}
	}
	return unseen
}

func (s *sight) isSeen(d datum, source, action *Node, gates []*Node) bool {
	isEarly := func(gate *Node) bool { return s.timingOf(gate).before[source.Index] }
	setting := func(gate *Node, key string) bool { return s.def.Nodes[gate.Index].Item.Get("config").Get(key) != nil }
	// What the only approver adds to their vote.
	if s.traits[source.Index].IsGate && len(gates) == 1 && !s.hasGateAbove && !setting(source, "requiredApprovals") && !setting(source, "requireEach") {
		return true
	} else if !s.hasGateAbove && slices.Equal(gates, []*Node{source}) && s.isVoted(d, source) {
		return true
	}
	// Someone who approved before the answer came did not agree to whatever is under a later gate's threshold.
	isLate := s.hasGateAbove || slices.ContainsFunc(gates, func(gate *Node) bool { return gate != source && !isEarly(gate) && s.onGrantOf(gate)[source.Index] })
	shows := func(gate *Node) bool {
		return s.shown[gate] != nil && (!isLate || !setting(gate, "autoApprove")) && (s.has(s.shown[gate], d) || s.goesWithShown(d, gate, action))
	}
	isFixed := func(gate *Node) bool {
		return isEarly(gate) && shows(gate) && !s.hasRival(gate, action) && (s.isSure[gate] || !isLate && (len(gates) == 1 && s.skips[gate] == nil || action.IsFinally))
	}
	if slices.ContainsFunc(gates, isFixed) {
		return true
	}
	// An edge that is taken in place of a gate judges what it tests, and what the gate would have shown.
	standsIn := func(edge *Edge) bool {
		return !isLate && slices.ContainsFunc(gates, func(gate *Node) bool {
			return slices.Contains(s.skips[gate], edge) && (s.has(s.testedOn(edge), d) ||
				shows(gate) && !s.leavesOutNumber(s.testedOn(edge)) && !s.isRepeated(d, s.walk(gate, targets)))
		})
	}
	// Otherwise each way from the answer to the action must pass someone or something that judges it.
	unjudged := s.walk(source, func(from *Node, visit func(*Node)) {
		isShown := from != source && shows(from)
		for _, edge := range from.Out {
			if (!isShown || edge.takesFailure() && s.asksApproval(edge.Target)) && !standsIn(edge) && !s.caps(edge, d, gates) {
				visit(edge.Target)
			}
		}
	})
	return !unjudged[action.Index] && s.walk(source, targets)[action.Index]
}

// isVoted reports whether the datum is what the approvers added to their vote, at a gate or at the only one in a child.
func (a *analysis) isVoted(d datum, source *Node) bool {
	child := a.children[a.traits[source.Index].Calls]
	mapped := a.def.Nodes[source.Index].Item.Get("config").Get("outputMapping").Get(d.variable)
	return a.traits[source.Index].IsGate || child != nil && slices.Contains(child.gates.voted, mapped.Text())
}

// hasRival reports whether the gate's way to the action joins another under any_success, so that another grant may do.
func (s *sight) hasRival(gate, action *Node) bool {
	s.steps += len(s.wf.Nodes)
	return slices.ContainsFunc(s.wf.Nodes, func(n *Node) bool {
		return n.Rule == AnySuccess && s.leadsTo(n)[gate.Index] && (n == action || s.leadsTo(action)[n.Index])
	})
}

// ceilingsOn lists those that the datum is under if the edge is taken.
func (s *sight) ceilingsOn(edge *Edge, d datum) []expr.Ceiling {
	if !edge.isChoice() || !s.has(s.testedOn(edge), d) {
		return nil
	}
	var ceilings []expr.Ceiling
	if edge.condition.program != nil {
		ceilings = edge.condition.program.Ceilings(true)
	}
	s.steps += len(s.expressions)
	for _, x := range s.expressions {
		if x.site.node != edge.Source || x.site.node.TypeID != "core.flow.if" || x.site.into.owner != configOf(edge.Source) {
			continue
		}
		for outcome, otherBranch := range map[bool]string{true: "else", false: "then"} {
			outputs := datum{owner: outputsOf(edge.Source)}
			if s.impossible(s.claim(edge), claimOutput(outputs.at("matched"), edge.Source, expr.Bool(!outcome)), claimOutput(outputs.at("branch"), edge.Source, expr.String(otherBranch))) {
				ceilings = append(ceilings, x.program.Ceilings(outcome)...)
			}
		}
	}
	return slices.DeleteFunc(ceilings, func(c expr.Ceiling) bool {
		_, copies := s.sourcesOf([]datum{s.resolve(edge.Source, c.Of)}, func(f flow) bool { return f.whole })
		return !slices.ContainsFunc(copies, func(capped datum) bool { return capped.holds(d) })
	})
}

// caps reports whether the edge is taken only if the datum is at most, or equal to, something that was approved.
func (s *sight) caps(edge *Edge, d datum, gates []*Node) bool {
	isApproved := func(r expr.Reference) bool {
		return slices.ContainsFunc(s.valuesIn([]datum{s.resolve(edge.Source, r)}), func(other datum) bool {
			return s.hasGateAbove && s.wf.variables[other.variable] != nil && s.writers[other.variable] == nil ||
				other.owner != d.owner && slices.ContainsFunc(gates, func(gate *Node) bool { return s.has(s.shown[gate], other) })
		})
	}
	return slices.ContainsFunc(s.ceilingsOn(edge, d), func(c expr.Ceiling) bool {
		return slices.ContainsFunc(c.By, isApproved) &&
			!slices.ContainsFunc(c.By, func(r expr.Reference) bool { return s.isRequestedNumber(s.resolve(edge.Source, r)) && !isApproved(r) })
	})
}

// onlyLowers reports whether the datum reaches the action only as in math.least(datum, amount), with an amount that every gate shows.
func (s *sight) onlyLowers(d datum, action *Node, gates []*Node) bool {
	uncapped, _ := s.sourcesOf(givenTo(action), func(f flow) bool {
		if f.program != nil {
			s.steps += nameCost
		}
		return isInside(f) && (f.program == nil || !slices.ContainsFunc(f.program.AtMost(), func(r expr.Reference) bool {
			by := s.resolve(f.by, r)
			return isSize(by.name()) && len(gates) > 0 && !slices.ContainsFunc(gates, func(gate *Node) bool { return !s.has(s.shown[gate], by) })
		}))
	})
	return !s.has(uncapped, d)
}

// goesWithShown reports whether the datum is the rest of an answer or an object whose shown part is sent too, as an
// IBAN goes with an amount. It cannot then stand in for that part, nor for a number that is shown and left out.
// Only a detail goes with a detail, an amount only with another, as the tax does with a total, and nothing may be added to what is shown.
func (s *sight) goesWithShown(d datum, gate, action *Node) bool {
	if s.setsCurrency(d, action, []*Node{gate}) {
		return false
	}
	for _, part := range s.shown[gate][d.owner] {
		shown := part.datum
		if shown.isHandle() || !s.isMessage(action) && !s.has(s.sent, shown) {
			continue
		} else if s.isMessage(action) {
			return true
		}
		s.steps += len(s.from[d.owner])
		isAdded := slices.ContainsFunc(s.from[d.owner], func(f flow) bool {
			return f.program != nil && f.from.overlaps(d) && f.by != gate &&
				slices.ContainsFunc(f.program.References(), func(r expr.Reference) bool { return s.resolve(f.by, r).overlaps(shown) })
		})
		if d.isDetail() && !s.isTerm(d) || !shown.isDetail() && !isAdded && (!s.isTerm(d) || s.isTerm(shown)) {
			return !s.leavesOutNumber(s.shown[gate])
		}
	}
	return false
}

// leavesOutNumber reports whether the set has a number of the requester's that no action sends.
func (s *sight) leavesOutNumber(set traced) bool {
	for o := range set {
		if whole := (datum{owner: o}); s.isRequestedNumber(whole) && !s.has(s.sent, whole) {
			return true
		}
	}
	return false
}

// guardSecondLookup is for a stored definition that asks again for what a gate showed. The action fails if the answer has changed.
// If the first answer was a child's, the two cannot be compared, and it reports that the action must always fail.
func (s *sight) guardSecondLookup(action *Node, second datum, gates []*Node) (isUnsafe bool) {
	if second.root != expr.Nodes || !s.sendsRequest(second.node) {
		return false
	}
	request := s.def.Nodes[second.node.Index].Item.Get("config").JSON()
	for _, node := range s.wf.Nodes {
		first := datum{outputsOf(node), second.path}
		if node == second.node || !s.sendsRequest(node) || !slices.ContainsFunc(gates, func(gate *Node) bool { return s.has(s.shown[gate], first) }) {
			continue
		}
		if s.steps += len(request); expr.Equal(request, s.def.Nodes[node.Index].Item.Get("config").JSON()) {
			action.guard.needs = append(action.guard.needs, permission{
				reason: fmt.Sprintf("%s differs from %s, which was approved", second, first), same: []datum{first, second},
			})
		}
	}
	return slices.ContainsFunc(gates, func(gate *Node) bool {
		child := s.children[s.traits[gate.Index].Calls]
		return child != nil && s.repeats(s.lookupsAmong([]datum{second}), child.gates.shownLookups)
	})
}
