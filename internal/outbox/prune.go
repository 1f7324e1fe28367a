package outbox

import (
	"context"

	"github.com/wophost/wophost/internal/store"
)

// Prune deletes the deliveries that ended longer ago than the retention, the
// events that no delivery needs any more, and the health of origins unused since.
func (o *Outbox) Prune(ctx context.Context) error {
	cutoff := o.db.Now().Add(-o.retention())
	if err := o.db.Drain(ctx, `DELETE FROM endpoint_health WHERE (tenant, endpoint) IN (
		SELECT tenant, endpoint FROM endpoint_health WHERE channel <> 'webhook' AND attempted_at < $1 LIMIT $2)`, cutoff.UnixMilli(), WriteBatch); err != nil {
		return err
	}
	for after, before := int64(0), store.KeyAt(cutoff); after < before; {
		keys, err := store.Collect(ctx, o.db, store.Column[int64],
			`SELECT id FROM outbox WHERE id > $1 AND id < $2 ORDER BY id LIMIT $3`, after, before, WriteBatch)
		if err != nil || len(keys) == 0 {
			return err
		}
		first, last := keys[0], keys[len(keys)-1]
		events, err := store.Collect(ctx, o.db, store.Column[int64], `SELECT DISTINCT event FROM outbox
			WHERE id BETWEEN $1 AND $2 AND ended_at BETWEEN 1 AND $3`, first, last, cutoff.UnixMilli())
		if err != nil {
			return err
		}
		if after = last; len(events) == 0 {
			continue
		}
		var w store.Write
		w.Exec(`DELETE FROM outbox WHERE id BETWEEN $1 AND $2 AND ended_at BETWEEN 1 AND $3`, first, last, cutoff.UnixMilli())
		w.Exec(`DELETE FROM outbox_events WHERE id IN {keys}($1){/keys} AND NOT EXISTS (SELECT 1 FROM outbox d
			WHERE d.id > outbox_events.id AND d.id <= outbox_events.last_delivery AND d.event = outbox_events.id LIMIT 1 OFFSET 0)`, store.KeyList(events))
		if err := o.db.Commit(ctx, &w); err != nil {
			return err
		}
	}
	return nil
}
