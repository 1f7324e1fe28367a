package store

import (
	"context"
	"sync/atomic"
	"time"
)

// A key is 51 bits of microseconds since keyEpoch, which last until 2096, and
// then 12 bits that tell apart the processes that share a database.
const hostBits = 12

var keyEpoch = time.Date(2025, time.January, 1, 0, 0, 0, 0, time.UTC)

type keySource struct {
	host     int64
	lastTick atomic.Int64
}

func (k *keySource) claimHostNumber(ctx context.Context, db *DB) error {
	return db.Transact(ctx, func(tx Tx) error {
		return tx.QueryRow(ctx, `UPDATE counters SET value = (value + 1) % $1 WHERE name = 'host' RETURNING value`,
			int64(1<<hostBits)).Scan(&k.host)
	})
}

// NewKey returns a positive row key that no other host will mint. Keys rise
// with time, so inserts append to their indexes and lists sort by key.
func (db *DB) NewKey() int64 {
	now := db.Now().Sub(keyEpoch).Microseconds()
	for {
		last := db.keys.lastTick.Load()
		tick := max(now, last+1)
		if db.keys.lastTick.CompareAndSwap(last, tick) {
			return tick<<hostBits | db.keys.host
		}
	}
}

// KeyAt returns the lowest key minted at t, to turn a time range into a key range.
func KeyAt(t time.Time) int64 {
	const lastTick = 1<<(63-hostBits) - 1
	return min(max(t.Sub(keyEpoch).Microseconds(), 0), lastTick) << hostBits
}
