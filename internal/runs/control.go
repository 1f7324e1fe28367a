package runs

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/runs/loader"
	"github.com/wophost/wophost/internal/runs/machine"
	"github.com/wophost/wophost/internal/stamp"
	"github.com/wophost/wophost/internal/store"
)

// ControlRequest is the body of a cancel, a pause or a resume.
type ControlRequest struct {
	Reason string `json:"reason,omitempty"`
	// DrainPolicy is for a pause only.
	DrainPolicy DrainPolicy `json:"drainPolicy,omitempty"`
}

// Controlled is the answer to a cancel, a pause or a resume.
type Controlled struct {
	RunID     ids.Bound `json:"runId"`
	Status    Status    `json:"status"`
	PausedAt  string    `json:"pausedAt,omitempty"`
	ResumedAt string    `json:"resumedAt,omitempty"`
}

// control gives a command to a run of the caller's tenant.
func (e *Engine) control(ctx context.Context, caller auth.Principal, id ids.Bound, command machine.Command, ack store.Ack[Controlled]) (answer Controlled, err error) {
	if err := id.Within(caller.Tenant); err != nil {
		return answer, err
	}
	if controls := e.processors.controls; controls.TryAcquire(id.Tenant, 1) {
		defer controls.Release(id.Tenant, 1)
	}
	// What stops a run does not wait for a processor behind the work that it is to stop.
	err = e.changeNow(ctx, id, func(c *commit, r *run) error {
		if err := c.authorizeControl(r, caller, command); err != nil {
			return err
		}
		if err := c.handle(r, command); err != nil {
			return err
		}
		answer = Controlled{RunID: id}
		switch _, at := r.Times(); command.(type) {
		case machine.Pause:
			answer.Status, answer.PausedAt = Paused, stamp.Millis(at)
		case machine.Resume:
			answer.Status, answer.ResumedAt = Running, stamp.Millis(at)
		default:
			if err := c.advance(); err != nil {
				return err
			}
			answer.Status = r.Status()
		}
		return ack.Add(&c.write, answer)
	})
	return answer, err
}

func (c *commit) authorizeControl(r *run, caller auth.Principal, command machine.Command) error {
	switch command.(type) {
	case machine.Pause:
		return c.authorizePause(r, caller)
	case machine.Resume:
		return c.refuseResumeUnderPause(r)
	}
	return nil
}

// Cancel stops a run, its open interrupts and its children. Nothing more starts in any of them once
// it returns. If it owes cleanup, or has more to cancel than fits one commit, the status is Cancelling until that is done.
func (e *Engine) Cancel(ctx context.Context, caller auth.Principal, id ids.Bound, request ControlRequest, ack store.Ack[Controlled]) (Controlled, error) {
	cancel := machine.Cancel{Reason: request.Reason, By: caller.ID}
	answer, err := e.control(ctx, caller, id, cancel, ack)
	if loader.IsQuarantined(err) {
		return e.cancelQuarantined(ctx, id, cancel, ack)
	}
	return answer, err
}

// Pause keeps a run and its children from starting nodes. Its gates still take answers and time out.
func (e *Engine) Pause(ctx context.Context, caller auth.Principal, id ids.Bound, request ControlRequest, ack store.Ack[Controlled]) (Controlled, error) {
	return e.control(ctx, caller, id, machine.Pause{Reason: request.Reason, DrainPolicy: request.DrainPolicy}, ack)
}

// Resume lets a paused run go on.
func (e *Engine) Resume(ctx context.Context, caller auth.Principal, id ids.Bound, request ControlRequest, ack store.Ack[Controlled]) (Controlled, error) {
	return e.control(ctx, caller, id, machine.Resume{Reason: request.Reason}, ack)
}

// MaxBulkCancel is the most runs that one request cancels.
const MaxBulkCancel = 100

// BulkCancelRequest is the body of POST /runs:bulk-cancel.
type BulkCancelRequest struct {
	RunIDs []string `json:"runIds"`
	Reason string   `json:"reason,omitempty"`
}

// BulkCancelled has one result for each id, in the request's order.
type BulkCancelled struct {
	Results []CancelResult `json:"results"`
}

// CancelResult is what became of one id.
type CancelResult struct {
	RunID  string       `json:"runId"`
	OK     bool         `json:"ok"`
	Status Status       `json:"status,omitempty"`
	Error  *fault.Error `json:"error,omitzero"`
}

// BulkCancel cancels each run by itself. It fails as a whole only when the host
// does, and may then have cancelled some.
func (e *Engine) BulkCancel(ctx context.Context, caller auth.Principal, request BulkCancelRequest, ack store.Ack[BulkCancelled]) (BulkCancelled, error) {
	if len(request.RunIDs) > MaxBulkCancel {
		return BulkCancelled{}, fault.New(fault.Validation, fmt.Sprintf("one request cancels at most %d runs", MaxBulkCancel)).
			With(fault.Details{Field: "runIds", MaxRunIDs: MaxBulkCancel})
	}
	results := make([]CancelResult, len(request.RunIDs))
	var cancels sync.WaitGroup
	for i, text := range request.RunIDs {
		if slices.Index(request.RunIDs, text) < i {
			continue
		}
		cancels.Go(func() {
			id, err := ids.Parse(text)
			var answer Controlled
			if err == nil {
				answer, err = e.Cancel(ctx, caller, id, ControlRequest{Reason: request.Reason}, nil)
			}
			if results[i] = (CancelResult{RunID: text, OK: true, Status: answer.Status}); err != nil {
				results[i] = CancelResult{RunID: text, Error: fault.From(err)}
			}
		})
	}
	cancels.Wait()
	for i, text := range request.RunIDs {
		results[i] = results[slices.Index(request.RunIDs, text)]
		if failed := results[i].Error; failed != nil && failed.Code.Status() >= 500 {
			return BulkCancelled{}, failed
		}
	}
	return ack.Commit(ctx, e.db, &store.Write{}, BulkCancelled{Results: results})
}
