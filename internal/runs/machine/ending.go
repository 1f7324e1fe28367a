package machine

import (
	"fmt"
	"maps"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/runs/journal"
)

// timeLimit returns the first moment at which the run is over a limit on its
// duration, and that limit.
func (s *State) timeLimit() (breachAt, limit int64) {
	breachAt = Never
	if s.clockRuns() {
		limit = MaxRunDuration.Milliseconds()
		if own := s.workflow.Timeout.Milliseconds(); own > 0 {
			limit = min(limit, own)
		}
		breachAt = s.now + limit - s.spent + 1
	}
	// A client's own limit is on the wall clock.
	if wall := s.header.Limits.TimeoutMs; wall > 0 && s.openedAt+wall < breachAt {
		breachAt, limit = s.openedAt+wall+1, wall
	}
	return breachAt, limit
}

// mustFail reports whether the run has a failure that no edge takes, or is past a limit.
func (t *Turn) mustFail() bool {
	breachAt, _ := t.timeLimit()
	return t.fatal != nil || t.env.Now >= breachAt || t.logBytes > maxLogBytes || t.env.Family.LogBytes > MaxFamilyLogBytes
}

func (t *Turn) failNow(*node) {
	switch breachAt, limit := t.timeLimit(); {
	case t.fatal != nil:
		t.failRun(t.fatal.Error, t.fatal.FailedNodeID)
	case t.env.Now >= breachAt:
		t.breach(nil, "run-duration", limit, limit+1+t.env.Now-breachAt,
			failure(fault.RunTimeout, fmt.Sprintf("the run took longer than %d ms", limit)))
	case t.logBytes > maxLogBytes:
		t.failRun(logFull, "")
	default:
		t.failRun(failure(fault.StorageLimitExceeded,
			fmt.Sprintf("the logs of the run, its parents and their children have passed their limit of %d GiB", MaxFamilyLogBytes>>30)), "")
	}
}

var logFull = failure(fault.StorageLimitExceeded, fmt.Sprintf("the run's log has passed its limit of %d MiB", maxLogBytes>>20))

// breach fails the run at a limit. The node, if any, is the one that would have passed it.
func (t *Turn) breach(n *node, kind string, limit, observed int64, why journal.EventFailure) {
	f := &journal.CapBreached{Kind: kind, Limit: limit, Observed: observed}
	if n != nil {
		f.NodeID = n.ID
	}
	t.emit(n, f)
	t.failRun(why, f.NodeID)
}

func (t *Turn) failRun(why journal.EventFailure, nodeID string) {
	t.end(&journal.Ending{Failed: &journal.RunFailed{Error: why, FailedNodeID: nodeID}})
}

// end is the one way that a run fails or is cancelled. Its active nodes are
// cancelled a step at a time, its cleanup runs, and the last event follows.
func (t *Turn) end(how *journal.Ending) {
	if len(t.active) > 0 || t.hasCleanup() {
		t.emit(nil, how)
	} else {
		t.emitLast(how)
	}
}

// endingBegun ends a pause too, which must not hold up cleanup.
func (s *State) endingBegun(f *journal.Ending) {
	s.ending, s.paused, s.draining = f, false, nil
	for _, n := range s.active {
		s.setbacks.places = append(s.setbacks.places, n.failing...)
	}
}

func (t *Turn) cancelForEnding(n *node) {
	reason := "run-failed"
	if t.ending.Cancelled != nil {
		reason = "run-cancelled"
	}
	t.cancelNode(n, reason)
}

// cancelNode takes one step toward cancelling an active node, which for most is the only one.
func (t *Turn) cancelNode(n *node, reason string) {
	if n.wait == nil || n.wait.cancel(t, n) {
		t.emit(n, &journal.NodeCancelled{NodeID: n.ID, Reason: reason})
	}
}

// finishEnding fails a run that would have completed but for its cleanup.
func (t *Turn) finishEnding(*node) {
	switch {
	case t.ending.Failed != nil || t.ending.Cancelled != nil:
		t.emitLast(t.ending)
	case len(t.cleanupFailures) > 0:
		first := t.cleanupFailures[0]
		first.Error.Message = "the run's work was done, but its cleanup failed: " + first.Error.Message
		t.emitLast(&journal.Ending{Failed: &journal.RunFailed{Error: first.Error, FailedNodeID: first.NodeID}})
	default:
		t.completeRun(nil)
	}
}

func (t *Turn) emitLast(how *journal.Ending) {
	if took := t.time() - t.openedAt; how.Cancelled != nil {
		last := *how.Cancelled
		last.DurationMs = took
		t.emit(nil, &last)
	} else {
		last := *how.Failed
		last.DurationMs = took
		t.emit(nil, &last)
	}
}

// finalOutputs merges the outputs of the nodes that have no successor, in document order.
func (s *State) finalOutputs() expr.Values {
	outputs := expr.Values{}
	for i := range s.nodes {
		if n := &s.nodes[i]; n.isTerminal() && n.phase == completed {
			maps.Copy(outputs, n.outputs)
		}
	}
	return outputs
}

var outputsTooLarge = failure(fault.StorageLimitExceeded,
	fmt.Sprintf("the outputs of the nodes that end the run are larger than %d MiB together; lead those nodes to a last one that gives only what is needed", maxRunOutputBytes>>20))

func (t *Turn) completeRun(*node) {
	outputs := t.finalOutputs()
	if t.ending == nil && sizeOf(outputs) > maxRunOutputBytes {
		t.failRun(outputsTooLarge, "")
		return
	}
	if t.hasCleanup() && t.ending == nil {
		t.emit(nil, &journal.Ending{})
		return
	}
	t.emit(nil, &journal.RunCompleted{Outputs: journal.Masked(outputs), DurationMs: t.time() - t.openedAt, SkippedTerminals: t.skippedTerminals()})
}

// skippedTerminals lists the nodes that have no successor, if none of them completed.
func (s *State) skippedTerminals() (terminals []string) {
	for i := range s.nodes {
		if n := &s.nodes[i]; n.isTerminal() {
			if n.phase == completed {
				return nil
			}
			terminals = append(terminals, n.ID)
		}
	}
	return terminals
}

func (n *node) isTerminal() bool { return len(n.Out) == 0 && !n.IsFinally }
