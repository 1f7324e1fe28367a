package webhooks

import (
	"context"
	"time"

	"github.com/wophost/wophost/internal/store"
)

const (
	lease      = 10 * time.Second
	renewEvery = 3 * time.Second
)

// claim leases rows against other hosts and returns those that it won. The
// survey finds the others again if their winner does not finish them.
func (d *dispatcher) claim(ctx context.Context, rows []*delivery) (won []*delivery, err error) {
	keys := make([]int64, len(rows))
	for i, row := range rows {
		keys[i] = row.key
	}
	claimed := make(map[int64]progress, len(rows))
	now := d.db.Now()
	// Seen through even at shutdown, so that no lease is taken and then forgotten.
	ctx = context.WithoutCancel(ctx)
	err = d.db.Transact(ctx, func(tx store.Tx) error {
		// Losing a claim in a crash only means sending twice, so it need not wait for the disk.
		return tx.Query(ctx, func(row store.Row) error {
			var key int64
			var p progress
			err := row.Scan(&key, &p.attempts, &p.forgiven, &p.deadline, &p.log, nil)
			claimed[key] = p
			return err
		}, `UPDATE deliveries SET claim = $2, due_at = $4 WHERE id IN (
				SELECT id FROM deliveries WHERE id IN {keys}($1){/keys} AND ended_at = 0 AND due_at <= $3 {skip locked})
			RETURNING id, attempts, forgiven, deadline, log, set_config('synchronous_commit', 'off', true)`,
			store.KeyList(keys), d.token, now.UnixMilli(), now.Add(lease).UnixMilli())
	})
	if err == nil {
		// Another host may have just removed or paused a subscription.
		err = d.db.Refresh(ctx)
	}
	var lost []result
	for _, row := range rows {
		// Another host may have made an attempt since the row was read.
		if p, ours := claimed[row.key]; ours && err == nil {
			row.progress = p
			won = append(won, row)
			continue
		}
		d.schedule.vacate(row, postponed, now)
		lost = append(lost, result{key: row.key, from: row.from})
	}
	d.schedule.release(lost, now.UnixMilli())
	return won, err
}

func (d *dispatcher) renew(ctx context.Context) (time.Duration, error) {
	held := d.schedule.heldKeys()
	if len(held) == 0 {
		return renewEvery, nil
	}
	return renewEvery, d.db.Exec(ctx, `UPDATE deliveries SET due_at = $3 WHERE id IN (
		SELECT id FROM deliveries WHERE id IN {keys}($1){/keys} AND claim = $2 {skip locked})`,
		store.KeyList(held), d.token, d.db.Now().Add(lease).UnixMilli())
}
