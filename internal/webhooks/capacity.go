package webhooks

import (
	"time"

	"golang.org/x/time/rate"
)

// What one host has in flight at most. Each subscription has one slot besides,
// and a tenant's first few slots do not wait for the host's.
const (
	endpointSlots  = 64
	mailSlots      = 4
	tenantSlots    = 256
	hostSlots      = 2048
	guaranteeSlots = 8

	// Bodies up to smallBody are bounded well enough by the slots.
	smallBody   = 16 << 10
	tenantBytes = 16 << 20
	hostBytes   = 64 << 20
)

// load counts attempts in flight, and the bytes of the large ones.
type load struct {
	slots int
	bytes int64
}

func (l *load) add(attempts int, size int64) {
	l.slots += attempts
	if size > smallBody {
		l.bytes += int64(attempts) * size
	}
}

type endpointKey struct {
	tenant string
	key    int64
}

// endpoint is a subscription, one origin of a tenant's notices, or the mail server.
type endpoint struct {
	key      int64
	inFlight int
	// ownSlotTaken is set while an attempt has the slot that a subscription keeps to itself.
	ownSlotTaken bool
	// healthy is set while the last attempt to end has succeeded.
	healthy      bool
	failures     int
	failedProbes int
	nextProbe    int64

	revision int64
	paused   bool
	limiter  *rate.Limiter
}

func (e *endpoint) isSubscription() bool { return e.key > 0 }

func (e *endpoint) probing() bool { return e.failures >= failuresToProbe }

func (e *endpoint) forgive() { e.failures, e.failedProbes, e.nextProbe = 0, 0, 0 }

// follow takes on a subscription's settings. Any change is a fresh start, since
// it may have mended the endpoint. A nil one is gone, and its queue only needs emptying.
func (e *endpoint) follow(sub *subscription) {
	if sub == nil {
		sub = &subscription{}
	}
	if e.revision == sub.revision {
		return
	}
	e.forgive()
	e.revision, e.paused, e.limiter = sub.revision, sub.Paused, nil
	if sub.problem == nil && sub.RateLimit > 0 {
		// A burst of a twentieth of a second keeps a high rate from needing a read for each attempt.
		e.limiter = rate.NewLimiter(rate.Limit(sub.RateLimit), max(1, int(sub.RateLimit/20)))
	}
}

// pace says how many more attempts the endpoint may get now. If that is none
// until a known time, it gives the time too.
func (e *endpoint) pace(now time.Time) (allowed int, resumes int64) {
	allowed = endpointSlots
	switch {
	case e.paused:
		return 0, never
	case e.probing() && now.UnixMilli() < e.nextProbe:
		return 0, e.nextProbe
	case e.probing():
		allowed = 1
	case e.key == mailEndpoint:
		allowed = mailSlots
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

// share is how many quarters of its tenant's slots and bytes may be in use when
// an endpoint takes more. Hanging endpoints thus leave room for those that answer,
// and those that have only just begun to hang leave room for a notice to a new origin.
func (e *endpoint) share() int {
	switch {
	case !e.isSubscription() && e.inFlight == 0:
		return 4
	case e.healthy:
		return 3
	}
	return 2
}

// room says how many attempts of a size the tenant and the host have room for.
func (s *schedule) room(t *tenant, e *endpoint, size int64) (room int) {
	if s.fits(t.shared, size, int64(e.share())*tenantBytes/4) {
		hostRoom := max(hostSlots-s.load.slots, guaranteeSlots-t.shared.slots)
		room = max(min(e.share()*tenantSlots/4-t.shared.slots, hostRoom), 0)
	}
	if s.ownSlotFits(t, e, size) {
		room++
	}
	return room
}

func (s *schedule) ownSlotFits(t *tenant, e *endpoint, size int64) bool {
	return e.isSubscription() && !e.ownSlotTaken && s.fits(t.own, size, tenantBytes)
}

// fits lets one large body through however large it is.
func (s *schedule) fits(l load, size, limit int64) bool {
	return size <= smallBody || l.bytes == 0 || l.bytes+size <= limit && s.load.bytes+size <= hostBytes
}

func (s *schedule) endpoint(t *tenant, key int64) *endpoint {
	if e := t.busy[key]; e != nil {
		return e
	}
	e, known := s.idle.Get(endpointKey{t.name, key})
	if !known {
		e = &endpoint{key: key}
		s.idle.Add(endpointKey{t.name, key}, e)
	}
	return e
}

func (s *schedule) occupy(t *tenant, e *endpoint, d *delivery, now time.Time) {
	if e.limiter != nil {
		e.limiter.AllowN(now, 1)
	}
	d.isProbe = e.probing()
	d.hasOwnSlot = s.ownSlotFits(t, e, d.size)
	t.busy[e.key] = e
	s.count(t, e, d, 1)
}

// count adds an attempt that starts, or with -1 takes away one that ends.
func (s *schedule) count(t *tenant, e *endpoint, d *delivery, attempts int) {
	e.inFlight += attempts
	s.load.add(attempts, d.size)
	if d.hasOwnSlot {
		e.ownSlotTaken = attempts > 0
		t.own.add(attempts, d.size)
	} else {
		t.shared.add(attempts, d.size)
	}
}

// vacate frees an attempt's slot and learns from how it went.
func (s *schedule) vacate(d *delivery, v verdict, now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := d.from.tenant
	e := t.busy[d.endpoint]
	if s.count(t, e, d, -1); e.inFlight == 0 {
		delete(t.busy, e.key)
		s.idle.Add(endpointKey{t.name, e.key}, e)
	}
	switch v {
	case accepted:
		e.healthy = true
		e.forgive()
	case failed:
		e.healthy = false
		e.failures++
		if d.isProbe {
			e.failedProbes++
		}
		e.nextProbe = now.Add(s.retry.probeGap(e.failedProbes)).UnixMilli()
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

func (s *schedule) failures(sub *subscription) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	if e := s.known(sub.id.Tenant, sub.key); e != nil && e.revision == sub.revision {
		return e.failures
	}
	return 0
}

// forgive ends the probing of an endpoint that is known or said to be mended.
func (s *schedule) forgive(tenantName string, key int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if e := s.known(tenantName, key); e != nil {
		e.forgive()
	}
	s.expect(tenantName, key, 0)
}

func (s *schedule) inFlight() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.load.slots
}
