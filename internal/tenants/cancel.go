package tenants

import (
	"context"
	"errors"

	"golang.org/x/sync/errgroup"

	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/store"
)

// cancelsAtOnce is enough to share commits, and few enough to leave other tenants their turn.
const cancelsAtOnce = 32

// CancelFunc cancels a run, even a suspended tenant's. A run that has ended is no error.
type CancelFunc func(ctx context.Context, id ids.Bound) error

// Cancellation is the order to cancel the runs that a tenant had at one moment.
type Cancellation struct {
	service *Service
	tenant  string
	through int64
}

// CancelRuns orders every open run of the tenant cancelled. The hosts do it,
// since only they may change a run, and go on with it after a restart.
func (s *Service) CancelRuns(ctx context.Context, tenant string) (Cancellation, error) {
	w, err := s.change(ctx, tenant, "tenant.cancel-runs", "")
	if err != nil {
		return Cancellation{}, err
	}
	// The newest run, and not the time, since this machine's clock may be behind a host's.
	through, err := store.Column[int64](s.DB.QueryRow(ctx, `SELECT coalesce(max(id), 0) FROM runs`))
	if err != nil {
		return Cancellation{}, err
	}
	w.Exec(`UPDATE tenants SET cancel_through = $1 WHERE name = $2`, through, tenant)
	return Cancellation{s, tenant, through}, s.DB.Commit(ctx, w)
}

// Left counts the runs that have yet to end, other than those with only their cleanup left.
func (c Cancellation) Left(ctx context.Context) (int64, error) { return c.count(ctx, 0) }

// CleaningUp counts those others.
func (c Cancellation) CleaningUp(ctx context.Context) (int64, error) { return c.count(ctx, 1) }

func (c Cancellation) count(ctx context.Context, cleansUp int) (int64, error) {
	return store.Column[int64](c.service.DB.QueryRow(ctx, `SELECT count(*) FROM runs WHERE tenant = $1 AND `+isOpen+` AND id <= $2 AND cleans_up = $3`,
		c.tenant, c.through, cleansUp))
}

func (s *Service) cancelRequested(ctx context.Context, cancel CancelFunc) (failures error) {
	for tenant, c := range *s.controls.Load() {
		if c.cancelThrough != 0 {
			failures = errors.Join(failures, Cancellation{s, tenant, c.cancelThrough}.carryOut(ctx, cancel))
		}
	}
	return failures
}

// carryOut makes one pass over the open runs, and closes the order if none is left.
// A run that cannot be cancelled holds up no other. A child waits until its parent
// has ended, which would otherwise take the cancel for a failure to handle, and go on.
func (c Cancellation) carryOut(ctx context.Context, cancel CancelFunc) error {
	db, ctx := c.service.DB, store.ForTenant(ctx, c.tenant)
	var cancels errgroup.Group
	cancels.SetLimit(cancelsAtOnce)
	for _, status := range openStatuses {
		for after, more := int64(0), true; more; {
			page, err := store.Collect(ctx, db, store.Column[string], `SELECT opaque FROM runs r WHERE tenant = $1 AND status = $2 AND id > $3 AND id <= $4 AND cleans_up = 0
				AND (parent_id IS NULL OR coalesce((SELECT ended_at IS NOT NULL OR cleans_up = 1 FROM runs WHERE id = r.parent_id), TRUE))
				ORDER BY id LIMIT $5 + 0`, c.tenant, status, after, c.through, runsAtOnce)
			if err != nil {
				return errors.Join(err, cancels.Wait())
			}
			for _, opaque := range page {
				id := ids.Bound{Tenant: c.tenant, Opaque: opaque}
				cancels.Go(func() error { return cancel(ctx, id) })
				after = id.Key()
			}
			more = len(page) == runsAtOnce
		}
	}
	if err := cancels.Wait(); err != nil {
		return err
	}
	if left, err := c.Left(ctx); left > 0 || err != nil {
		return err
	}
	return db.Exec(ctx, `UPDATE tenants SET cancel_through = 0 WHERE name = $1 AND cancel_through = $2`, c.tenant, c.through)
}
