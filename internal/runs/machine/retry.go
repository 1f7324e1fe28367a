package machine

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/identity"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/runs/journal"
	"github.com/wophost/wophost/internal/workflow"
)

// A retry is a fork that copies all of its source but the setbacks: the failures
// that no edge took, and the ending. The nodes that failed or were cut off are then
// still active, and Retry starts them again. Every answer and result is kept, so
// a rejection stays one. A node that waits for children retries those in turn.

// setbacks is what a run notes, as facts are applied, for a retry of it.
type setbacks struct {
	// places are those, in the log, of the facts that a retry leaves out.
	places []int
	// final, if set, is why going on would be wrong.
	final             string
	cancelledByParent bool
}

// noteSetback marks the fact being applied as part of a node's failure.
func (s *State) noteSetback(n *node) { n.failing = append(n.failing, s.applied) }

const (
	notGranted   = "an approval was not granted, and a retry would not change that"
	brokenRoute  = "a condition could not be evaluated after its node had ended; start a new run"
	pastItsLimit = "it passed a limit, and would pass it again"
)

// RetryPlan says what a retry copies of a run that has ended.
type RetryPlan struct {
	// CleanupOnly is for a run whose cleanup failed. Only that goes again, and the run ends as it was going to.
	CleanupOnly bool

	source   *State
	leaveOut map[int]bool
}

// PlanRetry refuses, with the reason, a run that cannot go on.
func (s *State) PlanRetry() (*RetryPlan, error) {
	plan := &RetryPlan{source: s, leaveOut: map[int]bool{}, CleanupOnly: len(s.cleanupFailures) > 0}
	if reason := s.whyNoRetry(); reason != "" {
		return nil, s.RefuseRetry(reason)
	}
	if plan.CleanupOnly {
		for _, failed := range s.cleanupFailures {
			plan.leaveOut[failed.at] = true
		}
	} else {
		for _, at := range s.setbacks.places {
			plan.leaveOut[at] = true
		}
	}
	return plan, nil
}

// RefuseRetry is the error for a run that is not to be retried.
func (s *State) RefuseRetry(reason string) error {
	return s.conflict(fault.RunStateConflict, fmt.Sprintf("the run %s cannot be retried: %s", s.id, reason))
}

func (s *State) whyNoRetry() string {
	switch {
	case s.IsReplay():
		return "it is a replay, which sends nothing"
	case !s.Ended():
		return "it has not ended"
	case len(s.cleanupFailures) > 0:
		return ""
	case s.outcome == Completed:
		return "it completed"
	case s.outcome == Cancelled && !s.setbacks.cancelledByParent:
		return "someone cancelled it"
	case s.setbacks.final != "":
		return s.setbacks.final
	case s.failure != nil && slices.Contains([]fault.Code{fault.LoopLimitExceeded, fault.RecursionLimitExceeded, fault.StorageLimitExceeded}, s.failure.Code):
		return pastItsLimit
	}
	for _, call := range s.undone() {
		if call.hasSucceeded {
			return fmt.Sprintf("its cleanup has undone %s, on which the rest may depend; start a new run", call.ID)
		}
	}
	return s.whatMayBeUndone()
}

// whatMayBeUndone assumes the worst of a cleanup with no edge, which does not say what it undoes.
// A call in doubt is let through: it keeps its key, so at worst the service ignores it.
func (s *State) whatMayBeUndone() string {
	for _, cleanup := range s.workflow.Finally {
		if cleanup.Undoes != nil || s.nodes[cleanup.Index].phase != completed || !cleanup.Step.Traits().ChangesSomething() {
			continue
		}
		for i := range s.nodes {
			if n := &s.nodes[i]; !n.IsFinally && n.mayHaveActed() {
				return fmt.Sprintf("its cleanup %s has no edge to say what it undoes, and may have undone %s; start a new run", cleanup.ID, n.ID)
			}
		}
	}
	return ""
}

// mayHaveActed counts any child, however it ended.
func (n *node) mayHaveActed() bool {
	if n.ordinal+n.cancellations == 0 {
		return false
	}
	traits := n.Step.Traits()
	return traits.Calls != "" || n.wasSent && n.hasSucceeded && traits.ChangesSomething()
}

