package gate

import (
	"errors"
	"fmt"
	"slices"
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

func (g *Gate) turnout(env Env) (t turnout, err error) {
	if !g.Request.Policy.NamesPeople() {
		return t, nil
	}
	last := g.fullyEscalated()
	names := g.Deciders(last)
	people, complete, err := env.People.Named(names)
	if err != nil || !complete {
		return t, err
	}
	// A name without a record may still be the subject of a key or a login.
	recorded := map[identity.Ref]bool{}
	for _, person := range people {
		if g.Request.Policy.AnySpelling || person.NamedIn(names) {
			for _, ref := range (identity.Member{Identity: person.Identity, Email: person.Email}).Refs() {
				recorded[ref] = true
			}
		}
	}
	people = slices.Clip(people)
	for _, name := range names.People {
		if ref := identity.Ref(identity.PersonRef + identity.Fold(name)); !recorded[ref] {
			recorded[ref] = true
			people = append(people, identity.Member{Identity: identity.Parse(name)})
		}
	}
	t.known = true
	for _, person := range people {
		seat, named := g.seatOf(person, last)
		if !named || g.VoteOf(person) != nil {
			continue
		}
		switch err := g.keepOut(person, false, env); {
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

// Shortfall says why the gate could not be granted even if everyone who has yet to vote approved.
// It is empty if it could be, or if the directory cannot tell.
func (g *Gate) Shortfall(env Env) (string, error) {
	t, err := g.turnout(env)
	if err != nil || !t.known {
		return "", err
	}
	policy, covers := g.Request.Policy, approvingCovers(g.Votes)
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
