package effects

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/nodes"
	"github.com/wophost/wophost/internal/runs/journal"
	"github.com/wophost/wophost/internal/runs/machine"
	"github.com/wophost/wophost/internal/store"
)

// BusinessMemory is how long a business key remembers its result, as the protocol asks.
const BusinessMemory = 14 * 24 * time.Hour

// businessResult is what an effect with a business key came to, as it is stored.
type businessResult struct {
	// RequestDigest is of the request's bytes, and is all that format 1 stored.
	RequestDigest []byte `json:"requestDigest"`
	// CallDigest leaves out what makes no difference to the service.
	CallDigest []byte           `json:"callDigest,omitempty"`
	Outputs    expr.Values      `json:"outputs"`
	Occasion   machine.Occasion `json:"occasion,omitzero"`
}

func newBusinessResult(call machine.Call) (result businessResult, err error) {
	digest := sha256.Sum256(call.Attempt.Request.Real)
	result.RequestDigest, result.Occasion = digest[:], call.Occasion
	if digester, ok := call.Performer.(nodes.Digester); ok {
		result.CallDigest, err = digester.Digest(call.Attempt.Request)
	}
	return result, err
}

// isSameCall compares a stored result with a new one, whose request is given.
func (b businessResult) isSameCall(other businessResult, request []byte) bool {
	if len(b.CallDigest) == 0 {
		return isFormat1Digest(b.RequestDigest, request)
	}
	return bytes.Equal(b.CallDigest, other.CallDigest)
}

// KeyMismatch is the failure of a call whose business key has a result for another request.
func KeyMismatch() error {
	return &nodes.Failure{Code: fault.IdempotencyKeyMismatch, Message: "this business key has already been used for a different request, so nothing was sent"}
}

var errHeld = errors.New("another attempt holds the business key")

// holdIfNew has the write that begins an attempt also hold its key, if the key has
// never been seen. That is the usual case, and the call then waits for nothing more.
func (r *Runner) holdIfNew(w *store.Write, call *Call) {
	if call.keyLocked = call.FormerID.IsZero() && r.businessKeys.TryLock(call.EffectID); call.keyLocked {
		w.Try(&call.keyIsNew, `INSERT INTO business_effects (effect_id, holder, expires_at, call_id) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING`,
			call.EffectID.String(), call.Attempt.IdempotencyKey, r.db.Now().Add(BusinessMemory).UnixMilli(), call.Lease)
	}
}

// performOnce performs an effect unless some run of the tenant already has, in
// which case it returns that result. Attempts that share a key take turns, so even
// the next attempt of one node, after a pause, waits for a request that is on its way.
// The caller must call releaseKey.
func (r *Runner) performOnce(ctx context.Context, call *Call) (outputs expr.Values, failed error) {
	result, err := newBusinessResult(call.Call)
	if err != nil {
		return nil, err
	}
	if !call.keyIsNew {
		earlier, err := r.holdOrRecall(ctx, call)
		switch {
		case err != nil:
			return nil, err
		case earlier == nil:
		case earlier.isSameCall(result, call.Attempt.Request.Real):
			if err := call.Occasion.Repeats(earlier.Occasion); err != nil {
				return nil, err
			} else if len(earlier.CallDigest) == 0 {
				return earlier.Outputs.WithOldMasksScrubbed(), nil
			}
			return earlier.Outputs, nil
		default:
			return nil, KeyMismatch()
		}

		// The run may have been cancelled, or a secret changed, while the call waited its turn.
		failed = cmp.Or(r.db.Refresh(ctx), r.runs.WantsCall(ctx, call.Call))
	}
	if failed == nil {
		outputs, failed = perform(ctx, call.Call)
	}
	switch known, ok := errors.AsType[*nodes.Failure](failed); {
	case failed == nil:
		result.Outputs = outputs
		return outputs, r.keepResult(call, result)
	case call.Attempt.MayRepeat || ok && known.OutcomeUnknown:
		// The hold lapses with the call's lease. Its row stays, to say that the service may have the key.
	default:
		call.settle = func(w *store.Write) {
			w.Exec(`DELETE FROM business_effects WHERE effect_id = $1 AND call_id = $2 AND result IS NULL`, call.EffectID.String(), call.Lease)
		}
	}
	return nil, failed
}

func (r *Runner) keepResult(call *Call, result businessResult) error {
	plain, err := json.Marshal(result, journal.Exactly)
	if err != nil {
		return err
	}
	sealed := r.sealer.Seal(resultLabel(call.EffectID), plain)
	call.settle = func(w *store.Write) {
		w.Exec(`INSERT INTO business_effects (effect_id, holder, expires_at, result) VALUES ($1, '', $2, $3)
			ON CONFLICT (effect_id) DO UPDATE SET expires_at = excluded.expires_at, result = excluded.result, call_id = NULL
			WHERE business_effects.result IS NULL`, call.EffectID.String(), r.db.Now().Add(BusinessMemory).UnixMilli(), sealed)
	}
	return nil
}

