package outbox

import (
	"context"
	"errors"
	"time"

	"github.com/wophost/wophost/internal/store"
)

const (
	// One write of the fan-out pass makes at most this many deliveries, and copies this many bytes or one event.
	fanOutBatch = 128
	fanOutBytes = 1 << 20
	// While tenants compete, a batch is smaller, and is followed by a pause in which it is
	// sent. The pause is several times as long as the write took, so it grows with the load.
	contendedBatch = 32
	contendedPause = 3
	shortestPause  = 5 * time.Millisecond
)

// fanOutRow stands for deliveries that were too many for the write that caused them.
type fanOutRow struct {
	key       int64
	tenant    string
	createdAt int64
	remaining int
	// packed holds the keys of subscriptions or, if there is a subject, sealed notices.
	packed  []byte
	subject *int64
}

func (o *Outbox) storeFanOut(w *store.Write, f fanOutRow, e Event, envelope []byte) {
	w.Exec(`INSERT INTO outbox_fanouts (id, tenant, created_at, endpoints, remaining, subject, `+eventColumns+`)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)`, f.key, e.RunID.Tenant, o.now(), f.packed, f.remaining, f.subject,
		e.RunID.Key(), e.RunID.Opaque, e.ID, e.Type, e.Sequence, len(e.JSON), envelope)
	w.AfterCommit(func() { nudge(o.fanoutWake) })
}

// moveEvent stores the row's event for the deliveries just made, and deletes the row if they were its last.
func (f fanOutRow) moveEvent(w *store.Write, eventKey, lastDelivery int64) {
	w.Exec(`INSERT INTO outbox_events (id, last_delivery, `+eventColumns+`)
		SELECT $1, $2, `+eventColumns+` FROM outbox_fanouts WHERE id = $3`, eventKey, lastDelivery, f.key)
	w.Exec(`DELETE FROM outbox_fanouts WHERE id = $1 AND remaining = 0`, f.key)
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
	errFannedOut = errors.New("another host made these deliveries, or they were withdrawn")
	errBatchFull = errors.New("the batch is full")
)

func (o *Outbox) fanOutSome(ctx context.Context, tenant string, batch int) error {
	var w store.Write
	room, bytes := batch, int64(0)
	err := o.db.Query(ctx, func(row store.Row) error {
		f := fanOutRow{tenant: tenant}
		var size int64
		if err := row.Scan(&f.key, &f.createdAt, &f.remaining, &f.packed, &f.subject, &size); err != nil {
			return err
		}
		if room < batch && (f.remaining > room || bytes+size > fanOutBytes) {
			return errBatchFull
		}
		taken := min(f.remaining, room)
		room, bytes = room-taken, bytes+size
		if f.subject != nil {
			return o.fanOutNotices(&w, f)
		}
		o.fanOutEvent(&w, f, taken)
		return nil
	}, `SELECT id, created_at, remaining, endpoints, subject, length(envelope) FROM outbox_fanouts WHERE tenant = $1 ORDER BY id LIMIT $2 + 0`,
		tenant, batch/inlineFanOut)
	if err != nil && !errors.Is(err, errBatchFull) {
		return err
	}
	return o.db.Commit(ctx, &w)
}
