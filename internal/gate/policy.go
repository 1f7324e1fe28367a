package gate

import (
	"maps"
	"slices"
	"time"

	"github.com/wophost/wophost/internal/identity"
)

// Policy says who may decide. The zero value admits anyone, a bare token included.
type Policy struct {
	Approvers []string
	Groups    []string
	Roles     []string
	// Exclude holds ids, email addresses or OIDC subjects.
	Exclude []string
	// Required is the quorum. Zero means one.
	Required    int
	Majority    bool
	ForbidSelf  bool
	RequireAuth bool
	// SelfIfListed lifts ForbidSelf for someone whom Approvers names. At an approval the name must be literal.
	SelfIfListed bool
	// Computed holds the names of people that came from the run's data. The others are literal.
	Computed []string
	// Sensitive says that some of the names are, so that none is shown.
	Sensitive bool
	// Each asks for a different person from each of Groups and Roles.
	Each bool
	// Escalations are in ascending order.
	Escalations []Escalation
	// AnySpelling matches names by address too, and in any case. StandIns lets a
	// delegate vote for someone who is away. A gate stored without them keeps its narrower meaning.
	AnySpelling bool
	StandIns    bool
}

// Escalation names more people, who are told and may decide from After the raising.
type Escalation struct {
	After                    time.Duration
	Approvers, Groups, Roles []string
}

// Names returns whom the policy names from the start.
func (p Policy) Names() identity.Names {
	return identity.Names{People: p.Approvers, Groups: p.Groups, Roles: p.Roles}
}

// Names returns whom the escalation adds.
func (e Escalation) Names() identity.Names {
	return identity.Names{People: e.Approvers, Groups: e.Groups, Roles: e.Roles}
}

// Restricted reports whether only an identified person may decide.
func (p Policy) Restricted() bool {
	return p.NamesPeople() || p.Required > 1 || p.ForbidSelf || len(p.Exclude) > 0 || p.RequireAuth
}

// NamesPeople reports whether only those named may decide.
func (p Policy) NamesPeople() bool { return !p.Names().IsZero() }

// Quorum is how many people must approve.
func (p Policy) Quorum() int { return max(p.Required, len(p.demands()), 1) }

// set prepares names for matching as the policy means them.
func (p Policy) set(names identity.Names) identity.Set {
	if p.AnySpelling {
		return names.AnySpelling()
	}
	return names.Exactly()
}

// demands returns the refs of the groups and roles that must each give an approval.
func (p Policy) demands() (refs []string) {
	if !p.Each {
		return nil
	}
	for _, ref := range (identity.Names{Groups: p.Groups, Roles: p.Roles}).Folded().Refs() {
		refs = append(refs, string(ref))
	}
	return refs
}

// coveredBy returns the demands that a person could meet as a member.
func coveredBy(person identity.Member, demands []string) []string {
	if len(demands) == 0 {
		return nil
	}
	own := identity.Names{Groups: person.Groups, Roles: person.Roles}
	refs := own.With(own.Folded()).Refs()
	return slices.DeleteFunc(slices.Clone(demands), func(ref string) bool { return !slices.Contains(refs, identity.Ref(ref)) })
}

// demandsMet returns how many demands can each be given a different person, where
// covers lists what each person could meet. It is a maximum matching, by augmenting paths.
func demandsMet(covers [][]string) int {
	metBy := map[string]int{}
	var place func(person int, tried map[string]bool) bool
	place = func(person int, tried map[string]bool) bool {
		for _, demand := range covers[person] {
			if tried[demand] {
				continue
			}
			tried[demand] = true
			if other, met := metBy[demand]; !met || place(other, tried) {
				metBy[demand] = person
				return true
			}
		}
		return false
	}
	for person := range covers {
		if len(covers[person]) > 0 {
			place(person, map[string]bool{})
		}
	}
	return len(metBy)
}

func approvingCovers(votes []Vote) (covers [][]string) {
	for _, vote := range votes {
		if vote.Approves() {
			covers = append(covers, vote.Covers)
		}
	}
	return covers
}

// Escalated returns whom escalation has added by then.
func (g *Gate) Escalated(now time.Time) (names identity.Names) {
	for _, step := range g.Request.Policy.Escalations {
		if !now.Before(g.RaisedAt.Add(step.After)) {
			names = names.With(step.Names())
		}
	}
	return names
}

// Deciders returns whom the gate names by then, after escalation and reassignment.
func (g *Gate) Deciders(now time.Time) identity.Names {
	handover := g.handover()
	names := identity.Names{People: slices.Sorted(maps.Keys(handover.to))}
	if !handover.whole {
		names = names.With(g.Request.Policy.Names())
	}
	return names.With(g.Escalated(now))
}

// fullyEscalated is the time from which every escalation applies.
func (g *Gate) fullyEscalated() time.Time {
	if steps := g.Request.Policy.Escalations; len(steps) > 0 {
		return g.RaisedAt.Add(steps[len(steps)-1].After)
	}
	return g.RaisedAt
}

// Refs spells everyone whom the gate names or has named, at any time, for the index of open gates.
func (g *Gate) Refs() []identity.Ref {
	names := g.Request.Policy.Names().With(g.Escalated(g.fullyEscalated()))
	for _, r := range g.Reassignments {
		names = names.With(identity.Names{People: r.To})
	}
	if g.Request.Policy.AnySpelling {
		names = names.Folded()
	}
	return names.Refs()
}
