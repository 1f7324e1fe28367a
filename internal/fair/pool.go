// Package fair shares something scarce between tenants: slots, bytes of memory,
// connections or processors.
//
//	readers := fair.NewPool(fair.Limits{Size: 8, Headroom: true})
//	if err := readers.Acquire(ctx, tenant, 1); err != nil {
//		return err
//	}
//	defer readers.Release(tenant, 1)
//
// What is released goes to the waiting tenant that holds least, and tenants that
// hold the same take turns. One tenant's waiters are served in order of arrival.
// So a tenant with a thousand waiters delays another by one release at most.
package fair

import (
	"cmp"
	"container/list"
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// Limits say how much there is, and how much of it one tenant may have.
type Limits struct {
	Size int64
	// PerTenant is the most that one tenant may hold. Zero means Size.
	PerTenant int64
	// Headroom keeps part of the pool free for tenants that hold nothing yet: a
	// tenant may grow only while it holds at most three times what is left. One
	// busy tenant gets three quarters, and each further one leaves some too.
	// Use it where holders are slow to release.
	Headroom bool
	// Assured is how much each tenant may hold even when the pool is used up.
	Assured int64
	// SlowStart lets a tenant that was idle hold only Assured at first, and as much more
	// as it has released since. So its share doubles each round, and a burst comes in gently.
	// One that has had the pool to itself goes on where it left off.
	SlowStart bool
}

// Pool is a weighted semaphore that is fair between tenants. It is safe for concurrent use.
//
// An amount larger than one tenant may hold counts as the most that it may, so
// an oversized job runs alone instead of never.
type Pool struct {
	limits  Limits
	largest int64

	mu       sync.Mutex
	used     int64
	waiters  int
	accounts map[string]*account
	// resting is the account that left the pool empty.
	resting *account
	// turns lists the accounts that have waiters, the longest unserved first.
	turns list.List
	// waitingTenants is their number, for a reader without the lock.
	waitingTenants atomic.Int64
}

// account is a tenant that holds something or waits.
type account struct {
	tenant         string
	held, released int64
	waiters        list.List
	turn           *list.Element
}

type waiter struct {
	amount  int64
	granted func()
	// place is nil once the waiter is granted or withdrawn.
	place *list.Element
}

// NewPool returns a pool of which nothing is held.
func NewPool(limits Limits) *Pool {
	if limits.PerTenant == 0 {
		limits.PerTenant = limits.Size
	}
	largest := min(limits.Size, limits.PerTenant)
	if limits.Headroom {
		largest = min(largest, limits.Size-limits.Size/4)
	}
	return &Pool{limits: limits, largest: max(largest, limits.Assured), accounts: map[string]*account{}}
}

// TryAcquire takes amount if it is free now and no waiter has a better claim to it.
func (p *Pool) TryAcquire(tenant string, amount int64) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	a := p.account(tenant)
	taken := p.tryTake(a, min(amount, p.largest))
	p.dropIfIdle(a)
	return taken
}

// Acquire waits for amount. If ctx ends first, it returns ctx's error and holds nothing.
func (p *Pool) Acquire(ctx context.Context, tenant string, amount int64) error {
	if p.TryAcquire(tenant, amount) {
		return nil
	}
	granted := make(chan struct{})
	withdraw := p.AcquireFunc(tenant, amount, func() { close(granted) })
	select {
	case <-granted:
		return nil
	case <-ctx.Done():
		if !withdraw() {
			p.Release(tenant, amount)
		}
		return ctx.Err()
	}
}

// AcquireWithin is Acquire that gives up after patience, and then returns late.
func (p *Pool) AcquireWithin(ctx context.Context, tenant string, amount int64, patience time.Duration, late error) error {
	if p.TryAcquire(tenant, amount) {
		return nil
	}
	waiting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if p.Acquire(waiting, tenant, amount) != nil {
		return cmp.Or(ctx.Err(), late)
	}
	return nil
}

// AcquireFunc waits for amount without a goroutine, and calls granted once it is
// held. The call comes from AcquireFunc itself or from another's Release, so it
// must not block. withdraw gives up the wait; it returns false if it came too
// late, and then amount is held.
func (p *Pool) AcquireFunc(tenant string, amount int64, granted func()) (withdraw func() bool) {
	w := &waiter{amount: min(amount, p.largest), granted: granted}
	p.mu.Lock()
	a := p.account(tenant)
	w.place = a.waiters.PushBack(w)
	p.waiters++
	if a.turn == nil {
		a.turn = p.turns.PushBack(a)
		p.waitingTenants.Add(1)
	}
	p.grantAndUnlock()
	return func() bool {
		p.mu.Lock()
		defer p.grantAndUnlock()
		if w.place == nil {
			return false
		}
		p.dequeue(a, w)
		p.dropIfIdle(a)
		return true
	}
}

