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
	// healthy is set while the last attempt to end has succeeded.
	healthy      bool
	failures     int
	failedProbes int
	nextProbe    int64

	revision int64
	paused   bool
	limiter  *rate.Limiter
}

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

// room says how many attempts of a size the tenant and the host have room for.
// An endpoint that is not known to be healthy may use only the first half of the
// tenant's share for any but its first attempt, so that hanging endpoints leave
// the other half to those that answer.
func (s *schedule) room(t *tenant, e *endpoint, size int64) int {
	slots, bytes := tenantSlots, int64(tenantBytes)
	if e.inFlight > 0 && !e.healthy {
		slots, bytes = slots/2, bytes/2
	}
	if size > smallBody && t.load.bytes > 0 && (t.load.bytes+size > bytes || s.load.bytes+size > hostBytes) {
		return 0
	}
	room := min(slots-t.load.slots, max(hostSlots-s.load.slots, guaranteeSlots-t.load.slots))
	if e.key > 0 && e.inFlight == 0 {
		return max(room, 1)
	}
	return max(room, 0)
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
	e.inFlight++
	t.busy[e.key] = e
	t.load.add(1, d.size)
	s.load.add(1, d.size)
}

// vacate frees an attempt's slot and learns from how it went.
func (s *schedule) vacate(d *delivery, v verdict, now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := d.from.tenant
	e := t.busy[d.endpoint]
	t.load.add(-1, d.size)
	s.load.add(-1, d.size)
	if e.inFlight--; e.inFlight == 0 {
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
