package auth

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"strings"

	"github.com/wophost/wophost/internal/audit"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/limits"
	"github.com/wophost/wophost/internal/seal"
	"github.com/wophost/wophost/internal/stamp"
	"github.com/wophost/wophost/internal/store"
)

// keyPrefix lets secret scanners find a leaked key. The rest is <id>_<secret>.
const keyPrefix = "wop_"

// MaxPageSize is the most keys that List returns at once.
const MaxPageSize = 100

// Key describes an API key without its secret.
type Key struct {
	ID        string  `json:"keyId"`
	Tenant    string  `json:"tenant"`
	Subject   string  `json:"subject"`
	Scopes    []Scope `json:"scopes"`
	Service   bool    `json:"service"`
	CreatedAt string  `json:"createdAt"`
	RevokedAt string  `json:"revokedAt,omitempty"`
}

// KeyRequest asks for a key in the caller's tenant.
type KeyRequest struct {
	Subject string `json:"subject"`
	// Scopes defaults to ProtocolScopes when nil.
	Scopes []string `json:"scopes,omitzero"`
	// Service makes a machine's key, which can never vote.
	Service bool `json:"service,omitzero"`
}

// CreatedKey is the only answer that ever holds the secret.
type CreatedKey struct {
	Key
	Secret string `json:"key"`
}

// KeyPage is part of a tenant's keys, newest first.
type KeyPage struct {
	Keys       []Key  `json:"keys"`
	NextCursor string `json:"nextCursor,omitempty"`
}

// KeysOptions configure Keys.
type KeysOptions struct {
	DB    *store.DB
	Key   *seal.Key
	Audit *audit.Log
}

// Keys issues, checks and revokes API keys. Only a hash of each is stored.
type Keys struct {
	options KeysOptions
	cache   *store.Cache[int64, *storedKey]
}

type storedKey struct {
	Key
	row       int64
	hash      []byte
	principal Principal
}

// NewKeys returns the keys of a database.
func NewKeys(options KeysOptions) *Keys {
	const cachedKeys = 4096
	owner := func(_ int64, key *storedKey) string { return key.Tenant }
	lookup := &keyLookup{db: options.DB}
	return &Keys{options: options, cache: store.NewCache(options.DB, cachedKeys, owner, lookup.read)}
}

const selectKeys = `SELECT id, tenant, opaque, hash, subject, scopes, service, created_at, revoked_at FROM api_keys `

func scanKey(row store.Row) (*storedKey, error) {
	var (
		k                storedKey
		scopes           string
		created, revoked int64
	)
	if err := row.Scan(&k.row, &k.Tenant, &k.ID, &k.hash, &k.Subject, &scopes, &k.Service, &created, &revoked); err != nil {
		return nil, err
	}
	for scope := range strings.FieldsSeq(scopes) {
		k.Scopes = append(k.Scopes, Scope(scope))
	}
	k.CreatedAt, k.RevokedAt = stamp.Millis(created), stamp.Millis(revoked)
	k.principal = Principal{
		Subject:    Subject{Issuer: KeyIssuer, ID: k.Subject, Tenant: k.Tenant, Lane: LaneAPIKey, Kind: KindUser},
		Scopes:     k.Scopes,
		Credential: "key:" + k.ID,
		Surface:    audit.SurfaceAPI,
	}
	if k.Service {
		k.principal.Kind = KindWorkload
	}
	return &k, nil
}

// Check returns the scopes that the key would have, or why the tenant cannot be given it.
func (r KeyRequest) Check(tenant string) ([]Scope, error) {
	if err := ids.CheckTenant(tenant); err != nil {
		return nil, err
	}
	switch {
	case !IsSubjectID(r.Subject):
		return nil, fault.Invalid("subject", "a subject is 1 to 256 printable characters, without spaces or slashes")
	case strings.HasPrefix(r.Subject, LoginPrefix):
		return nil, fault.Invalid("subject", fmt.Sprintf("a key's subject cannot start with %q, which marks a login", LoginPrefix))
	case r.Scopes == nil:
		return ParseScopes(ProtocolScopes())
	case len(r.Scopes) == 0:
		return nil, fault.Invalid("scopes", "name at least one scope, or leave scopes out for all of the protocol's")
	}
	return ParseScopes(r.Scopes)
}

