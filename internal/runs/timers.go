package runs

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/store"
)

const (
	// pollEvery bounds how late a timer that another host set can be.
	pollEvery = time.Second
	// wakeWorkers is how many runs are woken side by side, and so share a commit.
	wakeWorkers = 128
	// slotRetry is how long an effect waits when the host has no room for it.
	slotRetry = 250 * time.Millisecond
)

// timers is the state of the loop that wakes runs.
type timers struct {
	wake chan struct{}
	// planned is when the loop will next look by itself.
	planned atomic.Int64
	busy    atomic.Int64
	// starved is set while runs are due and every worker is busy.
	starved atomic.Bool
	workers sync.WaitGroup
}

// expect tells the loop of a deadline that has just been committed.
func (t *timers) expect(at int64) {
	if at < t.planned.Load() {
		t.poke()
	}
}

func (t *timers) poke() {
	select {
	case t.wake <- struct{}{}:
	default:
	}
}

// wakeAt is when the run next has something to do by itself.
func (r *run) wakeAt() int64 {
	if r.ended() {
		return never
	}
	at := int64(never)
	if !r.paused {
		if at, _ = r.timeLimit(); r.unfinished {
			return r.work.now
		}
	}
	for _, n := range r.active {
		if n.phase == queued && !r.paused {
			at = min(at, r.work.now+slotRetry.Milliseconds())
		}
		at = min(at, r.dueAt(n))
	}
	return at
}

func (r *run) dueAt(n *node) int64 {
	switch {
	case r.work.engine.orphaned(n):
		return r.work.now
	case n.phase == asking:
		return min(gateDeadline(n.gate), n.nextReminder())
	case n.phase == sleeping, n.phase == performing, n.phase == retrying && !r.paused:
		return n.until
	default:
		return never
	}
}

// tick acts on the run's deadlines that have passed.
func (r *run) tick() {
	r.woken = true
	r.move()
	if r.ended() || !r.paused && r.endIfDoomed() {
		return
	}
	for _, n := range slices.Clone(r.active) {
		if r.work.err != nil || r.dueAt(n) > r.work.now {
			continue
		}
		switch n.phase {
		case asking:
			r.tendGate(n)
		case sleeping:
			r.complete(n, result{outputs: n.pending})
		case performing:
			r.loseAttempt(n)
		case retrying:
			r.startNode(n)
		}
	}
}

// wakeDue hands the runs that are due to workers, and says how long to rest.
func (e *Engine) wakeDue(ctx context.Context) (time.Duration, error) {
	t := &e.timers
	t.planned.Store(never)
	next, err := store.Column[int64](e.db.QueryRow(ctx, `SELECT wake_at FROM runs WHERE wake_at IS NOT NULL ORDER BY wake_at LIMIT 1`))
	if errors.Is(err, store.ErrNoRows) {
		next = never
	} else if err != nil {
		return 0, err
	}
	now := e.db.Now().UnixMilli()
	if next > now {
		next = min(next, now+pollEvery.Milliseconds())
		t.planned.Store(next)
		return time.Duration(next-now) * time.Millisecond, nil
	}
	t.starved.Store(true)
	room := wakeWorkers - t.busy.Load()
	if room == 0 {
		return pollEvery, nil
	}
	t.starved.Store(false)
	due, err := e.claimDue(ctx, now, room)
	if err != nil {
		return 0, err
	}
	for _, id := range due {
		t.busy.Add(1)
		t.workers.Go(func() {
			// A claimed run is seen through, so that a shutdown does not leave it to wait out its lease.
			e.wakeRun(context.WithoutCancel(ctx), id)
			if t.busy.Add(-1); t.starved.Load() {
				t.poke()
			}
		})
	}
	if len(due) == 0 {
		// Another host is claiming them this moment.
		return 10 * time.Millisecond, nil
	}
	return 0, nil
}

// claimDue pushes the wake-up of some due runs back by a lease. The lease only
// saves hosts from doing the same work; the compare-and-swap keeps them right.
func (e *Engine) claimDue(ctx context.Context, now, limit int64) (due []ids.Bound, err error) {
	if err := e.db.Refresh(ctx); err != nil {
		return nil, err
	}
	err = e.db.Transact(ctx, func(tx store.Tx) (err error) {
		due, err = store.Collect(ctx, tx, scanID, `UPDATE runs SET wake_at = $1
			WHERE id IN (SELECT id FROM runs WHERE wake_at <= $2 ORDER BY wake_at LIMIT $3 + 0 {skip locked})
			RETURNING tenant, opaque`, now+lease.Milliseconds(), now, limit)
		return err
	})
	return due, err
}

func scanID(row store.Row) (id ids.Bound, err error) {
	err = row.Scan(&id.Tenant, &id.Opaque)
	return id, err
}

func (e *Engine) wakeRun(ctx context.Context, id ids.Bound) {
	err := e.command(ctx, id, func(r *run) error {
		r.tick()
		return nil
	})
	if err == nil || fault.Is(err, fault.Unavailable) {
		return
	}
	// The same would happen at every wake-up, so end the run where people can see it.
	e.log.Error("a run cannot go on", "run", id, "error", err)
	err = e.command(ctx, id, func(r *run) error {
		if !r.ended() {
			r.failRun(failure(fault.Internal, "the host could not go on with this run; its log has the cause"), "")
		}
		return nil
	})
	if err != nil {
		e.log.Error("a run cannot be ended either, and will be tried again", "run", id, "error", err)
	}
}

// reclaim wakes every run that a dead process may have leased. Waking a run early does no harm.
func (e *Engine) reclaim(ctx context.Context) error {
	now := e.db.Now()
	return e.db.Exec(ctx, `UPDATE runs SET wake_at = $1 WHERE wake_at > $1 AND wake_at <= $2`, now.UnixMilli(), now.Add(lease).UnixMilli())
}
