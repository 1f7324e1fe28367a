package store

import (
	"context"
	"runtime"
	"testing"
	"time"

	"github.com/wophost/wophost/internal/fair"
)

// awaitUsage waits until a pool has been asked for total, each waiter asking for the same amount.
func awaitUsage(t *testing.T, pool *fair.Pool, total, each int64) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(time.Millisecond) {
		used, waiters := pool.Usage()
		if used+int64(waiters)*each == total {
			return
		}
		if time.Now().After(deadline) {
			t.Errorf("%d is held and %d wait, want %d in all", used, waiters, total)
			return
		}
	}
}

func (db *DB) AwaitWriteCost(t *testing.T, total, each int64) {
	awaitUsage(t, db.writerShares, total, each)
}
func (db *DB) AwaitReads(t *testing.T, reads int64)     { awaitUsage(t, db.connections, reads, 1) }
func (db *DB) AwaitSetAside(t *testing.T, writes int64) { awaitUsage(t, db.asideShares, writes, 1) }

func (db *DB) RenewHostNumber(ctx context.Context) error { return db.renewHostNumber(ctx) }

// AwaitListening returns once a host on PostgreSQL has begun to listen, which wakes all of its watchers.
func (db *DB) AwaitListening() {
	for db.Shared() && !db.postgres.peers.listening.Load() {
		runtime.Gosched()
	}
}

// AwaitCrowds returns once every crowd of watchers has been woken.
func (db *DB) AwaitCrowds() {
	for waking := 1; waking > 0; runtime.Gosched() {
		db.signals.mu.Lock()
		waking = len(db.signals.crowds)
		db.signals.mu.Unlock()
	}
}
