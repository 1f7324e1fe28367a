package interrupt

import (
	"context"
	"errors"

	"github.com/wophost/wophost/internal/clip"
	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/mail"
	"github.com/wophost/wophost/internal/outbox"
)

const (
	emailTime           = "Mon 2 Jan 2006, 15:04 UTC"
	maxDescriptionRunes = 2000
)

// Mail makes one attempt at emailing a person their link, with a fresh token.
func (s *Service) Mail(ctx context.Context, n outbox.Notice) error {
	if s.mail == nil {
		return errors.New("this host has no SMTP relay")
	}
	in, err := s.invite(ctx, n)
	if err != nil {
		return err
	}
	if in.person == nil {
		return outbox.ErrWithdrawn
	}
	asked, err := in.row.payload()
	if err != nil {
		return err
	}
	data, err := gate.ReadData(asked.Data)
	if err != nil {
		return err
	}
	subject, opening, button := in.wording()
	err = s.mail.Send(ctx, mail.Message{
		To: in.person.Email, ToName: in.person.Name,
		Subject: subject + ": " + in.row.heading,
		Letter:  in.letter(opening, button, s.approvalURL(in.token), data.Description),
	})
	if errors.Is(err, mail.ErrNoSuchRecipient) {
		return errors.Join(outbox.ErrUndeliverable, err)
	}
	return err
}

func (in invitation) wording() (subject, opening, button string) {
	switch {
	case in.claims.Intent == IntentInspect && !in.row.Request.Policy.RequireAuth:
		return "For your information", "A request waits for someone's decision.", "Read the request"
	case in.row.Request.Kind == Approval:
		return "Approval needed", "A request waits for your decision.", "Review and decide"
	default:
		return "Answer needed", "A request waits for your answer.", "Answer"
	}
}

// letter leaves the artifact behind the link.
func (in invitation) letter(opening, button, link, description string) mail.Letter {
	letter := mail.Letter{
		Opening: opening, Button: button, Link: link,
		Title: in.row.heading, Quotes: []mail.Quote{{Text: clip.Runes(description, maxDescriptionRunes)}},
		Facts:  []mail.Fact{{Label: "Workflow", Value: in.row.WorkflowID}},
		Footer: []string{"The link is yours alone, so do not forward this message.", "It works until " + in.claims.ExpiresAt.UTC().Format(emailTime) + "."},
	}
	if deadline := in.row.Deadline(); !deadline.IsZero() {
		letter.Facts = append(letter.Facts, mail.Fact{Label: "Decide by", Value: deadline.UTC().Format(emailTime)})
	}
	if !in.claims.ExpiresAt.Equal(in.row.Deadline()) {
		letter.Footer = append(letter.Footer, "After that, open it to have a fresh one sent.")
	}
	return letter
}
