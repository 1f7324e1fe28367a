package interrupt

import (
	"cmp"
	"context"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/identity"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/stamp"
)

// Outcome is where an interrupt stands. Only Approved is a plain yes.
type Outcome string

// The outcomes. Answered is that of every kind but an approval.
const (
	Pending   Outcome = "pending"
	Approved  Outcome = "approved"
	Edited    Outcome = "edited"
	SentBack  Outcome = "sent-back"
	Rejected  Outcome = "rejected"
	Lapsed    Outcome = "timed-out"
	Cancelled Outcome = "cancelled"
	Answered  Outcome = "answered"
)

func outcomeOf(r *Resolution) Outcome {
	switch {
	case r == nil:
		return Cancelled
	case r.Reason == gate.ReasonTimeout:
		return Lapsed
	case r.Rejected():
		return Rejected
	case r.Action == ActionAccept:
		return Approved
	case r.Action == ActionEditAccept:
		return Edited
	case r.Action == ActionRefine:
		return SentBack
	default:
		return Answered
	}
}

// Summary is an interrupt as a list shows it.
type Summary struct {
	ID         ids.Bound `json:"approvalId"`
	RunID      ids.Bound `json:"runId"`
	WorkflowID string    `json:"workflowId"`
	NodeID     string    `json:"nodeId"`
	Kind       Kind      `json:"kind"`
	Title      string    `json:"title"`
	Outcome    Outcome   `json:"outcome"`
	RaisedAt   string    `json:"raisedAt"`
	Deadline   string    `json:"deadline,omitempty"`
	// Accepts counts the votes for the artifact as it now stands.
	Accepts           int `json:"accepts"`
	RequiredApprovals int `json:"requiredApprovals"`
}

// View is the whole of an interrupt, as one viewer sees it. Sensitive parts are masked.
type View struct {
	Summary
	ClosedAt     string   `json:"closedAt,omitempty"`
	Description  string   `json:"description,omitempty"`
	Actions      []string `json:"actions,omitempty"`
	ArtifactType string   `json:"artifactType,omitempty"`
	// Artifact includes every edit, so once approved it is what was approved.
	Artifact jsontext.Value `json:"artifact,omitzero"`
	// Revision counts the edits. Send it in the resume value to vote on this revision only.
	Revision        int        `json:"revision"`
	RejectionPolicy string     `json:"rejectionPolicy,omitempty"`
	Loopback        *Round     `json:"loopback,omitzero"`
	Questions       []Question `json:"questions,omitempty"`
	// Data is the protocol's data of an external event or a custom interrupt.
	Data         jsontext.Value `json:"data,omitzero"`
	ResumeSchema jsontext.Value `json:"resumeSchema,omitzero"`

	Votes []Response `json:"votes"`
	Asks  []Response `json:"asks,omitempty"`
	// Feedback is the comment of the response that decided.
	Feedback       string         `json:"feedback,omitempty"`
	RefineFeedback jsontext.Value `json:"refineFeedback,omitzero"`
	// Answer is the resume value of an interrupt that is not an approval.
	Answer jsontext.Value `json:"answer,omitzero"`

	CanDecide bool `json:"canDecide"`
	// Refusal says why the viewer cannot decide an interrupt that is pending.
	Refusal string `json:"refusal,omitempty"`
	// Viewer is whom a response would count for, and YourVote their action so far.
	Viewer   string `json:"viewer,omitempty"`
	YourVote string `json:"yourVote,omitempty"`
}

// Response is a vote or a question as people see it. A bare token has no voter.
type Response struct {
	Voter   string `json:"voter,omitempty"`
	Name    string `json:"name,omitempty"`
	Action  string `json:"action"`
	Comment string `json:"comment,omitempty"`
	Surface string `json:"surface,omitempty"`
	At      string `json:"at"`
}

func (r *row) summarize() Summary {
	summary := Summary{
		ID: r.id(), RunID: r.runID(), WorkflowID: r.WorkflowID, NodeID: r.NodeID, Kind: r.Kind, Title: r.Heading,
		Outcome: r.outcome, RaisedAt: stamp.Millis(r.RaisedAt), Deadline: stamp.Millis(r.Deadline), RequiredApprovals: r.Policy.Quorum(),
	}
	for _, vote := range r.Votes {
		if vote.Action == ActionAccept || vote.Action == ActionEditAccept {
			summary.Accepts++
		}
	}
	return summary
}

func (r *row) voteOf(voter identity.Identity) *Vote {
	if at := slices.IndexFunc(r.Votes, func(vote Vote) bool { return voter.Same(vote.Voter) }); at >= 0 {
		return &r.Votes[at]
	}
	return nil
}

