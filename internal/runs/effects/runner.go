// Package effects makes the calls that runs ask for.
//
// Each call has a row in run_calls, written in the commit that queues it. If the
// host has a slot, the row is written leased and the call starts at once. If not,
// the row waits, at no cost, for any host to have one. The row of a host that has
// died falls due like one that waits. The run's log has the truth: a row only says
// that somebody should look.
package effects

import (
	"context"
	"errors"
	"log/slog"
	"strconv"
	"sync"
	"time"

	"github.com/wophost/wophost/internal/fair"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/keylock"
	"github.com/wophost/wophost/internal/lease"
	"github.com/wophost/wophost/internal/loop"
	"github.com/wophost/wophost/internal/runs/due"
	"github.com/wophost/wophost/internal/runs/journal"
	"github.com/wophost/wophost/internal/runs/machine"
	"github.com/wophost/wophost/internal/store"
)

// Runs is the engine, as the runner needs it. Each method that takes a row's key deletes that row.
type Runs interface {
	// BeginCall is for a row that has fallen due, and for which a slot is held.
	// It returns the attempt that it has committed, or nil if the run wants none.
	BeginCall(ctx context.Context, run ids.Bound, nodeID string, key int64, slot *Slot) (*Call, error)
	// WantsCall returns machine.ErrSuperseded if the run no longer waits for the call.
	WantsCall(ctx context.Context, call machine.Call) error
	// EndCall commits how a call ended, in a write that it has passed to Call.End.
	EndCall(ctx context.Context, call *Call, ended machine.AttemptEnded) error
}

// Options are what a Runner works with.
type Options struct {
	DB     *store.DB
	Sealer journal.Sealer
	Log    *slog.Logger
	Runs   Runs
	// Skip, if set, names tenants for whom no call is to start for now.
	Skip func(tenant string) bool
}

// Runner is safe for concurrent use.
type Runner struct {
	// Queue holds the slots.
	Queue *due.Queue

	db     *store.DB
	sealer journal.Sealer
	log    *slog.Logger
	runs   Runs
	// requests and responses count bytes.
	requests, responses *fair.Pool
	// businessKeys spares this host's calls with one key from polling for it.
	businessKeys keylock.Locks[ids.Bound]

	// open ends when shutdown has waited long enough.
	open  context.Context
	abort context.CancelFunc
	// closing refuses new calls.
	closing sync.RWMutex
	closed  bool
}

// New returns a runner. It starts calls for which it has a slot at once, and the rest while Run is running.
func New(options Options) *Runner {
	r := &Runner{db: options.DB, sealer: options.Sealer, log: options.Log, runs: options.Runs, requests: newRoom(), responses: newRoom()}
	r.open, r.abort = context.WithCancel(context.Background())
	r.Queue = due.New(due.Options{
		DB: options.DB,
		Table: lease.Table{
			Name: "run_calls", Due: "due_at", Holder: "holder", Where: "format <= " + strconv.Itoa(journal.Format),
			Returning: "id, tenant, opaque, node_id", NoSync: true,
		},
		Workers: fair.Limits{Size: HostSlots, PerTenant: TenantSlots, Headroom: true},
		Claimed: r.claimed,
		Skip:    options.Skip,
	})
	return r
}

// Run starts waiting calls and keeps the leases of those in flight, until ctx ends.
// It then gives calls in flight some time to finish.
func (r *Runner) Run(ctx context.Context, grace time.Duration) {
	var renewing sync.WaitGroup
	renewing.Go(func() { loop.Run(r.open, r.log, "call leases", nil, r.Queue.Leases.Renew) })
	loop.Run(ctx, r.log, "waiting calls", r.Queue.Wake, loop.After(r.Queue.Leases.Recover, r.Queue.Pass))
	r.Close(grace)
	renewing.Wait()
}

// Close refuses new calls, and cuts short those that outlast the grace.
func (r *Runner) Close(grace time.Duration) {
	r.closing.Lock()
	r.closed = true
	r.closing.Unlock()
	deadline := time.AfterFunc(grace, r.abort)
	r.Queue.Wait()
	deadline.Stop()
	r.abort()
}

// Lease adds to w the row of a call that this host is about to make, and returns its key.
func (r *Runner) Lease(w *store.Write, run ids.Bound, nodeID string) int64 {
	return r.insert(w, run, nodeID, r.Queue.Leases.Until(), r.Queue.Leases.Holder())
}

// Enqueue adds to w the row of a call that must wait for a slot.
func (r *Runner) Enqueue(w *store.Write, run ids.Bound, nodeID string) {
	now := r.db.Now().UnixMilli()
	r.insert(w, run, nodeID, now, 0)
	w.AfterCommit(func() { r.Queue.Expect(now) })
}

func (r *Runner) insert(w *store.Write, run ids.Bound, nodeID string, dueAt, holder int64) int64 {
	key := r.db.NewKey()
	w.Insert(`INSERT INTO run_calls (id, tenant, opaque, node_id, format, due_at, holder) VALUES ($1, $2, $3, $4, $5, $6, $7)`,
		key, run.Tenant, run.Opaque, nodeID, journal.Format, dueAt, holder)
	return key
}

// Delete adds to w the removal of a call's row.
func Delete(w *store.Write, key int64) { w.Exec(`DELETE FROM run_calls WHERE id = $1`, key) }

func (r *Runner) claimed(row store.Row) (string, func(context.Context), error) {
	var key int64
	var run ids.Bound
	var nodeID string
	err := row.Scan(&key, &run.Tenant, &run.Opaque, &nodeID)
	return run.Tenant, func(ctx context.Context) {
		slot := r.newSlot(run.Tenant)
		defer slot.release()
		call, err := r.beginWithRoom(ctx, run, nodeID, key, slot)
		if err != nil && !fault.Is(err, fault.Unavailable) {
			r.log.Error("a call could not begin, and will be tried again", "run", run, "node", nodeID, "error", err)
		} else if err == nil && call != nil {
			r.attempt(call)
		}
	}, err
}

// beginWithRoom begins a claimed call once there is room for its request, and keeps nothing of that in memory meanwhile.
func (r *Runner) beginWithRoom(ctx context.Context, run ids.Bound, nodeID string, key int64, slot *Slot) (*Call, error) {
	for {
		call, err := r.runs.BeginCall(context.WithoutCancel(ctx), run, nodeID, key, slot)
		needed, mustWait := errors.AsType[noRoom](err)
		if !mustWait {
			return call, err
		}
		r.Queue.Leases.Keep(key)
		isStopping := slot.request.Await(ctx, int64(needed)) != nil
		if r.Queue.Leases.Drop(key); isStopping || r.Queue.Skips(run.Tenant) {
			// The row falls due again when its lease lapses.
			return nil, nil
		}
	}
}