// Create issues a key in the caller's tenant.
func (k *Keys) Create(ctx context.Context, caller Principal, request KeyRequest, ack store.Ack[CreatedKey]) (CreatedKey, error) {
	scopes, err := request.Check(caller.Tenant)
	if err != nil {
		return CreatedKey{}, err
	}
	db := k.options.DB
	id, now := ids.New(caller.Tenant, db.NewKey()), db.Now()
	created := CreatedKey{
		Key: Key{
			ID: id.Opaque, Tenant: id.Tenant, Subject: request.Subject, Scopes: scopes, Service: request.Service,
			CreatedAt: stamp.Time(now),
		},
		Secret: keyPrefix + id.Opaque + "_" + strings.ToLower(rand.Text()),
	}
	granted := strings.Join(scopeNames(scopes), " ")
	var w store.Write
	w.Exec(`INSERT INTO api_keys (id, tenant, opaque, hash, subject, scopes, service, created_at, revoked_at) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, 0)`,
		id.Key(), id.Tenant, id.Opaque, hashSecret(created.Secret), request.Subject, granted, request.Service, now.UnixMilli())
	k.options.Audit.Record(&w, caller.Did("key.create", id.Opaque,
		fmt.Sprintf("subject %s, service %t, scopes %s", request.Subject, request.Service, granted)))
	return ack.Commit(ctx, db, &w, created)
}

// List returns up to limit of a tenant's keys, revoked ones too; a limit of 0 means MaxPageSize.
func (k *Keys) List(ctx context.Context, tenant, cursor string, limit int) (page KeyPage, err error) {
	list := "keys " + tenant
	before, err := k.options.Key.Position(list, cursor)
	if err != nil {
		return page, err
	}
	limit = limits.PageSize(limit, MaxPageSize, MaxPageSize)
	rows, err := store.Collect(ctx, k.options.DB, scanKey, selectKeys+`WHERE tenant = $1 AND id < $2 ORDER BY id DESC LIMIT $3`, tenant, before, limit+1)
	if len(rows) > limit {
		rows, page.NextCursor = rows[:limit], k.options.Key.Cursor(list, rows[limit-1].row)
	}
	for _, row := range rows {
		page.Keys = append(page.Keys, row.Key)
	}
	return page, err
}

// Any reports whether a key was ever made, in any tenant.
func (k *Keys) Any(ctx context.Context) (found bool, err error) {
	err = k.options.DB.QueryRow(ctx, `SELECT EXISTS (SELECT 1 FROM api_keys)`).Scan(&found)
	return found, err
}

// Revoke ends a key, and the sessions opened with it, as of the next request to
// any host. Revoking it again changes nothing.
func (k *Keys) Revoke(ctx context.Context, caller Principal, keyID string, ack store.Ack[struct{}]) (struct{}, error) {
	db := k.options.DB
	key, err := scanKey(db.QueryRow(ctx, selectKeys+`WHERE id = $1`, ids.Bound{Opaque: keyID}.Key()))
	if errors.Is(err, store.ErrNoRows) || err == nil && (key.Tenant != caller.Tenant || key.ID != keyID) {
		return struct{}{}, fault.New(fault.NotFound, "this tenant has no key with that id")
	}
	if err != nil {
		return struct{}{}, err
	}
	var w store.Write
	if key.RevokedAt == "" {
		w.Exec(`UPDATE api_keys SET revoked_at = $2 WHERE id = $1 AND revoked_at = 0`, key.row, db.Now().UnixMilli())
		w.Invalidate(caller.Tenant)
		k.options.Audit.Record(&w, caller.Did("key.revoke", key.ID, "subject "+key.Subject))
	}
	return ack.Commit(ctx, db, &w, struct{}{})
}

// check returns the live key whose full text is secret.
func (k *Keys) check(ctx context.Context, secret string) (*storedKey, error) {
	opaque, _, _ := strings.Cut(strings.TrimPrefix(secret, keyPrefix), "_")
	row := ids.Bound{Opaque: opaque}.Key()
	if row == 0 {
		return nil, errUnknownKey()
	}
	key, err := k.cache.Get(ctx, row)
	if errors.Is(err, store.ErrNoRows) || err == nil && subtle.ConstantTimeCompare(key.hash, hashSecret(secret)) != 1 {
		return nil, errUnknownKey()
	}
	if err != nil {
		return nil, err
	}
	return key, key.usable()
}

func (k *storedKey) usable() error {
	if k.RevokedAt != "" {
		return fault.New(fault.CredentialRevoked, "this key has been revoked")
	}
	return nil
}

func errUnknownKey() error {
	return fault.New(fault.Unauthenticated, "this is not a key of this host; make one with: wophost keys create")
}

// hashSecret needs no salt or stretching, because a secret is 130 random bits.
func hashSecret(secret string) []byte {
	sum := sha256.Sum256([]byte(secret))
	return sum[:]
}
