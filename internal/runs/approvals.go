package runs

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/interrupt"
	"github.com/wophost/wophost/internal/runs/journal"
	"github.com/wophost/wophost/internal/runs/loader"
	"github.com/wophost/wophost/internal/runs/machine"
	"github.com/wophost/wophost/internal/stamp"
	"github.com/wophost/wophost/internal/workflow"
)

// Approval returns one interrupt, or for a run's id the run's approvals taken together, waiting as
// interrupt.Service.Await does. A run is pending while any gate may still be reached, and is
// approved only if none that it needed was refused or cut off.
func (e *Engine) Approval(ctx context.Context, caller auth.Principal, id ids.Bound, poll interrupt.Poll) (interrupt.View, error) {
	if err := id.Within(caller.Tenant); err != nil {
		return interrupt.View{}, err
	}
	follower := e.Follow(id)
	defer follower.Close()
	for deadline := time.Now().Add(min(poll.Wait, interrupt.MaxWait)); ; poll.Wait = time.Until(deadline) {
		// The run is read first: once it has no gate ahead, its rows no longer change.
		run, runErr := e.approvalsOf(ctx, id)
		if fault.Is(runErr, fault.NotFound) {
			return e.interrupts.Await(ctx, caller, id, poll)
		}
		latest, err := e.interrupts.Get(ctx, caller, id, 0)
		switch {
		case err == nil && latest.Outcome == gate.Pending:
			if poll.Wait <= 0 {
				return latest, nil
			}
			if latest, err = e.interrupts.Await(ctx, caller, latest.ID, poll); err != nil || latest.Outcome == gate.Pending {
				return latest, err
			}
			poll.AsksSeen = nil
			continue
		case err != nil && (!fault.Is(err, fault.NotFound) || !caller.Has(auth.RunsRead)):
			return latest, err
		case runErr != nil:
			return interrupt.View{}, runErr
		case !run.ahead || run.status.Terminal():
			return e.finalApproval(ctx, caller, run, latest)
		case poll.Wait <= 0:
			return run.between(latest), nil
		}
		if _, err := follower.Next(ctx, run.lastSequence, poll.Wait); err != nil {
			return interrupt.View{}, err
		}
	}
}

// runApprovals is a run's machine.Approvals, with what else a view needs of the run.
type runApprovals struct {
	machine.Approvals
	// ahead counts the gates of children too.
	ahead                  bool
	id                     ids.Bound
	workflow               *workflow.Workflow
	status                 Status
	failure                *journal.Failure
	lastSequence, openedAt int64
}

func (e *Engine) approvalsOf(ctx context.Context, id ids.Bound) (run runApprovals, err error) {
	err = e.loader.With(ctx, id, func(loaded *loader.Run) error {
		s := loaded.State
		run = runApprovals{Approvals: s.Approvals(), id: id, workflow: s.Workflow(), status: s.Status(), failure: s.Failure(), lastSequence: s.LastSequence()}
		run.openedAt, _ = s.Times()
		return nil
	})
	if run.ahead = run.Ahead != nil; err == nil && !run.ahead {
		run.ahead, err = e.anyHasGate(ctx, id.Tenant, run.Calls)
	}
	return run, err
}

// anyHasGate reports whether one of the workflows, or one that they call, has an approval.
func (e *Engine) anyHasGate(ctx context.Context, tenant string, workflowIDs []string) (bool, error) {
	for seen := map[string]bool{}; len(workflowIDs) > 0; workflowIDs = workflowIDs[1:] {
		if seen[workflowIDs[0]] {
			continue
		}
		seen[workflowIDs[0]] = true
		wf, err := e.workflows.Get(ctx, tenant, workflowIDs[0])
		if err != nil {
			// A child that is running keeps its definition, though the workflow be deleted.
			if fault.Is(err, fault.NotFound) {
				return true, nil
			}
			return false, err
		}
		for _, n := range wf.Nodes {
			if traits := n.Step.Traits(); traits.IsGate {
				return true, nil
			} else if traits.Calls != "" {
				workflowIDs = append(workflowIDs, traits.Calls)
			}
		}
	}
	return false, nil
}

// between is the view of a run that waits at no gate of its own, and may yet reach one.
// Latest is the gate that closed last, if any has.
func (run runApprovals) between(latest interrupt.View) interrupt.View {
	view := interrupt.View{Summary: interrupt.Summary{
		ID: run.id, RunID: run.id, WorkflowID: run.workflow.ID, Kind: gate.Approval, Outcome: gate.Pending,
		RaisedAt: stamp.Millis(run.openedAt), Requester: latest.Requester, RequiredApprovals: 1,
	}, Refusal: "the run has yet to reach its next gate"}
	next := run.Ahead
	if next == nil {
		next = run.workflow.Nodes[slices.IndexFunc(run.workflow.Nodes, func(n *workflow.Node) bool { return slices.Contains(run.Calls, n.Step.Traits().Calls) })]
		view.Refusal = "the run's next gate, if it comes to one, is in a child run"
	}
	view.NodeID, view.Title = next.ID, cmp.Or(next.Name, next.ID)
	return view
}

func (e *Engine) finalApproval(ctx context.Context, caller auth.Principal, run runApprovals, latest interrupt.View) (interrupt.View, error) {
	if !latest.ID.IsZero() && slices.Contains(run.Withdrawn, latest.ID) {
		var err error
		if latest, err = e.inPlaceOfWithdrawn(ctx, caller, run, latest); err != nil {
			return latest, err
		}
	}
	switch {
	case latest.ID.IsZero() && run.failure != nil:
		return latest, fault.New(fault.NotFound, "the run failed before it reached a gate: "+run.failure.Message)
	case latest.ID.IsZero() && run.status.Terminal():
		return latest, fault.New(fault.NotFound, "the run ended without reaching a gate")
	case latest.ID.IsZero():
		return latest, fault.New(fault.NotFound, "the run has no gate left to reach")
	case !run.RefusedGate.IsZero() && run.RefusedGate != latest.ID:
		// A fork may have inherited the refusal from a source that is gone.
		if refused, err := e.interrupts.Get(ctx, caller, run.RefusedGate, 0); !fault.Is(err, fault.NotFound) {
			return refused, err
		}
		latest.Outcome = run.Refused
	case latest.Outcome != gate.Approved && latest.Outcome != gate.Edited && latest.Outcome != gate.Answered:
	case run.Refused == gate.Rejected:
		latest.Outcome = gate.Rejected
	case run.Refused != "" || run.ahead:
		latest.Outcome = gate.Cancelled
	}
	return latest, nil
}

// inPlaceOfWithdrawn gives the request that speaks for a run whose last one to close was outrun.
func (e *Engine) inPlaceOfWithdrawn(ctx context.Context, caller auth.Principal, run runApprovals, withdrawn interrupt.View) (interrupt.View, error) {
	if !run.LastAnswered.IsZero() {
		if answered, err := e.interrupts.Get(ctx, caller, run.LastAnswered, 0); !fault.Is(err, fault.NotFound) {
			return answered, err
		}
	}
	// The grant was in a child, or in a fork's source that is gone.
	if run.Granted {
		withdrawn.Outcome = gate.Approved
	}
	return withdrawn, nil
}
