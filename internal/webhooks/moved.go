package webhooks

import (
	"cmp"

	"github.com/wophost/wophost/internal/outbox"
)

// What has moved to the outbox, for callers that have yet to follow it.

// Event is outbox.Event.
type Event = outbox.Event

// Outbox is the one that the service was given.
func (s *Service) Outbox() *outbox.Outbox { return s.outbox }

func outboxOf(o Options) *outbox.Outbox {
	return cmp.Or(o.Outbox, outbox.New(outbox.Options{DB: o.DB, Key: o.Key, Audit: o.Audit, Log: o.Log}))
}
