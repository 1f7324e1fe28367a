package workflow

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/userschema"
)

// The limits on a definition.
const (
	MaxSourceBytes        = 1 << 20
	MaxNodes              = 1000
	MaxLoopbackIterations = 100
	maxEdges              = 10_000
	maxVariables          = 1000
	maxExpressions        = 10_000
	// maxPatternWeight counts patterns and schemas together, by the weights that their packages give.
	maxPatternWeight   = 1_000_000
	maxExpressionBytes = 256 << 10
)

// Workflow is a compiled definition.
type Workflow struct {
	ID, Name, Version, Description string
	// Hash identifies the exact Document.
	Hash string
	// Document is the definition as JSON, with the short forms written out.
	Document jsontext.Value
	// Active is false for a definition that may be read but not started.
	Active    bool
	Nodes     []*Node
	Edges     []*Edge
	Variables []Variable
	Triggers  []Trigger
	// Finally lists the nodes that run last, in turn, however a run ends. They have no In or Out.
	Finally []*Node
	// Calls lists the workflows that its nodes start as children.
	Calls []string
	// Timeout is zero when there is none.
	Timeout time.Duration
	// Tenant is the only one that the definition may be pushed to, if it names one.
	Tenant string
	// OnlyDeclared refuses any other input. It is set for built-ins, whose callers did not write them.
	OnlyDeclared bool
	// Weight is about how many bytes of memory it takes.
	Weight int
	// File is the name that Parse was given.
	File string
	// Warnings are about what loads, and is probably not meant.
	Warnings []fault.Problem
	// Problems are set only by Restore: the rules that the definition has come to break since it was stored.
	Problems []fault.Problem

	nodes        map[string]*Node
	variables    map[string]*Variable
	constants    expr.Values
	labels       labels
	configurable *userschema.Schema
	// admitted lists the run limits that configurableSchema names.
	admitted []string
	// unlinked is set on the copy that Link.Apply makes.
	unlinked *Workflow
	gates    gateFacts
	// guard keeps new runs from starting.
	guard guard
	// undeclared lists the variables that only nodes set.
	undeclared []string
	// inputRecords are the inputs of which its actions send parts, and handsOn those that its calls pass whole.
	inputRecords []record
	handsOn      []handed
}

// Node returns the node with that id, or nil.
func (wf *Workflow) Node(id string) *Node { return wf.nodes[id] }

// The kinds of trigger that this host has.
const (
	TriggerManual   = "manual"
	TriggerWebhook  = "webhook"
	TriggerSchedule = "schedule"
)

// Trigger is a declared way to start a workflow.
type Trigger struct {
	ID, Type string
	Enabled  bool
	// Webhook is zero for any other type.
	Webhook Webhook
	// Schedule is nil for any other type.
	Schedule *Schedule
}

// Node is one step of a workflow.
type Node struct {
	// Index is its position in Workflow.Nodes.
	Index            int
	ID, TypeID, Name string
	// In and Out leave out loopback edges.
	In, Out  []*Edge
	Rule     Rule
	Loopback *Loopback
	Retry    Retry
	Disabled bool
	Step     Step
	// Artifact lists the computed members of a gate's artifact.
	Artifact []Binding
	// IsFinally marks one of Workflow.Finally. If it Undoes calls, it runs only once one of them was sent.
	IsFinally bool
	Undoes    []*Node

	// withoutApproval frees it from every gate. The rest is from that key's list: the gates that it need not wait
	// for and the nodes whose answers it may send unseen, the inputs and their members that it may, and the edits that it need not get.
	withoutApproval bool
	excused         []*Node
	excusedInputs   []string
	excusedMembers  []datum
	excusedEdits    [][]string

	guard            guard
	ports            []port
	sensitiveOutputs []string
	// heeded is nil if any part of its artifact may be edited.
	heeded      *heeded
	tiers       []tier
	checks      []check
	derived     []derived
	companions  []companion
	textReads   []textRead
	redone      []*Node
	editRefusal string
	// editEndsRun says that nothing in its own workflow follows an edit.
	editEndsRun bool
	// endTimes give the times at which what a gate allows is to end.
	endTimes []*expr.Text
	// afterChild is set for a call.
	afterChild ParentReads
	// takesArtifacts is set for a list after which only what its children approved is acted on.
	takesArtifacts bool
	// bareInputs is set for a call, and sendsOccasion for a request that names the bare id in its key as an occasion's.
	bareInputs    []bareInput
	sendsOccasion bool
	// madeOfChild gives, for each variable, the paths in the child's variables that it is worked out from.
	madeOfChild map[string][][]string
	// inputRivals are the lookups that it sends beside parts of an input.
	inputRivals []rival
	// handed is what a call passes whole to its child, and showsHanded is what a gate shows of that.
	handed, showsHanded []handed
	// These are from noteStandIns.
	doesWork, hasStandIn bool
	standsIn             []StandIn
	// These are from noteShortfalls, noteHeeds and noteRaces.
	isMain    bool
	shortfall *Shortfall
	heed      Heed
	race      *Race
}

