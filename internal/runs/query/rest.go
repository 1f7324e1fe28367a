package query

import (
	"context"
	"time"

	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/runs/loader"
	"github.com/wophost/wophost/internal/runs/machine"
)

// AwaitRest returns once the run is at rest, or wait has passed. A caller that has
// just committed a change to the run says so, which spares a read of the store.
func (q *Reader) AwaitRest(ctx context.Context, id ids.Bound, wait time.Duration, justChanged bool) (machine.Standing, error) {
	deadline := time.Now().Add(wait)
	standing, err := q.standing(ctx, id, justChanged)
	if err != nil || standing.AtRest || wait <= 0 {
		return standing, err
	}
	f := q.Follow(id)
	defer f.Close()
	f.watch = q.db.Watch(id.Opaque)
	for signalled := true; ; {
		// A lone host made the change that it signals, so its cache has that, unless WakeMissed sent the signal.
		standing, err = q.standing(ctx, id, signalled && q.db.SeemsAlone() && !f.missed.Swap(false))
		left := time.Until(deadline)
		if err != nil || standing.AtRest || left <= 0 {
			return standing, err
		}
		if signalled, err = f.awaitSignal(ctx, standing.LastSequence, left); err != nil {
			return standing, err
		}
	}
}

func (q *Reader) standing(ctx context.Context, id ids.Bound, trustCache bool) (standing machine.Standing, err error) {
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