// releaseKey ends a call's turn at its key. If the run could not take the call's end, what became of the key is recorded by itself.
func (r *Runner) releaseKey(ctx context.Context, call *Call) {
	defer r.Abandon(call)
	var w store.Write
	call.End(&w)
	if err := persist(ctx, func(ctx context.Context) error { return r.db.Commit(ctx, &w) }); err != nil {
		r.log.Error("a business key's result was not recorded", "run", call.RunID, "node", call.NodeID, "error", err)
	}
}

func resultLabel(effectID ids.Bound) string { return "business-effect " + effectID.String() }

// holdOrRecall waits until the call holds its key, or the key has a result.
// It sets MayRepeat if an earlier call with the key came to no known end.
func (r *Runner) holdOrRecall(ctx context.Context, call *Call) (*businessResult, error) {
	if !call.keyLocked {
		if err := r.businessKeys.Lock(ctx, call.EffectID); err != nil {
			return nil, err
		}
		call.keyLocked = true
	}
	for {
		earlier, err := r.tryHold(ctx, &call.Call)
		if errors.Is(err, errHeld) && errors.Is(r.runs.WantsCall(ctx, call.Call), machine.ErrSuperseded) {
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

// keyState is what the store has of one business key.
type keyState struct {
	result *businessResult
	// isHeld is a call under way, and wasAbandoned one that ended with no known outcome.
	isHeld, wasAbandoned bool
	// sent is that call's Idempotency-Key. The column holder has it, except in a hold of format 1.
	sent string
	// callID names the call in the row, and is 0 for none and noRow if there is no row.
	callID int64
}

const noRow = -1

func (r *Runner) readKey(ctx context.Context, effectID ids.Bound, lease int64) (state keyState, err error) {
	var sealed []byte
	var taken int64
	err = r.db.QueryRow(ctx, `SELECT result, coalesce(call_id, 0), CASE WHEN call_id IS NULL THEN '' ELSE holder END, CASE WHEN `+keyIsTaken+` THEN 1 ELSE 0 END FROM business_effects WHERE effect_id = $1`,
		effectID.String(), r.db.Now().UnixMilli(), lease).Scan(&sealed, &state.callID, &state.sent, &taken)
	switch {
	case errors.Is(err, store.ErrNoRows):
		return keyState{callID: noRow}, nil
	case err != nil:
		return state, err
	case sealed == nil || taken == 0:
		state.isHeld, state.wasAbandoned = taken == 1, sealed == nil
		return state, nil
	}
	plain, err := r.sealer.Open(resultLabel(effectID), sealed)
	if err == nil {
		err = json.Unmarshal(plain, &state.result)
	}
	return state, err
}

func (r *Runner) tryHold(ctx context.Context, call *machine.Call) (_ *businessResult, err error) {
	// Format 1 sent the id of the key as spelt, and kept no row of a call with no answer. So that
	// spelling is sent, unless a call that may have arrived is known to have sent another.
	sent := cmp.Or(call.FormerID.Opaque, call.EffectID.Opaque)
	var state keyState
	for _, effectID := range []ids.Bound{call.FormerID, call.EffectID} {
		if effectID.IsZero() {
			continue
		}
		switch state, err = r.readKey(ctx, effectID, call.Lease); {
		case err != nil || state.result != nil:
			return state.result, err
		case state.isHeld:
			return nil, errHeld
		case state.wasAbandoned:
			call.Attempt.MayRepeat, sent = true, cmp.Or(state.sent, effectID.Opaque)
		}
	}
	call.Attempt.IdempotencyKey = sent
	now, key := r.db.Now(), call.EffectID.String()
	var w store.Write
	// The row must be the one that was read. On PostgreSQL this statement may wait for another
	// host's new hold, and would then see that row but not the call that was committed with it.
	w.MustChange(errHeld, `INSERT INTO business_effects (effect_id, holder, expires_at, call_id) VALUES ($1, $5, $4, $3)
		ON CONFLICT (effect_id) DO UPDATE SET holder = excluded.holder, expires_at = excluded.expires_at, call_id = excluded.call_id, result = NULL
		WHERE coalesce(business_effects.call_id, 0) = $6 AND NOT (`+keyIsTaken+`)`,
		key, now.UnixMilli(), call.Lease, now.Add(BusinessMemory).UnixMilli(), sent, state.callID)
	return nil, r.db.Commit(ctx, &w)
}

// Prune forgets business keys whose time is up.
func (r *Runner) Prune(ctx context.Context) error {
	const batch = 200
	return r.db.Drain(ctx, `DELETE FROM business_effects WHERE effect_id IN
		(SELECT effect_id FROM business_effects WHERE expires_at < $1 LIMIT $2 {skip locked})`, r.db.Now().UnixMilli(), batch)
}
