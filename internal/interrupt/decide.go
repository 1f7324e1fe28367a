package interrupt

import (
	"cmp"
	"context"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/audit"
	"github.com/wophost/wophost/internal/store"
)

// Decide judges one response: who gave it, whether it is valid, and what it
// adds up to. It leaves g as it is. On an error it has added nothing to w.
func (s *Service) Decide(ctx context.Context, w *store.Write, g *Gate, a Actor, resumeValue jsontext.Value) (Verdict, error) {
	if a.Principal == nil && a.Token != nil && a.Token.InterruptID != g.ID {
		return Verdict{}, AlreadyResolved()
	}
	now := s.db.Now()
	// The timer may be running late, and a timeout always rejects.
	if deadline := g.Deadline(); !deadline.IsZero() && !now.Before(deadline) {
		return Verdict{}, AlreadyResolved()
	}
	member, err := s.admit(ctx, g.Rules(), a)
	if err != nil {
		return Verdict{}, err
	}
	vote := Vote{Voter: member.Identity, Name: member.Name, Surface: a.Surface, At: now.UnixMilli()}
	if a.Surface == "" && a.Principal != nil {
		vote.Surface = a.Principal.Surface
	}
	verdict, err := g.Decide(vote, resumeValue, s.lookup(ctx, g.RunID.Tenant))
	if err != nil || verdict.Gate == nil {
		return Verdict{}, err
	}
	if verdict.Resolution == nil {
		if err := saveProgress(w, g, verdict.Gate); err != nil {
			return Verdict{}, err
		}
	} else if a.Principal != nil {
		verdict.Resolution.ResolvedBy = &a.Principal.Subject
	}
	s.recordVote(w, verdict, verdict.Vote)
	return verdict, nil
}

func (s *Service) recordVote(w *store.Write, verdict Verdict, vote Vote) {
	outcome := Pending
	if verdict.Resolution != nil {
		outcome = outcomeOf(verdict.Resolution)
	}
	s.record(w, verdict.Gate, audit.Entry{
		Actor: cmp.Or(vote.Voter.String(), "token holder"), Action: "vote", Surface: vote.Surface, Detail: vote.Action + ": " + string(outcome),
	})
}

func (s *Service) record(w *store.Write, g *Gate, entry audit.Entry) {
	entry.Tenant, entry.Target = g.RunID.Tenant, g.ID.String()
	entry.Detail += ", run " + g.RunID.String()
	s.audit.Record(w, entry)
}
