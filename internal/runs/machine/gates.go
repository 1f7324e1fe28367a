package machine

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/gate/stored"
	"github.com/wophost/wophost/internal/identity"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/nodes"
	"github.com/wophost/wophost/internal/runs/journal"
	"github.com/wophost/wophost/internal/workflow"
)

// CheckGate asks the driver whether anyone could decide a gate. The driver answers with a RaiseGate.
type CheckGate struct {
	Gate *gate.Gate
}

// OpenGate asks the driver to store a gate and to tell people of it.
type OpenGate struct {
	Gate *gate.Gate
	// Requested is the event that announces it.
	Requested journal.Event
}

// CloseGate asks the driver to record how a gate ended. A nil Resolution is a cancel.
type CloseGate struct {
	Gate       *gate.Gate
	Resolution *gate.Resolution
}

// Remind asks the driver to send the notices that some of a gate's alarms call for.
type Remind struct {
	Gate   *gate.Gate
	Alarms []time.Duration
}

func (CheckGate) intent() {}
func (OpenGate) intent()  {}
func (CloseGate) intent() {}
func (Remind) intent()    {}

// gateWait is the wait for an answer.
type gateWait struct {
	// gate is replaced, never changed, since intents and callers keep it.
	gate *gate.Gate
	// alarms counts those of the request's Alarms that are past.
	alarms int
	// replayed is a replay's gate, which asks nobody: its answer is copied from the source.
	replayed bool
}

func (w *gateWait) due() int64 {
	if w.replayed {
		return Never
	}
	if alarms := w.gate.Request.Alarms(); w.alarms < len(alarms) {
		return min(w.deadline(), w.gate.RaisedAt.Add(alarms[w.alarms]).UnixMilli())
	}
	return w.deadline()
}

func (w *gateWait) deadline() int64 {
	if deadline := w.gate.Deadline(); !deadline.IsZero() {
		return deadline.UnixMilli()
	}
	return Never
}

// resume times the gate out, or sounds the alarms that are due, all at once.
func (w *gateWait) resume(t *Turn, n *node) {
	if t.env.Now >= w.deadline() {
		t.closeGate(n, w.gate.TimeOut())
		return
	}
	past, alarms := 0, w.gate.Request.Alarms()
	for _, after := range alarms {
		if w.gate.RaisedAt.Add(after).UnixMilli() <= t.env.Now {
			past++
		}
	}
	t.intend(Remind{Gate: w.gate, Alarms: alarms[w.alarms:past]})
	t.emit(n, &journal.Reminded{Count: past})
}

func (w *gateWait) cancel(t *Turn, _ *node) bool {
	if !w.replayed {
		t.intend(CloseGate{Gate: w.gate})
	}
	return true
}

func (w *gateWait) restartsAt(i interruption) bool { return i == fork && !w.replayed }
func (w *gateWait) onPeople() bool                 { return !w.replayed }

// openGate returns the gate at which a node takes answers, or nil.
func (n *node) openGate() *gate.Gate {
	if w, is := n.wait.(*gateWait); is && !w.replayed {
		return w.gate
	}
	return nil
}

// oldestGate returns the open gate that has waited longest, or nil.
func (s *State) oldestGate() *gate.Gate {
	for _, n := range s.active {
		if open := n.openGate(); open != nil {
			return open
		}
	}
	return nil
}

// Gate finds an open gate by its node, its id or both. With neither, it finds the oldest.
func (s *State) Gate(nodeID string, id ids.Bound) (*gate.Gate, error) {
	if nodeID != "" {
		n := s.node(nodeID)
		if n == nil {
			return nil, fault.New(fault.NotFound, "the run has no such node")
		}
		if n.visits == 0 && !s.Stopping() {
			return nil, fault.New(fault.NotFound, "this node has raised no interrupt")
		}
	}
	for _, n := range s.active {
		if open := n.openGate(); open != nil && !s.Stopping() && (nodeID == "" || nodeID == n.ID) && (id.IsZero() || id == open.ID) {
			return open, nil
		}
	}
	return nil, gate.AlreadyResolved()
}

