package interrupt

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/audit"
	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/store"
)

// These bound what a gate can gather while it stays open. None refuses a response that decides it.
const (
	maxTurnsEach = 20
	maxAsks      = 50
	maxEdits     = 10
)

// AlreadyResolved is the error for an interrupt that no longer waits.
func AlreadyResolved() error {
	return fault.New(fault.InterruptAlreadyResolved, "this interrupt is no longer open")
}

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
	member, err := s.admit(ctx, g.rules(), a)
	if err != nil {
		return Verdict{}, err
	}
	resumeValue = resumeValue.Clone()
	if resumeValue.Compact() != nil {
		return Verdict{}, invalid("", "resumeValue is required, and must be JSON")
	}

	vote := Vote{Voter: member.Identity, Name: member.Name, Surface: a.Surface, At: now.UnixMilli()}
	if a.Surface == "" && a.Principal != nil {
		vote.Surface = a.Principal.Surface
	}
	var verdict Verdict
	if g.Request.Kind == Approval {
		verdict, err = s.decideApproval(ctx, g, &vote, resumeValue)
	} else {
		verdict, err = decideAnswer(g, &vote, resumeValue)
	}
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
	s.recordVote(w, verdict, vote)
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

// actionAnswer labels the one response to an interrupt that is not an approval.
const actionAnswer = "answer"

func decideAnswer(g *Gate, vote *Vote, value jsontext.Value) (Verdict, error) {
	if g.Request.Kind == Clarification {
		if err := checkAnswers(g.Request, value); err != nil {
			return Verdict{}, err
		}
	}
	if err := checkSchema(g.Request.ResumeSchema, value, "", "the resume value"); err != nil {
		return Verdict{}, err
	}
	next := *g
	vote.Action = actionAnswer
	next.Votes = []Vote{*vote}
	return Verdict{Gate: &next, Resolution: &Resolution{ResumeValue: value}, ResumeValue: expr.Plain(value)}, nil
}

func (s *Service) decideApproval(ctx context.Context, g *Gate, vote *Vote, value jsontext.Value) (Verdict, error) {
	r, err := readResponse(g.Request, value)
	if err != nil {
		return Verdict{}, err
	}
	vote.Action, vote.Comment = r.Action, r.comment
	next := *g
	if r.Action == ActionAsk {
		next.Asks = append(slices.Clip(g.Asks), *vote)
		return stayOpen(&next, vote)
	}
	if !r.isAbout(g.Revision) {
		return Verdict{}, fault.New(fault.VersionConflict, fmt.Sprintf(
			"someone has edited the artifact; read it again, then respond with revision %d", g.Revision))
	}
	if next.Votes, err = s.othersVotes(ctx, g.RunID.Tenant, g.Votes, vote.Voter); err != nil {
		return Verdict{}, err
	}
	if r.Action == ActionEditAccept {
		if err := next.edit(r.EditedArtifactData); err != nil {
			return Verdict{}, err
		}
	} else if slices.ContainsFunc(g.Votes, vote.repeats) {
		return Verdict{}, nil
	}
	next.Votes = append(next.Votes, *vote)

	resolution := next.count(r)
	if resolution == nil {
		return stayOpen(&next, vote)
	}
	output := expr.Plain(value)
	if resolution.Action == ActionEditAccept {
		if output, err = next.asEdit(value, resolution); err != nil {
			return Verdict{}, err
		}
	}
	resolution.ResumeValue = output.Logged()
	return Verdict{Gate: &next, Resolution: resolution, ResumeValue: output}, nil
}

func (v *Vote) repeats(earlier Vote) bool {
	return v.Voter.Same(earlier.Voter) && v.Action == earlier.Action && v.Comment == earlier.Comment
}

// count returns the resolution that the votes add up to, of which r is the latest.
func (g *Gate) count(r response) *Resolution {
	rejects := 0
	for _, vote := range g.Votes {
		if vote.Action == ActionReject {
			rejects++
		}
	}
	quorum := g.Request.Policy.quorum()
	switch {
	case r.Action == ActionRefine:
		return &Resolution{Action: ActionRefine, RefineFeedback: r.RefineFeedback}
	case rejects > 0 && (quorum == 1 || !g.Request.Policy.Majority):
		return &Resolution{Action: ActionReject, Decision: DecisionRejected}
	case rejects > quorum/2:
		return &Resolution{Action: ActionReject, Decision: DecisionRejected, Reason: reasonQuorumReject}
	case len(g.Votes)-rejects < quorum:
		return nil
	case g.Revision > 0:
		return &Resolution{Action: ActionEditAccept, Decision: DecisionGranted}
	default:
		return &Resolution{Action: ActionAccept, Decision: DecisionGranted}
	}
}

const artifactMember = "artifactData"

// edit replaces the artifact and clears the votes, which were cast on something else.
func (g *Gate) edit(edited jsontext.Value) error {
	data, err := g.Request.Data.Members()
	if err != nil {
		return err
	}
	if data[artifactMember], err = applyEdit(data[artifactMember], edited, g.Request.Policy.quorum()); err != nil {
		return err
	}
	g.Request.Data, g.Votes = data.Object(), nil
	g.Revision++
	return nil
}

// asEdit restates the deciding response as the edit that it approves. When a
// plain accept completes the quorum, what follows the gate must still get the edit.
func (g *Gate) asEdit(value jsontext.Value, resolution *Resolution) (expr.Value, error) {
	data, err := g.Request.Data.Members()
	if err != nil {
		return expr.Value{}, err
	}
	members, err := expr.Plain(value).Members()
	if err != nil {
		return expr.Value{}, err
	}
	members["action"], members["editedArtifactData"] = expr.String(ActionEditAccept), data[artifactMember]
	resolution.EditedArtifactData = data[artifactMember].Logged()
	return members.Object(), nil
}

func stayOpen(next *Gate, vote *Vote) (Verdict, error) {
	voter, turns := vote.Voter.String(), map[string]int{}
	maps.Copy(turns, next.Turns)
	turns[voter]++
	next.Turns = turns
	switch {
	case turns[voter] > maxTurnsEach:
		return Verdict{}, pastLimit("responses from one person", maxTurnsEach)
	case len(next.Asks) > maxAsks:
		return Verdict{}, pastLimit("questions", maxAsks)
	case next.Revision > maxEdits:
		return Verdict{}, pastLimit("edits", maxEdits)
	}
	return Verdict{Gate: next}, nil
}

func pastLimit(what string, limit int64) error {
	return fault.New(fault.Validation, fmt.Sprintf("a gate takes %d %s at most before it is decided", limit, what)).
		With(fault.Details{Field: "resumeValue.action", Limit: limit})
}
