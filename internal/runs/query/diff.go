package query

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/rawjson"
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
	return a.Kind == b.Kind && a.NodeID == b.NodeID && sameMembers(a.Payload, b.Payload, func(name string, a, b jsontext.Value) bool {
		if name != "outputs" {
			return slices.Contains(perRun, name) || sameValue(a, b)
		}
		return sameMembers(a, b, func(port string, a, b jsontext.Value) bool {
			return port == "childRunId" || port == "durationMs" || sameValue(a, b)
		})
	})
}

// sameMembers asks same about each member that is not the same bytes in both objects. One that is absent is nil.
func sameMembers(a, b jsontext.Value, same func(name string, a, b jsontext.Value) bool) bool {
	if bytes.Equal(a, b) {
		return true
	}
	right := maps.Collect(rawjson.Members(b))
	for name, member := range rawjson.Members(a) {
		if !bytes.Equal(member, right[name]) && !same(name, member, right[name]) {
			return false
		}
		delete(right, name)
	}
	for name, member := range right {
		if !same(name, nil, member) {
			return false
		}
	}
	return true
}

func sameValue(a, b jsontext.Value) bool { return a != nil && b != nil && expr.Equal(a, b) }

// changes returns the members in which two JSON objects differ.
func changes(a, b jsontext.Value) map[string]Change {
	differing := map[string]Change{}
	sameMembers(a, b, func(name string, a, b jsontext.Value) bool {
		if !sameValue(a, b) {
			differing[name] = Change{a, b}
		}
		return true
	})
	return differing
}
