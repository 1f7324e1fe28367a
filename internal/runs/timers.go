package runs

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/wophost/wophost/internal/fair"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/lease"
	"github.com/wophost/wophost/internal/loop"
	"github.com/wophost/wophost/internal/runs/due"
	"github.com/wophost/wophost/internal/runs/journal"
	"github.com/wophost/wophost/internal/runs/loader"
	"github.com/wophost/wophost/internal/runs/machine"
	"github.com/wophost/wophost/internal/store"
)

// This many runs are woken side by side, and so share a sync.
const (
	hostWakers   = 256
	tenantWakers = 32
)

// newTimers leases runs by their wake_at. The lease only saves hosts from doing
// the same work; the compare-and-swap keeps them right.
func (e *Engine) newTimers() *due.Queue {
	return due.New(due.Options{
		DB:      e.db,
		Table:   lease.Table{Name: "runs", Due: "wake_at", Where: "format <= " + strconv.Itoa(journal.Format), Returning: "tenant, opaque", NoSync: true},
		Workers: fair.Limits{Size: hostWakers, PerTenant: tenantWakers, Headroom: true, Assured: 1},
		Skip:    e.tenants.Suspended,
		Claimed: func(row store.Row) (string, func(context.Context), error) {
			id, err := scanID(row)
			return id.Tenant, func(ctx context.Context) { e.wake(ctx, id) }, err
		},
	})
}

func (e *Engine) runTimers(ctx context.Context) {
	recovered := false
	loop.Run(ctx, e.log, "run timers", e.timers.Wake, func(ctx context.Context) (time.Duration, error) {
		if !recovered {
			if err := errors.Join(e.timers.Leases.Recover(ctx), e.loader.RetryQuarantined(ctx)); err != nil {
				return 0, err
			}
			recovered = true
		}
		return e.timers.Pass(ctx)
	})
	e.timers.Wait()
}

// wake lets a run do whatever is due. Waking one early does no harm.
func (e *Engine) wake(ctx context.Context, id ids.Bound) {
	// A claimed run is seen through, so that a shutdown does not leave it to wait
	// out its lease. But a shutdown cannot wait for a heavy tenant's turns.
	if !e.processors.heavy(id.Tenant) {
		ctx = context.WithoutCancel(ctx)
	}
	err := e.changeInTurn(ctx, id, func(c *commit, r *run) error {
		// Its tenant may have been suspended while it waited for a processor.
		if r.woken = true; !e.tenants.Suspended(id.Tenant) {
			c.move(r)
		}
		return nil
	})
	if err == nil || ctx.Err() != nil || fault.Is(err, fault.Unavailable) || fault.Is(err, fault.NotFound) || loader.IsQuarantined(err) {
		return
	}
	// The same would happen at every wake-up, so end the run where people can see it.
	e.log.Error("a run cannot go on", "run", id, "error", err)
	if err := e.changeNow(ctx, id, func(c *commit, r *run) error { return c.handle(r, machine.Abort{}) }); err != nil {
		e.log.Error("a run cannot be ended either, and will be tried again", "run", id, "error", err)
	}
}
