package workflow

import (
	"slices"

	"github.com/wophost/wophost/internal/expr"
)

// sight holds what the gates of a workflow show, and what its conditions look at.
type sight struct {
	*analysis
	gates, waits []*Node
	// governing holds findGoverning.
	governing [][]*Node
	shown     map[*Node]traced
	// values lists the variables and outputs among those, and uncut has the ones that are shown in full.
	values map[*Node][]datum
	uncut  map[*Node]traced
	// workings are the cuts and the factors in what they show.
	workings map[string]bool
	// about is shown, with what services were asked for it. It is nil for a gate that shows nothing of the run.
	about map[*Node]traced
	// tested holds what each condition is worked out from.
	tested map[*Edge]traced
	// skips lists, for each gate, the edges that are taken in place of it.
	skips map[*Node][]*Edge
	// decidesGate marks the edges whose conditions say whether a gate is asked.
	decidesGate map[*Edge]bool
	// isSure marks the gates that every run asks.
	isSure map[*Node]bool
	// sent is all that the workflow's actions send, other than in a message or a sentence.
	sent traced
	// worked is the part of that which goes into more than a record.
	worked traced
	// These hold findBearings.
	heeded, carried, choosing traced
	// stated holds statedMembers.
	stated map[string]bool
	// compared is what any expression compares by size.
	compared traced
	// inEffect is all that goes into any request, and isWarned marks the gates that warnOfIdle has judged by it.
	inEffect traced
	isWarned map[*Node]bool
	// These cache termsAt, unsentTermsAt, inertAt, idleAt, lookedUpAt, pinsAt, thresholdValues, paymentsAt, changesAt, the names that isCalled goes by, and what a program would be parsed again for.
	terms, unsentTerms                 map[*Node][][]datum
	cuts                               map[*expr.Program][]expr.Cut
	factors                            map[*expr.Program][]string
	inert, idle, lookedUp, pins, ruled map[*Node][]datum
	names                              map[datumKey]vocabulary
	payments                           map[*Node][]payment
	changes                            map[*Node][]change
	// These cache what droppedTargets starts from, speltTerms and wordingOf.
	inertTargets map[*Node][]datum
	spelt        map[*Node]map[string][]string
	wordings     map[*Node]string
	// hasGateAbove is set while a child is judged for a parent whose gate comes before it.
	hasGateAbove bool
}

func (a *analysis) actsOnApproval(node *Node) bool {
	return a.acts(node) && !a.asksApproval(node) && !node.withoutApproval
}

func (a *analysis) sightOf() *sight {
	if a.sight != nil {
		return a.sight
	}
	s := &sight{
		analysis: a, shown: map[*Node]traced{}, about: map[*Node]traced{}, values: map[*Node][]datum{}, uncut: map[*Node]traced{}, workings: map[string]bool{},
		tested: map[*Edge]traced{}, skips: map[*Node][]*Edge{}, isSure: map[*Node]bool{}, decidesGate: map[*Edge]bool{}, isWarned: map[*Node]bool{},
		terms: map[*Node][][]datum{}, unsentTerms: map[*Node][][]datum{}, idle: map[*Node][]datum{}, pins: map[*Node][]datum{}, ruled: map[*Node][]datum{}, payments: map[*Node][]payment{},
		cuts: map[*expr.Program][]expr.Cut{}, factors: map[*expr.Program][]string{}, names: map[datumKey]vocabulary{}, changes: map[*Node][]change{},
		inert: map[*Node][]datum{}, lookedUp: map[*Node][]datum{}, inertTargets: map[*Node][]datum{}, spelt: map[*Node]map[string][]string{}, wordings: map[*Node]string{},
	}
	var sent, worked []datum
	hasCycle := slices.ContainsFunc(a.wf.Edges, func(e *Edge) bool { return e.Back })
	for _, node := range a.wf.Nodes {
		if isWait(node) {
			s.waits = append(s.waits, node)
		}
		if (a.acts(node) || a.mayAct[node.Index]) && !a.isMessage(node) {
			sent, worked = append(sent, a.requests[node.Index].data...), append(worked, a.workOf(node)...)
		}
		if !a.traits[node.Index].IsGate && (a.traits[node.Index].Calls == "" || !a.asksApproval(node)) || a.exhausted() {
			continue
		}
		t, deciding := a.timingOf(node), a.decidingEdges(node)
		s.gates, s.isSure[node] = append(s.gates, node), len(deciding) == 0
		// A cycle that leads back to the gate has it show what came since.
		leads := t.before
		if hasCycle {
			leads = a.walk(node, sources)
		}
		s.shown[node], _ = a.sourcesOf(a.shownAt(node), func(f flow) bool { return !f.outside && (leads[f.by.Index] || f.by == node) })
		if about, all := a.sourcesOf(a.shownAt(node), func(flow) bool { return true }); slices.ContainsFunc(all, datum.isOfRun) {
			s.about[node] = about
		}
		for _, edge := range a.wf.Edges {
			if len(deciding) > 0 && t.before[edge.Source.Index] && edge.Target != node && !t.before[edge.Target.Index] && edge.isChoice() && !a.handlesFailure(edge) {
				s.skips[node] = append(s.skips[node], edge)
			}
		}
	}
	s.sent, _ = a.sourcesOf(sent, isInside)
	s.worked, _ = a.sourcesOf(worked, isInside)
	for _, gate := range s.gates {
		for _, edge := range slices.Concat(s.decidingEdges(gate), s.skips[gate]) {
			s.decidesGate[edge] = true
		}
		s.values[gate] = a.valuesIn(a.shownAt(gate))
		leads := a.walk(gate, sources)
		s.uncut[gate], _ = a.sourcesOf(a.shownAt(gate), func(f flow) bool {
			if f.by != gate && !leads[f.by.Index] { // What is set after the gate is not what it showed.
				return false
			}
			cuts := s.cutsBy(f)
			for _, cut := range slices.Concat(cuts, s.factorsOf(f)) {
				s.workings[cut] = true
			}
			return isInside(f) && cuts == nil
		})
	}
	s.findBearings(worked)
	s.governing, a.sight = s.findGoverning(), s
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

// findGoverning lists, for each node, the gates on whose grant it runs, or in place of which.
func (s *sight) findGoverning() [][]*Node {
	gates := make([][]*Node, len(s.wf.Nodes))
	for _, gate := range s.gates {
		t, follows := s.timingOf(gate), make([]bool, len(s.wf.Nodes))
		for _, edge := range s.skips[gate] {
			follows[edge.Target.Index] = true
		}
		if s.skips[gate] != nil {
			follows = s.behind(func(n *Node) bool { return follows[n.Index] })
		}
		onGrant := s.onGrantOf(gate)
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