// Edge orders two nodes, and may carry a value or depend on a condition.
type Edge struct {
	// Index is its position in Workflow.Edges, which leaves out loopback edges.
	Index          int
	ID, Label      string
	Source, Target *Node
	// Back marks an edge that closes an ordinary cycle.
	Back bool

	guard     guard
	condition condition
	// Both are empty for an edge that carries nothing.
	sourceOutput, targetInput string
	// needsRefusal marks a fallback that does its source's work another way, and is not written for an unknown outcome.
	needsRefusal bool
}

// Rule says which outcomes of a node's sources let it run.
type Rule string

// The protocol's trigger rules.
const (
	AllSuccess  Rule = "all_success"
	AnySuccess  Rule = "any_success"
	AllComplete Rule = "all_complete"
	NoneFailed  Rule = "none_failed"
	AnyFailed   Rule = "any_failed"
)

// Loopback sends a run back from a gate when an approver asks to refine.
type Loopback struct {
	EdgeID string
	Target *Node
	// Region is what runs again, the gate included, in document order.
	Region            []*Node
	MaxIterations     int
	FailWhenExhausted bool
	HistoryInput      string
}

// Step is a node type compiled with one node's config.
type Step interface {
	Traits() Traits
}

// Traits are what the loader and the engine need to know about a Step.
type Traits struct {
	SideEffect, IsGate, OffersRefine bool
	// ReadOnly marks a SideEffect that changes nothing outside the run, such as a lookup.
	ReadOnly bool
	// Editable marks a gate that offers edit-accept.
	Editable bool
	// Restricted marks a node that not everyone may answer.
	Restricted bool
	// PolicyKeys are the keys of its config that decide who may answer, or whether anyone has to.
	PolicyKeys []string
	// Echoes marks a node whose outputs are its inputs.
	Echoes bool
	// Calls is the id of the workflow that it starts as a child.
	Calls string
	// ForEach marks one that starts a child for each item, and Collects one that completes however they end.
	ForEach, Collects bool
	// OnlyTells marks a side effect that does nothing but tell people.
	OnlyTells bool
	// Waits is how long it sleeps, if its config spells that out.
	Waits time.Duration
	// Sets lists the variables that it writes.
	Sets []string
	// Outputs lists its output ports, or is nil if they are not known in advance.
	Outputs []string
	// OutputTypes says what is known of some of them, so that a comparison that can never match is refused.
	OutputTypes map[string]expr.Type
	// Retry is its own policy. The workflow's settings.maxRetries overrides it
	// unless RetryConfigured says that the node's config chose it.
	Retry           *Retry
	RetryConfigured bool
}

// Catalog holds the node types of a host.
type Catalog interface {
	Types() []string
	// Compile is called only for one of Types. It may report mistakes through the
	// spec, which places them exactly, or return one.
	Compile(NodeSpec) (Step, error)
}
