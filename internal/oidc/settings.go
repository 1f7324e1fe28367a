package oidc

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/ids"
)

// DefaultMaxLifetime is the longest window that the protocol recommends.
const DefaultMaxLifetime = time.Hour

// Settings are the operator's --oidc-… flags.
type Settings struct {
	// Issuer is the provider's URL, exactly as its tokens spell it.
	Issuer string
	// Audience is what an API token's aud must include.
	Audience string
	// MaxLifetime bounds a token's life and a browser's session. Zero is DefaultMaxLifetime.
	MaxLifetime time.Duration

	// ClientID turns on browser sign-in. A public client has no secret.
	ClientID, ClientSecret string
	// RequestScopes are asked for at sign-in beside openid, such as groups.
	RequestScopes []string

	// Tenant is every login's tenant, or else TenantClaim names the claim that holds it.
	Tenant, TenantClaim string
	// Scopes are given to every login that has a tenant.
	Scopes []string
	// ScopesClaim names a claim whose values are taken as scopes.
	ScopesClaim string
	// GroupScopes are entries of the form group=scope, with spaces between several scopes.
	GroupScopes []string
	// GroupsClaim and RolesClaim name the claims that gates' groups and roles are matched against.
	GroupsClaim, RolesClaim string
}

func (s Settings) check() error {
	const shortestWindow = 2 * time.Minute
	switch {
	case s.Issuer == "":
		return errors.New("the --oidc-… settings need --oidc-issuer, such as https://login.example.com")
	case checkEndpoint(s.Issuer) != nil || strings.ContainsAny(s.Issuer, "?# "):
		return errors.New("--oidc-issuer must be an https URL without a query or password; http is for loopback only")
	case s.Audience == "":
		return errors.New("--oidc-issuer needs --oidc-audience: the aud that tokens for this host carry")
	case s.MaxLifetime < shortestWindow:
		return fmt.Errorf("--oidc-max-lifetime is %s, but must be %s or more", s.MaxLifetime, shortestWindow)
	case s.ClientSecret != "" && s.ClientID == "":
		return errors.New("--oidc-client-secret needs --oidc-client-id")
	case s.Tenant != "" && s.TenantClaim != "":
		return errors.New("set --oidc-tenant or --oidc-tenant-claim, not both")
	case len(s.GroupScopes) > 0 && s.GroupsClaim == "":
		return errors.New("--oidc-group-scopes needs --oidc-groups-claim, such as groups")
	case s.Tenant != "":
		if err := ids.CheckTenant(s.Tenant); err != nil {
			return fmt.Errorf("--oidc-tenant: %w", err)
		}
	}
	return nil
}

// checkEndpoint refuses an address at which others could read or replace keys and codes.
func checkEndpoint(address string) error {
	u, err := url.Parse(address)
	if err == nil && u.Host != "" && u.User == nil {
		ip, _ := netip.ParseAddr(u.Hostname())
		if u.Scheme == "https" || u.Scheme == "http" && (ip.IsLoopback() || u.Hostname() == "localhost") {
			return nil
		}
	}
	return errors.New("the identity provider's address must be https, or http on loopback")
}

func parseGroupScopes(entries []string) (map[string][]auth.Scope, error) {
	granted := map[string][]auth.Scope{}
	for _, entry := range entries {
		// The last one, because a group's name may hold others.
		equals := strings.LastIndex(entry, "=")
		names := strings.Fields(entry[equals+1:])
		if equals < 1 || len(names) == 0 {
			return nil, fmt.Errorf("--oidc-group-scopes: %q is not of the form group=scope", entry)
		}
		scopes, err := auth.ParseScopes(names)
		if err != nil {
			return nil, fmt.Errorf("--oidc-group-scopes: %w", err)
		}
		granted[entry[:equals]] = append(granted[entry[:equals]], scopes...)
	}
	return granted, nil
}
