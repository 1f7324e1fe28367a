package interrupt

import (
	"context"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/identity"
)

// admit is the one judge of who may respond to a gate, on every surface. A
// refusal is fault.Forbidden. It reads nothing for an unrestricted gate.
func (s *Service) admit(ctx context.Context, r gate.Rules, a Actor) (identity.Member, error) {
	member, err := s.identify(ctx, r, a)
	if err != nil || !r.Policy.Restricted() {
		return member, err
	}
	return member, r.Qualify(member, s.lookup(ctx, r.Tenant))
}

func (s *Service) identify(ctx context.Context, r gate.Rules, a Actor) (identity.Member, error) {
	var nobody identity.Member
	caller, token := a.Principal, a.Token
	switch {
	case caller == nil && token == nil:
		return nobody, forbidden("sign in to respond")
	case caller == nil && token.Intent != IntentResolve:
		return nobody, forbidden("this link only shows the request; sign in or use a key to respond")
	case caller == nil && r.Policy.RequireAuth, caller == nil && token.Person == "" && r.Policy.Restricted():
		return nobody, forbidden("this link cannot decide this request; sign in or use a key to respond")
	case caller == nil && token.Person == "":
		return nobody, nil
	case caller == nil:
		person, _, err := s.holder(ctx, *token)
		if err != nil {
			return nobody, err
		}
		return s.people.Lookup(ctx, r.Tenant, person.Member().Identity)
	case caller.Tenant != r.Tenant:
		return nobody, forbidden("this request belongs to another tenant")
	case !caller.Has(auth.ApprovalsRespond):
		return nobody, caller.Require(auth.ApprovalsRespond)
	case caller.Kind == auth.KindWorkload && (r.Kind == Approval || r.Policy.Restricted()):
		return nobody, forbidden("only a person can decide this, and a service key is not one")
	case !r.Policy.Restricted():
		return identity.Member{Identity: identity.Of(caller.Subject)}, nil
	default:
		return s.people.Identify(ctx, *caller)
	}
}

func forbidden(reason string) error { return fault.New(fault.Forbidden, reason) }

func (s *Service) lookup(ctx context.Context, tenant string) gate.Lookup {
	return func(who identity.Identity) (identity.Member, error) { return s.people.Lookup(ctx, tenant, who) }
}
