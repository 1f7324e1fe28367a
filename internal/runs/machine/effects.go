package machine

import (
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/nodes"
	"github.com/wophost/wophost/internal/runs/journal"
	"github.com/wophost/wophost/internal/stamp"
)

// Perform says that a node has an effect queued. The driver answers with a
// BeginAttempt when it has room, in this commit or a later one.
type Perform struct {
	NodeID string
}

// Call asks the driver to make one attempt, once the facts are durable. It answers with an AttemptEnded.
type Call struct {
	RunID  ids.Bound
	NodeID string
	// Lease is the one that BeginAttempt gave. It names the attempt.
	Lease int64
	// EffectID is shared between runs if Business is set.
	EffectID ids.Bound
	Business bool
	Occasion Occasion
	// FormerID, when set, is another id under which the business key may have a result.
	FormerID  ids.Bound
	Performer nodes.Performer
	Attempt   nodes.Attempt
}

func (Perform) intent() {}
func (Call) intent()    {}

// Effect is one attempt at an outside effect, as the ledger lists it.
type Effect struct {
	EffectID    ids.Bound `json:"effectId"`
	NodeID      string    `json:"nodeId"`
	Attempt     int       `json:"attempt"`
	Keying      string    `json:"keying"`
	ProviderKey string    `json:"providerKey,omitempty"`
	State       string    `json:"state"`
	At          string    `json:"at"`
}

// The states of an attempt.
const (
	effectClaimed   = "claimed"
	effectCompleted = "completed"
	// effectReleased is an attempt that failed.
	effectReleased = "released"
	// effectEscaped is an attempt that may have taken effect, but whose result was not recorded.
	effectEscaped = "escaped"
)

// Ledger lists every attempt at the run's effects.
func (s *State) Ledger() []Effect { return slices.Clone(s.ledger) }

// effect is what an execution keeps of its effect across attempts.
type effect struct {
	*journal.EffectQueued
	attempts, lost int
	// mayRepeat says that an attempt before the latest may have taken effect.
	mayRepeat bool
	// wasUnanswered says that the service itself gave one of those no answer.
	wasUnanswered bool
	// row is the latest attempt's place in the ledger.
	row int
	// early is a result that came before the call was answered.
	early *expr.Value
}

// queued is the wait for a driver to have room for an attempt.
type queued struct {
	plainWait
	// unannounced is an effect of format 1, for which no driver has had a Perform.
	unannounced bool
}

func (w *queued) due() int64 {
	if w.unannounced {
		return atOnce
	}
	return Never
}

func (*queued) resume(t *Turn, n *node) { t.queue(n, &journal.EffectQueued{Again: true}) }

// inFlight is the wait for an attempt's answer.
type inFlight struct {
	plainWait
	lease int64
	// lapsesAt is Never, since the driver watches the lease, unless the attempt is of format 1.
	lapsesAt int64
}

// loggedLeaseMs is how long a lease of format 1 lasts.
const loggedLeaseMs = 10_000

func (w *inFlight) due() int64                 { return w.lapsesAt }
func (*inFlight) resume(t *Turn, n *node)      { t.loseAttempt(n) }
func (*inFlight) restartsAt(interruption) bool { return true }

// lateResult is the wait for a service to post the result of a call that it has accepted.
type lateResult struct {
	plainWait
	until   int64
	outputs expr.Values
}

func (w *lateResult) due() int64 { return w.until }

func (*lateResult) resume(t *Turn, n *node) {
	t.fail(n, failure(fault.InterruptExpired, "the call was accepted, but no result came before the deadline"), false)
}

