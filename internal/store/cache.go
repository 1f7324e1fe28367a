package store

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
)

// revision follows the counter that Write.Invalidate raises.
type revision struct {
	// epoch rises whenever this process learns that cached data may be stale.
	epoch    atomic.Int64
	started  atomic.Int64
	failures atomic.Int64
	// trustedUntil is when the server on SQLite must next read, on the monotonic clock.
	trustedUntil atomic.Pointer[time.Time]

	mu       sync.Mutex
	finished int64
	value    int64
	err      error
}

// On SQLite only commands such as keys revoke write beside the one server. It
// trusts a reading for this long, and they wait as long after their commit
// before they report it, so no request that follows a revocation can miss it.
const revisionLease = 20 * time.Millisecond

func (db *DB) ownsSQLite() bool { return !db.Shared() && db.options.Serve }

// invalidated makes a commit that raised the revision known to every cache.
func (db *DB) invalidated() {
	db.revision.epoch.Add(1)
	if !db.Shared() && !db.ownsSQLite() {
		time.Sleep(revisionLease)
	}
}

// Refresh makes every Cache reflect each change acknowledged before the call. It is
// called as each request or background pass begins, which is why a revoked key
// fails on the very next request, whichever process revoked it. Callers that
// arrive together share one read, but never one that began before they did.
func (db *DB) Refresh(ctx context.Context) error {
	r := &db.revision
	if until := r.trustedUntil.Load(); until != nil && time.Until(*until) > 0 {
		return nil
	}
	arrived, failures := r.started.Load(), r.failures.Load()
	r.mu.Lock()
	defer r.mu.Unlock()
	// A failure need not be fresh, so nobody waits out two timeouts of a silent database.
	if r.finished > arrived || r.failures.Load() > failures {
		return r.err
	}
	r.finished = r.started.Add(1)
	until := time.Now().Add(revisionLease)
	var value int64
	// The read is shared, so one caller's hang-up must not fail it.
	r.err = db.QueryRow(context.WithoutCancel(ctx), `SELECT value FROM counters WHERE name = 'revision'`).Scan(&value)
	if r.err != nil {
		r.failures.Add(1)
		return r.err
	}
	if value != r.value {
		r.value = value
		r.epoch.Add(1)
	}
	if db.ownsSQLite() {
		r.trustedUntil.Store(&until)
	}
	return nil
}

// Cache holds rows that are read often and changed seldom, such as keys and
// subscriptions. Every write to those rows must call Write.Invalidate.
type Cache[K comparable, V any] struct {
	db      *DB
	load    func(context.Context, K) (V, error)
	entries *lru.Cache[K, cached[V]]
}

type cached[V any] struct {
	epoch int64
	value V
}

// NewCache returns a cache of at most size values. Errors are not cached.
func NewCache[K comparable, V any](db *DB, size int, load func(context.Context, K) (V, error)) *Cache[K, V] {
	entries, err := lru.New[K, cached[V]](size)
	if err != nil {
		panic(err) // only for a size below one
	}
	return &Cache[K, V]{db: db, load: load, entries: entries}
}

// Get returns a value no older than the last Refresh. Callers share it and must not change it.
func (c *Cache[K, V]) Get(ctx context.Context, key K) (V, error) {
	epoch := c.db.revision.epoch.Load()
	if entry, ok := c.entries.Get(key); ok && entry.epoch == epoch {
		return entry.value, nil
	}
	value, err := c.load(ctx, key)
	if err == nil {
		c.entries.Add(key, cached[V]{epoch: epoch, value: value})
	}
	return value, err
}
