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
// a person, and no number of the requester's, that nobody has seen. isSeen lists what counts as seen.

// sight holds what the gates of a workflow show, and what its conditions look at.
type sight struct {
	*analysis
	gates []*Node
	shown map[*Node]traced
	// tested holds what each condition is worked out from.
	tested map[*Edge]traced
	// skips lists, for each gate, the edges that are taken in place of it.
	skips map[*Node][]*Edge
	// isSure marks the gates that every run asks.
	isSure map[*Node]bool
	// sent is all that the workflow's actions send.
	sent traced
}

func (a *analysis) actsOnApproval(node *Node) bool {
	return a.acts(node) && !a.asksApproval(node) && !node.withoutApproval
}

func (a *analysis) newSight() *sight {
	s := &sight{analysis: a, shown: map[*Node]traced{}, tested: map[*Edge]traced{}, skips: map[*Node][]*Edge{}, isSure: map[*Node]bool{}}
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
		s.shown[node], _ = a.sourcesOf(a.shownAt(node), func(f flow) bool { return !f.outside && (t.before[f.by.Index] || f.by == node) })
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
		onGrant := s.onGrantOf(gate)
		for _, node := range s.wf.Nodes {
			i := node.Index
			if node != gate && !slices.Contains(node.excused, gate) && (onGrant[i] && !t.before[i] || node.IsFinally || follows[i]) {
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
	if d.root != expr.Nodes || a.asksApproval(d.node) && a.traits[d.node.Index].ForEach {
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

// isRequestedNumber reports whether the datum is an amount that whoever starts the run chooses.
func (a *analysis) isRequestedNumber(d datum) bool {
	v := a.wf.variables[d.variable]
	return v != nil && v.Type == "number" && v.Input && len(a.writers[v.Name]) == 0 && !d.isHandle()
}

func (a *analysis) checkUnseen() {
	if !slices.ContainsFunc(a.wf.Nodes, a.asksApproval) {
		return
	}
	s := a.newSight()
	for i, gates := range s.governing() {
		action := a.wf.Nodes[i]
		if gates == nil || !a.actsOnApproval(action) && (!a.mayAct[i] || action.withoutApproval) || action.Disabled || a.exhausted() {
			continue
		}
		a.Pace()
		at, name := a.def.Nodes[i].Item.At(), document.Quote(action.ID)
		if child := a.children[a.traits[i].Calls]; child != nil && child.gates.unseen != "" && !slices.Contains(action.excused, action) {
			a.report.Add(at, "%s acts on the approval at %s, and %s, which no approver has seen; get that before the gate, show it and pass it in. If it needs no approval, give %s withoutApproval: [%s]",
				name, document.Quote(gates[0].ID), child.gates.unseen, name, action.ID)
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
			a.report.Add(at, "%s sends %s, which no approver at %s has seen; get it before the gate and show it, or compare it in a condition with what was shown. If it needs no approval, give %s withoutApproval: [%s]",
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
		return !s.isRequestedNumber(d) || slices.Contains(action.excusedInputs, d.variable) || s.isNumberSeen(d, gates) && !s.outgrowsThreshold(d, action, gates)
	})
}

// isNumberSeen reports whether a gate shows the number, or a service's answer about it.
// One that shows nothing of the run asks only whether to go on.
func (s *sight) isNumberSeen(d datum, gates []*Node) bool {
	var shown []datum
	for _, gate := range gates {
		shown = append(shown, s.shownAt(gate)...)
	}
	set, all := s.sourcesOf(shown, func(flow) bool { return true })
	return s.has(set, d) || !slices.ContainsFunc(all, func(part datum) bool { return part.root == expr.Variables || part.root == expr.Nodes })
}

// outgrowsThreshold reports whether the action combines the number with one by which a gate is passed unasked, as a tip is added to an amount.
func (s *sight) outgrowsThreshold(d datum, action *Node, gates []*Node) bool {
	for _, gate := range gates {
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
	if d.isHandle() && d.root == expr.Nodes && (s.acts(source) || gates != nil && !slices.ContainsFunc(gates, func(g *Node) bool { return !isEarly(g) })) {
		return true
	}
	// What the only approver adds to their vote.
	if config := s.def.Nodes[source.Index].Item.Get("config"); s.traits[source.Index].IsGate && len(gates) == 1 && config.Get("requiredApprovals") == nil && config.Get("requireEach") == nil {
		return true
	}
	shows := func(gate *Node) bool {
		return s.shown[gate] != nil && isEarly(gate) && (s.has(s.shown[gate], d) || s.goesWithShown(d, gate, action))
	}
	isFixed := func(gate *Node) bool {
		return shows(gate) && (s.isSure[gate] || len(gates) == 1 && s.skips[gate] == nil || action.IsFinally)
	}
	if slices.ContainsFunc(gates, isFixed) {
		return true
	}
	// Otherwise each way from the answer to the action must pass someone or something that judges it.
	unjudged := s.walk(source, func(from *Node, visit func(*Node)) {
		if from != source && shows(from) {
			return
		}
		for _, edge := range from.Out {
			if !s.judges(edge, d, gates, shows) {
				visit(edge.Target)
			}
		}
	})
	return !unjudged[action.Index] && s.walk(source, targets)[action.Index]
}

// judges reports whether the edge is taken in place of a gate that would have shown the datum or that the
// datum decides on, or compares the datum with something that was approved.
func (s *sight) judges(edge *Edge, d datum, gates []*Node, shows func(*Node) bool) bool {
	if !edge.isChoice() {
		return false
	}
	tested := s.testedOn(edge)
	for _, gate := range gates {
		if slices.Contains(s.skips[gate], edge) && (s.has(tested, d) || shows(gate) && !s.leavesOutNumber(tested) && !s.isRepeated(d, s.walk(gate, targets))) {
			return true
		}
	}
	if !s.has(tested, d) {
		return false
	}
	for _, parts := range tested {
		for _, other := range parts {
			isApproved := slices.ContainsFunc(gates, func(gate *Node) bool { return s.has(s.shown[gate], other.datum) })
			// Without gates, this is a child whose inputs its parent has had approved.
			if other.datum.owner != d.owner && !other.datum.isHandle() && (isApproved || gates == nil && s.wf.variables[other.datum.variable] != nil) {
				return true
			}
		}
	}
	return false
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
	for _, gate := range s.gates {
		facts.shown = append(facts.shown, a.variablePaths(a.shownAt(gate), isInside)...)
	}
	for i, gates := range s.governing() {
		action := a.wf.Nodes[i]
		if gates != nil || !a.actsOnApproval(action) || action.Disabled || facts.unseen != "" {
			continue
		}
		// What leads to a gate here is that gate's to show.
		if slices.ContainsFunc(s.gates, func(gate *Node) bool { return a.timingOf(gate).before[i] }) {
			continue
		}
		if child := a.children[a.traits[i].Calls]; child != nil && !slices.Contains(action.excused, action) {
			facts.unseen = child.gates.unseen
		}
		if unseen := s.unseenBy(action, nil); len(unseen) > 0 {
			facts.unseen = fmt.Sprintf("%s in %s sends %s", document.Quote(action.ID), a.wf.ID, unseen[0])
		}
	}
	for name := range a.writers {
		_, sources := a.sourcesOf([]datum{{owner: variable(name)}}, isInside)
		if slices.ContainsFunc(sources, func(d datum) bool {
			source := a.answerer(d)
			return source != nil && (!d.isHandle() || !a.acts(source)) && !slices.ContainsFunc(s.gates, func(gate *Node) bool { return s.has(s.shown[gate], d) })
		}) {
			facts.learnt = append(facts.learnt, name)
		}
	}
	if a.exhausted() {
		facts.unseen, facts.learnt = a.wf.ID+" is too intricate to rule out that it sends an answer", slices.Collect(maps.Keys(a.writers))
	}
}
