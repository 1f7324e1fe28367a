package webhooks

import (
	"cmp"
	"context"
	"strings"

	"github.com/wophost/wophost/internal/outbox"
	"github.com/wophost/wophost/internal/store"
)

// What has moved to the outbox, for callers that have yet to follow it.

// Event is outbox.Event.
type Event = outbox.Event

// Notice is an outbox.Notice whose channel is told by its URL.
type Notice struct {
	Subject        int64
	Event          Event
	URL, Recipient string
}

// As in the outbox.
var ErrWithdrawn, ErrUndeliverable = outbox.ErrWithdrawn, outbox.ErrUndeliverable

// Notify is Outbox.Notify.
func (s *Service) Notify(_ context.Context, w *store.Write, n Notice) error {
	channel := outbox.Callback
	if strings.HasPrefix(n.URL, "mailto:") {
		channel = outbox.Email
	}
	return s.outbox.Notify(w, outbox.Notice{Subject: n.Subject, Event: n.Event, Channel: channel, Address: n.URL, Recipient: n.Recipient})
}

// Withdraw is Outbox.Withdraw.
func (s *Service) Withdraw(w *store.Write, subject int64) { s.outbox.Withdraw(w, subject) }

// Stats is Outbox.Stats.
func (s *Service) Stats(ctx context.Context) (outbox.Stats, error) { return s.outbox.Stats(ctx) }

// FanOut is the most deliveries that one event adds to a write.
func (s *Service) FanOut(ctx context.Context, tenant string, _ []string) (int, error) {
	all, err := s.subscriptions.Get(ctx, tenant)
	return min(len(all.records), 4), err
}

// Connect registers the Callback and Email channels.
func (s *Service) Connect(compose func(context.Context, Notice) ([]byte, error), mail func(context.Context, Notice) error) {
	old := func(n outbox.Notice) Notice { return Notice{n.Subject, n.Event, n.Address, n.Recipient} }
	s.outbox.Register(outbox.Callback, s.Callbacks(func(ctx context.Context, n outbox.Notice) ([]byte, error) { return compose(ctx, old(n)) }))
	s.outbox.Register(outbox.Email, outbox.Mailer(func(ctx context.Context, n outbox.Notice) error { return mail(ctx, old(n)) }))
}

func outboxOf(o Options) *outbox.Outbox {
	return cmp.Or(o.Outbox, outbox.New(outbox.Options{DB: o.DB, Key: o.Key, Audit: o.Audit, Log: o.Log}))
}
