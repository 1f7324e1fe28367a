package effects

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/nodes"
	"github.com/wophost/wophost/internal/runs/journal"
	"github.com/wophost/wophost/internal/runs/machine"
	"github.com/wophost/wophost/internal/store"
)

// BusinessMemory is how long a business key remembers its result, as the protocol asks.
const BusinessMemory = 14 * 24 * time.Hour

// businessResult is what an effect with a business key came to, as it is stored.
type businessResult struct {
	RequestDigest []byte      `json:"requestDigest"`
	Outputs       expr.Values `json:"outputs"`
}

var errHeld = errors.New("another attempt holds the business key")

// performOnce performs an effect unless some run of the tenant already has, in
// which case it returns that result. Attempts that share a key take turns, so even
// the next attempt of one node, after a pause, waits for a request that is on its way.
func (r *Runner) performOnce(ctx context.Context, call machine.Call) (expr.Values, error) {
	if err := r.businessKeys.Lock(ctx, call.EffectID); err != nil {
		return nil, err
	}
	defer r.businessKeys.Unlock(call.EffectID)
	digest := sha256.Sum256(call.Attempt.Request.Real)
	earlier, err := r.holdOrRecall(ctx, call)
	switch {
	case err != nil:
		return nil, err
	case earlier == nil:
	case bytes.Equal(earlier.RequestDigest, digest[:]):
		return earlier.Outputs, nil
	default:
		return nil, &nodes.Failure{Code: fault.IdempotencyKeyMismatch, Message: "this business key has already been used for a different request, so nothing was sent"}
	}

	// The run may have been cancelled while the call waited its turn.
	var outputs expr.Values
	failed := r.runs.WantsCall(ctx, call)
	if failed == nil {
		outputs, failed = perform(ctx, call)
	}
	var w store.Write
	if failed == nil {
		plain, err := json.Marshal(businessResult{RequestDigest: digest[:], Outputs: outputs}, journal.Exactly)
		if err != nil {
			return nil, err
		}
		w.Exec(`INSERT INTO business_effects (effect_id, holder, expires_at, result) VALUES ($1, '', $2, $3)
			ON CONFLICT (effect_id) DO UPDATE SET expires_at = excluded.expires_at, result = excluded.result, call_id = NULL
			WHERE business_effects.result IS NULL`,
			call.EffectID.String(), r.db.Now().Add(BusinessMemory).UnixMilli(), r.sealer.Seal(resultLabel(call), plain))
	} else {
		w.Exec(`DELETE FROM business_effects WHERE effect_id = $1 AND call_id = $2 AND result IS NULL`, call.EffectID.String(), call.Lease)
	}
	if err := persist(ctx, func(ctx context.Context) error { return r.db.Commit(ctx, &w) }); err != nil {
		r.log.Error("a business key's result was not recorded", "run", call.RunID, "node", call.NodeID, "error", err)
	}
	return outputs, failed
}

func resultLabel(call machine.Call) string { return "business-effect " + call.EffectID.String() }

// holdOrRecall waits until the call holds its key, or the key has a result.
func (r *Runner) holdOrRecall(ctx context.Context, call machine.Call) (*businessResult, error) {
	for {
		earlier, err := r.tryHold(ctx, call)
		if errors.Is(err, errHeld) && errors.Is(r.runs.WantsCall(ctx, call), machine.ErrSuperseded) {
			return nil, machine.ErrSuperseded
		}
		if !errors.Is(err, errHeld) && !fault.Is(err, fault.Unavailable) || !pause(ctx) {
			return earlier, err
		}
	}
}

// keyIsTaken is true of a key that has a result, or is held by a call other than
// $3 whose lease has not lapsed at the time $2. A hold of format 1 names no call.
const keyIsTaken = `business_effects.expires_at > $2 AND (business_effects.call_id IS NULL OR EXISTS (
	SELECT 1 FROM run_calls c WHERE c.id = business_effects.call_id AND c.id <> $3 AND c.due_at > $2))`

func (r *Runner) tryHold(ctx context.Context, call machine.Call) (*businessResult, error) {
	now, key := r.db.Now(), call.EffectID.String()
	sealed, err := store.Column[[]byte](r.db.QueryRow(ctx, `SELECT result FROM business_effects WHERE effect_id = $1 AND `+keyIsTaken,
		key, now.UnixMilli(), call.Lease))
	switch {
	case errors.Is(err, store.ErrNoRows):
	case err != nil:
		return nil, err
	case sealed == nil:
		return nil, errHeld
	default:
		plain, err := r.sealer.Open(resultLabel(call), sealed)
		if err != nil {
			return nil, err
		}
		var earlier businessResult
		return &earlier, json.Unmarshal(plain, &earlier)
	}
	var w store.Write
	w.MustChange(errHeld, `INSERT INTO business_effects (effect_id, holder, expires_at, call_id) VALUES ($1, '', $4, $3)
		ON CONFLICT (effect_id) DO UPDATE SET holder = '', expires_at = excluded.expires_at, call_id = excluded.call_id, result = NULL
		WHERE NOT (`+keyIsTaken+`)`, key, now.UnixMilli(), call.Lease, now.Add(longestHold).UnixMilli())
	return nil, r.db.Commit(ctx, &w)
}

// longestHold outlasts any attempt. It only lets a hold that was abandoned be pruned.
const longestHold = 24 * time.Hour

// Prune forgets business keys whose time is up.
func (r *Runner) Prune(ctx context.Context) error {
	const batch = 200
	return r.db.Drain(ctx, `DELETE FROM business_effects WHERE effect_id IN
		(SELECT effect_id FROM business_effects WHERE expires_at < $1 LIMIT $2 {skip locked})`, r.db.Now().UnixMilli(), batch)
}
