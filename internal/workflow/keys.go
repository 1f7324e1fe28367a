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
	// ReusesResult is the author's word that every repeat of the key is meant to send nothing.
	ReusesResult() bool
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

var (
	// occasionWords name what happens once, unlike a user or a service, to which the same may be done again.
	occasionWords = wordsOf("refund invoice bill order charge payment payout transfer transaction claim expense case po ticket change request event message delivery " +
		"shipment booking job batch run deployment line idempotency date day week month period")
	// stateWords name what may be wanted again after it was changed.
	stateWords = slices.Concat(versionWords, accessWords, wordsOf("status state replicas enabled"))
)

// KeyMayHideACall reports whether an earlier result under the node's business key could stand in for a change that is due.
func (n *Node) KeyMayHideACall() bool {
	return len(n.sharedKey()) > 0 && !n.Step.(Keyed).ReusesResult()
}

// KeyNamesOccasion reports whether the node's business key plainly stands for something that happens once, as a refund's id does.
// The id of an input that is lasting does not.
func (n *Node) KeyNamesOccasion(lasting []string) (names bool) {
	for _, r := range n.sharedKey() {
		words := subjectOf(r.Path)
		// A bare id is that of the request, or of the item.
		if r.Root == expr.Variables && isBare(r.Path) && handle.MatchString(r.Path[len(r.Path)-1]) {
			names = names || n.sendsOccasion || !slices.Contains(lasting, r.Path[0])
		}
		if len(words) == 0 {
			continue
		} else if slices.Contains(stateWords, words[len(words)-1]) {
			return false
		}
		names = names || slices.Contains(occasionWords, words[len(words)-1])
	}
	return names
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
		if node.KeyMayHideACall() && !slices.ContainsFunc(node.sharedKey(), mayDiffer) {
			return node
		}
	}
	return nil
}
