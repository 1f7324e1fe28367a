package interrupt

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/wophost/wophost/internal/approvers"
	"github.com/wophost/wophost/internal/identity"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/mail"
	"github.com/wophost/wophost/internal/outbox"
	"github.com/wophost/wophost/internal/store"
)

// A note is a notice about no gate: a workflow's own words, with no link and no token.

const topicNote topic = "note"

// MaxNoteRecipients bounds one note, since each of its deliveries holds the text.
const MaxNoteRecipients = 500

// NoteRequest is a note and whom it is for.
type NoteRequest struct {
	outbox.Note
	// Event is the start of the node that sends it.
	Event outbox.Event
	To    identity.Names
	// Requester is told too, if they are on record.
	Requester *identity.Identity
}

// NoteSent says what became of a note. With a Stranger or TooMany, nothing was queued.
type NoteSent struct {
	// Notified and Unreached hold people's ids. The latter have no channel that this host can use.
	Notified, Unreached []string
	RequesterUnknown    bool
	// Stranger is the first name that nobody on record answers to.
	Stranger string
	TooMany  bool
}

// SendNote adds to w a delivery for each channel of each recipient. Addresses come only from people's records.
func (s *Service) SendNote(ctx context.Context, w *store.Write, request NoteRequest) (sent NoteSent, err error) {
	tenant := request.Event.RunID.Tenant
	people, complete, err := s.people.Named(ctx, tenant, request.To)
	if err != nil {
		return sent, err
	}
	if !complete || len(people) > MaxNoteRecipients {
		return NoteSent{TooMany: true}, nil
	}
	if sent.Stranger = firstStranger(request.To, people); sent.Stranger != "" {
		return sent, nil
	}
	if request.Requester != nil {
		member, err := s.people.Lookup(ctx, tenant, *request.Requester)
		if err != nil {
			return sent, err
		}
		person, err := s.people.Find(ctx, tenant, member.ID)
		if err != nil {
			return sent, err
		}
		if sent.RequesterUnknown = person == nil; person != nil && !slices.ContainsFunc(people, func(p *approvers.Person) bool { return p.ID == person.ID }) {
			people = append(people, person)
		}
	}
	usesSlack, err := s.usesSlack(ctx, tenant)
	if err != nil {
		return sent, err
	}
	var notices []outbox.Notice
	for _, person := range people {
		usable := slices.DeleteFunc(addresses(person), func(address string) bool {
			return channelOf(address) == outbox.Email && s.mail == nil || channelOf(address) == outbox.Slack && !usesSlack
		})
		for _, address := range usable {
			notices = append(notices, outbox.Notice{
				Event: request.Event, Channel: channelOf(address), Address: address, Recipient: person.ID, Topic: string(topicNote), Note: &request.Note,
			})
		}
		if len(usable) > 0 {
			sent.Notified = append(sent.Notified, person.ID)
		} else {
			sent.Unreached = append(sent.Unreached, person.ID)
		}
	}
	slices.Sort(sent.Notified)
	slices.Sort(sent.Unreached)
	return sent, s.outbox.Notify(w, notices...)
}

func firstStranger(names identity.Names, people []*approvers.Person) string {
	members := make([]identity.Member, len(people))
	for i, person := range people {
		members[i] = person.Member()
	}
	return names.FirstUnknown(members)
}

// noteRecipient returns whom a note is for, or outbox.ErrWithdrawn if its address is no longer on their record.
func (s *Service) noteRecipient(ctx context.Context, n outbox.Notice) (*approvers.Person, error) {
	person, err := s.people.Find(ctx, n.Event.RunID.Tenant, n.Recipient)
	if err == nil && !slices.Contains(addresses(person), n.Address) {
		return nil, outbox.ErrWithdrawn
	}
	return person, err
}

func (s *Service) composeNote(ctx context.Context, n outbox.Notice) ([]byte, error) {
	person, err := s.noteRecipient(ctx, n)
	if err != nil {
		return nil, err
	}
	return json.Marshal(struct {
		Notice   topic           `json:"notice"`
		RunID    ids.Bound       `json:"runId"`
		Approver noticeRecipient `json:"approver"`
		Note     *outbox.Note    `json:"note"`
	}{topicNote, n.Event.RunID, noticeRecipient{ID: person.ID, Name: person.Name, Email: person.Email}, n.Note})
}

func (s *Service) mailNote(ctx context.Context, n outbox.Notice) error {
	person, err := s.noteRecipient(ctx, n)
	if err != nil {
		return err
	}
	letter := mail.Letter{
		Opening: "A workflow has sent you a note. It needs no answer.", Title: cmp.Or(n.Note.Title, n.Note.WorkflowID),
		Facts: []mail.Fact{{Label: "Organisation", Value: n.Event.RunID.Tenant}, {Label: "Workflow", Value: n.Note.WorkflowID}, {Label: "Run", Value: n.Event.RunID.String()}},
	}
	if n.Note.Message != "" {
		letter.Quotes = []mail.Quote{{Text: n.Note.Message}}
	}
	err = s.mail.Send(ctx, mail.Message{To: person.Email, ToName: person.Name, Subject: "Note: " + letter.Title, Letter: letter})
	if errors.Is(err, mail.ErrNoSuchRecipient) {
		return errors.Join(outbox.ErrUndeliverable, err)
	}
	return err
}

func (s *Service) noteCard(ctx context.Context, n outbox.Notice) (Card, error) {
	person, err := s.noteRecipient(ctx, n)
	if err != nil {
		return Card{}, err
	}
	card := Card{Account: *person.Slack, Heading: "Note", IsNote: true}
	card.View.Title, card.View.Description, card.View.WorkflowID = cmp.Or(n.Note.Title, n.Note.WorkflowID), n.Note.Message, n.Note.WorkflowID
	return card, nil
}
