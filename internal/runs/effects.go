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
		switch {
		case !q.run.MayBegin(q.nodeID):
		// Only cleanup gets here for a suspended tenant, and it waits like any other call.
		case !c.engine.tenants.Suspended(c.tenant) && runner.TrySlot(c.tenant):
			call, err := c.beginAttempt(q.run, q.nodeID)
			if err != nil {
				runner.Queue.Done(c.tenant)
				return err
			}
			c.calls = append(c.calls, call)
		default:
			runner.Enqueue(&c.write, q.run.ID(), q.nodeID)
		}
	}
	return nil
}

func (c *commit) beginAttempt(r *run, nodeID string) (*effects.Call, error) {
	intents, err := r.Handle(machine.BeginAttempt{NodeID: nodeID, Lease: c.engine.effects.Lease(&c.write, r.ID(), nodeID)})
	if err != nil {
		return nil, err
	}
	call := intents[0].(machine.Call)
	call.Attempt.Traceparent = c.engine.tracing.nodeTraceparent(r, nodeID)
	return c.engine.effects.Begin(&c.write, call), nil
}

// calls is the engine as effects.Runs.
type calls struct{ *Engine }

func (e calls) BeginCall(ctx context.Context, id ids.Bound, nodeID string, key int64) (call *effects.Call, err error) {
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
		call, err = c.beginAttempt(r, nodeID)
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
