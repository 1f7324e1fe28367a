package webhooks

import (
	"context"
	"fmt"
	"time"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/stamp"
	"github.com/wophost/wophost/internal/store"
)

// revive gives a delivery a full schedule of attempts again. $1 is the time.
const revive = `UPDATE deliveries SET state = 'pending', due_at = $1, claim = 0, forgiven = attempts, deadline = 0,
	reason = '', ended = 0, ended_at = 0, queue = webhook WHERE `

// Redeliver sends a delivery again, under the same id. One that is waiting for a retry goes at once.
func (s *Service) Redeliver(ctx context.Context, caller auth.Principal, id ids.Bound, ack store.Ack[Delivery]) (Delivery, error) {
	d, err := s.Delivery(ctx, caller.Tenant, id)
	switch {
	case err != nil:
		return Delivery{}, err
	case d.WebhookID.IsZero():
		return Delivery{}, fault.New(fault.NotFound, "this delivery's webhook has been deleted")
	case d.State == Withdrawn:
		return Delivery{}, fault.New(fault.InterruptAlreadyResolved, "this delivery was withdrawn, because its interrupt is closed")
	}
	now := s.now()
	var w store.Write
	// The state may have changed since it was read, so the row decides which of these applies.
	w.Exec(`UPDATE deliveries SET due_at = $1 WHERE id = $2 AND claim = 0 AND due_at > $1`, now, id.Key())
	w.Exec(revive+`id = $2 AND state IN ('delivered', 'dead')`, now, id.Key())
	s.audit.Record(&w, caller.Did("delivery.redeliver", id.String(), ""))
	w.AfterCommit(func() { s.tryAgain(id.Tenant, d.endpoint) })
	d.State, d.NextAttemptAt, d.EndedAt, d.Reason = Pending, stamp.Millis(now), "", ""
	return ack.Commit(ctx, s.db, &w, d)
}

// tryAgain takes a redelivery as word that the endpoint is mended.
func (s *Service) tryAgain(tenant string, endpoint int64) {
	s.schedule.forgive(tenant, endpoint)
	s.schedule.announce(tenant, max(endpoint, sharedQueue), 0)
}

// Redelivery selects dead letters by when they died: from Since, and before Until.
type Redelivery struct {
	Since time.Time `json:"since"`
	// Until is now if it is absent.
	Until time.Time `json:"until,omitzero"`
	// WebhookID is a subscription or CallbackID. If it is absent, all are selected.
	WebhookID ids.Bound `json:"webhookId,omitzero"`
}

// Redelivered answers a Redelivery.
type Redelivered struct {
	Count int `json:"redelivered"`
}

// RedeliverDead queues dead letters again. It commits in batches, so after an
// error some may have been queued, and asking again queues the rest.
func (s *Service) RedeliverDead(ctx context.Context, caller auth.Principal, r Redelivery, ack store.Ack[Redelivered]) (Redelivered, error) {
	if !r.Until.IsZero() && !r.Until.After(r.Since) {
		return Redelivered{}, fault.Invalid("until", "until must be later than since")
	}
	webhooks, err := s.selectWebhooks(ctx, caller.Tenant, r.WebhookID)
	if err != nil {
		return Redelivered{}, err
	}
	// What dies again while this runs is past the range, so it ends.
	from, to := store.KeyAt(r.Since), s.db.NewKey()
	if !r.Until.IsZero() {
		to = min(to, store.KeyAt(r.Until))
	}
	var result Redelivered
	for _, webhook := range webhooks {
		for revived := changeBatch; revived == changeBatch; result.Count += revived {
			if revived, err = s.reviveSome(ctx, caller.Tenant, webhook, from, to); err != nil {
				return Redelivered{}, err
			}
		}
	}
	var w store.Write
	target := caller.Tenant
	if !r.WebhookID.IsZero() {
		target = r.WebhookID.String()
	}
	s.audit.Record(&w, caller.Did("delivery.redeliver-dead", target, fmt.Sprintf("%d since %s", result.Count, r.Since.UTC().Format(time.RFC3339))))
	return ack.Commit(ctx, s.db, &w, result)
}

func (s *Service) selectWebhooks(ctx context.Context, tenant string, id ids.Bound) ([]int64, error) {
	if !id.IsZero() {
		key, err := s.webhookColumn(ctx, tenant, id)
		return []int64{key}, err
	}
	all, err := s.subscriptions.Get(ctx, tenant)
	keys := []int64{0}
	for _, sub := range all {
		keys = append(keys, sub.key)
	}
	return keys, err
}

func (s *Service) reviveSome(ctx context.Context, tenant string, webhook, from, to int64) (int, error) {
	var endpoints []int64
	err := s.db.Transact(ctx, func(tx store.Tx) (err error) {
		endpoints, err = store.Collect(ctx, tx, store.Column[int64], revive+`id IN (SELECT id FROM deliveries
			WHERE state = 'dead' AND tenant = $2 AND webhook = $3 AND ended >= $4 AND ended < $5 ORDER BY ended LIMIT $6 {for update})
			RETURNING endpoint`, s.now(), tenant, webhook, from, to, changeBatch)
		return err
	})
	for _, endpoint := range endpoints {
		s.tryAgain(tenant, endpoint)
	}
	return len(endpoints), err
}
