package runs

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/webhooks"
)

// work is one try at a command: the runs that it touches and the write that
// commits them together. It belongs to one goroutine, which holds the family's lock.
type work struct {
	engine *Engine
	ctx    context.Context
	now    int64
	write  store.Write
	runs   []*run
	// moving holds the runs that the scheduler has yet to look at.
	moving []*run
	// calls are effects to perform once the write is durable. Each holds a slot.
	calls []call

	began        time.Time
	steps, bytes int
	// err is the first failure. After it nothing is emitted and nothing commits.
	err error
}

// run is a state while a command changes it.
type run struct {
	*state
	work *work
	// earlier is the log so far, if it is small enough to be kept in memory.
	earlier []byte
	lines   []byte
	// events are the new events that subscribers are to get.
	events []record
	// woken says that wake_at holds a timer's lease, and must be set even if nothing happened.
	woken bool
	// unfinished says that the run has more to do at once than this commit had room for.
	unfinished bool
	// counted is whether the parent last heard that this run's clock is running.
	counted bool
	source  *recording
}

var errOvertaken = errors.New("another host changed the run first")

const maxTries = 100

// command changes the run with the given id and commits, trying again if
// another host gets there first. It calls change once for each try.
func (e *Engine) command(ctx context.Context, id ids.Bound, change func(r *run) error) error {
	return e.withFamily(ctx, id, func(held *entry) error {
		for try := 0; try < maxTries; try++ {
			w := e.newWork(ctx)
			var r *run
			if try == 0 {
				r = w.adopt(held)
			} else if r = w.load(id); r == nil {
				return w.err
			}
			if err := w.finish(func() error { return change(r) }); !errors.Is(err, errOvertaken) {
				return err
			}
		}
		return &fault.Error{Code: fault.Unavailable, Message: "the run is too busy; try again", RetryAfter: time.Second}
	})
}

func (e *Engine) newWork(ctx context.Context) *work {
	return &work{engine: e, ctx: ctx, now: e.db.Now().UnixMilli(), began: time.Now()}
}

// check keeps the first error, and reports whether the work can go on.
func (w *work) check(err error) bool {
	if w.err == nil {
		w.err = err
	}
	return w.err == nil
}

// load brings a run of the same family into the work. It returns nil after an error.
func (w *work) load(id ids.Bound) *run {
	if at := slices.IndexFunc(w.runs, func(r *run) bool { return r.id == id }); at >= 0 {
		return w.runs[at]
	}
	held, err := w.engine.current(w.ctx, id)
	if !w.check(err) {
		return nil
	}
	return w.adopt(held)
}

func (w *work) adopt(held *entry) *run {
	r := &run{state: held.state, work: w, earlier: held.log, source: held.source, counted: held.state.clockRuns()}
	w.runs = append(w.runs, r)
	return r
}

// emit adds a fact about a node, or about the whole run if n is nil.
func (r *run) emit(n *node, f fact) record {
	w := r.work
	if w.err != nil {
		return record{}
	}
	// Hosts' readings of the database's clock differ a little, and a log never runs backward.
	entry := record{at: max(w.now, r.now)}
	if n != nil {
		entry.nodeID = n.ID
	}
	entry, err := encode(w.engine.key, r.id.Tenant, f, entry)
	if w.check(err) && r.append(entry, f) && entry.isEvent() {
		r.events = append(r.events, entry)
	}
	return entry
}

func (r *run) append(entry record, f fact) bool {
	w := r.work
	if r.lines == nil {
		r.lines = make([]byte, 0, typicalRowBytes)
	}
	r.lines = entry.appendTo(r.lines)
	w.bytes += len(entry.payload) + len(entry.sealed)
	r.move()
	return w.check(r.apply(entry, f))
}

// move asks the scheduler to look at the run before the commit.
func (r *run) move() {
	if w := r.work; !slices.Contains(w.moving, r) {
		w.moving = append(w.moving, r)
	}
}

// settle runs whatever has become ready, in every run that has changed.
func (w *work) settle() error {
	for len(w.moving) > 0 && w.err == nil {
		r := w.moving[0]
		r.advance()
		w.moving = w.moving[1:]
		r.reportToParent()
	}
	return w.err
}

// finish makes a change and commits it. After any failure, the states that it
// touched are no longer what the store holds, and are forgotten.
func (w *work) finish(change func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the engine panicked: %v\n%s", cause, debug.Stack())
		}
		if err != nil {
			w.abandon()
		}
	}()
	if !w.check(change()) || w.settle() != nil {
		return w.err
	}
	for _, r := range w.runs {
		if err := r.save(); err != nil {
			return err
		}
	}
	if err := w.engine.db.Commit(w.ctx, &w.write); err != nil {
		return err
	}
	for _, c := range w.calls {
		w.engine.launch(c)
	}
	return nil
}

func (w *work) abandon() {
	for _, r := range w.runs {
		if len(r.lines) > 0 {
			w.engine.cache.drop(r.id)
		}
	}
	for _, c := range w.calls {
		w.engine.slots.release(c.run.Tenant)
	}
}

// save adds the run's changes to the write.
func (r *run) save() error {
	if len(r.lines) == 0 && !r.woken {
		return nil
	}
	e, w := r.work.engine, &r.work.write
	key, status, wakeAt := r.id.Key(), r.status(), r.wakeAt()
	var wake, ended, parent *int64
	if wakeAt != never {
		wake = &wakeAt
		w.AfterCommit(func() { e.timers.expect(wakeAt) })
	}
	if len(r.lines) == 0 {
		w.MustChange(errOvertaken, `UPDATE runs SET wake_at = $1 WHERE id = $2 AND version = $3`, wake, key, r.version)
		return nil
	}
	if r.ended() {
		ended = &r.now
		r.saveEnd()
	}
	if r.version == 0 {
		if r.header.Parent != nil {
			parent = new(r.header.Parent.RunID.Key())
		}
		w.Exec(`INSERT INTO runs (id, tenant, opaque, workflow_id, status, version, last_sequence, started_at, ended_at, wake_at, parent_id)
			VALUES ($1, $2, $3, $4, $5, 1, $6, $7, $8, $9, $10)`,
			key, r.id.Tenant, r.id.Opaque, r.workflow.ID, string(status), r.lastSequence, r.openedAt, ended, wake, parent)
		for _, tag := range slices.Compact(slices.Sorted(slices.Values(r.tags()))) {
			w.Exec(`INSERT INTO run_tags (tenant, tag, run_id) VALUES ($1, $2, $3)`, r.id.Tenant, []byte(tag), key)
		}
	} else {
		w.MustChange(errOvertaken, `UPDATE runs SET status = $1, version = version + 1, last_sequence = $2, ended_at = $3, wake_at = $4
			WHERE id = $5 AND version = $6`, string(status), r.lastSequence, ended, wake, key, r.version)
		if len(r.events) > 0 {
			w.Signal(r.id.Opaque)
		}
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
