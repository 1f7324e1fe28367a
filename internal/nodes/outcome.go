// Package nodes holds the built-in node types.
//
// A node type compiles one node's config into a Runner when the workflow loads.
// A Runner only computes: Start turns the run's data into an Outcome, and the
// engine does the waiting, asking, calling and retrying that the Outcome names.
package nodes

import (
	"context"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/workflow"
)

// Runner is a node type compiled with one node's config. Runs share it.
type Runner interface {
	workflow.Step
	// Start is pure and quick. Its error is a *Failure.
	Start(scope expr.Scope, inputs expr.Values) (Outcome, error)
}

// Performer is a Runner whose Outcome is an Effect.
type Performer interface {
	// Perform makes one attempt. An error that is no *Failure is the host's own trouble.
	Perform(ctx context.Context, attempt Attempt) (expr.Values, error)
}

// Digester is a Performer that can tell whether two requests make the same call.
type Digester interface {
	Digest(request expr.Value) ([]byte, error)
}

// Receiver is a Performer whose Effect may Await a result.
type Receiver interface {
	// Receive turns the JSON that a service has posted into the node's result.
	Receive(ctx context.Context, attempt Attempt, posted jsontext.Value) (expr.Value, error)
}

// Attempt is one try at an Effect.
type Attempt struct {
	Tenant         string
	Request        expr.Value
	IdempotencyKey string
	// Number counts from 1.
	Number int
	// MayRepeat says that the service may have seen the key already, from a call whose outcome is unknown.
	MayRepeat bool
	// Traceparent names the node's span. It is empty when tracing is off.
	Traceparent string
	// ResumeToken lets the service post the result of an Effect that has Await. It is a secret.
	ResumeToken string
	// AwaitRoom, if set, waits until a response of that size may be kept in memory.
	AwaitRoom func(ctx context.Context, bytes int64) error
}

// Failure is why a node failed. Only Outputs can hold a sensitive value.
type Failure struct {
	Code       fault.Code
	Message    string
	Details    jsontext.Value
	Retryable  bool
	RetryAfter time.Duration
	// OutcomeUnknown says that the effect may have happened all the same.
	OutcomeUnknown bool
	// ExtraRetries are allowed for this failure beyond the node's own, unless it has none.
	ExtraRetries int
	// Outputs are the response to a call, by which an edge may take the failure once no retry is left.
	Outputs expr.Values
}

func (f *Failure) Error() string { return f.Message }

// Outcome is a Done, a Sleep, an Ask, a Call, a ForEach, a Notify or an Effect.
type Outcome interface{ outcome() }

// Done completes the node at once.
type Done struct {
	Outputs, Variables expr.Values
}

// Sleep completes the node later.
type Sleep struct {
	For time.Duration
	// Until, when set, takes the place of For.
	Until   time.Time
	Outputs expr.Values
}

// Ask suspends the node on an interrupt.
type Ask struct {
	Request gate.Request
}

// Call runs another workflow and waits for its end.
type Call struct {
	WorkflowID string
	Inputs     expr.Values
	// Unset names the child's variables that are mapped from unset ones, and so lose their defaults.
	Unset []string
	// OutputMapping gives, for a variable of the parent, the child's variable to copy.
	OutputMapping                  map[string]string
	AbsorbFailure, PropagateCancel bool
	// AbsorbRejection goes on although an approval in the child was not granted.
	AbsorbRejection bool
}

// Effect has the engine record a request and then Perform it.
type Effect struct {
	// Request is stored, so that each attempt sends the same. It names secrets and holds none.
	Request expr.Value
	// BusinessKey makes this one effect across runs. It may be sensitive.
	BusinessKey string
	// KeyAsSpelt is the key before its numbers and text were put in one form, if that changed it.
	// Results that the first release stored are under this one.
	KeyAsSpelt string
	// Await, when set, has the node wait that long after a successful call for a result that is posted later.
	Await time.Duration
}

func (Done) outcome()   {}
func (Sleep) outcome()  {}
func (Ask) outcome()    {}
func (Call) outcome()   {}
func (Effect) outcome() {}
