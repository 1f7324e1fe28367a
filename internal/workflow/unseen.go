package workflow

import (
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/workflow/document"
)

// The one rule about data: a step that acts on an approval sends no answer, from a service or
// a person, and no number, list or object of the requester's, that nobody has seen. isSeen lists what counts as seen.

// sight holds what the gates of a workflow show, and what its conditions look at.
type sight struct {
	*analysis
	gates []*Node
	shown map[*Node]traced
	// about is shown, with what services were asked for it. It is nil for a gate that shows nothing of the run.
	about   map[*Node]traced
	onGrant map[*Node][]bool
	// tested holds what each condition is worked out from.
	tested map[*Edge]traced
	// skips lists, for each gate, the edges that are taken in place of it.
	skips map[*Node][]*Edge
	// isSure marks the gates that every run asks.
	isSure map[*Node]bool
	// sent is all that the workflow's actions send.
	sent traced
	// hasGateAbove is set while a child is judged for a parent whose gate comes before it.
	hasGateAbove bool
}

func (a *analysis) actsOnApproval(node *Node) bool {
	return a.acts(node) && !a.asksApproval(node) && !node.withoutApproval
}

func (a *analysis) newSight() *sight {
	s := &sight{
		analysis: a, shown: map[*Node]traced{}, about: map[*Node]traced{}, onGrant: map[*Node][]bool{},
		tested: map[*Edge]traced{}, skips: map[*Node][]*Edge{}, isSure: map[*Node]bool{},
	}
	var sent []datum
	for _, node := range a.wf.Nodes {
		if a.acts(node) {
			sent = append(sent, givenTo(node)...)
		}
		if !a.traits[node.Index].IsGate && (a.traits[node.Index].Calls == "" || !a.asksApproval(node)) || a.exhausted() {
			continue
		}
		t, deciding := a.timingOf(node), a.decidingEdges(node)
		s.gates, s.isSure[node] = append(s.gates, node), len(deciding) == 0
		// A cycle that leads back to the gate has it show what came since.
		leads := a.walk(node, sources)
		s.shown[node], _ = a.sourcesOf(a.shownAt(node), func(f flow) bool { return !f.outside && (leads[f.by.Index] || f.by == node) })
		if about, all := a.sourcesOf(a.shownAt(node), func(flow) bool { return true }); slices.ContainsFunc(all, datum.isOfRun) {
			s.about[node] = about
		}
		s.onGrant[node] = a.onGrantOf(node)
		for _, edge := range a.wf.Edges {
			if len(deciding) > 0 && t.before[edge.Source.Index] && edge.Target != node && !t.before[edge.Target.Index] && edge.isChoice() && !a.handlesFailure(edge) {
				s.skips[node] = append(s.skips[node], edge)
			}
		}
	}
	s.sent, _ = a.sourcesOf(sent, isInside)
	return s
}

// shownAt lists what a gate, or those in a child, put before an approver.
func (a *analysis) shownAt(gate *Node) []datum {
	if child := a.children[a.traits[gate.Index].Calls]; child != nil {
		return a.passedPaths(gate, child.gates.shown)
	}
	config := datum{owner: configOf(gate)}
	artifact, _ := a.artifactOf(gate)
	return []datum{artifact, config.at("title"), config.at("description"), config.at("artifactId")}
}

func (s *sight) has(set traced, d datum) bool { _, _, found := s.find(set, d); return found }

func (s *sight) testedOn(edge *Edge) traced {
	if s.tested[edge] == nil {
		s.tested[edge], _ = s.sourcesOf(s.tests[edge], isInside)
	}
	return s.tested[edge]
}

