// Package query answers questions about runs: snapshots, events, lists, diffs and artifacts. It changes no run.
package query

import (
	"context"
	"errors"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/audit"
	"github.com/wophost/wophost/internal/fair"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/runs/journal"
	"github.com/wophost/wophost/internal/runs/loader"
	"github.com/wophost/wophost/internal/runs/machine"
	"github.com/wophost/wophost/internal/seal"
	"github.com/wophost/wophost/internal/stamp"
	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/workflow"
)

// Reader is safe for concurrent use.
type Reader struct {
	db     *store.DB
	key    *seal.Key
	loader *loader.Loader
	audit  *audit.Log
	// snapshots and followers' pages are shared out by their size.
	snapshots, pages *fair.Pool
	// unweighed counts the followers that are folding without a share of that.
	unweighed *fair.Pool
}

// New returns a Reader.
func New(db *store.DB, key *seal.Key, runs *loader.Loader, trail *audit.Log) *Reader {
	return &Reader{db: db, key: key, loader: runs, audit: trail, snapshots: newSnapshotRoom(), pages: newSnapshotRoom(), unweighed: newUnweighedFolds()}
}

// Get returns a run's snapshot. That of a run in quarantine is mostly empty, and its error says so.
func (q *Reader) Get(ctx context.Context, id ids.Bound) (snapshot machine.Snapshot, err error) {
	snapshot, err = q.snapshot(ctx, id)
	if loader.IsQuarantined(err) {
		return q.withoutFold(ctx, id, err)
	}
	return snapshot, err
}

// withoutFold makes a snapshot from a run's row and its first event, for a log that this host cannot fold.
func (q *Reader) withoutFold(ctx context.Context, id ids.Bound, why error) (machine.Snapshot, error) {
	row, err := q.loader.Row(ctx, id)
	if err != nil {
		return machine.Snapshot{}, err
	}
	empty := jsontext.Value("{}")
	snapshot := machine.Snapshot{
		RunID: id, WorkflowID: row.WorkflowID, Status: row.Status, Owner: journal.Owner{Tenant: id.Tenant},
		EventLogSchemaVersion: machine.EventLogSchemaVersion, EngineVersion: machine.EngineVersion,
		Inputs: empty, Variables: empty, NodeStates: empty, StartedAt: stamp.Millis(row.StartedAt),
		LastSequence: row.LastSequence, Workflow: &workflow.Workflow{ID: row.WorkflowID}, CalledBy: row.Parent,
	}
	if row.EndedAt != nil {
		snapshot.CompletedAt = stamp.Millis(*row.EndedAt)
	}
	if snapshot.Quarantined = !errors.Is(why, journal.ErrNewer); snapshot.Quarantined {
		snapshot.Error = &journal.Failure{Code: fault.Internal, Message: loader.QuarantineMessage}
	}
	if start, err := q.Start(ctx, id); err == nil {
		snapshot.Owner, snapshot.Tags = start.Owner, start.Tags
	}
	return snapshot, nil
}

// Start is the part of a run's first event that says whose it is.
type Start struct {
	Owner journal.Owner `json:"owner"`
	Tags  []string      `json:"tags"`
}

// Start reads a run's first event, without folding its log or parsing its inputs.
func (q *Reader) Start(ctx context.Context, id ids.Bound) (start Start, err error) {
	var first page
	if _, err := q.readRecords(ctx, id, -1, typicalRowBytes, &first); err != nil {
		return start, err
	}
	at := slices.IndexFunc(first.records, journal.Record.IsEvent)
	if at < 0 {
		return start, journal.ErrDamaged
	}
	err = json.Unmarshal(first.records[at].Outline(), &start)
	return start, err
}

// Ledger lists every attempt at a run's outside effects, without payloads.
type Ledger struct {
	RunID   ids.Bound        `json:"runId"`
	Effects []machine.Effect `json:"effects"`
}

// Effects returns a run's ledger.
func (q *Reader) Effects(ctx context.Context, id ids.Bound) (Ledger, error) {
	ledger := Ledger{RunID: id}
	err := q.loader.With(ctx, id, func(run *loader.Run) error {
		ledger.Effects = run.State.Ledger()
		return nil
	})
	return ledger, err
}
