package runs

import (
	"container/heap"
	"sync"

	"github.com/wophost/wophost/internal/fair"
	"github.com/wophost/wophost/internal/ids"
)

// waking holds the claimed runs of each family that a worker is waking. A family
// commits one change at a time, so more workers would only wait for its lock.
type waking struct {
	throttle fair.Throttle

	mu     sync.Mutex
	byRoot map[int64]*claimedRuns
}

// claimedRuns gives out runs in the order of their keys, which puts ancestors, and so their cancels, first.
type claimedRuns struct {
	// order may also hold runs that are no longer pending.
	order   oldestFirst
	pending map[ids.Bound]bool
}

type oldestFirst []ids.Bound

func (h oldestFirst) Len() int           { return len(h) }
func (h oldestFirst) Less(i, j int) bool { return h[i].Opaque < h[j].Opaque }
func (h oldestFirst) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *oldestFirst) Push(id any)       { *h = append(*h, id.(ids.Bound)) }

func (h *oldestFirst) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}

// add reports whether the family had no worker, which the caller then is.
func (w *waking) add(root int64, runs ...ids.Bound) (first bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.byRoot == nil {
		w.byRoot = map[int64]*claimedRuns{}
	}
	family, hasWorker := w.byRoot[root]
	if !hasWorker {
		family = &claimedRuns{pending: map[ids.Bound]bool{}}
		w.byRoot[root] = family
	}
	for _, id := range runs {
		if !family.pending[id] {
			family.pending[id] = true
			heap.Push(&family.order, id)
		}
	}
	return !hasWorker
}

// drop forgets a run that has ended before its turn, as thousands do in a cancel.
func (w *waking) drop(root int64, id ids.Bound) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if family := w.byRoot[root]; family != nil {
		delete(family.pending, id)
	}
}

// take returns the next runs to wake. When it returns none, the worker must stop.
func (w *waking) take(root int64, limit int) (runs []ids.Bound) {
	w.mu.Lock()
	defer w.mu.Unlock()
	family := w.byRoot[root]
	for len(runs) < limit && len(family.pending) > 0 {
		if id := heap.Pop(&family.order).(ids.Bound); family.pending[id] {
			delete(family.pending, id)
			runs = append(runs, id)
		}
	}
	if len(runs) == 0 {
		delete(w.byRoot, root)
	}
	return runs
}
