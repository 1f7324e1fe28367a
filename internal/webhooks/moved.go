package webhooks

import (
	"cmp"
	"context"

	"github.com/wophost/wophost/internal/outbox"
)

// What has moved to the outbox, for callers that have yet to follow it.

// Event is outbox.Event.
type Event = outbox.Event

// Outbox is the one that the service was given.
func (s *Service) Outbox() *outbox.Outbox { return s.outbox }

// Stats is Outbox.Stats.
func (s *Service) Stats(ctx context.Context) (outbox.Stats, error) { return s.outbox.Stats(ctx) }

// FanOut is the most deliveries that one event adds to a write.
func (s *Service) FanOut(ctx context.Context, tenant string, _ []string) (int, error) {
	all, err := s.subscriptions.Get(ctx, tenant)
	return min(len(all.records), 4), err
}

func outboxOf(o Options) *outbox.Outbox {
	return cmp.Or(o.Outbox, outbox.New(outbox.Options{DB: o.DB, Key: o.Key, Audit: o.Audit, Log: o.Log}))
}
