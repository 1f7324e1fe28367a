package outbox

import (
	"cmp"
	"context"
	"strconv"
	"time"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/stamp"
	"github.com/wophost/wophost/internal/store"
)

// revive gives a delivery a full schedule of attempts again. $1 is the time.
const revive = `UPDATE outbox SET state = 'pending', due_at = $1, holder = 0, earlier_attempts = attempts,
	reason = '', dead_key = NULL, ended_at = 0, queue = CASE WHEN channel = 'webhook' THEN endpoint ELSE 0 END WHERE `

// Redeliver sends a delivery again, under the same id. One that is waiting for a retry goes at once.
func (o *Outbox) Redeliver(ctx context.Context, caller auth.Principal, id ids.Bound, ack store.Ack[Delivery]) (Delivery, error) {
	d, err := o.Delivery(ctx, caller.Tenant, id)
	switch {
	case err != nil:
		return Delivery{}, err
	case d.WebhookID.IsZero():
		return Delivery{}, fault.New(fault.NotFound, "this delivery's webhook has been deleted")
	case d.State == Withdrawn:
		return Delivery{}, fault.New(fault.InterruptAlreadyResolved, "this delivery was withdrawn: "+cmp.Or(d.Explanation, ReasonClosed.Explain()))
	}
	now := o.now()
	var w store.Write
	// The state may have changed since it was read, so the row decides which of these applies.
	w.Exec(`UPDATE outbox SET due_at = $1 WHERE id = $2 AND holder = 0 AND due_at > $1`, now, id.Key())
	w.Exec(revive+`id = $2 AND state IN ('delivered', 'dead')`, now, id.Key())
	o.audit.Record(&w, caller.Did("delivery.redeliver", id.String(), ""))
	w.AfterCommit(func() { o.schedule.closeBreaker(id.Tenant, d.endpoint) })
	d.State, d.NextAttemptAt, d.EndedAt, d.Reason = Pending, stamp.Millis(now), "", ""
	if d.endpoint.channel == Webhook {
		subs, err := o.subscribers.Subscriptions(ctx, id.Tenant)
		if err != nil {
			return Delivery{}, err
		}
		d.showSubscription(subs.get(d.endpoint.key))
	}
	d.Explanation = d.Reason.Explain()
	return ack.Commit(ctx, o.db, &w, d)
}

// Redelivery selects dead letters by when they died: from Since, and before Until.
type Redelivery struct {
	// Since is the start of the retention if it is absent.
	Since time.Time `json:"since,omitzero"`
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
func (o *Outbox) RedeliverDead(ctx context.Context, caller auth.Principal, r Redelivery, ack store.Ack[Redelivered]) (Redelivered, error) {
	if !r.Until.IsZero() && !r.Until.After(r.Since) {
		return Redelivered{}, fault.Invalid("until", "until must be later than since")
	}
	selected, err := o.selection(ctx, caller.Tenant, r.WebhookID)
	if err != nil {
		return Redelivered{}, err
	}
	var result Redelivered
	ranges, first := selected.ranges(caller.Tenant, []State{Dead})
	for _, condition := range ranges {
		count, err := o.reviveRange(ctx, caller.Tenant, condition, first, r)
		if result.Count += count; err != nil {
			return Redelivered{}, err
		}
	}
	var w store.Write
	target := caller.Tenant
	if !r.WebhookID.IsZero() {
		target = r.WebhookID.String()
	}
	detail := strconv.Itoa(result.Count)
	if !r.Since.IsZero() {
		detail += " since " + r.Since.UTC().Format(time.RFC3339)
	}
	o.audit.Record(&w, caller.Did("delivery.redeliver-dead", target, detail))
	return ack.Commit(ctx, o.db, &w, result)
}

// reviveRange walks one range of dead letters once, so it ends even if they die again meanwhile.
func (o *Outbox) reviveRange(ctx context.Context, tenant, condition string, first any, r Redelivery) (count int, _ error) {
	from, to := store.KeyAt(r.Since), o.db.NewKey()
	if !r.Until.IsZero() {
		to = min(to, store.KeyAt(r.Until))
	}
	type letter struct {
		key      int64
		endpoint endpointRef
	}
	for after := int64(0); ; {
		letters, err := store.Collect(ctx, o.db, func(row store.Row) (l letter, err error) {
			err = row.Scan(&l.key, &l.endpoint.channel, &l.endpoint.key)
			return l, err
		}, `SELECT id, channel, endpoint FROM outbox WHERE `+condition+` AND id > $2 AND dead_key >= $3 AND dead_key < $4 ORDER BY id LIMIT $5`,
			first, after, from, to, WriteBatch)
		if err != nil || len(letters) == 0 {
			return count, err
		}
		subs, err := o.subscribers.Subscriptions(ctx, tenant)
		if err != nil {
			return count, err
		}
		var keys []int64
		for _, l := range letters {
			if after = l.key; l.endpoint.channel != Webhook || subs.Index(l.endpoint.key) >= 0 {
				keys = append(keys, l.key)
			}
		}
		var revived int64
		if err := o.db.Transact(ctx, func(tx store.Tx) (err error) {
			revived, err = tx.Exec(ctx, revive+`id IN {keys}($2){/keys} AND state = 'dead'`, o.now(), store.KeyList(keys))
			return err
		}); err != nil {
			return count, err
		}
		count += int(revived)
		for _, l := range letters {
			o.schedule.closeBreaker(tenant, l.endpoint)
		}
	}
}
