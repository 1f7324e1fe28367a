package interrupt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/wophost/wophost/internal/approvers"
	"github.com/wophost/wophost/internal/fair"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/outbox"
	"github.com/wophost/wophost/internal/store"
)

// The addresses of the Slack channel. They are stored.
const (
	slackScheme  = "slack:"
	slackUser    = slackScheme + "user/"
	slackChannel = slackScheme + "channel/"
	// SlackCopies stands for every message that already shows the request.
	SlackCopies = slackScheme + "copies"
)

const surfaceSlack = "slack"

func slackAddress(account *approvers.SlackAccount) string { return slackUser + account.String() }

// UseSlack says how to tell whether a tenant has connected Slack. It is called while the host is put together.
func (s *Service) UseSlack(connected func(ctx context.Context, tenant string) (bool, error)) {
	s.slackConnected = connected
}

func (s *Service) usesSlack(ctx context.Context, tenant string) (bool, error) {
	if s.slackConnected == nil {
		return false, nil
	}
	return s.slackConnected(ctx, tenant)
}

func (m *mailing) toSlackChannel(why topic) error {
	if channel := m.row.Request.SlackChannel; channel != "" {
		return m.queue("", slackChannel+channel, about{topic: why}, time.Time{})
	}
	return nil
}

// updateSlack has the messages that show a gate brought up to date. It reads only
// a cache, unless the tenant uses Slack and the gate names someone to tell.
func (s *Service) updateSlack(ctx context.Context, w *store.Write, g *gate.Gate) error {
	if !hasNotices(g) || g.Request.AutoApproved != "" {
		return nil
	}
	if uses, err := s.usesSlack(ctx, g.RunID.Tenant); !uses {
		return err
	}
	if !tellsPeople(g) && g.Request.SlackChannel == "" {
		return nil
	}
	m, err := s.mailingFor(ctx, w, g)
	// A gate that opens and closes in one write has no row yet.
	if fault.Is(err, fault.NotFound) {
		return nil
	} else if err != nil {
		return err
	}
	return m.queue("", SlackCopies, about{topic: topicRequest}, time.Time{})
}

// Card is what a Slack message says of a request.
type Card struct {
	// It goes to Channel if that is set, and otherwise to Account.
	Channel string
	Account approvers.SlackAccount

	// Heading is in the host's own words.
	Heading string
	View    View
	// Said is the question or the reply that the message is about, if any.
	Said          *Response
	StandingInFor Person
	// Link is the person's own, or for a channel one that asks for a sign-in.
	Link      string
	CanDecide bool

	// IsNote says that View has only the title and the text of a note, and its workflow.
	IsNote bool

	// Follows says that the message is to be kept up to date, which it is while Version is CardVersion.
	Follows bool
	Version string
}

func (r *row) cardVersion() string {
	return fmt.Sprint(r.outcome, " ", r.Revision, len(r.Votes), len(r.Reassignments)+len(r.Superseded), r.AnswerID())
}

// CardVersion changes whenever a request's cards do. It returns outbox.ErrWithdrawn once the request is pruned.
func (s *Service) CardVersion(ctx context.Context, subject int64) (string, error) {
	r, err := scanBrief(s.db.QueryRow(ctx, `SELECT `+briefColumns+` FROM interrupts WHERE id = $1`, subject))
	if errors.Is(err, store.ErrNoRows) {
		return "", outbox.ErrWithdrawn
	} else if err != nil {
		return "", err
	}
	return r.cardVersion(), nil
}

func (s *Service) loadSubject(ctx context.Context, subject int64) (*row, error) {
	r, err := s.loadByKey(ctx, subject)
	if fault.Is(err, fault.NotFound) {
		return nil, outbox.ErrWithdrawn
	}
	// A gate that lists a thousand people is read and judged for each of them.
	if err == nil && r.size > smallRowBytes && s.db.Contended() {
		const timePerByte = 50 * time.Nanosecond
		err = fair.Reserve(ctx, r.tenant(), time.Duration(r.size)*timePerByte)
	}
	return r, err
}

