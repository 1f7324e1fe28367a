// Package oidc trusts OpenID Connect issuers: one provider's tokens on the API
// and its logins in a browser, and the tokens that CI platforms give their jobs.
package oidc

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/wophost/wophost/internal/auth"
)

// Options configure a Provider.
type Options struct {
	Settings
	Now func() time.Time
	Log *slog.Logger
	// OnLogin hears of each person before they are let in. Its error refuses them.
	OnLogin func(context.Context, auth.Principal) error
	// Transport replaces the default way to reach the issuers.
	Transport http.RoundTripper
}

// Provider verifies tokens. It first contacts an issuer when one of its tokens
// arrives, so the host starts even while the issuer is down.
type Provider struct {
	settings Settings
	now      func() time.Time
	log      *slog.Logger
	onLogin  func(context.Context, auth.Principal) error

	issuers map[string]*issuer
	// login is where people sign in. It is nil on a host that trusts only services.
	login       *issuer
	required    requirements
	scopes      []auth.Scope
	groupScopes map[string][]auth.Scope
	services    []service
}

// New checks the settings. Its errors name the flag at fault.
func New(options Options) (*Provider, error) {
	p := &Provider{
		settings: options.withDefaults(), now: options.Now, onLogin: options.OnLogin,
		log: cmp.Or(options.Log, slog.New(slog.DiscardHandler)), issuers: map[string]*issuer{},
	}
	if err := p.readSettings(); err != nil {
		return nil, err
	}
	for _, s := range p.services {
		p.issuers[s.issuer] = newIssuer(s.issuer, options.Transport, p.now, p.log)
	}
	if url := p.settings.Issuer; url != "" {
		p.login = newIssuer(url, options.Transport, p.now, p.log)
		p.issuers[url] = p.login
		if p.settings.Tenant == "" && p.settings.TenantClaim == "" {
			p.log.Warn("every OIDC login will be refused until --oidc-tenant or --oidc-tenant-claim is set")
		}
	}
	return p, nil
}

func (p *Provider) readSettings() (err error) {
	s := p.settings
	if err := s.check(); err != nil {
		return err
	}
	if p.scopes, err = auth.ParseScopes(s.Scopes); err != nil {
		return fmt.Errorf("--oidc-scopes: %w", err)
	}
	if p.groupScopes, err = parseGroupScopes(s.GroupScopes); err != nil {
		return err
	}
	p.required, err = parseRequirements(s.Require)
	if err == nil && s.grantsToAnyLogin() {
		err = p.required.checkKeepsOutStrangers(s.Issuer)
	}
	if err != nil {
		return fmt.Errorf("--oidc-require: %w", err)
	}
	for _, rule := range s.Services {
		service, err := parseService(rule)
		if err != nil {
			return fmt.Errorf("--oidc-service: %w", err)
		}
		p.services = append(p.services, service)
	}
	return nil
}

// Issuers are the lane's trust roots, in order.
func (p *Provider) Issuers() []string { return slices.Sorted(maps.Keys(p.issuers)) }

// MaxLifetime is the lane's revocation window: no token or session outlives it.
func (p *Provider) MaxLifetime() time.Duration { return p.settings.MaxLifetime }

// SessionLifetime is how long a browser stays signed in.
func (p *Provider) SessionLifetime() time.Duration { return p.settings.SessionLifetime }

// ResourceMetadata is the RFC 9728 document.
type ResourceMetadata struct {
	Resource             string       `json:"resource"`
	AuthorizationServers []string     `json:"authorization_servers"`
	ScopesSupported      []auth.Scope `json:"scopes_supported"`
	BearerMethods        []string     `json:"bearer_methods_supported"`
}

// ResourceMetadata describes the host at publicURL to OAuth clients.
func (p *Provider) ResourceMetadata(publicURL string) ResourceMetadata {
	servers := p.Issuers()
	// Clients sign their user in at the first.
	if at := slices.Index(servers, p.settings.Issuer); at > 0 {
		servers[0], servers[at] = servers[at], servers[0]
	}
	return ResourceMetadata{Resource: publicURL, AuthorizationServers: servers, ScopesSupported: auth.AllScopes(), BearerMethods: []string{"header"}}
}
