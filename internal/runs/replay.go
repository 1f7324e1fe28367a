package runs

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/ids"
)

// recording is what a replay's source came to, for each node in order of execution.
type recording struct {
	outcomes map[string][]*recorded
	bytes    int
}

// recorded is one execution in the source. Without a sequence, it has not ended.
type recorded struct {
	sequence int64
	// started and latest are the sequences of its start, and of its answer or its end.
	started, latest int64
	result          result
	failure         *eventFailure
	answer          *interruptResolved
}

func (rec *recording) witness(s *state, r record, f fact) error {
	if r.nodeID == "" {
		return nil
	}
	n := s.node(r.nodeID)
	if n == nil {
		return errDamaged
	}
	if len(rec.outcomes[n.ID]) == n.ordinal {
		rec.outcomes[n.ID] = append(rec.outcomes[n.ID], &recorded{})
	}
	outcome := rec.outcomes[n.ID][n.ordinal]
	switch f := f.(type) {
	case *nodeStarted:
		*outcome = recorded{started: s.lastSequence + 1, result: result{variables: expr.Values{}}}
	case *variableChanged:
		outcome.result.variables[f.Name] = f.value()
	case *interruptResolved:
		outcome.answer, outcome.latest = f, s.lastSequence+1
	case *nodeCompleted:
		outcome.sequence, outcome.latest = s.lastSequence+1, s.lastSequence+1
		outcome.result.outputs, outcome.result.passedRestricted = f.Outputs.unmasked(f.Private.Hidden), f.Private.PassedRestricted
	case *nodeFailed:
		outcome.sequence, outcome.latest = s.lastSequence+1, s.lastSequence+1
		outcome.failure, outcome.result.passedRestricted = &f.Error, f.Private.PassedRestricted
	}
	return nil
}

// recall returns the source's execution of a node with the given ordinal, which is empty if there was none.
func (r *run) recall(n *node, ordinal int) *recorded {
	if r.source == nil {
		rec := &recording{outcomes: map[string][]*recorded{}}
		source, err := r.work.engine.replayLog(r.work.ctx, r.header.Fork.Source, rec.witness)
		if err == nil {
			rec.bytes = source.logBytes
		} else if !fault.Is(err, fault.NotFound) && !r.work.check(err) {
			return &recorded{}
		}
		r.source = rec
	}
	if outcomes := r.source.outcomes[n.ID]; ordinal < len(outcomes) {
		return outcomes[ordinal]
	}
	return &recorded{}
}

var sourceMissing = failure(fault.ReplaySourceMissing, "the source run recorded no outcome for this execution, and a replay makes none")

// awaitRecall leaves a side-effecting node started until its turn comes, which
// is at once if nothing happened in the source between its start and its end.
func (r *run) awaitRecall(n *node) {
	if outcome := r.recall(n, n.ordinal); outcome.sequence == outcome.started+1 {
		r.recallNode(n)
	}
}

// nextToRecall returns the active node of a replay that ended first in the source,
// so that parallel branches finish in the same order. It returns nil if that node
// is asleep, since a sleep is waited out again.
func (r *run) nextToRecall() *node {
	if !r.isReplay() {
		return nil
	}
	turn := func(n *node) int64 {
		if latest := r.recall(n, n.ordinal).latest; latest != 0 {
			return latest
		}
		if n.phase == sleeping {
			return never
		}
		// A node with no outcome fails, after all that have one.
		return never - 1
	}
	if n := slices.MinFunc(r.active, func(a, b *node) int { return cmp.Compare(turn(a), turn(b)) }); n.phase != sleeping {
		return n
	}
	return nil
}

// recallNode resolves a gate, or ends a side-effecting node, as in the source.
func (r *run) recallNode(n *node) {
	switch outcome := r.recall(n, n.ordinal); {
	case n.phase == recalling && outcome.answer != nil:
		r.emitResolved(n, outcome.answer.Resolution, outcome.answer.Private.Outputs)
	case n.phase == recalling || outcome.sequence == 0:
		r.fail(n, sourceMissing, false)
	case outcome.failure != nil:
		r.fail(n, *outcome.failure, outcome.result.passedRestricted)
	default:
		r.complete(n, outcome.result)
	}
}

type replayDiverged struct {
	SourceRunID     ids.Bound `json:"sourceRunId"`
	AtSequence      int64     `json:"atSequence"`
	OriginalEventID string    `json:"originalEventId,omitempty"`
	DivergenceKind  string    `json:"divergenceKind"`
	DivergencePoint string    `json:"divergencePoint"`
}

func (*replayDiverged) kind() string        { return "replay.diverged" }
func (*replayDiverged) apply(*state, *node) {}

// compareWithSource notes when a node of a replay has just ended otherwise than
// in the source. It matches executions, not sequences, which shift with the
// retries and pauses that a replay does not repeat.
func (r *run) compareWithSource(n *node) {
	if r.work.err != nil || !r.isReplay() {
		return
	}
	source := r.header.Fork.Source
	outcome := r.recall(n, n.ordinal-1)
	diverged := &replayDiverged{SourceRunID: source, AtSequence: r.lastSequence, DivergencePoint: n.ID}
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
		diverged.OriginalEventID = eventID(source, outcome.sequence)
	}
	r.emit(n, diverged)
}
