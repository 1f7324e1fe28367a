package runs

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/interrupt"
	"github.com/wophost/wophost/internal/runs/loader"
	"github.com/wophost/wophost/internal/runs/machine"
	"github.com/wophost/wophost/internal/stamp"
)

// maxWaits bounds the reading for one answer: a list can have thousands of children.
const maxWaits = 20

// Waits says why a run has not ended.
type Waits struct {
	RunID  ids.Bound `json:"runId"`
	Status Status    `json:"status"`
	// Waits has the run's own first, then its descendants'.
	Waits     []Wait `json:"waits"`
	Truncated bool   `json:"truncated,omitzero"`
}

// Wait is one thing that a run waits for, in words for a person.
type Wait struct {
	RunID      ids.Bound        `json:"runId"`
	WorkflowID string           `json:"workflowId"`
	NodeID     string           `json:"nodeId,omitempty"`
	Kind       machine.WaitKind `json:"kind"`
	Message    string           `json:"message"`
	// Problem is set when something is wrong, and Hint says what to do about it.
	Problem    string    `json:"problem,omitempty"`
	Hint       string    `json:"hint,omitempty"`
	Until      string    `json:"until,omitempty"`
	ApprovalID ids.Bound `json:"approvalId,omitzero"`
}

// Waits follows a run down into its children. The caller must be allowed to read runs.
func (e *Engine) Waits(ctx context.Context, caller auth.Principal, id ids.Bound) (all Waits, err error) {
	if err := id.Within(caller.Tenant); err != nil {
		return all, err
	}
	all.RunID = id
	for queue, read := []ids.Bound{id}, 0; read < len(queue); read++ {
		runID := queue[read]
		run, err := e.readWaits(ctx, runID)
		if read > 0 && fault.Is(err, fault.NotFound) {
			continue // a fork may name its source's children, which may have been pruned
		} else if err != nil {
			return all, err
		}
		all.Status = cmp.Or(all.Status, run.status)
		for _, w := range run.waits {
			if len(all.Waits) == maxWaits {
				all.Truncated = true
				return all, nil
			}
			wait := describeWait(w)
			wait.RunID, wait.WorkflowID = runID, run.workflowID
			if run.quarantined {
				wait.Message = "a host that can read its log"
				wait.Problem, wait.Hint = loader.QuarantineMessage, "Find the cause in the host's log, or cancel the run."
			}
			if w.Kind == machine.ForRequest {
				if err := e.describeRequest(ctx, caller, &wait); err != nil {
					return all, err
				}
			}
			all.Waits, queue = append(all.Waits, wait), append(queue, w.Children[:min(len(w.Children), maxWaits)]...)
		}
	}
	return all, nil
}

type runWaits struct {
	workflowID  string
	status      Status
	quarantined bool
	waits       []machine.Wait
}

func (e *Engine) readWaits(ctx context.Context, id ids.Bound) (run runWaits, err error) {
	err = e.loader.With(ctx, id, func(loaded *loader.Run) error {
		run = runWaits{workflowID: loaded.State.Workflow().ID, status: loaded.State.Status(), waits: loaded.State.Waits()}
		return nil
	})
	if !loader.IsQuarantined(err) {
		return run, err
	}
	snapshot, err := e.Get(ctx, id)
	run = runWaits{workflowID: snapshot.WorkflowID, status: snapshot.Status, quarantined: snapshot.Quarantined}
	if !run.status.Terminal() {
		run.waits = []machine.Wait{{Kind: machine.ForHost}}
	}
	return run, err
}

func describeWait(w machine.Wait) Wait {
	wait := Wait{NodeID: w.NodeID, Kind: w.Kind, Until: stamp.Millis(w.Until), ApprovalID: w.Request}
	switch w.Kind {
	case machine.ForTimer:
		wait.Message = "a timer"
	case machine.ForRetry:
		wait.Message = "its next attempt"
	case machine.ForCall:
		if wait.Message = "a service's answer"; w.Unsent {
			wait.Message = "its turn to call a service"
		}
	case machine.ForResult:
		wait.Message = "the service to post its result to the resume URL"
	case machine.ForChildren:
		if wait.Message = "a child run"; len(w.Children) > 1 {
			wait.Message = fmt.Sprintf("%d child runs", len(w.Children))
		}
	case machine.ForQuota:
		wait.Message = "room to start its next child run"
		wait.Problem, wait.Hint = "the tenant is at a quota", "Finish or cancel some runs, or ask the host's operator to raise the quota."
	case machine.ForResume:
		if wait.Message = "someone to resume it"; w.ByParent {
			wait.Message = "someone to resume its parent"
		}
	case machine.ForHost:
		wait.Message = "its turn on a host"
	}
	if w.Failures > 0 && (w.Kind == machine.ForRetry || w.Kind == machine.ForCall) {
		wait.Problem = fmt.Sprintf("attempt %d failed: %s", w.Failures, w.LastError)
		wait.Hint = "Mend the service. The run tries again by itself."
	}
	if w.Cleanup {
		wait.Message += ", to clean up"
	}
	return wait
}

func (e *Engine) describeRequest(ctx context.Context, caller auth.Principal, wait *Wait) error {
	request, err := e.interrupts.Get(ctx, caller, wait.ApprovalID, 0)
	if fault.Is(err, fault.NotFound) {
		wait.Message = "an answer at its gate"
		return nil
	} else if err != nil {
		return err
	}
	wait.Until = request.Deadline
	switch from := namesInWords(request.Approvers); request.Kind {
	case gate.Approval:
		wait.Message = fmt.Sprintf("approval of %q by %s", request.Title, from)
		if request.RequiredApprovals > 1 {
			wait.Message += fmt.Sprintf(" (%d of %d so far)", request.Accepts, request.RequiredApprovals)
		}
	case gate.Clarification:
		wait.Message = fmt.Sprintf("an answer to %q from %s", request.Title, from)
	default:
		wait.Message = fmt.Sprintf("another system to answer %q", request.Title)
	}
	if wait.Problem, err = e.interrupts.WhyUndecidable(ctx, caller, request.ID); err != nil {
		return err
	}
	switch asks := request.Asks; {
	case wait.Problem != "":
		wait.Hint = "Correct the approvers' records, or reassign the request."
	case len(request.Undelivered) > 0:
		wait.Problem = fmt.Sprintf("the email to %s did not arrive", request.Undelivered[0])
		wait.Hint = "Correct the address, or redeliver the email."
	case len(asks) > 0 && asks[len(asks)-1].Action == gate.ActionAsk:
		wait.Problem = fmt.Sprintf("an approver's question has no reply: %q", asks[len(asks)-1].Comment)
		wait.Hint = "Reply to it."
	}
	return nil
}

func namesInWords(names interrupt.Names) string {
	const most = 10
	words := slices.Clone(names.People)
	for _, group := range names.Groups {
		words = append(words, "the group "+group)
	}
	for _, role := range names.Roles {
		words = append(words, "the role "+role)
	}
	if len(words) > most {
		words = append(words[:most], fmt.Sprintf("%d more", len(words)-most))
	}
	return cmp.Or(strings.Join(words, ", "), "anyone who may respond")
}
