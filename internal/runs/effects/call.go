package effects

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/loop"
	"github.com/wophost/wophost/internal/nodes"
	"github.com/wophost/wophost/internal/runs/machine"
	"github.com/wophost/wophost/internal/store"
)

// Call is an attempt from the commit that begins it to the one that ends it.
type Call struct {
	machine.Call
	Slot *Slot
	// keyLocked says that it has its turn at its business key on this host, and keyIsNew that its first commit also made the key's row.
	keyLocked, keyIsNew bool
	// settle, if set, adds to a write what became of the business key. It is cleared once such a write has committed.
	settle func(*store.Write)
}

// Begin adds what else a call needs to w, the write that begins its attempt.
// The call must be made if w commits, and given to Abandon if not.
func (r *Runner) Begin(w *store.Write, call machine.Call, slot *Slot) *Call {
	call.Attempt.AwaitRoom = slot.awaitResponse
	c := &Call{Call: call, Slot: slot}
	if call.Business {
		r.holdIfNew(w, c)
	}
	return c
}

// Abandon lets go of what Begin took.
func (r *Runner) Abandon(c *Call) {
	if c.keyLocked {
		c.keyLocked = false
		r.businessKeys.Unlock(c.EffectID)
	}
}

// End adds what else the call has to record to w, the write that ends its attempt.
func (c *Call) End(w *store.Write) {
	if c.settle != nil {
		c.settle(w)
		w.AfterCommit(func() { c.settle = nil })
	}
}

// Start makes a call whose attempt is durable, in a slot from TrySlot.
func (r *Runner) Start(call *Call) {
	loop.Go(func() {
		defer r.GiveBack(call.Slot)
		r.attempt(call)
	})
}

// attempt leaves a request that is on its way to finish, even if its run is cancelled: its effect cannot be recalled.
func (r *Runner) attempt(call *Call) {
	r.Queue.Leases.Keep(call.Lease)
	defer r.Queue.Leases.Drop(call.Lease)
	ctx := store.ForTenant(r.open, call.RunID.Tenant)
	ended := machine.AttemptEnded{NodeID: call.NodeID, Lease: call.Lease}
	if call.Business {
		defer r.releaseKey(ctx, call)
		ended.Outputs, ended.Err = r.performOnce(ctx, call)
	} else {
		ended.Outputs, ended.Err = perform(ctx, call.Call)
	}
	switch _, ofNode := errors.AsType[*nodes.Failure](ended.Err); {
	case ended.Err == nil:
	case ctx.Err() != nil:
		// An attempt that shutdown cut short says nothing about the effect; its lease will lapse.
		return
	case ofNode:
	case fault.Is(ended.Err, fault.Unavailable), errors.Is(ended.Err, machine.ErrSuperseded):
		ended.Lost = true
	default:
		r.log.Error("an effect could not be performed", "run", call.RunID, "node", call.NodeID, "error", ended.Err)
		ended.Err = fault.From(ended.Err)
	}
	if err := persist(ctx, func(ctx context.Context) error { return r.runs.EndCall(ctx, call, ended) }); err != nil {
		r.log.Warn("an effect's result was dropped", "run", call.RunID, "node", call.NodeID, "reason", err)
	}
}

func perform(ctx context.Context, call machine.Call) (outputs expr.Values, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the node panicked: %v", cause)
		}
	}()
	return call.Performer.Perform(ctx, call.Attempt)
}

// persist keeps trying while the store is away, until ctx ends: giving up would mean performing an effect again.
func persist(ctx context.Context, commit func(context.Context) error) error {
	for {
		err := commit(context.WithoutCancel(ctx))
		if !fault.Is(err, fault.Unavailable) || !pause(ctx) {
			return err
		}
	}
}

// pause waits before another try, and reports whether ctx outlasted the wait.
func pause(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(200 * time.Millisecond):
		return true
	}
}
