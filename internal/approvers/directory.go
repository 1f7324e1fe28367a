// Package approvers is each tenant's directory of people: how to reach them,
// which groups and roles they have, and which keys and logins are one person.
package approvers

import (
	"context"
	"errors"
	"math"

	"github.com/go-json-experiment/json"

	"github.com/wophost/wophost/internal/audit"
	"github.com/wophost/wophost/internal/identity"
	"github.com/wophost/wophost/internal/seal"
	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/webhooks"
)

const cachedPeople = 4096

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
	options                Options
	byID, byLogin, byEmail *store.Cache[lookup, *Person]
	logins                 logins
}

type lookup struct{ tenant, name string }

// New returns a Directory.
func New(options Options) *Directory {
	d := &Directory{options: options, logins: newLogins(options.DB)}
	d.byID = d.cache(`SELECT id, profile FROM approvers WHERE tenant = $1 AND person = $2`)
	d.byLogin = d.cache(`SELECT id, profile FROM approvers WHERE tenant = $1 AND login = $2`)
	d.byEmail = d.cache(`SELECT id, profile FROM approvers WHERE tenant = $1 AND email = $2`)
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
	})
}

func tenantOf[V any](key lookup, _ V) string { return key.tenant }

func sealLabel(tenant string) string { return "approver " + tenant }

func (d *Directory) scanner(tenant string) func(store.Row) (*Person, error) {
	return func(row store.Row) (*Person, error) {
		var person Person
		var sealed []byte
		if err := row.Scan(&person.Key, &sealed); err != nil {
			return nil, err
		}
		profile, err := d.options.Key.Open(sealLabel(tenant), sealed)
		if err != nil {
			return nil, err
		}
		return &person, json.Unmarshal(profile, &person)
	}
}

// Find returns the person with the id, or nil when there is no such record.
func (d *Directory) Find(ctx context.Context, tenant, id string) (*Person, error) {
	return d.byID.Get(ctx, lookup{tenant, id})
}

// Named returns, once each, the recorded people that any of the refs names.
func (d *Directory) Named(ctx context.Context, tenant string, refs []identity.Ref) ([]*Person, error) {
	var people []*Person
	seen := map[int64]bool{}
	for _, ref := range refs {
		named, err := d.named(ctx, tenant, ref, math.MaxInt64, math.MaxInt32)
		if err != nil {
			return nil, err
		}
		for _, person := range named {
			if !seen[person.Key] {
				seen[person.Key] = true
				people = append(people, person)
			}
		}
	}
	return people, nil
}

func (d *Directory) named(ctx context.Context, tenant string, ref identity.Ref, before int64, limit int) ([]*Person, error) {
	return store.Collect(ctx, d.options.DB, d.scanner(tenant), `
		SELECT a.id, a.profile FROM approver_refs r JOIN approvers a ON a.id = r.approver
		WHERE r.tenant = $1 AND r.ref = $2 AND r.approver < $3 ORDER BY r.approver DESC LIMIT $4`,
		tenant, string(ref), before, limit)
}
