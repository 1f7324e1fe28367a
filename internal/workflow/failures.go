package workflow

import (
	"fmt"
	"slices"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/workflow/document"
)

// A list that collects, and a call that absorbs, complete although their work failed. Where an approval
// is for that work or for what follows, what follows must not take it for done.

// unheededFailure is an action that runs as if the call had succeeded.
type unheededFailure struct {
	action  *Node
	message string
}

func (s *sight) checkFailuresAreHeeded(call *Node) {
	for _, u := range s.unheededFailures(call) {
		if s.asksApproval(call) || s.governing[call.Index] != nil || s.governing[u.action.Index] != nil {
			s.waivables = append(s.waivables, waivable{at: s.placeOf(u.action), node: u.action, names: []string{call.ID}, message: u.message})
		}
	}
}

// noteUnheededFailure keeps one for a parent, whose gate may be the one that approves the actions.
func (s *sight) noteUnheededFailure() {
	for _, call := range s.wf.Nodes {
		if s.wf.gates.slip != "" || s.exhausted() {
			return
		} else if found := s.unheededFailures(call); found != nil && !s.exhausted() {
			s.wf.gates.slip = fmt.Sprintf("in %s, %s, %s", s.wf.ID, found[0].message, s.waiver(found[0].action, call.ID))
		}
	}
}

func (s *sight) unheededFailures(call *Node) (found []unheededFailure) {
	outputs, traits := datum{owner: outputsOf(call)}, s.traits[call.Index]
	var verdicts []datum
	var what, remedy string
	switch {
	case s.children[traits.Calls] == nil || call.Disabled:
		return nil
	case traits.Collects && !s.asksApproval(call): // One that asks is for checkCollectedRejections.
		verdicts = []datum{outputs.at("results"), outputs.at("completed"), outputs.at("failed")}
		what, remedy = "items of %s failed, which it collects", fmt.Sprintf("give its edge the condition %s == 0, or have it go by %s", verdicts[2], verdicts[0])
	case s.def.Nodes[call.Index].Item.Get("config").Get("onChildFailure").Text() == "absorb":
		verdicts = []datum{outputs.at("childStatus")}
		what, remedy = "the child of %s failed, which it absorbs", fmt.Sprintf(`give its edge the condition %s == "completed"`, verdicts[0])
	default:
		return nil
	}
	if call.withoutApproval || !s.isUndo(call) && (!s.isMain(call) || s.isReport(call) && s.hasOtherWork(call)) {
		return nil
	}
	for _, action := range s.actionsRegardlessOf(call, verdicts) {
		found = append(found, unheededFailure{action, fmt.Sprintf("%s runs even if "+what+"; %s. If it is to run regardless", document.Quote(action.ID), document.Quote(call.ID), remedy)})
	}
	return found
}

// isUndo reports whether the node, or its child, is named for taking something back.
func (s *sight) isUndo(node *Node) bool {
	calls := s.traits[node.Index].Calls
	return s.hasPurpose(node, undoes) || calls != "" && firstPurpose(wordsOf(node.ID+" "+calls)) == undoes
}

func (s *sight) hasOtherWork(call *Node) bool {
	s.steps += len(s.wf.Nodes)
	return slices.ContainsFunc(s.wf.Nodes, func(n *Node) bool { return n != call && s.isMain(n) })
}

// actionsRegardlessOf lists the actions after a call that go by none of its verdicts, nor by a variable that it hands back.
func (s *sight) actionsRegardlessOf(call *Node, verdicts []datum) (actions []*Node) {
	for _, name := range s.traits[call.Index].Sets {
		verdicts = append(verdicts, datum{owner: variable(name)})
	}
	informed, _ := s.resultsOf(verdicts, func(flow) bool { return true })
	isInformed := func(d datum) bool { return s.has(informed, d) }
	reached := s.walk(call, func(from *Node, visit func(*Node)) {
		if from != call && s.asksApproval(from) && slices.ContainsFunc(givenTo(from), isInformed) {
			return
		}
		for _, edge := range from.Out {
			if !edge.Back && !s.handlesFailure(edge) && (!slices.ContainsFunc(s.tests[edge], isInformed) || s.asksOnlyForSome(edge, call)) {
				visit(edge.Target)
			}
		}
	})
	for _, node := range s.wf.Nodes {
		if reached[node.Index] && node != call && !node.withoutApproval && !slices.Contains(node.excused, call) &&
			s.buildsOnWork(node, call) && !slices.ContainsFunc(givenTo(node), isInformed) {
			actions = append(actions, node)
		}
	}
	return actions
}

// asksOnlyForSome reports whether the edge goes by a list's count of completed items alone, as completed > 0 does, and leads to an action on all of them.
func (s *sight) asksOnlyForSome(edge *Edge, list *Node) bool {
	completed, action := datum{outputsOf(list), []string{"completed"}}, s.actions[edge.Target.Index]
	if action == nil || slices.ContainsFunc(s.tests[edge], func(d datum) bool { return !completed.holds(d) }) ||
		!s.impossible(sourceSucceeded, s.claim(edge).Not(), claimOutput(completed, edge.Source, expr.Int(1<<20))) {
		return false
	}
	items, _ := s.sourcesOf(passedToEach(list, ItemVariable), isInside)
	return slices.ContainsFunc(s.sentBy(action), func(d datum) bool { return s.has(items, d) })
}

// buildsOnWork reports whether the node does more work or records it as done. A message does not, nor does ending what was set up for the call.
func (s *sight) buildsOnWork(node, call *Node) bool {
	s.steps += len(s.wf.Nodes)
	isUndone := func(setup *Node) bool {
		return s.leadsTo(call)[setup.Index] && setup != call && s.undoing(node, setup) == plainly
	}
	if !s.acts(node) || node.IsFinally || s.isMessage(node) || s.rankOf(node) == noAction || slices.ContainsFunc(s.wf.Nodes, isUndone) {
		return false
	}
	return s.rankOf(node) != errand || s.isUndo(node) || s.hasPurpose(node, records)
}
