package store

import (
	"context"
	"errors"
	"sync/atomic"
	"time"
)

// A key is 51 bits of microseconds since keyEpoch, which last until 2096, and
// then 12 bits that tell apart the processes that share a database.
const hostBits = 12

var keyEpoch = time.Date(2025, time.January, 1, 0, 0, 0, 0, time.UTC)

// A process reserves its host number for hostNumberLife, and renews that while it lives.
const (
	hostNumberLife    = 10 * time.Minute
	hostNumberRenewal = time.Minute
)

type keySource struct {
	host     atomic.Int64
	lastTick atomic.Int64
	// holder tells this process's reservation from a later one of the same number.
	holder int64
}

// reserveHostNumber takes the next number that no live process has.
func (db *DB) reserveHostNumber(ctx context.Context) error {
	now := db.Now()
	return db.Transact(ctx, func(tx Tx) error {
		for range 1 << hostBits {
			number, err := Column[int64](tx.QueryRow(ctx,
				`UPDATE counters SET value = (value + 1) % $1 WHERE name = 'host' RETURNING value`, int64(1<<hostBits)))
			if err != nil {
				return err
			}
			taken, err := tx.Exec(ctx, `INSERT INTO host_numbers (number, holder, expires_at) VALUES ($1, $2, $3)
				ON CONFLICT (number) DO UPDATE SET holder = excluded.holder, expires_at = excluded.expires_at
				WHERE host_numbers.expires_at <= $4`, number, db.keys.holder, now.Add(hostNumberLife).UnixMilli(), now.UnixMilli())
			if err != nil {
				return err
			}
			if taken > 0 {
				db.keys.host.Store(number)
				return nil
			}
		}
		return errors.New("4,096 wophost processes have used this database in the last ten minutes, and no more can; try again later")
	})
}

var errHostNumberLost = errors.New("another process has this host number")

// renewHostNumber takes a new number if the process was stopped for so long that it lost its own.
func (db *DB) renewHostNumber(ctx context.Context) error {
	var w Write
	w.MustChange(errHostNumberLost, `UPDATE host_numbers SET expires_at = $1 WHERE number = $2 AND holder = $3`,
		db.Now().Add(hostNumberLife).UnixMilli(), db.keys.host.Load(), db.keys.holder)
	err := db.Commit(ctx, &w)
	if errors.Is(err, errHostNumberLost) {
		return db.reserveHostNumber(ctx)
	}
	return err
}

func (db *DB) keepHostNumber(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(hostNumberRenewal):
			if err := db.renewHostNumber(ctx); err != nil && ctx.Err() == nil {
				db.options.Log.Warn("could not renew the host number", "error", err)
			}
		}
	}
}

// releaseHostNumber keeps a script that runs thousands of commands from using every number up.
func (db *DB) releaseHostNumber() {
	// If this fails, the reservation lapses.
	_ = db.Exec(context.Background(), `DELETE FROM host_numbers WHERE number = $1 AND holder = $2`, db.keys.host.Load(), db.keys.holder)
}

// NewKey returns a positive row key that no other host will mint. Keys rise
// with time, so inserts append to their indexes and lists sort by key.
func (db *DB) NewKey() int64 {
	now := db.Now().Sub(keyEpoch).Microseconds()
	for {
		last := db.keys.lastTick.Load()
		tick := max(now, last+1)
		if db.keys.lastTick.CompareAndSwap(last, tick) {
			return tick<<hostBits | db.keys.host.Load()
		}
	}
}

// KeyAt returns the lowest key minted at t, to turn a time range into a key range.
func KeyAt(t time.Time) int64 {
	const lastTick = 1<<(63-hostBits) - 1
	return min(max(t.Sub(keyEpoch).Microseconds(), 0), lastTick) << hostBits
}
