package webhooks

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/limits"
	"github.com/wophost/wophost/internal/stamp"
	"github.com/wophost/wophost/internal/store"
)

// State is where a delivery stands.
type State string

// The states of a delivery. All but Pending are ends.
const (
	Pending   State = "pending"
	Delivered State = "delivered"
	Dead      State = "dead"
	Withdrawn State = "withdrawn"
)

// Delivery is what an admin sees of one message: never its body, headers or full URL.
type Delivery struct {
	DeliveryID ids.Bound `json:"deliveryId"`
	// Kind is "webhook", "callback", "notice" or "email".
	Kind string `json:"kind"`
	// WebhookID is CallbackID for all but webhooks, and absent once the subscription is gone.
	WebhookID ids.Bound `json:"webhookId,omitzero"`
	Origin    string    `json:"origin,omitempty"`
	// Recipient is the approver that a notice or an email is for.
	Recipient     string    `json:"recipient,omitempty"`
	RunID         ids.Bound `json:"runId,omitzero"`
	EventID       string    `json:"eventId"`
	EventType     string    `json:"eventType"`
	State         State     `json:"state"`
	CreatedAt     string    `json:"createdAt"`
	NextAttemptAt string    `json:"nextAttemptAt,omitempty"`
	EndedAt       string    `json:"endedAt,omitempty"`
	// Reason says why a delivery is dead.
	Reason       string `json:"reason,omitempty"`
	AttemptCount int    `json:"attemptCount"`
	// Attempts are the latest 50, oldest first.
	Attempts []Attempt `json:"attempts"`

	endpoint, ended, endedAt int64
}

// Filter selects deliveries. A zero field selects all.
type Filter struct {
	RunID ids.Bound
	// WebhookID is a subscription, or CallbackID for callbacks, notices and emails.
	WebhookID ids.Bound
	State     State
	Cursor    string
	Limit     int
}

// Page is the body of GET /admin/deliveries.
type Page struct {
	Deliveries []Delivery `json:"deliveries"`
	NextCursor string     `json:"nextCursor,omitempty"`
}

// Deliveries lists a tenant's deliveries, newest first.
func (s *Service) Deliveries(ctx context.Context, tenant string, f Filter) (Page, error) {
	list := "deliveries " + tenant
	before, err := s.key.Position(list, f.Cursor)
	if err != nil {
		return Page{}, err
	}
	limit := limits.PageSize(f.Limit, defaultPageSize, MaxPageSize)
	query, args, err := s.selectKeys(ctx, tenant, f, before, limit+1)
	if err != nil {
		return Page{}, err
	}
	var page Page
	page.Deliveries, err = s.readDeliveries(ctx, tenant, `d.id IN (`+query+`) ORDER BY d.id DESC`, args...)
	if len(page.Deliveries) > limit {
		page.Deliveries = page.Deliveries[:limit]
		page.NextCursor = s.key.Cursor(list, page.Deliveries[limit-1].DeliveryID.Key())
	}
	return page, err
}

// selectKeys builds the query for a page's keys around the index that suits the
// filter. Adding 0 or an empty text to a column keeps planners off its indexes.
func (s *Service) selectKeys(ctx context.Context, tenant string, f Filter, before int64, limit int) (string, []any, error) {
	args := []any{tenant, before, limit}
	bind := func(value any) string {
		args = append(args, value)
		return "$" + strconv.Itoa(len(args))
	}
	from, where, order, webhook := `deliveries k`, `k.tenant = $1`, `k.id`, `k.webhook`
	switch {
	case !slices.Contains([]State{"", Pending, Delivered, Dead, Withdrawn}, f.State):
		return "", nil, fault.Invalid("state", "state must be pending, delivered, dead or withdrawn")
	case !f.RunID.IsZero():
		if err := f.RunID.Within(tenant); err != nil {
			return "", nil, err
		}
		from, order, webhook = `outbox_events v CROSS JOIN deliveries k`, `k.id + 0`, `k.webhook + 0`
		where = `v.run = ` + bind(f.RunID.Key()) + ` AND v.run_opaque = ` + bind(f.RunID.Opaque) +
			` AND k.id > v.id AND k.id <= v.last_delivery AND k.event = v.id AND k.tenant || '' = $1`
		if f.State != "" {
			where += ` AND k.state || '' = ` + bind(string(f.State))
		}
	case f.State == Pending:
		where, order, webhook = where+` AND k.state = 'pending'`, `k.id + 0`, `k.webhook + 0`
	case f.State == Dead:
		where, order = where+` AND k.state = 'dead' AND k.ended > 0`, `k.id + 0`
	case f.State == Withdrawn:
		where, webhook = where+` AND k.state = 'withdrawn'`, `k.webhook + 0`
	case f.State == Delivered:
		where += ` AND k.state = 'delivered'`
	}
	if !f.WebhookID.IsZero() {
		key, err := s.webhookColumn(ctx, tenant, f.WebhookID)
		if err != nil {
			return "", nil, err
		}
		where += ` AND ` + webhook + ` = ` + bind(key)
	}
	return `SELECT k.id FROM ` + from + ` WHERE ` + where + ` AND ` + order + ` < $2 ORDER BY ` + order + ` DESC LIMIT $3`, args, nil
}

// webhookColumn is what the deliveries of a subscription, or of CallbackID, hold in that column.
func (s *Service) webhookColumn(ctx context.Context, tenant string, id ids.Bound) (int64, error) {
	if id == CallbackID(tenant) {
		return 0, nil
	}
	sub, err := s.find(ctx, tenant, id)
	if err != nil {
		return 0, err
	}
	return sub.key, nil
}

