package interrupt

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/approvers"
	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/identity"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/stamp"
)

// Summary is an interrupt as a list shows it.
type Summary struct {
	ID         ids.Bound    `json:"approvalId"`
	RunID      ids.Bound    `json:"runId"`
	WorkflowID string       `json:"workflowId"`
	NodeID     string       `json:"nodeId"`
	Kind       gate.Kind    `json:"kind"`
	Title      string       `json:"title"`
	Outcome    gate.Outcome `json:"outcome"`
	RaisedAt   string       `json:"raisedAt"`
	Deadline   string       `json:"deadline,omitempty"`
	// Requester started the run.
	Requester Person `json:"requester,omitzero"`
	// Revision counts the edits. Send it in the resume value to vote on this revision only.
	Revision int `json:"revision"`
	// Accepts counts the votes for the artifact as it now stands.
	Accepts           int    `json:"accepts"`
	RequiredApprovals int    `json:"requiredApprovals"`
	ClosedAt          string `json:"closedAt,omitempty"`
	// DecidedBy are the people whose votes stand.
	DecidedBy []Person `json:"decidedBy,omitempty"`
}

// Person is someone as a view names them.
type Person struct {
	ID   string `json:"id"`
	Name string `json:"name,omitempty"`
}

func (p Person) String() string { return cmp.Or(p.Name, p.ID) }

func personOf(member identity.Member) Person { return Person{ID: member.String(), Name: member.Name} }

// View is the whole of an interrupt, as one viewer sees it. Sensitive parts are masked.
type View struct {
	Summary
	Description  string   `json:"description,omitempty"`
	Actions      []string `json:"actions,omitempty"`
	ArtifactType string   `json:"artifactType,omitempty"`
	// Artifact includes every edit, so once approved it is what was approved.
	Artifact jsontext.Value `json:"artifact,omitzero"`
	// OriginalArtifact is the artifact as first asked, once it has been edited.
	OriginalArtifact jsontext.Value  `json:"originalArtifact,omitzero"`
	EditRule         string          `json:"editRule,omitempty"`
	ArtifactSchema   jsontext.Value  `json:"artifactSchema,omitzero"`
	Loopback         *gate.Round     `json:"loopback,omitzero"`
	LastRound        *LastRound      `json:"lastRound,omitzero"`
	Questions        []gate.Question `json:"questions,omitempty"`
	// Data is the protocol's data of an external event or a custom interrupt.
	Data         jsontext.Value `json:"data,omitzero"`
	ResumeSchema jsontext.Value `json:"resumeSchema,omitzero"`

	// Approvers are whom the gate names now, after escalation and reassignment.
	Approvers       Names          `json:"approvers,omitzero"`
	Escalations     []Escalation   `json:"escalations,omitempty"`
	Reassignments   []Reassignment `json:"reassignments,omitempty"`
	RejectionPolicy string         `json:"rejectionPolicy,omitempty"`
	RequireEach     bool           `json:"requireEach,omitzero"`
	RequireComment  []string       `json:"requireComment,omitempty"`
	// ToldOnly is how many people were sent a notice, when the gate names more.
	ToldOnly int `json:"toldOnly,omitzero"`
	// Undelivered are the people whose latest notice of an open request bounced or was given up.
	Undelivered []Person `json:"undelivered,omitempty"`

	Votes []Response `json:"votes"`
	// Superseded holds the votes that an edit or another answer set aside.
	Superseded []Response `json:"superseded,omitempty"`
	// Asks is the conversation: questions and replies, oldest first.
	Asks []Response `json:"asks,omitempty"`
	// Feedback is the comment of the response that decided.
	Feedback string `json:"feedback,omitempty"`
	// Reason explains an outcome that no single vote does.
	Reason string `json:"reason,omitempty"`
	// ApprovedByRule is the autoApprove condition, if that is what approved the request.
	ApprovedByRule string         `json:"approvedByRule,omitempty"`
	RefineFeedback jsontext.Value `json:"refineFeedback,omitzero"`
	// Answer is the resume value of an interrupt that is not an approval. Of one with a quorum, it is what the approvals agree on.
	Answer jsontext.Value `json:"answer,omitzero"`
	// AnswerID names the standing answer of an open approval, for a response that is to replace it.
	AnswerID string `json:"answerId,omitempty"`

	CanDecide bool `json:"canDecide"`
	CanReply  bool `json:"canReply,omitzero"`
	// Refusal says why the viewer cannot decide an interrupt that is pending.
	Refusal string `json:"refusal,omitempty"`
	// Viewer is whom a response would count for, and YourVote their action so far.
	Viewer   string `json:"viewer,omitempty"`
	YourVote string `json:"yourVote,omitempty"`
	// StandingInFor is the absent person whose seat the viewer's vote would fill.
	StandingInFor Person `json:"standingInFor,omitzero"`
}

