package query

import (
	"context"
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

var errNoRoom = &fault.Error{Code: fault.Unavailable, Message: "too many large runs are being read at once; try again", RetryAfter: time.Second}

// room is what one reader holds of the memory for snapshots.
type room struct {
	pool   *fair.Pool
	tenant string
	bytes  int64
}

func (r *room) fits(bytes int64) bool { return bytes <= max(r.bytes, smallSnapshot) }

// await lets go of what is held before it waits, so that two readers never wait for each other.
func (r *room) await(ctx context.Context, bytes int64) error {
	r.release()
	if err := r.pool.AcquireWithin(ctx, r.tenant, min(bytes, snapshotRoom), roomPatience, errNoRoom); err != nil {
		return err
	}
	r.bytes = bytes
	return nil
}

func (r *room) release() {
	if r.bytes > 0 {
		r.pool.Release(r.tenant, min(r.bytes, snapshotRoom))
		r.bytes = 0
	}
}

// snapshot returns a run as it stands. A large one keeps its room until ctx ends, as a request's does, or for snapshotLife.
func (q *Reader) snapshot(ctx context.Context, id ids.Bound) (snapshot machine.Snapshot, err error) {
	held := room{pool: q.snapshots, tenant: id.Tenant}
	for {
		var needed int64
		err := q.loader.With(ctx, id, func(run *loader.Run) error {
			if needed = run.State.SnapshotBytes(); held.fits(needed) {
				snapshot = run.State.Snapshot()
			}
			return nil
		})
		switch {
		case err != nil:
			held.release()
			return snapshot, err
		case held.fits(needed):
			if held.bytes > 0 {
				releaseAfterUse(ctx, held)
			}
			return snapshot, nil
		}
		// The wait is outside the run's lock, so the run may grow meanwhile.
		if err := held.await(ctx, needed+needed/4); err != nil {
			return snapshot, err
		}
	}
}

// HoldRoom waits for room for an answer of that size, as a large snapshot does, and keeps it for as long.
func (q *Reader) HoldRoom(ctx context.Context, tenant string, bytes int64) error {
	held := room{pool: q.snapshots, tenant: tenant}
	if held.fits(bytes) {
		return nil
	}
	err := held.await(ctx, bytes)
	if err == nil {
		releaseAfterUse(ctx, held)
	}
	return err
}

func releaseAfterUse(ctx context.Context, held room) {
	inUse, cancel := context.WithTimeout(ctx, snapshotLife)
	context.AfterFunc(inUse, func() {
		cancel()
		held.release()
	})
}
