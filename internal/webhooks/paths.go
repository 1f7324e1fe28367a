package webhooks

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/wophost/wophost/internal/fair"
	"github.com/wophost/wophost/internal/outbox"
)

// slowAnswer is how long a path may go without a quick answer before its backlog gives way.
const slowAnswer = time.Second

// paths shares an origin's slots between its callback paths, so that one that
// hangs leaves some for the rest. The first may have three quarters of them.
type paths struct {
	mu sync.Mutex
	// origins holds those that have an attempt, by tenant and origin.
	origins map[[2]string]*busyOrigin
}

type busyOrigin struct {
	slots *fair.Pool
	paths map[string]*busyPath
}

type busyPath struct {
	attempts int
	// quickAt is when it last answered quickly, and took how long its last attempt was.
	quickAt time.Time
	took    time.Duration
	// putOffTo is when the last callback that gave way is to come back.
	putOffTo time.Time
}

// inTurn calls send once the URL's path has a slot. If the path is slow and has
// its share, the callback is put off instead, to free the origin's slot that it holds.
func (p *paths) inTurn(ctx context.Context, tenant, url string, send func() outbox.Outcome) outbox.Outcome {
	key := [2]string{tenant, originOf(url)}
	name, _, _ := strings.Cut(url, "?")
	origin, path, patience := p.enter(key, name)
	defer p.leave(key, name)
	if !origin.slots.TryAcquire(name, 1) {
		waiting, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		if origin.slots.Acquire(waiting, name, 1) != nil {
			return outbox.Outcome{Verdict: outbox.Postponed, RetryAfter: p.putOff(path, origin.slots.Held(name))}
		}
	}
	defer origin.slots.Release(name, 1)
	began := time.Now()
	sent := send()
	p.mu.Lock()
	defer p.mu.Unlock()
	if path.took = time.Since(began); path.took < slowAnswer {
		path.quickAt = time.Now()
	}
	return sent
}

func (p *paths) enter(key [2]string, name string) (_ *busyOrigin, _ *busyPath, patience time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	origin := p.origins[key]
	if origin == nil {
		origin = &busyOrigin{slots: fair.NewPool(fair.Limits{Size: outbox.EndpointSlots, Headroom: true}), paths: map[string]*busyPath{}}
		p.origins[key] = origin
	}
	path := origin.paths[name]
	if path == nil {
		path = &busyPath{quickAt: time.Now()}
		origin.paths[name] = path
	}
	path.attempts++
	return origin, path, slowAnswer - time.Since(path.quickAt)
}

func (p *paths) leave(key [2]string, name string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	origin := p.origins[key]
	if origin.paths[name].attempts--; origin.paths[name].attempts == 0 {
		delete(origin.paths, name)
	}
	if len(origin.paths) == 0 {
		delete(p.origins, key)
	}
}

// putOff spreads a backlog out at the rate that the path takes it, so that it is not read again and again.
func (p *paths) putOff(path *busyPath, slots int64) time.Duration {
	const longest = 5 * time.Minute
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	wait := min(max(path.putOffTo.Sub(now), slowAnswer)+max(path.took, slowAnswer)/time.Duration(max(slots, 1)), longest)
	path.putOffTo = now.Add(wait)
	return wait
}
