package runs

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/nodes"
	"github.com/wophost/wophost/internal/store"
)

// businessMemory is how long a business key remembers its result, as the protocol asks.
const businessMemory = 14 * 24 * time.Hour

// businessResult is what an effect with a business key came to.
type businessResult struct {
	RequestDigest []byte      `json:"requestDigest"`
	Outputs       expr.Values `json:"outputs"`
}

var errHeld = errors.New("another attempt holds the business key")

// holderName names one attempt, so that even the next attempt of its own node,
// after a pause, waits for a request that is still on its way.
func (e *Engine) holderName(c call) string { return fmt.Sprintf("%s %s %d", e.self, c.run, c.row) }

// performOnce performs an effect unless some run of the tenant already has, in
// which case it returns that result. Runs that share a key take turns.
func (e *Engine) performOnce(wanted context.Context, c call) (expr.Values, error) {
	digest := sha256.Sum256(c.effect.Request.Real)
	earlier, err := e.holdOrRecall(wanted, c)
	switch {
	case err != nil:
		return nil, err
	case earlier == nil:
	case bytes.Equal(earlier.RequestDigest, digest[:]):
		return earlier.Outputs, nil
	default:
		return nil, &nodes.Failure{Code: fault.IdempotencyKeyMismatch, Message: "this business key has already been used for a different request, so nothing was sent"}
	}

	stop := every(renewEvery, func() {
		// A renewal that fails is made up for by the next, and by the provider's own key.
		_ = e.db.Exec(e.slots.open, `UPDATE business_effects SET expires_at = $1 WHERE effect_id = $2 AND holder = $3 AND result IS NULL`,
			e.db.Now().Add(lease).UnixMilli(), c.effect.ID.String(), e.holderName(c))
	})
	// The run may have been cancelled while the call waited its turn.
	var outputs expr.Values
	failed := e.withAttempt(wanted, c, func(*run, *node) {})
	if failed == nil {
		outputs, failed = e.perform(c)
	}
	stop()
	var w store.Write
	if failed == nil {
		plain, err := json.Marshal(businessResult{RequestDigest: digest[:], Outputs: outputs}, exactly)
		if err != nil {
			return nil, err
		}
		w.Exec(`INSERT INTO business_effects (effect_id, holder, expires_at, result) VALUES ($1, $2, $3, $4)
			ON CONFLICT (effect_id) DO UPDATE SET expires_at = excluded.expires_at, result = excluded.result
			WHERE business_effects.result IS NULL`,
			c.effect.ID.String(), e.holderName(c), e.db.Now().Add(businessMemory).UnixMilli(), e.key.Seal(c.resultLabel(), plain))
	} else {
		w.Exec(`DELETE FROM business_effects WHERE effect_id = $1 AND holder = $2 AND result IS NULL`, c.effect.ID.String(), e.holderName(c))
	}
	if err := e.persist(func(ctx context.Context) error { return e.db.Commit(ctx, &w) }); err != nil {
		e.log.Error("a business key's result was not recorded", "run", c.run, "node", c.nodeID, "error", err)
	}
	return outputs, failed
}

func (c call) resultLabel() string { return "business-effect " + c.effect.ID.String() }

// holdOrRecall waits until the call holds its key, or the key has a result.
func (e *Engine) holdOrRecall(wanted context.Context, c call) (*businessResult, error) {
	for {
		earlier, err := e.tryHold(wanted, c)
		if err == nil {
			return earlier, nil
		}
		if !errors.Is(err, errHeld) && !fault.Is(err, fault.Unavailable) || !rest(wanted, retryRest) {
			return nil, err
		}
	}
}

func (e *Engine) tryHold(ctx context.Context, c call) (*businessResult, error) {
	now := e.db.Now()
	var holder string
	var sealed []byte
	err := e.db.QueryRow(ctx, `SELECT holder, result FROM business_effects WHERE effect_id = $1 AND expires_at > $2`,
		c.effect.ID.String(), now.UnixMilli()).Scan(&holder, &sealed)
	switch {
	case errors.Is(err, store.ErrNoRows):
	case err != nil:
		return nil, err
	case sealed != nil:
		plain, err := e.key.Open(c.resultLabel(), sealed)
		if err != nil {
			return nil, err
		}
		var earlier businessResult
		return &earlier, json.Unmarshal(plain, &earlier)
	case holder == e.holderName(c):
		// An earlier try was committed, though it reported a failure.
	case e.db.Shared() || strings.HasPrefix(holder, e.self):
		// Any other holder is a process that had this database before, and is dead.
		return nil, errHeld
	}
	var w store.Write
	w.MustChange(errHeld, `INSERT INTO business_effects (effect_id, holder, expires_at) VALUES ($1, $2, $3)
		ON CONFLICT (effect_id) DO UPDATE SET holder = excluded.holder, expires_at = excluded.expires_at, result = NULL
		WHERE business_effects.expires_at <= $4 OR business_effects.holder = $5 AND business_effects.result IS NULL`,
		c.effect.ID.String(), e.holderName(c), now.Add(lease).UnixMilli(), now.UnixMilli(), holder)
	return nil, e.db.Commit(ctx, &w)
}
