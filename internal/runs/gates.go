package runs

import (
	"context"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/interrupt"
	"github.com/wophost/wophost/internal/runs/machine"
	"github.com/wophost/wophost/internal/store"
)

// ResolveRequest is one response to an interrupt, which is named by its id, its node or both.
type ResolveRequest struct {
	RunID       ids.Bound
	NodeID      string
	InterruptID ids.Bound
	Actor       interrupt.Actor
	ResumeValue jsontext.Value
}

// Resolved is the answer to a response that was taken, whether or not it closed the gate.
type Resolved struct {
	RunID  ids.Bound `json:"runId"`
	NodeID string    `json:"nodeId"`
	Status Status    `json:"status"`
}

// Resolve hands a response to an open interrupt. Of two that would each close
// it, one succeeds and the other gets fault.InterruptAlreadyResolved.
func (e *Engine) Resolve(ctx context.Context, request ResolveRequest, ack store.Ack[Resolved]) (resolved Resolved, err error) {
	if caller := request.Actor.Principal; caller != nil {
		if err := request.RunID.Within(caller.Tenant); err != nil {
			return resolved, err
		}
	}
	err = e.change(ctx, request.RunID, func(c *commit, r *run) error {
		open, err := r.Gate(request.NodeID, request.InterruptID)
		if err != nil {
			return err
		}
		verdict, err := e.interrupts.Decide(c.ctx, &c.write, open, request.Actor, request.ResumeValue)
		if err != nil {
			return err
		}
		if err := c.handleAndAdvance(r, machine.Vote{Verdict: verdict}); err != nil {
			return err
		}
		resolved = Resolved{RunID: r.ID(), NodeID: open.NodeID, Status: r.Status()}
		return ack.Add(&c.write, resolved)
	})
	return resolved, err
}
