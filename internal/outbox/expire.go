package outbox

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/tenants"
)

const (
	// One survey makes at most expiryWrites writes of each kind, and then rests, so
	// that a large backlog that runs out of time leaves the writer to others.
	expiryWrites = 16
	expiryRest   = 20 * time.Millisecond
)

// expiring is a pending delivery that is out of time.
type expiring struct {
	key, endpoint int64
	tenant        string
	tried         bool
}

const (
	expiringColumns = `SELECT id, endpoint, tenant, deadline IS NOT NULL FROM outbox `
	pastDeadline    = expiringColumns + `WHERE deadline <= $1 AND tenant NOT IN (` + tenants.SparedSQL + `) ORDER BY deadline LIMIT $2`
	longOverdue     = expiringColumns + `WHERE tenant = $3 AND queue = $4 AND due_at <= $1 ORDER BY due_at LIMIT $2`
)

// expire makes dead letters of the deliveries that are out of time, wherever they
// wait, and reports whether there may be more. A delivery is out of time:
//
//   - at its deadline, which its first failure sets;
//   - once it has waited as long as that for an endpoint that failed throughout;
//   - once it has waited for the retention, whatever the cause.
//
// Time spent suspended is not held against a tenant.
func (o *Outbox) expire(ctx context.Context, heads []queueHead) (more bool, err error) {
	now := o.now()
	more = true
	for writes := 0; more && writes < expiryWrites; writes++ {
		if more, err = o.expireBatch(ctx, pastDeadline, now); err != nil {
			return false, err
		}
	}
	writes := 0
	for _, h := range heads {
		cutoff, failedThroughout := now-o.retention().Milliseconds(), now-o.retry.lifetime()
		if h.due > max(cutoff, failedThroughout) || o.options.Tenants.Spared(h.tenant) {
			continue
		}
		ctx := store.OnBehalfOf(ctx, h.tenant)
		subs, err := o.subscribers.Subscriptions(ctx, h.tenant)
		if err != nil {
			return false, err
		}
		if o.schedule.failingSince(h.tenant, h.queue.key, subs.get(h.queue.key).Revision) <= failedThroughout {
			cutoff = max(cutoff, failedThroughout)
		}
		for full := h.due <= cutoff; full; writes++ {
			if writes == expiryWrites {
				return true, nil
			}
			if full, err = o.expireBatch(ctx, longOverdue, cutoff, h.tenant, h.queue.key); err != nil {
				return false, err
			}
		}
	}
	return more, nil
}

// expireBatch runs one of the queries above, and reports whether it filled its batch.
func (o *Outbox) expireBatch(ctx context.Context, query string, cutoff int64, args ...any) (full bool, err error) {
	rows, err := store.Collect(ctx, o.db, func(row store.Row) (e expiring, err error) {
		err = row.Scan(&e.key, &e.endpoint, &e.tenant, &e.tried)
		return e, err
	}, query, append([]any{cutoff, WriteBatch}, args...)...)
	if err != nil {
		return false, err
	}
	slices.SortFunc(rows, func(a, b expiring) int { return cmp.Compare(a.key, b.key) })
	var w store.Write
	for _, e := range rows {
		subs, err := o.subscribers.Subscriptions(store.OnBehalfOf(ctx, e.tenant), e.tenant)
		if err != nil {
			return false, err
		}
		reason := ReasonExpired
		if e.tried {
			reason = ReasonExhausted
		}
		// The row may have been redelivered since it was read.
		w.Exec(`UPDATE outbox SET state = 'dead', reason = $2, dead_key = $3, ended_at = $4, queue = NULL, deadline = NULL
			WHERE id = $1 AND ended_at = 0 AND (due_at <= $5 OR deadline <= $5)`,
			e.key, string(cmp.Or(subs.get(e.endpoint).Held, reason)), o.db.NewKey(), o.now(), cutoff)
	}
	return len(rows) == WriteBatch, o.db.Commit(ctx, &w)
}
