package workflow

import (
	"slices"

	"github.com/wophost/wophost/internal/workflow/document"
)

// An edit that ends its run outdates nothing there. It matters to a parent that takes it back
// with outputMapping, for which it is held to the same rules as any other edit in a child.

// noteLastEdits keeps what such a parent has to know.
func (a *analysis) noteLastEdits(edits []*edit) {
	a.steps = maxAnalysisSteps * 9 / 10 // As in noteUsed.
	for _, e := range edits {
		if !a.exhausted() {
			a.findStale(e)
			a.checkEarlierDecisions(e)
			a.notePolicyTiers(e)
			a.noteEdit(e, &a.wf.gates.last)
		}
		if a.exhausted() {
			a.refuseLastEdit(e, tooIntricate)
		}
	}
}

func (a *analysis) refuseLastEdit(e *edit, reason string) {
	e.node.editRefusal, a.wf.gates.lastRefusal = reason, reason
}

// editsIn gives the edits in a child that the call has to reckon with.
func (a *analysis) editsIn(call *Node, child *Workflow) editFacts {
	always, last := child.gates.editFacts, child.gates.last
	mapping := a.def.Nodes[call.Index].Item.Get("config").Get("outputMapping")
	if !slices.ContainsFunc(mapping.Members(), func(mapped *document.Item) bool {
		return contains(last.edited, mapped.Text()) || contains(last.outdated, mapped.Text()) || contains(last.fixed, mapped.Text())
	}) {
		return always
	}
	if reason := child.gates.lastRefusal; reason != "" {
		a.report.Add(mapping.At(), "this takes back an edit from the last gate of %s, where %s", child.ID, reason)
	}
	return editFacts{edited: slices.Concat(always.edited, last.edited), outdated: slices.Concat(always.outdated, last.outdated), unbounded: slices.Concat(always.unbounded, last.unbounded)}
}

// HandsEditBack reports whether the gate writes an edit to one of the variables that a parent takes.
func (n *Node) HandsEditBack(taken []string) bool {
	return slices.ContainsFunc(n.Artifact, func(b Binding) bool { return b.Variable != nil && slices.Contains(taken, b.Variable.Name) })
}

// EditGoesOn reports whether anything follows an edit at the gate, in its run or in a parent that takes those variables.
func (n *Node) EditGoesOn(taken []string) bool { return !n.editEndsRun || n.HandsEditBack(taken) }
