package runs

import (
	"context"
	"time"

	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/runs/loader"
)

// awaitLull returns a run once the host that has just overtaken this one stops
// changing it, or after 160 ms at most. lost is how long the lost try took.
//
// When votes on one gate reach two hosts, each has a queue of them. Trying again
// at once would race the other's next vote, and every lost race aborts a whole
// group commit. Letting it finish its queue loses a third as many.
func (e *Engine) awaitLull(ctx context.Context, id ids.Bound, lost time.Duration) (*loader.Run, error) {
	const maxLooks, longestPause = 16, 10 * time.Millisecond
	seen := int64(-1)
	for look := 0; ; look++ {
		stored, err := e.loader.Current(ctx, id)
		if err != nil || stored.Version == seen || look == maxLooks {
			return stored, err
		}
		seen = stored.Version
		time.Sleep(min(2*lost, longestPause))
	}
}
