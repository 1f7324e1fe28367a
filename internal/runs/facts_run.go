package runs

import (
	"maps"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/ids"
)

// opened is the first fact of every run. It holds what a fork does not inherit.
type opened struct {
	// Definition is the key of the pinned workflow.
	Definition  int64  `json:"definition"`
	CallbackURL string `json:"callbackUrl,omitempty"`
	// Forkers started a fork in this run's lineage.
	Forkers      []auth.Subject `json:"forkers,omitempty"`
	Configurable jsontext.Value `json:"configurable,omitzero"`
	Limits       runLimits      `json:"limits,omitzero"`
	// Scope is the digest of the tenant and the scopeId.
	Scope    []byte      `json:"scope,omitempty"`
	Parent   *parentLink `json:"parent,omitzero"`
	Fork     *forkOrigin `json:"fork,omitzero"`
	Identity ids.Bound   `json:"identity,omitzero"`
}

func (*opened) kind() string { return ".opened" }

func (f *opened) apply(s *state, _ *node) { s.header, s.openedAt = f, s.now }

// Owner is who started a run.
type Owner struct {
	Tenant  string       `json:"tenant"`
	Subject auth.Subject `json:"subject"`
}

type runStarted struct {
	WorkflowID    string         `json:"workflowId"`
	Owner         Owner          `json:"owner"`
	Inputs        logged         `json:"inputs"`
	Transport     string         `json:"transport,omitempty"`
	EngineVersion int            `json:"engineVersion"`
	Tags          []string       `json:"tags,omitzero"`
	Metadata      jsontext.Value `json:"metadata,omitzero"`
	Private       struct {
		// Unlogged holds the variables that Inputs does not show: defaults and sensitive values.
		Unlogged expr.Values `json:"unlogged,omitempty"`
	} `json:"-"`
}

func (*runStarted) kind() string   { return "run.started" }
func (f *runStarted) private() any { return &f.Private }

func (f *runStarted) apply(s *state, _ *node) {
	s.start = f
	s.variables = make(expr.Values, len(f.Inputs)+len(f.Private.Unlogged))
	maps.Copy(s.variables, f.Inputs)
	maps.Copy(s.variables, f.Private.Unlogged)
	for i := range s.nodes {
		s.consider(&s.nodes[i])
	}
}

// forked follows the facts that a fork copied. What was under way in the source starts afresh.
type forked struct{}

func (*forked) kind() string { return ".forked" }

func (*forked) apply(s *state, _ *node) {
	s.spent, s.paused = 0, false
	for _, n := range slices.Clone(s.active) {
		switch {
		case n.phase == answered:
		case s.isReplay() && (n.phase == asking || n.phase == recalling):
			s.enter(n, recalling)
		default:
			s.restart(n)
			n.effect = nil
		}
	}
	for i := range s.nodes {
		if n := &s.nodes[i]; n.phase == cancelled {
			s.enter(n, ready)
		}
	}
}

// restart drops an active node's attempt, so that it gets a fresh node.started.
func (s *state) restart(n *node) {
	for name, earlier := range n.overwritten {
		if delete(s.variables, name); earlier != nil {
			s.variables[name] = *earlier
		}
	}
	n.overwritten = nil
	s.closeAttempt(n, effectEscaped)
	s.enter(n, ready)
}

// DrainPolicy says what a pause does to the nodes that are running.
type DrainPolicy string

// The protocol's drain policies.
const (
	DrainCurrentNode DrainPolicy = "drain-current-node"
	Immediate        DrainPolicy = "immediate"
)

type runPaused struct {
	Reason             string      `json:"reason,omitempty"`
	DrainPolicy        DrainPolicy `json:"drainPolicy"`
	InterruptedNodeID  string      `json:"interruptedNodeId,omitempty"`
	InterruptedAttempt int         `json:"interruptedAttempt,omitzero"`
}

func (*runPaused) kind() string { return "run.paused" }

func (f *runPaused) apply(s *state, _ *node) {
	s.paused = true
	if f.DrainPolicy == Immediate {
		for _, n := range s.active {
			if n.interruptible() {
				s.restart(n)
			}
		}
	}
}

func (n *node) interruptible() bool { return n.phase == sleeping || n.phase == performing }

type runResumed struct {
	Reason string `json:"reason,omitempty"`
}

func (*runResumed) kind() string            { return "run.resumed" }
func (*runResumed) apply(s *state, _ *node) { s.paused = false }

type capBreached struct {
	Kind     string `json:"kind"`
	Limit    int64  `json:"limit"`
	Observed int64  `json:"observed"`
	NodeID   string `json:"nodeId,omitempty"`
}

func (*capBreached) kind() string        { return "cap.breached" }
func (*capBreached) apply(*state, *node) {}

type runCompleted struct {
	Outputs          logged   `json:"outputs"`
	DurationMs       int64    `json:"durationMs"`
	SkippedTerminals []string `json:"skippedTerminals,omitempty"`
}

func (*runCompleted) kind() string            { return "run.completed" }
func (*runCompleted) apply(s *state, _ *node) { s.outcome = Completed }

type runFailed struct {
	Error        eventFailure `json:"error"`
	FailedNodeID string       `json:"failedNodeId,omitempty"`
	DurationMs   int64        `json:"durationMs"`
}

func (*runFailed) kind() string              { return "run.failed" }
func (f *runFailed) apply(s *state, _ *node) { s.outcome, s.failure = Failed, &f.Error.Failure }

type runCancelled struct {
	Reason      string    `json:"reason,omitempty"`
	CancelledBy string    `json:"cancelledBy,omitempty"`
	DurationMs  int64     `json:"durationMs"`
	ParentRunID ids.Bound `json:"parentRunId,omitzero"`
}

func (*runCancelled) kind() string            { return "run.cancelled" }
func (*runCancelled) apply(s *state, _ *node) { s.outcome = Cancelled }
