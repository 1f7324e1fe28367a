package store

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/wophost/wophost/internal/fair"
)

type ownerKey struct{}

// owner says whose work something is, and in whose turn it waits.
type owner struct{ tenant, turn string }

func ownerOf(ctx context.Context) owner {
	o, _ := ctx.Value(ownerKey{}).(owner)
	return o
}

// ForTenant says whose work is done under ctx, so that its reads and writes take
// that tenant's turn. Call it wherever work for one tenant begins: a request, a
// timer, a delivery. Work that names no tenant shares one turn, the host's.
// It decides only who waits, never who may see what.
func ForTenant(ctx context.Context, tenant string) context.Context {
	o := owner{tenant: tenant, turn: tenant}
	if ownerOf(ctx) == o {
		return ctx
	}
	return context.WithValue(ctx, ownerKey{}, o)
}

// ForJob gives work that is for all tenants at once, such as a pass over a shared
// queue, a turn of its own.
func ForJob(ctx context.Context, job string) context.Context {
	return ForTenant(ctx, "/"+job) // no tenant's name has a slash
}

// OnBehalfOf is for a job that serves tenants one after another. Its work counts as the
// tenant's, but keeps the job's turn: behind one tenant's backlog it would keep the rest waiting.
func OnBehalfOf(ctx context.Context, tenant string) context.Context {
	return context.WithValue(ctx, ownerKey{}, owner{tenant: tenant, turn: ownerOf(ctx).turn})
}

// TenantOf returns the name that ForTenant, ForJob or OnBehalfOf gave, or "".
func TenantOf(ctx context.Context) string { return ownerOf(ctx).tenant }

// queueTimeout is how long work waits for its tenant's turn before it answers 503.
const queueTimeout = 10 * time.Second

var errQueueTimeout = unavailable(errors.New("the tenant's earlier work is still waiting for the database"))

func awaitTurn(ctx context.Context, pool *fair.Pool, tenant string, amount int64) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return pool.AcquireWithin(ctx, tenant, amount, queueTimeout, errQueueTimeout)
}

// withConnection runs use in the tenant's turn at the pool of connections.
func (db *DB) withConnection(ctx context.Context, use func() error) error {
	turn := ownerOf(ctx).turn
	if err := awaitTurn(ctx, db.connections, turn, 1); err != nil {
		return err
	}
	defer db.connections.Release(turn, 1)
	return db.noteDamage(use())
}

func (db *DB) noteUnnamed(ctx context.Context, query string, args []any) {
	if db.options.OnUnnamed != nil && TenantOf(ctx) == "" {
		db.options.OnUnnamed(query, args)
	}
}

// company remembers when one tenant's write last followed another's.
type company struct {
	last     atomic.Pointer[string]
	switched atomic.Pointer[time.Time]
	// writers is the set for TakeWriters.
	writers sync.Map
}

func (c *company) note(tenant string) {
	if tenant == "" || tenant[0] == '/' {
		return
	}
	if _, noted := c.writers.Load(tenant); !noted {
		c.writers.Store(tenant, nil)
	}
	if last := c.last.Load(); last != nil && *last == tenant {
		return
	}
	if c.last.Swap(new(tenant)) != nil {
		c.switched.Store(new(time.Now()))
	}
}

// Contended reports whether several tenants have written through this host in the
// last two seconds. Bulk work that can wait should then leave gaps.
func (db *DB) Contended() bool {
	switched := db.company.switched.Load()
	return switched != nil && time.Since(*switched) < 2*time.Second
}

// TakeWriters names the tenants that have written through this host since it was last called.
func (db *DB) TakeWriters() (tenants []string) {
	for tenant := range db.company.writers.Range {
		db.company.writers.Delete(tenant)
		tenants = append(tenants, tenant.(string))
	}
	return tenants
}
