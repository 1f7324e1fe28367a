package tenants

import (
	"context"
	"sync"
	"time"
)

// sampler repeats a measurement when it is asked for, and never so often that
// measuring becomes a load itself.
type sampler[T any] struct {
	lifetime context.Context
	measure  func(context.Context) (T, error)
	// After a measurement, the next waits restFactor times as long as it took.
	restFactor time.Duration
	// freshFor is the least time for which a value is good enough.
	freshFor time.Duration

	mu                 sync.Mutex
	value              T
	restUntil, staleAt time.Time
	// began is when the latest measurement did, and cost how long the last whole one took.
	began      time.Time
	cost       time.Duration
	isSampling bool
	// next is closed at the end of the measurement that has been asked for and not begun.
	next chan struct{}
}

// latest never waits. If the value is stale, a measurement follows in the background.
// A value is recent until that measurement has had time to end, and for grace after that.
func (s *sampler[T]) latest(grace time.Duration) (value T, isRecent bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	staleFor := time.Since(s.staleAt)
	if staleFor >= 0 && !s.isSampling {
		s.request()
	}
	return s.value, staleFor < s.cost+grace
}

// await returns a value that was measured after the call, or the latest if that would take longer than patience.
func (s *sampler[T]) await(ctx context.Context, patience time.Duration) T {
	s.mu.Lock()
	expected := max(time.Until(s.restUntil), 0) + s.cost
	if s.began.After(s.restUntil) {
		// The one under way may be the first, or slower than the last.
		expected = max(expected, time.Since(s.began))
	}
	measured, isSoon := s.request(), expected < patience
	s.mu.Unlock()
	if isSoon {
		select {
		case <-measured:
		case <-time.After(patience):
		case <-ctx.Done():
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.value
}

func (s *sampler[T]) request() <-chan struct{} {
	if s.next == nil {
		s.next = make(chan struct{})
	}
	if !s.isSampling {
		s.isSampling = true
		go s.sample()
	}
	return s.next
}

func (s *sampler[T]) sample() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.next != nil {
		rest := time.Until(s.restUntil)
		s.mu.Unlock()
		select {
		case <-time.After(rest):
		case <-s.lifetime.Done():
		}
		s.mu.Lock()
		measured := s.next
		s.next, s.began = nil, time.Now()
		s.mu.Unlock()

		value, err := s.measure(s.lifetime)

		s.mu.Lock()
		took := time.Since(s.began)
		rest = took * s.restFactor
		if err == nil {
			s.value, s.cost = value, took
		} else {
			// The last value stands. The requests that need the database report its failure.
			rest = s.freshFor
		}
		s.restUntil, s.staleAt = time.Now().Add(rest), time.Now().Add(max(rest, s.freshFor))
		close(measured)
	}
	s.isSampling = false
}