// governing lists, for each node, the gates on whose grant it runs, or in place of which.
func (s *sight) governing() [][]*Node {
	gates := make([][]*Node, len(s.wf.Nodes))
	for _, gate := range s.gates {
		t, instead := s.timingOf(gate), make([]bool, len(s.wf.Nodes))
		for _, edge := range s.skips[gate] {
			instead[edge.Target.Index] = true
		}
		follows := s.behind(func(n *Node) bool { return instead[n.Index] })
		onGrant := s.onGrant[gate]
		// A fallback after a failed call, or an edge for a timeout, goes on with what was asked too.
		goesOn := s.walk(gate, func(from *Node, visit func(*Node)) {
			for _, edge := range from.Out {
				if !edge.Back && (from != gate || !t.dead[edge] || edge.isChoice() && !s.impossible(s.claim(edge), outcomeIs("timed-out"))) {
					visit(edge.Target)
				}
			}
		})
		for _, node := range s.wf.Nodes {
			i := node.Index
			if node != gate && !slices.Contains(node.excused, gate) && ((onGrant[i] || goesOn[i] && !s.isMessage(node)) && !t.before[i] || node.IsFinally || follows[i]) {
				gates[i] = append(gates[i], gate)
			}
		}
	}
	return gates
}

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

// handle matches the names under which a service gives the id, the address or the state of a thing.
var handle = regexp.MustCompile(`(?:^|[_-])(?i:id|uuid|key|number|ref|reference|token|url|location|status|index)$|[a-z](?:Id|ID|Key|Number|Ref|Reference|Token|Url|URL)$`)

func (d datum) isHandle() bool { return handle.MatchString(d.name()) }

// isRequested reports whether whoever starts the run chooses the datum, as an input of one of those types.
func (a *analysis) isRequested(d datum, types ...string) bool {
	v := a.wf.variables[d.variable]
	return v != nil && slices.Contains(types, v.Type) && v.Input && (len(a.writers[v.Name]) == 0 || v.Default != nil) && !d.isHandle()
}

func (a *analysis) isRequestedNumber(d datum) bool { return a.isRequested(d, "number") }

func (a *analysis) checkUnseen() {
	if !slices.ContainsFunc(a.wf.Nodes, a.asksApproval) {
		return
	}
	s := a.newSight()
	for i, gates := range s.governing() {
		action := a.wf.Nodes[i]
		if gates == nil || !a.acts(action) && !a.mayAct[i] || action.withoutApproval || action.Disabled || a.exhausted() {
			continue
		}
		a.Pace()
		at, name := a.def.Nodes[i].Item.At(), document.Quote(action.ID)
		if child := a.children[a.traits[i].Calls]; child != nil && child.gates.unseen != "" && !slices.Contains(action.excused, action) {
			a.report.Add(at, "%s acts on the approval at %s, and %s, which no approver has seen; get that before the gate, show it and pass it in. If it needs no approval, give %s withoutApproval: [%s]",
				name, document.Quote(gates[0].ID), child.gates.unseen, name, action.ID)
		}
		if a.asksApproval(action) {
			continue
		}
		for _, d := range s.unseenBy(action, gates) {
			source := a.answerer(d)
			if a.exhausted() {
				return
			} else if source == nil {
				a.report.Add(at, "%s sends %s, which the requester chooses and %s does not judge; show it there, and have any threshold test it. If it needs no approval, give %s withoutApproval: [%s]",
					name, d, document.Quote(gates[0].ID), name, d.variable)
				continue
			}
			a.report.Add(at, "%s sends %s, which no approver at %s has seen; get it before the gate and show it, or give an edge on the way a condition that it is == or <= what was shown. If it needs no approval, give %s withoutApproval: [%s]",
				name, d, document.Quote(gates[0].ID), name, source.ID)
			if a.report.Stored {
				s.guardSecondLookup(action, d, gates)
			}
		}
	}
}

