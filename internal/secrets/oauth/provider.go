// Package oauth keeps a tenant's OAuth 2 client-credentials providers, and gets
// the access tokens that fetch nodes send. A client's secret is sealed and goes
// only to its token URL. A token lives only in memory, and goes only to the
// provider's hosts.
package oauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"golang.org/x/sync/singleflight"

	"github.com/wophost/wophost/internal/audit"
	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/egress"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/seal"
	"github.com/wophost/wophost/internal/secrets"
	"github.com/wophost/wophost/internal/stamp"
	"github.com/wophost/wophost/internal/store"
)

const (
	maxPerTenant     = 100
	maxSettingsBytes = 16 << 10
)

// Options are what a Service needs.
type Options struct {
	DB     *store.DB
	Key    *seal.Key
	Audit  *audit.Log
	Egress *egress.Client
}

// Service stores providers and shares their tokens between runs.
type Service struct {
	options  Options
	tokens   tokenCache
	requests singleflight.Group
}

// New returns a Service.
func New(options Options) *Service { return &Service{options: options} }

// Settings are all of a provider that can be read back.
type Settings struct {
	TokenURL string   `json:"tokenUrl"`
	ClientID string   `json:"clientId"`
	Scopes   []string `json:"scopes,omitempty"`
	// Audience names the API that the token is for, as Auth0 asks.
	Audience string   `json:"audience,omitempty"`
	Hosts    []string `json:"hosts"`
}

// PutRequest sets the secret together with where it and its tokens go, so
// nobody can point a secret that they do not know at a new host.
type PutRequest struct {
	Settings
	ClientSecret string `json:"clientSecret"`
}

// Provider is a stored provider, without its secret.
type Provider struct {
	Name string `json:"name"`
	Settings
	UpdatedAt string `json:"updatedAt"`
}

// List is a tenant's providers, by name.
type List struct {
	Providers []Provider `json:"providers"`
}