// Names are people, groups and roles as a gate names them.
type Names struct {
	People []string `json:"people,omitempty"`
	Groups []string `json:"groups,omitempty"`
	Roles  []string `json:"roles,omitempty"`
}

// Escalation is a step at which more people are told, and may decide.
type Escalation struct {
	Names
	At      string `json:"at"`
	Reached bool   `json:"reached"`
}

// Reassignment is an admin's handing of the request to other people. Without From, they replace everyone.
type Reassignment struct {
	From   string   `json:"from,omitempty"`
	To     []string `json:"to"`
	By     string   `json:"by"`
	Reason string   `json:"reason"`
	At     string   `json:"at"`
}

// LastRound is how the same gate ended the last time that this run reached it.
type LastRound struct {
	ID       ids.Bound      `json:"approvalId"`
	Outcome  gate.Outcome   `json:"outcome"`
	Artifact jsontext.Value `json:"artifact,omitzero"`
	Votes    []Response     `json:"votes"`
	Feedback string         `json:"feedback,omitempty"`
}

// Response is a vote, a question or a reply as people see it. A bare token has no voter.
type Response struct {
	Voter string `json:"voter,omitempty"`
	Name  string `json:"name,omitempty"`
	// OnBehalfOf is the absent person whose seat a stand-in filled.
	OnBehalfOf Person `json:"onBehalfOf,omitzero"`
	Action     string `json:"action"`
	Comment    string `json:"comment,omitempty"`
	Surface    string `json:"surface,omitempty"`
	At         string `json:"at"`
	// Revision is that of the artifact at the time.
	Revision int `json:"revision,omitzero"`
}

func (s *Service) summarize(ctx context.Context, r *row) (Summary, error) {
	summary := Summary{
		ID: r.ID, RunID: r.RunID, WorkflowID: r.WorkflowID, NodeID: r.NodeID, Kind: r.Request.Kind, Title: r.heading,
		Outcome: r.outcome, RaisedAt: stamp.Time(r.RaisedAt), Revision: r.Revision, RequiredApprovals: r.Request.Policy.Quorum(),
		ClosedAt: stamp.Millis(r.closedAt),
	}
	if deadline := r.Deadline(); !deadline.IsZero() {
		summary.Deadline = stamp.Time(deadline)
	}
	for _, vote := range r.Votes {
		if vote.Approves() {
			summary.Accepts++
		}
		if id := vote.Voter.String(); id != "" {
			summary.DecidedBy = append(summary.DecidedBy, Person{ID: id, Name: vote.Name})
		}
	}
	requester, err := s.requester(ctx, &r.Gate)
	summary.Requester = personOf(requester)
	return summary, err
}

// requester is nobody for a row of format 1 that did not keep them.
func (s *Service) requester(ctx context.Context, g *gate.Gate) (identity.Member, error) {
	if len(g.Starters) == 0 {
		return identity.Member{}, nil
	}
	return s.people.Lookup(ctx, g.RunID.Tenant, identity.Of(g.Starters[0]))
}

func responseOf(v gate.Vote) Response {
	return Response{
		Voter: v.Voter.String(), Name: v.Name, OnBehalfOf: Person{ID: v.For, Name: v.ForName},
		Action: v.Action, Comment: v.Comment, Surface: v.Surface, At: stamp.Millis(v.At), Revision: v.Revision,
	}
}

func responses(votes []gate.Vote) []Response {
	shown := make([]Response, len(votes))
	for i, vote := range votes {
		shown[i] = responseOf(vote)
	}
	return shown
}

