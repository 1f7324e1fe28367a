package fair

import (
	"context"
	"math"
	"sync"
	"time"
)

const (
	// smallJob is about what a request, a timer or a delivery takes of a processor, with its part in the database.
	smallJob = 500 * time.Microsecond
	// However many tenants compute, each may start a small job this often, and freeBurst of them at once.
	longestGap = 4 * time.Millisecond
	freeBurst  = 24
)

// Throttle slows a tenant that starts small jobs by the thousand, while several
// others wait for their turn at a processor. Each job is too short to take turns,
// but together they would fill the processor that is kept free for quiet tenants.
// At any other time it costs one atomic read. The zero value is ready to use.
type Throttle struct {
	mu sync.Mutex
	// line lets one job of each tenant wait for the clock, so that the rest need not once the host is free.
	line *Pool
	// paidAt is when each tenant's jobs so far would have started, at one for each gap.
	paidAt  map[string]time.Time
	sweptAt time.Time
}

// gap gives a tenant's small jobs about as much time as each computing tenant has, and less on a host that is behind.
func gap() time.Duration {
	rivals := Processors.waitingTenants.Load() - 1
	if rivals < 1 {
		return 0
	}
	return min((time.Duration(rivals)*smallJob+time.Duration(lateness.Load()))/time.Duration(Processors.limits.Size), longestGap)
}

// Wait returns once the tenant may start a job. It fails only if ctx ends meanwhile.
func (t *Throttle) Wait(ctx context.Context, tenant string) error {
	if gap() == 0 {
		return nil
	}
	t.mu.Lock()
	if t.line == nil {
		t.line = NewPool(Limits{Size: math.MaxInt64, PerTenant: 1})
	}
	t.mu.Unlock()
	if err := t.line.Acquire(ctx, tenant, 1); err != nil {
		return err
	}
	defer t.line.Release(tenant, 1)
	wait := t.charge(tenant, gap(), time.Now())
	if wait <= 0 {
		return nil
	}
	select {
	case <-time.After(wait):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// charge counts a job, and says how long it must wait.
func (t *Throttle) charge(tenant string, gap time.Duration, now time.Time) time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	// No debt is worth more than a fraction of this.
	if now.Sub(t.sweptAt) > 10*time.Second {
		t.paidAt, t.sweptAt = map[string]time.Time{}, now
	}
	owed := min(max(t.paidAt[tenant].Sub(now), 0), (freeBurst+1)*gap) + gap
	t.paidAt[tenant] = now.Add(owed)
	return owed - freeBurst*gap
}

// Counts reports whether any of the tenant's recent jobs was counted against it.
func (t *Throttle) Counts(tenant string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return !t.paidAt[tenant].IsZero()
}