// Card composes a notice of the Slack channel, or returns outbox.ErrWithdrawn.
func (s *Service) Card(ctx context.Context, n outbox.Notice) (Card, error) {
	if n.Note != nil {
		return s.noteCard(ctx, n)
	}
	channel, isChannel := strings.CutPrefix(n.Address, slackChannel)
	if !isChannel {
		in, err := s.invite(ctx, n)
		if err != nil {
			return Card{}, err
		} else if in.person == nil || in.person.Slack == nil {
			return Card{}, outbox.ErrWithdrawn
		}
		card, err := s.card(ctx, in)
		card.Account, card.Link = *in.person.Slack, s.approvalURL(in.token)
		card.CanDecide = card.CanDecide && in.row.VoteOf(in.person.Member()) == nil
		return card, err
	}
	r, err := s.loadSubject(ctx, n.Subject)
	if err != nil {
		return Card{}, err
	}
	// Everyone in a channel sees the same, so it gets no token.
	in := invitation{about: parseAbout(n.Topic), row: r, claims: Claims{Intent: IntentResolve}}
	if in.topic != topicOutcome && r.outcome != gate.Pending {
		return Card{}, outbox.ErrWithdrawn
	}
	card, err := s.card(ctx, in)
	card.Channel, card.Link = channel, s.publicURL+"/console/approvals/"+r.ID.Segment()
	return card, err
}

func (s *Service) card(ctx context.Context, in invitation) (card Card, err error) {
	r := in.row
	if card.View, err = s.view(ctx, r); err != nil {
		return card, err
	}
	card.Heading, _, _ = in.wording(card.View)
	if r.outcome != gate.Pending {
		card.Heading = closedHeading(r.outcome)
	}
	card.Said, card.StandingInFor, card.Version = in.said(), in.standingInFor, r.cardVersion()
	card.Follows = r.outcome == gate.Pending && card.Said == nil
	card.CanDecide = card.Follows && r.Request.Kind == gate.Approval && in.claims.Intent == IntentResolve && !r.Request.Policy.RequireAuth
	return card, nil
}

func closedHeading(outcome gate.Outcome) string {
	switch outcome {
	case gate.Cancelled:
		return "Cancelled"
	case gate.Answered:
		return "Answered"
	}
	return cmp.Or(outcomeWording[outcome][0], "Closed")
}

// CardAgain is what the message of an earlier notice should say now. Someone who
// would get no notice now learns only how the request ended.
func (s *Service) CardAgain(ctx context.Context, n outbox.Notice) (Card, error) {
	r, err := s.loadSubject(ctx, n.Subject)
	if err != nil {
		return Card{}, err
	}
	n.Topic = about{topic: topicRequest}.String()
	bare := Card{Heading: "This request no longer waits for you", Version: r.cardVersion()}
	if r.outcome != gate.Pending {
		n.Topic, bare.Heading = about{topic: topicOutcome}.String(), closedHeading(r.outcome)
	}
	card, err := s.Card(ctx, n)
	if !errors.Is(err, outbox.ErrWithdrawn) {
		return card, err
	}
	if bare.View.Outcome = r.outcome; r.Revision == 0 {
		bare.View.Title = r.heading
	}
	return bare, nil
}

// Voter is a person who has clicked in Slack, and the request as they would see it.
type Voter struct {
	Actor Actor
	View  View
}

// SlackVoter lets a person respond as the link that is sent to their Slack account
// would. The caller must have made sure that it is that account which clicked.
func (s *Service) SlackVoter(ctx context.Context, subject int64, person *approvers.Person) (Voter, error) {
	r, err := s.loadByKey(ctx, subject)
	if err != nil {
		return Voter{}, err
	}
	actor := Actor{Surface: surfaceSlack, Token: &Claims{
		RunID: r.RunID, InterruptID: r.ID, Intent: IntentResolve, Person: person.ID, address: s.fingerprint(person, slackAddress(person.Slack)),
	}}
	viewer, err := s.standing(ctx, r, actor)
	if err != nil {
		return Voter{}, err
	}
	view, err := s.viewFor(ctx, r, viewer)
	return Voter{Actor: actor, View: view}, err
}
