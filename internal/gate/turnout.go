package gate

import (
	"errors"
	"fmt"
	"iter"
	"math"
	"strings"

	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/identity"
)

// turnout is who has yet to vote at a gate, now or after it escalates.
type turnout struct {
	waiting []Seat
	// keptOut counts those who are named but started the run or are excluded.
	keptOut int
	// known is false when there may be others, whom the directory cannot list.
	known bool
}

// turnout stops once it has found enough who wait.
func (g *Gate) turnout(env Env, enough int) (t turnout, err error) {
	if !g.Request.Policy.NamesPeople() {
		return t, nil
	}
	env.Now = g.fullyEscalated()
	names := g.Deciders(env.Now)
	people, complete, err := env.People.Named(names)
	if err != nil || !complete {
		return t, err
	}
	t.known = true
	roll := g.Roll(env)
	for person := range g.withUnrecorded(people, names) {
		if len(t.waiting) >= enough {
			break
		}
		seat, named := roll.seatOf(person)
		if !named || g.VoteOf(person) != nil {
			continue
		}
		switch err := roll.keepOut(person, false); {
		case err == nil || errors.Is(err, ErrDoubt):
			t.waiting = append(t.waiting, seat)
		case fault.Is(err, fault.Forbidden):
			t.keptOut++
		default:
			return t, err
		}
	}
	return t, nil
}

// withUnrecorded yields the people, and then those names that are none of theirs, which may still be the subject of a key or a login.
func (g *Gate) withUnrecorded(people []identity.Member, names identity.Names) iter.Seq[identity.Member] {
	return func(yield func(identity.Member) bool) {
		for _, person := range people {
			if !yield(person) {
				return
			}
		}
		recorded, named := map[identity.Ref]bool{}, g.Request.Policy.set(names)
		for _, person := range people {
			if g.Request.Policy.AnySpelling || named.Has(person) {
				for _, ref := range (identity.Member{Identity: person.Identity, Email: person.Email}).Refs() {
					recorded[ref] = true
				}
			}
		}
		for _, name := range names.People {
			if ref := identity.Ref(identity.PersonRef + identity.Fold(name)); !recorded[ref] {
				if recorded[ref] = true; !yield(identity.Member{Identity: identity.Parse(name)}) {
					return
				}
			}
		}
	}
}

// Shortfall says why the gate could not be granted even if everyone who has yet to vote approved.
// It is empty if it could be, or if the directory cannot tell.
func (g *Gate) Shortfall(env Env) (string, error) {
	policy, covers := g.Request.Policy, approvingCovers(g.Votes)
	enough := policy.Quorum()
	if policy.Each {
		enough = math.MaxInt
	}
	t, err := g.turnout(env, enough)
	if err != nil || !t.known {
		return "", err
	}
	for _, seat := range t.waiting {
		covers = append(covers, seat.covers)
	}
	var reason string
	switch {
	case len(covers) == 0:
		reason = "it names nobody who may decide"
	case len(covers) < policy.Quorum():
		reason = fmt.Sprintf("it needs %d approvals, and only %d of the people it names may give one", policy.Quorum(), len(covers))
	case demandsMet(covers) < len(policy.demands()):
		reason = "it needs a different person from each of " + strings.Join(policy.demands(), ", ") + ", and they do not have the people"
	default:
		return "", nil
	}
	if t.keptOut > 0 {
		reason += "; whoever started the run or is excluded does not count"
	}
	return reason, nil
}
