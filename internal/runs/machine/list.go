package machine

import (
	"bytes"
	"fmt"
	"maps"
	"time"

	"github.com/wophost/wophost/internal/clip"
	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/nodes"
	"github.com/wophost/wophost/internal/runs/journal"
	"github.com/wophost/wophost/internal/workflow"
)

const (
	// maxListOutputBytes bounds the children's outputs in one list's results. Items
	// past it keep their status and their run's id, which leads to the rest.
	maxListOutputBytes = 6 << 20
	maxItemErrorBytes  = 300
	// maxIdleHolds ends a list that has had no child, nor room for one, for about an hour.
	maxIdleHolds = 65
)

var whileAtQuota = workflow.Retry{Initial: time.Second, Longest: time.Minute}

// list is the part of a wait for children that starts one for each item, and keeps their results.
type list struct {
	*journal.ListBegun
	items []item
	// next is the first item that has neither ended nor been started.
	next        int
	counts      map[journal.ItemStatus]int
	outputBytes int
	// fatal is the item that fails the node, once its other children are cancelled or, if approved, have ended.
	fatal *journal.ItemEnded
	// heldUntil is set while the tenant's quota is full, and holds counts such times in a row.
	heldUntil int64
	holds     int
	// kept says that the node's next start goes on with this list.
	kept bool
}

type item struct {
	value expr.Value
	// runID is the item's latest child, which in a fork may be its source's.
	runID ids.Bound
	ended *journal.ItemEnded
}

func (t *Turn) beginList(n *node, each nodes.ForEach) {
	if t.IsReplay() {
		t.awaitRecall(n)
		return
	}
	f := &journal.ListBegun{WorkflowID: each.WorkflowID, Items: each.Items, Inputs: each.Inputs, MaxConcurrency: each.MaxConcurrency, Collect: each.Collect}
	last := n.list
	f.Continues = last != nil && last.kept && bytes.Equal(last.Items.Real, f.Items.Real) && bytes.Equal(last.Inputs.Object().Real, f.Inputs.Object().Real)
	// Nothing is started of a list that could not be finished.
	if room := MaxFamilyRuns - 1 - t.env.Family.Children; int64(each.Count) > room {
		t.fail(n, failure(fault.RecursionLimitExceeded, fmt.Sprintf(
			"the list has %d items, and there is room for %d: a run, its parents and their children are at most %d runs together", each.Count, room, MaxFamilyRuns)), false)
		return
	}
	t.emit(n, f)
}

func (s *State) listBegun(n *node, f *journal.ListBegun) {
	values := f.Items.Elements()
	l := &list{ListBegun: f, items: make([]item, len(values)), counts: map[journal.ItemStatus]int{}}
	for i, value := range values {
		l.items[i].value = value
		if !f.Continues {
			continue
		}
		earlier := n.list.items[i]
		l.items[i].runID = earlier.runID
		if ended := earlier.ended; ended != nil && (ended.Status == journal.ItemCompleted || ended.Status == journal.ItemRejected && f.Collect) {
			l.end(ended)
		}
	}
	l.skipEnded()
	n.list = l
	s.await(n, &children{byID: map[ids.Bound]*child{}, list: l})
}

// keepItems has a node that is about to start again leave alone the items that it has done.
func (n *node) keepItems() {
	if n.list != nil {
		n.list.kept = true
	}
}

func (l *list) skipEnded() {
	for l.next < len(l.items) && l.items[l.next].ended != nil {
		l.next++
	}
}

func (l *list) started(call *journal.ChildCall) {
	l.items[call.Item].runID = call.RunID
	l.next, l.heldUntil, l.holds = call.Item+1, 0, 0
	l.skipEnded()
}

func (l *list) end(f *journal.ItemEnded) {
	l.items[f.Index].ended = f
	l.counts[f.Status]++
	l.outputBytes += len(f.Outputs.Real) + len(f.Outputs.Shown)
	if f.Status != journal.ItemCompleted && !l.Collect && l.fatal == nil {
		l.fatal = f
	}
}

func (s *State) itemEnded(n *node, f *journal.ItemEnded) {
	w := n.wait.(*children)
	if !f.RunID.IsZero() {
		w.release(f.RunID)
	}
	switch w.list.end(f); {
	case f.Status == journal.ItemCompleted:
		s.mayHoldApproval = true
	case w.list.fatal != nil, f.Status == journal.ItemFailed && !f.RunID.IsZero():
		s.noteSetback(n)
	}
	w.list.skipEnded()
	w.list.heldUntil, w.list.holds = 0, 0
	s.passedRestricted = s.passedRestricted || f.PassedRestricted
	s.await(n, w)
}

