package outbox

import "time"

// FailuresToProbe is how many failures in a row open an endpoint's circuit breaker.
const FailuresToProbe = 20

// breaker slows the attempts at an endpoint that keeps failing. The zero value is closed.
type breaker struct {
	failures     int
	failingSince int64
	failedProbes int
	nextProbe    int64
}

func (b *breaker) open() bool { return b.failures >= FailuresToProbe }

func (b *breaker) fail(wasProbe bool, retry retryPolicy, now time.Time) {
	if b.failures++; b.failures == 1 {
		b.failingSince = now.UnixMilli()
	}
	if wasProbe {
		b.failedProbes++
	}
	b.nextProbe = now.Add(retry.probeGap(b.failedProbes)).UnixMilli()
}

// closeBreaker ends the probing of an endpoint that is known or said to be mended.
func (s *schedule) closeBreaker(tenantName string, ref endpointRef) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if e := s.known(tenantName, ref.key); e != nil {
		e.breaker = breaker{}
	}
	s.expect(tenantName, ref, 0)
	s.expect(tenantName, ref.homeQueue(), 0)
}

// failingSince is when an endpoint began the failures that have opened its breaker,
// or never. A breaker from before a subscription's latest change does not count.
func (s *schedule) failingSince(tenantName string, key, revision int64) int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	if e := s.known(tenantName, key); e != nil && e.revision == revision && e.breaker.open() {
		return e.breaker.failingSince
	}
	return never
}
