package workflow

import (
	"slices"

	"github.com/wophost/wophost/internal/expr"
)

// A child may fail after it has paid, and only a run knows whether it did. So this file just marks
// the steps that would do a failed one's work again. The run stops them if that work went through, or may have.

// StandIn says that a node may run because another has failed, to do its work.
type StandIn struct {
	For *Node
	// Sifts says that it goes by a list's results, and so leaves the completed items alone.
	Sifts bool
	// Gates lie between the two and have autoApprove. They approve anew only if a person is asked.
	Gates []*Node
}

// aftermathWords, anywhere in a step's names, say that it takes back or reports what went wrong.
var aftermathWords = slices.Concat(purposeWords[undoes], wordsOf("refund cancel compensate release fail failed failure error alert escalate support"))

// DoesWork reports whether the node is what an approval is for, and no message, record, undo or preparation.
func (n *Node) DoesWork() bool { return n.doesWork }

// StandsIn lists the nodes whose work it would do again.
func (n *Node) StandsIn() []StandIn { return n.standsIn }

// HasStandIn reports whether another node, or a later pass, would do its work again.
func (n *Node) HasStandIn() bool { return n.hasStandIn }

// IsKeyed reports whether another run's making the same call would send nothing.
func (n *Node) IsKeyed() bool { return len(n.sharedKey()) > 0 }

// HasGate reports whether the workflow itself asks for an approval.
func (wf *Workflow) HasGate() bool { return wf.gates.any }

// WorksUnasked reports whether the workflow does more than report, with no approval of its own.
func (wf *Workflow) WorksUnasked() bool { return wf.gates.rank == mainAction && !wf.gates.any }

func (s *sight) noteStandIns() {
	s.steps = 0 // A workflow with no gate must not be refused over this, and its parent may have one.
	for _, node := range s.wf.Nodes {
		words := wordsOf(node.ID)
		node.doesWork = s.rankOf(node) == mainAction && (s.traits[node.Index].Calls != "" || s.hasPurpose(node, commits) || !slices.ContainsFunc(words, preparingWords.ends))
	}
	for _, call := range s.wf.Nodes {
		traits := s.traits[call.Index]
		if !call.doesWork || !s.mayFailOn(call) {
			continue
		}
		s.Pace()
		follows, onSuccess := s.afterCall(call, func(*Edge) bool { return true }), s.afterCall(call, s.takenOnSuccess(call))
		for _, action := range s.wf.Nodes {
			// A call that is sent again keeps its key.
			if !follows[action.Index] || onSuccess[action.Index] || !action.doesWork || action == call && traits.Calls == "" || !s.doesSame(call, action, follows) {
				continue
			}
			sifts := traits.Collects && slices.ContainsFunc(s.sentBy(action), datum{outputsOf(call), []string{"results"}}.overlaps)
			// One that sifts must name the list just to send its results.
			if sifts || !action.ignores(call) {
				s.steps += len(s.gates)
				between := slices.DeleteFunc(slices.Clone(s.gates), func(gate *Node) bool {
					return !s.traits[gate.Index].IsGate || !follows[gate.Index] || !s.walk(gate, targets)[action.Index]
				})
				action.standsIn, call.hasStandIn = append(action.standsIn, StandIn{call, sifts, between}), true
			}
		}
	}
}

// mayFailOn reports whether the run can go on from a failure of the call.
func (a *analysis) mayFailOn(call *Node) bool {
	return a.traits[call.Index].Collects || a.def.Nodes[call.Index].Item.Get("config").Get("onChildFailure").Text() == "absorb" ||
		slices.ContainsFunc(call.Out, func(e *Edge) bool { return e.takesFailure() || e.TestsStatus() })
}

// afterCall marks what follows by edges that pass, short of a gate that is sure to ask anew.
func (a *analysis) afterCall(call *Node, passes func(*Edge) bool) []bool {
	return a.walk(call, func(from *Node, visit func(*Node)) {
		for _, edge := range from.Out {
			to := edge.Target.Index
			if (!a.traits[to].IsGate || a.def.Nodes[to].Item.Get("config").Get("autoApprove") != nil) && passes(edge) {
				visit(edge.Target)
			}
		}
	})
}

// takenOnSuccess picks the edges that do not rest on the call's having failed.
func (a *analysis) takenOnSuccess(call *Node) func(*Edge) bool {
	outputs := datum{owner: outputsOf(call)}
	verdicts := []datum{outputs}
	for _, name := range a.traits[call.Index].Sets {
		verdicts = append(verdicts, datum{owner: variable(name)})
	}
	informed, _ := a.resultsOf(verdicts, isInside)
	return func(edge *Edge) bool {
		if edge.Source == call && a.handlesFailure(edge) {
			return false
		} else if a.sendsRequest(call) || !slices.ContainsFunc(a.tests[edge], func(d datum) bool { _, _, found := a.find(informed, d); return found }) {
			return true
		}
		return a.impossible(a.claim(edge).Not(), sourceSucceeded,
			claimOutput(outputs.at("childStatus"), edge.Source, expr.String("completed")), claimOutput(outputs.at("failed"), edge.Source, expr.Int(0)))
	}
}

// doesSame reports whether the action would do what the call was to do: it runs the same child, pays as that
// does, or gets all that it was about. A cycle that brings new values does not.
func (s *sight) doesSame(call, action *Node, follows []bool) bool {
	first, second := s.sentBy(call), s.sentBy(action)
	s.steps += nameCost + len(first)*len(second)
	isResent := func(d datum) bool { return slices.ContainsFunc(second, d.overlaps) }
	isAftermath := func(n *Node) bool {
		return slices.ContainsFunc(wordsOf(n.ID+" "+s.traits[n.Index].Calls+" "+addressOf(s.urlOf(n))), aftermathWords.ends)
	}
	pays := func(n *Node) bool {
		return s.requests[n.Index].purpose == commits || firstPurpose(wordsOf(s.traits[n.Index].Calls)) == commits
	}
	switch child := s.traits[call.Index].Calls; {
	case s.exhausted():
		return true
	case action == call:
		return !slices.ContainsFunc(first, func(d datum) bool {
			isCount := slices.ContainsFunc(wordsOf(d.name()), wordsOf("attempt try trie retry retrie").ends)
			return d.node != call && s.isRepeated(d, follows) && !isCount
		})
	case child != "" && child == s.traits[action.Index].Calls:
		return len(first) == 0 || slices.ContainsFunc(first, isResent)
	case isAftermath(action) && !isAftermath(call):
		return false
	case pays(call) && pays(action):
		return true
	}
	terms := slices.DeleteFunc(slices.Clone(first), datum.isDetail)
	if len(terms) == 0 {
		return len(first) > 0 && len(first) == len(second) && !slices.ContainsFunc(first, func(d datum) bool { return !isResent(d) })
	}
	return !slices.ContainsFunc(terms, func(d datum) bool { return !isResent(d) })
}
