package workflow

import (
	"fmt"
	"slices"
	"time"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/workflow/document"
)

// cleanupRetry keeps trying for about three days.
var cleanupRetry = Retry{Max: 84, Initial: time.Second, Longest: time.Hour}

// cleanupRunFields are the members of run that have a value only once the run is ending.
var cleanupRunFields = []string{"errorCode", "outcome"}

func (c *compiler) buildFinally() {
	for _, name := range c.def.Item.Get("finally").Elements() {
		switch node := c.findNode(name.At(), name.Text()); {
		case node == nil:
		case node.IsFinally:
			c.report.Add(name.At(), "%s is listed twice", document.Quote(node.ID))
		default:
			node.IsFinally, c.wf.Finally = true, append(c.wf.Finally, node)
		}
	}
	if len(c.wf.Finally) == len(c.wf.Nodes) {
		c.report.Add(c.def.Item.At("finally"), "a workflow needs a node that is not in finally")
	}
}

// buildFinallyEdge keeps an edge out of the graph: it orders nothing, and only says what its target undoes.
func (c *compiler) buildFinallyEdge(def edgeDefinition, source, target *Node) {
	if source.IsFinally {
		c.report.Add(def.Item.At(), "no edge leaves %s: the nodes in finally run last, in the order of that list", document.Quote(source.ID))
		return
	}
	for _, key := range []string{"condition", "triggerRule", "sourceOutput", "targetInput", "loopback"} {
		if def.Item.Get(key) != nil {
			c.report.Add(def.Item.At(key), "%s runs however the run ends, so an edge to it takes no %s", document.Quote(target.ID), key)
		}
	}
	target.Undoes = append(target.Undoes, source)
}

// checkFinally keeps cleanup from waiting for people, and an edge to it from passing for an order.
func (a *analysis) checkFinally() {
	for _, node := range a.wf.Finally {
		a.checkEndsWithItsWait(node)
		a.checkCleanupKeys(node)
		traits := a.traits[node.Index]
		if traits.IsGate || traits.Calls != "" || len(traits.Sets) > 0 || traits.Asks() {
			a.report.Unsafe(a.def.Nodes[node.Index].Item.At(), "%s is in finally, where a node cannot wait for an answer, start a child or set a variable", document.Quote(node.ID))
		} else if a.sendsChange(node) && node.Undoes == nil && !node.withoutApproval && !slices.ContainsFunc(node.excused, a.asksApproval) && !a.readsOutcome(node) {
			a.undoEveryCall(node)
		}
	}
	for _, edge := range a.def.Edges {
		source, target := a.wf.nodes[edge.SourceNodeID], a.wf.nodes[edge.TargetNodeID]
		if target.IsFinally && !source.IsFinally && !a.changesSomething(source) {
			a.report.Add(edge.Item.At(), "%s is in finally, so it would run however %s ends; an edge to it may come only from the call that it undoes",
				document.Quote(target.ID), document.Quote(source.ID))
		}
	}
}

// checkEndsWithItsWait is for access that is to last as long as a wait. Cleanup runs
// when the whole run is over, so nothing else may be open by then.
func (a *analysis) checkEndsWithItsWait(cleanup *Node) {
	calls := cleanup.Undoes
	if calls == nil && a.hasPurpose(cleanup, undoes) {
		calls = slices.DeleteFunc(slices.Clone(a.wf.Nodes), func(n *Node) bool { return n.IsFinally || !a.isMain(n) })
	}
	for _, wait := range a.wf.Nodes {
		if !isWait(wait) || wait.IsFinally || wait.Disabled || slices.Contains(cleanup.excused, wait) || a.exhausted() {
			continue
		}
		for _, call := range calls {
			if t := a.timingOf(call); t.before[wait.Index] || !t.runs[wait.Index] {
				continue
			}
			if other := a.outlasting(wait, call, cleanup); other != nil {
				a.waivables = append(a.waivables, waivable{at: a.placeOf(cleanup), node: cleanup, names: []string{wait.ID}, needsList: true, message: fmt.Sprintf(
					"%[1]s runs only once %[2]s is over too, so what %[3]s did could outlast %[4]s; move %[3]s, %[4]s and %[1]s into a child workflow, "+
						"or tell people with wophost.notify. If %[4]s does not say how long it lasts",
					document.Quote(cleanup.ID), document.Quote(other.ID), document.Quote(call.ID), document.Quote(wait.ID))})
				return
			}
		}
	}
}

// outlasting finds a node that can keep the run open after a wait, other than the call and what leads to either.
func (a *analysis) outlasting(wait, call, cleanup *Node) *Node {
	t, repeats := a.timingOf(wait), a.walk(wait, sources)[wait.Index]
	for _, n := range a.wf.Nodes {
		if n == wait || n == call || n.IsFinally || n.Disabled || !t.runs[n.Index] || t.before[n.Index] || a.leadsTo(call)[n.Index] {
			continue
		}
		traits := a.traits[n.Index]
		switch {
		case slices.Contains(traits.Outputs, answerOutput):
			return n
		// A wait in a cycle that asks nobody is a pause between polls.
		case repeats:
		case traits.Calls != "", isWait(n) && !slices.Contains(cleanup.excused, n):
			return n
		case a.sendsRequest(n) && (n.Retry.Max > 0 || a.def.Nodes[n.Index].Item.Get("config").Get("await") != nil):
			return n
		}
	}
	return nil
}

// undoEveryCall has cleanup that names no call wait for any, where there is a gate. So it waits for a grant if they all do.
func (a *analysis) undoEveryCall(cleanup *Node) {
	a.steps += len(a.wf.Nodes)
	// What a child has sent is not known here.
	if len(a.wf.Calls) > 0 || !slices.ContainsFunc(a.wf.Nodes, a.asksApproval) {
		return
	}
	for _, call := range a.wf.Nodes {
		if !call.IsFinally && a.sendsChange(call) {
			cleanup.Undoes = append(cleanup.Undoes, call)
		}
	}
	a.report.Warn(a.def.Nodes[cleanup.Index].Item.At(), "%s has no approval of its own, so it runs only once another call was sent; "+
		"add an edge from the call that it undoes, or give it withoutApproval: true to run it after a rejection too", document.Quote(cleanup.ID))
}

// ChangesSomething reports whether the node makes a call that could need undoing.
func (t Traits) ChangesSomething() bool { return t.SideEffect && !t.ReadOnly && !t.OnlyTells }

func (a *analysis) changesSomething(node *Node) bool { return a.traits[node.Index].ChangesSomething() }

func (a *analysis) readsOutcome(node *Node) bool {
	a.steps += len(a.uses)
	return slices.ContainsFunc(a.uses, func(u use) bool {
		return u.node == node && u.reference.Root == expr.RunFacts && slices.Contains(u.reference.Path, "outcome")
	})
}

// precedesCleanup reports whether a node has had its chance to run when one in finally starts.
func (wf *Workflow) precedesCleanup(other, cleanup *Node) bool {
	return slices.Index(wf.Finally, other) < slices.Index(wf.Finally, cleanup)
}
