package journal

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/gate/stored"
	"github.com/wophost/wophost/internal/identity"
	"github.com/wophost/wophost/internal/ids"
)

// InterruptRequested is its payload as package gate wrote it. Nothing reads it back.
type InterruptRequested struct {
	Payload jsontext.Value
}

func (*InterruptRequested) kind() string { return "interrupt.requested" }

// MarshalJSONTo implements json.MarshalerTo.
func (f *InterruptRequested) MarshalJSONTo(out *jsontext.Encoder) error {
	return json.MarshalEncode(out, &f.Payload)
}

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (f *InterruptRequested) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	return json.UnmarshalDecode(in, &f.Payload)
}

// NodeSuspended opens a gate.
type NodeSuspended struct {
	NodeID      string      `json:"nodeId"`
	InterruptID ids.Bound   `json:"interruptId"`
	Kind        string      `json:"kind"`
	Key         string      `json:"key"`
	Gate        stored.Gate `json:"-"`
}

func (*NodeSuspended) kind() string   { return "node.suspended" }
func (f *NodeSuspended) private() any { return &f.Gate }

// Voted is a response that left the gate open.
type Voted struct {
	Ballot stored.Ballot `json:"ballot"`
	// Edited is the request after an edit of its artifact.
	Edited *stored.Request `json:"edited,omitzero"`
}

func (*Voted) kind() string { return ".voted" }

// Reminded says how many of a gate's reminders and escalations are past.
type Reminded struct {
	Count int `json:"count"`
}

func (*Reminded) kind() string { return ".reminded" }

// Resolution is a stored gate.Resolution.
type Resolution struct {
	Action             string            `json:"action,omitempty"`
	Decision           string            `json:"decision,omitempty"`
	Reason             string            `json:"reason,omitempty"`
	ResumeValue        jsontext.Value    `json:"resumeValue,omitzero"`
	RefineFeedback     jsontext.Value    `json:"refineFeedback,omitzero"`
	EditedArtifactData jsontext.Value    `json:"editedArtifactData,omitzero"`
	ResolvedBy         *identity.Subject `json:"resolvedBy,omitzero"`
}

// InterruptResolved closes a gate.
type InterruptResolved struct {
	NodeID      string    `json:"nodeId"`
	InterruptID ids.Bound `json:"interruptId"`
	Kind        string    `json:"kind"`
	Resolution
	Private struct {
		Outputs expr.Values `json:"outputs,omitempty"`
	} `json:"-"`
}

func (*InterruptResolved) kind() string   { return "interrupt.resolved" }
func (f *InterruptResolved) private() any { return &f.Private }

// NodeResumed says that the run has taken a gate's answer.
type NodeResumed struct {
	NodeID      string         `json:"nodeId"`
	InterruptID ids.Bound      `json:"interruptId"`
	ResumeValue jsontext.Value `json:"resumeValue,omitzero"`
}

func (*NodeResumed) kind() string { return "node.resumed" }
