package outbox

import (
	"context"
	"time"

	"github.com/wophost/wophost/internal/store"
)

const surveyEvery = time.Second

// queueHead is a queue, and when its first row is due.
type queueHead struct {
	tenant string
	queue  endpointRef
	due    int64
}

// Survey finds the work that no commit on this host announced: retries coming
// due, and whatever a restart or a dead host left behind. It also gives up the
// deliveries that are out of time. Run repeats it after the rest that it returns.
func (o *Outbox) Survey(ctx context.Context) (rest time.Duration, err error) {
	if err := o.db.Refresh(ctx); err != nil {
		return 0, err
	}
	heads, err := store.Collect(ctx, o.db, func(row store.Row) (h queueHead, err error) {
		if err = row.Scan(&h.tenant, &h.queue.channel, &h.queue.key, &h.due); h.queue.key == sharedQueue.key {
			h.queue = sharedQueue
		}
		return h, err
	}, queueHeads, o.db.Now().Add(horizon).UnixMilli())
	if err != nil {
		return 0, err
	}
	more, err := o.expire(ctx, heads)
	for _, h := range heads {
		o.schedule.announce(h.tenant, h.queue, h.due)
	}
	if more {
		return expiryRest, err
	}
	return surveyEvery, err
}

// queueHeads hops through the index from the first row of one queue to the first
// of the next, so it costs one seek a queue however deep each is.
const queueHeads = `WITH RECURSIVE heads (id) AS (
		SELECT (SELECT id FROM outbox WHERE queue IS NOT NULL ORDER BY tenant, queue, due_at LIMIT 1)
		UNION ALL
		SELECT coalesce(
			(SELECT id FROM outbox WHERE tenant = d.tenant AND queue > d.queue ORDER BY queue, due_at LIMIT 1),
			(SELECT id FROM outbox WHERE queue IS NOT NULL AND tenant > d.tenant ORDER BY tenant, queue, due_at LIMIT 1))
		FROM heads CROSS JOIN outbox d WHERE d.id = heads.id)
	SELECT d.tenant, d.channel, d.queue, d.due_at FROM heads CROSS JOIN outbox d WHERE d.id = heads.id AND d.due_at <= $1`

// adoptEvery is long, as only a rolling upgrade leaves anything to adopt.
const adoptEvery = 5 * time.Second

// adopt moves into the outbox what a host of the first release has written to its
// own table since the migration, and has now ended or left unattended.
func (o *Outbox) adopt(ctx context.Context) (time.Duration, error) {
	keys, err := store.Collect(ctx, o.db, store.Column[int64], `SELECT id FROM deliveries WHERE ended_at > 0 OR due_at < $1 LIMIT $2`,
		o.db.Now().Add(-adoptEvery).UnixMilli(), WriteBatch)
	if err != nil || len(keys) == 0 {
		return adoptEvery, err
	}
	var w store.Write
	w.Exec(`INSERT INTO outbox (`+adopted+`) SELECT `+adopted+` FROM deliveries_as_outbox WHERE id IN {keys}($1){/keys} ON CONFLICT DO NOTHING`, store.KeyList(keys))
	w.Exec(`DELETE FROM deliveries WHERE id IN {keys}($1){/keys}`, store.KeyList(keys))
	return 0, o.db.Commit(ctx, &w)
}

const adopted = `id, tenant, opaque, event, channel, endpoint, created_at, state, queue, due_at, deadline,
	attempts, earlier_attempts, log, ended_at, reason, dead_key, subject, address`