func (t *Turn) queueEffect(n *node, asked nodes.Effect) {
	if t.IsReplay() {
		// A node type that forgot to declare its side effect still sends nothing.
		t.awaitRecall(n)
		return
	} else if t.stopsRepeat(n, nil) {
		return
	}
	f := &journal.EffectQueued{Request: asked.Request, Business: asked.BusinessKey != "", AwaitMs: asked.Await.Milliseconds()}
	switch inDoubt := t.keyInDoubt(n, asked.Request.Real); {
	case f.Business:
		f.ID = t.effectID("business " + t.id.Tenant + " " + asked.BusinessKey)
		if asked.KeyAsSpelt != "" {
			f.FormerID = t.effectID("business " + t.id.Tenant + " " + asked.KeyAsSpelt)
		}
	case !inDoubt.IsZero():
		f.ID = inDoubt
	default:
		// This is the same for every attempt of one execution, and differs on each pass of a loop.
		f.ID = t.effectID(fmt.Sprintf("execution %s %s %d %d", t.id, n.ID, n.ordinal, n.cancellations))
	}
	t.queue(n, f)
}

// effectID is sent as the Idempotency-Key. It is keyed, because a business key may be sensitive.
func (t *Turn) effectID(identity string) ids.Bound {
	digest := t.env.Host.Digest("effect " + identity)
	return ids.Bound{Tenant: t.id.Tenant, Opaque: hex.EncodeToString(digest[:16])}
}

func (t *Turn) queue(n *node, f *journal.EffectQueued) {
	t.emit(n, f)
	t.intend(Perform{NodeID: n.ID})
}

func (s *State) effectQueued(n *node, f *journal.EffectQueued, format int) {
	if !f.Again {
		n.effect = &effect{EffectQueued: f}
	}
	s.await(n, &queued{unannounced: format == 1})
}

// MayBegin reports whether a node has an effect queued, and the run lets it be sent.
func (s *State) MayBegin(nodeID string) bool {
	n := s.node(nodeID)
	_, is := n.wait.(*queued)
	return is && !s.paused && s.mayAct(n)
}

// RequestBytes is the size of what a node would send, if MayBegin is true of it.
func (s *State) RequestBytes(nodeID string) int64 {
	return int64(len(s.node(nodeID).effect.Request.Real))
}

// BeginAttempt answers a Perform, for a node of which MayBegin is true.
type BeginAttempt struct {
	NodeID string
	// Lease is any number other than zero that no earlier attempt of the node had.
	Lease int64
}

func (c BeginAttempt) run(t *Turn) error {
	if !t.MayBegin(c.NodeID) {
		return ErrSuperseded
	}
	n := t.node(c.NodeID)
	t.emit(n, &journal.AttemptBegun{Lease: c.Lease})
	t.intend(Call{
		RunID: t.id, NodeID: n.ID, Lease: c.Lease, EffectID: n.effect.ID, Business: n.effect.Business, FormerID: n.effect.FormerID,
		Occasion: t.occasionOf(n), Performer: t.performer(n),
		Attempt: nodes.Attempt{
			Tenant: t.id.Tenant, Request: n.effect.Request, Number: n.effect.attempts, IdempotencyKey: n.effect.ID.Opaque, MayRepeat: n.effect.mayRepeat,
			ResumeToken: t.resumeTokenOf(n),
		},
	})
	return nil
}

func (s *State) attemptBegun(n *node, f *journal.AttemptBegun) {
	e := n.effect
	e.attempts++
	n.wasSent = true
	n.unrefused++
	s.doubt(n)
	e.row = len(s.ledger)
	row := Effect{
		EffectID: e.ID, NodeID: n.ID, Attempt: e.attempts, Keying: "activity-recipe",
		ProviderKey: e.ID.Opaque, State: effectClaimed, At: stamp.Millis(s.now),
	}
	if e.Business {
		row.Keying = "business-identity"
	}
	s.ledger = append(s.ledger, row)
	w := &inFlight{lease: f.Lease, lapsesAt: Never}
	if f.Lease == 0 {
		w.lapsesAt = s.now + loggedLeaseMs
	}
	s.await(n, w)
}

// closeAttempt writes into the ledger how a node's open attempt ended, if it has one.
func (s *State) closeAttempt(n *node, outcome string) {
	if e := n.effect; e != nil && e.attempts > 0 && s.ledger[e.row].State == effectClaimed {
		s.ledger[e.row].State = outcome
	}
}