func responses(votes []Vote) []Response {
	shown := make([]Response, len(votes))
	for i, v := range votes {
		shown[i] = Response{Voter: v.Voter.String(), Name: v.Name, Action: v.Action, Comment: v.Comment, Surface: v.Surface, At: stamp.Millis(v.At)}
	}
	return shown
}

func (r *row) view() (View, error) {
	asked, err := r.payload()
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
	view := View{
		Summary: r.summarize(), ClosedAt: stamp.Millis(r.closedAt), Description: data.Description, Actions: data.Actions,
		ArtifactType: data.ArtifactType, Artifact: data.Artifact, Revision: r.Revision, Loopback: data.Loopback,
		Questions: data.Questions, ResumeSchema: asked.ResumeSchema, Votes: responses(r.Votes), Asks: responses(r.Asks),
		RefineFeedback: r.result.RefineFeedback, Answer: r.result.Answer,
	}
	view.Title = data.Heading()
	switch {
	case r.Kind == Approval && r.Policy.Majority:
		view.RejectionPolicy = "majority"
	case r.Kind == Approval:
		view.RejectionPolicy = "single-veto"
	case r.Kind != Clarification:
		view.Data = asked.Data
	}
	if len(r.Votes) > 0 && !slices.Contains([]Outcome{Pending, Lapsed, Cancelled}, r.outcome) {
		view.Feedback = r.Votes[len(r.Votes)-1].Comment
	}
	return view, nil
}

// standing is what Decide would make of an actor.
type standing struct {
	member identity.Member
	// refusal is empty when they may respond.
	refusal string
}

func (s *Service) standing(ctx context.Context, r *row, a Actor) (standing, error) {
	member, err := s.admit(ctx, r.Rules, a)
	if err == nil && r.outcome == Pending {
		_, err = gate.OthersVotes(r.Votes, member.Identity, s.lookup(ctx, r.Tenant))
	}
	if fault.Is(err, fault.Forbidden) {
		return standing{member: member, refusal: fault.From(err).Message}, nil
	}
	return standing{member: member}, err
}

func (r *row) viewFor(viewer standing) (View, error) {
	view, err := r.view()
	view.Viewer = cmp.Or(viewer.member.Name, viewer.member.String())
	if vote := r.voteOf(viewer.member.Identity); vote != nil {
		view.YourVote = vote.Action
	}
	if r.outcome == Pending {
		view.CanDecide, view.Refusal = viewer.refusal == "", viewer.refusal
	}
	return view, err
}

// Inspect returns the payload of the open interrupt that a token names.
func (s *Service) Inspect(ctx context.Context, token string) (jsontext.Value, error) {
	claims, err := s.VerifyToken(ctx, token)
	if err != nil {
		return nil, err
	}
	r, err := s.loadOpen(ctx, claims.InterruptID)
	if err != nil {
		return nil, err
	}
	if _, err := s.destination(ctx, r, claims); err != nil {
		return nil, err
	}
	asked, err := r.payload()
	if err != nil {
		return nil, err
	}
	return json.Marshal(asked)
}

// Link is what the approval page shows for a token.
type Link struct {
	Claims Claims
	// Expired leaves only the ids, the kind and the outcome in View.
	Expired bool
	View    View
	// Actor is who a response from this page is by: the viewer if they may
	// decide, otherwise the token's holder if they may. The page sets its Surface.
	Actor Actor
}

// Link reads what a token names, open or closed. The viewer is nil unless someone is signed in.
func (s *Service) Link(ctx context.Context, token string, viewer *auth.Principal) (Link, error) {
	claims, err := s.readToken(ctx, token)
	if err != nil {
		return Link{}, err
	}
	r, err := s.load(ctx, claims.InterruptID)
	if err != nil {
		return Link{}, err
	}
	if _, err := s.destination(ctx, r, claims); err != nil {
		return Link{}, err
	}
	link := Link{Claims: claims, Expired: s.expired(claims)}
	if link.Expired {
		link.View.Summary = Summary{ID: r.id(), RunID: r.runID(), Kind: r.Kind, Outcome: r.outcome}
		return link, nil
	}
	link.Actor = Actor{Token: &claims}
	best, err := s.standing(ctx, r, link.Actor)
	if err != nil {
		return Link{}, err
	}
	if viewer != nil {
		signedIn, err := s.standing(ctx, r, Actor{Principal: viewer})
		if err != nil {
			return Link{}, err
		}
		if signedIn.refusal == "" || best.refusal != "" {
			best, link.Actor = signedIn, Actor{Principal: viewer}
		}
	}
	link.View, err = r.viewFor(best)
	return link, err
}