// farOff is the longest timeout that a gate can be given. An end later than that may stand for never.
const farOff = 366 * 24 * time.Hour

// ask raises an interrupt, once the driver has seen that someone could decide it.
// A replay copies its source's answer, except in a later round of a loopback, and tells nobody.
func (t *Turn) ask(n *node, request gate.Request) {
	if loop := n.Loopback; loop != nil {
		var err error
		request, err = request.InLoop(len(n.history), loop.MaxIterations, n.exhausted() && !loop.FailWhenExhausted)
		check(err)
	}
	if size := len(request.Data.Real); size > maxOutputBytes {
		t.fail(n, failure(fault.PayloadTooLarge, fmt.Sprintf("the interrupt's data takes %d bytes; the limit is %d", size, maxOutputBytes)), false)
		return
	}
	end := n.EndTime(&expr.Shared{Scope: t})
	if left := end.Sub(millis(t.now)).Truncate(time.Millisecond); !end.IsZero() && left <= farOff && !t.IsReplay() {
		if left <= 0 {
			t.fail(n, failure(fault.Validation, "what this gate would allow was to end at "+end.Format(time.RFC3339)+", which has passed"), false)
			return
		}
		request.Timeout = min(left, cmp.Or(request.Timeout, left))
	}
	raised := gate.Gate{
		ID: t.env.Host.NewID(t.id.Tenant), RunID: t.id, WorkflowID: t.workflow.ID, NodeID: n.ID,
		Key: t.interruptKey(n), Request: request, RaisedAt: millis(t.now), HasCallback: t.header.CallbackURL != "",
		Starters: slices.Concat([]identity.Subject{t.start.Owner.Subject}, t.header.Forkers),
	}
	raised.Previous, raised.InReplay = n.lastGate, t.IsReplay() && t.isRearmed(n)
	if t.IsReplay() && !raised.InReplay {
		if source := t.recall(n, n.ordinal); source.answer == nil && source.failure != nil {
			t.fail(n, *source.failure, false)
		} else {
			t.raise(n, &raised)
		}
		return
	}
	t.prepareGate(n, &asking{gate: &raised, preview: n.Preview(t)})
}

// asking is a gate that is yet to be raised, in this commit.
type asking struct {
	gate    *gate.Gate
	preview workflow.Preview
}

// prepareGate looks at each child that is to get what the gate shows, and then at who could decide it.
func (t *Turn) prepareGate(n *node, a *asking) {
	if child := a.preview.Next(); child != "" {
		t.intend(FindChild{NodeID: n.ID, Call: nodes.Call{WorkflowID: child}, asking: a})
	} else if request := a.gate.Request; request.Policy.NamesPeople() && request.AutoApproved == "" {
		t.intend(CheckGate{Gate: a.gate})
	} else {
		t.raise(n, a.gate)
	}
}

func (t *Turn) previewChild(n *node, a *asking, child *workflow.Workflow) {
	if err := a.preview.Check(child, t); err != nil {
		t.fail(n, describe(err), false)
	} else {
		t.prepareGate(n, a)
	}
}

// RaiseGate answers a CheckGate.
type RaiseGate struct {
	Gate *gate.Gate
	// Undecidable says why nobody could decide the gate, which then fails.
	Undecidable string
}

func (c RaiseGate) run(t *Turn) error {
	if n := t.node(c.Gate.NodeID); c.Undecidable != "" {
		t.fail(n, failure(fault.Validation, c.Undecidable), false)
	} else {
		t.raise(n, c.Gate)
	}
	return nil
}

