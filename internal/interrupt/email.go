package interrupt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/wophost/wophost/internal/clip"
	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/mail"
	"github.com/wophost/wophost/internal/outbox"
)

const (
	emailTime           = "Mon 2 Jan 2006, 15:04 UTC"
	maxDescriptionRunes = 2000
	// maxQuotedVotes bounds the comments in one letter. The rest are behind the link.
	maxQuotedVotes = 10
)

// Mail makes one attempt at emailing a person their link, with a fresh token.
func (s *Service) Mail(ctx context.Context, n outbox.Notice) error {
	if s.mail == nil {
		return errors.New("this host has no SMTP relay")
	}
	if n.Note != nil {
		return s.mailNote(ctx, n)
	}
	in, err := s.invite(ctx, n)
	if err != nil {
		return err
	}
	if in.person == nil {
		return outbox.ErrWithdrawn
	}
	if in.gathers() {
		return s.mailPaced(ctx, in, n.Address)
	}
	return s.send(ctx, in, nil)
}

// send mails an invitation, and with it any other requests that wait for the same person.
func (s *Service) send(ctx context.Context, in invitation, more []mail.Item) error {
	view, err := s.view(ctx, in.row)
	if err != nil {
		return err
	}
	subject, letter := in.letter(view, s.db.Now())
	letter.Link, letter.Items = s.approvalURL(in.token), more
	if len(more) > 0 {
		subject = fmt.Sprintf("%d requests wait for you", len(more)+1)
		letter.Opening += fmt.Sprintf(" Below it are %d more, each with its own link.", len(more))
	}
	err = s.mail.Send(ctx, mail.Message{To: in.person.Email, ToName: in.person.Name, Subject: subject + ": " + letter.Title, Letter: letter})
	if errors.Is(err, mail.ErrNoSuchRecipient) {
		return errors.Join(outbox.ErrUndeliverable, err)
	}
	return err
}

// letter leaves the artifact behind the link. Users' words, their names too, go only in the title, quotes and facts.
func (in invitation) letter(view View, now time.Time) (subject string, letter mail.Letter) {
	subject, letter.Opening, letter.Button = in.wording(view)
	letter.Title = clip.Runes(view.Title, maxHeadingRunes)
	quote := func(label, text string) {
		if text != "" {
			letter.Quotes = append(letter.Quotes, mail.Quote{Label: label, Text: clip.Runes(text, maxDescriptionRunes)})
		}
	}
	quoteVotes := func(votes []Response, verb string) {
		for _, vote := range votes[max(len(votes)-maxQuotedVotes, 0):] {
			quote(vote.Author()+verb, vote.Comment)
		}
	}
	fact := func(label, value string) {
		if value != "" {
			letter.Facts = append(letter.Facts, mail.Fact{Label: label, Value: value})
		}
	}
	switch said := in.said(); {
	case said != nil && in.topic == topicQuestion:
		quote(said.Author()+" asks", said.Comment)
	case said != nil:
		quote(said.Author()+" replies", said.Comment)
	case in.topic == topicOutcome:
		quoteVotes(view.Votes, " says")
		fact("Approved by", authors(view.Votes, gate.ActionAccept, gate.ActionEditAccept))
		fact("Rejected by", authors(view.Votes, gate.ActionReject))
		fact("Sent back by", authors(view.Votes, gate.ActionRefine))
	default:
		quote("", view.Description)
		if view.LastRound != nil {
			quoteVotes(view.LastRound.Votes, " said last time")
		}
		if in.topic == topicReassigned && len(view.Reassignments) > 0 {
			change := view.Reassignments[len(view.Reassignments)-1]
			quote("Reassigned by "+change.By, change.Reason)
		}
		fact("Edited by", authors(view.Votes, gate.ActionEditAccept))
	}
	fact("Standing in for", in.standingInFor.String())
	fact("Requested by", view.Requester.String())
	fact("Organisation", view.RunID.Tenant)
	fact("Workflow", view.WorkflowID)
	letter.Footer = []string{"The link is yours alone, so do not forward this message."}
	if in.topic == topicOutcome {
		return subject, letter
	}
	deadline := in.row.Deadline()
	if !deadline.IsZero() {
		fact("Decide by", deadline.UTC().Format(emailTime)+" (in "+roughly(deadline.Sub(now))+")")
	}
	if !in.claims.ExpiresAt.Equal(deadline) {
		letter.Footer = append(letter.Footer, "It works until "+in.claims.ExpiresAt.UTC().Format(emailTime)+". After that, open it to have a fresh one sent.")
	}
	if in.unlinked {
		letter.Footer = append(letter.Footer, "Before you decide, sign in once, which links your login to your address.")
	}
	return subject, letter
}