func (s *State) itemsHeld(n *node, f *journal.ItemsHeld) {
	n.list.heldUntil = f.Until
	n.list.holds++
	s.await(n, n.wait)
}

// due leaves out of the count those children that wait for people, so that they hold up no others.
func (w *children) due() int64 {
	switch l := w.list; {
	case len(w.carried) > 0:
		return atOnce
	case l == nil:
		return Never
	case l.fatal != nil && w.approved > 0 && w.approved == len(w.running):
		return Never
	case l.fatal != nil, l.next == len(l.items) && len(w.running) == 0:
		return atOnce
	case l.next == len(l.items), len(w.running)-w.withPeople >= l.MaxConcurrency:
		return Never
	case l.heldUntil != 0:
		return l.heldUntil
	default:
		return atOnce
	}
}

// resume takes one step of a retry or of a list: it starts a child, cancels one, or ends the node.
func (w *children) resume(t *Turn, n *node) {
	switch l := w.list; {
	case len(w.carried) > 0 && (l == nil || l.fatal == nil):
		t.intend(RetryChild{NodeID: n.ID, ID: w.carried[0].RunID})
	case l.fatal != nil && len(w.running) > 0:
		last := w.lastUnapproved()
		if !last.carried {
			t.intend(CancelChild{ID: last.RunID})
		}
		t.emit(n, &journal.ItemEnded{Index: last.Item, RunID: last.RunID, Status: journal.ItemCancelled})
	case l.fatal != nil:
		t.fail(n, l.failure(), l.passedRestricted())
	case l.next < len(l.items):
		inputs := expr.Values{workflow.ItemVariable: l.items[l.next].value}
		maps.Copy(inputs, l.Inputs)
		t.callChild(n, nodes.Call{WorkflowID: l.WorkflowID, Inputs: inputs, PropagateCancel: true})
	default:
		t.complete(n, result{outputs: l.outputs(), passedRestricted: l.passedRestricted()})
	}
}

// lastUnapproved is the next child for a failing list to cancel. One that was approved may be half-way through its work.
func (w *children) lastUnapproved() *child {
	at := len(w.running) - 1
	for w.running[at].approved {
		at--
	}
	return w.running[at]
}

// itemNotStarted waits for room under a quota, and otherwise fails the item alone.
func (t *Turn) itemNotStarted(n *node, w *children, err error) {
	l := w.list
	if fault.Is(err, fault.RateLimited) && (l.holds < maxIdleHolds || len(w.running) > 0) {
		t.emit(n, &journal.ItemsHeld{Until: t.time() + whileAtQuota.Delay(l.holds+1).Milliseconds()})
		return
	}
	why := describe(err).Failure
	if fault.Is(err, fault.RateLimited) {
		// Each further item would wait as long.
		t.fail(n, journal.EventFailure{Failure: why}, l.passedRestricted())
		return
	}
	t.emit(n, &journal.ItemEnded{Index: l.next, Status: journal.ItemFailed, Failure: briefly(why.Code, why.Message)})
}

// childOfListEnded gives an item the status completed only where a lone child would not have failed its parent.
func (t *Turn) childOfListEnded(n *node, awaited *child, c ChildChanged) {
	f := &journal.ItemEnded{Index: awaited.Item, RunID: c.RunID, PassedRestricted: c.PassedRestricted}
	switch {
	case c.Status == Cancelled && c.Refused == "":
		f.Status, f.Failure = journal.ItemCancelled, briefly(fault.RunTerminal, "the child run was cancelled")
	case c.Failure != nil && (c.Failure.Code == fault.ApprovalRejected || c.Refused != ""):
		f.Status, f.Failure = journal.ItemRejected, briefly(c.Failure.Code, c.Failure.Message)
	case c.Failure != nil:
		f.Status, f.Failure = journal.ItemFailed, briefly(c.Failure.Code, c.Failure.Message)
	case c.Refused != "":
		f.Status, f.Failure = journal.ItemRejected, briefly(fault.ApprovalRejected, fmt.Sprintf("an approval was not granted (%s)", c.Refused))
	case c.GivesEdit && (!n.TakesArtifacts() || t.header.Parent != nil && t.header.Parent.Acts):
		f.Status, f.Failure = journal.ItemRejected, briefly(fault.ApprovalRejected,
			"the item was approved with an edit, which what follows the list would not get; have that read each result's outputs.artifact whole, and not the items")
	case c.UnroutedAction != "" && !c.GivesEdit:
		f.Status, f.Failure = journal.ItemRejected, briefly(fault.ApprovalRejected, "the child ended on the action "+c.UnroutedAction+", which does not approve what was asked")
	default:
		f.Status = journal.ItemCompleted
		if outputs := c.Outputs.Object(); n.list.outputBytes+len(outputs.Real)+len(outputs.Shown) <= maxListOutputBytes {
			f.Outputs = outputs
		}
	}
	t.emit(n, f)
}