// Release gives back what was acquired, and serves the waiters that now fit.
func (p *Pool) Release(tenant string, amount int64) {
	p.mu.Lock()
	defer p.grantAndUnlock()
	a := p.account(tenant)
	// Many small acquisitions may be released as one, and an oversized one counted as less.
	if amount > p.largest {
		amount = min(amount, a.held)
	}
	if amount > a.held {
		panic("fair: a tenant released more than it holds")
	}
	a.held, a.released = a.held-amount, a.released+amount
	p.used -= amount
	if a.turn != nil {
		p.turns.MoveToBack(a.turn)
	}
	p.dropIfIdle(a)
}

// Room is about how much more the tenant could take now, for a caller that sizes a
// batch before it acquires. It allows for neither waiters nor Headroom.
func (p *Pool) Room(tenant string) int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	var held int64
	if a := p.accounts[tenant]; a != nil {
		held = a.held
	}
	return max(min(p.limits.Size-p.used, p.limits.PerTenant-held), p.limits.Assured-held, 0)
}

// Held is how much the tenant holds.
func (p *Pool) Held(tenant string) int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	if a := p.accounts[tenant]; a != nil {
		return a.held
	}
	return 0
}

// Usage is how much all tenants hold, and how many acquisitions wait.
func (p *Pool) Usage() (used int64, waiters int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.used, p.waiters
}

// Waiting names the tenants that wait, the longest unserved first.
func (p *Pool) Waiting() (tenants []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for turn := p.turns.Front(); turn != nil; turn = turn.Next() {
		tenants = append(tenants, turn.Value.(*account).tenant)
	}
	return tenants
}

func (p *Pool) account(tenant string) *account {
	a := p.accounts[tenant]
	if a == nil {
		if a = p.resting; a == nil || a.tenant != tenant {
			a = &account{tenant: tenant}
		}
		p.accounts[tenant], p.resting = a, nil
	}
	return a
}

func (p *Pool) dropIfIdle(a *account) {
	if a.held == 0 && a.turn == nil {
		if delete(p.accounts, a.tenant); len(p.accounts) == 0 {
			p.resting = a
		}
	}
}

func (p *Pool) tryTake(a *account, amount int64) bool {
	if a.turn != nil {
		return false
	}
	if !p.assured(a, amount) {
		if !p.withinShare(a, amount) || p.used+amount > p.limits.Size {
			return false
		}
		if next := p.nextInTurn(); next != nil && next.held <= a.held {
			return false
		}
	}
	a.held += amount
	p.used += amount
	return true
}

func (p *Pool) assured(a *account, amount int64) bool { return a.held+amount <= p.limits.Assured }

// withinShare reports whether the tenant's own limits let it have amount more.
func (p *Pool) withinShare(a *account, amount int64) bool {
	switch held := a.held + amount; {
	case a.held == 0:
		return true
	case held > p.limits.PerTenant, p.limits.SlowStart && held > p.limits.Assured+a.released:
		return false
	default:
		return !p.limits.Headroom || held <= 3*(p.limits.Size-p.used-amount)
	}
}

// nextInTurn returns the account to serve next, or nil. Those held back by their
// own share are passed over. The one returned may still have to wait for room,
// and then the rest wait behind it, or small amounts would starve a large one.
func (p *Pool) nextInTurn() (next *account) {
	for turn := p.turns.Front(); turn != nil; turn = turn.Next() {
		a := turn.Value.(*account)
		amount := a.first().amount
		if p.assured(a, amount) {
			return a
		}
		if (next == nil || a.held < next.held) && p.withinShare(a, amount) {
			next = a
		}
		if next != nil && next.held == 0 && p.limits.Assured == 0 {
			break
		}
	}
	return next
}

func (a *account) first() *waiter { return a.waiters.Front().Value.(*waiter) }

func (p *Pool) dequeue(a *account, w *waiter) {
	a.waiters.Remove(w.place)
	w.place = nil
	p.waiters--
	if a.waiters.Len() == 0 {
		p.turns.Remove(a.turn)
		a.turn = nil
		p.waitingTenants.Add(-1)
	}
}

// grantAndUnlock serves every waiter that can be, and tells them outside the lock.
func (p *Pool) grantAndUnlock() {
	var served []*waiter
	for a := p.nextInTurn(); a != nil; a = p.nextInTurn() {
		w := a.first()
		if !p.assured(a, w.amount) && p.used+w.amount > p.limits.Size {
			break
		}
		a.held += w.amount
		p.used += w.amount
		p.turns.MoveToBack(a.turn)
		p.dequeue(a, w)
		served = append(served, w)
	}
	p.mu.Unlock()
	for _, w := range served {
		w.granted()
	}
}
