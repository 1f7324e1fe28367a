package gate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/identity"
)

// MaxReassignments bounds how often one gate changes hands.
const MaxReassignments = 20

// handover is what a gate's reassignments add up to.
type handover struct {
	// whole says that those whom the policy names were all replaced.
	whole bool
	from  map[string]bool
	// to holds, for each new decider's id, what they may count for.
	to map[string][]string
}

func (g *Gate) handover() (h handover) {
	if len(g.Reassignments) == 0 {
		return h
	}
	h.from, h.to = map[string]bool{}, map[string][]string{}
	for _, r := range g.Reassignments {
		if r.From == "" {
			h.whole = true
			clear(h.to)
		} else {
			h.from[r.From] = true
			delete(h.to, r.From)
		}
		for _, id := range r.To {
			h.to[id] = slices.Concat(h.to[id], r.Covers)
			delete(h.from, id)
		}
	}
	return h
}

// Reassign hands the gate to other people: one person's seat if from is given, and otherwise all of it.
// Votes already cast stand, and so do the quorum and the rules that keep people out.
func (g *Gate) Reassign(from *identity.Member, to []identity.Member, by, reason string, env Env) (*Gate, error) {
	change := Reassignment{Covers: g.Request.Policy.demands(), By: by, Reason: reason, At: env.Now.UnixMilli()}
	switch {
	case !g.Request.Policy.NamesPeople():
		return nil, fault.Invalid("to", "this request names no approvers, so there is nobody to replace")
	case strings.TrimSpace(reason) == "" || len(reason) > MaxCommentBytes:
		return nil, fault.Invalid("reason", fmt.Sprintf("give a reason, of %d bytes at most", MaxCommentBytes))
	case len(to) == 0, from != nil && len(to) > 1:
		return nil, fault.Invalid("to", "name who is to decide: one person in the place of another, or any number in the place of all")
	case len(g.Reassignments) == MaxReassignments:
		return nil, fault.Invalid("to", fmt.Sprintf("a request can be reassigned %d times at most", MaxReassignments))
	}
	if from != nil {
		seat, named := g.Roll(env).seatOf(*from)
		switch {
		case !named || from.ID == "" || g.handover().from[from.ID]:
			return nil, fault.Invalid("from", from.String()+" is not one of the approvers of this request")
		case from.Is(to[0]):
			return nil, fault.Invalid("to", "from and to are the same person")
		case g.VoteOf(*from) != nil:
			return nil, fault.Invalid("from", from.ID+" has voted already, and a seat holds one vote")
		}
		change.From, change.Covers = from.ID, seat.covers
	}
	for _, person := range to {
		change.To = append(change.To, person.ID)
	}
	next := *g
	next.Reassignments = append(slices.Clip(g.Reassignments), change)
	roll := next.Roll(env)
	for _, person := range to {
		if _, err := roll.Seats(person); fault.Is(err, fault.Forbidden) {
			return nil, fault.Invalid("to", fmt.Sprintf("%s could not decide this request, and would be told: %s", person.ID, fault.From(err).Message))
		} else if err != nil {
			return nil, err
		}
	}
	if shortfall, err := next.Shortfall(env); err != nil {
		return nil, err
	} else if shortfall != "" {
		return nil, fault.Invalid("to", "nobody could then decide this request: "+shortfall)
	}
	return &next, nil
}
