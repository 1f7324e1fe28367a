package fetch

import (
	"context"

	"github.com/wophost/wophost/internal/egress"
)

// A host gives a fetch its egress client and its stores. A workflow's test gives it stand-ins.

// Sender is an *egress.Client.
type Sender interface {
	Do(context.Context, egress.Request) (egress.Response, error)
}

// SecretStore is a *secrets.Service.
type SecretStore interface {
	Open(ctx context.Context, tenant, name, destination string) (string, error)
}

// TokenSource is an *oauth.Service.
type TokenSource interface {
	Token(ctx context.Context, tenant, provider, destination, rejected string) (string, error)
}
