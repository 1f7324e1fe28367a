package interrupt

import (
	"context"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/identity"
)

// identify returns the person behind a credential, if that kind of credential may respond
// to the gate. It is nobody for a callback's token. It reads nothing for an unrestricted gate.
func (s *Service) identify(ctx context.Context, g *gate.Gate, a Actor) (identity.Member, error) {
	var nobody identity.Member
	caller, token, policy := a.Principal, a.Token, g.Request.Policy
	switch {
	case caller == nil && token == nil:
		return nobody, gate.Refusal("sign in to respond")
	case caller == nil && token.Intent != IntentResolve:
		return nobody, gate.Refusal("this link only shows the request; sign in or use a key to respond")
	case caller == nil && policy.RequireAuth, caller == nil && token.Person == "" && policy.Restricted():
		return nobody, gate.Refusal("this link cannot decide this request; sign in or use a key to respond")
	case caller == nil && token.Person == "":
		return nobody, nil
	case caller == nil:
		return s.whoIs(ctx, g, a)
	case caller.Tenant != g.RunID.Tenant:
		return nobody, gate.Refusal("this request belongs to another tenant")
	case !caller.Has(auth.ApprovalsRespond):
		return nobody, caller.Require(auth.ApprovalsRespond)
	case caller.Kind == auth.KindWorkload && (g.Request.Kind == gate.Approval || policy.Restricted()):
		return nobody, gate.Refusal("only a person can decide this, and a service key is not one")
	case !policy.Restricted():
		return identity.Member{Identity: identity.Of(caller.Subject)}, nil
	default:
		return s.whoIs(ctx, g, a)
	}
}

// whoIs returns the person behind a credential, whatever it permits. It is nobody for a callback's token or another tenant's caller.
func (s *Service) whoIs(ctx context.Context, g *gate.Gate, a Actor) (nobody identity.Member, err error) {
	switch {
	case a.Principal != nil && a.Principal.Tenant == g.RunID.Tenant:
		return s.people.Identify(ctx, *a.Principal)
	case a.Principal != nil || a.Token == nil || a.Token.Person == "":
		return nobody, nil
	}
	person, _, err := s.holder(ctx, *a.Token)
	if err != nil {
		return nobody, err
	}
	return s.people.Lookup(ctx, g.RunID.Tenant, identity.Identity{ID: person.ID})
}

// replier returns who a reply would be by, and refuses anyone but the requester and the approvers.
// The requester needs no scope beyond the one that started the run, and may be a service.
func (s *Service) replier(ctx context.Context, g *gate.Gate, a Actor) (identity.Member, error) {
	env := s.env(ctx, g.RunID.Tenant)
	person, err := s.whoIs(ctx, g, a)
	if err != nil {
		return person, err
	}
	started, err := g.StartedBy(person, env)
	if err != nil || started && (a.Principal != nil || !g.Request.Policy.RequireAuth) {
		return person, err
	}
	if person, err = s.identify(ctx, g, a); err == nil {
		_, err = g.Seats(person, env)
	}
	if fault.Is(err, fault.Forbidden) {
		return person, gate.Refusal("only the requester and the approvers can reply: " + fault.From(err).Message)
	}
	return person, err
}