var namePattern = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]{0,127}$`)

// CheckName refuses what cannot be a provider's name.
func CheckName(name string) error {
	if !namePattern.MatchString(name) {
		return fault.Invalid("name", "a provider's name is 1 to 128 letters, digits and _ . -, and does not start with a dot or a hyphen")
	}
	return nil
}

func (s *Service) checkSettings(ctx context.Context, tenant string, given Settings) (clean Settings, err error) {
	clean = Settings{
		TokenURL: strings.TrimSpace(given.TokenURL), ClientID: strings.TrimSpace(given.ClientID),
		Scopes: strings.Fields(strings.Join(given.Scopes, " ")), Audience: strings.TrimSpace(given.Audience),
	}
	if address, err := url.Parse(clean.TokenURL); err != nil || address.Host == "" || address.User != nil {
		return clean, fault.Invalid("tokenUrl", "tokenUrl must be an absolute URL with no credentials in it")
	}
	if err := s.options.Egress.Check(ctx, egress.Use{Tenant: tenant, Purpose: egress.Fetch}, clean.TokenURL); err != nil {
		return clean, fault.Invalid("tokenUrl", "tokenUrl cannot be called: "+err.Error())
	}
	if clean.ClientID == "" {
		return clean, fault.Invalid("clientId", "clientId cannot be empty")
	}
	clean.Hosts, err = secrets.NormalizeHosts(given.Hosts)
	return clean, err
}

// Put creates or replaces a provider. The next attempt of any run gets a token from it.
func (s *Service) Put(ctx context.Context, caller auth.Principal, name string, request PutRequest, ack store.Ack[Provider]) (Provider, error) {
	secret, secretErr := secrets.CleanValue("clientSecret", request.ClientSecret)
	settings, err := s.checkSettings(ctx, caller.Tenant, request.Settings)
	if err := cmp.Or(CheckName(name), err, secretErr); err != nil {
		return Provider{}, err
	}
	encoded, err := json.Marshal(settings)
	if err != nil || len(encoded) > maxSettingsBytes {
		return Provider{}, fault.New(fault.Validation, "a provider's settings are at most 16 KiB of text")
	}
	now := s.options.DB.Now().UnixMilli()
	full := fault.New(fault.StorageLimitExceeded, fmt.Sprintf("a tenant may hold %d OAuth providers; delete one first", maxPerTenant))

	var w store.Write
	w.MustChange(full, `
		INSERT INTO oauth_providers (tenant, name, settings, sealed, updated_at)
		SELECT CAST($1 AS TEXT), CAST($2 AS TEXT), CAST($3 AS TEXT), CAST($4 AS {blob}), CAST($5 AS BIGINT)
		WHERE (SELECT count(*) FROM oauth_providers WHERE tenant = $1 AND name <> $2) < $6
		ON CONFLICT (tenant, name) DO UPDATE SET settings = excluded.settings, sealed = excluded.sealed, updated_at = excluded.updated_at`,
		caller.Tenant, name, string(encoded), s.options.Key.Seal(label(caller.Tenant, name, string(encoded)), []byte(secret)), now, int64(maxPerTenant))
	s.options.Audit.Record(&w, caller.Did("oauth.put", name, strings.Join(settings.Hosts, " ")))
	return ack.Commit(ctx, s.options.DB, &w, Provider{Name: name, Settings: settings, UpdatedAt: stamp.Millis(now)})
}

// Delete removes a provider, or answers not_found.
func (s *Service) Delete(ctx context.Context, caller auth.Principal, name string, ack store.Ack[struct{}]) (struct{}, error) {
	if err := CheckName(name); err != nil {
		return struct{}{}, err
	}
	var w store.Write
	w.MustChange(missing(fault.NotFound, name), `DELETE FROM oauth_providers WHERE tenant = $1 AND name = $2`, caller.Tenant, name)
	s.options.Audit.Record(&w, caller.Did("oauth.delete", name, ""))
	return ack.Commit(ctx, s.options.DB, &w, struct{}{})
}

// record is a provider's row.
type record struct {
	Provider
	label  string
	sealed []byte
}

const selectProviders = `SELECT tenant, name, settings, sealed, updated_at FROM oauth_providers WHERE tenant = $1`

func scanRecord(row store.Row) (r record, err error) {
	var tenant, settings string
	var updatedAt int64
	if err := row.Scan(&tenant, &r.Name, &settings, &r.sealed, &updatedAt); err != nil {
		return r, err
	}
	r.label, r.UpdatedAt = label(tenant, r.Name, settings), stamp.Millis(updatedAt)
	err = json.Unmarshal([]byte(settings), &r.Settings)
	return r, err
}

func (s *Service) load(ctx context.Context, tenant, name string, ifMissing fault.Code) (record, error) {
	r, err := scanRecord(s.options.DB.QueryRow(ctx, selectProviders+` AND name = $2`, tenant, name))
	if errors.Is(err, store.ErrNoRows) {
		err = missing(ifMissing, name)
	}
	return r, err
}

// Get describes one provider, or answers not_found.
func (s *Service) Get(ctx context.Context, tenant, name string) (Provider, error) {
	if err := CheckName(name); err != nil {
		return Provider{}, err
	}
	r, err := s.load(ctx, tenant, name, fault.NotFound)
	return r.Provider, err
}

// List describes every provider of the tenant.
func (s *Service) List(ctx context.Context, tenant string) (List, error) {
	all, err := store.Collect(ctx, s.options.DB, func(row store.Row) (Provider, error) {
		r, err := scanRecord(row)
		return r.Provider, err
	}, selectProviders, tenant)
	// The engines collate text differently.
	slices.SortFunc(all, func(a, b Provider) int { return strings.Compare(a.Name, b.Name) })
	return List{Providers: all}, err
}

// The label holds the settings, so that editing them in the database leaves a secret that does not open.
func label(tenant, name, settings string) string {
	return "oauth-client " + tenant + " " + name + " " + settings
}

func missing(code fault.Code, name string) error {
	return fault.New(code, fmt.Sprintf("this tenant has no OAuth provider named %s", name))
}
