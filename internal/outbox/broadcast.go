package outbox

import (
	"encoding/binary"
	"slices"

	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/store"
)

// Event is one event of a run's log.
type Event struct {
	RunID    ids.Bound
	ID, Type string
	Sequence int64
	// JSON is the logged envelope.
	JSON []byte
}

const (
	// inlineFanOut is the most deliveries that an event adds to its own write.
	inlineFanOut = 4
	keyBytes     = 8
)

// Broadcast adds to w the delivery of an event to each of the subscriptions.
func (o *Outbox) Broadcast(w *store.Write, e Event, subscriptions []int64) {
	tenant, now := e.RunID.Tenant, o.now()
	switch {
	case len(subscriptions) == 0:
	case len(subscriptions) <= inlineFanOut:
		eventKey, last := o.addDeliveries(w, tenant, e, subscriptions, now)
		storeEvent(w, eventKey, last, e, e.JSON)
	default:
		packed := make([]byte, 0, len(subscriptions)*keyBytes)
		for _, key := range subscriptions {
			packed = binary.BigEndian.AppendUint64(packed, uint64(key))
		}
		o.storeFanOut(w, fanOutRow{key: o.db.NewKey(), remaining: len(subscriptions), packed: packed}, e, e.JSON)
	}
}

// addDeliveries mints the key of an event and then those of its deliveries, which
// are found by that range. The caller stores the event, and gives a zero one if it is not in memory.
func (o *Outbox) addDeliveries(w *store.Write, tenant string, e Event, subscriptions []int64, createdAt int64) (eventKey, last int64) {
	eventKey, now := o.db.NewKey(), o.now()
	for _, subscription := range subscriptions {
		last = o.db.NewKey()
		row := &delivery{key: last, id: ids.New(tenant, last), endpoint: endpointRef{Webhook, subscription}, dueAt: now, event: e, eventKey: eventKey}
		dueAt, holder := o.hold(w, row.endpoint, row)
		w.Insert(`INSERT INTO outbox (id, tenant, opaque, event, channel, endpoint, queue, due_at, holder, created_at)
			VALUES ($1, $2, $3, $4, 'webhook', $5, $5, $6, $7, $8)`, last, tenant, row.id.Opaque, eventKey, subscription, dueAt, holder, createdAt)
	}
	return eventKey, last
}

const eventColumns = `run, run_opaque, event_id, type, sequence, size, envelope`

func storeEvent(w *store.Write, key, lastDelivery int64, e Event, envelope []byte) {
	w.Insert(`INSERT INTO outbox_events (id, last_delivery, `+eventColumns+`) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)`,
		key, lastDelivery, e.RunID.Key(), e.RunID.Opaque, e.ID, e.Type, e.Sequence, len(e.JSON), envelope)
}

// fanOutEvent adds to w the deliveries to some of a fan-out's subscriptions.
func (o *Outbox) fanOutEvent(w *store.Write, f fanOutRow, count int) {
	subscriptions := make([]int64, 0, count)
	for key := range slices.Chunk(f.packed[:count*keyBytes], keyBytes) {
		subscriptions = append(subscriptions, int64(binary.BigEndian.Uint64(key)))
	}
	w.MustChange(errFannedOut, `UPDATE outbox_fanouts SET endpoints = $2, remaining = $3 WHERE id = $1 AND remaining = $4`,
		f.key, f.packed[count*keyBytes:], f.remaining-count, f.remaining)
	eventKey, last := o.addDeliveries(w, f.tenant, Event{}, subscriptions, f.createdAt)
	f.moveEvent(w, eventKey, last)
}

// Unsubscribe adds to w the end of a subscription's deliveries. A batch is
// withdrawn at once, and the rest as the dispatcher comes to them.
func (o *Outbox) Unsubscribe(w *store.Write, tenant string, subscription int64) {
	w.Exec(`UPDATE outbox SET `+withdraw+` WHERE ended_at = 0 AND id IN (
		SELECT id FROM outbox WHERE tenant = $1 AND queue = $4 ORDER BY due_at DESC LIMIT $5)`,
		tenant, string(ReasonDeleted), o.now(), subscription, WriteBatch)
	w.AddRows(WriteBatch)
	w.Exec(`DELETE FROM endpoint_health WHERE tenant = $1 AND endpoint = $2`, tenant, subscription)
	w.AfterCommit(func() { o.Retry(tenant, subscription) })
}

// Retry has this host try a subscription at full speed, as it may have been changed or mended.
func (o *Outbox) Retry(tenant string, subscription int64) {
	o.schedule.closeBreaker(tenant, endpointRef{Webhook, subscription})
}