// undone lists the calls whose cleanup has completed.
func (s *State) undone() (calls []*node) {
	for _, cleanup := range s.workflow.Finally {
		if s.nodes[cleanup.Index].phase == completed {
			for _, call := range cleanup.Undoes {
				calls = append(calls, &s.nodes[call.Index])
			}
		}
	}
	return calls
}

// Copies reports whether the retry inherits a fact, which is about to be applied to then.
func (p *RetryPlan) Copies(then *State, e journal.Entry) bool {
	switch e.Fact.(type) {
	case *journal.Opened, *journal.RunFailed, *journal.RunCancelled, *journal.RunCompleted, *journal.CapBreached:
		return false
	case *journal.Ending:
		return p.CleanupOnly
	case *journal.Forked:
		return true
	case *journal.NodeCompleted:
		// This may be the answer that cleanup waited for.
		return p.CleanupOnly || !then.node(e.NodeID).IsFinally
	}
	return !p.leaveOut[then.applied] && (p.CleanupOnly || then.ending == nil)
}

// Header returns that of the retry, which keeps the source's callback, starters and run.id.
func (p *RetryPlan) Header(by identity.Subject) *journal.Opened {
	s := p.source
	return &journal.Opened{
		Definition: s.header.Definition, CallbackURL: s.header.CallbackURL, CallbackReads: s.header.CallbackReads, Forkers: s.header.Forkers,
		Configurable: s.header.Configurable, Limits: s.header.Limits, Scope: s.header.Scope, Identity: s.identity(),
		Fork: &journal.ForkOrigin{Source: s.id, Mode: journal.Retry, Tags: s.Tags(), Metadata: s.metadata(), Retry: &journal.RetryTerms{By: by, Caller: s.Caller()}},
	}
}

// Caller is the run that started this one, or the one that it retries, as a child.
func (s *State) Caller() ids.Bound {
	switch {
	case s.header.Parent != nil:
		return s.header.Parent.RunID
	case s.IsRetry():
		return s.header.Fork.Retry.Caller
	}
	return ids.Bound{}
}

// OnlyCollected reports whether the run has completed, and did nothing about its failed children of
// a workflow but list them. Had it acted after the list, that may have been to make up for them.
func (s *State) OnlyCollected(workflowID string) bool {
	if s.outcome != Completed || !s.Caller().IsZero() {
		return false
	}
	later, seen := slices.Clone(s.workflow.Finally), map[*workflow.Node]bool{}
	follow := func(n *workflow.Node) {
		for _, edge := range n.Out {
			if !seen[edge.Target] {
				later, seen[edge.Target] = append(later, edge.Target), true
			}
		}
	}
	for _, n := range s.workflow.Nodes {
		if traits := n.Step.Traits(); traits.Calls == workflowID {
			// A list that ran again may have done the item after all.
			if !traits.Collects || s.nodes[n.Index].ordinal > 1 || s.nodes[n.Index].cancellations > 0 {
				return false
			}
			follow(n)
		}
	}
	for i := 0; i < len(later); i++ {
		if n := &s.nodes[later[i].Index]; n.wasSent && n.Step.Traits().ChangesSomething() || n.mayHaveActed() {
			return false
		}
		follow(later[i])
	}
	return true
}

// IsRetry reports whether the run goes on from one that failed.
func (s *State) IsRetry() bool { return s.header.Fork != nil && s.header.Fork.Mode == journal.Retry }

// ActiveNodes lists the nodes that have started and not ended.
func (s *State) ActiveNodes() (nodeIDs []string) {
	for _, n := range s.active {
		nodeIDs = append(nodeIDs, n.ID)
	}
	return nodeIDs
}

// MayHoldApproval reports whether a gate was granted, or a child, which may have had one, has ended.
func (s *State) MayHoldApproval() bool { return s.mayHoldApproval }

// Retry ends the copying, in place of Diverge.
type Retry struct {
	Plan *RetryPlan
}

func (c Retry) run(t *Turn) error {
	source := c.Plan.source
	doubts := maps.Collect(maps.All(source.doubts))
	for _, n := range t.active {
		// The service has the call already, and must be able to tell.
		if _, is := n.wait.(*lateResult); is || n.hasEarlyResult() {
			doubts[n.site()] = doubt{effectID: n.effect.ID}
		}
	}
	// Under its old key, a call that may have been made and undone would not be made again.
	for _, call := range source.undone() {
		maps.DeleteFunc(doubts, func(site callSite, _ doubt) bool { return site.nodeID == call.ID })
	}
	f := &journal.Retried{}
	if t.workflow.Hash != source.workflow.Hash {
		f.Constants = t.workflow.Constants()
	}
	t.emit(nil, f)
	t.inheritDoubts(doubts)
	return nil
}

