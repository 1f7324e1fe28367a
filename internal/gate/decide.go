package gate

import (
	"fmt"
	"maps"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/fault"
)

// These bound what a gate can gather while it stays open. None refuses a response that decides it.
const (
	MaxTurnsEach = 20
	MaxAsks      = 50
	MaxEdits     = 10
)

// AlreadyResolved is the error for an interrupt that no longer waits.
func AlreadyResolved() error {
	return fault.New(fault.InterruptAlreadyResolved, "this interrupt is no longer open")
}

// Decide counts one response by someone who has been admitted. It leaves g as it is.
func (g *Gate) Decide(vote Vote, resumeValue jsontext.Value, lookup Lookup) (verdict Verdict, err error) {
	resumeValue = resumeValue.Clone()
	if resumeValue.Compact() != nil {
		return Verdict{}, invalid("", "resumeValue is required, and must be JSON")
	}

	if g.Request.Kind == Approval {
		verdict, err = decideApproval(g, &vote, resumeValue, lookup)
	} else {
		verdict, err = decideAnswer(g, &vote, resumeValue)
	}
	verdict.Vote = vote
	return verdict, err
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

func decideApproval(g *Gate, vote *Vote, value jsontext.Value, lookup Lookup) (Verdict, error) {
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
	if next.Votes, err = OthersVotes(g.Votes, vote.Voter, lookup); err != nil {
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
	quorum := g.Request.Policy.Quorum()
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

const ArtifactMember = "artifactData"

// edit replaces the artifact and clears the votes, which were cast on something else.
func (g *Gate) edit(edited jsontext.Value) error {
	data, err := g.Request.Data.Members()
	if err != nil {
		return err
	}
	if data[ArtifactMember], err = applyEdit(data[ArtifactMember], edited, g.Request.Policy.Quorum()); err != nil {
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
	members["action"], members["editedArtifactData"] = expr.String(ActionEditAccept), data[ArtifactMember]
	resolution.EditedArtifactData = data[ArtifactMember].Logged()
	return members.Object(), nil
}

func stayOpen(next *Gate, vote *Vote) (Verdict, error) {
	voter, turns := vote.Voter.String(), map[string]int{}
	maps.Copy(turns, next.Turns)
	turns[voter]++
	next.Turns = turns
	switch {
	case turns[voter] > MaxTurnsEach:
		return Verdict{}, pastLimit("responses from one person", MaxTurnsEach)
	case len(next.Asks) > MaxAsks:
		return Verdict{}, pastLimit("questions", MaxAsks)
	case next.Revision > MaxEdits:
		return Verdict{}, pastLimit("edits", MaxEdits)
	}
	return Verdict{Gate: next}, nil
}

func pastLimit(what string, limit int64) error {
	return fault.New(fault.Validation, fmt.Sprintf("a gate takes %d %s at most before it is decided", limit, what)).
		With(fault.Details{Field: "resumeValue.action", Limit: limit})
}
