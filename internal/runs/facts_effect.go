package runs

import (
	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/stamp"
)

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

// attempt is an execution's latest attempt at its effect.
type attempt struct {
	number, lost int
	// holder names the process that is making it.
	holder string
	// row is its place in the ledger.
	row int
}

// effectQueued says that a node has an effect to perform.
type effectQueued struct {
	// Again keeps what the execution's first effectQueued holds.
	Again   bool       `json:"again,omitzero"`
	ID      ids.Bound  `json:"id,omitzero"`
	Request expr.Value `json:"request,omitzero"`
	// Business says that ID comes from a business key, and so is shared between runs.
	Business bool `json:"business,omitzero"`
}

func (*effectQueued) kind() string { return ".effect-queued" }

func (f *effectQueued) apply(s *state, n *node) {
	if !f.Again {
		n.effect = f
	}
	s.enter(n, queued)
}

// attemptBegun is committed before anything is sent. It leases the effect to one process.
type attemptBegun struct {
	Holder string `json:"holder"`
}

func (*attemptBegun) kind() string { return ".attempt-begun" }

func (f *attemptBegun) apply(s *state, n *node) {
	n.attempt.number++
	n.attempt.holder, n.attempt.row, n.until = f.Holder, len(s.ledger), s.now+lease.Milliseconds()
	row := Effect{
		EffectID: n.effect.ID, NodeID: n.ID, Attempt: n.attempt.number, Keying: "activity-recipe",
		ProviderKey: n.effect.ID.Opaque, State: effectClaimed, At: stamp.Millis(s.now),
	}
	if n.effect.Business {
		row.Keying = "business-identity"
	}
	s.ledger = append(s.ledger, row)
	s.enter(n, performing)
}

func (s *state) closeAttempt(n *node, outcome string) {
	if n.phase == performing {
		s.ledger[n.attempt.row].State = outcome
	}
}

type leaseRenewed struct{}

func (*leaseRenewed) kind() string            { return ".lease-renewed" }
func (*leaseRenewed) apply(s *state, n *node) { n.until = s.now + lease.Milliseconds() }

// attemptLost says that an attempt's holder has gone quiet. Its result is refused from here on.
type attemptLost struct{}

func (*attemptLost) kind() string { return ".attempt-lost" }

func (*attemptLost) apply(s *state, n *node) {
	s.closeAttempt(n, effectEscaped)
	n.attempt.lost++
	s.enter(n, queued)
}
