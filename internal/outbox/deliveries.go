package outbox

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

// States lists every state.
var States = []State{Pending, Delivered, Dead, Withdrawn}

// CallbackID stands for all of a tenant's notices where a subscription's id is
// expected. It is the OpenWOP-Webhook-Id of its callbacks.
func CallbackID(tenant string) ids.Bound {
	return ids.Bound{Tenant: tenant, Opaque: "interrupt-callbacks"}
}

// Delivery is what an admin sees of one message: never its body, headers or full URL.
type Delivery struct {
	DeliveryID ids.Bound `json:"deliveryId"`
	// Kind is "webhook", "callback", "notice" (to a person's URL), "email" or "slack".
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
	// Reason says why a delivery is dead or withdrawn, or why a pending one gets no attempts.
	Reason Reason `json:"reason,omitempty"`
	// Explanation is the reason in words.
	Explanation  string `json:"explanation,omitempty"`
	AttemptCount int    `json:"attemptCount"`
	// Attempts are the latest 50, oldest first.
	Attempts []Attempt `json:"attempts"`

	endpoint         endpointRef
	deadKey, endedAt int64
}

// Filter selects deliveries. A zero field selects all.
type Filter struct {
	RunID ids.Bound
	// WebhookID is a subscription, or CallbackID for all notices.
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
func (o *Outbox) Deliveries(ctx context.Context, tenant string, f Filter) (Page, error) {
	list := "deliveries " + tenant
	before, err := o.key.Position(list, f.Cursor)
	if err != nil {
		return Page{}, err
	}
	limit := limits.PageSize(f.Limit, defaultPageSize, MaxPageSize)
	keys, err := o.pageKeys(ctx, tenant, f, before, limit+1)
	if err != nil {
		return Page{}, err
	}
	var page Page
	if len(keys) > limit {
		keys = keys[:limit]
		page.NextCursor = o.key.Cursor(list, keys[limit-1])
	}
	page.Deliveries, err = o.readDeliveries(ctx, tenant, `d.id IN {keys}($1){/keys} ORDER BY d.id DESC`, store.KeyList(keys))
	return page, err
}

// selection is the deliveries that a webhook id stands for: one subscription's, or those of some channels.
type selection struct {
	subscription int64
	channels     []ChannelName
}

func (o *Outbox) selection(ctx context.Context, tenant string, id ids.Bound) (selection, error) {
	switch {
	case id.IsZero():
		return selection{channels: Channels}, nil
	case id == CallbackID(tenant):
		return selection{channels: slices.DeleteFunc(slices.Clone(Channels), func(c ChannelName) bool { return c == Webhook })}, nil
	}
	if err := id.Within(tenant); err != nil {
		return selection{}, err
	}
	subs, err := o.subscribers.Subscriptions(ctx, tenant)
	if err == nil && subs.get(id.Key()).ID != id {
		err = fault.New(fault.NotFound, "no such webhook")
	}
	return selection{subscription: id.Key()}, err
}

// ranges returns one condition for each range of an index that holds selected
// deliveries in one of the states. Each takes $1, whose value comes with them.
func (s selection) ranges(tenant string, states []State) (conditions []string, first any) {
	first = tenant
	for _, state := range states {
		inState := ` AND state = '` + string(state) + `'`
		for _, channel := range s.channels {
			conditions = append(conditions, `tenant = $1 AND channel = '`+string(channel)+`'`+inState)
		}
		if s.subscription != 0 {
			conditions, first = append(conditions, `endpoint = $1 AND channel = 'webhook'`+inState), s.subscription
		}
	}
	return conditions, first
}

// pageKeys reads at most a page from each range, so its cost does not grow with a backlog.
func (o *Outbox) pageKeys(ctx context.Context, tenant string, f Filter, before int64, limit int) ([]int64, error) {
	states := States
	if f.State != "" {
		if states = []State{f.State}; !slices.Contains(States, f.State) {
			return nil, fault.Invalid("state", "state must be pending, delivered, dead or withdrawn")
		}
	}
	selected, err := o.selection(ctx, tenant, f.WebhookID)
	if err != nil {
		return nil, err
	}
	ranges, first := selected.ranges(tenant, states)
	if !f.RunID.IsZero() {
		if err := f.RunID.Within(tenant); err != nil {
			return nil, err
		}
		// OFFSET keeps planners from trading the run's few key ranges for an index of the whole tenant.
		return store.Collect(ctx, o.db, store.Column[int64], `SELECT id FROM (
				SELECT d.id, d.tenant, d.channel, d.endpoint, d.state FROM outbox_events e CROSS JOIN outbox d
				WHERE e.run = $4 AND e.run_opaque = $5 AND d.id > e.id AND d.id <= e.last_delivery AND d.event = e.id
				LIMIT 1000000000 OFFSET 0) AS of_run
			WHERE (`+strings.Join(ranges, ` OR `)+`) AND id < $2 ORDER BY id DESC LIMIT $3`, first, before, limit, f.RunID.Key(), f.RunID.Opaque)
	}
	for i, condition := range ranges {
		ranges[i] = `SELECT id FROM (SELECT id FROM outbox WHERE ` + condition + ` AND id < $2 ORDER BY id DESC LIMIT $3) AS r` + strconv.Itoa(i)
	}
	return store.Collect(ctx, o.db, store.Column[int64], strings.Join(ranges, ` UNION ALL `)+` ORDER BY id DESC LIMIT $3`, first, before, limit)
}

// Delivery returns one delivery with its attempts.
func (o *Outbox) Delivery(ctx context.Context, tenant string, id ids.Bound) (Delivery, error) {
	if err := id.Within(tenant); err != nil {
		return Delivery{}, err
	}
	found, err := o.readDeliveries(ctx, tenant, `d.id = $1 AND d.tenant = $2 AND d.opaque = $3`, id.Key(), tenant, id.Opaque)
	if err != nil {
		return Delivery{}, err
	}
	if len(found) == 0 {
		return Delivery{}, fault.New(fault.NotFound, "no such delivery")
	}
	return found[0], nil
}

// readDeliveries takes a condition that selects only rows of the tenant.
func (o *Outbox) readDeliveries(ctx context.Context, tenant, condition string, args ...any) ([]Delivery, error) {
	subs, err := o.subscribers.Subscriptions(ctx, tenant)
	if err != nil {
		return nil, err
	}
	return store.Collect(ctx, o.db, func(row store.Row) (d Delivery, _ error) {
		var createdAt, dueAt int64
		var runOpaque, log string
		var sealed []byte
		d.DeliveryID.Tenant = tenant
		if err := row.Scan(&d.DeliveryID.Opaque, &d.endpoint.channel, &d.endpoint.key, &d.State, &createdAt, &dueAt, &d.AttemptCount,
			&d.deadKey, &d.endedAt, &d.Reason, &log, &sealed, &runOpaque, &d.EventID, &d.EventType); err != nil {
			return d, err
		}
		d.Kind, d.Attempts, d.CreatedAt = string(d.endpoint.channel), parseAttempts(log), stamp.Millis(createdAt)
		if runOpaque != "" {
			d.RunID = ids.Bound{Tenant: tenant, Opaque: runOpaque}
		}
		if d.State == Pending {
			d.NextAttemptAt = stamp.Millis(dueAt)
		} else {
			d.EndedAt = stamp.Millis(d.endedAt)
		}
		if d.endpoint.channel == Webhook {
			d.showSubscription(subs.get(d.endpoint.key))
		} else {
			o.showAddress(&d, sealed)
		}
		d.Explanation = d.Reason.Explain()
		return d, nil
	}, `SELECT d.opaque, d.channel, d.endpoint, d.state, d.created_at, d.due_at, d.attempts, coalesce(d.dead_key, 0), d.ended_at,
			d.reason, d.log, d.address, coalesce(e.run_opaque, ''), coalesce(e.event_id, ''), coalesce(e.type, '')
		FROM outbox d LEFT JOIN outbox_events e ON e.id = d.event WHERE `+condition, args...)
}

func (d *Delivery) showSubscription(sub Subscription) {
	d.WebhookID, d.Origin = sub.ID, sub.Origin
	switch {
	case d.State == Pending && sub.Held != "":
		d.Reason, d.NextAttemptAt = sub.Held, ""
	case d.State != Pending && len(d.Attempts) > 0:
		d.Origin = cmp.Or(d.Attempts[len(d.Attempts)-1].Origin, d.Origin)
	}
}

func (o *Outbox) showAddress(d *Delivery, sealed []byte) {
	to, _ := o.openAddress(d.DeliveryID, sealed) // an attempt reports an address that cannot be read
	d.WebhookID, d.Origin, d.Recipient = CallbackID(d.DeliveryID.Tenant), o.originOf(d.endpoint.channel, to.Address), to.Recipient
	if d.endpoint.channel == Callback && to.Recipient != "" {
		d.Kind = "notice"
	}
	for i := range d.Attempts {
		d.Attempts[i].Origin = d.Origin
	}
}
