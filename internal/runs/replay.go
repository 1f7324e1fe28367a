package runs

import (
	"bytes"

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
	result   result
	failure  *eventFailure
	answer   *interruptResolved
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
		*outcome = recorded{result: result{variables: expr.Values{}}}
	case *variableChanged:
		outcome.result.variables[f.Name] = f.value()
	case *interruptResolved:
		outcome.answer = f
	case *nodeCompleted:
		outcome.sequence = s.lastSequence + 1
		outcome.result.outputs, outcome.result.passedRestricted = f.Outputs.unmasked(f.Private.Hidden), f.Private.PassedRestricted
	case *nodeFailed:
		outcome.sequence = s.lastSequence + 1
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

// recallOutcome ends a side-effecting node as it ended in the source.
func (r *run) recallOutcome(n *node) {
	switch outcome := r.recall(n, n.ordinal); {
	case outcome.sequence == 0:
		r.fail(n, sourceMissing, false)
	case outcome.failure != nil:
		r.fail(n, *outcome.failure, outcome.result.passedRestricted)
	default:
		r.complete(n, outcome.result)
	}
}

// recallAnswer resolves a gate as it was resolved in the source.
func (r *run) recallAnswer(n *node) {
	if answer := r.recall(n, n.ordinal).answer; answer != nil {
		r.emitResolved(n, answer.Resolution, answer.Private.Outputs)
	} else {
		r.fail(n, sourceMissing, false)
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
// order of parallel branches and with retries that a replay does not repeat.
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
