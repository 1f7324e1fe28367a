package webhooks

import (
	"context"

	"github.com/wophost/wophost/internal/outbox"
	"github.com/wophost/wophost/internal/store"
)

// Publish queues one run's events for each subscription that wants them. An event
// adds at most five statements to w, however many subscriptions there are.
func (s *Service) Publish(ctx context.Context, w *store.Write, tags []string, events []outbox.Event) error {
	if len(events) == 0 {
		return nil
	}
	all, err := s.subscriptions.Get(ctx, events[0].RunID.Tenant)
	if err != nil {
		return err
	}
	// A write may hold thousands of events, of few types.
	subscribers := map[string][]int64{}
	for _, event := range events {
		keys, known := subscribers[event.Type]
		if !known {
			keys = all.wanting(event.Type, tags)
			subscribers[event.Type] = keys
		}
		s.outbox.Broadcast(w, event, keys)
	}
	return nil
}

// Subscribed reports whether a tenant has any subscription, so that a run need not prepare events for nobody.
func (s *Service) Subscribed(ctx context.Context, tenant string) (bool, error) {
	all, err := s.subscriptions.Get(ctx, tenant)
	return len(all.records) > 0, err
}
