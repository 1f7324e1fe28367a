package outbox

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"time"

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
	// One write of the fan-out pass makes at most this many deliveries, and copies this many bytes or one event.
	fanOutBatch = 128
	fanOutBytes = 1 << 20
	// While tenants compete, a batch is smaller, and is followed by a pause in which it is
	// sent. The pause is several times as long as the write took, so it grows with the load.
	contendedBatch = 32
	contendedPause = 3
	shortestPause  = 5 * time.Millisecond
	keyBytes       = 8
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
		w.Exec(`INSERT INTO outbox_fanouts (id, tenant, created_at, endpoints, remaining, `+eventColumns+`)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)`, o.db.NewKey(), tenant, now, packed, len(subscriptions),
			e.RunID.Key(), e.RunID.Opaque, e.ID, e.Type, e.Sequence, len(e.JSON), e.JSON)
		w.AfterCommit(func() { nudge(o.fanoutWake) })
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

// fanOut makes one batch of deliveries for each tenant that has events waiting for them.
func (o *Outbox) fanOut(ctx context.Context) (rest time.Duration, err error) {
	rest = surveyEvery
	batch, started := fanOutBatch, time.Now()
	if o.db.Contended() {
		batch = contendedBatch
	}
	for tenant := ""; ; {
		err := o.db.QueryRow(ctx, `SELECT tenant FROM outbox_fanouts WHERE tenant > $1 ORDER BY tenant LIMIT 1`, tenant).Scan(&tenant)
		if errors.Is(err, store.ErrNoRows) {
			if rest == 0 && batch == contendedBatch {
				// Not as a rest, which each new event would cut short.
				pause(ctx, min(max(contendedPause*time.Since(started), shortestPause), surveyEvery))
			}
			return rest, nil
		} else if err != nil {
			return 0, err
		}
		if o.options.Tenants.Suspended(tenant) {
			continue
		}
		rest = 0
		if err := o.fanOutSome(store.ForTenant(ctx, tenant), tenant, batch); errors.Is(err, errFannedOut) {
			// The host that got there first is likely to take the next batch too.
			return surveyEvery / 10, nil
		} else if err != nil {
			return 0, err
		}
	}
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

var (
	errFannedOut = errors.New("another host made these deliveries")
	errBatchFull = errors.New("the batch is full")
)

func (o *Outbox) fanOutSome(ctx context.Context, tenant string, batch int) error {
	var w store.Write
	room, bytes := batch, int64(0)
	err := o.db.Query(ctx, func(row store.Row) error {
		var key, createdAt, size int64
		var packed []byte
		if err := row.Scan(&key, &createdAt, &size, &packed); err != nil {
			return err
		}
		waiting := len(packed) / keyBytes
		if room < batch && (waiting > room || bytes+size > fanOutBytes) {
			return errBatchFull
		}
		taken := min(waiting, room)
		room, bytes = room-taken, bytes+size
		subscriptions := make([]int64, 0, taken)
		for key := range slices.Chunk(packed[:taken*keyBytes], keyBytes) {
			subscriptions = append(subscriptions, int64(binary.BigEndian.Uint64(key)))
		}
		w.MustChange(errFannedOut, `UPDATE outbox_fanouts SET endpoints = $2, remaining = $3 WHERE id = $1 AND remaining = $4`,
			key, packed[taken*keyBytes:], waiting-taken, waiting)
		eventKey, last := o.addDeliveries(&w, tenant, Event{}, subscriptions, createdAt)
		w.Exec(`INSERT INTO outbox_events (id, last_delivery, `+eventColumns+`)
			SELECT $1, $2, `+eventColumns+` FROM outbox_fanouts WHERE id = $3`, eventKey, last, key)
		w.Exec(`DELETE FROM outbox_fanouts WHERE id = $1 AND remaining = 0`, key)
		return nil
	}, `SELECT id, created_at, size, endpoints FROM outbox_fanouts WHERE tenant = $1 ORDER BY id LIMIT $2 + 0`, tenant, batch/inlineFanOut)
	if err != nil && !errors.Is(err, errBatchFull) {
		return err
	}
	return o.db.Commit(ctx, &w)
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