// unseenBy lists what the action sends against the rule.
func (s *sight) unseenBy(action *Node, gates []*Node) []datum {
	data, sentences := s.requestOf(action)
	_, sent := s.sourcesOf(slices.Concat(data, sentences), isInside)
	return slices.DeleteFunc(sent, func(d datum) bool {
		if source := s.answerer(d); source != nil {
			return slices.Contains(action.excused, source) || s.isSeen(d, source, action, gates)
		}
		return s.hasGateAbove || !s.isRequested(d, "number", "array", "object") || slices.Contains(action.excusedInputs, d.variable) || s.isMessage(action) && !s.isRequestedNumber(d) ||
			s.isInputSeen(d, gates) && (!s.isRequestedNumber(d) || !s.outgrowsThreshold(d, action, gates))
	})
}

// isInputSeen reports whether a gate shows any of the input, or a service's answer about it.
// One that shows nothing of the run asks only whether to go on.
func (s *sight) isInputSeen(d datum, gates []*Node) bool {
	s.steps += len(gates)
	return slices.ContainsFunc(gates, func(gate *Node) bool { return s.about[gate][d.owner] != nil }) ||
		!slices.ContainsFunc(gates, func(gate *Node) bool { return s.about[gate] != nil })
}

// outgrowsThreshold reports whether the action combines the number with one by which a gate is passed unasked, as a tip is added to an amount.
func (s *sight) outgrowsThreshold(d datum, action *Node, gates []*Node) bool {
	for _, gate := range gates {
		if s.steps++; s.skips[gate] == nil && s.def.Nodes[gate.Index].Item.Get("config").Get("autoApprove") == nil {
			continue
		}
		tests := []datum{{configOf(gate), []string{"autoApprove"}}}
		for _, edge := range s.skips[gate] {
			if edge.Target == action || s.walk(edge.Target, forwardTargets)[action.Index] {
				tests = append(tests, s.tests[edge]...)
			}
		}
		tested, numbers := s.sourcesOf(tests, func(flow) bool { return true })
		if numbers = slices.DeleteFunc(numbers, func(n datum) bool { return !s.isRequestedNumber(n) }); len(numbers) == 0 || s.has(tested, d) {
			continue
		}
		bounded, _ := s.resultsOf(numbers, isInside)
		_, places := s.resultsOf([]datum{d}, isInside)
		if !s.isMessage(action) && slices.ContainsFunc(places, func(place datum) bool { return place.node == action && s.has(bounded, place) }) {
			return true
		}
	}
	return false
}

