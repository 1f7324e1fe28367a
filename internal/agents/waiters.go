package agents

import (
	"sync"

	"github.com/wophost/wophost/internal/ids"
)

// Waiters counts the requests that wait for each call, so that one that gives up does not withdraw another's.
type Waiters struct {
	mu     sync.Mutex
	counts map[ids.Bound]int
}

// Add counts one more. Its result must be called once, and says whether nobody is left.
func (w *Waiters) Add(id ids.Bound) (leave func() (last bool)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.counts == nil {
		w.counts = map[ids.Bound]int{}
	}
	w.counts[id]++
	return func() bool {
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.counts[id]--; w.counts[id] > 0 {
			return false
		}
		delete(w.counts, id)
		return true
	}
}
