package interrupt

import (
	"context"
	"slices"

	"github.com/wophost/wophost/internal/approvers"
	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/fault"
)

// rules is what eligibility depends on.
type rules struct {
	Tenant   string         `json:"tenant"`
	Kind     Kind           `json:"kind"`
	Policy   Policy         `json:"policy,omitzero"`
	Starters []auth.Subject `json:"starters,omitempty"`
}

func (g *Gate) rules() rules {
	r := rules{Tenant: g.RunID.Tenant, Kind: g.Request.Kind, Policy: g.Request.Policy}
	if r.Policy.ForbidSelf {
		r.Starters = g.Starters
	}
	return r
}

func forbidden(reason string) error { return fault.New(fault.Forbidden, reason) }

const linkLoginHint = "; an admin can settle it by recording the person's oidcSubject under /admin/approvers"

// admit is the one judge of who may respond to a gate, on every surface. A
// refusal is fault.Forbidden. It reads nothing for an unrestricted gate.
func (s *Service) admit(ctx context.Context, r rules, a Actor) (approvers.Member, error) {
	member, err := s.identify(ctx, r, a)
	if err != nil || !r.Policy.Restricted() {
		return member, err
	}
	return member, s.qualify(ctx, r, member)
}

func (s *Service) identify(ctx context.Context, r rules, a Actor) (approvers.Member, error) {
	var nobody approvers.Member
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
		return person.Member(), nil
	case caller.Tenant != r.Tenant:
		return nobody, forbidden("this request belongs to another tenant")
	case !caller.Has(auth.ApprovalsRespond):
		return nobody, caller.Require(auth.ApprovalsRespond)
	case caller.Kind == auth.KindWorkload && (r.Kind == Approval || r.Policy.Restricted()):
		return nobody, forbidden("only a person can decide this, and a service key is not one")
	case !r.Policy.Restricted():
		return approvers.Member{Identity: approvers.IdentityOf(caller.Subject)}, nil
	default:
		return s.people.Identify(ctx, *caller)
	}
}

// qualify holds an identified person against the gate's policy.
func (s *Service) qualify(ctx context.Context, r rules, member approvers.Member) error {
	policy := r.Policy
	if policy.namesPeople() && !member.NamedIn(policy.Approvers, policy.Groups, policy.Roles) {
		return forbidden("you are not one of the approvers of this request")
	}
	if slices.ContainsFunc(policy.Exclude, member.MayBe) {
		return forbidden("you are excluded from deciding this request")
	}
	if len(policy.Exclude) > 0 && member.ID == "" {
		return forbidden("this request excludes some people, and the host cannot tell whether your login is one of them" + linkLoginHint)
	}
	for _, subject := range r.Starters {
		starter, err := s.people.Lookup(ctx, r.Tenant, approvers.IdentityOf(subject))
		switch {
		case err != nil:
			return err
		case member.Same(starter.Identity):
			return forbidden("you started this run, so someone else must decide")
		case subject.Kind != auth.KindWorkload && !member.Distinct(starter.Identity):
			return forbidden("the host cannot tell you from the person who started this run, as one of you used a key and the other a login" + linkLoginHint)
		}
	}
	return nil
}

// othersVotes returns the votes that are known to be by other people than voter.
func (s *Service) othersVotes(ctx context.Context, tenant string, votes []Vote, voter approvers.Identity) ([]Vote, error) {
	others := make([]Vote, 0, len(votes)+1)
	for _, vote := range votes {
		if voter.Same(vote.Voter) {
			continue
		}
		// An admin may have linked a key and a login since the vote.
		now, err := s.people.Lookup(ctx, tenant, vote.Voter)
		switch {
		case err != nil:
			return nil, err
		case voter.Same(now.Identity):
			continue
		case !voter.Distinct(now.Identity):
			return nil, forbidden("the host cannot tell you from an earlier voter, as one of you used a login and the other did not" + linkLoginHint)
		}
		others = append(others, vote)
	}
	return others, nil
}
