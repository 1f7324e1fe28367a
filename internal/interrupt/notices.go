package interrupt

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/wophost/wophost/internal/approvers"
	"github.com/wophost/wophost/internal/audit"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/identity"
	"github.com/wophost/wophost/internal/outbox"
	"github.com/wophost/wophost/internal/store"
)

const mailto = "mailto:"

// topic is why a notice is sent. The outbox stores it, so the names never change.
type topic string

const (
	topicRequest    topic = "request"
	topicReminder   topic = "reminder"
	topicEscalation topic = "escalation"
	topicStandIn    topic = "stand-in"
	topicReassigned topic = "reassigned"
	topicEdited     topic = "edited"
	topicResent     topic = "resent"
	topicQuestion   topic = "question"
	topicReply      topic = "reply"
	topicOutcome    topic = "outcome"
)

// about is a topic and, for a question or a reply, its place in the conversation.
type about struct {
	topic   topic
	message int
}

func (a about) String() string { return string(a.topic) + " " + strconv.Itoa(a.message) }

// parseAbout takes a notice of format 1, which has no topic, for a request.
func parseAbout(stored string) about {
	name, place, _ := strings.Cut(stored, " ")
	message, _ := strconv.Atoi(place)
	return about{topic: cmp.Or(topic(name), topicRequest), message: message}
}

// addresses are where a person is reached, spelled as the outbox takes them.
func addresses(person *approvers.Person) []string {
	var all []string
	if person != nil && person.Email != "" {
		all = append(all, mailto+person.Email)
	}
	if person != nil && person.NotificationURL != "" {
		all = append(all, person.NotificationURL)
	}
	if person != nil && person.Slack != nil {
		all = append(all, slackAddress(person.Slack))
	}
	return all
}

func channelOf(address string) outbox.ChannelName {
	switch scheme, _, _ := strings.Cut(address, ":"); scheme + ":" {
	case mailto:
		return outbox.Email
	case slackScheme:
		return outbox.Slack
	}
	return outbox.Callback
}

// mailing queues notices about one gate in one write, at most one for each person.
// Each is judged again as it is sent, so queuing one too many is harmless.
type mailing struct {
	*Service
	ctx  context.Context
	w    *store.Write
	row  *row
	env  gate.Env
	told map[string]bool
	// snapshot is the stored summary of a gate that is being opened.
	snapshot []byte
	// crowd collects the notices while many people are told, for the outbox to store together.
	crowd *[]outbox.Notice
}

func (s *Service) mailing(ctx context.Context, w *store.Write, r *row) *mailing {
	return &mailing{Service: s, ctx: ctx, w: w, row: r, env: s.env(ctx, r.tenant()), told: map[string]bool{}}
}

// mailingFor is for a gate that is stored already. The gate may be ahead of its row.
func (s *Service) mailingFor(ctx context.Context, w *store.Write, g *gate.Gate) (*mailing, error) {
	r, err := s.load(ctx, g.ID)
	if err != nil {
		return nil, err
	}
	r.Gate = *g
	return s.mailing(ctx, w, r), nil
}

func (m *mailing) queue(recipient, address string, what about, notBefore time.Time) error {
	channel, r := channelOf(address), m.row
	if r.InReplay || channel == outbox.Email && m.mail == nil {
		return nil
	}
	// A gate that names a channel leaves a dead letter that says why nothing was posted.
	if channel == outbox.Slack && recipient != "" {
		if uses, err := m.usesSlack(m.ctx, r.tenant()); !uses {
			return err
		}
	}
	notice := outbox.Notice{
		Subject: r.ID.Key(), Event: outbox.Event{RunID: r.RunID, ID: r.eventID, Type: "interrupt.requested", Sequence: r.sequence, JSON: r.event},
		Channel: channel, Address: address, Recipient: recipient, Topic: what.String(), NotBefore: notBefore, Snapshot: m.snapshot,
	}
	if m.crowd == nil {
		return m.outbox.Notify(m.w, notice)
	}
	*m.crowd = append(*m.crowd, notice)
	return nil
}

func (m *mailing) toCallback(what about) error {
	url, err := m.callbackURL(m.row)
	if url == "" || err != nil {
		return err
	}
	return m.queue("", url, what, time.Time{})
}

// toPerson does nothing for someone who is not on record.
func (m *mailing) toPerson(person *approvers.Person, what about, notBefore time.Time) error {
	if person == nil || m.told[person.ID] {
		return nil
	}
	m.told[person.ID] = true
	for _, address := range addresses(person) {
		if err := m.queue(person.ID, address, what, notBefore); err != nil {
			return err
		}
	}
	return nil
}

func (m *mailing) to(who identity.Identity, what about) error {
	member, err := m.env.People.Lookup(who)
	if err != nil {
		return err
	}
	person, err := m.people.Find(m.ctx, m.row.tenant(), member.ID)
	if err != nil {
		return err
	}
	return m.toPerson(person, what, time.Time{})
}

// toNamed tells the approvers and the audience among the names who have yet to vote, and the
// stand-ins of those who are away. It is not complete if they were more than approvers.MaxNamed.
func (m *mailing) toNamed(names identity.Names, why topic) (complete bool, err error) {
	people, complete, err := m.people.Named(m.ctx, m.row.tenant(), names)
	if err != nil || len(people) == 0 {
		return complete, err
	}
	m.crowd = new([]outbox.Notice)
	defer func() { m.crowd = nil }()
	roll, audience := m.row.Roll(m.env), m.row.audience.AnySpelling()
	var absent []*approvers.Person
	for _, person := range people {
		member := person.Member()
		if m.row.VoteOf(member) != nil {
			continue
		}
		decides, err := m.row.mayDecide(member, roll)
		if err == nil && (decides || audience.Has(member)) {
			err = m.toPerson(person, about{topic: why}, time.Time{})
		}
		if err != nil {
			return false, err
		}
		// The stand-in for an absence that lies ahead has a notice waiting already.
		if decides && person.Away != nil && (why != topicReminder || person.Away.Covers(m.env.Now)) {
			absent = append(absent, person)
		}
	}
	slices.SortStableFunc(absent, func(a, b *approvers.Person) int {
		first, _ := a.Away.Period()
		second, _ := b.Away.Period()
		return first.Compare(second)
	})
	for _, person := range absent {
		if err := m.toStandIn(person); err != nil {
			return false, err
		}
	}
	return complete, m.outbox.Notify(m.w, *m.crowd...)
}

