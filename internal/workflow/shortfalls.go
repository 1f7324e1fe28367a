package workflow

import (
	"cmp"
	"regexp"
	"slices"

	"github.com/wophost/wophost/internal/expr"
)

// A child that only reports a failure completes, and its parent would take that for a success. Only a run knows
// what failed and what ran then. So this file just marks which failures count, and what would make up for each.

// Shortfall describes a node after whose failure, or whose answer of no, the run may still complete.
type Shortfall struct {
	// IsMinor marks an aside, whose failure counts only if it keeps a main action from running.
	IsMinor bool
	// IsMessage marks a message that is its workflow's main action.
	IsMessage bool
	// Expected are the edges that take a status such as 404 for an answer.
	Expected []*Edge
	// Remedies make up for it if they run afterwards. So do Lookups, unless one of Reports then runs.
	Remedies, Lookups, Reports []*Node
	// Setters are it and the nodes after it, if they set variables, which may then say how it went.
	Setters []*Node
	// Answer is the output that holds an event or an awaited result, if it has one.
	Answer string
	// Verdicts may say in a 2xx body that Work failed, which is the node or the action that it checks on.
	Verdicts []Verdict
	Work     *Node
}

// Shortfall is nil for a node whose end says nothing against the run's.
func (n *Node) Shortfall() *Shortfall { return n.shortfall }

// IsMain reports whether the node acts, and is no aside.
func (n *Node) IsMain() bool { return n.isMain }

// Refusal gives the member by which the node's answer plainly says no, or "".
func (f *Shortfall) Refusal(outputs expr.Values) (member string) {
	if f.Answer == "" {
		return ""
	}
	for no, keys := range refusals {
		for _, key := range keys {
			if value, ok := outputs.At(f.Answer, key); ok && expr.Equal(value.Real, []byte(no)) && (member == "" || key < member) {
				member = key
			}
		}
	}
	return member
}

// reportWords are like aftermathWords, for a step that is no fallback either.
var reportWords = slices.Concat(aftermathWords, wordsOf("tell warn report page pager incident alarm oncall decline declined rejected expired clean cleanup teardown"))

func (s *sight) noteShortfalls() {
	s.steps = 0 // As in noteStandIns.
	reports, excused := make([]bool, len(s.wf.Nodes)), map[*Node]bool{}
	for _, node := range s.wf.Nodes {
		node.isMain, reports[node.Index] = s.isMain(node), s.isReport(node)
		for _, other := range node.excused {
			excused[other] = true
		}
	}
	for _, node := range s.wf.Nodes {
		f := &Shortfall{IsMinor: s.traits[node.Index].OnlyTells || s.isAside(node), IsMessage: s.isMessage(node)}
		if s.awaits(node) && !excused[node] {
			f.Answer = resultOutput
		} else if node.TypeID == "core.interrupt" && !excused[node] {
			f.Answer = answerOutput
		}
		f.Verdicts, f.Work = s.verdictsOf(node)
		// A gate's refusal has its own way up. One that waits for an objection is meant to time out.
		if f.Answer == "" && f.Verdicts == nil && !s.mayFailOn(node) || s.traits[node.Index].IsGate || node.withoutApproval || node.IsFinally || s.successFails(node) {
			continue
		}
		s.Pace()
		f.IsMinor = f.IsMinor || s.traits[node.Index].Calls != "" && reports[node.Index] && slices.ContainsFunc(s.wf.Nodes, func(n *Node) bool { return s.isMain(n) && !reports[n.Index] })
		f.Expected = slices.DeleteFunc(slices.Clone(node.Out), func(e *Edge) bool { return !s.expects(e) })
		s.noteRemedies(node, f, reports)
		node.shortfall = f
	}
}

// isReport reports whether the node tells of, records or takes back what happened, going by its names and the words that it sends.
func (s *sight) isReport(node *Node) bool {
	traits := s.traits[node.Index]
	if !traits.acts() {
		return traits.OnlyTells
	}
	names := node.ID + " " + traits.Calls + " " + addressOf(s.urlOf(node))
	for _, member := range s.def.Nodes[node.Index].Item.Get("config").Get("body").Members() {
		if slices.Contains(verdictKeys, member.Key) {
			names += " " + member.Text()
		}
	}
	return s.isMessage(node) || slices.Contains([]purpose{records, undoes, assists}, s.requests[node.Index].purpose) || slices.ContainsFunc(wordsOf(names), reportWords.ends)
}

// successFails reports whether the run is sure to fail if the node succeeds.
func (a *analysis) successFails(node *Node) bool {
	surely := a.walk(node, func(from *Node, visit func(*Node)) {
		for _, edge := range from.Out {
			if !edge.isChoice() && !edge.takesFailure() {
				visit(edge.Target)
			}
		}
	})
	return slices.ContainsFunc(a.wf.Nodes, func(n *Node) bool { return surely[n.Index] && isFail(n) })
}

