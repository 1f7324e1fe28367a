package interrupt

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/mail"
	"github.com/wophost/wophost/internal/webhooks"
)

const (
	emailTime           = "Mon 2 Jan 2006, 15:04 UTC"
	maxDescriptionRunes = 2000
)

// Mail makes one attempt at emailing a person their link, with a fresh token.
func (s *Service) Mail(ctx context.Context, n webhooks.Notice) error {
	if s.mail == nil {
		return errors.New("this host has no SMTP relay")
	}
	in, err := s.invite(ctx, n)
	if err != nil {
		return err
	}
	if in.person == nil {
		return webhooks.ErrWithdrawn
	}
	asked, err := in.row.payload()
	if err != nil {
		return err
	}
	data, err := gate.ReadData(asked.Data)
	if err != nil {
		return err
	}
	subject, opening := in.wording()
	err = s.mail.Send(ctx, mail.Message{
		To: in.person.Email, ToName: in.person.Name,
		Subject: subject + ": " + in.row.Heading,
		Body:    in.body(opening, s.approvalURL(in.token), data.Description),
	})
	if errors.Is(err, mail.ErrNoSuchRecipient) {
		return errors.Join(webhooks.ErrUndeliverable, err)
	}
	return err
}

func (in invitation) wording() (subject, opening string) {
	switch {
	case in.claims.Intent == IntentInspect && !in.row.Policy.RequireAuth:
		return "For your information", "A request waits for a decision. You can read it here:"
	case in.row.Kind == Approval:
		return "Approval needed", "A request waits for your decision. Review it here:"
	default:
		return "Answer needed", "A request waits for your answer. Give it here:"
	}
}

// body puts the link first and quotes the requester's text, so that the text
// cannot pass for the host's. The artifact stays behind the link.
func (in invitation) body(opening, link, description string) string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s\n\n%s\n\nThe request, from the workflow %s, says:\n\n", opening, link, in.row.WorkflowID)
	request := strings.TrimSpace(in.row.Heading + "\n" + shorten(description, maxDescriptionRunes))
	for line := range strings.FieldsFuncSeq(request, func(r rune) bool { return strings.ContainsRune("\r\n\v\f\u0085\u2028\u2029", r) }) {
		fmt.Fprintf(&text, "> %s\n", line)
	}
	if deadline := in.row.deadline(); !deadline.IsZero() {
		fmt.Fprintf(&text, "\nIt is rejected unless it is decided by %s.\n", deadline.UTC().Format(emailTime))
	}
	fmt.Fprintf(&text, "\nThe link is yours alone, so do not forward this message.\nIt works until %s.\n", in.claims.ExpiresAt.UTC().Format(emailTime))
	if !in.claims.ExpiresAt.Equal(in.row.deadline()) {
		text.WriteString("After that, open it to have a fresh one sent.\n")
	}
	return text.String()
}
