package interrupt

import (
	"time"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/ids"
)

// Actor is whoever responds to a gate. A Principal takes precedence over a Token.
type Actor struct {
	Principal *auth.Principal
	Token     *Claims
	// Surface is the way in, for the audit log. It defaults to the Principal's.
	Surface string
}

// What a token permits.
const (
	IntentResolve = "resolve"
	IntentInspect = "inspect"
)

// Claims is what a verified token says.
type Claims struct {
	RunID, InterruptID ids.Bound
	Intent             string
	// Person is the approver it was sent to, and empty for a run's callback.
	Person    string
	ExpiresAt time.Time
	// address fingerprints where a personal token was sent.
	address string
	// readableUntil is when an expired personal token stops showing a closed request.
	readableUntil time.Time
}

// Credential names the token's holder for rate limits and idempotency. It is no secret.
func (c Claims) Credential() string {
	return "token " + c.InterruptID.String() + " " + c.Intent + " " + c.Person
}

func (a Actor) surface() string {
	if a.Surface == "" && a.Principal != nil {
		return a.Principal.Surface
	}
	return a.Surface
}

func (a Actor) namesAnother(g *gate.Gate) bool {
	return a.Principal == nil && a.Token != nil && a.Token.InterruptID != g.ID
}
