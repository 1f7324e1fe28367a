package journal

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/expr"
)

// NodeStarted begins an execution, or another attempt of one.
type NodeStarted struct {
	NodeID  string `json:"nodeId"`
	TypeID  string `json:"typeId"`
	Attempt int    `json:"attempt"`
}

func (*NodeStarted) kind() string { return "node.started" }

// Routing is how the conditions on a node's edges came out.
type Routing struct {
	// Unmet lists, in ascending order, the edges whose condition was false.
	Unmet []int `json:"unmet,omitempty"`
	// Broken is set when a condition could not be evaluated, which ends the run.
	Broken *EventFailure `json:"broken,omitzero"`
	// Taken lists, in ascending order, the edges whose own condition took a failed call.
	Taken []int `json:"taken,omitempty"`
}

// NodeCompleted ends an execution well.
type NodeCompleted struct {
	NodeID     string        `json:"nodeId"`
	Outputs    Masked        `json:"outputs"`
	DurationMs int64         `json:"durationMs"`
	Loopback   *LoopbackMark `json:"loopback,omitzero"`
	Private    struct {
		Routing
		Hidden expr.Values `json:"hidden,omitempty"`
		// FailedCall is set, with Taken, for a call that failed. For all other edges it is
		// a failure, except the Alternatives, which are skipped as by any false condition.
		FailedCall   *EventFailure `json:"failedCall,omitzero"`
		Alternatives []int         `json:"alternatives,omitempty"`
		// PassedRestricted says that the node's child run passed a restricted gate.
		PassedRestricted bool `json:"passedRestricted,omitzero"`
	} `json:"-"`
}

func (*NodeCompleted) kind() string   { return "node.completed" }
func (f *NodeCompleted) private() any { return &f.Private }

// LoopbackMark, on a gate's node.completed, says that a refine sent the run back.
type LoopbackMark struct {
	EdgeID       string   `json:"edgeId"`
	TargetNodeID string   `json:"targetNodeId"`
	Round        int      `json:"round"`
	Rearmed      []string `json:"rearmed"`
}

// NodeFailed ends an execution that has no retry left.
type NodeFailed struct {
	NodeID   string       `json:"nodeId"`
	Error    EventFailure `json:"error"`
	Attempts int          `json:"attempts"`
	Private  struct {
		Routing
		PassedRestricted bool `json:"passedRestricted,omitzero"`
	} `json:"-"`
}

func (*NodeFailed) kind() string   { return "node.failed" }
func (f *NodeFailed) private() any { return &f.Private }

// Result is what an execution came to, before its edges are judged.
type Result struct {
	Outputs expr.Values `json:"outputs,omitempty"`
	// Failure is nil for an execution that completes.
	Failure          *EventFailure `json:"failure,omitzero"`
	PassedRestricted bool          `json:"passedRestricted,omitzero"`
	// FailedCall says that the failure is a call's, whose Outputs hold the response for edges to test.
	FailedCall bool `json:"failedCall,omitzero"`
}

// RoutingBegun keeps a node's result while its conditions take more than one commit.
type RoutingBegun struct {
	Result Result          `json:"result"`
	SoFar  RoutingAdvanced `json:"soFar"`
}

func (*RoutingBegun) kind() string { return ".routing-begun" }

// RoutingAdvanced adds the conditions that one more commit evaluated.
type RoutingAdvanced struct {
	// Next is the place, among the node's edges, of the first that is still to be judged.
	Next int `json:"next"`
	Routing
}

func (*RoutingAdvanced) kind() string { return ".routing-advanced" }

// NodeRetried puts off the next attempt.
type NodeRetried struct {
	NodeID    string       `json:"nodeId"`
	Attempt   int          `json:"attempt"`
	DelayMs   int64        `json:"delayMs"`
	LastError EventFailure `json:"lastError"`
}

func (*NodeRetried) kind() string { return "node.retried" }

// NodeSkipped settles a node that does not run.
type NodeSkipped struct {
	NodeID string `json:"nodeId"`
	Reason string `json:"reason"`
}

// The reasons for a skip.
const (
	SkipDisabled       = "disabled"
	SkipNotTaken       = "not-taken"
	SkipUpstreamFailed = "upstream-failed"
)

// Outrun is why a gate is skipped or cancelled once the join that it leads to has gone ahead without it.
const Outrun = "outrun"

func (*NodeSkipped) kind() string { return "node.skipped" }

// NodeCancelled cuts an execution short.
type NodeCancelled struct {
	NodeID string `json:"nodeId"`
	Reason string `json:"reason,omitempty"`
}

func (*NodeCancelled) kind() string { return "node.cancelled" }

// VariableChanged sets a variable.
type VariableChanged struct {
	Name     string         `json:"name"`
	Previous jsontext.Value `json:"previous,omitzero"`
	Next     jsontext.Value `json:"next"`
	NodeID   string         `json:"nodeId"`
	Private  struct {
		Hidden *expr.Value `json:"hidden,omitzero"`
	} `json:"-"`
}

func (*VariableChanged) kind() string   { return "variable.changed" }
func (f *VariableChanged) private() any { return &f.Private }

// Value is the new value, with its sensitive parts.
func (f *VariableChanged) Value() expr.Value {
	if f.Private.Hidden != nil {
		return *f.Private.Hidden
	}
	return expr.Plain(f.Next)
}

// Slept puts a node to sleep.
type Slept struct {
	Until   int64       `json:"until"`
	Outputs expr.Values `json:"outputs,omitempty"`
}

func (*Slept) kind() string { return ".slept" }

// CycleRepeated starts another pass of the cycle that the node heads.
type CycleRepeated struct{}

func (*CycleRepeated) kind() string { return ".cycle-repeated" }

// LoopbackLimit says that a gate sent the work back once too often.
type LoopbackLimit struct {
	NodeID     string `json:"nodeId"`
	Iterations int    `json:"iterations"`
	Limit      int    `json:"limit"`
}

func (*LoopbackLimit) kind() string { return "workflow.loopback-limit" }
