// Package approvers is each tenant's directory of people: how to reach them,
// which groups and roles they have, and which keys and logins are one person.
package approvers

import (
	"context"
	"errors"
	"math"

	"github.com/wophost/wophost/internal/audit"
	"github.com/wophost/wophost/internal/identity"
	"github.com/wophost/wophost/internal/seal"
	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/webhooks"
)

const (
	cachedPeople = 4096
	cachedGroups = 64
	// Each cache of people may take this much memory, and that of groups groupCacheBytes.
	peopleCacheBytes = 4 << 20
	groupCacheBytes  = 16 << 20
)

// Options configure a Directory.
type Options struct {
	DB    *store.DB
	Key   *seal.Key
	Audit *audit.Log
	// Webhooks judges notification URLs.
	Webhooks *webhooks.Service
}

// Directory is safe for concurrent use. What it returns is shared and must not be changed.
type Directory struct {
	options                  Options
	byID, byLogin, byEmail   *store.Cache[lookup, *Person]
	bySlack                  *store.Cache[lookup, *Person]
	byPersonRef, byGroupRefs *store.Cache[lookup, []*Person]
	watcher                  Watcher
	logins                   logins
}

type lookup struct{ tenant, name string }

// New returns a Directory.
func New(options Options) *Directory {
	d := &Directory{options: options, logins: newLogins(options.DB)}
	d.byID = d.cache(`SELECT id, profile FROM approvers WHERE tenant = $1 AND person = $2`)
	d.byLogin = d.cache(`SELECT id, profile FROM approvers WHERE tenant = $1 AND login = $2`)
	d.byEmail = d.cache(`SELECT id, profile FROM approvers WHERE tenant = $1 AND email = $2`)
	d.bySlack = d.cache(`SELECT id, profile FROM approvers WHERE tenant = $1 AND slack = $2`)
	d.byPersonRef = store.NewCache(options.DB, cachedPeople, tenantOf, func(ctx context.Context, key lookup) ([]*Person, error) {
		return d.named(ctx, key.tenant, identity.Ref(key.name), math.MaxInt64, MaxNamed+1)
	}).Weighed(peopleCacheBytes, weighPeople)
	d.byGroupRefs = store.NewCache(options.DB, cachedGroups, tenantOf, d.members).Weighed(groupCacheBytes, weighPeople)
	return d
}

func (d *Directory) cache(query string) *store.Cache[lookup, *Person] {
	return store.NewCache(d.options.DB, cachedPeople, tenantOf, func(ctx context.Context, key lookup) (*Person, error) {
		if !identity.IsName(key.name) {
			return nil, nil
		}
		person, err := d.scanner(key.tenant)(d.options.DB.QueryRow(ctx, query, key.tenant, key.name))
		if errors.Is(err, store.ErrNoRows) {
			return nil, nil
		}
		return person, err
	}).Weighed(peopleCacheBytes, func(key lookup, person *Person) int { return len(key.name) + person.weight() })
}

func weighPeople(key lookup, people []*Person) int {
	bytes := len(key.name)
	for _, person := range people {
		bytes += person.weight()
	}
	return bytes
}

func tenantOf[V any](key lookup, _ V) string { return key.tenant }

// Find returns the person with the id, or nil when there is no such record.
func (d *Directory) Find(ctx context.Context, tenant, id string) (*Person, error) {
	return d.byID.Get(ctx, lookup{tenant, id})
}

// Watcher adds to the write that changes a record. Before is nil for a new one.
type Watcher func(ctx context.Context, w *store.Write, tenant string, before, after *Person) error

// Watch sets the one Watcher. It is called while the host is put together.
func (d *Directory) Watch(watcher Watcher) { d.watcher = watcher }
