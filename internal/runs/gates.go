package runs

import (
	"context"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/interrupt"
	"github.com/wophost/wophost/internal/runs/machine"
	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/workflow"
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
	var isLate bool
	err = e.change(ctx, request.RunID, func(c *commit, r *run) error {
		open, err := r.Gate(request.NodeID, request.InterruptID)
		if err != nil {
			return err
		}
		// The first release left such a gate open, and a full commit may end just before its withdrawal.
		if isLate = r.IsOutrun(open.NodeID); isLate {
			return c.handleAndAdvance(r, machine.Advance{})
		}
		link := func(wf *workflow.Workflow) (*workflow.Link, error) {
			return e.workflows.Link(c.ctx, request.RunID.Tenant, wf, r.BegunAt())
		}
		asking := interrupt.Run{Revise: r.Reviser(open.NodeID, r.Turn, link), MasksAnswer: r.MasksAnswer(open.NodeID)}
		asking.Events, asking.EventsDigest = r.EventsDigest()
		verdict, err := e.interrupts.Decide(c.ctx, &c.write, open, request.Actor, request.ResumeValue, asking)
		if err != nil {
			return err
		}
		if err := c.handleAndAdvance(r, machine.Vote{Verdict: verdict}); err != nil {
			return err
		}
		resolved = Resolved{RunID: r.ID(), NodeID: open.NodeID, Status: r.Status()}
		return ack.Add(&c.write, resolved)
	})
	if err == nil && isLate {
		err = gate.AlreadyResolved()
	}
	return resolved, err
}

// ReplyRequest is a reply in an approval's conversation.
type ReplyRequest struct {
	RunID, InterruptID ids.Bound
	Actor              interrupt.Actor
	Text               string
}

// Amended is the answer to a change that leaves a gate open.
type Amended struct {
	ApprovalID ids.Bound `json:"approvalId"`
	RunID      ids.Bound `json:"runId"`
}

// Reply answers a question at an open gate. Only the requester and the approvers may.
func (e *Engine) Reply(ctx context.Context, request ReplyRequest, ack store.Ack[Amended]) (Amended, error) {
	if caller := request.Actor.Principal; caller != nil {
		if err := request.RunID.Within(caller.Tenant); err != nil {
			return Amended{}, err
		}
	}
	return e.amend(ctx, request.RunID, request.InterruptID, ack, func(c *commit, open *gate.Gate) (gate.Verdict, error) {
		return e.interrupts.Reply(c.ctx, &c.write, open, request.Actor, request.Text)
	})
}

// Reassign hands an open gate to other people. It needs the scope admin.
func (e *Engine) Reassign(ctx context.Context, caller auth.Principal, runID, interruptID ids.Bound, to interrupt.Handover, ack store.Ack[Amended]) (Amended, error) {
	if err := runID.Within(caller.Tenant); err != nil {
		return Amended{}, err
	}
	return e.amend(ctx, runID, interruptID, ack, func(c *commit, open *gate.Gate) (gate.Verdict, error) {
		return e.interrupts.Reassign(c.ctx, &c.write, open, caller, to)
	})
}

func (e *Engine) amend(ctx context.Context, runID, interruptID ids.Bound, ack store.Ack[Amended], judge func(*commit, *gate.Gate) (gate.Verdict, error)) (amended Amended, err error) {
	err = e.change(ctx, runID, func(c *commit, r *run) error {
		open, err := r.Gate("", interruptID)
		if err != nil {
			return err
		}
		verdict, err := judge(c, open)
		if err != nil {
			return err
		}
		if err := c.handleAndAdvance(r, machine.Vote{Verdict: verdict}); err != nil {
			return err
		}
		amended = Amended{ApprovalID: open.ID, RunID: runID}
		return ack.Add(&c.write, amended)
	})
	return amended, err
}
