package agents

import (
	"context"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/auth"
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
	first, sequence, err := s.status(ctx, caller, id, follower)
	status := first
	for err == nil && status.State == Waiting && status.openRequest() == first.openRequest() && time.Now().Before(deadline) {
		if open := status.openRequest(); open.IsZero() {
			_, err = follower.Next(ctx, sequence, min(time.Until(deadline), lookEvery))
		} else {
			_, err = s.Interrupts.Await(ctx, caller, open, interrupt.Poll{Wait: time.Until(deadline), AsksSeen: new(len(status.Approval.Asks))})
		}
		if err == nil {
			status, sequence, err = s.status(ctx, caller, id, follower)
		}
	}
	return status, err
}

func (s Status) openRequest() ids.Bound {
	if s.Approval == nil || s.Approval.Outcome != gate.Pending {
		return ids.Bound{}
	}
	return s.ApprovalID
}

// status also gives the sequence of the run's last event.
func (s *Service) status(ctx context.Context, caller auth.Principal, id ids.Bound, follower *runs.Follower) (Status, int64, error) {
	run, err := s.read(ctx, caller, id)
	if err != nil {
		return Status{}, 0, err
	}
	status := Status{RunID: id, StartedAt: run.StartedAt, EndedAt: run.CompletedAt}
	if request, err := s.latestRequest(ctx, caller, run); err == nil {
		status.Approval, status.ApprovalID = &request, request.ID
	} else if !fault.Is(err, fault.NotFound) {
		return Status{}, 0, err
	}
	if !run.Status.Terminal() {
		status.State, status.Message = describeOpen(status.Approval)
		return status, run.LastSequence, nil
	}
	if run.Status == runs.Completed {
		if status.Outputs, err = outputsOf(ctx, follower, run.LastSequence); err != nil {
			return Status{}, 0, err
		}
	}
	status.State, status.Message = describeEnd(run, status)
	return status, run.LastSequence, nil
}

// latestRequest includes the requests of the run's children.
func (s *Service) latestRequest(ctx context.Context, caller auth.Principal, run runs.Snapshot) (_ interrupt.View, err error) {
	family := []int64{run.RunID.Key()}
	if hasChildren(run) {
		if family, err = s.Runs.Family(ctx, run.RunID, maxFamily); err != nil {
			return interrupt.View{}, err
		}
	}
	return s.Interrupts.Latest(ctx, caller, family)
}

func hasChildren(run runs.Snapshot) bool { return run.Workflow != nil && len(run.Workflow.Calls) > 0 }

func outputsOf(ctx context.Context, follower *runs.Follower, lastSequence int64) (jsontext.Value, error) {
	log, err := follower.Next(ctx, lastSequence-1, 0)
	if err != nil {
		return nil, err
	}
	var completed struct {
		Payload struct {
			Outputs jsontext.Value `json:"outputs"`
		} `json:"payload"`
	}
	if len(log.Events) == 0 {
		return nil, fmt.Errorf("a completed run has no event %d", lastSequence)
	}
	err = json.Unmarshal(log.Events[0].JSON, &completed)
	return completed.Payload.Outputs, err
}
