package query

import (
	"bytes"
	"cmp"
	"context"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/runs/journal"
	"github.com/wophost/wophost/internal/runs/loader"
	"github.com/wophost/wophost/internal/runs/machine"
)

// Diff compares two runs, leaving aside what differs between any two: ids and times.
type Diff struct {
	A             ids.Bound   `json:"a"`
	B             ids.Bound   `json:"b"`
	DivergedAtSeq *int64      `json:"divergedAtSeq"`
	EventDiffs    []EventDiff `json:"eventDiffs"`
	StateDiff     StateDiff   `json:"stateDiff"`
	// Truncated says that a run has not ended, or that there are more differences than are listed.
	Truncated bool `json:"truncated,omitzero"`
}

// EventDiff is one sequence at which the logs differ.
type EventDiff struct {
	Seq    int64          `json:"seq"`
	Op     string         `json:"op"`
	AEvent jsontext.Value `json:"aEvent,omitzero"`
	BEvent jsontext.Value `json:"bEvent,omitzero"`
}

// StateDiff holds the parts of the two snapshots that differ.
type StateDiff struct {
	Status     Change            `json:"status,omitzero"`
	Variables  map[string]Change `json:"variables,omitempty"`
	NodeStates map[string]Change `json:"nodeStates,omitempty"`
}

// Change is a value in each run. A side is absent where the run has none.
type Change struct {
	A jsontext.Value `json:"a,omitzero"`
	B jsontext.Value `json:"b,omitzero"`
}

// Diff compares run a with run b. It streams their events, so only the differences are held.
func (q *Reader) Diff(ctx context.Context, a, b ids.Bound) (Diff, error) {
	diff := Diff{A: a, B: b}
	lastA, lastB, err := q.compareStates(ctx, &diff)
	if err != nil {
		return Diff{}, err
	}
	return diff, q.compareEvents(ctx, &diff, lastA, lastB)
}

// compareStates returns the last sequences of the snapshots that it compared.
func (q *Reader) compareStates(ctx context.Context, d *Diff) (lastA, lastB int64, err error) {
	var sides [2]machine.Snapshot
	for i, id := range []ids.Bound{d.A, d.B} {
		if sides[i], err = q.snapshot(ctx, id); err != nil {
			return 0, 0, err
		}
	}
	left, right := sides[0], sides[1]
	d.Truncated = !left.Status.Terminal() || !right.Status.Terminal()
	if left.Status != right.Status {
		d.StateDiff.Status = Change{expr.String(string(left.Status)).Real, expr.String(string(right.Status)).Real}
	}
	d.StateDiff.Variables = changes(left.Variables, right.Variables)
	d.StateDiff.NodeStates = changes(left.NodeStates, right.NodeStates)
	return left.LastSequence, right.LastSequence, nil
}

func (q *Reader) compareEvents(ctx context.Context, d *Diff, lastA, lastB int64) error {
	// That is the differences, and a page of each log with its members decoded.
	release, err := q.loader.Reserve(ctx, d.A.Tenant, 3*readPageBytes)
	if err != nil {
		return err
	}
	defer release()
	logA, logB := q.loader.OpenPair(d.A, d.B)
	defer logA.Close()
	defer logB.Close()
	listed := 0
	for at := range max(lastA, lastB) + 1 {
		a, errA := nextEvent(ctx, logA, at <= lastA)
		b, errB := nextEvent(ctx, logB, at <= lastB)
		entry := EventDiff{Seq: at, Op: "changed"}
		switch {
		case errA != nil || errB != nil:
			return cmp.Or(errA, errB)
		case a == nil:
			entry.Op = "added"
		case b == nil:
			entry.Op = "removed"
		case sameEvent(a, b):
			continue
		}
		if listed > readPageBytes {
			d.Truncated = true
			return nil
		}
		if a != nil {
			entry.AEvent = a.Event(d.A, at).JSON
		}
		if b != nil {
			entry.BEvent = b.Event(d.B, at).JSON
		}
		if d.DivergedAtSeq == nil {
			d.DivergedAtSeq = new(at)
		}
		listed += len(entry.AEvent) + len(entry.BEvent)
		d.EventDiffs = append(d.EventDiffs, entry)
	}
	return nil
}

// nextEvent returns nil if the log is known to have no more.
func nextEvent(ctx context.Context, log *loader.Cursor, hasMore bool) (*journal.Record, error) {
	for hasMore {
		r, ok, err := log.Read(ctx)
		if !ok {
			return nil, cmp.Or(err, loader.NotFound())
		}
		if r.IsEvent() {
			return &r, nil
		}
	}
	return nil, nil
}

// perRun names the members of payloads that differ between any two runs.
var perRun = []string{
	"durationMs", "delayMs", "observed", "interruptId", "key", "childRunId", "parentRunId", "sourceRunId", "originalEventId",
}

func sameEvent(a, b *journal.Record) bool {
	if a.Kind != b.Kind || a.NodeID != b.NodeID {
		return false
	}
	differing := changes(a.Payload, b.Payload)
	for _, name := range perRun {
		delete(differing, name)
	}
	if outputs, ok := differing["outputs"]; ok {
		ports := changes(outputs.A, outputs.B)
		delete(ports, "childRunId")
		if delete(ports, "durationMs"); len(ports) == 0 {
			delete(differing, "outputs")
		}
	}
	return len(differing) == 0
}

// changes returns the members in which two JSON objects differ.
func changes(a, b jsontext.Value) map[string]Change {
	if bytes.Equal(a, b) {
		return nil
	}
	var left, right map[string]jsontext.Value
	// The host wrote both as objects.
	_, _ = json.Unmarshal(a, &left), json.Unmarshal(b, &right)
	differing := map[string]Change{}
	for _, side := range []map[string]jsontext.Value{left, right} {
		for name := range side {
			if left[name] == nil || right[name] == nil || !expr.Equal(left[name], right[name]) {
				differing[name] = Change{left[name], right[name]}
			}
		}
	}
	return differing
}
