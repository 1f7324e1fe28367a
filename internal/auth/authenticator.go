package auth

import (
	"context"
	"strings"

	"github.com/wophost/wophost/internal/fault"
)

// TokenVerifier turns an identity provider's token into a principal.
type TokenVerifier interface {
	Verify(ctx context.Context, token string) (Principal, error)
}

// Authenticator checks bearer credentials on every lane that is turned on.
type Authenticator struct {
	Keys *Keys
	// Tokens is nil when there is no identity provider.
	Tokens TokenVerifier
}

// Authenticate returns whom the bearer credential stands for, as of the last
// store.DB.Refresh. A refusal is a 401, or Forbidden for a genuine login that
// the settings map to no tenant or scope.
func (a *Authenticator) Authenticate(ctx context.Context, bearer string) (Principal, error) {
	if bearer == "" {
		return Principal{}, fault.New(fault.Unauthenticated, "send a credential as: Authorization: Bearer <key>")
	}
	if a.Tokens != nil && !strings.HasPrefix(bearer, keyPrefix) {
		return a.Tokens.Verify(ctx, bearer)
	}
	key, err := a.Keys.check(ctx, bearer)
	if err != nil {
		return Principal{}, err
	}
	return key.principal, nil
}