func (s *State) retried(constants expr.Values) {
	maps.Copy(s.variables, constants)
	for _, n := range slices.Clone(s.active) {
		n.retries = 0
		if w, is := n.wait.(*children); is {
			w.carryOver()
			s.await(n, w)
		} else if !n.outlastsRetry() {
			if _, inDoubt := s.doubts[n.site()]; !inDoubt {
				s.closeAttempt(n, effectReleased)
			}
			if n.hasEarlyResult() {
				n.sourceEffect = n.effect
			}
			s.restart(n)
			n.effect = nil
		}
	}
	s.spent, s.paused, s.draining, s.doubts = 0, false, nil, nil
}

// outlastsRetry reports whether a node goes on as it was, because it has its result or only waits for a time.
func (n *node) outlastsRetry() bool {
	switch w := n.wait.(type) {
	case *sleep, *routing:
		return true
	case *answer:
		// A question that nobody answered in time is put again. An approval is not.
		return w.gate.Request.Kind == gate.Approval || !w.resolution.Rejected()
	}
	return false
}

// carryOver notes that the children are the source's, and have all ended.
func (w *children) carryOver() {
	for _, c := range w.running {
		w.setOnPeople(c, false)
		w.setApproved(c, false)
		c.carried = true
	}
	if w.carried = slices.Clone(w.running); w.list != nil {
		w.list.heldUntil, w.list.holds = 0, 0
	}
}

// RetryChild asks the driver to deal with a child of the retry's source. The driver
// answers with the Result of one that has completed, and otherwise with a ReplaceChild.
type RetryChild struct {
	NodeID string
	ID     ids.Bound
}

func (RetryChild) intent() {}

// Result is what a child that has ended tells the node which asks.
func (s *State) Result(asked RetryChild) ChildChanged {
	change := s.report()
	change.RunID, change.NodeID = asked.ID, asked.NodeID
	return change
}

// ReplaceChild has a node wait for a child's retry. The driver then makes that run, with LinkFrom as its parent.
type ReplaceChild struct {
	RetryChild
	With       ids.Bound
	WorkflowID string
	// Refusal, if set, is why there is no retry, and fails the node or the item.
	Refusal error
}

func (c ReplaceChild) run(t *Turn) error {
	n, old := t.awaitedChild(c.NodeID, c.ID)
	if c.Refusal != nil {
		if why := describe(c.Refusal); n.list != nil {
			t.childOfListEnded(n, old, ChildChanged{RunID: c.ID, Status: Failed, Failure: &why.Failure})
		} else {
			t.fail(n, why, false)
		}
		return nil
	}
	call := *old.ChildCall
	call.RunID, call.Replaces = c.With, c.ID
	t.env.Family.Children++
	t.emit(n, &journal.NodeDispatched{ChildRunID: c.With, ChildWorkflowID: c.WorkflowID, Call: call})
	return nil
}

func (s *State) childReplaced(n *node, call *journal.ChildCall) {
	w := n.wait.(*children)
	c := w.byID[call.Replaces]
	w.settleCarried(c)
	delete(w.byID, c.RunID)
	c.ChildCall, c.pauseChanges, w.byID[call.RunID] = call, s.pauseChanges, c
	if w.list != nil {
		w.list.items[call.Item].runID = call.RunID
	}
	s.await(n, w)
}

func (w *children) settleCarried(c *child) {
	if c.carried {
		c.carried, w.carried = false, slices.DeleteFunc(w.carried, func(other *child) bool { return other == c })
	}
}

// noteFatal records the failure of a node that no edge takes.
func (s *State) noteFatal(places []int, why journal.EventFailure) {
	s.setbacks.places = append(s.setbacks.places, places...)
	if why.Code == fault.ApprovalRejected {
		s.setbacks.final = cmp.Or(s.setbacks.final, notGranted)
	}
}

// noteChildEnded is for a node whose end the run goes on from.
func (s *State) noteChildEnded(n *node) {
	s.mayHoldApproval = s.mayHoldApproval || len(s.workflow.Calls) > 0 && n.Step.Traits().Calls != ""
}
