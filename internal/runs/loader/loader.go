// Package loader brings runs from the store into memory. It folds their logs,
// caches the result, and makes this host's users of one family take turns.
package loader

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/wophost/wophost/internal/fair"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/keylock"
	"github.com/wophost/wophost/internal/runs/journal"
	"github.com/wophost/wophost/internal/runs/machine"
	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/workflow"
)

// Definitions finds the workflow that a run's header names.
type Definitions interface {
	Pinned(ctx context.Context, key int64) (*workflow.Workflow, error)
}

// Loader is safe for concurrent use.
type Loader struct {
	db          *store.DB
	sealer      journal.Sealer
	definitions Definitions
	log         *slog.Logger

	cache *cache
	// families holds a lock for each root run. Between hosts, the compare-and-swap does its job.
	families keylock.Locks[int64]
	// memory bounds the bytes of large logs that are being read at once.
	memory *fair.Pool
}

const memoryBytes = 96 << 20

// New returns a loader that remembers nothing yet.
func New(db *store.DB, sealer journal.Sealer, definitions Definitions, log *slog.Logger) *Loader {
	return &Loader{
		db: db, sealer: sealer, definitions: definitions, log: log,
		cache: newCache(), memory: fair.NewPool(fair.Limits{Size: memoryBytes, Headroom: true}),
	}
}

// NotFound is the error for a run that does not exist.
func NotFound() error { return fault.New(fault.NotFound, "there is no such run") }

// With calls use with the run as it now stands, while no other goroutine of this
// host uses the run or its relatives.
func (l *Loader) With(ctx context.Context, id ids.Bound, use func(*Run) error) error {
	return l.with(ctx, id, false, use)
}

// WithUnchecked is With that does not ask whether another host has changed a cached run, if this
// host is alone or has only just committed it. If the run then says MayBeStale, the caller must
// compare its Version with the store's before anything depends on it.
func (l *Loader) WithUnchecked(ctx context.Context, id ids.Bound, use func(*Run) error) error {
	return l.with(ctx, id, true, use)
}

func (l *Loader) with(ctx context.Context, id ids.Bound, unchecked bool, use func(*Run) error) error {
	// Until its first fact is read, nothing says whose lock guards the run. Most are their own root.
	root := id.Key()
	if cached := l.cache.get(id); cached != nil {
		root = cached.root
	}
	var read *Run
	for {
		if err := l.families.Lock(ctx, root); err != nil {
			return err
		}
		run, err := l.underLock(ctx, id, root, read, unchecked)
		if err == nil && run.root == root {
			defer l.families.Unlock(root)
			return use(run)
		}
		if l.families.Unlock(root); err != nil {
			return err
		}
		// Another goroutine may be changing a cached run, so only one read here can be built on.
		if root, read = run.root, nil; !run.shared {
			read = run
		}
	}
}

// underLock returns the run, which is up to date only if root is indeed its root.
func (l *Loader) underLock(ctx context.Context, id ids.Bound, root int64, read *Run, unchecked bool) (*Run, error) {
	if cached := l.cache.get(id); cached != nil {
		if cached.root != root {
			return cached, nil
		}
		if cached.MayBeStale = unchecked && l.isLikelyCurrent(cached); cached.MayBeStale {
			return cached, nil
		}
		return l.Current(ctx, id)
	}
	run, err := l.refresh(ctx, id, read)
	if err == nil && run.root == root {
		l.cache.put(run)
	}
	return run, err
}

func (l *Loader) isLikelyCurrent(cached *Run) bool {
	// Commands that were queued for one run follow each other more closely than this.
	const justNow = 10 * time.Millisecond
	return l.db.SeemsAlone() || l.db.Shared() && cached.CommittedHere && time.Since(cached.read) < justNow
}

// Awaited reports whether another goroutine of this host is waiting to use the run or its relatives.
func (l *Loader) Awaited(run *Run) bool { return l.families.Awaited(run.root) }

// LockNew takes the lock of a root run that is about to be stored.
func (l *Loader) LockNew(id ids.Bound) (unlock func()) {
	// Nobody else knows the id yet.
	l.families.TryLock(id.Key())
	return func() { l.families.Unlock(id.Key()) }
}

// Cached returns the run if the cache is sure to have its latest version, and otherwise nil.
// It waits out a commit of the run, which costs far less than reading from the store.
func (l *Loader) Cached(ctx context.Context, id ids.Bound) *Run {
	cached, committed := l.cache.getSettled(id)
	if committed != nil && !l.db.Shared() {
		select {
		case <-committed:
			// A commit that began after this call need not be seen.
			cached = l.cache.get(id)
		case <-ctx.Done():
		}
	}
	if l.trusted(cached) {
		return cached
	}
	return nil
}

