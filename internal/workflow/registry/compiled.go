package registry

import (
	"math"
	"runtime"
	"sync"
	"weak"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/wophost/wophost/internal/workflow"
)

// compiledCache keeps compiled definitions by key, up to a weight in bytes.
type compiledCache struct {
	mu           sync.Mutex
	kept         *simplelru.LRU[int64, *workflow.Workflow]
	bytes, limit int
	// alive also finds what was evicted while a run still holds it, so that there is never a second copy.
	alive map[int64]weak.Pointer[workflow.Workflow]
}

func newCompiledCache(limit int) *compiledCache {
	c := &compiledCache{limit: limit, alive: map[int64]weak.Pointer[workflow.Workflow]{}}
	// The only error is for a size below one.
	c.kept, _ = simplelru.NewLRU(math.MaxInt, func(_ int64, old *workflow.Workflow) { c.bytes -= old.Weight })
	return c
}

func (c *compiledCache) get(key int64) *workflow.Workflow {
	c.mu.Lock()
	defer c.mu.Unlock()
	if wf, ok := c.kept.Get(key); ok {
		return wf
	}
	return c.alive[key].Value()
}

// add keeps the newest whatever it weighs.
func (c *compiledCache) add(key int64, wf *workflow.Workflow) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if known := c.alive[key].Value(); known != nil {
		wf = known
	} else {
		c.alive[key] = weak.Make(wf)
		runtime.AddCleanup(wf, c.collected, key)
	}
	c.kept.Remove(key)
	c.kept.Add(key, wf)
	for c.bytes += wf.Weight; c.bytes > c.limit && c.kept.Len() > 1; {
		c.kept.RemoveOldest()
	}
}

func (c *compiledCache) collected(key int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.alive[key].Value() == nil {
		delete(c.alive, key)
	}
}

func (c *compiledCache) forget(key int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.kept.Remove(key)
}