// expects reports whether the edge takes a failed call as it does a success, or only takes "there already" or "gone already".
func (s *sight) expects(edge *Edge) bool {
	call := edge.Source
	if !edge.TestsStatus() || edge.takesFailure() {
		return false
	} else if !s.handlesFailure(edge) {
		return true
	}
	harmless := []expr.Claim{statusIs(304)}
	if !s.hasPurpose(call, commits) {
		harmless = append(harmless, statusIs(409))
	}
	if !s.acts(call) || s.hasPurpose(call, undoes) || s.methodOf(call) == "DELETE" {
		harmless = append(harmless, statusIs(404), statusIs(410))
	}
	return s.impossible(s.claim(edge), expr.Any(harmless...).Not())
}

func (s *sight) noteRemedies(failed *Node, f *Shortfall, reports []bool) {
	follows := s.walk(failed, targets)
	onSuccess := s.afterCall(failed, s.takenOnSuccess(failed))
	work := cmp.Or(f.Work, failed)
	for _, node := range s.wf.Nodes {
		traits := s.traits[node.Index]
		if len(traits.Sets) > 0 && (follows[node.Index] || node == failed) {
			f.Setters = append(f.Setters, node)
		}
		if !follows[node.Index] || node == failed {
			continue
		}
		// One mail may stand in for another, though both look like reports.
		isLikeReport := reports[work.Index] && traits.acts() && (!s.isMessage(node) || s.isMessage(work)) && s.requests[node.Index].purpose == s.requests[work.Index].purpose
		switch {
		case traits.Asks() || slices.Contains(node.excused, failed):
			f.Remedies = append(f.Remedies, node)
		case reports[node.Index] && !isLikeReport:
			if !onSuccess[node.Index] {
				f.Reports = append(f.Reports, node)
			}
		case traits.acts():
			if onSuccess[node.Index] || !s.acts(failed) || s.doesAlike(failed, node, follows) {
				f.Remedies = append(f.Remedies, node)
			}
		case s.sendsRequest(node):
			f.Lookups = append(f.Lookups, node)
		}
	}
}

// doesAlike is a wider doesSame, since a fallback may leave out some of what its service does not need.
func (s *sight) doesAlike(call, action *Node, follows []bool) bool {
	first := s.sentBy(call)
	return len(first) == 0 || s.doesSame(call, action, follows) ||
		slices.ContainsFunc(first, func(d datum) bool { return !d.isDetail() && slices.ContainsFunc(s.sentBy(action), d.overlaps) })
}

// Heed is how a call's workflow looks at how its child went.
type Heed struct {
	// Tests are the child's variables that decide a branch here. Reads are those that anything reads. Both are sorted.
	Tests, Reads []string
	// Outputs says that it looks into the outputs of a list's children.
	Outputs bool
	// Status says that an edge tests childStatus.
	Status bool
	// Waived says that the actions after it name it in their withoutApproval.
	Waived bool
}

// Heed is zero for a node that calls no child.
func (n *Node) Heed() Heed { return n.heed }

var outputsOfItem = regexp.MustCompile(`[\w\])]\.\??outputs\b|["']outputs["']`)

func (a *analysis) noteHeeds() {
	if len(a.wf.Calls) == 0 {
		return
	}
	a.steps = 0 // As in noteStandIns.
	var tests []datum
	opened := map[*Node]bool{}
	for _, edge := range a.wf.Edges {
		tests = append(tests, a.tests[edge]...)
	}
	for _, u := range a.uses {
		if read := a.resolve(u.node, u.reference); read.node != nil && u.program != nil && outputsOfItem.MatchString(u.program.Source()) {
			opened[read.node] = true
		}
	}
	tested, _ := a.sourcesOf(tests, isInside)
	isTested := func(d datum) bool { _, _, found := a.find(tested, d); return found || a.exhausted() }
	for _, call := range a.wf.Nodes {
		if a.traits[call.Index].Calls == "" {
			continue
		}
		call.heed.Outputs, call.heed.Status = opened[call], isTested(datum{outputsOf(call), []string{"childStatus"}})
		for _, mapped := range a.def.Nodes[call.Index].Item.Get("config").Get("outputMapping").Members() {
			if own := variable(mapped.Key); isTested(datum{owner: own}) {
				call.heed.Tests, call.heed.Reads = append(call.heed.Tests, mapped.Text()), append(call.heed.Reads, mapped.Text())
			} else if a.from[own] != nil {
				call.heed.Reads = append(call.heed.Reads, mapped.Text())
			}
		}
		call.heed.Tests, call.heed.Reads = sortedSet(call.heed.Tests), sortedSet(call.heed.Reads)
		var next []*Node
		successTargets(call, func(target *Node) {
			if action := a.actions[target.Index]; action != nil {
				next = append(next, action)
			}
		})
		call.heed.Waived = next != nil && !slices.ContainsFunc(next, func(action *Node) bool { return !slices.Contains(action.excused, call) })
	}
}
