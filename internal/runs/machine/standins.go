package machine

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/runs/journal"
	"github.com/wophost/wophost/internal/workflow"
)

// A child that failed may have paid first. It tells its parent, where a fallback, a second call or
// another pass of a cycle then fails, and does not act on the same approval again.

// deeds is what a node's children have done, or may have. Each is nil if that is nothing.
type deeds struct{ byAny, byUnfinished *journal.Deed }

// graver prefers a deed that nothing would keep from being done twice.
func graver(a, b *journal.Deed) *journal.Deed {
	if a == nil || b != nil && a.Keyed && !b.Keyed {
		return b
	}
	return a
}

func (d deeds) with(f *journal.ChildActed) deeds {
	if d.byAny = graver(d.byAny, &f.Deed); !f.Completed {
		d.byUnfinished = graver(d.byUnfinished, &f.Deed)
	}
	return d
}

// noteDeed logs only news that someone may ask for, so that a long list adds a fact or two.
func (t *Turn) noteDeed(n *node, c ChildChanged) {
	if c.Deed == nil || !n.DoesWork() || !n.HasStandIn() && t.header.Parent == nil {
		return
	}
	if f := (&journal.ChildActed{Deed: *c.Deed, Completed: c.Status == Completed}); n.deeds.with(f) != n.deeds {
		t.emit(n, f)
	}
}

// deed finds work that the run has done, or may have, and that its cleanup has not undone.
func (s *State) deed() (deed *journal.Deed) {
	undone := s.undone()
	for i := range s.nodes {
		switch n := &s.nodes[i]; {
		case !n.DoesWork() || slices.Contains(undone, n):
		case n.unrefused > 0:
			deed = graver(deed, &journal.Deed{Call: fmt.Sprintf("%q in %s", n.ID, s.workflow.ID), Keyed: n.IsKeyed()})
		default:
			deed = graver(deed, n.childDeed(false))
		}
	}
	return deed
}

// childDeed assumes the worst of a child that the node cancelled, since it did not wait to hear from that.
func (n *node) childDeed(ofUnfinished bool) *journal.Deed {
	deed := n.deeds.byAny
	if ofUnfinished {
		deed = n.deeds.byUnfinished
	}
	child := n.Step.Traits().Calls
	if child != "" && (n.cancellations > 0 || n.list != nil && n.list.fatal != nil && n.list.counts[journal.ItemCancelled] > 0) {
		return cmp.Or(deed, &journal.Deed{Call: "a call in " + child})
	}
	return deed
}

// leftDone gives what a node has done although its latest execution fell short, or nil.
func (s *State) leftDone(n *node, ofUnfinished bool) *journal.Deed {
	_, hasFailed := n.outputs["error"]
	if n.Step.Traits().Calls != "" {
		status, failed := n.outputs["childStatus"], n.outputs["failed"]
		if hasFailed || status.Real != nil && status.Text() != string(Completed) || failed.Real != nil && string(failed.Real) != "0" {
			return n.childDeed(ofUnfinished)
		}
		return nil
	}
	// An edge that names a status, such as 503, takes that for a refusal.
	_, hidesDoubt := n.outputs[workflow.InDoubtOutput]
	isNamed := !slices.Contains([]string{"", "0", "504"}, string(n.outputs["status"].Real))
	if hasFailed && n.unrefused > 0 && (hidesDoubt || !isNamed) {
		return &journal.Deed{Call: fmt.Sprintf("%q", n.ID)}
	}
	return nil
}

func (s *State) isGrantedByPerson(definition *workflow.Node) bool {
	n := &s.nodes[definition.Index]
	return (n.outcome == gate.Approved || n.outcome == gate.Edited) && !n.wasAutoApproved
}

// stopsRepeat fails a node that would do again what a failed one has done, and reports whether it did. The child is nil for a call to a service.
func (t *Turn) stopsRepeat(n *node, child *workflow.Workflow) bool {
	isApproved := t.workflow.HasGate() || t.approved || t.header.Parent != nil && t.header.Parent.Approved
	if !isApproved || child != nil && !child.WorksUnasked() {
		return false
	}
	for _, standIn := range n.StandsIn() {
		first := &t.nodes[standIn.For.Index]
		deed := t.leftDone(first, standIn.Sifts)
		if deed == nil || slices.ContainsFunc(standIn.Gates, t.isGrantedByPerson) || deed.Keyed && child != nil && child.ID == first.Step.Traits().Calls {
			continue
		}
		waiver := "[" + first.ID + "]"
		if standIn.Sifts {
			waiver = "true"
		}
		why := failure(fault.RunStateConflict, fmt.Sprintf("%s has gone through, or may have, and %q would do the same again on one approval; to go on from "+
			"such a failure, leave it unhandled and retry the run, or call the same child again and give that call a businessKey with an id, as in pay-${invoiceId}. If it is meant, give %[2]q withoutApproval: %s", deed.Call, n.ID, waiver))
		if n == first || n.list != nil { // Its own failure would only start another pass, or go to each item.
			t.failRun(why, n.ID)
		} else {
			t.fail(n, why, false)
		}
		return true
	}
	return false
}
