package schedules

import (
	"context"
	"errors"

	"github.com/wophost/wophost/internal/fair"
	"github.com/wophost/wophost/internal/lease"
	"github.com/wophost/wophost/internal/loop"
	"github.com/wophost/wophost/internal/runs/due"
	"github.com/wophost/wophost/internal/store"
)

const (
	// A tenant's workers let the runs of a busy minute share their commits.
	tenantWorkers = 32
	hostWorkers   = 128
)

func (s *Service) newQueue() *due.Queue {
	return due.New(due.Options{
		DB:      s.DB,
		Table:   lease.Table{Name: "schedules", Due: "due_at", Where: mayFire, Returning: rowColumns, NoSync: true},
		Workers: fair.Limits{Size: hostWorkers, PerTenant: tenantWorkers, Headroom: true, Assured: 1},
		Skip:    s.Tenants.Suspended,
		Claimed: func(from store.Row) (string, func(context.Context), error) {
			r, err := scanRow(from)
			return r.tenant, func(ctx context.Context) { s.fire(ctx, r) }, err
		},
	})
}

// Run fires schedules until ctx ends.
func (s *Service) Run(ctx context.Context) {
	ctx = store.ForJob(ctx, "schedules")
	setUp := func(ctx context.Context) error { return errors.Join(s.queue.Leases.Recover(ctx), s.FollowFolders(ctx)) }
	loop.Run(ctx, s.Log, "schedules", s.queue.Wake, loop.After(setUp, s.queue.Pass))
	s.queue.Wait()
}

// fire deals with a claimed row. If it cannot, the row falls due again when its lease ends.
func (s *Service) fire(ctx context.Context, r row) {
	// The caches are refreshed after the claim, so that no definition is older than its row.
	err := errors.Join(s.throttle.Wait(ctx, r.tenant), s.DB.Refresh(ctx))
	if err == nil {
		err = s.handle(ctx, r)
	}
	if err != nil && ctx.Err() == nil {
		s.Log.Warn("a schedule's tick will be tried again", "tenant", r.tenant, "workflow", r.workflowID, "trigger", r.triggerID, "error", err)
	}
	// The row's next tick may come before the queue next looks.
	s.queue.Expect(s.DB.Now().UnixMilli())
}
