package journal

import "github.com/wophost/wophost/internal/ids"

// NodeDispatched adds a child run to those that a node waits for.
type NodeDispatched struct {
	ChildRunID      ids.Bound `json:"childRunId"`
	ChildWorkflowID string    `json:"childWorkflowId"`
	Call            ChildCall `json:"-"`
}

func (*NodeDispatched) kind() string   { return "node.dispatched" }
func (f *NodeDispatched) private() any { return &f.Call }

// ChildCall is the terms on which a node started a child.
type ChildCall struct {
	RunID           ids.Bound         `json:"runId"`
	OutputMapping   map[string]string `json:"outputMapping,omitempty"`
	AbsorbFailure   bool              `json:"absorbFailure,omitzero"`
	AbsorbRejection bool              `json:"absorbRejection,omitzero"`
	PropagateCancel bool              `json:"propagateCancel,omitzero"`
	// OnlyAsks says that the child does nothing but get an answer, and so can be withdrawn as a gate can.
	OnlyAsks bool `json:"onlyAsks,omitzero"`
	// Replaces is the child that this one retries, and whose place it takes.
	Replaces ids.Bound `json:"replaces,omitzero"`
	// Item is the child's place in the node's list, if it has one.
	Item int `json:"item,omitzero"`
}

// ChildWaits stops and starts the parent's clock along with a child's.
type ChildWaits struct {
	// RunID is absent in format 1, where a node has one child.
	RunID    ids.Bound `json:"runId,omitzero"`
	OnPeople bool      `json:"onPeople,omitzero"`
	// Approved says that an approval has been granted in the child, or below it.
	Approved bool `json:"approved,omitzero"`
}

func (*ChildWaits) kind() string { return ".child-waits" }

// ChildReleased says that a node no longer waits for one of its several children.
type ChildReleased struct {
	RunID ids.Bound `json:"runId"`
}

func (*ChildReleased) kind() string { return ".child-released" }

// ChildTold says that a child has heard of its parent's latest pause or resume.
type ChildTold struct {
	RunID ids.Bound `json:"runId"`
}

func (*ChildTold) kind() string { return ".child-told" }

// Deed is a call that has gone through, or may have.
type Deed struct {
	// Call names it in a message.
	Call string `json:"call"`
	// Keyed says that its business key would keep another run of its workflow from making it again.
	Keyed bool `json:"keyed,omitzero"`
}

// ChildActed says what a child that has ended did, itself or further down.
type ChildActed struct {
	Deed      Deed `json:"deed"`
	Completed bool `json:"completed,omitzero"`
}

func (*ChildActed) kind() string { return ".child-acted" }