func (s *sight) isSeen(d datum, source, action *Node, gates []*Node) bool {
	isEarly := func(gate *Node) bool { return s.timingOf(gate).before[source.Index] }
	// The id of what an earlier call made, or one that was fixed before anyone was asked.
	if d.isHandle() && d.root == expr.Nodes && (s.acts(source) || !s.hasGateAbove && !slices.ContainsFunc(gates, func(g *Node) bool { return !isEarly(g) })) {
		return true
	}
	setting := func(gate *Node, key string) bool { return s.def.Nodes[gate.Index].Item.Get("config").Get(key) != nil }
	// What the only approver adds to their vote.
	if s.traits[source.Index].IsGate && len(gates) == 1 && !s.hasGateAbove && !setting(source, "requiredApprovals") && !setting(source, "requireEach") {
		return true
	}
	// Someone who approved before the answer came did not agree to whatever is under a later gate's threshold.
	isLate := s.hasGateAbove || slices.ContainsFunc(gates, func(gate *Node) bool { return gate != source && !isEarly(gate) && s.onGrant[gate][source.Index] })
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

// hasRival reports whether the gate's way to the action joins another under any_success, so that another grant may do.
func (s *sight) hasRival(gate, action *Node) bool {
	follows, leads := s.walk(gate, forwardTargets), s.walk(action, forwardSources)
	return slices.ContainsFunc(s.wf.Nodes, func(n *Node) bool { return n.Rule == AnySuccess && follows[n.Index] && (n == action || leads[n.Index]) })
}

// caps reports whether the edge is taken only if the datum is at most, or equal to, something that was approved.
func (s *sight) caps(edge *Edge, d datum, gates []*Node) bool {
	if !edge.isChoice() || !s.has(s.testedOn(edge), d) {
		return false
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
	isApproved := func(r expr.Reference) bool {
		_, sources := s.sourcesOf([]datum{s.resolve(edge.Source, r)}, isInside)
		return slices.ContainsFunc(sources, func(other datum) bool {
			return s.hasGateAbove && s.wf.variables[other.variable] != nil && s.writers[other.variable] == nil ||
				other.owner != d.owner && slices.ContainsFunc(gates, func(gate *Node) bool { return s.has(s.shown[gate], other) })
		})
	}
	return slices.ContainsFunc(ceilings, func(c expr.Ceiling) bool {
		_, copies := s.sourcesOf([]datum{s.resolve(edge.Source, c.Of)}, func(f flow) bool { return f.whole })
		return slices.ContainsFunc(copies, func(capped datum) bool { return capped.holds(d) }) && slices.ContainsFunc(c.By, isApproved) &&
			!slices.ContainsFunc(c.By, func(r expr.Reference) bool { return s.isRequestedNumber(s.resolve(edge.Source, r)) && !isApproved(r) })
	})
}

// goesWithShown reports whether the datum is the rest of an answer whose shown part is sent too, as an
// IBAN goes with an amount. It cannot then stand in for that part, nor for a number that is shown and left out.
func (s *sight) goesWithShown(d datum, gate, action *Node) bool {
	isMessage, isSent := s.isMessage(action), false
	for _, part := range s.shown[gate][d.owner] {
		isSent = isSent || !part.datum.isHandle() && (isMessage || s.has(s.sent, part.datum))
	}
	return isSent && (isMessage || !s.leavesOutNumber(s.shown[gate]))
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
func (s *sight) guardSecondLookup(action *Node, second datum, gates []*Node) {
	if second.root != expr.Nodes || !s.sendsRequest(second.node) {
		return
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
}

// noteSight keeps what a parent needs for the rule.
func (a *analysis) noteSight() {
	a.steps = maxAnalysisSteps * 9 / 10 // As in noteUsed.
	s, facts := a.newSight(), &a.wf.gates
	s.hasGateAbove = true
	for _, gate := range s.gates {
		facts.shown = append(facts.shown, a.variablePaths(a.shownAt(gate), isInside)...)
	}
	for i, gates := range s.governing() {
		action := a.wf.Nodes[i]
		if !a.acts(action) || action.withoutApproval || action.Disabled || facts.unseen != "" {
			continue
		}
		if child := a.children[a.traits[i].Calls]; child != nil && !slices.Contains(action.excused, action) {
			facts.unseen = child.gates.unseen
		}
		if unseen := s.unseenBy(action, gates); len(unseen) > 0 && !a.asksApproval(action) {
			facts.unseen = fmt.Sprintf("%s in %s sends %s", document.Quote(action.ID), a.wf.ID, unseen[0])
		}
	}
	holdsUnseen := func(o owner) bool {
		_, sources := a.sourcesOf([]datum{{owner: o}}, isInside)
		return slices.ContainsFunc(sources, func(d datum) bool {
			source := a.answerer(d)
			return source != nil && (!d.isHandle() || !a.acts(source)) && !slices.ContainsFunc(s.gates, func(gate *Node) bool { return s.has(s.shown[gate], d) })
		})
	}
	for name := range a.writers {
		if holdsUnseen(variable(name)) {
			facts.learnt = append(facts.learnt, name)
		}
	}
	// What its last action answers is a receipt.
	facts.endsUnseen = slices.ContainsFunc(a.wf.Nodes, func(n *Node) bool { return len(n.Out) == 0 && !a.acts(n) && holdsUnseen(outputsOf(n)) })
	if a.exhausted() {
		facts.unseen, facts.learnt = a.wf.ID+" is too intricate to rule out that it sends an answer", slices.Collect(maps.Keys(a.writers))
	}
}
