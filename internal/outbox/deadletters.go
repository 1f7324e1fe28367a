package outbox

import (
	"cmp"
	"context"

	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/limits"
	"github.com/wophost/wophost/internal/stamp"
	"github.com/wophost/wophost/internal/store"
)

// DeadLetter is the protocol's record of a delivery that was given up. The protocol
// has only two reasons, and counts at least one attempt.
type DeadLetter struct {
	DeliveryID     ids.Bound `json:"deliveryId"`
	WebhookID      ids.Bound `json:"webhookId"`
	RunID          ids.Bound `json:"runId,omitzero"`
	EventID        string    `json:"eventId"`
	EventType      string    `json:"eventType"`
	Attempts       int       `json:"attempts"`
	DeadLetteredAt string    `json:"deadLetteredAt"`
	ExpiresAt      string    `json:"expiresAt"`
	Reason         Reason    `json:"reason"`
	LastStatus     int       `json:"lastStatus,omitzero"`
}

// DeadLetterPage is the body of GET /webhooks/{id}/dead-letters.
type DeadLetterPage struct {
	Deliveries []DeadLetter `json:"deliveries"`
	NextCursor string       `json:"nextCursor,omitempty"`
}

// DeadLetters lists a subscription's dead letters, the latest to die first.
func (o *Outbox) DeadLetters(ctx context.Context, tenant string, id ids.Bound, cursor string, limit int) (DeadLetterPage, error) {
	selected, err := o.selection(ctx, tenant, id)
	if err == nil && selected.subscription == 0 {
		err = fault.New(fault.NotFound, "no such webhook")
	}
	if err != nil {
		return DeadLetterPage{}, err
	}
	list := "dead-letters " + id.String()
	before, err := o.key.Position(list, cursor)
	if err != nil {
		return DeadLetterPage{}, err
	}
	limit = limits.PageSize(limit, defaultPageSize, MaxPageSize)
	dead, err := o.readDeliveries(ctx, tenant,
		`d.tenant = $1 AND d.endpoint = $2 AND d.dead_key < $3 AND d.dead_key >= $4 ORDER BY d.dead_key DESC LIMIT $5`,
		tenant, selected.subscription, before, store.KeyAt(o.db.Now().Add(-o.retention())), limit+1)
	var page DeadLetterPage
	if len(dead) > limit {
		dead = dead[:limit]
		page.NextCursor = o.key.Cursor(list, dead[limit-1].deadKey)
	}
	for _, d := range dead {
		letter := DeadLetter{DeliveryID: d.DeliveryID, WebhookID: id, RunID: d.RunID, EventID: d.EventID, EventType: d.EventType,
			Attempts: max(d.AttemptCount, 1), DeadLetteredAt: d.EndedAt, ExpiresAt: stamp.Millis(d.endedAt + o.retention().Milliseconds()), Reason: ReasonExhausted}
		if d.Reason == ReasonUnreadable {
			letter.Reason = d.Reason
		}
		for _, attempt := range d.Attempts {
			letter.LastStatus = cmp.Or(attempt.Status, letter.LastStatus)
		}
		page.Deliveries = append(page.Deliveries, letter)
	}
	return page, err
}
