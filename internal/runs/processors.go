package runs

import (
	"context"
	"runtime"
	"sync"
	"time"

	"github.com/wophost/wophost/internal/fair"
	"github.com/wophost/wophost/internal/runs/machine"
)

// A tenant is heavy while its slow commits add up to more than heavyLoad in a heavyWindow.
const (
	slowCommit  = 5 * time.Millisecond
	heavyLoad   = 100 * time.Millisecond
	heavyWindow = time.Second
	// processorPatience is how long a request waits for a processor before it leaves its steps to a timer.
	processorPatience = 250 * time.Millisecond
)

// processors keeps tenants whose runs compute a lot from crowding out the rest.
// Heavy tenants take turns at all the processors but one. Others never wait here.
type processors struct {
	pool *fair.Pool
	// crowd is how many of a tenant's commits can be in the machine at once only
	// if they are slow. That shows a burst before the first of it has ended.
	crowd int

	mu        sync.Mutex
	computing map[string]int
	// current and previous hold each tenant's slow time in the window that began at since, and in the one before.
	current, previous map[string]time.Duration
	since             time.Time
}

func newProcessors() *processors {
	count := runtime.GOMAXPROCS(0)
	return &processors{pool: fair.NewPool(fair.Limits{Size: int64(max(1, count-1))}), crowd: count + 2, computing: map[string]int{}}
}

func (p *processors) heavy(tenant string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.computing[tenant] >= p.crowd || p.current[tenant]+p.previous[tenant] > heavyLoad && time.Since(p.since) < 2*heavyWindow
}

func (p *processors) count(tenant string, by int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.computing[tenant] += by; p.computing[tenant] == 0 {
		delete(p.computing, tenant)
	}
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

// processorClaim is where a commit stands with the processors.
type processorClaim uint8

const (
	notSought processorClaim = iota
	held
	// notNeeded is for a commit that stops a run, or that will take no step.
	notNeeded
)

// compute runs the machine, and counts the time against the tenant.
func (c *commit) compute(r *run, command machine.Command) ([]machine.Intent, error) {
	p, began := c.engine.processors, time.Now()
	p.count(c.tenant, 1)
	intents, err := r.Handle(command)
	p.count(c.tenant, -1)
	c.computed += time.Since(began)
	return intents, err
}

// waitForProcessor waits for a heavy tenant's turn.
func (c *commit) waitForProcessor(ctx context.Context) error {
	if p := c.engine.processors; p.heavy(c.tenant) {
		if err := p.pool.Acquire(ctx, c.tenant, 1); err != nil {
			return err
		}
		c.processor, c.began = held, time.Now()
	}
	return nil
}

// seekProcessor waits a little for a heavy tenant's turn. If that does not come,
// the commit stores its command's facts and takes no step.
func (c *commit) seekProcessor() {
	if c.processor != notSought || !c.engine.processors.heavy(c.tenant) {
		return
	}
	ctx, cancel := context.WithTimeout(c.ctx, processorPatience)
	defer cancel()
	if c.waitForProcessor(ctx) != nil {
		c.processor, c.env.Steps = notNeeded, sliceSteps
	}
}

// releaseProcessor ends the computing part of a commit. It may be called again.
func (c *commit) releaseProcessor() {
	p := c.engine.processors
	p.charge(c.tenant, c.computed)
	if c.computed = 0; c.processor == held {
		c.processor = notNeeded
		p.pool.Release(c.tenant, 1)
	}
}
