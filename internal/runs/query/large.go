package query

import (
	"context"
	"math"
	"time"

	"github.com/wophost/wophost/internal/fair"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/runs/loader"
	"github.com/wophost/wophost/internal/runs/machine"
)

// A run's variables can be tens of megabytes, and each snapshot is a copy that is
// copied again as it is encoded. So large ones wait for room.
const (
	// Snapshots up to smallSnapshot are bounded well enough by the number of requests.
	smallSnapshot = 512 << 10
	// A stream's or a poll's page up to smallPage is too.
	smallPage = 64 << 10
	// A stream keeps its state for much longer than a request does.
	smallFold = 16 << 10
	// snapshotRoom is one tenant's, and half of the host's. A larger snapshot counts as this much.
	snapshotRoom = 32 << 20
	// Each tenant may have this much whatever others hold.
	assuredSnapshots = 4 << 20
	// snapshotLife is long enough to encode one. The API's budget for slow readers counts it from then on.
	snapshotLife = 2 * time.Second
	roomPatience = 10 * time.Second
)

func newSnapshotRoom() *fair.Pool {
	return fair.NewPool(fair.Limits{Size: 2 * snapshotRoom, PerTenant: snapshotRoom, Assured: assuredSnapshots})
}

func newUnweighedFolds() *fair.Pool {
	return fair.NewPool(fair.Limits{Size: math.MaxInt64, PerTenant: 8})
}

var errNoRoom = &fault.Error{Code: fault.Unavailable, Message: "too many large runs are being read at once; try again", RetryAfter: time.Second}

func awaitRoom(ctx context.Context, held *fair.Hold, bytes int64) error {
	return held.AwaitWithin(ctx, bytes, roomPatience, errNoRoom)
}

// snapshot returns a run as it stands. A large one keeps its room until ctx ends, as a request's does, or for snapshotLife.
func (q *Reader) snapshot(ctx context.Context, id ids.Bound) (snapshot machine.Snapshot, err error) {
	held := q.snapshots.Hold(id.Tenant, smallSnapshot)
	for {
		var needed int64
		err := q.loader.With(ctx, id, func(run *loader.Run) error {
			if needed = run.State.SnapshotBytes(); held.Fits(needed) {
				snapshot = run.State.Snapshot()
			}
			return nil
		})
		switch {
		case err != nil:
			held.Release()
			return snapshot, err
		case held.Fits(needed):
			if !held.IsEmpty() {
				releaseAfterUse(ctx, held)
			}
			return snapshot, nil
		}
		// The wait is outside the run's lock, so the run may grow meanwhile.
		if err := awaitRoom(ctx, &held, needed+needed/4); err != nil {
			return snapshot, err
		}
	}
}

// HoldRoom waits for room for an answer of that size, as a large snapshot does, and keeps it for as long.
func (q *Reader) HoldRoom(ctx context.Context, tenant string, bytes int64) error {
	held := q.snapshots.Hold(tenant, smallSnapshot)
	if held.Fits(bytes) {
		return nil
	}
	err := awaitRoom(ctx, &held, bytes)
	if err == nil {
		releaseAfterUse(ctx, held)
	}
	return err
}

func releaseAfterUse(ctx context.Context, held fair.Hold) {
	inUse, cancel := context.WithTimeout(ctx, snapshotLife)
	context.AfterFunc(inUse, func() {
		cancel()
		held.Release()
	})
}