func (t *Turn) raise(n *node, raised *gate.Gate) {
	payload, err := raised.Payload()
	check(err)
	t.emit(n, &journal.InterruptRequested{Payload: payload})
	requested := t.Facts[len(t.Facts)-1].Event(t.id, t.lastSequence)
	// The event and the run say which gate it is, so its sealed part need not.
	kept := stored.FromGate(*raised)
	kept.ID, kept.Key, kept.NodeID, kept.RunID, kept.WorkflowID = ids.Bound{}, "", "", ids.Bound{}, ""
	t.emit(n, &journal.NodeSuspended{NodeID: n.ID, InterruptID: raised.ID, Kind: string(raised.Request.Kind), Key: raised.Key, Gate: kept})
	open := n.openGate()
	if open == nil {
		return
	}
	t.intend(OpenGate{Gate: open, Requested: requested})
	if open.Request.AutoApproved != "" {
		t.closeGate(n, open.ApproveByRule())
	}
}

func (s *State) interruptKey(n *node) string {
	const longest = 256
	key := fmt.Sprintf("%s:%s:%d", s.identity(), n.ID, n.visits)
	if len(key) > longest {
		return fmt.Sprintf("%x", sha256.Sum256([]byte(key)))
	}
	return key
}

func (s *State) nodeSuspended(n *node, f *journal.NodeSuspended) {
	raised, err := f.Gate.Live()
	check(err)
	raised.ID, raised.Key, raised.NodeID, raised.RunID, raised.WorkflowID = f.InterruptID, f.Key, n.ID, s.id, s.workflow.ID
	n.visits++
	n.shown, n.lastGate = "suspended", raised.ID
	s.await(n, &gateWait{gate: &raised, replayed: s.IsReplay() && !raised.InReplay})
}

// Vote brings what a response to an open gate came to, as gate.Gate.Decide counted it.
type Vote struct {
	Verdict gate.Verdict
}

func (c Vote) run(t *Turn) error {
	after := c.Verdict.Gate
	if after == nil {
		return nil
	}
	before, err := t.Gate(after.NodeID, after.ID)
	if err != nil {
		return err
	}
	n := t.node(after.NodeID)
	if c.Verdict.Resolution != nil {
		t.closeGate(n, c.Verdict)
		return nil
	}
	vote := &journal.Voted{Ballot: stored.FromBallot(after.Ballot)}
	if after.Revision != before.Revision {
		vote.Edited = new(stored.FromRequest(after.Request))
	}
	t.emit(n, vote)
	return nil
}

func (w *gateWait) voted(f *journal.Voted) {
	after := *w.gate
	after.Ballot = f.Ballot.Live()
	if f.Edited != nil {
		var err error
		after.Request, err = f.Edited.Live()
		check(err)
	}
	w.gate = &after
}

func (t *Turn) closeGate(n *node, verdict gate.Verdict) {
	closed, resolution, outputs := verdict.Gate, *verdict.Resolution, verdict.Outputs()
	if n.MaskOutputs(expr.Values{gate.OutputResumeValue: expr.Null})[gate.OutputResumeValue].IsSensitive() && verdict.ResumeValue.Real != nil {
		resolution = withoutAnswer(resolution)
		if feedback, ok := outputs[gate.OutputFeedback]; ok {
			outputs[gate.OutputFeedback] = expr.Sensitive(feedback.Real)
		}
	}
	t.intend(CloseGate{Gate: closed, Resolution: &resolution})
	f := &journal.InterruptResolved{NodeID: n.ID, InterruptID: closed.ID, Kind: string(closed.Request.Kind), Resolution: journal.Resolution(resolution)}
	// The event has the answer already, unless that is masked.
	if given := outputs[gate.OutputResumeValue]; !given.IsSensitive() && bytes.Equal(given.Real, f.ResumeValue) {
		delete(outputs, gate.OutputResumeValue)
	}
	f.Private.Outputs = outputs
	t.emit(n, f)
}

