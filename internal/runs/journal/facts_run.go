package journal

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/identity"
	"github.com/wophost/wophost/internal/ids"
)

// Opened is the first fact of every run. It holds what a fork does not inherit.
type Opened struct {
	// Definition is the key of the pinned workflow.
	Definition  int64  `json:"definition"`
	CallbackURL string `json:"callbackUrl,omitempty"`
	// CallbackReads says that whoever chose CallbackURL may read runs, and so its tokens may be shown the outputs.
	CallbackReads bool `json:"callbackReads,omitzero"`
	// Forkers started a fork in this run's lineage.
	Forkers      []identity.Subject `json:"forkers,omitempty"`
	Configurable jsontext.Value     `json:"configurable,omitzero"`
	Limits       Limits             `json:"limits,omitzero"`
	// Scope is the digest of the tenant and the scopeId.
	Scope  []byte      `json:"scope,omitempty"`
	Parent *ParentLink `json:"parent,omitzero"`
	Fork   *ForkOrigin `json:"fork,omitzero"`
	// Identity is the id that a replay's expressions see: its source's.
	Identity ids.Bound `json:"identity,omitzero"`
	// Traceparent is the W3C trace context of the create. Children inherit it.
	Traceparent string `json:"traceparent,omitempty"`
}

func (*Opened) kind() string { return ".opened" }

// Limits are a client's own bounds on a run. Zero is none.
type Limits struct {
	Executions int64 `json:"executions,omitzero"`
	TimeoutMs  int64 `json:"timeoutMs,omitzero"`
}

// ParentLink ties a child run to the node that started it.
type ParentLink struct {
	RunID  ids.Bound `json:"runId"`
	NodeID string    `json:"nodeId"`
	// Root is the key of the run at the top of the family.
	Root  int64 `json:"root"`
	Depth int   `json:"depth"`
	// Acts says that a run above goes on to act, and Takes names the variables that the parent
	// takes back. By these a child refuses an edit that would change nothing.
	Acts  bool     `json:"acts,omitzero"`
	Takes []string `json:"takes,omitempty"`
	// Action and Reads are the parent's workflow.ParentReads.
	Action string     `json:"action,omitempty"`
	Reads  [][]string `json:"reads,omitempty"`
	// Shown lists the child's inputs that an approver above saw whole.
	Shown []ShownInput `json:"shown,omitempty"`
	// Since is when the family began, in Unix milliseconds, if a run above holds an approval.
	Since int64 `json:"since,omitzero"`
	// Approved says that an approval had been granted above when the child started.
	Approved bool `json:"approved,omitzero"`
	// List and Item are digests, of the outermost list that the run works for and of its item there and in the lists between.
	List string `json:"list,omitempty"`
	Item string `json:"item,omitempty"`
	// Lasting names the child's inputs whose id, in a business key, is not known to name an occasion.
	Lasting []string `json:"lasting,omitempty"`
}

// ShownInput is a workflow.Shown.
type ShownInput struct {
	Variable string   `json:"variable"`
	Used     []string `json:"used,omitempty"`
}

// ForkMode says whether a fork repeats history or makes its own.
type ForkMode string

// The protocol's fork modes.
const (
	Replay ForkMode = "replay"
	Branch ForkMode = "branch"
)

// Retry is this host's own mode, for a fork that goes on from its source's failure.
const Retry ForkMode = "retry"

// ForkOrigin says where a fork came from, and holds the options that it runs with.
type ForkOrigin struct {
	Source   ids.Bound      `json:"source"`
	Mode     ForkMode       `json:"mode"`
	Tags     []string       `json:"tags,omitzero"`
	Metadata jsontext.Value `json:"metadata,omitzero"`
	// Retry is set with that Mode.
	Retry *RetryTerms `json:"retry,omitzero"`
}

// RetryTerms are what a retry was asked for with. Its children's retries get the same.
type RetryTerms struct {
	By identity.Subject `json:"by"`
	// Latest has it use today's definitions, and Approved limits how those may differ.
	Latest   bool `json:"latest,omitzero"`
	Approved bool `json:"approved,omitzero"`
	// Caller is the parent of a child whose cleanup is retried by itself.
	Caller ids.Bound `json:"caller,omitzero"`
}

// Owner is who started a run.
type Owner struct {
	Tenant  string           `json:"tenant"`
	Subject identity.Subject `json:"subject"`
}

