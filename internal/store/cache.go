package store

import (
	"context"
	"sync"
	"sync/atomic"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/wophost/wophost/internal/keylock"
)

// EveryTenant stands for the tenant of what belongs to the whole host.
const EveryTenant = ""

// revisionLock is the Write.Lock key of the revision counter. No row has the key 0.
const revisionLock = 0

// Invalidate drops what every Cache holds of a tenant, on every host, as of the commit.
func (w *Write) Invalidate(tenant string) {
	const revision = `(SELECT value FROM counters WHERE name = 'revision')`
	w.invalidated = append(w.invalidated, tenant)
	w.Lock(revisionLock)
	w.Exec(`UPDATE counters SET value = value + 1 WHERE name = 'revision'`)
	w.Exec(`INSERT INTO invalidations (revision, tenant) VALUES (`+revision+`, $1)`, tenant)
	w.Exec(`DELETE FROM invalidations WHERE revision <= ` + revision + ` - 1000`)
}

// revision follows the counter that Write.Invalidate raises.
type revision struct {
	// epoch rises whenever this process learns that cached data may be stale.
	epoch atomic.Int64
	// staleBefore maps a tenant, or EveryTenant, to the epoch of its last change.
	staleBefore sync.Map

	started  atomic.Int64
	failures atomic.Int64
	// value is the counter as last read, and calm counts the reads since anything was found changed.
	value, calm atomic.Int64

	// mu is held while the counter is read.
	mu       sync.Mutex
	finished int64
	err      error

	// invalidating keeps a tenant's epoch from being set back by a slower goroutine.
	invalidating sync.Mutex
}

func (r *revision) invalidate(tenant string) {
	r.invalidating.Lock()
	defer r.invalidating.Unlock()
	r.calm.Store(0)
	r.staleBefore.Store(tenant, r.epoch.Add(1))
}

func (r *revision) changedSince(tenant string, epoch int64) bool {
	changed, ok := r.staleBefore.Load(tenant)
	return ok && changed.(int64) > epoch
}

// Refresh makes every Cache reflect each change acknowledged before the call. It is
// called as each request or background pass begins, which is why a revoked key
// fails on the very next request, whichever process revoked it. Callers that
// arrive together share one read, but never one that began before they did.
// On SQLite there is no read if no other process has committed since the last.
func (db *DB) Refresh(ctx context.Context) error {
	if db.marks().unchanged() {
		return nil
	}
	return db.shareRevisionRead(ctx)
}

func (db *DB) marks() *commitMarks {
	if db.Shared() {
		return nil
	}
	return db.sqlite.marks
}

func (db *DB) shareRevisionRead(ctx context.Context) error {
	r := &db.revision
	arrived, failures := r.started.Load(), r.failures.Load()
	r.mu.Lock()
	defer r.mu.Unlock()
	// A failure need not be fresh, so nobody waits out two timeouts of a silent database.
	if r.finished > arrived || r.failures.Load() > failures {
		return r.err
	}
	r.finished = r.started.Add(1)
	mark, marked := db.marks().read()
	// The read is shared, so it is not the caller's to cancel, nor to queue behind the caller's other reads.
	if r.err = db.readRevision(ForJob(context.WithoutCancel(ctx), "revision")); r.err != nil {
		r.failures.Add(1)
	} else if marked {
		db.marks().known.Store(&mark)
	}
	return r.err
}

func (db *DB) readRevision(ctx context.Context) error {
	r := &db.revision
	latest, err := Column[int64](db.QueryRow(ctx, `SELECT value FROM counters WHERE name = 'revision'`))
	if err != nil {
		return err
	}
	known := r.value.Load()
	if latest == known {
		r.calm.Add(1)
		return nil
	}
	tenants, err := Collect(ctx, db, Column[string], `SELECT tenant FROM invalidations WHERE revision > $1 AND revision <= $2`, known, latest)
	if err != nil {
		return err
	}
	// This process is too far behind, or a host raised the counter without saying for whom.
	if int64(len(tenants)) != latest-known {
		tenants = []string{EveryTenant}
	}
	for _, tenant := range tenants {
		r.invalidate(tenant)
	}
	r.value.Store(latest)
	return nil
}

// Cache holds rows that are read often and changed seldom, such as keys and
// subscriptions. Every write to those rows must call Write.Invalidate.
type Cache[K comparable, V any] struct {
	db      *DB
	owner   func(K, V) (tenant string)
	load    func(context.Context, K) (V, error)
	entries *lru.Cache[K, cached[V]]
	loading keylock.Locks[K]

	weigh    func(K, V) int
	maxBytes int64
	bytes    atomic.Int64
}

type cached[V any] struct {
	epoch  int64
	tenant string
	bytes  int64
	value  V
}

// NewCache returns a cache of at most size values. owner names the tenant whose
// Invalidate drops a value. Errors are not cached.
func NewCache[K comparable, V any](db *DB, size int, owner func(K, V) string, load func(context.Context, K) (V, error)) *Cache[K, V] {
	c := &Cache[K, V]{db: db, owner: owner, load: load}
	entries, err := lru.NewWithEvict(size, func(_ K, old cached[V]) { c.bytes.Add(-old.bytes) })
	if err != nil {
		panic(err) // only for a size below one
	}
	c.entries = entries
	return c
}

// Weighed bounds a new cache in bytes too, for values whose size a tenant chooses. The latest value is kept whatever it weighs.
func (c *Cache[K, V]) Weighed(maxBytes int64, weigh func(K, V) int) *Cache[K, V] {
	c.maxBytes, c.weigh = maxBytes, weigh
	return c
}

// KeyIsTenant is the owner function of a cache that holds one value for each tenant.
func KeyIsTenant[V any](tenant string, _ V) string { return tenant }

// Get returns a value no older than the last Refresh. Callers share it and must not change it.
func (c *Cache[K, V]) Get(ctx context.Context, key K) (V, error) {
	if value, ok := c.fresh(key); ok {
		return value, nil
	}
	// One caller loads, however many have missed.
	if err := c.loading.Lock(ctx, key); err != nil {
		return *new(V), err
	}
	defer c.loading.Unlock(key)
	epoch := c.db.revision.epoch.Load()
	if value, ok := c.fresh(key); ok {
		return value, nil
	}
	value, err := c.load(ctx, key)
	if err == nil {
		c.keep(key, cached[V]{epoch: epoch, tenant: c.owner(key, value), value: value})
	}
	return value, err
}

// keep is called with the key's lock held.
func (c *Cache[K, V]) keep(key K, entry cached[V]) {
	if c.weigh != nil {
		// Add would replace a stale value without giving its bytes back.
		c.entries.Remove(key)
		entry.bytes = int64(c.weigh(key, entry.value))
		c.bytes.Add(entry.bytes)
	}
	c.entries.Add(key, entry)
	for c.bytes.Load() > c.maxBytes && c.entries.Len() > 1 {
		c.entries.RemoveOldest()
	}
}

func (c *Cache[K, V]) fresh(key K) (V, bool) {
	r := &c.db.revision
	entry, ok := c.entries.Get(key)
	return entry.value, ok && !r.changedSince(entry.tenant, entry.epoch) && !r.changedSince(EveryTenant, entry.epoch)
}
