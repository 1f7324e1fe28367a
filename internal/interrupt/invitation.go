package interrupt

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/approvers"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/identity"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/outbox"
	"github.com/wophost/wophost/internal/stamp"
	"github.com/wophost/wophost/internal/store"
)

const (
	// PersonalLinkTTL is the longest that a person's link can decide, and how much longer it shows the outcome.
	PersonalLinkTTL = 30 * 24 * time.Hour
	resendGap       = 5 * time.Minute
)

// invitation is a notice at the moment it is sent.
type invitation struct {
	about
	row    *row
	person *approvers.Person
	// standingInFor is set for a stand-in.
	standingInFor Person
	// unlinked says that the person must sign in once before the host can count them.
	unlinked bool
	claims   Claims
	token    string
}

// invite mints the notice's token, or returns outbox.ErrWithdrawn if it must no longer go out.
func (s *Service) invite(ctx context.Context, n outbox.Notice) (invitation, error) {
	in := invitation{about: parseAbout(n.Topic)}
	r, err := s.subjectOf(ctx, n)
	if err != nil {
		return in, err
	}
	if in.topic != topicOutcome && (r.outcome != gate.Pending || r.Overdue(s.db.Now())) {
		return in, outbox.ErrWithdrawn
	}
	in.row, in.claims = r, Claims{RunID: r.RunID, InterruptID: r.ID, Intent: IntentResolve, Person: n.Recipient}
	lifetime := s.tokenTTL
	if n.Recipient != "" {
		if err := s.address(ctx, &in, n.Address); err != nil {
			return in, err
		}
		lifetime = max(lifetime, PersonalLinkTTL)
	} else if r.Request.Policy.Restricted() {
		// Whoever created the run chose the callback.
		in.claims.Intent = IntentInspect
	}
	in.claims.ExpiresAt = earlier(s.db.Now().Add(lifetime), r.Deadline(), 0)
	in.token, err = s.mint(ctx, in.claims)
	return in, err
}

// subjectOf returns the gate that a notice is about. A callback about one that has only just opened
// needs no read; a message for people shows more than the snapshot has.
func (s *Service) subjectOf(ctx context.Context, n outbox.Notice) (*row, error) {
	if n.Snapshot == nil || n.Channel != outbox.Callback {
		return s.loadSubject(ctx, n.Subject)
	}
	r := &row{event: n.Event.JSON}
	return r, r.decode(gate.Pending, n.Snapshot, nil)
}

// address binds an invitation to its person, if the address is still theirs and they may still have a link.
func (s *Service) address(ctx context.Context, in *invitation, address string) (err error) {
	r := in.row
	if in.person, err = s.people.Find(ctx, r.tenant(), in.claims.Person); err != nil {
		return err
	}
	if !slices.Contains(addresses(in.person), address) {
		return outbox.ErrWithdrawn
	}
	env := s.env(ctx, r.tenant())
	member, err := env.People.Lookup(identity.Identity{ID: in.person.ID})
	if err != nil {
		return err
	}
	in.claims.address = s.fingerprint(in.person, address)
	if in.claims.Intent, err = r.intentFor(member, env); err != nil {
		return err
	}
	seat, _, refusal := r.Admit(member, env)
	if refusal != nil && !fault.Is(refusal, fault.Forbidden) {
		return refusal
	}
	if in.unlinked = errors.Is(refusal, gate.ErrDoubt); seat.StandIn {
		in.standingInFor = personOf(seat.Holder)
	}
	if in.claims.Intent == "" || in.topic == topicStandIn && (!seat.StandIn && !in.unlinked || r.VoteOf(member) != nil) {
		return outbox.ErrWithdrawn
	}
	return nil
}

// intentFor says what a person's link would permit now. It is empty for someone who gets none.
func (r *row) intentFor(person identity.Member, env gate.Env) (string, error) {
	decides, err := r.mayDecide(person, r.Roll(env))
	if decides && !r.Request.Policy.RequireAuth {
		return IntentResolve, err
	}
	if err != nil || decides || r.audience.AnySpelling().Has(person) {
		return IntentInspect, err
	}
	if party, err := r.isParty(person, env); !party {
		return "", err
	}
	return IntentInspect, nil
}

// isParty reports whether the person made the request or has responded to it, and so may follow it to its end.
func (r *row) isParty(person identity.Member, env gate.Env) (bool, error) {
	if r.TookPart(person) {
		return true, nil
	}
	return r.StartedBy(person, env)
}

