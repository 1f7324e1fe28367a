package httpapi

import "sync"

// shares divides something scarce among parties. None may hold more than three
// times what is left, so one alone gets three quarters, and however many are
// greedy there is still some for the next.
type shares struct {
	size int64
	// assured is how much a party may hold whatever is left.
	assured int64

	mu    sync.Mutex
	total int64
	held  map[string]int64
}

func newShares(size, assured int64) *shares {
	return &shares{size: size, assured: assured, held: map[string]int64{}}
}

func (s *shares) take(party string, amount int64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	held, left := s.held[party]+amount, s.size-s.total-amount
	if held > max(s.assured, 3*left) {
		return false
	}
	s.held[party] = held
	s.total += amount
	return true
}

func (s *shares) giveBack(party string, amount int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.total -= amount
	if s.held[party] -= amount; s.held[party] == 0 {
		delete(s.held, party)
	}
}
