package machine

import (
	"crypto/hmac"
	"encoding/base64"
	"strings"

	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/nodes"
)

// A resume token lets a service post the result of one call. It names the run and the effect, and is
// signed, so nothing is stored for it, and every attempt at the call sends the same one. A retry names
// its first source, since a service that knows the call's key keeps the address that came with it.

// Digester is the part of a Host that signs.
type Digester func(text string) []byte

func resumeToken(digest Digester, run, effect ids.Bound) string {
	named := run.Tenant + "/" + run.Opaque + "/" + effect.Opaque
	return base64.RawURLEncoding.EncodeToString([]byte(named)) + "." + base64.RawURLEncoding.EncodeToString(digest("resume " + named)[:16])
}

// ReadResumeToken gives what a token names, if this host made it.
func ReadResumeToken(digest Digester, token string) (run, effect ids.Bound, ok bool) {
	encoded, _, _ := strings.Cut(token, ".")
	named, err := base64.RawURLEncoding.DecodeString(encoded)
	parts := strings.Split(string(named), "/")
	if err != nil || len(parts) != 3 {
		return run, effect, false
	}
	run, effect = ids.Bound{Tenant: parts[0], Opaque: parts[1]}, ids.Bound{Tenant: parts[0], Opaque: parts[2]}
	return run, effect, hmac.Equal([]byte(token), []byte(resumeToken(digest, run, effect)))
}

func (t *Turn) resumeTokenOf(n *node) string {
	if n.effect.AwaitMs == 0 {
		return ""
	}
	return resumeToken(t.env.Host.Digest, t.identity(), n.effect.ID)
}

// hasEarlyResult reports whether the service has posted a result, though it has not answered the call.
func (n *node) hasEarlyResult() bool { return n.effect != nil && n.effect.early != nil }

// inheritResult gives a retry's call the result that its source was posted, which will not come again.
func (n *node) inheritResult() {
	if earlier := n.sourceEffect; earlier != nil && earlier.ID == n.effect.ID {
		n.effect.early = earlier.early
	}
}

// AwaitedCall is a call whose result is to be posted.
type AwaitedCall struct {
	NodeID   string
	Receiver nodes.Receiver
	Attempt  nodes.Attempt
}

// AwaitedCall finds the node whose effect that is. Its error is the one that PostResult would give.
func (t *Turn) AwaitedCall(effect ids.Bound) (AwaitedCall, error) {
	for _, n := range t.active {
		if e := n.effect; e != nil && e.ID == effect && e.AwaitMs != 0 {
			attempt := nodes.Attempt{Tenant: t.id.Tenant, Request: e.Request, ResumeToken: t.resumeTokenOf(n)}
			return AwaitedCall{NodeID: n.ID, Receiver: n.Step.(nodes.Receiver), Attempt: attempt}, nil
		}
	}
	return AwaitedCall{}, noResultWanted()
}
