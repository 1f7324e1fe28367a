package query

import (
	"context"
	"time"

	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/runs/loader"
	"github.com/wophost/wophost/internal/runs/machine"
)

// AwaitRest returns once the run is at rest, or wait has passed. It subscribes to the
// run before it looks, so a caller who expects no wait asks Standing first.
func (q *Reader) AwaitRest(ctx context.Context, id ids.Bound, wait time.Duration) (machine.Standing, error) {
	deadline := time.Now().Add(wait)
	f := q.Follow(id)
	defer f.Close()
	f.watch = q.db.WatchFor(id.Tenant, id.Opaque)
	for signalled := true; ; {
		// A lone host made the change that it signals, so its cache has that, unless WakeMissed sent the signal.
		standing, err := q.Standing(ctx, id, signalled && q.db.SeemsAlone() && !f.watch.Missed())
		left := time.Until(deadline)
		if err != nil || standing.AtRest || left <= 0 {
			return standing, err
		}
		if signalled, err = f.awaitSignal(ctx, standing.LastSequence, left); err != nil {
			return standing, err
		}
	}
}

// Standing says where a run stands now. A caller that has just changed or read the run
// may trust the cache, which spares a read of the store.
func (q *Reader) Standing(ctx context.Context, id ids.Bound, trustCache bool) (standing machine.Standing, err error) {
	with := q.loader.With
	if trustCache {
		with = q.loader.WithUnchecked
	}
	err = with(ctx, id, func(run *loader.Run) error {
		standing = run.State.Standing()
		return nil
	})
	return standing, err
}
