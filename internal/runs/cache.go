package runs

import (
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/wophost/wophost/internal/ids"
)

// The cache saves folding a busy run's log for every command. Nothing depends on it.
const (
	cacheEntries = 1024
	cacheBytes   = 24 << 20
	// cacheLife bounds how long a run that another host has pruned can still be read.
	cacheLife = time.Minute
	// keptLogBytes is the largest log that is also kept as stored, to answer polls.
	keptLogBytes = 16 << 10
)

// entry is a run as of one commit. Only the holder of the family's lock may
// use state and source; anyone may read the rest.
type entry struct {
	state  *state
	source *recording

	root         int64
	status       Status
	lastSequence int64
	log          []byte
	size         int
	// made is no later than the moment that the store was known to hold the run.
	made time.Time
}

func newEntry(s *state, log []byte, source *recording) *entry {
	if len(log) > keptLogBytes {
		log = nil
	}
	const bytesPerNode = 256
	size := len(log) + len(s.nodes)*bytesPerNode + s.logBytes
	if source != nil {
		size += source.bytes
	}
	return &entry{
		state: s, source: source, root: s.root(), status: s.status(), lastSequence: s.lastSequence,
		log: log, size: size, made: time.Now(),
	}
}

type cache struct {
	mu      sync.Mutex
	entries *simplelru.LRU[ids.Bound, *entry]
	bytes   int
	// prunedAt is when this host last deleted runs.
	prunedAt time.Time
}

func newCache() *cache {
	c := &cache{}
	// The only error is for a size below one.
	c.entries, _ = simplelru.NewLRU(cacheEntries, func(_ ids.Bound, old *entry) { c.bytes -= old.size })
	return c
}

func (c *cache) get(id ids.Bound) *entry {
	c.mu.Lock()
	defer c.mu.Unlock()
	if held, ok := c.entries.Get(id); ok && time.Since(held.made) < cacheLife && held.made.After(c.prunedAt) {
		return held
	}
	return nil
}

func (c *cache) put(fresh *entry) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.entries.Remove(fresh.state.id)
	c.entries.Add(fresh.state.id, fresh)
	for c.bytes += fresh.size; c.bytes > cacheBytes && c.entries.Len() > 1; {
		c.entries.RemoveOldest()
	}
}

func (c *cache) drop(id ids.Bound) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.entries.Remove(id)
}

// pruned forgets every entry, even one whose read began before now and that is put later.
func (c *cache) pruned() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.prunedAt = time.Now()
}
