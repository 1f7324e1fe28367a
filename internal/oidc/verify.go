package oidc

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/wophost/wophost/internal/audit"
	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/fault"
)

const (
	maxTokenBytes = 16 << 10
	clockSkew     = 30 * time.Second
)

// Symmetric algorithms are absent, so a public key can never serve as a secret.
var algorithms = []string{"RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"}

// Verify implements auth.TokenVerifier for the protocol's exp-only lane.
func (p *Provider) Verify(ctx context.Context, bearer string) (auth.Principal, error) {
	token, err := p.trust(ctx, bearer, p.settings.Audience)
	if err != nil {
		return auth.Principal{}, err
	}
	// The protocol wants this refusal even for a token issued in the future, so it comes first.
	if err := p.checkLifetime(token); err != nil {
		return auth.Principal{}, err
	}
	if err := p.checkTimes(token); err != nil {
		return auth.Principal{}, err
	}
	var unmet string
	for _, s := range p.services {
		if s.issuer == token.issuer() {
			if unmet = s.required.unmet(token); unmet == "" {
				return s.principal(token)
			}
		}
	}
	if token.issuer() != p.settings.Issuer {
		return auth.Principal{}, fault.New(fault.Forbidden, fmt.Sprintf("no --oidc-service rule admits this token: its %s is %.200q", unmet, token.text(unmet)))
	}
	return p.resolve(ctx, token, audit.SurfaceAPI)
}

// trust returns the claims of a token that a trusted issuer signed for the audience.
func (p *Provider) trust(ctx context.Context, signed, audience string) (claims, error) {
	if len(signed) > maxTokenBytes {
		return nil, fault.New(fault.Unauthenticated, "the token is longer than 16 KiB")
	}
	token := claims{}
	_, err := jwt.ParseWithClaims(signed, jwt.MapClaims(token), func(parsed *jwt.Token) (any, error) {
		// Checked before the keys, so that strangers' tokens cause no fetch.
		issuer := p.issuers[token.issuer()]
		if issuer == nil {
			return nil, jwt.ErrTokenInvalidIssuer
		}
		if _, critical := parsed.Header["crit"]; critical {
			return nil, errors.New("no critical extension is understood")
		}
		id, _ := parsed.Header["kid"].(string)
		return issuer.keysFor(ctx, id, parsed.Method.Alg())
	}, jwt.WithValidMethods(algorithms), jwt.WithoutClaimsValidation(), jwt.WithJSONNumber())
	switch {
	case fault.Is(err, fault.Unavailable):
		return nil, fault.From(err)
	case errors.Is(err, jwt.ErrTokenMalformed):
		return nil, fault.New(fault.Unauthenticated, "this is neither a key of this host nor a JWT")
	case errors.Is(err, jwt.ErrTokenInvalidIssuer):
		return nil, fault.New(fault.IdentityUnverified, fmt.Sprintf("the token's iss is %.200q, and this host trusts %s%s",
			token.issuer(), strings.Join(p.Issuers(), " and "), issuerHint(token.issuer())))
	case err != nil:
		return nil, fault.New(fault.IdentityUnverified, "the token is not signed with one of its issuer's published keys")
	case !slices.Contains(token.audiences(), audience):
		return nil, fault.New(fault.AudienceMismatch, fmt.Sprintf("the token's aud is %.200q, and must include %s", token.audiences(), audience))
	}
	return token, nil
}

func (p *Provider) checkLifetime(token claims) error {
	issued, _ := jwt.MapClaims(token).GetIssuedAt()
	expires, _ := jwt.MapClaims(token).GetExpirationTime()
	if issued == nil || expires == nil {
		return fault.New(fault.CredentialLifetimeExceeded, "a token needs iat and exp")
	}
	life, window := max(expires.Sub(issued.Time), expires.Sub(p.now())-clockSkew), p.settings.MaxLifetime
	if life > window {
		return fault.New(fault.CredentialLifetimeExceeded, fmt.Sprintf(
			"the token lives %d seconds, and may live %d; shorten it at the provider, or have the operator raise --oidc-max-lifetime", life/time.Second, window/time.Second))
	}
	return nil
}

func (p *Provider) checkTimes(token claims) error {
	// An issuer's clock may run ahead, but expiry gets no grace: the window is advertised.
	expires, _ := jwt.MapClaims(token).GetExpirationTime()
	if expires == nil || !p.now().Before(expires.Time) {
		return fault.New(fault.Unauthenticated, "the token has expired")
	}
	if jwt.NewValidator(jwt.WithTimeFunc(p.now), jwt.WithLeeway(clockSkew), jwt.WithIssuedAt()).Validate(jwt.MapClaims(token)) != nil {
		return fault.New(fault.Unauthenticated, "the token is not valid yet")
	}
	return nil
}
