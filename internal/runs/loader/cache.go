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
	entries *simplelru.LRU[ids.Bound, weighed]
	bytes   int
	// users counts the entries that keep each compiled workflow in memory. It is weighed once.
	users map[*workflow.Workflow]int
	// prunedAt is when this host last deleted runs.
	prunedAt time.Time
}

type weighed struct {
	run   *Run
	bytes int
}

func newCache() *cache {
	c := &cache{users: map[*workflow.Workflow]int{}}
	// The only error is for a size below one.
	c.entries, _ = simplelru.NewLRU(cacheEntries, func(_ ids.Bound, old weighed) {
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
	bytes := len(run.Log) + run.State.Bytes()
	if run.Source != nil {
		bytes += run.Source.Bytes()
	}
	return bytes
}

func (c *cache) get(id ids.Bound) *Run {
	c.mu.Lock()
	defer c.mu.Unlock()
	if entry, ok := c.entries.Get(id); ok && time.Since(entry.run.read) < cacheLife {
		return entry.run
	}
	return nil
}

func (c *cache) put(run *Run) {
	id, wf, entry := run.State.ID(), run.State.Workflow(), weighed{run, run.weight()}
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
	c.entries.Add(id, entry)
	for c.bytes += entry.bytes; c.bytes > cacheBytes && c.entries.Len() > 1; {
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
