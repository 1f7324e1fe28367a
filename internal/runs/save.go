package runs

import (
	"slices"

	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/outbox"
	"github.com/wophost/wophost/internal/runs/journal"
	"github.com/wophost/wophost/internal/runs/loader"
	"github.com/wophost/wophost/internal/runs/machine"
	"github.com/wophost/wophost/internal/store"
)

// save adds the changes of every run to the write.
func (c *commit) save() error {
	if len(c.runs) == 0 {
		return nil
	}
	first := c.runs[0]
	if first.stored != nil {
		c.write.Lock(first.Root())
	}
	c.saveFamily(first)
	for _, r := range c.runs {
		if err := c.saveRun(r); err != nil {
			return err
		}
	}
	return nil
}

func (c *commit) saveRun(r *run) error {
	if len(r.Facts) == 0 && !r.woken {
		return nil
	}
	e, w, id := c.engine, &c.write, r.ID()
	var wake *int64
	at := r.WakeAt()
	if r.isHalfStopped() && at <= c.env.Now {
		// The longest due is claimed first, and this must not wait behind the work that it is to stop.
		at = 1
	}
	if at != machine.Never {
		wake = &at
		w.AfterCommit(func() { e.timers.Expect(at) })
	}
	if len(r.Facts) == 0 {
		w.MustChange(errOvertaken, `UPDATE runs SET wake_at = $1 WHERE id = $2 AND version = $3`, wake, id.Key(), r.stored.Version)
		r.stored.WakeAt = 0
		return nil
	}
	var ended *int64
	if _, latest := r.Times(); r.Ended() {
		ended = new(latest)
		if scope := r.Header().Scope; scope != nil {
			w.Exec(`DELETE FROM run_scopes WHERE scope = $1 AND seat IN (0, $2) AND run_id = $2`, scope, id.Key())
		}
	}
	version := r.drafted + 1
	if r.stored == nil {
		insertRow(w, r, version, wake, ended)
	} else {
		version = r.stored.Version + 1
		updateRow(w, r, wake, ended)
	}
	lines := e.appendRow(w, id, r.LastSequence(), version, r.Facts)
	if r.drafted > 0 {
		lines = nil
	}
	e.loader.Committing(id)
	w.AfterCommit(func() {
		now := loader.NewRun(r.stored, r.State, version, lines)
		now.Source, now.WakeAt = r.Source, at
		e.committed(r, now)
	})
	return c.publish(r)
}

// committed sees each run, with its new Facts, once they are durable. The family is still locked.
func (e *Engine) committed(r *run, now *loader.Run) {
	e.loader.Remember(now)
	e.tracing.committed(r)
	if r.Ended() {
		e.finished(r.State)
	}
}

// appendRow adds one commit's facts to a run's log, and returns them as stored.
func (e *Engine) appendRow(w *store.Write, id ids.Bound, lastSequence, version int64, facts []journal.Entry) []byte {
	lines, repeated := journal.Row(e.key, id.Tenant, facts)
	w.Insert(`INSERT INTO run_log (run_id, last_sequence, version, records, repeated) VALUES ($1, $2, $3, $4, $5)`,
		id.Key(), lastSequence, version, lines, repeated)
	e.tenants.Stored(w, id.Tenant, len(lines))
	return lines
}

func insertRow(w *store.Write, r *run, version int64, wake, ended *int64) {
	id := r.ID()
	var parent, root *int64
	if link := r.Header().Parent; link != nil {
		parent, root = new(link.RunID.Key()), &link.Root
	}
	opened, _ := r.Times()
	w.Insert(`INSERT INTO runs (id, tenant, opaque, workflow_id, status, version, last_sequence, started_at, ended_at, wake_at, parent_id, root_id, format, title)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14)`,
		id.Key(), id.Tenant, id.Opaque, r.Workflow().ID, string(r.Status()), version, r.LastSequence(), opened, ended, wake, parent, root, journal.Format, r.Title())
	for _, tag := range slices.Compact(slices.Sorted(slices.Values(r.Tags()))) {
		w.Insert(`INSERT INTO run_tags (tenant, tag, run_id) VALUES ($1, $2, $3)`, id.Tenant, []byte(tag), id.Key())
	}
}

func updateRow(w *store.Write, r *run, wake, ended *int64) {
	id := r.ID()
	// SQLite rewrites the index entries of every column that is set, changed or not.
	switch status := r.Status(); {
	case status == r.stored.Status && wake != nil && *wake == r.stored.WakeAt && !r.woken:
		w.MustChange(errOvertaken, `UPDATE runs SET version = version + 1, last_sequence = $1 WHERE id = $2 AND version = $3`,
			r.LastSequence(), id.Key(), r.stored.Version)
	case status == r.stored.Status:
		w.MustChange(errOvertaken, `UPDATE runs SET version = version + 1, last_sequence = $1, wake_at = $2, format = $5
			WHERE id = $3 AND version = $4`, r.LastSequence(), wake, id.Key(), r.stored.Version, journal.Format)
	default:
		w.MustChange(errOvertaken, `UPDATE runs SET status = $1, version = version + 1, last_sequence = $2, ended_at = $3, wake_at = $4, format = $7
			WHERE id = $5 AND version = $6`, string(status), r.LastSequence(), ended, wake, id.Key(), r.stored.Version, journal.Format)
	}
	// A parent comes to rest with no event of its own when its child reaches a gate.
	if r.LastSequence() > r.stored.LastSequence || r.Status() == Running && r.AtRest() {
		w.Signal(id.Opaque)
	}
}

// publish queues the new events for subscribers. A replay is history, and is not delivered.
func (c *commit) publish(r *run) error {
	if r.IsReplay() {
		return nil
	}
	if subscribed, err := c.engine.webhooks.Subscribed(c.ctx, c.tenant); !subscribed {
		return err
	}
	var events []outbox.Event
	for _, fact := range slices.Backward(r.Facts[r.Inherited:]) {
		if fact.IsEvent() {
			events = append(events, deliverable(r.ID(), fact.Event(r.ID(), r.LastSequence()-int64(len(events)))))
		}
	}
	slices.Reverse(events)
	return c.engine.webhooks.Publish(c.ctx, &c.write, r.Tags(), events)
}

func deliverable(run ids.Bound, e journal.Event) outbox.Event {
	return outbox.Event{RunID: run, ID: journal.EventID(run, e.Sequence), Type: e.Type, Sequence: e.Sequence, JSON: e.JSON}
}
