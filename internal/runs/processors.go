package runs

import (
	"context"
	"math"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/wophost/wophost/internal/fair"
	"github.com/wophost/wophost/internal/store"
)

// processorPatience is how long a request waits for a processor before it leaves its steps to a timer.
const processorPatience = 250 * time.Millisecond

// processors keeps tenants whose runs compute a lot from crowding out the rest.
// Their commits take turns as a fair.Computation. Here they are let in, a few at a
// time, so that each holds its run's lock and its memory only briefly.
type processors struct {
	// pool admits as many of a heavy tenant's commits as can compute at once.
	pool *fair.Pool
	// controls counts the cancels, pauses and resumes that are under way.
	controls *fair.Pool
	// draining lets the commits that a shutdown waits for run without turns.
	draining atomic.Bool
	// crowd is how many of a tenant's commits may be in the machine at once. That
	// holds back a burst until the first of it has ended, and has shown what it costs.
	crowd int
	meter fair.Meter

	mu        sync.Mutex
	computing map[string]int
	// eased, if anyone waits for it, is closed when a crowd thins.
	eased chan struct{}
}

func newProcessors() *processors {
	count := runtime.GOMAXPROCS(0)
	return &processors{
		pool:     fair.NewPool(fair.Limits{Size: math.MaxInt64, PerTenant: int64(max(1, count-1))}),
		controls: fair.NewPool(fair.Limits{Size: math.MaxInt64}),
		crowd:    count + 2, computing: map[string]int{},
	}
}

// judge returns a channel if the tenant is not known to be heavy, but has a crowd in the machine. It is worth asking again once that is closed.
func (p *processors) judge(tenant string) (heavy bool, eased <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if heavy = p.meter.Heavy(tenant); heavy || p.computing[tenant] < p.crowd {
		return heavy, nil
	}
	if p.eased == nil {
		p.eased = make(chan struct{})
	}
	return false, p.eased
}

func (p *processors) enter(tenant string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.computing[tenant]++
}

func (p *processors) leave(tenant string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.eased != nil && p.computing[tenant] >= p.crowd {
		close(p.eased)
		p.eased = nil
	}
	if p.computing[tenant]--; p.computing[tenant] == 0 {
		delete(p.computing, tenant)
	}
}

// processorClaim is where a commit stands with the processors.
type processorClaim uint8

const (
	notSought processorClaim = iota
	held
	// notNeeded is for a commit that stops a run, or that will take no step.
	notNeeded
)

// compute runs the machine, or other work that grows with what a tenant has set up, and counts the time against the tenant.
func (c *commit) compute(work func() error) error {
	p := c.engine.processors
	p.enter(c.tenant)
	defer p.leave(c.tenant)
	// Work that is known to be heavy changes turns often, which is slow on a thread of its own.
	if c.processor == held {
		began := time.Now()
		defer func() { c.computed = c.computed.Plus(fair.Cost{Wall: time.Since(began), Processor: time.Since(began)}) }()
	} else {
		watch := p.meter.Start(c.tenant)
		defer func() { c.computed = c.computed.Plus(watch.Stop()) }()
	}
	return work()
}

// waitForProcessor waits for a heavy tenant's turn, or for a crowd of another's commits to thin.
func (c *commit) waitForProcessor(ctx context.Context) error {
	p := c.engine.processors
	heavy, eased := p.judge(c.tenant)
	for ; eased != nil; heavy, eased = p.judge(c.tenant) {
		select {
		case <-eased:
			c.began = time.Now()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	if !heavy {
		return nil
	}
	if err := p.pool.Acquire(ctx, c.tenant, 1); err != nil {
		return err
	}
	// The commit is admitted, and now takes turns with long work of other kinds.
	if err := c.work.AwaitTurn(ctx); err != nil {
		p.pool.Release(c.tenant, 1)
		return err
	}
	c.processor, c.began = held, time.Now()
	return nil
}

// seekProcessor waits a little for a heavy tenant's turn. If that does not come,
// the commit stores its command's facts and takes no step.
func (c *commit) seekProcessor() {
	if c.processor != notSought {
		return
	}
	if heavy, eased := c.engine.processors.judge(c.tenant); !heavy && eased == nil {
		return
	}
	ctx, cancel := context.WithTimeout(c.ctx, processorPatience)
	defer cancel()
	if c.waitForProcessor(ctx) != nil {
		c.processor, c.env.Steps = notNeeded, sliceSteps
	}
}

// Pace implements machine.Host. The wait is no part of the slice.
func (c *commit) Pace() {
	if !c.work.Due() || c.engine.processors.draining.Load() {
		return
	}
	// What holds a run's lock must not keep a cancel waiting.
	c.work.Urgent = c.isStopping() || c.engine.processors.controls.Held(c.tenant) > 0
	asked := time.Now()
	_ = c.work.Pace(context.WithoutCancel(c.ctx)) // that context never ends
	c.began = c.began.Add(time.Since(asked))
}

func (c *commit) isStopping() bool { return slices.ContainsFunc(c.runs, (*run).isHalfStopped) }

// store commits a write. While tenants compete, a large one first takes a turn at
// a processor, which is what the database spends on it. So few are ever ahead of a small one.
func (c *commit) store(w *store.Write) error {
	ctx := c.ctx
	if c.isStopping() {
		// Stopping a large family must not queue behind the rest of its tenant's writes.
		ctx = store.ForJob(ctx, "stop "+c.tenant)
	} else if w.Large() && c.engine.db.Contended() {
		if err := c.work.AwaitTurn(ctx); err != nil {
			return err
		}
		defer c.work.Rest()
	}
	return c.engine.db.Commit(ctx, w)
}

// releaseProcessor ends the computing part of a commit. It may be called again.
func (c *commit) releaseProcessor() {
	p := c.engine.processors
	p.meter.Charge(c.tenant, c.computed)
	c.work.Rest()
	if c.computed = (fair.Cost{}); c.processor == held {
		c.processor = notNeeded
		p.pool.Release(c.tenant, 1)
	}
}