// Resend queues a fresh link for wherever an expired one was sent. The caller learns nothing of it.
func (s *Service) Resend(ctx context.Context, token string) error {
	claims, err := s.ReadToken(ctx, token)
	if err != nil {
		return err
	}
	r, err := s.loadOpen(ctx, claims.InterruptID)
	if err != nil {
		return err
	}
	if !s.expired(claims) {
		return fault.New(fault.Validation, "this link has not expired")
	}
	address, err := s.destination(ctx, r, claims)
	if err != nil {
		return err
	}
	tooSoon := fault.New(fault.RateLimited, "a fresh link was sent a moment ago; look for it, or ask again in a few minutes")
	tooSoon.RetryAfter = resendGap
	var w store.Write
	now := s.db.Now()
	w.MustChange(tooSoon, `INSERT INTO interrupt_resends (interrupt, destination, sent_at) VALUES ($1, $2, $3)
		ON CONFLICT (interrupt, destination) DO UPDATE SET sent_at = excluded.sent_at WHERE interrupt_resends.sent_at <= $4`,
		claims.InterruptID.Key(), claims.address, now.UnixMilli(), now.Add(-resendGap).UnixMilli())
	if err := s.mailing(ctx, &w, r).queue(claims.Person, address, about{topic: topicResent}, time.Time{}); err != nil {
		return err
	}
	return s.db.Commit(ctx, &w)
}

// destination is where a token went. It refuses the token of someone who would get no link now.
func (s *Service) destination(ctx context.Context, r *row, claims Claims) (string, error) {
	if claims.Person == "" {
		return s.callbackURL(r)
	}
	person, address, err := s.holder(ctx, claims)
	if err != nil {
		return "", err
	}
	env := s.env(ctx, r.tenant())
	member, err := env.People.Lookup(identity.Identity{ID: person.ID})
	if err != nil {
		return "", err
	}
	intent, err := r.intentFor(member, env)
	if err == nil && intent == "" {
		return "", voidLink()
	}
	return address, err
}

func (s *Service) loadOpen(ctx context.Context, id ids.Bound) (*row, error) {
	r, err := s.load(ctx, id)
	if fault.Is(err, fault.NotFound) || err == nil && r.outcome != gate.Pending {
		return nil, gate.AlreadyResolved()
	}
	return r, err
}

func (s *Service) approvalURL(token string) string { return s.publicURL + "/approve/" + token }

// said returns the question or the reply that the notice is about.
func (in invitation) said() *Response {
	if in.topic != topicQuestion && in.topic != topicReply || in.message >= len(in.row.Asks) {
		return nil
	}
	return new(responseOf(in.row.Asks[in.message]))
}

type noticeBody struct {
	Notice       topic          `json:"notice"`
	RunID        ids.Bound      `json:"runId"`
	ApprovalID   ids.Bound      `json:"approvalId"`
	Event        jsontext.Value `json:"event"`
	Token        string         `json:"token"`
	Intent       string         `json:"intent"`
	ExpiresAt    string         `json:"expiresAt"`
	InterruptURL string         `json:"interruptUrl"`
	ApprovalURL  string         `json:"approvalUrl"`

	Approver      noticeRecipient `json:"approver,omitzero"`
	StandingInFor Person          `json:"standingInFor,omitzero"`
	// Edit is set once the artifact differs from the event's.
	Edit    *noticeEdit  `json:"edit,omitzero"`
	Message *Response    `json:"message,omitzero"`
	Outcome gate.Outcome `json:"outcome,omitempty"`
	Votes   []Response   `json:"votes,omitempty"`
}

type noticeRecipient struct {
	ID    string `json:"id"`
	Name  string `json:"name,omitempty"`
	Email string `json:"email,omitempty"`
}

type noticeEdit struct {
	Revision int            `json:"revision"`
	Title    string         `json:"title"`
	Artifact jsontext.Value `json:"artifact,omitzero"`
}

// Compose returns the body of one attempt at a callback or a personal notice, with a fresh token.
func (s *Service) Compose(ctx context.Context, n outbox.Notice) ([]byte, error) {
	if n.Note != nil {
		return s.composeNote(ctx, n)
	}
	in, err := s.invite(ctx, n)
	if err != nil {
		return nil, err
	}
	r := in.row
	body := noticeBody{
		Notice: in.topic, RunID: r.RunID, ApprovalID: r.ID, Event: r.event, Token: in.token, Intent: in.claims.Intent,
		ExpiresAt: stamp.Time(in.claims.ExpiresAt), InterruptURL: s.publicURL + "/interrupts/" + in.token, ApprovalURL: s.approvalURL(in.token),
		StandingInFor: in.standingInFor, Message: in.said(),
	}
	if in.person != nil {
		body.Approver = noticeRecipient{ID: in.person.ID, Name: in.person.Name, Email: in.person.Email}
	}
	if r.Revision > 0 {
		body.Edit = &noticeEdit{Revision: r.Revision, Title: cmp.Or(r.result.Title, r.heading), Artifact: r.result.EditedArtifact}
	}
	if in.topic == topicOutcome {
		body.Outcome, body.Votes = r.outcome, responses(r.Votes)
	}
	return json.Marshal(&body, jsontext.PreserveRawStrings(true))
}
