package runs

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/runs/journal"
	"github.com/wophost/wophost/internal/runs/machine"
	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/workflow"
)

// ForkRequest is the body of POST /runs/{id}:fork.
type ForkRequest struct {
	Mode    ForkMode   `json:"mode"`
	FromSeq *int64     `json:"fromSeq,omitzero"`
	Overlay RunOptions `json:"runOptionsOverlay,omitzero"`
}

// Forked is the answer to a fork.
type Forked struct {
	RunID       ids.Bound `json:"runId"`
	SourceRunID ids.Bound `json:"sourceRunId"`
	FromSeq     int64     `json:"fromSeq"`
	Mode        ForkMode  `json:"mode"`
	Status      Status    `json:"status"`
	EventsURL   string    `json:"eventsUrl"`
}

func (request ForkRequest) check() (from int64, err error) {
	given := request.Overlay
	switch {
	case request.Mode != Replay && request.Mode != Branch:
		return 0, fault.Invalid("mode", "mode is replay or branch")
	case request.Mode == Replay && (given.Configurable != nil || given.Tags != nil || given.Metadata != nil):
		return 0, fault.Invalid("runOptionsOverlay", "a replay takes no overlay; use a branch")
	case request.FromSeq == nil && request.Mode == Replay:
		return 0, nil
	case request.FromSeq == nil || *request.FromSeq < 0:
		return 0, fault.Invalid("fromSeq", "fromSeq must be the sequence, 0 or more, of the first event to run again")
	}
	return *request.FromSeq, nil
}

// Fork starts a run from the events of another that lie below a sequence.
func (e *Engine) Fork(ctx context.Context, caller auth.Principal, sourceID ids.Bound, request ForkRequest, ack store.Ack[Forked]) (answer Forked, err error) {
	if err := sourceID.Within(caller.Tenant); err != nil {
		return answer, err
	}
	from, err := request.check()
	if err != nil {
		return answer, err
	}
	source := e.loader.Open(sourceID)
	defer source.Close()
	c := e.newCommit(ctx, caller.Tenant)
	id := c.NewID(caller.Tenant)
	defer e.loader.LockNew(id)()
	err = c.finish(func() error {
		if err := cmp.Or(e.tenants.CheckActive(caller.Tenant), c.admitRun()); err != nil {
			return err
		}
		r, err := c.copyLog(id, source, from, caller, request)
		if err != nil {
			return err
		}
		// The copying is no part of the slice.
		c.begin()
		if err := c.handle(r, machine.Diverge{Source: source.State}); err != nil {
			return err
		}
		if err := c.authorizeBranch(r, source.State, caller); err != nil {
			return err
		}
		if err := c.advance(); err != nil {
			return err
		}
		created := e.created(r)
		answer = Forked{RunID: id, SourceRunID: sourceID, FromSeq: from, Mode: request.Mode, Status: created.Status, EventsURL: created.EventsURL}
		return ack.Add(&c.write, answer)
	})
	if err != nil {
		c.discardDrafts()
	}
	return answer, err
}

// overlay replaces the options in a branch's header with those that are given.
func overlay(tenant string, header *journal.Opened, wf *workflow.Workflow, given RunOptions) error {
	if given.Tags != nil {
		header.Fork.Tags = given.Tags
	}
	if given.Metadata != nil {
		header.Fork.Metadata = given.Metadata
	}
	if given.Configurable != nil {
		return configure(tenant, header, wf, given.Configurable)
	}
	return nil
}

// authorizeBranch keeps a branch from repeating what a gate let happen once,
// and from starting what a create would refuse.
func (c *commit) authorizeBranch(r *run, source *machine.State, caller auth.Principal) error {
	if r.IsReplay() {
		return nil
	}
	approved, err := c.holdsApproval(r)
	if err != nil {
		return err
	}
	if action := r.ActionAhead(); action != "" && (approved || source.IsApprovedAbove()) {
		return fault.New(fault.ForkPointInvalid, fmt.Sprintf("this branch would run %q on an approval that was given for another run; "+
			"branch from before the gate, which asks again, or retry a run that failed", action))
	}
	var carried string
	switch {
	case r.PassedRestricted():
		carried = "an approval that only certain people could give"
	default:
		switch current, err := c.engine.workflows.Startable(c.ctx, r.ID().Tenant, r.Workflow().ID); {
		case fault.Is(err, fault.Unavailable):
			return err
		case err != nil:
			carried = "a workflow that cannot now be started directly"
		case current.Hash != r.Workflow().Hash && slices.ContainsFunc(current.Nodes, mayAsk):
			carried = "an earlier definition, which may lack the approvals of the current one,"
		case len(current.Calls) > 0 && current.CheckConfigurable(r.ID().Tenant, r.Header().Configurable) != nil:
			// Only the current one knows of its children's gates.
			carried = "limits that the workflow would refuse from a starter"
		default:
			return nil
		}
	}
	if !caller.Has(auth.Admin) {
		return fault.New(fault.Forbidden, "this branch would carry "+carried+" into a new run, which needs the scope admin").
			With(fault.Details{RequiredScopes: []string{string(auth.Admin)}})
	}
	c.engine.audit.Record(&c.write, caller.Did("run.branch", r.ID().String(), fmt.Sprintf("carries %s from %s", carried, r.Header().Fork.Source)))
	return nil
}

func mayAsk(n *workflow.Node) bool {
	traits := n.Step.Traits()
	return traits.IsGate || traits.Calls != ""
}
