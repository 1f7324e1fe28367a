package outbox

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/wophost/wophost/internal/ids"
)

const (
	mailTimeout = time.Minute
	mailSlots   = 4
)

// Mailer composes a notice and hands it to the mail server. It is the Email channel.
type Mailer func(context.Context, Notice) error

// Origin is the same for every address, since one server relays them all.
func (Mailer) Origin(string) string { return "" }

// Slots implements Channel.
func (Mailer) Slots() int { return mailSlots }

// Send implements Channel. The server's own words go only to the operator's log.
func (mail Mailer) Send(ctx context.Context, _ ids.Bound, n Notice) Outcome {
	ctx, cancel := context.WithTimeout(ctx, mailTimeout)
	defer cancel()
	err := mail(ctx, n)
	if err == nil {
		return Outcome{Verdict: Accepted}
	}
	sent := NotSent("the mail server did not take the message", err)
	network, _ := errors.AsType[*net.OpError](err)
	switch {
	case sent.Verdict != HostError:
	case errors.Is(err, ErrUndeliverable):
		sent.Verdict, sent.Reason, sent.Problem = Refused, ReasonBounced, ErrUndeliverable.Error()
	case network != nil && network.Op == "dial":
		sent.Verdict, sent.Problem = Unreachable, "the mail server cannot be reached"
	default:
		sent.Verdict = Failed
	}
	return sent
}
