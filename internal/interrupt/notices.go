package interrupt

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/approvers"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/outbox"
	"github.com/wophost/wophost/internal/stamp"
	"github.com/wophost/wophost/internal/store"
)

const (
	mailto    = "mailto:"
	resendGap = 5 * time.Minute
)

// addresses are where a person is reached, spelled as the outbox takes them.
func addresses(person *approvers.Person) []string {
	var all []string
	if person != nil && person.Email != "" {
		all = append(all, mailto+person.Email)
	}
	if person != nil && person.NotificationURL != "" {
		all = append(all, person.NotificationURL)
	}
	return all
}

func (r *row) notice(recipient, address string) outbox.Notice {
	channel := outbox.Callback
	if strings.HasPrefix(address, mailto) {
		channel = outbox.Email
	}
	return outbox.Notice{
		Subject:   r.ID.Key(),
		Event:     outbox.Event{RunID: r.RunID, ID: r.eventID, Type: "interrupt.requested", Sequence: r.sequence, JSON: r.event},
		Channel:   channel,
		Address:   address,
		Recipient: recipient,
	}
}

// announce queues a notice for the callback and for each person who has yet to vote.
func (s *Service) announce(ctx context.Context, w *store.Write, r *row, callbackURL string) error {
	if callbackURL != "" {
		if err := s.outbox.Notify(w, r.notice("", callbackURL)); err != nil {
			return err
		}
	}
	people, _, err := s.people.Named(ctx, r.tenant(), r.Deciders(s.db.Now()).With(r.audience))
	if err != nil {
		return err
	}
	for _, person := range people {
		intent, err := s.intentFor(ctx, r, person)
		if err != nil {
			return err
		}
		if intent == "" || r.VoteOf(person.Member()) != nil {
			continue
		}
		for _, address := range addresses(person) {
			if s.mail == nil && strings.HasPrefix(address, mailto) {
				continue
			}
			if err := s.outbox.Notify(w, r.notice(person.ID, address)); err != nil {
				return err
			}
		}
	}
	return nil
}

// intentFor says what a person's link would permit now. It is empty for someone who gets none.
func (s *Service) intentFor(ctx context.Context, r *row, person *approvers.Person) (string, error) {
	member, err := s.people.Lookup(ctx, r.tenant(), person.Member().Identity)
	if err != nil {
		return "", err
	}
	_, refusal := r.Seats(member, s.env(ctx, r.tenant()))
	if refusal != nil && !fault.Is(refusal, fault.Forbidden) {
		return "", refusal
	}
	// A gate open to anyone takes a scope, which being in its audience does not grant.
	isApprover := refusal == nil && r.Request.Policy.NamesPeople()
	switch {
	case isApprover && !r.Request.Policy.RequireAuth:
		return IntentResolve, nil
	case isApprover || member.AnswersTo(r.audience):
		return IntentInspect, nil
	default:
		return "", nil
	}
}

func (s *Service) callbackURL(r *row) (string, error) {
	if len(r.sealedCallback) == 0 {
		return "", nil
	}
	url, err := s.key.Open(callbackLabel(r.ID), r.sealedCallback)
	return string(url), err
}

// Remind announces an open gate again, to the people on record now.
func (s *Service) Remind(ctx context.Context, w *store.Write, g *Gate) error {
	r, err := s.load(ctx, g.ID)
	if err != nil {
		return err
	}
	callbackURL, err := s.callbackURL(r)
	if err != nil {
		return err
	}
	r.Ballot = g.Ballot
	return s.announce(ctx, w, r, callbackURL)
}

