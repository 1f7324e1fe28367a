package loader

import (
	"context"
	"errors"
	"time"

	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/runs/journal"
	"github.com/wophost/wophost/internal/runs/machine"
	"github.com/wophost/wophost/internal/store"
)

// QuarantineMessage is what a caller is told of a run whose log cannot be folded.
const QuarantineMessage = "this run is in quarantine because the host cannot read its log; the host's log has the cause, and the run can only be cancelled"

// IsQuarantined reports whether an error is that of a run whose log cannot be folded.
func IsQuarantined(err error) bool { return errors.Is(err, journal.ErrDamaged) }

var errMarked = errors.New("the run is in quarantine already")

// explain turns an error of the journal into what a caller is told. It puts a
// damaged run in quarantine, which also stops its timer.
func (l *Loader) explain(ctx context.Context, id ids.Bound, cause error) error {
	if errors.Is(cause, journal.ErrNewer) {
		return &fault.Error{
			Code: fault.Unavailable, RetryAfter: time.Second, Cause: cause,
			Message: "a later release of wophost has written to this run; try again, to reach a host that has been upgraded",
		}
	}
	if !IsQuarantined(cause) {
		return cause
	}
	var w store.Write
	w.MustChange(errMarked, `UPDATE runs SET quarantined = 1, wake_at = NULL WHERE id = $1 AND (quarantined = 0 OR wake_at IS NOT NULL)`, id.Key())
	if err := l.db.Commit(ctx, &w); !errors.Is(err, errMarked) {
		l.log.Error("a run is in quarantine, because its log cannot be read", "run", id, "error", errors.Join(cause, err))
	}
	return &fault.Error{Code: fault.RunStateConflict, Message: QuarantineMessage, Cause: cause}
}

// RetryQuarantined wakes the runs in quarantine, in case this build can read them. Those that it cannot go back.
func (l *Loader) RetryQuarantined(ctx context.Context) error {
	return l.db.Exec(ctx, `UPDATE runs SET quarantined = 0, wake_at = $1
		WHERE id IN (SELECT id FROM runs WHERE quarantined = 1 AND ended_at IS NULL {skip locked})`, l.db.Now().UnixMilli())
}

// Row is what is known of a run without its log.
type Row struct {
	WorkflowID            string
	Status                machine.Status
	Version, LastSequence int64
	Format                int
	StartedAt             int64
	EndedAt               *int64
	// Parent is zero for a root, and for a child whose parent has been pruned.
	Parent ids.Bound
}

// Row reads a run's row.
func (l *Loader) Row(ctx context.Context, id ids.Bound) (row Row, err error) {
	var parent *string
	err = l.db.QueryRow(ctx, `SELECT r.workflow_id, r.status, r.version, r.last_sequence, r.format, r.started_at, r.ended_at, p.opaque
		FROM runs r LEFT JOIN runs p ON p.id = r.parent_id WHERE r.id = $1 AND r.tenant = $2 AND r.opaque = $3`, id.Key(), id.Tenant, id.Opaque).
		Scan(&row.WorkflowID, &row.Status, &row.Version, &row.LastSequence, &row.Format, &row.StartedAt, &row.EndedAt, &parent)
	if errors.Is(err, store.ErrNoRows) {
		return row, NotFound()
	}
	if parent != nil {
		row.Parent = ids.Bound{Tenant: id.Tenant, Opaque: *parent}
	}
	return row, err
}
