package workflow

import (
	"slices"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/workflow/document"
)

// A call whose business key has a result sends nothing. These rules are about keys that would so swallow a call that is due.

// Keyed is the Step of a call that may have a business key.
type Keyed interface {
	// KeyReads lists what the key is worked out from. It is empty if there is no key.
	KeyReads() []expr.Reference
}

// sharedKey gives what the key of a call that changes something reads, unless it has none or each run has its own.
func (n *Node) sharedKey() []expr.Reference {
	step, is := n.Step.(Keyed)
	if !is || n.Disabled || !n.Step.Traits().ChangesSomething() {
		return nil
	}
	reads := step.KeyReads()
	if slices.ContainsFunc(reads, func(r expr.Reference) bool { return r.Root == expr.RunFacts && slices.Equal(r.Path, []string{"id"}) }) {
		return nil
	}
	return reads
}

// checkCleanupKeys keeps one run's grant or revoke from standing in for another's.
func (a *analysis) checkCleanupKeys(cleanup *Node) {
	if len(cleanup.sharedKey()) > 0 {
		a.report.Add(a.placeOf(cleanup), "with this businessKey, a later run's %s would send nothing, and each run needs its cleanup; leave the key out", document.Quote(cleanup.ID))
	}
	for _, call := range cleanup.Undoes {
		if len(call.sharedKey()) > 0 && a.changesSomething(cleanup) && !slices.Contains(cleanup.excused, call) {
			a.report.Add(a.placeOf(call), "with this businessKey, a later run's %s would send nothing, although %s has undone it; leave the key out. %s",
				document.Quote(call.ID), document.Quote(cleanup.ID), a.wayOut(cleanup, datum{owner: outputsOf(call)}))
		}
	}
}

// KeyedAlikeForItems finds a call whose business key would be the same for every item, were the workflow the child of a list.
func (wf *Workflow) KeyedAlikeForItems() *Node {
	mayDiffer := func(r expr.Reference) bool {
		if r.Root != expr.Variables {
			return r.Root != expr.RunFacts || len(r.Path) == 0
		}
		name := r.Path[0]
		return name == ItemVariable || name == IndexVariable ||
			slices.ContainsFunc(wf.Nodes, func(n *Node) bool { return n.Step != nil && slices.Contains(n.Step.Traits().Sets, name) })
	}
	for _, node := range wf.Nodes {
		if reads := node.sharedKey(); len(reads) > 0 && !slices.ContainsFunc(reads, mayDiffer) {
			return node
		}
	}
	return nil
}