var outcomeWording = map[gate.Outcome][2]string{
	gate.Approved: {"Approved", "Your request was approved."},
	gate.Edited:   {"Approved with changes", "Your request was changed, and approved as changed."},
	gate.SentBack: {"Sent back", "Your request was sent back to be changed."},
	gate.Rejected: {"Rejected", "Your request was rejected."},
	gate.Lapsed:   {"Timed out", "Your request was not approved in time."},
}

func (in invitation) wording(view View) (subject, opening, button string) {
	subject, needs, button := "Approval needed", "decision", "Review and decide"
	if view.Kind != gate.Approval {
		subject, needs, button = "Answer needed", "answer", "Answer"
	}
	if view.Loopback != nil && view.Loopback.Round > 0 {
		subject += fmt.Sprintf(" (round %d)", view.Loopback.Round+1)
	} else if view.LastRound != nil {
		subject += " again"
	}
	switch {
	case in.topic == topicOutcome:
		return outcomeWording[view.Outcome][0], outcomeWording[view.Outcome][1], "See the outcome"
	case in.topic == topicQuestion:
		return "Question about your request", "An approver has a question about your request.", "Reply"
	case in.topic == topicReply:
		return "Reply", "There is a reply to a question about this request.", "Read the reply"
	case in.topic == topicEdited:
		return "Changed since your vote", "Someone edited this request or gave another answer after you voted, so your vote no longer counts.", "See what changed"
	case in.claims.Intent == IntentInspect && !in.row.Request.Policy.RequireAuth:
		return "For your information", "A request waits for someone's " + needs + ".", "Read the request"
	case in.standingInFor.ID != "":
		return subject + " (standing in)", "A request waits for someone who is away, and you stand in for them.", button
	case in.topic == topicReminder:
		return "Reminder: " + subject, "A request still waits for your " + needs + ".", button
	case in.topic == topicEscalation:
		return "Escalated: " + subject, "A request has waited too long, and has been escalated to you.", button
	case in.topic == topicReassigned:
		return "Reassigned: " + subject, "A request has been reassigned to you.", button
	default:
		return subject, "A request waits for your " + needs + ".", button
	}
}

// Author names whoever responded, and whom they stood in for.
func (r Response) Author() string {
	name := cmp.Or(r.Name, r.Voter, "Someone with the link")
	if r.OnBehalfOf.ID != "" {
		name += " (for " + r.OnBehalfOf.String() + ")"
	}
	return name
}

func authors(votes []Response, actions ...string) string {
	var names []string
	for _, vote := range votes {
		if slices.Contains(actions, vote.Action) {
			names = append(names, vote.Author())
		}
	}
	return clip.Runes(strings.Join(names, ", "), maxDescriptionRunes)
}

// roughly rounds down, so that nobody thinks they have more time than they do.
func roughly(left time.Duration) string {
	switch {
	case left >= 48*time.Hour:
		return fmt.Sprintf("%d days", left/(24*time.Hour))
	case left >= 2*time.Hour:
		return fmt.Sprintf("%d hours", left/time.Hour)
	case left >= 2*time.Minute:
		return fmt.Sprintf("%d minutes", left/time.Minute)
	default:
		return "a moment"
	}
}
