// Package secrets keeps the credentials that workflows send to other services.
// A secret belongs to one tenant, is sealed under the master key, and opens
// only for a request to one of the hosts that it was stored with.
package secrets

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/wophost/wophost/internal/audit"
	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/seal"
	"github.com/wophost/wophost/internal/stamp"
	"github.com/wophost/wophost/internal/store"
)

const maxPerTenant = 1000

// Options are what a Service needs.
type Options struct {
	DB    *store.DB
	Key   *seal.Key
	Audit *audit.Log
}

// Service stores secrets and opens them for outgoing requests.
type Service struct {
	options Options
	rows    *store.Cache[rowKey, row]
}

// row is a secret as it is stored. It is cached sealed.
type row struct {
	hosts  string
	sealed []byte
}

// rowKey has the time, because a host of the first release changes a secret and tells nobody.
type rowKey struct {
	tenant, name string
	second       int64
}

// New returns a Service.
func New(options Options) *Service {
	const cached = 512
	s := &Service{options: options}
	s.rows = store.NewCache(options.DB, cached, func(key rowKey, _ row) string { return key.tenant }, s.load)
	return s
}

func (s *Service) load(ctx context.Context, key rowKey) (r row, err error) {
	err = s.options.DB.QueryRow(ctx, `SELECT hosts, sealed FROM secrets WHERE tenant = $1 AND name = $2`, key.tenant, key.name).Scan(&r.hosts, &r.sealed)
	return r, err
}

// Secret is all that can be read back: never the value.
type Secret struct {
	Name      string   `json:"name"`
	Hosts     []string `json:"hosts"`
	UpdatedAt string   `json:"updatedAt"`
}

// PutRequest is a value and where it may be sent. They are only ever set
// together, so nobody can point a secret that they do not know at a new host.
type PutRequest struct {
	Value string   `json:"value"`
	Hosts []string `json:"hosts"`
}

// List is a tenant's secrets, by name.
type List struct {
	Secrets []Secret `json:"secrets"`
}

var namePattern = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]{0,127}$`)

// CheckName refuses a name that ${secrets.NAME} could not spell.
func CheckName(name string) error {
	if !namePattern.MatchString(name) {
		return fault.Invalid("name", "a secret's name is 1 to 128 letters, digits and underscores, and does not start with a digit")
	}
	return nil
}

// Put creates or replaces a secret. The next attempt of any run uses it.
func (s *Service) Put(ctx context.Context, caller auth.Principal, name string, request PutRequest, ack store.Ack[Secret]) (Secret, error) {
	if err := CheckName(name); err != nil {
		return Secret{}, err
	}
	value, err := CleanValue("value", request.Value)
	if err != nil {
		return Secret{}, err
	}
	hosts, err := NormalizeHosts(request.Hosts)
	if err != nil {
		return Secret{}, err
	}
	joined, now := strings.Join(hosts, " "), s.options.DB.Now()
	full := fault.New(fault.StorageLimitExceeded, fmt.Sprintf("a tenant may hold %d secrets; delete one first", maxPerTenant))

	var w store.Write
	w.MustChange(full, `
		INSERT INTO secrets (tenant, name, hosts, sealed, updated_at)
		SELECT CAST($1 AS TEXT), CAST($2 AS TEXT), CAST($3 AS TEXT), CAST($4 AS {blob}), CAST($5 AS BIGINT)
		WHERE (SELECT count(*) FROM secrets WHERE tenant = $1 AND name <> $2) < $6
		ON CONFLICT (tenant, name) DO UPDATE SET hosts = excluded.hosts, sealed = excluded.sealed, updated_at = excluded.updated_at`,
		caller.Tenant, name, joined, s.options.Key.Seal(label(caller.Tenant, name, joined), []byte(value)), now.UnixMilli(), int64(maxPerTenant))
	w.Invalidate(caller.Tenant)
	s.options.Audit.Record(&w, caller.Did("secret.put", name, joined))
	return ack.Commit(ctx, s.options.DB, &w, describe(name, joined, now.UnixMilli()))
}

// Delete removes a secret, or answers not_found.
func (s *Service) Delete(ctx context.Context, caller auth.Principal, name string, ack store.Ack[struct{}]) (struct{}, error) {
	if err := CheckName(name); err != nil {
		return struct{}{}, err
	}
	var w store.Write
	w.MustChange(missing(fault.NotFound, name), `DELETE FROM secrets WHERE tenant = $1 AND name = $2`, caller.Tenant, name)
	w.Invalidate(caller.Tenant)
	s.options.Audit.Record(&w, caller.Did("secret.delete", name, ""))
	return ack.Commit(ctx, s.options.DB, &w, struct{}{})
}

// List describes every secret of the tenant.
func (s *Service) List(ctx context.Context, tenant string) (List, error) {
	all, err := store.Collect(ctx, s.options.DB, func(row store.Row) (Secret, error) {
		var name, hosts string
		var updatedAt int64
		err := row.Scan(&name, &hosts, &updatedAt)
		return describe(name, hosts, updatedAt), err
	}, `SELECT name, hosts, updated_at FROM secrets WHERE tenant = $1`, tenant)
	// The engines collate text differently.
	slices.SortFunc(all, func(a, b Secret) int { return strings.Compare(a.Name, b.Name) })
	return List{Secrets: all}, err
}

// Open returns a secret's value, as of the store's last Refresh, for a request to the URL
// destination. It fails with credential_not_found, or with credential_forbidden for any other host.
func (s *Service) Open(ctx context.Context, tenant, name, destination string) (string, error) {
	stored, err := s.rows.Get(ctx, rowKey{tenant, name, s.options.DB.Now().Unix()})
	if errors.Is(err, store.ErrNoRows) {
		return "", missing(fault.CredentialNotFound, name)
	}
	if err != nil {
		return "", err
	}
	if !Admits(strings.Fields(stored.hosts), destination) {
		return "", fault.New(fault.CredentialForbidden, fmt.Sprintf("the secret %s may not be sent to this host; store it again with the host listed", name))
	}
	value, err := s.options.Key.Open(label(tenant, name, stored.hosts), stored.sealed)
	return string(value), err
}

// The label holds the hosts, so that editing them in the database leaves a secret that does not open.
func label(tenant, name, hosts string) string {
	return "workflow-secret " + tenant + " " + name + " " + hosts
}

func describe(name, hosts string, updatedAt int64) Secret {
	return Secret{Name: name, Hosts: strings.Fields(hosts), UpdatedAt: stamp.Millis(updatedAt)}
}

func missing(code fault.Code, name string) error {
	return fault.New(code, fmt.Sprintf("this tenant has no secret named %s", name))
}
