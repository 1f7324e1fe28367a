package runs

import (
	"context"
	"sync"
	"time"
)

// One process performs this many effects at once, and no tenant gets more than its share.
const (
	hostSlots   = 1024
	tenantSlots = 256
)

// slots bounds the effects in flight, and sees them out at shutdown.
type slots struct {
	// open ends when shutdown has waited long enough.
	open  context.Context
	abort context.CancelFunc

	mu       sync.Mutex
	byTenant map[string]int
	taken    int
	draining bool
	inFlight sync.WaitGroup
}

func newSlots() *slots {
	s := &slots{byTenant: map[string]int{}}
	s.open, s.abort = context.WithCancel(context.Background())
	return s
}

func (s *slots) acquire(tenant string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.draining || s.taken >= hostSlots || s.byTenant[tenant] >= tenantSlots {
		return false
	}
	s.taken++
	s.byTenant[tenant]++
	s.inFlight.Add(1)
	return true
}

func (s *slots) release(tenant string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.taken--
	if s.byTenant[tenant]--; s.byTenant[tenant] == 0 {
		delete(s.byTenant, tenant)
	}
	s.inFlight.Done()
}

// drain refuses new effects, and cuts short those that outlast the grace.
func (s *slots) drain(grace time.Duration) {
	s.mu.Lock()
	s.draining = true
	s.mu.Unlock()
	deadline := time.AfterFunc(grace, s.abort)
	s.inFlight.Wait()
	deadline.Stop()
	s.abort()
}