func (l *Loader) trusted(cached *Run) bool {
	return cached != nil && (!l.db.Shared() || cached.Status.Terminal())
}

// Current returns the run as of its last commit. The caller holds the family's lock.
func (l *Loader) Current(ctx context.Context, id ids.Bound) (*Run, error) {
	cached := l.cache.get(id)
	if l.trusted(cached) {
		return cached, nil
	}
	run, err := l.refresh(ctx, id, cached)
	if err != nil {
		l.cache.drop(id)
		return nil, err
	}
	l.cache.put(run)
	return run, nil
}

// Committing says that a run's next version is being stored. Remember or Forget must follow, under the same lock.
func (l *Loader) Committing(id ids.Bound) { l.cache.markCommitting(id) }

// Remember caches a run that has just been committed.
func (l *Loader) Remember(run *Run) {
	run.CommittedHere = true
	l.cache.put(run)
}

// Forget drops a run whose state may no longer be what the store holds.
func (l *Loader) Forget(id ids.Bound) { l.cache.drop(id) }

// Pruned drops runs that have been deleted.
func (l *Loader) Pruned(runs []ids.Bound) { l.cache.pruned(runs) }

// refresh folds onto earlier, which may be nil, whatever has been committed since.
func (l *Loader) refresh(ctx context.Context, id ids.Bound, earlier *Run) (*Run, error) {
	began, c := time.Now(), l.Open(id)
	c.takesCommands = true
	defer c.Close()
	if earlier != nil {
		c.State, c.version, c.sequence = earlier.State, earlier.Version, earlier.LastSequence
	}
	if err := c.FoldAll(ctx, nil); err != nil {
		return nil, err
	}
	if earlier != nil && c.version == earlier.Version {
		return earlier, nil
	}
	run := NewRun(earlier, c.State, c.version, c.whole)
	run.read = began
	return run, nil
}

// Recording returns what the source of a replay came to. A source that is gone or cannot be read has an empty one.
func (l *Loader) Recording(ctx context.Context, source ids.Bound) (*machine.Recording, error) {
	c := l.Open(source)
	defer c.Close()
	recording := &machine.Recording{}
	err := c.FoldAll(ctx, func(s *machine.State, e journal.Entry) error {
		recording.Add(s, e)
		return nil
	})
	if fault.Is(err, fault.NotFound) || IsQuarantined(err) {
		return &machine.Recording{}, nil
	}
	return recording, err
}

// Reserve waits until the tenant may use that much memory for a large read.
// The caller must not fold a log before it calls release, as that may wait too.
func (l *Loader) Reserve(ctx context.Context, tenant string, bytes int64) (release func(), err error) {
	if err := l.memory.Acquire(ctx, tenant, bytes); err != nil {
		return nil, err
	}
	return func() { l.memory.Release(tenant, bytes) }, nil
}

// keptLogBytes is the largest log that is also kept as stored, to answer polls.
const keptLogBytes = 16 << 10

// Lines are one or more whole rows of a log.
type Lines struct {
	Text         []byte
	LastSequence int64
}

// Run is a run as of one commit. Only the holder of the family's lock may use
// State, Source, WakeAt, MayBeStale and GaveWay; anyone may read the rest.
type Run struct {
	State *machine.State
	// Source is set once a replay has needed it.
	Source *machine.Recording

	// Version counts the commits so far.
	Version      int64
	Status       machine.Status
	LastSequence int64
	// Log is the whole log as stored, if it is small.
	Log      []Lines
	logBytes int
	// WakeAt is when its timer is set for, if this host made the commit, and otherwise 0.
	WakeAt int64
	// MayBeStale says that WithUnchecked did not compare it with the store.
	MayBeStale bool
	// CommittedHere says that this host made the commit, and GaveWay that it has waited to see if another makes more.
	CommittedHere, GaveWay bool

	root int64
	// shared is set before the run first enters the cache.
	shared bool
	// read is no later than the moment that the store was known to hold the run.
	read time.Time
}

// NewRun describes a run to which lines have been added since earlier, which is
// nil for a new one. The lines are nil if they are not all at hand.
func NewRun(earlier *Run, s *machine.State, version int64, lines []byte) *Run {
	run := &Run{State: s, Version: version, Status: s.Status(), LastSequence: s.LastSequence(), root: s.Root(), read: time.Now()}
	if earlier == nil {
		earlier = &Run{Log: []Lines{}}
	}
	run.Source = earlier.Source
	if size := earlier.logBytes + len(lines); lines != nil && earlier.Log != nil && size <= keptLogBytes {
		run.Log, run.logBytes = append(slices.Clip(earlier.Log), Lines{lines, run.LastSequence}), size
	}
	return run
}
