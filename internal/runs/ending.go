package runs

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/fault"
)

const never = math.MaxInt64

// timeLimit returns the first moment at which the run is over a limit on its
// duration, and that limit.
func (s *state) timeLimit() (breachAt, limit int64) {
	breachAt = never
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

// endIfDoomed fails a run that has an unrouted failure or is past a limit.
func (r *run) endIfDoomed() bool {
	breachAt, limit := r.timeLimit()
	switch now := r.work.now; {
	case r.doom != nil:
		r.failRun(r.doom.Error, r.doom.FailedNodeID)
	case now >= breachAt:
		r.breach(nil, "run-duration", limit, limit+1+now-breachAt,
			failure(fault.RunTimeout, fmt.Sprintf("the run took longer than %d ms", limit)))
	case r.logBytes > maxLogBytes:
		r.failRun(logFull, "")
	default:
		return false
	}
	return true
}

var logFull = failure(fault.StorageLimitExceeded, fmt.Sprintf("the run's log has passed its limit of %d MiB", maxLogBytes>>20))

// breach fails the run at a limit. The node, if any, is the one that would have passed it.
func (r *run) breach(n *node, kind string, limit, observed int64, why eventFailure) {
	f := &capBreached{Kind: kind, Limit: limit, Observed: observed}
	if n != nil {
		f.NodeID = n.ID
	}
	r.emit(n, f)
	r.failRun(why, f.NodeID)
}

func (r *run) failRun(why eventFailure, nodeID string) {
	r.cancelNodes("run-failed")
	r.emit(nil, &runFailed{Error: why, FailedNodeID: nodeID, DurationMs: r.since(r.openedAt)})
}

func (r *run) cancelRun(f runCancelled) {
	r.cancelNodes("run-cancelled")
	f.DurationMs = r.since(r.openedAt)
	r.emit(nil, &f)
}

func (r *run) cancelNodes(reason string) {
	for _, n := range slices.Clone(r.active) {
		r.cancelNode(n, reason)
	}
}

func (r *run) cancelNode(n *node, reason string) {
	switch n.phase {
	case asking:
		r.work.engine.interrupts.Closed(&r.work.write, n.gate, nil)
	case calling:
		r.cancelChild(n)
	}
	r.emit(n, &nodeCancelled{NodeID: n.ID, Reason: reason})
}

// completeRun merges the outputs of the nodes that have no successor, in document order.
func (r *run) completeRun() {
	outputs := expr.Values{}
	for i := range r.nodes {
		if n := &r.nodes[i]; len(n.Out) == 0 && n.phase == completed {
			maps.Copy(outputs, n.outputs)
		}
	}
	r.emit(nil, &runCompleted{Outputs: logged(outputs), DurationMs: r.since(r.openedAt), SkippedTerminals: r.skippedTerminals()})
}

// skippedTerminals lists the nodes that have no successor, if none of them completed.
func (s *state) skippedTerminals() (terminals []string) {
	for i := range s.nodes {
		if n := &s.nodes[i]; len(n.Out) == 0 {
			if n.phase == completed {
				return nil
			}
			terminals = append(terminals, n.ID)
		}
	}
	return terminals
}
