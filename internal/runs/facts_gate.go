package runs

import (
	"bytes"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/interrupt"
)

// interruptRequested is its payload as the interrupt package wrote it.
type interruptRequested struct {
	payload jsontext.Value
}

func (*interruptRequested) kind() string                   { return "interrupt.requested" }
func (*interruptRequested) apply(*state, *node)            {}
func (f *interruptRequested) MarshalJSON() ([]byte, error) { return f.payload, nil }

func (f *interruptRequested) UnmarshalJSON(payload []byte) error {
	f.payload = bytes.Clone(payload)
	return nil
}

type nodeSuspended struct {
	NodeID      string         `json:"nodeId"`
	InterruptID ids.Bound      `json:"interruptId"`
	Kind        interrupt.Kind `json:"kind"`
	Key         string         `json:"key"`
	Gate        interrupt.Gate `json:"-"`
}

func (*nodeSuspended) kind() string   { return "node.suspended" }
func (f *nodeSuspended) private() any { return &f.Gate }

func (f *nodeSuspended) apply(s *state, n *node) {
	n.visits++
	n.shown, n.gate, n.reminders = "suspended", &f.Gate, 0
	if s.isReplay() {
		s.enter(n, recalling)
	} else {
		s.enter(n, asking)
	}
}

// voted is a response that left the gate open.
type voted struct {
	Ballot interrupt.Ballot `json:"ballot"`
	// Edited is the request after an edit of its artifact.
	Edited *interrupt.Request `json:"edited,omitzero"`
}

func (*voted) kind() string { return ".voted" }

func (f *voted) apply(_ *state, n *node) {
	gate := *n.gate
	gate.Ballot = f.Ballot
	if f.Edited != nil {
		gate.Request = *f.Edited
	}
	n.gate = &gate
}

// reminded says how many of a gate's reminders are past.
type reminded struct {
	Count int `json:"count"`
}

func (*reminded) kind() string              { return ".reminded" }
func (f *reminded) apply(_ *state, n *node) { n.reminders = f.Count }

type interruptResolved struct {
	NodeID      string         `json:"nodeId"`
	InterruptID ids.Bound      `json:"interruptId"`
	Kind        interrupt.Kind `json:"kind"`
	interrupt.Resolution
	Private struct {
		Outputs expr.Values `json:"outputs,omitempty"`
	} `json:"-"`
}

func (*interruptResolved) kind() string   { return "interrupt.resolved" }
func (f *interruptResolved) private() any { return &f.Private }

func (f *interruptResolved) apply(s *state, n *node) {
	n.resolution, n.pending = f.Resolution, f.Private.Outputs
	s.passedRestricted = s.passedRestricted || f.Granted() && n.gate.Request.Policy.Restricted()
	s.enter(n, answered)
}

type nodeResumed struct {
	NodeID      string         `json:"nodeId"`
	InterruptID ids.Bound      `json:"interruptId"`
	ResumeValue jsontext.Value `json:"resumeValue,omitzero"`
}

func (*nodeResumed) kind() string            { return "node.resumed" }
func (*nodeResumed) apply(_ *state, n *node) { n.shown = "running" }