// Resend queues a fresh link for wherever an expired one was sent. The caller learns nothing of it.
func (s *Service) Resend(ctx context.Context, token string) error {
	claims, err := s.readToken(ctx, token)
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
	if err := s.outbox.Notify(&w, r.notice(claims.Person, address)); err != nil {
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
	intent, err := s.intentFor(ctx, r, person)
	if err == nil && intent == "" {
		return "", voidLink()
	}
	return address, err
}

func (s *Service) loadOpen(ctx context.Context, id ids.Bound) (*row, error) {
	r, err := s.load(ctx, id)
	if fault.Is(err, fault.NotFound) || err == nil && r.outcome != Pending {
		return nil, AlreadyResolved()
	}
	return r, err
}

// invitation is a notice at the moment it is sent.
type invitation struct {
	row    *row
	person *approvers.Person
	claims Claims
	token  string
}

// invite mints the notice's token, or returns outbox.ErrWithdrawn if it must no longer go out.
func (s *Service) invite(ctx context.Context, n outbox.Notice) (invitation, error) {
	r, err := s.loadByKey(ctx, n.Subject)
	if fault.Is(err, fault.NotFound) || err == nil && r.outcome != Pending {
		return invitation{}, outbox.ErrWithdrawn
	} else if err != nil {
		return invitation{}, err
	}
	in := invitation{row: r, claims: Claims{
		RunID: r.RunID, InterruptID: r.ID, Intent: IntentResolve, Person: n.Recipient,
		ExpiresAt: earlier(s.db.Now().Add(s.tokenTTL), r.Deadline(), 0),
	}}
	if n.Recipient != "" {
		if err := s.address(ctx, &in, n.Address); err != nil {
			return invitation{}, err
		}
	} else if r.Request.Policy.Restricted() {
		// Whoever created the run chose the callback.
		in.claims.Intent = IntentInspect
	}
	if in.claims.Intent == "" || s.expired(in.claims) {
		return invitation{}, outbox.ErrWithdrawn
	}
	in.token, err = s.mint(ctx, in.claims)
	return in, err
}

// address binds an invitation to its person, if the address is still theirs.
func (s *Service) address(ctx context.Context, in *invitation, address string) (err error) {
	// The record may have been changed through another host since the dispatcher last looked.
	if err := s.db.Refresh(ctx); err != nil {
		return err
	}
	if in.person, err = s.people.Find(ctx, in.row.tenant(), in.claims.Person); err != nil {
		return err
	}
	if !slices.Contains(addresses(in.person), address) {
		return outbox.ErrWithdrawn
	}
	in.claims.address = s.fingerprint(in.person, address)
	in.claims.Intent, err = s.intentFor(ctx, in.row, in.person)
	return err
}

func (s *Service) approvalURL(token string) string { return s.publicURL + "/approve/" + token }

type noticeBody struct {
	RunID        ids.Bound       `json:"runId"`
	Event        jsontext.Value  `json:"event"`
	Token        string          `json:"token"`
	Intent       string          `json:"intent"`
	ExpiresAt    string          `json:"expiresAt"`
	InterruptURL string          `json:"interruptUrl"`
	ApprovalURL  string          `json:"approvalUrl"`
	Approver     noticeRecipient `json:"approver,omitzero"`
}

type noticeRecipient struct {
	ID    string `json:"id"`
	Name  string `json:"name,omitempty"`
	Email string `json:"email,omitempty"`
}

// Compose returns the body of one attempt at a callback or a personal notice, with a fresh token.
func (s *Service) Compose(ctx context.Context, n outbox.Notice) ([]byte, error) {
	in, err := s.invite(ctx, n)
	if err != nil {
		return nil, err
	}
	body := noticeBody{
		RunID: in.claims.RunID, Event: in.row.event, Token: in.token, Intent: in.claims.Intent,
		ExpiresAt:    stamp.Time(in.claims.ExpiresAt),
		InterruptURL: s.publicURL + "/interrupts/" + in.token,
		ApprovalURL:  s.approvalURL(in.token),
	}
	if in.person != nil {
		body.Approver = noticeRecipient{ID: in.person.ID, Name: in.person.Name, Email: in.person.Email}
	}
	return json.Marshal(&body, jsontext.PreserveRawStrings(true))
}
