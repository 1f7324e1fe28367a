package runs

import (
	"time"

	"github.com/wophost/wophost/internal/fair"
)

// One commit works until it reaches any of these, so that no run or family can
// hold up the writer or a cancel. A timer goes on from there.
const (
	sliceSteps = 512
	sliceBytes = 512 << 10
	sliceTime  = 20 * time.Millisecond
	sliceRuns  = 96
)

// unpacedSteps is more than an ordinary commit takes, so that one never waits for a turn.
const unpacedSteps = 32

// slice is what a commit knows of its own cost.
type slice struct {
	began time.Time
	// computed is the time spent in the machine.
	computed fair.Cost
	// processor says where the commit stands with the processors for heavy work.
	processor processorClaim
	work      fair.Computation
}

// OutOfTime implements machine.Host.
func (c *commit) OutOfTime() bool { return time.Since(c.began) > sliceTime }

// SliceIsFull implements machine.Host.
func (c *commit) SliceIsFull() bool {
	if c.env.Steps >= unpacedSteps && c.engine.db.Contended() {
		c.Pace()
	}
	return c.env.Steps >= sliceSteps || c.env.Bytes >= sliceBytes || len(c.runs) >= sliceRuns || c.write.Full() || c.OutOfTime() && !c.mayOverrun()
}

// mayOverrun lets a light tenant's first few steps outlast the slice on a busy
// host, so that a short run has reached its gate when its create is answered.
func (c *commit) mayOverrun() bool {
	const fewSteps, longest = 8, 5 * sliceTime
	return c.env.Steps < fewSteps && c.processor != held && time.Since(c.began) < longest
}
