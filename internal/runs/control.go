package runs

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/ids"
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

// control changes a run of the caller's tenant that has not ended.
func (e *Engine) control(ctx context.Context, caller auth.Principal, id ids.Bound, ack store.Ack[Controlled], change func(*run) (Controlled, error)) (answer Controlled, err error) {
	if err := id.Within(caller.Tenant); err != nil {
		return answer, err
	}
	err = e.command(ctx, id, func(r *run) (err error) {
		if r.ended() {
			return r.conflict(fault.RunTerminal, "the run has already ended")
		}
		if answer, err = change(r); err != nil {
			return err
		}
		answer.RunID = id
		return ack.Add(&r.work.write, answer)
	})
	return answer, err
}

func (r *run) conflict(code fault.Code, message string) error {
	return fault.New(code, message).With(fault.Details{RunStatus: string(r.status())})
}

// Cancel ends a run, its open interrupts and its children in one commit.
func (e *Engine) Cancel(ctx context.Context, caller auth.Principal, id ids.Bound, request ControlRequest, ack store.Ack[Controlled]) (Controlled, error) {
	return e.control(ctx, caller, id, ack, func(r *run) (Controlled, error) {
		r.cancelRun(runCancelled{Reason: request.Reason, CancelledBy: caller.ID})
		return Controlled{Status: Cancelled}, nil
	})
}

// Pause keeps a run from starting nodes. Its gates still take answers and time out.
func (e *Engine) Pause(ctx context.Context, caller auth.Principal, id ids.Bound, request ControlRequest, ack store.Ack[Controlled]) (Controlled, error) {
	return e.control(ctx, caller, id, ack, func(r *run) (Controlled, error) {
		if r.paused {
			return Controlled{}, r.conflict(fault.RunStateConflict, "the run is already paused")
		}
		if r.logBytes > maxLogBytes {
			return Controlled{}, fault.New(logFull.Code, logFull.Message)
		}
		pause := &runPaused{Reason: request.Reason, DrainPolicy: cmp.Or(request.DrainPolicy, DrainCurrentNode)}
		if at := slices.IndexFunc(r.active, (*node).interruptible); at >= 0 && pause.DrainPolicy == Immediate {
			pause.InterruptedNodeID, pause.InterruptedAttempt = r.active[at].ID, r.active[at].starts
		}
		r.emit(nil, pause)
		return Controlled{Status: Paused, PausedAt: stamp.Millis(r.now)}, nil
	})
}

// Resume lets a paused run go on.
func (e *Engine) Resume(ctx context.Context, caller auth.Principal, id ids.Bound, request ControlRequest, ack store.Ack[Controlled]) (Controlled, error) {
	return e.control(ctx, caller, id, ack, func(r *run) (Controlled, error) {
		if !r.paused {
			return Controlled{}, r.conflict(fault.RunStateConflict, "the run is not paused")
		}
		r.emit(nil, &runResumed{Reason: request.Reason})
		return Controlled{Status: Running, ResumedAt: stamp.Millis(r.now)}, nil
	})
}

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
			if err == nil {
				_, err = e.Cancel(ctx, caller, id, ControlRequest{Reason: request.Reason}, nil)
			}
			if results[i] = (CancelResult{RunID: text, OK: true, Status: Cancelled}); err != nil {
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
