package loader

import (
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/workflow"
)

// The cache saves folding a busy run's log for every command. Nothing depends on it.
const (
	cacheEntries = 1024
	cacheBytes   = 32 << 20
	// cacheLife bounds how long a run that another host has pruned can still be read.
	cacheLife = time.Minute
)

type cache struct {
	mu      sync.Mutex
	entries *simplelru.LRU[ids.Bound, *entry]
	bytes   int
	// users counts the entries that keep each compiled workflow in memory. It is weighed once.
	users map[*workflow.Workflow]int
	// prunedAt is when this host last deleted runs.
	prunedAt time.Time
}

type entry struct {
	run   *Run
	bytes int
	// committing says that a later version is on its way to the store. replaced,
	// if anyone waits for that, is closed when the entry leaves the cache.
	committing bool
	replaced   chan struct{}
}

func newCache() *cache {
	c := &cache{users: map[*workflow.Workflow]int{}}
	// The only error is for a size below one.
	c.entries, _ = simplelru.NewLRU(cacheEntries, func(_ ids.Bound, old *entry) {
		if old.replaced != nil {
			close(old.replaced)
		}
		c.bytes -= old.bytes
		wf := old.run.State.Workflow()
		if c.users[wf]--; c.users[wf] == 0 {
			delete(c.users, wf)
			c.bytes -= wf.Weight
		}
	})
	return c
}

func (run *Run) weight() int {
	bytes := run.logBytes + run.State.Bytes()
	if run.Source != nil {
		bytes += run.Source.Bytes()
	}
	return bytes
}

func (c *cache) get(id ids.Bound) *Run {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e, ok := c.entries.Get(id); ok && time.Since(e.run.read) < cacheLife {
		return e.run
	}
	return nil
}

// getSettled is get for a reader without the family's lock. While the run is
// being committed it returns no run, but a channel that says when to ask again.
func (c *cache) getSettled(id ids.Bound) (*Run, <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e, ok := c.entries.Get(id)
	switch {
	case !ok || time.Since(e.run.read) >= cacheLife:
		return nil, nil
	case !e.committing:
		return e.run, nil
	case e.replaced == nil:
		e.replaced = make(chan struct{})
	}
	return nil, e.replaced
}

func (c *cache) markCommitting(id ids.Bound) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e, ok := c.entries.Peek(id); ok {
		e.committing = true
	}
}

func (c *cache) put(run *Run) {
	id, wf, e := run.State.ID(), run.State.Workflow(), &entry{run: run, bytes: run.weight()}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.entries.Remove(id)
	// A read that overlapped pruning must not bring a deleted run back.
	if run.Status.Terminal() && !run.read.After(c.prunedAt) {
		return
	}
	if !run.shared {
		run.shared = true
	}
	if c.users[wf]++; c.users[wf] == 1 {
		c.bytes += wf.Weight
	}
	c.entries.Add(id, e)
	for c.bytes += e.bytes; c.bytes > cacheBytes && c.entries.Len() > 1; {
		c.entries.RemoveOldest()
	}
}

func (c *cache) drop(id ids.Bound) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.entries.Remove(id)
}

func (c *cache) pruned(runs []ids.Bound) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.prunedAt = time.Now()
	for _, id := range runs {
		c.entries.Remove(id)
	}
}
