package runs

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/nodes"
)

// Ledger lists every attempt at a run's outside effects, without payloads.
type Ledger struct {
	RunID   ids.Bound `json:"runId"`
	Effects []Effect  `json:"effects"`
}

// Effects returns a run's ledger.
func (e *Engine) Effects(ctx context.Context, id ids.Bound) (Ledger, error) {
	ledger := Ledger{RunID: id}
	err := e.withFamily(ctx, id, func(held *entry) error {
		ledger.Effects = slices.Clone(held.state.ledger)
		return nil
	})
	return ledger, err
}

// call is one attempt that this process has leased.
type call struct {
	run    ids.Bound
	nodeID string
	// row identifies the attempt within its run.
	row       int
	effect    *effectQueued
	performer nodes.Performer
	number    int
}

func (r *run) queueEffect(n *node, effect nodes.Effect) {
	if r.isReplay() {
		// A node type that forgot to declare its side effect still sends nothing.
		r.awaitRecall(n)
		return
	}
	// This is the same for every attempt of one execution, and differs on each pass of a loop.
	identity := fmt.Sprintf("execution %s %s %d %d", r.id, n.ID, n.ordinal, n.cancellations)
	if effect.BusinessKey != "" {
		identity = "business " + r.id.Tenant + " " + effect.BusinessKey
	}
	// The id is sent as the Idempotency-Key. It is keyed, because a business key may be sensitive.
	digest := r.work.engine.key.Derive("effect " + identity)
	r.emit(n, &effectQueued{
		ID:      ids.Bound{Tenant: r.id.Tenant, Opaque: hex.EncodeToString(digest[:16])},
		Request: effect.Request, Business: effect.BusinessKey != "",
	})
}

// beginAttempts leases as many queued effects as this process has room for. The rest wait on a timer.
func (r *run) beginAttempts() {
	w := r.work
	for _, n := range r.active {
		if n.phase != queued || w.err != nil {
			continue
		}
		if !w.engine.slots.acquire(r.id.Tenant) {
			return
		}
		w.calls = append(w.calls, call{
			run: r.id, nodeID: n.ID, row: len(r.ledger), effect: n.effect,
			performer: n.Step.(nodes.Performer), number: n.attempt.number + 1,
		})
		r.emit(n, &attemptBegun{Holder: w.engine.self})
	}
}

// orphaned reports whether an attempt's holder is known to be dead before its lease ends.
func (e *Engine) orphaned(n *node) bool {
	return n.phase == performing && !e.db.Shared() && n.attempt.holder != e.self
}

func (r *run) loseAttempt(n *node) {
	if r.emit(n, &attemptLost{}); n.attempt.lost >= maxLostAttempts {
		r.fail(n, failure(fault.Internal, fmt.Sprintf("the host failed during %d attempts at this node", maxLostAttempts)), false)
	}
}

var errSuperseded = errors.New("the attempt was cancelled or taken over")

// withAttempt changes the call's run, unless the call no longer holds its lease.
func (e *Engine) withAttempt(ctx context.Context, c call, change func(*run, *node)) error {
	if err := e.db.Refresh(ctx); err != nil {
		return err
	}
	return e.command(ctx, c.run, func(r *run) error {
		n := r.node(c.nodeID)
		if n.phase != performing || n.attempt.row != c.row {
			return errSuperseded
		}
		change(r, n)
		return nil
	})
}

func (e *Engine) launch(c call) {
	go func() {
		defer e.slots.release(c.run.Tenant)
		// wanted ends when the run no longer wants the result. A request that is
		// already on its way is left to finish, since its effect cannot be recalled.
		wanted, unwanted := context.WithCancel(e.slots.open)
		defer unwanted()
		defer every(renewEvery, func() {
			err := e.withAttempt(wanted, c, func(r *run, n *node) { r.emit(n, &leaseRenewed{}) })
			if errors.Is(err, errSuperseded) {
				unwanted()
			}
		})()

		var outputs expr.Values
		var err error
		if c.effect.Business {
			outputs, err = e.performOnce(wanted, c)
		} else {
			outputs, err = e.perform(c)
		}
		// An attempt that shutdown cut short says nothing about the effect; its lease will lapse.
		if err == nil || e.slots.open.Err() == nil {
			e.recordResult(c, outputs, err)
		}
	}()
}

func (e *Engine) perform(c call) (outputs expr.Values, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the node panicked: %v", cause)
		}
	}()
	return c.performer.Perform(e.slots.open, nodes.Attempt{
		Tenant: c.run.Tenant, Request: c.effect.Request, Number: c.number,
		IdempotencyKey: c.effect.ID.Opaque,
	})
}

func (e *Engine) recordResult(c call, outputs expr.Values, failed error) {
	err := e.persist(func(ctx context.Context) error {
		return e.withAttempt(ctx, c, func(r *run, n *node) {
			_, ofNode := errors.AsType[*nodes.Failure](failed)
			switch {
			case failed == nil:
				r.complete(n, result{outputs: outputs})
			case ofNode:
				r.failAttempt(n, failed)
			case fault.Is(failed, fault.Unavailable):
				// The host's own trouble uses up none of the node's retries.
				r.loseAttempt(n)
			default:
				e.log.Error("an effect could not be performed", "run", c.run, "node", c.nodeID, "error", failed)
				r.failAttempt(n, fault.From(failed))
			}
		})
	})
	if err != nil {
		e.log.Warn("an effect's result was dropped", "run", c.run, "node", c.nodeID, "reason", err)
	}
}

// persist keeps trying while the store is away: giving up would mean performing an effect again.
func (e *Engine) persist(commit func(context.Context) error) error {
	for {
		err := commit(context.WithoutCancel(e.slots.open))
		if !fault.Is(err, fault.Unavailable) || !rest(e.slots.open, retryRest) {
			return err
		}
	}
}

const retryRest = 200 * time.Millisecond

// rest waits, and reports whether ctx outlasted the wait.
func rest(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// every calls f at each interval until stop is called. It costs no goroutine before the first.
func every(interval time.Duration, f func()) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	first := time.AfterFunc(interval, func() {
		for f(); rest(ctx, interval); {
			f()
		}
	})
	return func() {
		first.Stop()
		cancel()
	}
}
