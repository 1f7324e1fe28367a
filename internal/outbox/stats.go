package outbox

import (
	"context"
	"time"

	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/tenants"
)

// Stats describe the outbox.
type Stats struct {
	// Pending counts every host's deliveries that have not ended.
	Pending int64
	// OldestDue is how long the delivery that is most overdue has waited for its attempt. A suspended tenant's are not overdue.
	OldestDue time.Duration
	// InFlight counts this host's attempts.
	InFlight int
}

// Stats reads one index entry for each pending delivery.
func (o *Outbox) Stats(ctx context.Context) (Stats, error) {
	stats, now := Stats{InFlight: o.schedule.inFlight()}, o.now()
	const isActive = `tenant NOT IN (` + tenants.SuspendedSQL + `)`
	var due int64
	err := o.db.QueryRow(ctx, `SELECT CAST(sum(pending) AS BIGINT), coalesce(min(due), $1) FROM (
		SELECT count(*) AS pending, min(CASE WHEN `+isActive+` THEN due_at END) AS due FROM outbox WHERE queue IS NOT NULL
		UNION ALL SELECT sum(remaining), min(CASE WHEN `+isActive+` THEN created_at END) FROM outbox_fanouts) AS waiting`, now).Scan(&stats.Pending, &due)
	stats.OldestDue = time.Duration(max(now-due, 0)) * time.Millisecond
	return stats, err
}

// Backlog counts a tenant's deliveries that have not ended, those still to be
// fanned out included. It reads only the tenant's part of two indexes.
func Backlog(ctx context.Context, db *store.DB, tenant string) (int64, error) {
	return store.Column[int64](db.QueryRow(ctx, `SELECT (SELECT count(*) FROM outbox WHERE tenant = $1 AND queue IS NOT NULL) +
		(SELECT coalesce(sum(remaining), 0) FROM outbox_fanouts WHERE tenant = $1)`, tenant))
}