// ErrSuperseded refuses a command about an attempt that the run no longer wants.
var ErrSuperseded = errors.New("the attempt was cancelled or taken over")

// Wants reports whether the run still waits for the attempt with that lease.
func (s *State) Wants(nodeID string, lease int64) bool {
	n := s.node(nodeID)
	w, is := n.wait.(*inFlight)
	return is && w.lease == lease && (s.mayAct(n) || s.holdsUpCleanup(n))
}

// MaySend is Wants for an attempt that has not yet left the host.
func (s *State) MaySend(nodeID string, lease int64) bool {
	return s.Wants(nodeID, lease) && s.mayAct(s.node(nodeID))
}

// AttemptEnded answers a Call.
type AttemptEnded struct {
	NodeID  string
	Lease   int64
	Outputs expr.Values
	// Err is nil for a call that succeeded.
	Err error
	// Lost says that nothing is known, because a host died or could not use its store.
	// That uses up none of the node's retries.
	Lost bool
}

func (c AttemptEnded) run(t *Turn) error {
	if !t.Wants(c.NodeID, c.Lease) {
		return ErrSuperseded
	}
	n := t.node(c.NodeID)
	if known, ok := errors.AsType[*nodes.Failure](c.Err); ok && !known.OutcomeUnknown && !c.Lost {
		t.emit(n, &journal.AttemptRefused{})
	}
	switch {
	case !t.mayAct(n) && (c.Lost || c.Err != nil):
		t.cancelForEnding(n)
	case c.Lost:
		t.loseAttempt(n)
	case c.Err != nil:
		t.failAttempt(n, c.Err)
	case n.effect.AwaitMs == 0:
		t.complete(n, result{outputs: c.Outputs})
	case n.effect.early != nil:
		t.completeWithResult(n, c.Outputs, *n.effect.early)
	default:
		t.emit(n, &journal.CallAccepted{Outputs: c.Outputs})
	}
	return nil
}

func (t *Turn) loseAttempt(n *node) {
	if t.emit(n, &journal.AttemptLost{}); n.effect.lost < maxLostAttempts {
		t.intend(Perform{NodeID: n.ID})
	} else {
		t.fail(n, failure(fault.Internal, fmt.Sprintf("the host failed during %d attempts at this node", maxLostAttempts)), false)
	}
}

func (s *State) attemptLost(n *node, format int) {
	s.closeAttempt(n, effectEscaped)
	n.effect.lost++
	n.effect.wasUnanswered = true
	s.await(n, &queued{unannounced: format == 1})
}

func (s *State) callAccepted(n *node, f *journal.CallAccepted) {
	s.closeAttempt(n, effectCompleted)
	s.callSucceeded(n)
	s.await(n, &lateResult{until: s.now + n.effect.AwaitMs, outputs: f.Outputs})
}

// PostResult brings the one result of a call that finishes later. It may come before the call is answered.
type PostResult struct {
	NodeID   string
	EffectID ids.Bound
	Result   expr.Value
}

func noResultWanted() error {
	return fault.New(fault.InterruptAlreadyResolved, "this call no longer waits for a result")
}

func (c PostResult) run(t *Turn) error {
	refused := noResultWanted()
	n := t.node(c.NodeID)
	if n == nil || n.execution == nil || !t.mayAct(n) {
		return refused
	}
	if e := n.effect; e == nil || e.ID != c.EffectID || e.AwaitMs == 0 || e.early != nil {
		return refused
	}
	switch w := n.wait.(type) {
	case *routing:
		return refused
	case *lateResult:
		if t.env.Now >= w.until {
			return refused
		}
		t.completeWithResult(n, w.outputs, c.Result)
	default:
		t.emit(n, &journal.ResultCameEarly{Result: c.Result})
	}
	return nil
}

func (t *Turn) completeWithResult(n *node, answered expr.Values, posted expr.Value) {
	outputs := expr.Values{}
	maps.Copy(outputs, answered)
	outputs["result"] = posted
	t.complete(n, result{outputs: outputs})
}
