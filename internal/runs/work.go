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
	earlier      []byte
	storedStatus Status
	lines        []byte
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
	r := &run{state: held.state, work: w, earlier: held.log, storedStatus: held.status, source: held.source, counted: held.state.clockRuns()}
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