// toStandIn tells a person's delegate when the absence begins, if the gate may be open then.
func (m *mailing) toStandIn(absent *approvers.Person) error {
	from, until := absent.Away.Period()
	if !m.row.Request.Policy.StandIns || !m.env.Now.Before(until) || m.row.Overdue(from) {
		return nil
	}
	delegate, err := m.people.Find(m.ctx, m.row.tenant(), absent.Away.Delegate)
	if err != nil {
		return err
	}
	return m.toPerson(delegate, about{topic: topicStandIn}, from)
}

// mayDecide reports whether the gate names the person and admits them, or would once the host
// could tell them from a login. A gate open to anyone takes a scope, which no link grants.
func (r *row) mayDecide(person identity.Member, roll *gate.Roll) (bool, error) {
	if !r.Request.Policy.NamesPeople() {
		return false, nil
	}
	switch _, err := roll.Seats(person); {
	case err == nil || errors.Is(err, gate.ErrDoubt):
		return true, nil
	case fault.Is(err, fault.Forbidden):
		return false, nil
	default:
		return false, err
	}
}

// toEveryone tells the callback, the Slack channel, the approvers and the audience.
func (m *mailing) toEveryone(why topic) (complete bool, err error) {
	if err := m.toCallback(about{topic: why}); err != nil {
		return false, err
	}
	if err := m.toSlackChannel(why); err != nil {
		return false, err
	}
	return m.toNamed(m.row.Deciders(m.env.Now).With(m.row.audience), why)
}

func (s *Service) callbackURL(r *row) (string, error) {
	if len(r.sealedCallback) == 0 {
		return "", nil
	}
	url, err := s.key.Open(callbackLabel(r.ID), r.sealedCallback)
	return string(url), err
}

// Remind sends the notices that some of a gate's Alarms call for, to the people on record now.
func (s *Service) Remind(ctx context.Context, w *store.Write, g *gate.Gate, alarms []time.Duration) error {
	m, err := s.mailingFor(ctx, w, g)
	if err != nil {
		return err
	}
	var added identity.Names
	for _, step := range g.Request.Policy.Escalations {
		if slices.Contains(alarms, step.After) {
			added = added.With(step.Names())
			s.record(w, g, audit.Entry{Actor: "host", Action: "approval.escalate", Detail: "after " + step.After.String()})
		}
	}
	if _, err := m.toNamed(added, topicEscalation); err != nil {
		return err
	}
	if slices.ContainsFunc(alarms, func(after time.Duration) bool { return slices.Contains(g.Request.Reminders, after) }) {
		_, err = m.toEveryone(topicReminder)
	}
	return err
}

// askAgain tells the people whose votes an edit or another answer has set aside.
func (m *mailing) askAgain(superseded []gate.Vote) error {
	for _, vote := range superseded {
		if err := m.to(vote.Voter, about{topic: topicEdited}); err != nil {
			return err
		}
	}
	return nil
}

// passOn tells the requester of the latest question, or the askers of the latest reply.
func (m *mailing) passOn() error {
	thread := m.row.Asks
	last := len(thread) - 1
	what := about{topic: topicQuestion, message: last}
	author, err := m.env.People.Lookup(thread[last].Voter)
	if err != nil {
		return err
	}
	m.told[author.ID] = true
	callback := false
	if thread[last].Action == gate.ActionReply {
		what.topic = topicReply
		// The reply is to the latest run of questions.
		asked := false
		for _, message := range slices.Backward(thread) {
			if message.Action != gate.ActionAsk {
				if asked {
					break
				}
				continue
			}
			asked, callback = true, callback || message.Voter == identity.Identity{}
			if err := m.to(message.Voter, what); err != nil {
				return err
			}
		}
	}
	requester, err := m.requester(m.ctx, &m.row.Gate)
	if err == nil && !author.Is(requester) {
		callback, err = true, m.to(requester.Identity, what)
	}
	if err == nil && callback && author.String() != "" {
		err = m.toCallback(what)
	}
	return err
}

// tellRequester tells whoever started the run how an approval ended, unless they ended it themselves.
func (s *Service) tellRequester(ctx context.Context, w *store.Write, g *gate.Gate, outcome gate.Outcome) error {
	if g.Request.Kind != gate.Approval || outcome == gate.Cancelled || g.Request.AutoApproved != "" {
		return nil
	}
	requester, err := s.requester(ctx, g)
	if err != nil || outcome != gate.Lapsed && len(g.Votes) > 0 && requester.Same(g.Votes[len(g.Votes)-1].Voter) {
		return err
	}
	person, err := s.people.Find(ctx, g.RunID.Tenant, requester.ID)
	if err != nil || len(addresses(person)) == 0 {
		return err
	}
	m, err := s.mailingFor(ctx, w, g)
	// A gate that opens and times out in one write has no row yet.
	if fault.Is(err, fault.NotFound) {
		return nil
	} else if err != nil {
		return err
	}
	return m.toPerson(person, about{topic: topicOutcome}, time.Time{})
}
