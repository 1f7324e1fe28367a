package outbox

import (
	"time"

	"golang.org/x/time/rate"
)

// What one host has in flight at most. The package's doc says how these work together.
const (
	EndpointSlots = 64
	TenantSlots   = 256
	hostSlots     = 2048
	assuredSlots  = 8

	// Bodies up to SmallBody are bounded well enough by the slots.
	SmallBody   = 16 << 10
	TenantBytes = 16 << 20
	hostBytes   = 64 << 20
)

// load counts attempts in flight, and the bytes of the large ones.
type load struct {
	slots int
	bytes int64
}

func (l *load) add(attempts int, size int64) {
	l.slots += attempts
	if size > SmallBody {
		l.bytes += int64(attempts) * size
	}
}

// alwaysAdmits is true of a small body, and of the first large one however large it is.
func (l *load) alwaysAdmits(size int64) bool { return size <= SmallBody || l.bytes == 0 }

type endpointKey struct {
	tenant string
	key    int64
}

// endpoint is a subscription, or one origin of a tenant's notices.
type endpoint struct {
	endpointRef
	slots    int
	inFlight int
	// usingReserved is set while an attempt has the slot that is reserved for a subscription.
	usingReserved bool
	lastSucceeded bool
	breaker       breaker

	revision int64
	paused   bool
	limiter  *rate.Limiter
}

func (e *endpoint) isSubscription() bool { return e.channel == Webhook }

// follow takes on a subscription's settings. Any change closes the breaker, since
// it may have mended the endpoint. The queue of one that is gone only needs emptying.
func (e *endpoint) follow(sub Subscription) {
	if e.revision == sub.Revision {
		return
	}
	e.revision, e.paused, e.limiter, e.breaker = sub.Revision, sub.Held != "", nil, breaker{}
	if sub.RateLimit > 0 {
		// A burst of a twentieth of a second keeps a high rate from needing a read for each attempt.
		e.limiter = rate.NewLimiter(rate.Limit(sub.RateLimit), max(1, int(sub.RateLimit/20)))
	}
}

// pace says how many more attempts the endpoint may get now. If that is none
// until a known time, it gives the time too.
func (e *endpoint) pace(now time.Time) (allowed int, resumes int64) {
	allowed = e.slots
	switch {
	case e.paused:
		return 0, never
	case e.breaker.open() && now.UnixMilli() < e.breaker.nextProbe:
		return 0, e.breaker.nextProbe
	case e.breaker.open():
		allowed = 1
	}
	allowed = max(allowed-e.inFlight, 0)
	if e.limiter == nil {
		return allowed, 0
	}
	tokens := e.limiter.TokensAt(now)
	if tokens < 1 {
		return 0, now.UnixMilli() + 1 + int64((1-tokens)/float64(e.limiter.Limit())*1000)
	}
	return min(allowed, int(tokens)), 0
}

// ceiling is how much of its tenant's allowance may be in use when the endpoint
// starts an attempt. It is lowest for those that may be hanging, so that they leave
// room for endpoints that answer, and both leave room for a notice to a new origin.
func (e *endpoint) ceiling(allowance int) int {
	switch {
	case !e.isSubscription() && e.inFlight == 0:
		return allowance
	case e.lastSucceeded:
		return allowance * 3 / 4
	}
	return allowance / 2
}

// room says how many attempts of a size the tenant and the host have room for.
func (s *schedule) room(t *tenant, e *endpoint, size int64) int {
	room := s.sharedRoom(t, e, size)
	if s.reservedFits(t, e, size) {
		room++
	}
	return room
}

func (s *schedule) sharedRoom(t *tenant, e *endpoint, size int64) int {
	if !s.bytesFit(t, &t.shared, size, e.ceiling(TenantBytes)) {
		return 0
	}
	return max(min(e.ceiling(TenantSlots)-t.shared.slots, int(s.slots.Room(t.name))), 0)
}

func (s *schedule) reservedFits(t *tenant, e *endpoint, size int64) bool {
	return e.isSubscription() && !e.usingReserved && s.bytesFit(t, &t.reserved, size, TenantBytes)
}

func (s *schedule) bytesFit(t *tenant, l *load, size int64, limit int) bool {
	return l.alwaysAdmits(size) || l.bytes+size <= int64(limit) && size <= s.bytes.Room(t.name)
}

func (s *schedule) endpoint(t *tenant, ref endpointRef) *endpoint {
	if e := t.busy[ref.key]; e != nil {
		return e
	}
	e, known := s.idle.Get(endpointKey{t.name, ref.key})
	if !known {
		e = &endpoint{endpointRef: ref, slots: EndpointSlots}
		if channel := s.channels[ref.channel]; channel != nil {
			e.slots = channel.Slots()
		}
		s.idle.Add(endpointKey{t.name, ref.key}, e)
	}
	return e
}

// occupy gives an attempt a slot and room for its body, if there are both.
func (s *schedule) occupy(t *tenant, e *endpoint, d *delivery, now time.Time) bool {
	d.reserved = s.reservedFits(t, e, d.size)
	if !d.reserved && (s.sharedRoom(t, e, d.size) == 0 || !s.slots.TryAcquire(t.name, 1)) {
		return false
	}
	// A large body goes without the host's bytes only if it is the one that a tenant may always have.
	d.holdsBytes = d.size > SmallBody && s.bytes.TryAcquire(t.name, d.size)
	if e.limiter != nil {
		e.limiter.AllowN(now, 1)
	}
	d.isProbe = e.breaker.open()
	t.busy[e.key] = e
	s.count(t, e, d, 1)
	return true
}

// count adds an attempt that starts, or with -1 takes away one that ends.
func (s *schedule) count(t *tenant, e *endpoint, d *delivery, attempts int) {
	e.inFlight += attempts
	s.running += attempts
	if d.reserved {
		e.usingReserved = attempts > 0
		t.reserved.add(attempts, d.size)
	} else {
		t.shared.add(attempts, d.size)
	}
}

// vacate frees an attempt's slot and learns from how it went.
func (s *schedule) vacate(d *delivery, v Verdict, now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := d.from.tenant
	e := t.busy[d.endpoint.key]
	if !d.reserved {
		s.slots.Release(t.name, 1)
	}
	if d.holdsBytes {
		s.bytes.Release(t.name, d.size)
	}
	if s.count(t, e, d, -1); e.inFlight == 0 {
		delete(t.busy, e.key)
		s.idle.Add(endpointKey{t.name, e.key}, e)
	}
	switch {
	case v == Accepted:
		e.lastSucceeded, e.breaker = true, breaker{}
	case v == Unreachable, v == Failed && e.isSubscription():
		e.lastSucceeded = false
		e.breaker.fail(d.isProbe, s.retry, now)
	case v == Failed:
		// The origin is up, and the fault may be with this one address.
		e.lastSucceeded, e.breaker = false, breaker{}
	}
	nudge(s.wake)
}

// known returns what is remembered of an endpoint, or nil.
func (s *schedule) known(tenantName string, key int64) *endpoint {
	if t := s.tenants[tenantName]; t != nil && t.busy[key] != nil {
		return t.busy[key]
	}
	e, _ := s.idle.Peek(endpointKey{tenantName, key})
	return e
}

func (s *schedule) inFlight() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.running
}
