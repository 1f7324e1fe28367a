package gate

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/identity"
	"github.com/wophost/wophost/internal/stamp"
	"github.com/wophost/wophost/internal/userschema"
)

// These bound what a gate can gather while it stays open. None refuses a response that decides it.
const (
	MaxTurnsEach = 20
	// MaxAsks bounds the questions, and the replies too.
	MaxAsks  = 50
	MaxEdits = 10
	// maxBallotCommentBytes bounds all comments together, since each response stores them again.
	maxBallotCommentBytes = 256 << 10
)

// AlreadyResolved is the error for an interrupt that no longer waits.
func AlreadyResolved() error {
	return fault.New(fault.InterruptAlreadyResolved, "this interrupt is no longer open")
}

// Overdue reports whether the deadline has passed. The timer may be running late, and a timeout always rejects.
func (g *Gate) Overdue(now time.Time) bool {
	deadline := g.Deadline()
	return !deadline.IsZero() && !now.Before(deadline)
}

func (env Env) budget() *userschema.Budget {
	return &userschema.Budget{Cancelled: env.Cancelled, Tenant: env.Tenant}
}

// Decide judges one response: whether the person may give it, whether it is valid,
// and what it adds up to. The person is nobody for a bare token. It leaves g as it is.
func (g *Gate) Decide(person identity.Member, surface string, value jsontext.Value, env Env) (Verdict, error) {
	if g.Overdue(env.Now) {
		return Verdict{}, AlreadyResolved()
	}
	seat, others, err := g.Admit(person, env)
	if err != nil {
		return Verdict{}, err
	}
	value = value.Clone()
	if value.Compact() != nil {
		return Verdict{}, invalid("", "resumeValue is required, and must be JSON")
	}
	vote := g.newVote(person, surface, env)
	vote.Covers = seat.covers
	if seat.StandIn {
		vote.For, vote.ForName = seat.Holder.ID, seat.Holder.Name
	}
	if g.Request.Kind == Approval {
		return g.decideApproval(vote, others, value, env)
	}
	if err := checkAnswer(env.budget(), g.Request, value); err != nil {
		return Verdict{}, err
	}
	next := *g
	vote.Action = ActionAnswer
	next.Votes = []Vote{vote}
	return Verdict{Gate: &next, Resolution: &Resolution{ResumeValue: value}, ResumeValue: expr.Plain(value), Vote: vote}, nil
}

func (g *Gate) newVote(person identity.Member, surface string, env Env) Vote {
	return Vote{Voter: person.Identity, Name: person.Name, Surface: surface, At: env.Now.UnixMilli(), Revision: g.Revision}
}

func (g *Gate) decideApproval(vote Vote, others []Vote, value jsontext.Value, env Env) (Verdict, error) {
	r, err := readResponse(env.budget(), g.Request, value)
	if err != nil {
		return Verdict{}, err
	}
	vote.Action, vote.Comment = r.Action, r.comment
	next := *g
	if r.Action == ActionAsk {
		next.Asks = append(slices.Clip(g.Asks), vote)
		return stayOpen(&next, vote)
	}
	if !r.isAbout(g.Revision) {
		return Verdict{}, fault.New(fault.VersionConflict, fmt.Sprintf(
			"someone has edited the artifact; read it again, then respond with revision %d", g.Revision))
	}
	if artifact, ok := g.Request.Artifact(); ok && r.Action == ActionEditAccept && expr.Equal(artifact.Logged(), r.EditedArtifactData) {
		vote.Action = ActionAccept
	}
	if g.Request.needsComment(vote.Action) && strings.TrimSpace(vote.Comment) == "" {
		return Verdict{}, invalid("feedback", "this request needs a comment with "+vote.Action+"; give it as feedback")
	}
	next.Votes = others
	answer := g.Request.answerIn(r.members, env.MasksAnswer)
	if vote.Approves() {
		if err := g.checkReplacing(answer, r.ReplacesAnswer); err != nil {
			return Verdict{}, err
		}
	}
	if vote.Action == ActionEditAccept {
		if err := next.edit(r.EditedArtifactData, env.Revise, env.budget()); err != nil {
			return Verdict{}, err
		}
		vote.Revision = next.Revision
	} else if slices.ContainsFunc(g.Votes, vote.repeats) && (!vote.Approves() || g.standsFor(answer)) {
		return Verdict{}, nil
	}
	if vote.Approves() {
		next.adopt(answer)
	} else if !slices.ContainsFunc(others, Vote.Approves) {
		next.Answer = expr.Value{}
	}
	next.Votes = append(next.Votes, vote)

	resolution := next.count(r)
	if resolution == nil {
		if t, err := next.turnout(env, 1); err != nil {
			return Verdict{}, err
		} else if !t.known || len(t.waiting) > 0 {
			return stayOpen(&next, vote)
		}
		resolution = &Resolution{Action: ActionReject, Decision: DecisionRejected, Reason: ReasonNoQuorum}
	}
	output := next.restate(r.members, vote, resolution)
	resolution.ResumeValue = output.Logged()
	return Verdict{Gate: &next, Resolution: resolution, ResumeValue: output, Vote: vote}, nil
}