// Delivery returns one delivery with its attempts.
func (s *Service) Delivery(ctx context.Context, tenant string, id ids.Bound) (Delivery, error) {
	if err := id.Within(tenant); err != nil {
		return Delivery{}, err
	}
	found, err := s.readDeliveries(ctx, tenant, `d.id = $1 AND d.tenant = $2 AND d.opaque = $3`, id.Key(), tenant, id.Opaque)
	if err != nil {
		return Delivery{}, err
	}
	if len(found) == 0 {
		return Delivery{}, fault.New(fault.NotFound, "no such delivery")
	}
	return found[0], nil
}

// readDeliveries takes a condition that selects only rows of the tenant.
func (s *Service) readDeliveries(ctx context.Context, tenant, condition string, args ...any) ([]Delivery, error) {
	subs, err := s.subscriptions.Get(ctx, tenant)
	if err != nil {
		return nil, err
	}
	return store.Collect(ctx, s.db, func(row store.Row) (d Delivery, _ error) {
		var createdAt, dueAt int64
		var runOpaque, state, reason, log string
		var sealed []byte
		d.DeliveryID.Tenant = tenant
		if err := row.Scan(&d.DeliveryID.Opaque, &d.endpoint, &state, &createdAt, &dueAt, &d.AttemptCount, &d.ended, &d.endedAt,
			&reason, &log, &sealed, &runOpaque, &d.EventID, &d.EventType); err != nil {
			return d, err
		}
		d.State, d.Attempts = State(state), parseAttempts(log)
		d.CreatedAt = stamp.Millis(createdAt)
		if runOpaque != "" {
			d.RunID = ids.Bound{Tenant: tenant, Opaque: runOpaque}
		}
		if d.State == Pending {
			d.NextAttemptAt = stamp.Millis(dueAt)
		} else {
			d.EndedAt = stamp.Millis(d.endedAt)
		}
		if d.State == Dead {
			d.Reason = reason
		}
		s.showDestination(&d, subs, sealed)
		return d, nil
	}, `SELECT d.opaque, d.endpoint, d.state, d.created_at, d.due_at, d.attempts, d.ended, d.ended_at, d.reason, d.log, d.address,
			coalesce(e.run_opaque, ''), coalesce(e.event_id, ''), coalesce(e.type, '')
		FROM deliveries d LEFT JOIN outbox_events e ON e.id = d.event WHERE `+condition, args...)
}

func (s *Service) showDestination(d *Delivery, subs subscriptions, sealed []byte) {
	if d.endpoint > 0 {
		d.Kind = "webhook"
		if sub := subs.byKey(d.endpoint); sub != nil {
			d.WebhookID, d.Origin = sub.id, originOf(sub.URL)
		}
		return
	}
	var to address
	_ = s.unseal(addressLabel(d.DeliveryID), sealed, &to) // an attempt reports an address that cannot be read
	d.WebhookID, d.Origin, d.Recipient = CallbackID(d.DeliveryID.Tenant), originOf(to.URL), to.Recipient
	switch {
	case strings.HasPrefix(to.URL, mailto):
		d.Kind = "email"
	case to.Recipient != "":
		d.Kind = "notice"
	default:
		d.Kind = "callback"
	}
}

// DeadLetter is the protocol's record of a delivery that was given up.
type DeadLetter struct {
	DeliveryID     ids.Bound `json:"deliveryId"`
	WebhookID      ids.Bound `json:"webhookId"`
	RunID          ids.Bound `json:"runId,omitzero"`
	EventID        string    `json:"eventId"`
	EventType      string    `json:"eventType"`
	Attempts       int       `json:"attempts"`
	DeadLetteredAt string    `json:"deadLetteredAt"`
	ExpiresAt      string    `json:"expiresAt"`
	Reason         string    `json:"reason"`
	LastStatus     int       `json:"lastStatus,omitzero"`
}

// DeadLetterPage is the body of GET /webhooks/{id}/dead-letters.
type DeadLetterPage struct {
	Deliveries []DeadLetter `json:"deliveries"`
	NextCursor string       `json:"nextCursor,omitempty"`
}

// DeadLetters lists a subscription's dead letters, the latest to die first.
func (s *Service) DeadLetters(ctx context.Context, tenant string, id ids.Bound, cursor string, limit int) (DeadLetterPage, error) {
	sub, err := s.find(ctx, tenant, id)
	if err != nil {
		return DeadLetterPage{}, err
	}
	list := "dead-letters " + id.String()
	before, err := s.key.Position(list, cursor)
	if err != nil {
		return DeadLetterPage{}, err
	}
	limit = limits.PageSize(limit, defaultPageSize, MaxPageSize)
	dead, err := s.readDeliveries(ctx, tenant,
		`d.state = 'dead' AND d.tenant = $1 AND d.webhook = $2 AND d.ended < $3 AND d.ended >= $4 ORDER BY d.ended DESC LIMIT $5`,
		tenant, sub.key, before, store.KeyAt(s.db.Now().Add(-s.retention())), limit+1)
	var page DeadLetterPage
	if len(dead) > limit {
		dead = dead[:limit]
		page.NextCursor = s.key.Cursor(list, dead[limit-1].ended)
	}
	for _, d := range dead {
		letter := DeadLetter{DeliveryID: d.DeliveryID, WebhookID: id, RunID: d.RunID, EventID: d.EventID, EventType: d.EventType,
			Attempts: d.AttemptCount, DeadLetteredAt: d.EndedAt, ExpiresAt: stamp.Millis(d.endedAt + s.retention().Milliseconds()), Reason: d.Reason}
		for _, attempt := range d.Attempts {
			letter.LastStatus = cmp.Or(attempt.Status, letter.LastStatus)
		}
		page.Deliveries = append(page.Deliveries, letter)
	}
	return page, err
}
