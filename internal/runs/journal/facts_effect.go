package journal

import (
	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/ids"
)

// EffectQueued says that a node has an effect to perform.
type EffectQueued struct {
	// Again keeps what the execution's first EffectQueued holds.
	Again   bool       `json:"again,omitzero"`
	ID      ids.Bound  `json:"id,omitzero"`
	Request expr.Value `json:"request,omitzero"`
	// Business says that ID comes from a business key, and so is shared between runs.
	Business bool `json:"business,omitzero"`
	// FormerID is what format 1 made of the business key, where it did not spell it as ID does.
	FormerID ids.Bound `json:"formerId,omitzero"`
	// AwaitMs, when set, is how long the node waits for a result after the call has succeeded.
	AwaitMs int64 `json:"awaitMs,omitzero"`
}

func (*EffectQueued) kind() string { return ".effect-queued" }

// AttemptBegun is committed before anything is sent.
type AttemptBegun struct {
	// Lease is the key of the row by which a host holds the attempt.
	Lease int64 `json:"lease,omitzero"`
	// Holder names the process in format 1, which kept the lease in the log.
	Holder string `json:"holder,omitempty"`
}

func (*AttemptBegun) kind() string { return ".attempt-begun" }

// LeaseRenewed extends a lease of format 1.
type LeaseRenewed struct{}

func (*LeaseRenewed) kind() string { return ".lease-renewed" }

// AttemptLost says that an attempt's host has gone quiet. Its result is refused from here on.
type AttemptLost struct{}

func (*AttemptLost) kind() string { return ".attempt-lost" }

// AttemptRefused says that an attempt failed and certainly had no effect.
type AttemptRefused struct{}

func (*AttemptRefused) kind() string { return ".attempt-refused" }

// KeysInherited gives a fork the keys of the calls whose outcome its source does not know.
type KeysInherited struct {
	Keys []InheritedKey `json:"keys"`
}

func (*KeysInherited) kind() string { return ".keys-inherited" }

// InheritedKey is the key of one execution of a node. Ordinal counts the executions before it.
type InheritedKey struct {
	NodeID   string    `json:"nodeId"`
	Ordinal  int       `json:"ordinal"`
	EffectID ids.Bound `json:"effectId"`
}

// CallAccepted says that a call has succeeded, and that its result is still to come.
type CallAccepted struct {
	Outputs expr.Values `json:"outputs,omitempty"`
}

func (*CallAccepted) kind() string { return ".call-accepted" }

// ResultCameEarly keeps a result that arrived before its call was answered.
type ResultCameEarly struct {
	Result expr.Value `json:"result"`
}

func (*ResultCameEarly) kind() string { return ".result-came-early" }
