package runs

import (
	"context"
	"errors"
	"slices"
	"strconv"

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
		Table:   lease.Table{Name: "runs", Due: "wake_at", Where: "format <= " + strconv.Itoa(journal.Format), Returning: "tenant, opaque, coalesce(root_id, id), status", NoSync: true},
		Workers: fair.Limits{Size: hostWakers, PerTenant: tenantWakers, Headroom: true, Assured: 1},
		Skip:    e.tenants.Suspended,
		Claimed: func(row store.Row) (string, func(context.Context), error) {
			var id ids.Bound
			var root int64
			var status Status
			err := row.Scan(&id.Tenant, &id.Opaque, &root, &status)
			return id.Tenant, func(ctx context.Context) { e.wakeFamily(ctx, root, id, status == Cancelling) }, err
		},
	})
}

func (e *Engine) runTimers(ctx context.Context) {
	setUp := func(ctx context.Context) error {
		return errors.Join(e.timers.Leases.Recover(ctx), e.loader.RetryQuarantined(ctx))
	}
	loop.Run(ctx, e.log, "run timers", e.timers.Wake, loop.After(setUp, e.timers.Pass))
	e.processors.draining.Store(true)
	e.timers.Wait()
}

// wakeFamily wakes a run, and any of its relatives that are claimed meanwhile.
func (e *Engine) wakeFamily(ctx context.Context, root int64, id ids.Bound, stopping bool) {
	if !e.waking.add(root, id) {
		return
	}
	if !stopping {
		_ = e.waking.throttle.Wait(ctx, id.Tenant) // a shutdown is dealt with below
	}
	for first := true; ; first = false {
		batch := e.waking.take(root, sliceRuns)
		if len(batch) == 0 {
			return
		}
		// A shutdown sees one batch through, and leaves the rest to wait out their leases.
		if first || ctx.Err() == nil {
			var left []ids.Bound
			left, stopping = e.wake(ctx, batch, stopping)
			e.waking.add(root, left...)
		}
	}
}

// wake lets runs of one family do whatever is due, as far as one commit goes, and
// returns those to come back to at once. Waking a run early does no harm.
// A family that is stopping does not queue behind its tenant's other heavy work.
func (e *Engine) wake(ctx context.Context, batch []ids.Bound, wasStopping bool) (left []ids.Bound, stopping bool) {
	id := batch[0]
	change := e.changeInTurn
	if wasStopping {
		change, ctx = e.changeNow, context.WithoutCancel(ctx)
	}
	err := change(ctx, id, func(c *commit, r *run) (err error) {
		left, err = c.wake(r, batch[1:])
		stopping = slices.ContainsFunc(c.runs, func(r *run) bool { return r.isHalfStopped() || r.Status() == Cancelled })
		return err
	})
	switch {
	case err == nil:
		return left, stopping
	case ctx.Err() != nil || fault.Is(err, fault.Unavailable) && !errors.Is(err, journal.ErrNewer):
	case len(batch) > 1:
		// Find out whose fault it is.
		for _, id := range batch {
			e.wake(ctx, []ids.Bound{id}, false)
		}
	case fault.Is(err, fault.Unavailable) || fault.Is(err, fault.NotFound) || loader.IsQuarantined(err):
	default:
		// The same would happen at every wake-up, so end the run where people can see it.
		e.log.Error("a run cannot go on", "run", id, "error", err)
		if err := e.changeNow(ctx, id, func(c *commit, r *run) error { return c.handle(r, machine.Abort{}) }); err != nil {
			e.log.Error("a run cannot be ended either, and will be tried again", "run", id, "error", err)
		}
	}
	return nil, false
}

func (c *commit) wake(first *run, others []ids.Bound) (left []ids.Bound, err error) {
	// The commit has no budget if it began with a run that had ended.
	mayGoOn := !first.stored.Status.Terminal()
	for r := first; ; others = others[1:] {
		// Its tenant may have been suspended while it waited for a processor.
		if r.woken = true; !c.engine.tenants.Suspended(c.tenant) {
			c.move(r)
		}
		if err := c.advance(); err != nil {
			return nil, err
		}
		if len(others) == 0 || !mayGoOn || c.SliceIsFull() {
			break
		}
		if r, err = c.load(others[0]); err == nil {
			err = c.followAncestors(r)
		}
		if err != nil {
			return nil, err
		}
	}
	left = slices.Clone(others)
	for _, r := range c.runs {
		switch {
		case len(r.Facts) == 0:
		case r.Ended():
			left = slices.DeleteFunc(left, func(id ids.Bound) bool { return id == r.ID() })
			if r.hasFamily() {
				c.write.AfterCommit(func() { c.engine.waking.drop(r.Root(), r.ID()) })
			}
		case r.isHalfStopped() && r.WakeAt() <= c.env.Now:
			// A cascade goes straight on, without waiting to be claimed again.
			left = append(left, r.ID())
		}
	}
	return left, nil
}
