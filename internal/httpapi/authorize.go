package httpapi

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"

	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/store"
)

// authorize finds out who is calling, and refuses a caller who is over their
// rate or lacks the operation's scopes, in that order.
func (s *Server) authorize(c *call) error {
	if c.op.needsToken {
		return s.authorizeToken(c, c.echo.Param("token"))
	}
	if !c.op.needsBearer {
		return nil
	}
	if err := s.authenticate(c); err != nil {
		return err
	}
	if err := s.capacity.charge(c.caller.Credential); err != nil {
		return err
	}
	return c.caller.Require(c.op.scopes...)
}

func (s *Server) authenticate(c *call) (err error) {
	bearer := bearerOf(c.request)
	if bearer == "" {
		return fault.New(fault.Unauthenticated, "send an API key in the header Authorization: Bearer <key>")
	}
	if err := c.refresh(); err != nil {
		return err
	}
	c.caller, err = s.Auth.Authenticate(c.ctx, bearer)
	if err != nil {
		return err
	}
	return s.actFor(c, c.caller.Tenant)
}

// movesRun has the operations that are worth sparing every read. Each does nothing but commit, so it can be tried twice.
var movesRun = map[string]bool{"createRun": true, "resolveInterruptByRun": true, "resolveInterruptByToken": true}

// refresh makes sure that the call goes by the keys and workflows of this moment.
func (c *call) refresh() (err error) {
	if movesRun[c.op.id] && !c.isRechecked {
		c.ctx, err = c.server.DB.RefreshLazily(c.ctx)
		return err
	}
	return c.server.DB.Refresh(c.ctx)
}

// recheck takes what came of a step. If the step went by stale caches, it authorises the call
// again and returns that error, or else reports that the step must be taken again.
func (c *call) recheck(outcome error) (again bool, err error) {
	if !movesRun[c.op.id] {
		return false, outcome
	}
	c.isRechecked = true
	if stale, err := c.server.DB.WasStale(c.ctx, outcome); !stale {
		return false, cmp.Or(err, outcome)
	}
	err = c.server.authorize(c)
	return err == nil, err
}

// actFor makes the call one tenant's, unless that tenant is suspended.
func (s *Server) actFor(c *call, tenant string) error {
	if c.tenant != tenant {
		c.tenant, c.ctx = tenant, store.ForTenant(c.ctx, tenant)
	}
	return s.Tenants.CheckActive(tenant)
}

// reauthorize is for a request that stays open, whose key may have been revoked meanwhile.
func (s *Server) reauthorize(c *call) error {
	if err := s.authenticate(c); err != nil {
		return err
	}
	return c.caller.Require(c.op.scopes...)
}

func (s *Server) authorizeToken(c *call, escaped string) error {
	if err := c.refresh(); err != nil {
		return err
	}
	token, _ := url.PathUnescape(escaped) // a broken escape leaves no token, which is refused
	claims, err := s.Interrupts.VerifyToken(c.ctx, token)
	if err != nil {
		return err
	}
	c.claims = &claims
	if err := s.actFor(c, claims.RunID.Tenant); err != nil {
		return err
	}
	return s.capacity.charge(claims.Credential())
}

// Charge counts a request for a page against the same limit as the credential's calls.
func (s *Server) Charge(credential string) error { return s.capacity.charge(credential) }

func bearerOf(request *http.Request) string {
	scheme, credential, _ := strings.Cut(request.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(credential)
}
