package runs

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/interrupt"
	"github.com/wophost/wophost/internal/store"
)

// resumeValuePort is the output of a gate that holds the answer.
const resumeValuePort = "resumeValue"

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
	err = e.command(ctx, request.RunID, func(r *run) error {
		n, err := r.openGate(request)
		if err != nil {
			return err
		}
		w := r.work
		verdict, err := e.interrupts.Decide(ctx, &w.write, n.gate, request.Actor, request.ResumeValue)
		if err != nil {
			return err
		}
		r.takeVerdict(n, verdict)
		if err := w.settle(); err != nil {
			return err
		}
		resolved = Resolved{RunID: r.id, NodeID: n.ID, Status: r.status()}
		return ack.Add(&w.write, resolved)
	})
	return resolved, err
}

func (r *run) openGate(request ResolveRequest) (*node, error) {
	if request.NodeID != "" {
		n := r.node(request.NodeID)
		if n == nil {
			return nil, fault.New(fault.NotFound, "the run has no such node")
		}
		if n.visits == 0 && !r.ended() {
			return nil, fault.New(fault.NotFound, "this node has raised no interrupt")
		}
	}
	for _, n := range r.active {
		if n.phase == asking && (request.NodeID == "" || request.NodeID == n.ID) &&
			(request.InterruptID.IsZero() || request.InterruptID == n.gate.ID) {
			return n, nil
		}
	}
	return nil, interrupt.AlreadyResolved()
}

func gateDeadline(gate *interrupt.Gate) int64 {
	if deadline := gate.Deadline(); !deadline.IsZero() {
		return deadline.UnixMilli()
	}
	return never
}

func (r *run) takeVerdict(n *node, verdict interrupt.Verdict) {
	switch {
	case verdict.Resolution != nil:
		if outputs, err := verdict.Outputs(); r.work.check(err) {
			r.closeGate(n, verdict.Gate, *verdict.Resolution, outputs)
		}
	case verdict.Gate != nil:
		vote := &voted{Ballot: verdict.Gate.Ballot}
		if verdict.Gate.Revision != n.gate.Revision {
			vote.Edited = &verdict.Gate.Request
		}
		r.emit(n, vote)
	}
}

func (r *run) closeGate(n *node, gate *interrupt.Gate, resolution interrupt.Resolution, outputs expr.Values) {
	if answer := outputs[resumeValuePort]; n.MaskOutputs(outputs)[resumeValuePort].IsSensitive() && !answer.IsSensitive() {
		resolution = withoutAnswer(resolution)
	}
	r.work.engine.interrupts.Closed(&r.work.write, gate, &resolution)
	r.emitResolved(n, resolution, outputs)
}

// withoutAnswer masks what a person answered, for a node whose outputSensitivity asks for it.
func withoutAnswer(resolution interrupt.Resolution) interrupt.Resolution {
	redacted := expr.String(expr.Redacted).Real
	resolution.ResumeValue = redacted
	if resolution.EditedArtifactData != nil {
		resolution.EditedArtifactData = redacted
	}
	if resolution.RefineFeedback != nil {
		resolution.RefineFeedback = jsontext.Value(`{"scope":"whole"}`)
	}
	return resolution
}

func (r *run) emitResolved(n *node, resolution interrupt.Resolution, outputs expr.Values) {
	f := &interruptResolved{NodeID: n.ID, InterruptID: n.gate.ID, Kind: n.gate.Request.Kind, Resolution: resolution}
	f.Private.Outputs = outputs
	r.emit(n, f)
}

// takeAnswer ends the execution of a gate that has been resolved.
func (r *run) takeAnswer(n *node) {
	resolution := n.resolution
	if resolution.Rejected() {
		r.fail(n, rejection(n.gate.Request.Kind, resolution), false)
		return
	}
	if r.emit(n, &nodeResumed{NodeID: n.ID, InterruptID: n.gate.ID, ResumeValue: resolution.ResumeValue}); r.work.err != nil {
		return
	}
	if n.Loopback != nil && resolution.Action == interrupt.ActionRefine {
		r.sendBack(n)
	} else {
		r.complete(n, result{outputs: n.pending})
	}
}

func rejection(kind interrupt.Kind, resolution interrupt.Resolution) eventFailure {
	switch {
	case kind != interrupt.Approval:
		return failure(fault.InterruptExpired, "no answer came before the deadline")
	case resolution.Action == interrupt.ActionTimeout:
		return failure(fault.ApprovalRejected, "nobody approved before the deadline")
	default:
		return failure(fault.ApprovalRejected, "the approval was rejected")
	}
}

// ask raises an interrupt. A replay logs it and tells nobody.
func (r *run) ask(n *node, request interrupt.Request) {
	w := r.work
	if loop := n.Loopback; loop != nil {
		var err error
		request, err = request.InLoop(len(n.history), loop.MaxIterations, n.exhausted() && !loop.FailWhenExhausted)
		if !w.check(err) {
			return
		}
	}
	if size := len(request.Data.Real); size > maxOutputBytes {
		r.fail(n, failure(fault.PayloadTooLarge, fmt.Sprintf("the interrupt's data takes %d bytes; the limit is %d", size, maxOutputBytes)), false)
		return
	}
	gate := interrupt.Gate{
		ID: ids.New(r.id.Tenant, w.engine.db.NewKey()), RunID: r.id, WorkflowID: r.workflow.ID, NodeID: n.ID,
		Key: r.interruptKey(n), Request: request, RaisedAt: millis(r.now), HasCallback: r.header.CallbackURL != "",
		Starters: slices.Concat([]auth.Subject{r.start.Owner.Subject}, r.header.Forkers),
	}
	payload, err := gate.Payload()
	if !w.check(err) {
		return
	}
	requested := r.emit(n, &interruptRequested{payload})
	if w.err == nil && !r.isReplay() {
		w.check(w.engine.interrupts.Opened(w.ctx, &w.write, &gate, r.deliverable(requested, r.lastSequence), r.header.CallbackURL))
	}
	r.emit(n, &nodeSuspended{NodeID: n.ID, InterruptID: gate.ID, Kind: request.Kind, Key: gate.Key, Gate: gate})
}

func (s *state) interruptKey(n *node) string {
	const longest = 256
	key := fmt.Sprintf("%s:%s:%d", s.identity(), n.ID, n.visits)
	if len(key) > longest {
		return fmt.Sprintf("%x", sha256.Sum256([]byte(key)))
	}
	return key
}

// nextReminder is when the gate's next reminder is due.
func (n *node) nextReminder() int64 {
	if reminders := n.gate.Request.Reminders; n.reminders < len(reminders) {
		return n.gate.RaisedAt.Add(reminders[n.reminders]).UnixMilli()
	}
	return never
}

// tendGate times a gate out, or sends one reminder for all that are due.
func (r *run) tendGate(n *node) {
	w := r.work
	if w.now >= gateDeadline(n.gate) {
		r.closeGate(n, n.gate, interrupt.TimedOut(n.gate.Request.Kind), nil)
		return
	}
	past := 0
	for _, after := range n.gate.Request.Reminders {
		if n.gate.RaisedAt.Add(after).UnixMilli() <= w.now {
			past++
		}
	}
	if w.check(w.engine.interrupts.Remind(w.ctx, &w.write, n.gate)) {
		r.emit(n, &reminded{Count: past})
	}
}