// RunStarted is the first event.
type RunStarted struct {
	WorkflowID    string         `json:"workflowId"`
	Owner         Owner          `json:"owner"`
	Inputs        Masked         `json:"inputs"`
	Transport     string         `json:"transport,omitempty"`
	EngineVersion int            `json:"engineVersion"`
	Tags          []string       `json:"tags,omitzero"`
	Metadata      jsontext.Value `json:"metadata,omitzero"`
	Private       struct {
		// Unlogged holds the variables that Inputs does not show: defaults and sensitive values.
		Unlogged expr.Values `json:"unlogged,omitempty"`
		// Title is what the definition computed.
		Title string `json:"title,omitempty"`
	} `json:"-"`
}

func (*RunStarted) kind() string   { return "run.started" }
func (f *RunStarted) private() any { return &f.Private }

// Forked follows the facts that a fork copied. What was under way in the source starts afresh.
type Forked struct{}

func (*Forked) kind() string { return ".forked" }

// Retried follows the facts that a retry copied. What failed or was cut off starts afresh.
type Retried struct {
	// Constants are those of a later definition.
	Constants expr.Values `json:"constants,omitempty"`
}

func (*Retried) kind() string { return ".retried" }

// DrainPolicy says what a pause does to the nodes that are running.
type DrainPolicy string

// The protocol's drain policies.
const (
	DrainCurrentNode DrainPolicy = "drain-current-node"
	Immediate        DrainPolicy = "immediate"
)

// DrainBegun keeps the run from starting nodes. A RunPaused follows when those in flight have ended.
type DrainBegun struct {
	ByParent bool   `json:"byParent,omitzero"`
	Reason   string `json:"reason,omitempty"`
}

func (*DrainBegun) kind() string { return ".drain-begun" }

// RunPaused keeps the run from starting nodes.
type RunPaused struct {
	Reason             string      `json:"reason,omitempty"`
	DrainPolicy        DrainPolicy `json:"drainPolicy"`
	InterruptedNodeID  string      `json:"interruptedNodeId,omitempty"`
	InterruptedAttempt int         `json:"interruptedAttempt,omitzero"`
	Private            struct {
		// ByParent says that the pause ends with the parent's.
		ByParent bool `json:"byParent,omitzero"`
	} `json:"-"`
}

func (*RunPaused) kind() string   { return "run.paused" }
func (f *RunPaused) private() any { return &f.Private }

// RunResumed ends a pause.
type RunResumed struct {
	Reason string `json:"reason,omitempty"`
}

func (*RunResumed) kind() string { return "run.resumed" }

// CapBreached comes before the failure of a run that met a limit.
type CapBreached struct {
	Kind     string `json:"kind"`
	Limit    int64  `json:"limit"`
	Observed int64  `json:"observed"`
	NodeID   string `json:"nodeId,omitempty"`
}

func (*CapBreached) kind() string { return "cap.breached" }

// Ending says how a run will end once its active nodes are cancelled and its cleanup
// has run, which may take several commits. With neither member, it will complete.
type Ending struct {
	Failed    *RunFailed    `json:"failed,omitzero"`
	Cancelled *RunCancelled `json:"cancelled,omitzero"`
}

func (*Ending) kind() string { return ".ending" }

// RunCompleted is a last event.
type RunCompleted struct {
	Outputs          Masked   `json:"outputs"`
	DurationMs       int64    `json:"durationMs"`
	SkippedTerminals []string `json:"skippedTerminals,omitempty"`
}

func (*RunCompleted) kind() string { return "run.completed" }

// RunFailed is a last event.
type RunFailed struct {
	Error        EventFailure `json:"error"`
	FailedNodeID string       `json:"failedNodeId,omitempty"`
	DurationMs   int64        `json:"durationMs"`
}

func (*RunFailed) kind() string { return "run.failed" }

// RunCancelled is a last event.
type RunCancelled struct {
	Reason      string    `json:"reason,omitempty"`
	CancelledBy string    `json:"cancelledBy,omitempty"`
	DurationMs  int64     `json:"durationMs"`
	ParentRunID ids.Bound `json:"parentRunId,omitzero"`
}

func (*RunCancelled) kind() string { return "run.cancelled" }

// ReplayDiverged says that a node of a replay ended otherwise than in the source.
type ReplayDiverged struct {
	SourceRunID     ids.Bound `json:"sourceRunId"`
	AtSequence      int64     `json:"atSequence"`
	OriginalEventID string    `json:"originalEventId,omitempty"`
	DivergenceKind  string    `json:"divergenceKind"`
	DivergencePoint string    `json:"divergencePoint"`
}

func (*ReplayDiverged) kind() string { return "replay.diverged" }
