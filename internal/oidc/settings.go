package oidc

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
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
	// MaxLifetime bounds a token's life. Zero is DefaultMaxLifetime, or what the provider is known to need.
	MaxLifetime time.Duration
	// SessionLifetime is how long a browser stays signed in. Zero is an hour, or MaxLifetime if that is less.
	SessionLifetime time.Duration
	// Require holds entries of the form claim=value, which a login must meet.
	Require []string
	// Services are rules that admit machines, from this issuer or others.
	Services []string

	// ClientID turns on browser sign-in. A public client has no secret.
	ClientID, ClientSecret string
	// RequestScopes are asked for at sign-in beside openid, profile and email, such as groups.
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
	// SubjectClaim names the claim that is the same in all of one person's tokens.
	SubjectClaim string
	// EmailClaim names a claim to trust as the person's address, in place of a verified email.
	EmailClaim string
}

func (s Settings) withDefaults() Settings {
	s.MaxLifetime = cmp.Or(s.MaxLifetime, max(usualLifetime(s.Issuer), s.SessionLifetime)).Truncate(time.Second)
	s.SessionLifetime = cmp.Or(s.SessionLifetime, min(s.MaxLifetime, DefaultMaxLifetime))
	return s
}

// grantsToAnyLogin reports whether a login needs no particular group to get scopes.
func (s Settings) grantsToAnyLogin() bool { return len(s.Scopes) > 0 || s.ScopesClaim != "" }

// mapsLogins reports whether any setting is about people, which only --oidc-issuer can vouch for.
func (s Settings) mapsLogins() bool {
	return s.ClientID+s.Tenant+s.TenantClaim+s.GroupsClaim+s.RolesClaim+s.SubjectClaim+s.EmailClaim != "" || s.grantsToAnyLogin() || len(s.Require) > 0
}

func (s Settings) check() error {
	const shortestWindow = 2 * time.Minute
	switch {
	case s.Issuer == "" && (len(s.Services) == 0 || s.mapsLogins()):
		return errors.New("the --oidc-… settings need --oidc-issuer, such as https://login.example.com")
	case s.Issuer != "" && checkIssuer(s.Issuer) != nil:
		return fmt.Errorf("--oidc-issuer %w", checkIssuer(s.Issuer))
	case s.Audience == "":
		return errors.New("set --oidc-audience to the aud that tokens for this host carry")
	case s.MaxLifetime < shortestWindow:
		return fmt.Errorf("--oidc-max-lifetime is %s, but must be %s or more", s.MaxLifetime, shortestWindow)
	case s.SessionLifetime < shortestWindow || s.SessionLifetime > s.MaxLifetime:
		return fmt.Errorf("--oidc-session-lifetime is %s, but must be from %s to --oidc-max-lifetime", s.SessionLifetime, shortestWindow)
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

func checkIssuer(address string) error {
	if checkEndpoint(address) != nil || strings.ContainsAny(address, "?# ") {
		return errors.New("must be an https URL without a query or password; http is for loopback only")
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
	for _, entry := range joinDirectoryNames(entries) {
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

var directoryPart = regexp.MustCompile(`(?i)^\s*(cn|ou|dc|o|c|l|st|uid)=[^=]*$`)

// joinDirectoryNames mends a name such as CN=Finance,DC=corp, which a list of values has split at its commas.
func joinDirectoryNames(entries []string) (joined []string) {
	var start string
	for i, entry := range entries {
		if directoryPart.MatchString(entry) && i+1 < len(entries) {
			start += entry + ","
			continue
		}
		joined, start = append(joined, start+entry), ""
	}
	return joined
}
