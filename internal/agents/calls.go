// Package agents lets an AI agent's tool call wait for a person and happen once.
//
// A call is a run, and a row that says whose it is. While the row stands, the
// same caller's identical call joins that run. Whoever claims the row takes the
// result, and the next identical call starts afresh. Package mount serves this
// over MCP, and `wophost mcp wrap` reaches it under /mcp/calls.
package agents

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/interrupt"
	"github.com/wophost/wophost/internal/runs"
	"github.com/wophost/wophost/internal/seal"
	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/workflow/registry"
)

// Options are the services that calls are made of.
type Options struct {
	DB         *store.DB
	Key        *seal.Key
	Log        *slog.Logger
	Runs       *runs.Engine
	Interrupts *interrupt.Service
	Workflows  *registry.Registry
}

// Service is safe for concurrent use.
type Service struct {
	Options
	digestKey []byte
}

// New returns a Service.
func New(options Options) *Service {
	return &Service{Options: options, digestKey: options.Key.Derive("agent calls")}
}

// Call is what an agent asks for.
type Call struct {
	WorkflowID string
	Inputs     jsontext.Value
	// Scope tells apart calls that have the same inputs.
	Scope string
	// IsTask says that the agent will get the result by the run's id, and so will not claim it.
	IsTask bool
}

// Digest is the same for the same caller's same call, whatever the order of its members.
// It is keyed, since inputs may be sensitive.
func (s *Service) Digest(caller auth.Principal, call Call) ([]byte, error) {
	inputs := slices.Clone(call.Inputs)
	// Rounding numbers would let one call take the approval of another.
	if err := inputs.Canonicalize(jsontext.CanonicalizeRawInts(false), jsontext.CanonicalizeRawFloats(false)); err != nil {
		return nil, fault.Invalid("arguments", "the arguments are not valid JSON, or give a member twice")
	}
	mac := hmac.New(sha256.New, s.digestKey)
	fmt.Fprintf(mac, "%q %q %q %q %s", caller.Tenant, caller.OwnerName(), call.WorkflowID, call.Scope, []byte(inputs))
	return mac.Sum(nil), nil
}

var errRaced = &fault.Error{Code: fault.Unavailable, Message: "identical calls keep starting and ending at the same moment; try again", RetryAfter: retrySoon}

// Open joins the caller's identical call, or else starts a run.
func (s *Service) Open(ctx context.Context, caller auth.Principal, call Call) (status Status, err error) {
	digest, err := s.Digest(caller, call)
	if err != nil {
		return Status{}, err
	}
	const tries = 5
	for range tries {
		if status, err = s.join(ctx, caller, digest, call.IsTask); errors.Is(err, store.ErrNoRows) {
			status, err = s.start(ctx, caller, digest, call)
		}
		if !errors.Is(err, errRaced) {
			break
		}
	}
	return status, err
}

func (s *Service) start(ctx context.Context, caller auth.Principal, digest []byte, call Call) (Status, error) {
	request := runs.CreateRequest{WorkflowID: call.WorkflowID, Inputs: call.Inputs, Transport: "mcp", IsTask: call.IsTask}
	created, err := s.Runs.Create(ctx, caller, request, func(w *store.Write, created runs.Created) error {
		w.MustChange(errRaced, `INSERT INTO agent_calls (id, tenant, opaque, owner, digest, is_task) VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING`,
			created.RunID.Key(), caller.Tenant, created.RunID.Opaque, caller.OwnerName(), digest, call.IsTask)
		return nil
	})
	if err != nil {
		return Status{}, err
	}
	return s.Get(ctx, caller, created.RunID, 0)
}

// join returns store.ErrNoRows when there is nothing to join.
func (s *Service) join(ctx context.Context, caller auth.Principal, digest []byte, asTask bool) (Status, error) {
	var (
		id                         = ids.Bound{Tenant: caller.Tenant}
		isTask, impatient, dropped bool
	)
	if err := s.DB.QueryRow(ctx, `SELECT opaque, is_task, impatient, withdraw_at IS NOT NULL FROM agent_calls WHERE digest = $1`, digest).
		Scan(&id.Opaque, &isTask, &impatient, &dropped); err != nil {
		return Status{}, err
	}
	status, err := s.Get(ctx, caller, id, 0)
	if fault.Is(err, fault.NotFound) || err == nil && isTask && status.State.Ended() {
		if err := s.DB.Exec(ctx, `DELETE FROM agent_calls WHERE id = $1`, id.Key()); err != nil {
			return Status{}, err
		}
		return Status{}, store.ErrNoRows
	}
	status.Message = status.ageNotice(s.DB.Now()) + status.Message
	if status.Impatient = impatient || dropped; err != nil || !dropped && isTask == asTask {
		return status, err
	}
	var w store.Write
	w.MustChange(errRaced, `UPDATE agent_calls SET withdraw_at = NULL, impatient = $2, is_task = $3 WHERE id = $1`, id.Key(), status.Impatient, asTask)
	return status, s.DB.Commit(ctx, &w)
}

// Claim takes the result of the caller's call, once it has ended. Of all who try, on any host, one
// succeeds and the others get fault.InterruptAlreadyResolved.
func (s *Service) Claim(ctx context.Context, caller auth.Principal, id ids.Bound, ack store.Ack[struct{}]) (none struct{}, err error) {
	if err := id.Within(caller.Tenant); err != nil {
		return none, err
	}
	run, err := s.Runs.Standing(ctx, id, false)
	if err != nil {
		return none, err
	}
	if !run.Status.Terminal() {
		return none, fault.New(fault.Validation, "this call is still open, so it has no result to claim")
	}
	var w store.Write
	w.MustChange(fault.New(fault.InterruptAlreadyResolved, "this call's result has been claimed, or the call is not yours"),
		`DELETE FROM agent_calls WHERE id = $1 AND owner = $2`, id.Key(), caller.OwnerName())
	return ack.Commit(ctx, s.DB, &w, none)
}

// ErrRoundOver refuses a second answer to one elicitation.
var ErrRoundOver = fault.New(fault.Validation, "this requestState has been used")

// BeginRound hands a call to an elicitation, which alone can then continue it, and gives the round's number.
func (s *Service) BeginRound(ctx context.Context, id ids.Bound, maxRounds int64) (round int64, err error) {
	if err := s.DB.QueryRow(ctx, `SELECT round + 1 FROM agent_calls WHERE id = $1`, id.Key()).Scan(&round); errors.Is(err, store.ErrNoRows) {
		return 0, ErrRoundOver
	} else if err != nil {
		return 0, err
	}
	if round > maxRounds {
		return 0, fault.New(fault.MCPRoundsExceeded, fmt.Sprintf("one call may ask its user %d times; decide the rest in the console", maxRounds))
	}
	var w store.Write
	w.MustChange(ErrRoundOver, `UPDATE agent_calls SET digest = NULL, round = $2 WHERE id = $1 AND round < $2 AND digest IS NOT NULL`, id.Key(), round)
	return round, s.DB.Commit(ctx, &w)
}

// EndRound uses up a round, and lets identical calls join the run again in place of any newer one.
func (s *Service) EndRound(ctx context.Context, id ids.Bound, round int64, digest []byte) error {
	var w store.Write
	w.Exec(`UPDATE agent_calls SET digest = NULL WHERE digest = $2 AND id <> $1`, id.Key(), digest)
	w.MustChange(ErrRoundOver, `UPDATE agent_calls SET digest = $3 WHERE id = $1 AND round = $2 AND digest IS NULL`, id.Key(), round, digest)
	return s.DB.Commit(ctx, &w)
}
