package agents

import (
	"context"
	"time"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/fair"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/interrupt"
	"github.com/wophost/wophost/internal/runs"
)

const (
	// lookEvery is for the gates of child runs, which add nothing to their parent's log.
	lookEvery = 2 * time.Second
	// maxFamily bounds the search for those gates.
	maxFamily = 1000
)

// Get gives a call's status. If it is Waiting, Get first waits up to wait for
// the run to end, or for a request to open, close or get a question.
func (s *Service) Get(ctx context.Context, caller auth.Principal, id ids.Bound, wait time.Duration) (Status, error) {
	follower := s.Runs.Follow(id)
	defer follower.Close()
	deadline := time.Now().Add(wait)
	first, err := s.status(ctx, caller, id)
	status := first
	for err == nil && status.State == Waiting && status.openRequest() == first.openRequest() && time.Now().Before(deadline) {
		left := time.Until(deadline)
		untilLook := left
		if status.hasChildren {
			untilLook = min(left, lookEvery)
		}
		switch open := status.openRequest(); {
		case !open.IsZero():
			_, err = s.Interrupts.Await(ctx, caller, open, interrupt.Poll{Wait: left, AsksSeen: new(len(status.Approval.Asks))})
		case status.working:
			_, err = s.Runs.AwaitRest(ctx, id, untilLook)
		default:
			_, err = follower.Next(ctx, status.sequence, untilLook)
		}
		if err == nil {
			status, err = s.lookAgain(ctx, caller, status)
		}
	}
	return status, err
}

// lookAgain takes the tenant's turn at a processor for a run with children, while tenants
// compete. Thousands of holds may each search a large family, again and again.
func (s *Service) lookAgain(ctx context.Context, caller auth.Principal, before Status) (Status, error) {
	if before.hasChildren && s.DB.Contended() {
		work := fair.Computation{Tenant: caller.Tenant}
		if err := work.AwaitTurn(ctx); err != nil {
			return before, err
		}
		defer work.Rest()
	}
	return s.status(ctx, caller, before.RunID)
}

// AwaitRest is to a call what Prefer: wait is to a run. It gives the status once the run waits
// for someone or has ended, or wait has passed. The call stands, so a failure gives the status from before.
func (s *Service) AwaitRest(ctx context.Context, caller auth.Principal, before Status, wait time.Duration) Status {
	if !before.working {
		return before
	}
	if _, err := s.Runs.AwaitRest(ctx, before.RunID, wait); err != nil {
		return before
	}
	after, err := s.status(ctx, caller, before.RunID)
	if err != nil {
		return before
	}
	return after
}

func (s Status) openRequest() ids.Bound {
	if s.Approval == nil || s.Approval.Outcome != gate.Pending {
		return ids.Bound{}
	}
	return s.ApprovalID
}

func (s *Service) status(ctx context.Context, caller auth.Principal, id ids.Bound) (Status, error) {
	if err := id.Within(caller.Tenant); err != nil {
		return Status{}, err
	}
	reading, freeRoom := context.WithCancel(ctx)
	run, err := s.Runs.Get(reading, id)
	defer func() {
		// A held call reads its run again and again. Only a result keeps its room, while it is sent.
		if !run.Status.Terminal() {
			freeRoom()
		}
	}()
	if err != nil {
		return Status{}, err
	}
	// The read has just brought the cache up to date.
	standing, err := s.Runs.Standing(ctx, id, true)
	if err != nil {
		return Status{}, err
	}
	status := Status{
		RunID: id, StartedAt: run.StartedAt, EndedAt: run.CompletedAt,
		sequence: run.LastSequence, working: !standing.AtRest || standing.Status != run.Status, hasChildren: hasChildren(run),
	}
	if request, err := s.latestRequest(ctx, caller, run); err == nil {
		status.Approval, status.ApprovalID = &request, request.ID
	} else if !fault.Is(err, fault.NotFound) {
		return Status{}, err
	}
	if !run.Status.Terminal() {
		status.State, status.Message = describeOpen(status.Approval)
		return status, nil
	}
	status.Outputs = standing.Outputs
	status.State, status.Message = describeEnd(run, status)
	return status, nil
}

// latestRequest includes the requests of the run's children.
func (s *Service) latestRequest(ctx context.Context, caller auth.Principal, run runs.Snapshot) (_ interrupt.View, err error) {
	family := []int64{run.RunID.Key()}
	if hasChildren(run) {
		if family, err = s.Runs.Family(ctx, run.RunID, maxFamily); err != nil {
			return interrupt.View{}, err
		}
	}
	var passOver gate.Outcome
	if run.Status == runs.Completed {
		// It had no need of a request that it withdrew.
		passOver = gate.Cancelled
	}
	return s.Interrupts.Latest(ctx, caller, family, passOver)
}

func hasChildren(run runs.Snapshot) bool { return run.Workflow != nil && len(run.Workflow.Calls) > 0 }
