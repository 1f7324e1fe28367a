package machine

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/gate/stored"
	"github.com/wophost/wophost/internal/identity"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/runs/journal"
)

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

// Remind asks the driver to remind those who have yet to answer.
type Remind struct {
	Gate *gate.Gate
}

func (OpenGate) intent()  {}
func (CloseGate) intent() {}
func (Remind) intent()    {}

// resumeValuePort is the output of a gate that holds the answer.
const resumeValuePort = "resumeValue"

// gateWait is the wait for an answer.
type gateWait struct {
	// gate is replaced, never changed, since intents and callers keep it.
	gate      *gate.Gate
	reminders int
	// replayed is a replay's gate, which asks nobody: its answer is copied from the source.
	replayed bool
}

func (w *gateWait) due() int64 {
	if w.replayed {
		return Never
	}
	if reminders := w.gate.Request.Reminders; w.reminders < len(reminders) {
		return min(w.deadline(), w.gate.RaisedAt.Add(reminders[w.reminders]).UnixMilli())
	}
	return w.deadline()
}

func (w *gateWait) deadline() int64 {
	if deadline := w.gate.Deadline(); !deadline.IsZero() {
		return deadline.UnixMilli()
	}
	return Never
}

// resume times the gate out, or sends one reminder for all that are due.
func (w *gateWait) resume(t *Turn, n *node) {
	if t.env.Now >= w.deadline() {
		t.closeGate(n, w.gate, gate.TimedOut(w.gate.Request.Kind), nil)
		return
	}
	past := 0
	for _, after := range w.gate.Request.Reminders {
		if w.gate.RaisedAt.Add(after).UnixMilli() <= t.env.Now {
			past++
		}
	}
	t.intend(Remind{Gate: w.gate})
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

// ask raises an interrupt. A replay logs it and tells nobody.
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
	raised := gate.Gate{
		ID: t.env.Host.NewID(t.id.Tenant), RunID: t.id, WorkflowID: t.workflow.ID, NodeID: n.ID,
		Key: t.interruptKey(n), Request: request, RaisedAt: millis(t.now), HasCallback: t.header.CallbackURL != "",
		Starters: slices.Concat([]identity.Subject{t.start.Owner.Subject}, t.header.Forkers),
	}
	payload, err := raised.Payload()
	check(err)
	t.emit(n, &journal.InterruptRequested{Payload: payload})
	requested := t.Facts[len(t.Facts)-1].Event(t.id, t.lastSequence)
	t.emit(n, &journal.NodeSuspended{NodeID: n.ID, InterruptID: raised.ID, Kind: string(request.Kind), Key: raised.Key, Gate: stored.FromGate(raised)})
	if open := n.openGate(); open != nil {
		t.intend(OpenGate{Gate: open, Requested: requested})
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
	n.visits++
	n.shown = "suspended"
	s.await(n, &gateWait{gate: &raised, replayed: s.IsReplay()})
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
		outputs, err := c.Verdict.Outputs()
		if err == nil {
			t.closeGate(n, after, *c.Verdict.Resolution, outputs)
		}
		return err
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

func (t *Turn) closeGate(n *node, closed *gate.Gate, resolution gate.Resolution, outputs expr.Values) {
	if answer := outputs[resumeValuePort]; n.MaskOutputs(outputs)[resumeValuePort].IsSensitive() && !answer.IsSensitive() {
		resolution = withoutAnswer(resolution)
	}
	t.intend(CloseGate{Gate: closed, Resolution: &resolution})
	f := &journal.InterruptResolved{NodeID: n.ID, InterruptID: closed.ID, Kind: string(closed.Request.Kind), Resolution: journal.Resolution(resolution)}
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
	w := &answer{gate: n.wait.(*gateWait).gate, resolution: gate.Resolution(f.Resolution), outputs: f.Private.Outputs}
	s.passedRestricted = s.passedRestricted || w.resolution.Granted() && w.gate.Request.Policy.Restricted()
	n.action = f.Action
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
	} else {
		t.complete(n, result{outputs: w.outputs})
	}
}

func (w *answer) rejection() journal.EventFailure {
	switch {
	case w.gate.Request.Kind != gate.Approval:
		return failure(fault.InterruptExpired, "no answer came before the deadline")
	case w.resolution.Action == gate.ActionTimeout:
		return failure(fault.ApprovalRejected, "nobody approved before the deadline")
	default:
		return failure(fault.ApprovalRejected, "the approval was rejected")
	}
}
