package runs

import (
	"bytes"
	"context"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/ids"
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

// compared is one side of a diff.
type compared struct {
	snapshot Snapshot
	events   []record
}

// Diff compares run a with run b.
func (e *Engine) Diff(ctx context.Context, a, b ids.Bound) (Diff, error) {
	var sides [2]compared
	for i, id := range []ids.Bound{a, b} {
		s, err := e.replayLog(ctx, id, func(_ *state, r record, _ fact) error {
			if r.isEvent() {
				sides[i].events = append(sides[i].events, r)
			}
			return nil
		})
		if err != nil {
			return Diff{}, err
		}
		sides[i].snapshot = s.snapshot()
	}
	left, right := sides[0].snapshot, sides[1].snapshot
	diff := Diff{A: a, B: b, Truncated: !left.Status.Terminal() || !right.Status.Terminal()}
	diff.compareEvents(sides[0].events, sides[1].events)
	if left.Status != right.Status {
		diff.StateDiff.Status = Change{expr.String(string(left.Status)).Real, expr.String(string(right.Status)).Real}
	}
	diff.StateDiff.Variables = changes(left.Variables, right.Variables)
	diff.StateDiff.NodeStates = changes(left.NodeStates, right.NodeStates)
	return diff, nil
}

func (d *Diff) compareEvents(a, b []record) {
	listed := 0
	for at := range max(len(a), len(b)) {
		entry := EventDiff{Seq: int64(at), Op: "changed"}
		switch {
		case at >= len(a):
			entry.Op = "added"
		case at >= len(b):
			entry.Op = "removed"
		case sameEvent(a[at], b[at]):
			continue
		}
		if listed > readPageBytes {
			d.Truncated = true
			return
		}
		if at < len(a) {
			entry.AEvent = a[at].event(d.A, entry.Seq).JSON
		}
		if at < len(b) {
			entry.BEvent = b[at].event(d.B, entry.Seq).JSON
		}
		if d.DivergedAtSeq == nil {
			d.DivergedAtSeq = new(entry.Seq)
		}
		listed += len(entry.AEvent) + len(entry.BEvent)
		d.EventDiffs = append(d.EventDiffs, entry)
	}
}

// perRun names the members of payloads that differ between any two runs.
var perRun = []string{
	"durationMs", "delayMs", "observed", "interruptId", "key", "childRunId", "parentRunId", "sourceRunId", "originalEventId",
}

func sameEvent(a, b record) bool {
	if a.kind != b.kind || a.nodeID != b.nodeID {
		return false
	}
	differing := changes(a.payload, b.payload)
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
			if !sameJSON(left[name], right[name]) {
				differing[name] = Change{left[name], right[name]}
			}
		}
	}
	return differing
}

// sameJSON ignores the order of members, and keeps large integers apart.
func sameJSON(a, b jsontext.Value) bool {
	if bytes.Equal(a, b) {
		return true
	}
	a, b = a.Clone(), b.Clone()
	exact := jsontext.CanonicalizeRawInts(false)
	return a.Canonicalize(exact) == nil && b.Canonicalize(exact) == nil && bytes.Equal(a, b)
}