// withoutAnswer masks what a person answered, for a node whose outputSensitivity asks for it.
func withoutAnswer(resolution gate.Resolution) gate.Resolution {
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

// answer is the wait of a resolved gate for the run to move, which a pause puts off.
type answer struct {
	plainWait
	gate       *gate.Gate
	resolution gate.Resolution
	outputs    expr.Values
}

func (s *State) interruptResolved(n *node, f *journal.InterruptResolved) {
	w := &answer{gate: n.wait.(*gateWait).gate, resolution: gate.Resolution(f.Resolution), outputs: expr.Values{}}
	if f.ResumeValue != nil {
		w.outputs[gate.OutputResumeValue] = expr.Plain(f.ResumeValue)
	}
	maps.Copy(w.outputs, f.Private.Outputs)
	s.passedRestricted = s.passedRestricted || w.resolution.Granted() && w.gate.Request.Policy.Restricted()
	s.mayHoldApproval = s.mayHoldApproval || w.resolution.Granted()
	n.action, s.lastAnswered = f.Action, f.InterruptID
	if w.resolution.Rejected() && w.gate.Request.Kind == gate.Approval {
		// A resolution of format 1 has no such outputs.
		n.refusal = gate.OutputsWithoutVotes(w.resolution.Outcome())
		maps.Copy(n.refusal, w.outputs)
	}
	if w.gate.Request.Kind == gate.Approval {
		n.outcome, n.wasAutoApproved = w.resolution.Outcome(), w.resolution.Reason == gate.ReasonRule
		s.approved = s.approved || w.resolution.Granted()
	}
	s.await(n, w)
}

func (*answer) due() int64                   { return atOnce }
func (*answer) restartsAt(interruption) bool { return false }

func (w *answer) resume(t *Turn, n *node) {
	if w.resolution.Rejected() {
		t.fail(n, w.rejection(), false)
		return
	}
	t.emit(n, &journal.NodeResumed{NodeID: n.ID, InterruptID: w.gate.ID, ResumeValue: w.resolution.ResumeValue})
	if n.Loopback != nil && w.resolution.Action == gate.ActionRefine {
		t.sendBack(n, w.outputs)
	} else if variables, err := t.writeBack(n, w); err != nil {
		t.fail(n, describe(err), false)
	} else {
		t.complete(n, result{outputs: w.outputs, variables: variables})
	}
}

// writeBack returns the variables that differ from what an editable gate has just approved.
func (t *Turn) writeBack(n *node, w *answer) (expr.Values, error) {
	if len(n.Artifact) == 0 || !n.Step.Traits().Editable || !w.resolution.Granted() {
		return nil, nil
	}
	variables, err := nodes.WriteBack(t.Run(), n.Artifact, n.MaskOutputs(w.outputs)[gate.OutputArtifact])
	maps.DeleteFunc(variables, func(name string, value expr.Value) bool { return expr.Equal(value.Real, t.variables[name].Real) })
	return variables, err
}

func (w *answer) rejection() journal.EventFailure {
	if w.gate.Request.Kind != gate.Approval {
		return failure(fault.InterruptExpired, "no answer came before the deadline")
	}
	why := failure(fault.ApprovalRejected, "the approval was rejected")
	switch w.resolution.Reason {
	case gate.ReasonTimeout:
		why.Message = "nobody approved before the deadline"
	case gate.ReasonNoQuorum:
		why.Message = "everyone has voted, and too few approved"
	}
	why.Details = expr.Values{gate.OutputOutcome: expr.String(string(w.resolution.Outcome()))}.Object().Real
	return why
}

// outputsOnFailure is what a failure edge and a handler can read of a node that fails now.
func (n *node) outputsOnFailure(why journal.EventFailure) expr.Values {
	outputs := failureOutputs(why)
	if n.execution != nil && n.refusal != nil {
		maps.Copy(outputs, n.MaskOutputs(n.refusal))
	} else if n.isApproval() {
		maps.Copy(outputs, gate.OutputsWithoutVotes(gate.Failed))
	}
	return outputs
}

func (n *node) isApproval() bool { return n.Step != nil && n.Step.Traits().IsGate }