func briefly(code fault.Code, message string) *journal.Failure {
	return &journal.Failure{Code: code, Message: clip.Bytes(message, maxItemErrorBytes)}
}

func (l *list) passedRestricted() bool {
	for _, item := range l.items {
		if item.ended != nil && item.ended.PassedRestricted {
			return true
		}
	}
	return false
}

func (l *list) failure() journal.EventFailure {
	f := l.fatal
	details, code, which := expr.Values{"index": expr.Int(int64(f.Index))}, f.Failure.Code, fmt.Sprintf("the item at index %d", f.Index)
	if !f.RunID.IsZero() {
		details["childRunId"], which = expr.String(f.RunID.String()), fmt.Sprintf("%s (run %s)", which, f.RunID)
	}
	if f.Status == journal.ItemRejected {
		code = fault.ApprovalRejected
	}
	why := failure(code, fmt.Sprintf("%s did not complete: %s", which, f.Failure.Message))
	why.Details = details.Object().Real
	return why
}

func (l *list) outputs() expr.Values {
	results := make([]expr.Value, len(l.items))
	for i, item := range l.items {
		f := item.ended
		result := expr.Values{"status": expr.String(string(f.Status))}
		if !f.RunID.IsZero() {
			result["runId"] = expr.String(f.RunID.String())
		}
		switch {
		case f.Failure != nil:
			maps.Copy(result, failureOutputs(journal.EventFailure{Failure: *f.Failure}))
		case f.Outputs.Real != nil:
			result["outputs"] = f.Outputs
		default:
			result["outputsOmitted"] = expr.Bool(true)
		}
		results[i] = result.Object()
	}
	progress := l.progress()
	return expr.Values{
		"results": expr.Array(results), "completed": expr.Int(int64(progress.Completed)),
		"rejected": expr.Int(int64(progress.Rejected)), "failed": expr.Int(int64(progress.Failed + progress.Cancelled)),
	}
}

// runsList reports whether the node is a for-each. Its results have their own bounds.
func (n *node) runsList() bool { return n.Step != nil && n.Step.Traits().ForEach }

// collectedRejection reads the outputs, which are all that a replay has of a list.
func (n *node) collectedRejection() bool {
	count, has := n.outputs["rejected"]
	return has && string(count.Real) != "0" && n.runsList()
}

// Progress is how far a node has got with its list.
type Progress struct {
	NodeID                                        string
	Total, Completed, Rejected, Failed, Cancelled int
	// Running leaves out the children that wait for people.
	Running, WithPeople int
	// AtQuota says that the next child waits for room under the tenant's quota.
	AtQuota bool
	// Notable holds the first few items that wait for people or did not complete.
	Notable []NotableItem
}

// NotableItem has no Status while it waits for a person, and no RunID if its child could not start.
type NotableItem struct {
	Index   int
	RunID   ids.Bound
	Status  journal.ItemStatus
	Failure *journal.Failure
}

// Ended counts the items that have a result.
func (p Progress) Ended() int { return p.Completed + p.Rejected + p.Failed + p.Cancelled }

// NotStarted counts the items that have had no child yet.
func (p Progress) NotStarted() int { return p.Total - p.Ended() - p.Running - p.WithPeople }

func (l *list) progress() Progress {
	return Progress{
		Total: len(l.items), Completed: l.counts[journal.ItemCompleted], Rejected: l.counts[journal.ItemRejected],
		Failed: l.counts[journal.ItemFailed], Cancelled: l.counts[journal.ItemCancelled],
	}
}

// Lists gives the progress of each node's latest list.
func (s *State) Lists() (all []Progress) {
	const maxNotable = 20
	for i := range s.nodes {
		n := &s.nodes[i]
		if n.list == nil {
			continue
		}
		p := n.list.progress()
		w, active := n.wait.(*children)
		if p.NodeID = n.ID; active {
			p.Running, p.WithPeople, p.AtQuota = len(w.running)-w.withPeople, w.withPeople, n.list.heldUntil != 0
		}
		for index, item := range n.list.items[:n.list.next] {
			switch f := item.ended; {
			case f == nil && !active:
				p.Cancelled++
			case len(p.Notable) == maxNotable:
			case f != nil && f.Failure != nil:
				p.Notable = append(p.Notable, NotableItem{Index: index, RunID: f.RunID, Status: f.Status, Failure: f.Failure})
			case f == nil && w.byID[item.runID] != nil && w.byID[item.runID].onPeople:
				p.Notable = append(p.Notable, NotableItem{Index: index, RunID: item.runID})
			}
		}
		all = append(all, p)
	}
	return all
}
