// Package oidc trusts one OpenID Connect provider: its tokens on the API, and
// its logins in a browser.
package oidc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/fault"
)

const (
	maxTokenBytes = 16 << 10
	clockSkew     = 30 * time.Second
)

// Symmetric algorithms are absent, so a public key can never serve as a secret.
var algorithms = []string{"RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"}

// Options configure a Provider.
type Options struct {
	Settings
	Now func() time.Time
	Log *slog.Logger
}

// Provider verifies the issuer's tokens. It first contacts the issuer when a
// token arrives, so the host starts even while the issuer is down.
type Provider struct {
	settings    Settings
	now         func() time.Time
	issuer      *issuer
	scopes      []auth.Scope
	groupScopes map[string][]auth.Scope
}

// New checks the settings. Its errors name the flag at fault.
func New(options Options) (*Provider, error) {
	settings := options.Settings
	settings.MaxLifetime = cmp.Or(settings.MaxLifetime, DefaultMaxLifetime).Truncate(time.Second)
	if err := settings.check(); err != nil {
		return nil, err
	}
	scopes, err := auth.ParseScopes(settings.Scopes)
	if err != nil {
		return nil, fmt.Errorf("--oidc-scopes: %w", err)
	}
	groupScopes, err := parseGroupScopes(settings.GroupScopes)
	if err != nil {
		return nil, err
	}
	log := cmp.Or(options.Log, slog.New(slog.DiscardHandler))
	if settings.Tenant == "" && settings.TenantClaim == "" {
		log.Warn("every OIDC login will be refused until --oidc-tenant or --oidc-tenant-claim is set")
	}
	return &Provider{
		settings: settings, now: options.Now, scopes: scopes, groupScopes: groupScopes,
		issuer: newIssuer(settings.Issuer, options.Now, log),
	}, nil
}

// Issuer is the lane's trust root.
func (p *Provider) Issuer() string { return p.settings.Issuer }

// MaxLifetime is the lane's revocation window: no token or session outlives it.
func (p *Provider) MaxLifetime() time.Duration { return p.settings.MaxLifetime }

// ResourceMetadata is the RFC 9728 document.
type ResourceMetadata struct {
	Resource             string       `json:"resource"`
	AuthorizationServers []string     `json:"authorization_servers"`
	ScopesSupported      []auth.Scope `json:"scopes_supported"`
	BearerMethods        []string     `json:"bearer_methods_supported"`
}

// ResourceMetadata describes the host at publicURL to OAuth clients.
func (p *Provider) ResourceMetadata(publicURL string) ResourceMetadata {
	return ResourceMetadata{
		Resource:             publicURL,
		AuthorizationServers: []string{p.settings.Issuer},
		ScopesSupported:      auth.AllScopes(),
		BearerMethods:        []string{"header"},
	}
}

// Verify implements auth.TokenVerifier for the protocol's exp-only lane.
func (p *Provider) Verify(ctx context.Context, token string) (auth.Principal, error) {
	claims, err := p.trust(ctx, token, p.settings.Audience)
	if err != nil {
		return auth.Principal{}, err
	}
	// The protocol wants this refusal even for a token issued in the future.
	if err := p.checkLifetime(claims); err != nil {
		return auth.Principal{}, err
	}
	if err := p.checkTimes(claims); err != nil {
		return auth.Principal{}, err
	}
	return p.resolve(claims)
}

// trust returns the claims of a token that the issuer signed for the audience.
func (p *Provider) trust(ctx context.Context, token, audience string) (jwt.MapClaims, error) {
	if len(token) > maxTokenBytes {
		return nil, fault.New(fault.Unauthenticated, "the token is longer than 16 KiB")
	}
	claims := jwt.MapClaims{}
	_, err := jwt.ParseWithClaims(token, claims, func(token *jwt.Token) (any, error) {
		// Checked before the keys, so that strangers' tokens cause no fetch.
		if issuer, _ := claims.GetIssuer(); issuer != p.settings.Issuer {
			return nil, jwt.ErrTokenInvalidIssuer
		}
		if _, critical := token.Header["crit"]; critical {
			return nil, errors.New("no critical extension is understood")
		}
		id, _ := token.Header["kid"].(string)
		return p.issuer.keysFor(ctx, id, token.Method.Alg())
	}, jwt.WithValidMethods(algorithms), jwt.WithoutClaimsValidation(), jwt.WithJSONNumber())
	switch {
	case fault.Is(err, fault.Unavailable):
		return nil, fault.From(err)
	case errors.Is(err, jwt.ErrTokenMalformed):
		return nil, fault.New(fault.Unauthenticated, "this is neither a key of this host nor a JWT")
	case err != nil:
		return nil, fault.New(fault.IdentityUnverified, "the token was not signed by "+p.settings.Issuer)
	}
	if audiences, _ := claims.GetAudience(); !slices.Contains(audiences, audience) {
		return nil, fault.New(fault.AudienceMismatch, "the token's aud does not include "+audience)
	}
	return claims, nil
}

func (p *Provider) checkLifetime(claims jwt.MapClaims) error {
	issued, _ := claims.GetIssuedAt()
	expires, _ := claims.GetExpirationTime()
	window := p.settings.MaxLifetime
	if issued == nil || expires == nil || expires.Sub(issued.Time) > window || expires.Sub(p.now()) > window {
		return fault.New(fault.CredentialLifetimeExceeded,
			fmt.Sprintf("a token needs iat and exp, and may live %d seconds at most", window/time.Second))
	}
	return nil
}

func (p *Provider) checkTimes(claims jwt.MapClaims) error {
	// An issuer's clock may run ahead, but expiry gets no grace: the window is advertised.
	expires, _ := claims.GetExpirationTime()
	if expires == nil || !p.now().Before(expires.Time) {
		return fault.New(fault.Unauthenticated, "the token has expired")
	}
	if jwt.NewValidator(jwt.WithTimeFunc(p.now), jwt.WithLeeway(clockSkew), jwt.WithIssuedAt()).Validate(claims) != nil {
		return fault.New(fault.Unauthenticated, "the token is not valid yet")
	}
	return nil
}
