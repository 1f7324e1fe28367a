package query

import (
	"context"
	"time"

	"github.com/wophost/wophost/internal/fair"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/runs/loader"
	"github.com/wophost/wophost/internal/store"
)

// Follower reads one run's log as it grows. It belongs to one goroutine.
type Follower struct {
	// StopWaiting, once closed, ends every wait as if its time had passed. It may be nil.
	StopWaiting <-chan struct{}

	reader *Reader
	id     ids.Bound
	watch  *store.Watch
	// idle is what the last read found, if that was no event and no signal has come since.
	idle *Log
	// pageRows follows the size of the log's rows, and isLarge says that the last page was full.
	pageRows int
	isLarge  bool
	// endPage gives back the last page's room.
	endPage context.CancelFunc

	// folded is for AppendSnapshot, and room is the memory that its state may take.
	folded *loader.Cursor
	room   fair.Hold
}

// Follow returns a follower, which must be closed.
func (q *Reader) Follow(id ids.Bound) *Follower {
	return &Follower{reader: q, id: id, pageRows: firstPageRows, room: q.snapshots.Hold(id.Tenant, smallFold)}
}

// Close ends the follower.
func (f *Follower) Close() {
	f.dropPage()
	f.room.Release()
	if f.watch != nil {
		f.watch.Close()
	}
}

// Next returns the next page after a sequence. It has no events only if the run
// has ended or wait has passed.
func (f *Follower) Next(ctx context.Context, after int64, wait time.Duration) (Log, error) {
	deadline := time.Now().Add(wait)
	// A read from the start never waits, and most others do. On SQLite, reading twice costs less than a watch.
	if f.watch == nil && after >= 0 && wait > 0 && f.reader.db.Shared() {
		f.watch = f.reader.db.WatchFor(f.id.Tenant, f.id.Opaque)
	}
	for {
		left := time.Until(deadline)
		if f.idle == nil || after < f.idle.LastSequence || left <= 0 {
			f.idle = nil
			log, err := f.readPage(ctx, after)
			if err != nil || len(log.Events) > 0 || log.Status.Terminal() || left <= 0 {
				return log, err
			}
			if f.watch == nil {
				f.watch = f.reader.db.WatchFor(f.id.Tenant, f.id.Opaque)
				continue
			}
			f.idle = new(log)
		}
		if signalled, err := f.awaitSignal(ctx, f.idle.LastSequence, left); !signalled {
			return *f.idle, err
		}
		f.idle = nil
	}
}

// firstPageRows is enough for most logs, and few enough for one whose rows are megabytes.
const firstPageRows = 16

// readPage keeps room for a large page until the next is read, or for snapshotLife.
func (f *Follower) readPage(ctx context.Context, after int64) (Log, error) {
	f.dropPage()
	held := f.reader.pages.Hold(f.id.Tenant, smallPage)
	for {
		log, err := f.readInTurn(ctx, after)
		if err != nil {
			held.Release()
			return log, err
		}
		needed := int64(log.Bytes())
		if held.Try(needed) {
			if !held.IsEmpty() {
				ctx, f.endPage = context.WithCancel(ctx)
				releaseAfterUse(ctx, held)
			}
			return log, nil
		}
		// The page is let go for the wait, and read again.
		if err := awaitRoom(ctx, &held, needed); err != nil {
			return Log{}, err
		}
	}
}

func (f *Follower) dropPage() {
	if f.endPage != nil {
		f.endPage()
	}
}

// readInTurn reads a large log in its tenant's turn at a processor.
func (f *Follower) readInTurn(ctx context.Context, after int64) (Log, error) {
	if f.isLarge {
		work := fair.Computation{Tenant: f.id.Tenant}
		if err := work.AwaitTurn(ctx); err != nil {
			return Log{}, err
		}
		defer work.Rest()
	}
	p := page{rowLimit: f.pageRows}
	log, err := f.reader.readPage(ctx, f.id, after, streamPageBytes, &p)
	if f.isLarge = p.bytes >= streamPageBytes; f.isLarge {
		f.pageRows = p.rows
	} else if p.rows == f.pageRows {
		f.pageRows = min(4*p.rows, streamPageBytes/typicalRowBytes)
	}
	return log, err
}

// awaitSignal waits for word that the run has changed since a sequence, for no longer than wait.
func (f *Follower) awaitSignal(ctx context.Context, seen int64, wait time.Duration) (signalled bool, err error) {
	f.watch.Expect(`SELECT id, last_sequence FROM runs WHERE id IN {keys}($1){/keys}`, f.id.Key(), seen)
	select {
	case <-ctx.Done():
		return false, ctx.Err()
	case <-f.watch.C:
		return true, nil
	case <-time.After(wait):
		return false, nil
	case <-f.StopWaiting:
		return false, nil
	}
}

// AppendSnapshot appends the JSON of the run as it stood at an event that Next has returned.
// The sequence must not fall from one call to the next.
func (f *Follower) AppendSnapshot(ctx context.Context, out []byte, sequence int64) ([]byte, error) {
	if f.folded == nil {
		f.folded = f.reader.loader.Open(f.id)
	}
	defer func() { f.folded.Rest() }()
	for f.folded.State == nil || f.folded.State.LastSequence() < sequence {
		more, err := f.fold(ctx)
		if err == nil && !more {
			// The log had ended when it was last fetched, and has grown since, unless the run was pruned.
			if more, err = f.fold(ctx); err == nil && !more {
				err = loader.NotFound()
			}
		}
		if err == nil && !f.room.Fits(f.folded.Bytes()) {
			err = f.growRoom(ctx)
		}
		if err != nil {
			return nil, err
		}
	}
	return f.folded.State.AppendSnapshot(out)
}

// fold applies one fact. A follower that has no room yet may fetch a large page for it, so few of those do at once.
func (f *Follower) fold(ctx context.Context) (more bool, err error) {
	if f.room.IsEmpty() {
		if err := f.reader.unweighed.Acquire(ctx, f.id.Tenant, 1); err != nil {
			return false, err
		}
		defer f.reader.unweighed.Release(f.id.Tenant, 1)
	}
	return f.folded.Fold(ctx, nil)
}

// IsInTheWay reports whether others wait for the memory that AppendSnapshot keeps until Close.
func (f *Follower) IsInTheWay() bool { return f.room.IsWanted() }

// growRoom waits for room with nothing in memory, and then the fold starts again.
// The room grows by a factor, so all the folds together cost little more than the last.
func (f *Follower) growRoom(ctx context.Context) error {
	needed := 2 * f.folded.Bytes()
	f.folded.Close()
	f.folded = f.reader.loader.Open(f.id)
	return awaitRoom(ctx, &f.room, needed)
}