// view is the part of a View that is the same for everyone.
func (s *Service) view(ctx context.Context, r *row) (View, error) {
	asked, err := r.asked()
	if err != nil {
		return View{}, err
	}
	var data struct {
		gate.Data
		Artifact jsontext.Value `json:"artifactData"`
	}
	if err := json.Unmarshal(asked.Data, &data); err != nil {
		return View{}, err
	}
	request := r.Request
	view := View{
		Description: cmp.Or(r.result.Description, data.Description), Actions: data.Actions,
		ArtifactType: data.ArtifactType, Artifact: data.Artifact, EditRule: request.EditRule, ArtifactSchema: r.result.ArtifactSchema, Loopback: data.Loopback,
		Questions: data.Questions, ResumeSchema: asked.ResumeSchema, RequireEach: request.Policy.Each, RequireComment: request.RequireComment,
		Votes: responses(r.Votes), Superseded: responses(r.Superseded), Asks: responses(r.Asks), Feedback: r.Feedback(r.outcome),
		Reason: r.result.Reason, ApprovedByRule: request.AutoApproved, RefineFeedback: r.result.RefineFeedback, Answer: r.result.Answer,
	}
	if view.Summary, err = s.summarize(ctx, r); err != nil {
		return View{}, err
	}
	view.Title = cmp.Or(r.result.Title, data.Heading())
	if r.result.EditedArtifact != nil {
		view.OriginalArtifact, view.Artifact = data.Artifact, r.result.EditedArtifact
	}
	if r.outcome == gate.Pending || r.outcome == gate.Approved || r.outcome == gate.Edited {
		view.Answer = r.ShownAnswer()
	}
	if r.outcome == gate.Pending {
		view.AnswerID = r.AnswerID()
	}
	for i, question := range view.Questions {
		view.Questions[i].Optional = slices.Contains(request.Optional, question.ID)
	}
	switch {
	case request.Kind == gate.Approval && request.Policy.Majority:
		view.RejectionPolicy = "majority"
	case request.Kind == gate.Approval:
		view.RejectionPolicy = "single-veto"
	case request.Kind != gate.Clarification:
		view.Data = asked.Data
	}
	view.showDeciders(r, s.db.Now())
	view.LastRound, err = s.lastRound(ctx, r)
	return view, err
}

func (v *View) showDeciders(r *row, now time.Time) {
	if r.closedAt != 0 {
		now = time.UnixMilli(r.closedAt)
	}
	show := func(names identity.Names) Names {
		if r.Request.Policy.Sensitive {
			return Names{People: []string{expr.Redacted}}
		}
		return Names(names)
	}
	if r.crowded {
		v.ToldOnly = approvers.MaxNamed
	}
	if r.Request.Policy.NamesPeople() {
		v.Approvers = show(r.Deciders(now))
	}
	for _, step := range r.Request.Policy.Escalations {
		at := r.RaisedAt.Add(step.After)
		v.Escalations = append(v.Escalations, Escalation{Names: show(step.Names()), At: stamp.Time(at), Reached: !now.Before(at)})
	}
	for _, change := range r.Reassignments {
		v.Reassignments = append(v.Reassignments, Reassignment{From: change.From, To: change.To, By: change.By, Reason: change.Reason, At: stamp.Millis(change.At)})
	}
}

func (s *Service) lastRound(ctx context.Context, r *row) (*LastRound, error) {
	if r.Previous.IsZero() {
		return nil, nil
	}
	last, err := s.load(ctx, r.Previous)
	// The earlier visit of a replay has no row, and that of a fork is its source's, which may be pruned or undecided.
	if fault.Is(err, fault.NotFound) || err == nil && (last.outcome == gate.Pending || last.outcome == gate.Cancelled) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	asked, err := last.payload()
	artifact, _ := expr.Plain(asked.Data).At(gate.ArtifactMember)
	return &LastRound{ID: last.ID, Outcome: last.outcome, Artifact: artifact.Real, Votes: responses(last.Votes), Feedback: last.Feedback(last.outcome)}, err
}

// standing is what Decide would make of an actor.
type standing struct {
	actor  Actor
	member identity.Member
	seat   gate.Seat
	// refusal is empty when they may respond.
	refusal string
}

func (s *Service) standing(ctx context.Context, r *row, a Actor) (viewer standing, err error) {
	viewer.actor = a
	viewer.member, err = s.identify(ctx, &r.Gate, a)
	if env := s.env(ctx, r.tenant()); err == nil && r.outcome == gate.Pending {
		viewer.seat, _, err = r.Admit(viewer.member, env)
	} else if err == nil {
		_, err = r.Seats(viewer.member, env)
	}
	if !fault.Is(err, fault.Forbidden) {
		return viewer, err
	}
	viewer.refusal = fault.From(err).Message
	viewer.member, err = s.whoIs(ctx, &r.Gate, a)
	return viewer, err
}

func (s *Service) viewFor(ctx context.Context, r *row, viewer standing) (View, error) {
	view, err := s.view(ctx, r)
	if err != nil {
		return View{}, err
	}
	view.Viewer = personOf(viewer.member).String()
	if vote := r.VoteOf(viewer.member); vote != nil && viewer.member.Is(identity.Member{Identity: vote.Voter}) {
		view.YourVote = vote.Action
	}
	if r.outcome != gate.Pending {
		return view, nil
	}
	view.CanDecide, view.Refusal = viewer.refusal == "", viewer.refusal
	if viewer.seat.StandIn {
		view.StandingInFor = personOf(viewer.seat.Holder)
	}
	if len(r.Asks) > 0 {
		if _, err = s.replier(ctx, &r.Gate, viewer.actor); fault.Is(err, fault.Forbidden) {
			return view, nil
		}
		view.CanReply = true
	}
	return view, err
}
