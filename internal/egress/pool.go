package egress

import (
	"container/list"
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"time"
)

const (
	maxIdle = 256
	// Many servers close an idle connection after 5 s. A request that crossed
	// that close would cost an attempt, so we close first.
	idleTimeout = 4 * time.Second
)

// route is what a connection may be reused for: the same name, verified for
// the same scheme and port, at the same address.
type route struct {
	origin origin
	addr   netip.Addr
}

type conn struct {
	*http.ClientConn
	route     route
	idleSince time.Time
	place     *list.Element
}

// pool keeps idle connections. When it is full, the longest idle one goes.
type pool struct {
	mu      sync.Mutex
	byRoute map[route][]*conn // oldest first
	byAge   list.List         // oldest first
	sweeper *time.Timer       // pending while anything is idle
}

// take gives the most recently used live connection of a route, or nil.
func (p *pool) take(r route) *conn {
	for {
		p.mu.Lock()
		if len(p.byRoute[r]) == 0 {
			p.mu.Unlock()
			return nil
		}
		c := p.remove(r, len(p.byRoute[r])-1)
		p.mu.Unlock()
		// An idle connection is unavailable only once it has closed. Asking
		// waits for a close in progress, hence not under the lock.
		if c.Available() > 0 {
			return c
		}
	}
}

// put keeps a connection if its exchange ended cleanly, and closes it otherwise.
func (p *pool) put(c *conn) {
	if c.Available() == 0 {
		c.Close()
		return
	}
	p.mu.Lock()
	if p.byRoute == nil {
		p.byRoute = map[route][]*conn{}
	}
	c.idleSince, c.place = time.Now(), p.byAge.PushBack(c)
	p.byRoute[c.route] = append(p.byRoute[c.route], c)
	if p.sweeper == nil {
		p.sweeper = time.AfterFunc(idleTimeout, p.sweep)
	}
	full := p.byAge.Len() > maxIdle
	p.mu.Unlock()
	if full {
		p.closeOldestWhile(func(*conn) bool { return p.byAge.Len() > maxIdle })
	}
}

func (p *pool) sweep() {
	p.closeOldestWhile(func(c *conn) bool { return time.Since(c.idleSince) >= idleTimeout })
	p.mu.Lock()
	defer p.mu.Unlock()
	if oldest := p.byAge.Front(); oldest != nil {
		p.sweeper.Reset(idleTimeout - time.Since(oldest.Value.(*conn).idleSince))
	} else {
		p.sweeper = nil
	}
}

func (p *pool) closeIdle() { p.closeOldestWhile(func(*conn) bool { return true }) }

// closeOldestWhile calls unwanted with the lock held.
func (p *pool) closeOldestWhile(unwanted func(*conn) bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for e := p.byAge.Front(); e != nil && unwanted(e.Value.(*conn)); e = p.byAge.Front() {
		// Closing writes a TLS alert, which a hostile receiver can stall.
		go p.remove(e.Value.(*conn).route, 0).Close()
	}
}

func (p *pool) remove(r route, i int) *conn {
	idle := p.byRoute[r]
	c := idle[i]
	p.byAge.Remove(c.place)
	if len(idle) == 1 {
		delete(p.byRoute, r)
	} else {
		p.byRoute[r] = slices.Delete(idle, i, i+1)
	}
	return c
}
