package runs

import (
	"context"
	"time"

	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/store"
)

// lookEvery is how often a follower reads unprompted, in case a host died between its commit and its signal.
const lookEvery = 5 * time.Second

// Follower reads one run's log as it grows. It belongs to one goroutine.
type Follower struct {
	engine *Engine
	id     ids.Bound
	watch  *store.Watch

	// For Snapshot: the fold so far, and the records that it has read but not reached.
	folded  *state
	ahead   []record
	version int64
}

// Follow returns a follower, which must be closed.
func (e *Engine) Follow(id ids.Bound) *Follower {
	return &Follower{engine: e, id: id}
}

// Close ends the follower.
func (f *Follower) Close() {
	if f.watch != nil {
		f.watch.Close()
	}
}

// Next returns the next page after a sequence. It has no events only if the run
// has ended or wait has passed.
func (f *Follower) Next(ctx context.Context, after int64, wait time.Duration) (Log, error) {
	deadline := time.Now().Add(wait)
	// A read from the start never waits, and most others do.
	if f.watch == nil && after >= 0 && wait > 0 {
		f.watch = f.engine.db.Watch(f.id.Opaque)
	}
	for {
		log, err := f.engine.readPage(ctx, f.id, after, streamPageBytes)
		left := time.Until(deadline)
		if err != nil || len(log.Events) > 0 || log.Status.Terminal() || left <= 0 {
			return log, err
		}
		if f.engine.db.Shared() {
			left = min(left, lookEvery)
		}
		select {
		case <-ctx.Done():
			return log, ctx.Err()
		case <-f.watch.C:
		case <-time.After(left):
			if !f.engine.db.Shared() {
				return log, nil
			}
		}
	}
}

// Snapshot returns the run as it stood at an event that Next has returned.
// The sequence must not fall from one call to the next.
func (f *Follower) Snapshot(ctx context.Context, sequence int64) (_ Snapshot, err error) {
	for f.folded == nil || f.folded.lastSequence < sequence {
		if len(f.ahead) == 0 {
			if err := f.readAhead(ctx); err != nil {
				return Snapshot{}, err
			}
		}
		if f.folded, err = f.engine.foldOne(ctx, f.id, f.folded, f.ahead[0], nil); err != nil {
			return Snapshot{}, err
		}
		if f.ahead = f.ahead[1:]; len(f.ahead) == 0 {
			f.ahead = nil
		}
	}
	return f.folded.snapshot(), nil
}

func (f *Follower) readAhead(ctx context.Context) error {
	sequence := int64(-1)
	if f.folded != nil {
		sequence = f.folded.lastSequence
	}
	lines, version, err := f.engine.readLog(ctx, f.id, sequence, f.version, streamPageBytes)
	if err != nil {
		return err
	}
	if len(lines) == 0 {
		// The run was pruned while it was being followed.
		return notFound()
	}
	f.version = version
	f.ahead, err = parseRecords(lines)
	return err
}
