package runs

import (
	"slices"

	"github.com/wophost/wophost/internal/webhooks"
)

// save adds the run's changes to the write.
func (r *run) save() error {
	if len(r.lines) == 0 && !r.woken {
		return nil
	}
	e, w, key := r.work.engine, &r.work.write, r.id.Key()
	var wake *int64
	if at := r.wakeAt(); at != never {
		wake = &at
		w.AfterCommit(func() { e.timers.expect(at) })
	}
	if len(r.lines) == 0 {
		w.MustChange(errOvertaken, `UPDATE runs SET wake_at = $1 WHERE id = $2 AND version = $3`, wake, key, r.version)
		return nil
	}
	var ended *int64
	if r.ended() {
		ended = &r.now
		r.saveEnd()
	}
	if r.version == 0 {
		r.insertRow(wake, ended)
	} else {
		r.updateRow(wake, ended)
	}
	r.version++
	w.Exec(`INSERT INTO run_log (run_id, last_sequence, version, records) VALUES ($1, $2, $3, $4)`, key, r.lastSequence, r.version, r.lines)

	// While the commit is under way only the store knows which version is current.
	e.cache.drop(r.id)
	var log []byte
	if r.version == 1 {
		log = r.lines
	} else if r.earlier != nil {
		log = slices.Concat(r.earlier, r.lines)
	}
	w.AfterCommit(func() { e.cache.put(newEntry(r.state, log, r.source)) })
	return r.publish()
}

func (r *run) insertRow(wake, ended *int64) {
	w, key := &r.work.write, r.id.Key()
	var parent *int64
	if r.header.Parent != nil {
		parent = new(r.header.Parent.RunID.Key())
	}
	w.Exec(`INSERT INTO runs (id, tenant, opaque, workflow_id, status, version, last_sequence, started_at, ended_at, wake_at, parent_id)
		VALUES ($1, $2, $3, $4, $5, 1, $6, $7, $8, $9, $10)`,
		key, r.id.Tenant, r.id.Opaque, r.workflow.ID, string(r.status()), r.lastSequence, r.openedAt, ended, wake, parent)
	for _, tag := range slices.Compact(slices.Sorted(slices.Values(r.tags()))) {
		w.Exec(`INSERT INTO run_tags (tenant, tag, run_id) VALUES ($1, $2, $3)`, r.id.Tenant, []byte(tag), key)
	}
}

func (r *run) updateRow(wake, ended *int64) {
	w, key := &r.work.write, r.id.Key()
	if status := r.status(); status == r.storedStatus {
		// SQLite rewrites the index entries of every column that is set, changed or not.
		w.MustChange(errOvertaken, `UPDATE runs SET version = version + 1, last_sequence = $1, wake_at = $2
			WHERE id = $3 AND version = $4`, r.lastSequence, wake, key, r.version)
	} else {
		w.MustChange(errOvertaken, `UPDATE runs SET status = $1, version = version + 1, last_sequence = $2, ended_at = $3, wake_at = $4
			WHERE id = $5 AND version = $6`, string(status), r.lastSequence, ended, wake, key, r.version)
	}
	if len(r.events) > 0 {
		w.Signal(r.id.Opaque)
	}
}

func (r *run) saveEnd() {
	e, w := r.work.engine, &r.work.write
	if r.header.Scope != nil {
		w.Exec(`DELETE FROM run_scopes WHERE scope = $1 AND seat IN (0, $2) AND run_id = $2`, r.header.Scope, r.id.Key())
	}
	w.AfterCommit(func() { e.finished(r.state) })
}

// publish queues the new events for subscribers. A replay is history, and is not delivered.
func (r *run) publish() error {
	if len(r.events) == 0 || r.isReplay() {
		return nil
	}
	w := r.work
	if subscribed, err := w.engine.webhooks.Subscribed(w.ctx, r.id.Tenant); !subscribed {
		return err
	}
	events := make([]webhooks.Event, len(r.events))
	for i, entry := range r.events {
		events[i] = r.deliverable(entry, r.lastSequence-int64(len(r.events)-1-i))
	}
	return w.engine.webhooks.Publish(w.ctx, &w.write, r.tags(), events)
}

func (r *run) deliverable(entry record, sequence int64) webhooks.Event {
	return webhooks.Event{
		RunID: r.id, ID: eventID(r.id, sequence), Type: entry.kind, Sequence: sequence, JSON: entry.event(r.id, sequence).JSON,
	}
}
