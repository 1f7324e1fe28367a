package machine

import (
	"slices"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/runs/journal"
)

// A run with a finally list ends in three stages, all after its Ending: its other
// nodes are cancelled, each node of the list runs in turn, and the last event follows.

// CleanupFailure is a node of finally that has failed for good.
type CleanupFailure struct {
	NodeID string
	Error  journal.EventFailure
	// at is the place of its node.failed in the log.
	at int
}

// CleanupFailures must not be changed.
func (s *State) CleanupFailures() []CleanupFailure { return s.cleanupFailures }

// CleansUp reports whether all that is left of the run is its cleanup.
func (s *State) CleansUp() bool { return s.ending != nil && !s.Ended() && s.hasCleanup() }

func (s *State) hasCleanup() bool { return len(s.workflow.Finally) > 0 }

// OwesCleanup reports whether a node of finally would run if the run ended now.
func (s *State) OwesCleanup() bool {
	for _, definition := range s.workflow.Finally {
		if n := &s.nodes[definition.Index]; !n.phase.settled() && s.owes(n) {
			return !s.Ended()
		}
	}
	return false
}

// owes reports whether a node of finally has anything to undo. A call that was plainly refused did nothing, and undoing it could take away what was there before.
func (s *State) owes(n *node) bool {
	for _, definition := range n.Undoes {
		if call := &s.nodes[definition.Index]; call.unrefused > 0 || s.IsReplay() && call.ordinal > 0 {
			return !n.Disabled
		}
	}
	return n.Undoes == nil && !n.Disabled
}

// mayAct reports whether the run's ending, if any, still lets the node send something.
func (s *State) mayAct(n *node) bool { return !s.Ended() && (s.ending == nil || n.IsFinally) }

// holdsUpCleanup reports whether the node's call is on its way. Cleanup waits for
// its answer, or else a revoke could overtake the grant that it is to undo.
func (s *State) holdsUpCleanup(n *node) bool {
	_, is := n.wait.(*inFlight)
	return is && s.hasCleanup() && !n.IsFinally
}

// nextEndingStep is nextStep for a run that has its Ending.
func (t *Turn) nextEndingStep() (step func(*Turn, *node), n *node) {
	if at := slices.IndexFunc(t.active, func(n *node) bool { return !n.IsFinally && !t.holdsUpCleanup(n) }); at >= 0 {
		return (*Turn).cancelForEnding, t.active[at]
	}
	if slices.ContainsFunc(t.active, t.holdsUpCleanup) {
		return nil, nil
	}
	return t.nextCleanupStep()
}

// nextCleanupStep makes first attempts in the order of the list. A node that is being
// retried may take days, so it holds up only those that read its outputs.
// A replay retries nothing, so it follows the order of its source.
func (t *Turn) nextCleanupStep() (step func(*Turn, *node), n *node) {
	unsettled, atFirstAttempt := false, false
	for _, definition := range t.workflow.Finally {
		switch n := &t.nodes[definition.Index]; {
		case n.phase.settled():
			continue
		case n.wait != nil && n.wait.due() <= t.env.Now:
			return (*Turn).resume, n
		case n.wait != nil:
			atFirstAttempt = atFirstAttempt || n.retries == 0
		case atFirstAttempt, n.phase == started, t.followsActive(n):
		case n.phase == idle && (!t.owes(n) || t.IsReplay() && t.recall(n, n.ordinal).skipped):
			return (*Turn).skipCleanup, n
		case !unsettled || !t.readsOpenCleanup(n):
			return (*Turn).startNode, n
		}
		unsettled = true
	}
	if n := t.nextToRecall(); n != nil {
		return (*Turn).recallNode, n
	}
	if unsettled {
		return nil, nil
	}
	return (*Turn).finishEnding, nil
}

// readsOpenCleanup reports whether the node, if it started now, would look for the outputs of cleanup that has not ended.
func (t *Turn) readsOpenCleanup(n *node) bool {
	scope := &cleanupWatch{Turn: t}
	_, _ = t.evaluate(n, scope) // A failure is for the node's real start to report.
	return scope.readOpen
}

type cleanupWatch struct {
	*Turn
	readOpen bool
}

func (w *cleanupWatch) Outputs(nodeID string) (expr.Values, bool) {
	if n := w.node(nodeID); n != nil && n.IsFinally && !n.phase.settled() {
		w.readOpen = true
	}
	return w.Turn.Outputs(nodeID)
}

func (t *Turn) skipCleanup(n *node) {
	reason := journal.SkipNotTaken
	if n.Disabled {
		reason = journal.SkipDisabled
	}
	t.emit(n, &journal.NodeSkipped{NodeID: n.ID, Reason: reason})
}

// forgetCleanup has a fork owe all of its own.
func (s *State) forgetCleanup() {
	s.cleanupFailures = nil
	for _, definition := range s.workflow.Finally {
		s.enter(&s.nodes[definition.Index], idle)
	}
}

// endingFacts are run.outcome and run.errorCode.
func (s *State) endingFacts() (outcome Status, errorCode string) {
	switch {
	case s.ending == nil:
		return "", ""
	case s.ending.Failed != nil:
		return Failed, string(s.ending.Failed.Error.Code)
	case s.ending.Cancelled != nil:
		return Cancelled, ""
	}
	return Completed, ""
}
