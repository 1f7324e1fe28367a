package webhooks

import (
	"context"
	"time"

	"github.com/wophost/wophost/internal/store"
)

const surveyEvery = time.Second

// survey finds the work that no commit on this host announced: retries coming
// due, and whatever a restart or a dead host left behind.
func (d *dispatcher) survey(ctx context.Context) (time.Duration, error) {
	if err := d.db.Refresh(ctx); err != nil {
		return 0, err
	}
	more, err := d.expire(ctx)
	if err != nil {
		return 0, err
	}
	err = d.db.Query(ctx, func(row store.Row) error {
		var tenant string
		var queue, due int64
		if err := row.Scan(&tenant, &queue, &due); err != nil {
			return err
		}
		d.schedule.announce(tenant, queue, due)
		return nil
	}, queueHeads, d.db.Now().Add(horizon).UnixMilli())
	if more {
		return 0, err
	}
	return surveyEvery, err
}

// queueHeads hops through the index from the first row of one queue to the first
// of the next, so it costs one seek a queue however deep each is.
const queueHeads = `WITH RECURSIVE heads (id) AS (
		SELECT (SELECT id FROM deliveries WHERE state = 'pending' ORDER BY tenant, queue, due_at LIMIT 1)
		UNION ALL
		SELECT coalesce(
			(SELECT id FROM deliveries WHERE state = 'pending' AND tenant = d.tenant AND queue > d.queue ORDER BY queue, due_at LIMIT 1),
			(SELECT id FROM deliveries WHERE state = 'pending' AND tenant > d.tenant ORDER BY tenant, queue, due_at LIMIT 1))
		FROM heads CROSS JOIN deliveries d WHERE d.id = heads.id)
	SELECT d.tenant, d.queue, d.due_at FROM heads CROSS JOIN deliveries d WHERE d.id = heads.id AND d.due_at <= $1`

const overdue = `SELECT id FROM deliveries WHERE ended_at = 0 AND deadline > 0 AND deadline <= $1 ORDER BY deadline LIMIT $2`

// expire keeps the promise of maxElapsedMs, wherever a delivery is waiting.
func (d *dispatcher) expire(ctx context.Context) (more bool, err error) {
	now := d.now()
	keys, err := store.Collect(ctx, d.db, store.Column[int64], overdue, now, changeBatch)
	if err != nil {
		return false, err
	}
	var w store.Write
	for _, key := range keys {
		w.Exec(`UPDATE deliveries SET state = 'dead', reason = $2, ended = $3, ended_at = $4
			WHERE id = $1 AND ended_at = 0 AND deadline + 0 BETWEEN 1 AND $4`, key, reasonExhausted, d.db.NewKey(), now)
	}
	return len(keys) == changeBatch, d.db.Commit(ctx, &w)
}
