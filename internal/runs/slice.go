package runs

import (
	"runtime"
	"sync"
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

// slice is what a commit knows of its own cost.
type slice struct {
	began time.Time
	// computed is the time spent in the machine.
	computed time.Duration
	// hasProcessor says that the commit holds one of the processors for heavy work.
	hasProcessor bool
}

// OutOfTime implements machine.Host.
func (c *commit) OutOfTime() bool { return time.Since(c.began) > sliceTime }

// SliceIsFull implements machine.Host.
func (c *commit) SliceIsFull() bool {
	return c.env.Steps >= sliceSteps || c.env.Bytes >= sliceBytes || len(c.runs) >= sliceRuns || c.write.Full() || c.OutOfTime()
}

// A tenant is heavy while its slow commits add up to more than heavyLoad in a heavyWindow.
const (
	slowCommit  = 5 * time.Millisecond
	heavyLoad   = 100 * time.Millisecond
	heavyWindow = time.Second
)

// processors keeps tenants whose runs compute a lot from crowding out the rest.
// Heavy tenants take turns at all the processors but one. Others never wait here.
type processors struct {
	pool *fair.Pool

	mu sync.RWMutex
	// current and previous hold each tenant's slow time in the window that began at since, and in the one before.
	current, previous map[string]time.Duration
	since             time.Time
}

func newProcessors() *processors {
	return &processors{pool: fair.NewPool(fair.Limits{Size: int64(max(1, runtime.GOMAXPROCS(0)-1))})}
}

func (p *processors) heavy(tenant string) bool {
	p.mu.RLock()
	defer p.mu.RUnlock()
	return p.current[tenant]+p.previous[tenant] > heavyLoad && time.Since(p.since) < 2*heavyWindow
}

func (p *processors) charge(tenant string, took time.Duration) {
	if took < slowCommit {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if age := time.Since(p.since); age > heavyWindow {
		if p.previous = nil; age < 2*heavyWindow {
			p.previous = p.current
		}
		p.current, p.since = map[string]time.Duration{}, time.Now()
	}
	p.current[tenant] += took
}

// waitForProcessor waits for a heavy tenant's turn, and starts the slice.
func (c *commit) waitForProcessor() error {
	if p := c.engine.processors; p.heavy(c.tenant) {
		if err := p.pool.Acquire(c.ctx, c.tenant, 1); err != nil {
			return err
		}
		c.hasProcessor = true
	}
	c.begin()
	return nil
}

// releaseProcessor ends the computing part of a commit. It may be called again.
func (c *commit) releaseProcessor() {
	p := c.engine.processors
	p.charge(c.tenant, c.computed)
	if c.computed = 0; c.hasProcessor {
		c.hasProcessor = false
		p.pool.Release(c.tenant, 1)
	}
}
