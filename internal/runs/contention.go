package runs

import (
	"context"
	"time"

	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/runs/loader"
	"github.com/wophost/wophost/internal/runs/machine"
)

// When votes on one gate reach two hosts, each has a queue of them. If both went
// ahead they would race for every vote, and each lost race aborts a whole group
// commit. So the host that changed the run last works off its queue, and then tells
// the other. This only saves work: it is the run's version that keeps them apart.

func lullTopic(id ids.Bound) string { return "lull:" + id.Opaque }

func (e *Engine) hasPeers() bool { return e.db.Shared() && !e.db.SeemsAlone() }

// shouldGiveWay reports whether votes are queued here for a run that another host changed last.
// A child does not count, as its queue may be its siblings'.
func (e *Engine) shouldGiveWay(run *loader.Run) bool {
	return !run.CommittedHere && !run.GaveWay && run.Status == machine.WaitingApproval &&
		run.State.Header().Parent == nil && e.loader.Awaited(run)
}

// awaitLull returns a run once other hosts have stopped changing it, or after 160 ms at most. It has at least the version given.
func (e *Engine) awaitLull(ctx context.Context, id ids.Bound, version int64) (*loader.Run, error) {
	// The first is long enough for a commit. A host that makes more will say when it is done.
	const firstPause, laterPause, maxLooks = 4 * time.Millisecond, 10 * time.Millisecond, 16
	lull := e.db.Watch(lullTopic(id))
	defer lull.Close()
	for look, pause := 1, firstPause; ; look, pause = look+1, laterPause {
		told := false
		select {
		case <-lull.C:
			told = true
		case <-time.After(pause):
		}
		run, err := e.loader.Current(ctx, id)
		if err != nil {
			return nil, err
		}
		if told || run.Version <= version || look == maxLooks {
			run.GaveWay = true
			return run, nil
		}
		version = run.Version
	}
}

// announceLull tells other hosts if a commit has ended a queue of them. Only one
// that followed closely on another takes its run unchecked.
func (c *commit) announceLull() {
	if e, run := c.engine, c.unchecked; run != nil && e.hasPeers() && run.Status == machine.WaitingApproval && !run.State.Ended() && !e.loader.Awaited(run) {
		e.db.Signal(lullTopic(run.State.ID()))
	}
}
