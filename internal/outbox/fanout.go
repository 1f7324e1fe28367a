package outbox

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/wophost/wophost/internal/store"
)

const (
	// One write of the fan-out pass makes at most this many deliveries, and copies this many bytes or one event.
	fanOutBatch = 128
	fanOutBytes = 1 << 20
	// While tenants compete, a batch is smaller, and is followed by a pause in which it is
	// sent. The pause is several times as long as the write took, for each tenant that is busy so.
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

// fanOutPass makes the deliveries that fan-outs stand for.
type fanOutPass struct {
	*Outbox
	// resumes says when each tenant that has just had a batch gets its next.
	resumes map[string]time.Time
}

// run makes one batch of deliveries for each tenant that has events waiting for them.
func (p *fanOutPass) run(ctx context.Context) (rest time.Duration, err error) {
	rest = surveyEvery
	batch := fanOutBatch
	if p.db.Contended() {
		batch = contendedBatch
	}
	maps.DeleteFunc(p.resumes, func(_ string, at time.Time) bool { return time.Until(at) <= 0 })
	for tenant := ""; ; {
		err := p.db.QueryRow(ctx, `SELECT tenant FROM outbox_fanouts WHERE tenant > $1 ORDER BY tenant LIMIT 1`, tenant).Scan(&tenant)
		if errors.Is(err, store.ErrNoRows) {
			if len(p.resumes) > 0 {
				// Not as a rest, which each new event would cut short.
				pause(ctx, shortestPause)
			}
			return rest, nil
		} else if err != nil {
			return 0, err
		}
		if p.options.Tenants.Suspended(tenant) {
			continue
		}
		if _, paused := p.resumes[tenant]; !paused {
			if err := p.serve(store.OnBehalfOf(ctx, tenant), tenant, batch); err != nil {
				return 0, err
			}
		}
		rest = min(rest, max(time.Until(p.resumes[tenant]), shortestPause)-shortestPause)
	}
}

func (p *fanOutPass) serve(ctx context.Context, tenant string, batch int) error {
	started := time.Now()
	switch err := p.fanOutSome(ctx, tenant, batch); {
	case errors.Is(err, errFannedOut):
		// The host that got there first is likely to take the next batch too.
		p.resumes[tenant] = time.Now().Add(4 * shortestPause)
	case err != nil:
		return err
	case batch == contendedBatch:
		p.resumes[tenant] = time.Now().Add(min(contendedPause*time.Since(started)*time.Duration(len(p.resumes)+1), surveyEvery))
	}
	return nil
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