func (v Vote) repeats(earlier Vote) bool {
	return v.Voter.Same(earlier.Voter) && v.Action == earlier.Action && v.Comment == earlier.Comment &&
		v.For == earlier.For && slices.Equal(v.Covers, earlier.Covers)
}

// count returns the resolution that the votes add up to, of which r is the latest.
func (g *Gate) count(r response) *Resolution {
	policy, approvals := g.Request.Policy, approvingCovers(g.Votes)
	quorum, rejects := policy.Quorum(), len(g.Votes)-len(approvals)
	switch {
	case r.Action == ActionRefine:
		return &Resolution{Action: ActionRefine, RefineFeedback: r.RefineFeedback}
	case rejects > 0 && (quorum == 1 || !policy.Majority):
		return &Resolution{Action: ActionReject, Decision: DecisionRejected}
	case rejects > quorum/2:
		return &Resolution{Action: ActionReject, Decision: DecisionRejected, Reason: ReasonQuorumReject}
	case len(approvals) < quorum || demandsMet(approvals) < len(policy.demands()):
		return nil
	case g.Revision > 0:
		return &Resolution{Action: ActionEditAccept, Decision: DecisionGranted}
	default:
		return &Resolution{Action: ActionAccept, Decision: DecisionGranted}
	}
}

// restate makes the deciding response say what was decided, by whom and when, whatever
// the voter claimed. When a plain accept completes the quorum, later nodes still get the edit.
func (g *Gate) restate(members expr.Values, vote Vote, resolution *Resolution) expr.Value {
	for _, name := range []string{"voter", "decidedBy", "editedArtifactData"} {
		delete(members, name)
	}
	members["action"], members["decidedAt"] = expr.String(resolution.Action), expr.String(stamp.Millis(vote.At))
	if voter := vote.Voter.String(); voter != "" {
		members["decidedBy"] = expr.String(voter)
	}
	if resolution.Action == ActionEditAccept {
		artifact, _ := g.Request.Artifact()
		members["editedArtifactData"], resolution.EditedArtifactData = artifact, artifact.Logged()
	}
	return members.Object()
}

// Reply adds to the conversation that a question began. The caller has judged who may.
func (g *Gate) Reply(person identity.Member, surface, text string, env Env) (Verdict, error) {
	switch {
	case g.Overdue(env.Now):
		return Verdict{}, AlreadyResolved()
	case strings.TrimSpace(text) == "" || len(text) > MaxCommentBytes:
		return Verdict{}, fault.Invalid("text", fmt.Sprintf("a reply is text of 1 to %d bytes", MaxCommentBytes))
	case len(g.Asks) == 0:
		return Verdict{}, fault.Invalid("text", "nobody has asked a question about this request")
	}
	next, reply := *g, g.newVote(person, surface, env)
	reply.Action, reply.Comment = ActionReply, text
	if reply.repeats(g.Asks[len(g.Asks)-1]) {
		return Verdict{}, nil
	}
	next.Asks = append(slices.Clip(g.Asks), reply)
	return stayOpen(&next, reply)
}

func stayOpen(next *Gate, vote Vote) (Verdict, error) {
	voter, turns := vote.Voter.String(), map[string]int{}
	maps.Copy(turns, next.Turns)
	turns[voter]++
	next.Turns = turns
	alike, commentBytes := 0, 0
	for _, said := range slices.Concat(next.Votes, next.Superseded, next.Asks) {
		commentBytes += len(said.Comment)
		if said.Action == vote.Action {
			alike++
		}
	}
	switch {
	case turns[voter] > MaxTurnsEach:
		return Verdict{}, pastLimit("responses from one person", MaxTurnsEach)
	case vote.Action == ActionAsk && alike > MaxAsks:
		return Verdict{}, pastLimit("questions", MaxAsks)
	case vote.Action == ActionReply && alike > MaxAsks:
		return Verdict{}, pastLimit("replies", MaxAsks)
	case next.Revision > MaxEdits:
		return Verdict{}, pastLimit("edits", MaxEdits)
	case len(next.Answer.Real) > maxAnswerBytes:
		return Verdict{}, pastLimit("bytes of an answer", maxAnswerBytes)
	case commentBytes > maxBallotCommentBytes && (vote.Action == ActionAsk || vote.Action == ActionReply || len(vote.Comment) > shortCommentBytes):
		return Verdict{}, pastLimit("bytes of comments", maxBallotCommentBytes)
	}
	return Verdict{Gate: next, Vote: vote}, nil
}

// shortCommentBytes is what a vote may always say, so that others' talk cannot block a required comment.
const shortCommentBytes = 200

func pastLimit(what string, limit int64) error {
	return fault.New(fault.Validation, fmt.Sprintf("a gate takes %d %s at most before it is decided", limit, what)).
		With(fault.Details{Field: "resumeValue.action", Limit: limit})
}
