package runs

import (
	"context"

	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/runs/effects"
	"github.com/wophost/wophost/internal/runs/loader"
	"github.com/wophost/wophost/internal/runs/machine"
	"github.com/wophost/wophost/internal/store"
)

type queuedCall struct {
	run    *run
	nodeID string
}

// beginCalls gives the effects that were queued a slot, or a row to wait in. It
// comes last in a commit, so that a run which fails in the same one sends nothing.
func (c *commit) beginCalls() error {
	runner := c.engine.effects
	for _, q := range c.queued {
		if !q.run.MayBegin(q.nodeID) {
			continue
		}
		var slot *effects.Slot
		// Only cleanup gets here for a suspended tenant, and it waits like any other call.
		if !c.engine.tenants.Suspended(c.tenant) {
			slot = runner.TrySlot(c.tenant, q.run.RequestBytes(q.nodeID))
		}
		if slot == nil {
			runner.Enqueue(&c.write, q.run.ID(), q.nodeID)
			continue
		}
		call, err := c.beginAttempt(q.run, q.nodeID, slot)
		if err != nil {
			runner.GiveBack(slot)
			return err
		}
		c.calls = append(c.calls, call)
	}
	return nil
}

func (c *commit) beginAttempt(r *run, nodeID string, slot *effects.Slot) (*effects.Call, error) {
	intents, err := r.Handle(machine.BeginAttempt{NodeID: nodeID, Lease: c.engine.effects.Lease(&c.write, r.ID(), nodeID)})
	if err != nil {
		return nil, err
	}
	call := intents[0].(machine.Call)
	call.Attempt.Traceparent = c.engine.tracing.nodeTraceparent(r, nodeID)
	return c.engine.effects.Begin(&c.write, call, slot), nil
}

// calls is the engine as effects.Runs.
type calls struct{ *Engine }

func (e calls) BeginCall(ctx context.Context, id ids.Bound, nodeID string, key int64, slot *effects.Slot) (call *effects.Call, err error) {
	begun := false
	abandon := func() {
		if call != nil {
			e.effects.Abandon(call)
		}
		call = nil
	}
	err = e.withRow(ctx, id, key, func(c *commit, r *run) (err error) {
		if abandon(); r.Wants(nodeID, key) {
			if err := c.handle(r, machine.AttemptEnded{NodeID: nodeID, Lease: key, Lost: true}); err != nil {
				return err
			}
		}
		// The run may be past its time limit.
		c.move(r)
		if err := c.advance(); err != nil || !r.MayBegin(nodeID) {
			return err
		}
		if err := slot.Admit(r.RequestBytes(nodeID)); err != nil {
			return err
		}
		call, err = c.beginAttempt(r, nodeID, slot)
		c.write.AfterCommit(func() { begun = true })
		return err
	})
	if !begun {
		abandon()
	}
	return call, err
}

func (e calls) WantsCall(ctx context.Context, call machine.Call) error {
	wanted := false
	err := e.changeNow(ctx, call.RunID, func(_ *commit, r *run) error {
		wanted = r.MaySend(call.NodeID, call.Lease)
		return nil
	})
	if err == nil && !wanted {
		return machine.ErrSuperseded
	}
	return err
}

func (e calls) EndCall(ctx context.Context, call *effects.Call, ended machine.AttemptEnded) error {
	superseded := false
	// The events must reach a subscription that another host added during the call.
	err := e.db.WithFreshCaches(ctx, func(ctx context.Context) error {
		return e.withRow(ctx, call.RunID, call.Lease, func(c *commit, r *run) error {
			// A payment's result is kept even if the run no longer wants it.
			call.End(&c.write)
			if superseded = !r.Wants(call.NodeID, call.Lease); superseded {
				return nil
			}
			return c.handle(r, ended)
		})
	})
	if err == nil && superseded {
		return machine.ErrSuperseded
	}
	return err
}

// withRow changes a run and deletes a call's row with it. The row of a run that is gone is just deleted.
func (e calls) withRow(ctx context.Context, id ids.Bound, key int64, do func(*commit, *run) error) error {
	err := e.changeInTurn(ctx, id, func(c *commit, r *run) error {
		effects.Delete(&c.write, key)
		return do(c, r)
	})
	switch {
	case fault.Is(err, fault.NotFound):
	case loader.IsQuarantined(err):
		// The row stays for a build that can read the run, unless the run has been cancelled.
		if row, err := e.loader.Row(ctx, id); err != nil || !row.Status.Terminal() {
			return err
		}
	default:
		return err
	}
	var w store.Write
	effects.Delete(&w, key)
	return e.db.Commit(ctx, &w)
}
