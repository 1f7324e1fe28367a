package machine

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/runs/journal"
)

// Recording is what a replay's source came to, for each node in order of execution.
// The zero value is that of a source that no longer exists.
type Recording struct {
	outcomes map[string][]*recorded
	bytes    int
}

// recorded is one execution in the source. Without a sequence, it has not ended.
type recorded struct {
	sequence int64
	// started and latest are the sequences of its first start, and of its answer or its end.
	started, latest int64
	result          result
	failure         *journal.EventFailure
	// failedCall is set for a call whose failure an edge took, so that its node completed.
	failedCall *journal.EventFailure
	answer     *journal.InterruptResolved
	// withdrawn says that it was outrun, and skipped that it is cleanup which had nothing to undo.
	withdrawn, skipped bool
	// cutOff says that a failure had the node skipped since its last execution.
	cutOff bool
}

// Bytes is about the memory that the recording holds.
func (rec *Recording) Bytes() int { return rec.bytes }

// Add takes the source's next fact, before it is applied to s.
func (rec *Recording) Add(s *State, e journal.Entry) {
	n := s.node(e.NodeID)
	if n == nil {
		return
	}
	if rec.outcomes == nil {
		rec.outcomes = map[string][]*recorded{}
	}
	rec.bytes += e.Size
	if len(rec.outcomes[n.ID]) == n.ordinal {
		rec.outcomes[n.ID] = append(rec.outcomes[n.ID], &recorded{})
	}
	outcome := rec.outcomes[n.ID][n.ordinal]
	switch f := e.Fact.(type) {
	case *journal.NodeStarted:
		*outcome = recorded{started: cmp.Or(outcome.started, s.lastSequence+1), cutOff: outcome.cutOff, result: result{variables: expr.Values{}}}
	case *journal.NodeSkipped:
		outcome.cutOff = outcome.cutOff || f.Reason == journal.SkipUpstreamFailed
		if outcome.withdrawn = f.Reason == journal.Outrun; n.IsFinally {
			outcome.started, outcome.skipped = s.lastSequence+1, true
		}
	case *journal.NodeCancelled:
		outcome.withdrawn = f.Reason == journal.Outrun
	case *journal.VariableChanged:
		outcome.result.variables[f.Name] = f.Value()
	case *journal.InterruptResolved:
		outcome.answer, outcome.latest = f, s.lastSequence+1
	case *journal.NodeCompleted:
		outcome.sequence, outcome.latest = s.lastSequence+1, s.lastSequence+1
		outcome.result.outputs, outcome.result.passedRestricted = f.Outputs.With(f.Private.Hidden), f.Private.PassedRestricted
		outcome.failedCall = f.Private.FailedCall
	case *journal.NodeFailed:
		outcome.sequence, outcome.latest = s.lastSequence+1, s.lastSequence+1
		outcome.failure, outcome.result.passedRestricted = &f.Error, f.Private.PassedRestricted
	}
}

// recall returns the source's execution of a node with the given ordinal, which is empty if there was none.
func (t *Turn) recall(n *node, ordinal int) *recorded {
	if outcomes := t.Source.outcomes[n.ID]; ordinal < len(outcomes) {
		return outcomes[ordinal]
	}
	return &recorded{}
}

var sourceMissing = failure(fault.ReplaySourceMissing, "the source run recorded no outcome for this execution, and a replay makes none")

// awaitRecall leaves a side-effecting node started until its turn comes, which
// is at once if nothing happened in the source between its start and its end.
func (t *Turn) awaitRecall(n *node) {
	if outcome := t.recall(n, n.ordinal); outcome.sequence == outcome.started+1 {
		t.recallNode(n)
	}
}

// nextToRecall returns the active node of a replay that ended first in the source,
// so that parallel branches finish in the same order. It returns nil if that node
// waits again, as a sleep and a later round of a loopback do.
func (t *Turn) nextToRecall() *node {
	if !t.IsReplay() || len(t.active) == 0 {
		return nil
	}
	turn := func(n *node) int64 {
		if latest := t.recall(n, n.ordinal).latest; latest != 0 {
			return latest
		}
		if n.waitsAgain() {
			return Never
		}
		// A node with no outcome fails, after all that have one.
		return Never - 1
	}
	if n := slices.MinFunc(t.active, func(a, b *node) int { return cmp.Compare(turn(a), turn(b)) }); !n.waitsAgain() {
		return n
	}
	return nil
}

// followsActive reports whether a replay's source took up the node, if at all, only after one that is still active here had ended.
func (t *Turn) followsActive(n *node) bool {
	if !t.IsReplay() {
		return false
	}
	began := t.recall(n, n.ordinal).started
	return slices.ContainsFunc(t.active, func(active *node) bool {
		ended := t.recall(active, active.ordinal).latest
		return began == 0 || ended != 0 && ended < began
	})
}

func (n *node) waitsAgain() bool {
	_, is := n.wait.(*sleep)
	return is || n.openGate() != nil
}

// recallNode resolves a gate, or ends a side-effecting node, as in the source.
func (t *Turn) recallNode(n *node) {
	asked, isGate := n.wait.(*gateWait)
	switch outcome := t.recall(n, n.ordinal); {
	case isGate && outcome.answer != nil:
		copied := *outcome.answer
		copied.InterruptID = asked.gate.ID
		t.emit(n, &copied)
	case isGate || outcome.sequence == 0:
		t.fail(n, sourceMissing, false)
	case outcome.failure != nil:
		t.fail(n, *outcome.failure, outcome.result.passedRestricted)
	case outcome.failedCall != nil:
		t.failCall(n, *outcome.failedCall, outcome.result.outputs)
	default:
		t.complete(n, outcome.result)
	}
}

// compareWithSource notes when a node of a replay has just ended otherwise than
// in the source. It matches executions, not sequences, which shift with the
// retries and pauses that a replay does not repeat.
func (t *Turn) compareWithSource(n *node) {
	if !t.IsReplay() {
		return
	}
	source := t.header.Fork.Source
	outcome := t.recall(n, n.ordinal-1)
	diverged := &journal.ReplayDiverged{SourceRunID: source, AtSequence: t.lastSequence, DivergencePoint: n.ID}
	switch {
	case outcome.sequence == 0:
		diverged.DivergenceKind = "extra"
	case (outcome.failure != nil) != (n.phase == failed):
		diverged.DivergenceKind = "type-mismatch"
	case outcome.failure == nil && !bytes.Equal(outcome.result.outputs.Object().Real, n.outputs.Object().Real):
		diverged.DivergenceKind = "output"
	default:
		return
	}
	if outcome.sequence != 0 {
		diverged.OriginalEventID = journal.EventID(source, outcome.sequence)
	}
	t.emit(n, diverged)
}
