package interrupt

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/audit"
	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/identity"
	"github.com/wophost/wophost/internal/store"
)

// Decide judges one response with gate.Decide, and adds what follows from it to w.
// It leaves g as it is. On an error, w must not be committed.
func (s *Service) Decide(ctx context.Context, w *store.Write, g *gate.Gate, a Actor, resumeValue jsontext.Value, run Run) (gate.Verdict, error) {
	env := s.env(ctx, g.RunID.Tenant)
	env.Revise, env.MasksAnswer = run.Revise, run.MasksAnswer
	if a.namesAnother(g) || g.Overdue(env.Now) {
		return gate.Verdict{}, gate.AlreadyResolved()
	}
	person, err := s.identify(ctx, g, a)
	if err != nil {
		return gate.Verdict{}, err
	}
	verdict, err := g.Decide(person, a.surface(), resumeValue, env)
	if err != nil || verdict.Gate == nil {
		return gate.Verdict{}, err
	}
	if verdict.Resolution != nil && a.Principal != nil {
		verdict.Resolution.ResolvedBy = &a.Principal.Subject
	}
	s.recordVote(w, g, verdict, run)
	if verdict.Resolution == nil {
		err = s.progress(ctx, w, g, verdict.Gate)
	}
	return verdict, err
}

// Reply adds a reply to a gate's conversation, as Decide adds a vote.
func (s *Service) Reply(ctx context.Context, w *store.Write, g *gate.Gate, a Actor, text string) (gate.Verdict, error) {
	if a.namesAnother(g) {
		return gate.Verdict{}, gate.AlreadyResolved()
	}
	person, err := s.replier(ctx, g, a)
	if err != nil {
		return gate.Verdict{}, err
	}
	verdict, err := g.Reply(person, a.surface(), text, s.env(ctx, g.RunID.Tenant))
	if err != nil || verdict.Gate == nil {
		return gate.Verdict{}, err
	}
	s.record(w, g, audit.Entry{Actor: actorOf(verdict.Vote), Action: "approval.reply", Surface: verdict.Vote.Surface, Detail: "replied"})
	return verdict, s.progress(ctx, w, g, verdict.Gate)
}

// Handover is an admin's request to have other people decide.
type Handover struct {
	// From is the one person to replace. When it is empty, To replaces everyone whom the gate names.
	From   string   `json:"from,omitempty"`
	To     []string `json:"to"`
	Reason string   `json:"reason"`
}

// Reassign hands an open gate to other people, and tells them.
func (s *Service) Reassign(ctx context.Context, w *store.Write, g *gate.Gate, caller auth.Principal, h Handover) (gate.Verdict, error) {
	if err := caller.Require(auth.Admin); err != nil {
		return gate.Verdict{}, err
	}
	env := s.env(ctx, g.RunID.Tenant)
	if g.Overdue(env.Now) {
		return gate.Verdict{}, gate.AlreadyResolved()
	}
	from, to, err := s.parties(ctx, g.RunID.Tenant, h)
	if err != nil {
		return gate.Verdict{}, err
	}
	next, err := g.Reassign(from, to, caller.Name(), h.Reason, env)
	if err != nil {
		return gate.Verdict{}, err
	}
	change := next.Reassignments[len(next.Reassignments)-1]
	s.record(w, g, caller.Did("approval.reassign", "", fmt.Sprintf("from %s to %s: %q", cmp.Or(change.From, "everyone"), strings.Join(change.To, ", "), h.Reason)))
	return gate.Verdict{Gate: next}, s.progress(ctx, w, g, next)
}

func (s *Service) parties(ctx context.Context, tenant string, h Handover) (from *identity.Member, to []identity.Member, err error) {
	const most = 100
	if len(h.To) > most {
		return nil, nil, fault.Invalid("to", fmt.Sprintf("a request can be reassigned to %d people at most", most))
	}
	for _, name := range h.To {
		person, err := s.people.Resolve(ctx, tenant, "to", name)
		if err != nil {
			return nil, nil, err
		}
		member, err := s.people.Lookup(ctx, tenant, identity.Identity{ID: person.ID})
		if err != nil {
			return nil, nil, err
		}
		if !slices.ContainsFunc(to, member.Is) {
			to = append(to, member)
		}
	}
	if h.From == "" {
		return nil, to, nil
	}
	// Whoever is replaced may have left, or may never have been on record.
	leaving := identity.Identity{ID: h.From}
	if person, err := s.people.Resolve(ctx, tenant, "from", h.From); err == nil {
		leaving.ID = person.ID
	} else if !fault.Is(err, fault.Validation) {
		return nil, nil, err
	}
	member, err := s.people.Lookup(ctx, tenant, leaving)
	return &member, to, err
}

func actorOf(vote gate.Vote) string { return cmp.Or(vote.Voter.String(), "token holder") }
