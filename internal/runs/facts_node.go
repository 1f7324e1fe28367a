package runs

import (
	"cmp"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/fault"
)

type nodeStarted struct {
	NodeID  string `json:"nodeId"`
	TypeID  string `json:"typeId"`
	Attempt int    `json:"attempt"`
}

func (*nodeStarted) kind() string { return "node.started" }

func (*nodeStarted) apply(s *state, n *node) {
	if n.execution == nil {
		n.execution = &execution{startedAt: s.now}
		s.active = append(s.active, n)
	}
	s.executions++
	n.starts++
	n.shown = "running"
	s.enter(n, started)
}

// routing is how a settled node's edge conditions came out.
type routing struct {
	// Unmet lists, in ascending order, the edges whose condition was false.
	Unmet []int `json:"unmet,omitempty"`
	// Broken is set when a condition could not be evaluated, which ends the run.
	Broken *eventFailure `json:"broken,omitzero"`
}

func (s *state) condemn(n *node, why eventFailure) {
	s.doom = cmp.Or(s.doom, &runFailed{Error: why, FailedNodeID: n.ID})
}

type nodeCompleted struct {
	NodeID     string        `json:"nodeId"`
	Outputs    logged        `json:"outputs"`
	DurationMs int64         `json:"durationMs"`
	Loopback   *loopbackMark `json:"loopback,omitzero"`
	Private    struct {
		routing
		Hidden expr.Values `json:"hidden,omitempty"`
		// PassedRestricted says that the node's child run passed a restricted gate.
		PassedRestricted bool `json:"passedRestricted,omitzero"`
	} `json:"-"`
}

func (*nodeCompleted) kind() string   { return "node.completed" }
func (f *nodeCompleted) private() any { return &f.Private }

func (f *nodeCompleted) apply(s *state, n *node) {
	s.closeAttempt(n, effectCompleted)
	s.passedRestricted = s.passedRestricted || f.Private.PassedRestricted
	n.ordinal++
	n.shown = "completed"
	if n.outputs = f.Outputs.unmasked(f.Private.Hidden); n.outputs == nil {
		n.outputs = expr.Values{}
	}
	if f.Private.Broken != nil {
		s.condemn(n, *f.Private.Broken)
	}
	if f.Loopback != nil {
		s.loopBack(n)
		return
	}
	s.settle(n, completed, success, f.Private.Unmet)
}

type nodeFailed struct {
	NodeID   string       `json:"nodeId"`
	Error    eventFailure `json:"error"`
	Attempts int          `json:"attempts"`
	Private  struct {
		routing
		PassedRestricted bool `json:"passedRestricted,omitzero"`
	} `json:"-"`
}

func (*nodeFailed) kind() string   { return "node.failed" }
func (f *nodeFailed) private() any { return &f.Private }

func (f *nodeFailed) apply(s *state, n *node) {
	if f.Error.Code == fault.PayloadTooLarge {
		// The call went through; only its result could not be kept.
		s.closeAttempt(n, effectEscaped)
	} else {
		s.closeAttempt(n, effectReleased)
	}
	s.passedRestricted = s.passedRestricted || f.Private.PassedRestricted
	n.ordinal++
	n.shown, n.outputs = "failed", f.Error.outputs()
	s.settle(n, failed, breakdown, f.Private.Unmet)
	if f.Private.Broken != nil {
		s.condemn(n, *f.Private.Broken)
	}
	if !s.routed(n) {
		s.condemn(n, f.Error)
	}
}

type nodeRetried struct {
	NodeID    string       `json:"nodeId"`
	Attempt   int          `json:"attempt"`
	DelayMs   int64        `json:"delayMs"`
	LastError eventFailure `json:"lastError"`
}

func (*nodeRetried) kind() string { return "node.retried" }

func (f *nodeRetried) apply(s *state, n *node) {
	s.closeAttempt(n, effectReleased)
	n.retries++
	n.shown, n.until = "retrying", s.now+f.DelayMs
	s.enter(n, retrying)
}

type nodeSkipped struct {
	NodeID string `json:"nodeId"`
	Reason string `json:"reason"`
}

// The reasons for a skip.
const (
	skipDisabled = "disabled"
	skipBypassed = "not-taken"
	skipBlocked  = "upstream-failed"
)

func (*nodeSkipped) kind() string { return "node.skipped" }

func (f *nodeSkipped) apply(s *state, n *node) {
	n.shown, n.outputs = "skipped", nil
	if f.Reason == skipBlocked {
		s.settle(n, skipped, blockage, nil)
	} else {
		s.settle(n, skipped, bypass, nil)
	}
}

type nodeCancelled struct {
	NodeID string `json:"nodeId"`
	Reason string `json:"reason,omitempty"`
}

func (*nodeCancelled) kind() string { return "node.cancelled" }

// Its successors hear nothing: the run is ending, or a loopback is about to run the node again.
func (*nodeCancelled) apply(s *state, n *node) {
	s.closeAttempt(n, effectEscaped)
	n.cancellations++
	n.shown = "cancelled"
	s.enter(n, cancelled)
}

type variableChanged struct {
	Name     string         `json:"name"`
	Previous jsontext.Value `json:"previous,omitzero"`
	Next     jsontext.Value `json:"next"`
	NodeID   string         `json:"nodeId"`
	Private  struct {
		Hidden *expr.Value `json:"hidden,omitzero"`
	} `json:"-"`
}

func (*variableChanged) kind() string   { return "variable.changed" }
func (f *variableChanged) private() any { return &f.Private }

func (f *variableChanged) value() expr.Value {
	if f.Private.Hidden != nil {
		return *f.Private.Hidden
	}
	return expr.Plain(f.Next)
}

func (f *variableChanged) apply(s *state, n *node) {
	if n.overwritten == nil {
		n.overwritten = map[string]*expr.Value{}
	}
	n.overwritten[f.Name] = nil
	if earlier, ok := s.variables[f.Name]; ok {
		n.overwritten[f.Name] = &earlier
	}
	s.variables[f.Name] = f.value()
}

// slept puts a node to sleep.
type slept struct {
	Until   int64       `json:"until"`
	Outputs expr.Values `json:"outputs,omitempty"`
}

func (*slept) kind() string { return ".slept" }

func (f *slept) apply(s *state, n *node) {
	n.until, n.pending = f.Until, f.Outputs
	s.enter(n, sleeping)
}
