package gate

import (
	"slices"

	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/identity"
)

// Rules is what eligibility depends on.
type Rules struct {
	Tenant   string             `json:"tenant"`
	Kind     Kind               `json:"kind"`
	Policy   Policy             `json:"policy,omitzero"`
	Starters []identity.Subject `json:"starters,omitempty"`
}

// Rules returns what decides who may respond.
func (g *Gate) Rules() Rules {
	r := Rules{Tenant: g.RunID.Tenant, Kind: g.Request.Kind, Policy: g.Request.Policy}
	if r.Policy.ForbidSelf {
		r.Starters = g.Starters
	}
	return r
}

func forbidden(reason string) error { return fault.New(fault.Forbidden, reason) }

const linkLoginHint = "; an admin can settle it by recording the person's oidcSubject under /admin/approvers"

// Lookup completes an identity with what is on record now, if anything is.
type Lookup func(identity.Identity) (identity.Member, error)

// Qualify holds an identified person against the gate's policy.
func (r Rules) Qualify(member identity.Member, lookup Lookup) error {
	policy := r.Policy
	if policy.NamesPeople() && !member.NamedIn(policy.Approvers, policy.Groups, policy.Roles) {
		return forbidden("you are not one of the approvers of this request")
	}
	if slices.ContainsFunc(policy.Exclude, member.MayBe) {
		return forbidden("you are excluded from deciding this request")
	}
	if len(policy.Exclude) > 0 && member.ID == "" {
		return forbidden("this request excludes some people, and the host cannot tell whether your login is one of them" + linkLoginHint)
	}
	for _, subject := range r.Starters {
		starter, err := lookup(identity.Of(subject))
		switch {
		case err != nil:
			return err
		case member.Same(starter.Identity):
			return forbidden("you started this run, so someone else must decide")
		case subject.Kind != identity.KindWorkload && !member.Distinct(starter.Identity):
			return forbidden("the host cannot tell you from the person who started this run, as one of you used a key and the other a login" + linkLoginHint)
		}
	}
	return nil
}

// OthersVotes returns the votes that are known to be by other people than voter.
func OthersVotes(votes []Vote, voter identity.Identity, lookup Lookup) ([]Vote, error) {
	others := make([]Vote, 0, len(votes)+1)
	for _, vote := range votes {
		if voter.Same(vote.Voter) {
			continue
		}
		// An admin may have linked a key and a login since the vote.
		now, err := lookup(vote.Voter)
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
