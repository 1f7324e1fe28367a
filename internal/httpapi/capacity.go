package httpapi

import (
	"fmt"
	"io"
	"math"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/time/rate"

	"github.com/wophost/wophost/internal/fair"
	"github.com/wophost/wophost/internal/fault"
)

// Defaults that are well above real use.
const (
	DefaultRateLimit   = 20_000
	DefaultMaxInFlight = 15_000
)

const (
	retryAfterOverload = time.Second
	// Bodies up to smallBodyBytes are bounded by the number of requests alone,
	// so clients that send large ones slowly cannot crowd them out.
	smallBodyBytes  = 16 << 10
	largeBodyBudget = 128 << 20
	// A client that needs longer than slowAfter to take a response is slow.
	slowAfter        = time.Second
	slowReaderBudget = 128 << 20
	// A tenant may always have this many requests open, so one key can reach a small --max-in-flight.
	assuredRequests = 64
	// A credential that is forgotten gets a full bucket, so this only bounds memory.
	credentialsTracked = 10_000
)

// capacity refuses the requests that the host, one tenant or one credential has no room for.
type capacity struct {
	maxInFlight int64
	inFlight    atomic.Int64
	perSecond   float64
	buckets     *lru.Cache[string, *rate.Limiter]

	// requests counts open requests; the other two count bytes.
	requests, bodies, slowReaders *fair.Pool
	turns                         *fair.Pool
	throttle                      fair.Throttle
	// hooks divides the share that hooks have of the requests between the tenants that they name.
	// hookBodies does the same for their share of the bodies.
	hooks, hookBodies *fair.Pool
}

func newCapacity(maxInFlight int, perSecond float64) (*capacity, error) {
	buckets, err := lru.New[string, *rate.Limiter](credentialsTracked)
	return &capacity{
		maxInFlight: int64(maxInFlight), perSecond: perSecond, buckets: buckets, turns: newTurns(),
		requests:    fair.NewPool(fair.Limits{Size: int64(maxInFlight), Headroom: true, Assured: assuredRequests}),
		hooks:       fair.NewPool(fair.Limits{Size: int64(max(maxInFlight/2, assuredRequests)), Headroom: true}),
		hookBodies:  fair.NewPool(fair.Limits{Size: largeBodyBudget / 2, Headroom: true}),
		bodies:      fair.NewPool(fair.Limits{Size: largeBodyBudget, Headroom: true}),
		slowReaders: fair.NewPool(fair.Limits{Size: slowReaderBudget, Headroom: true}),
	}, err
}

// enter must be followed by leave, whatever it returns.
func (l *capacity) enter() error {
	if l.inFlight.Add(1) > l.maxInFlight {
		return overloaded(fmt.Sprintf("its limit of %d open requests", l.maxInFlight))
	}
	return nil
}

var errOverShare = &fault.Error{
	Code: fault.RateLimited, RetryAfter: retryAfterOverload,
	Message: "too many requests and streams are open at once, and the rest of the host's room is kept for others; try again",
}

// enterShare counts an authorised call against its tenant's share. Calls without a
// tenant share by operation, so that a flood of one leaves the others served.
func (l *capacity) enterShare(c *call) error {
	account := c.tenant
	if account == "" {
		return l.enterWithoutTenant(c)
	}
	share := account
	if !l.requests.TryAcquire(share, c.weight()) {
		// A tenant whose streams fill its share must still be able to end their runs.
		if share += " stop"; !stopsRuns[c.op.id] || l.requests.Held(share) >= assuredRequests || !l.requests.TryAcquire(share, 1) {
			return errOverShare
		}
	}
	c.account, c.share = account, share
	return nil
}

// weight is how many ordinary requests would take as much memory and time.
func (c *call) weight() int64 {
	if c.op.id == "postMCP" {
		return 4
	}
	return 1
}

func (l *capacity) enterWithoutTenant(c *call) error {
	account := "/" + c.op.id // no tenant's name has a slash
	seat, fits := l.requests.TrySeat(account)
	if !fits {
		return errOverShare
	}
	c.account, c.seat = account, seat
	if c.op == pages {
		// The console moves the seat to the visitor's tenant, once it knows that.
		c.request = c.request.WithContext(fair.WithSeat(c.request.Context(), seat))
	} else if named := c.echo.Param("tenant"); named != "" {
		// Anyone can name a tenant, so that gains nothing beyond the operation's share.
		if !l.hooks.TryAcquire(named, 1) {
			return errOverShare
		}
		c.hookOf = named
	}
	return nil
}

func (l *capacity) leave(c *call) {
	if c.seat != nil {
		c.seat.Release()
	} else if c.account != "" {
		l.requests.Release(c.share, c.weight())
	}
	if c.hookOf != "" {
		l.hooks.Release(c.hookOf, 1)
	}
	if c.reserved > 0 {
		l.bodies.Release(c.bodyAccount, c.reserved)
		if c.hookOf != "" {
			l.hookBodies.Release(c.hookOf, c.reserved)
		}
	}
	l.inFlight.Add(-1)
}

var errNoRoomForBody = overloaded("its limit of memory for large request bodies")

// meteredBody reserves memory for a large body as it arrives.
type meteredBody struct {
	io.ReadCloser
	call    *call
	size    int64
	unpaced int
}

func (b *meteredBody) Read(into []byte) (int, error) {
	n, err := b.ReadCloser.Read(into)
	if b.size += int64(n); b.size > smallBodyBytes && !b.call.server.capacity.reserveBody(b.call, int64(n)) {
		return 0, errNoRoomForBody
	}
	// Many large bodies that arrive together would otherwise take every processor.
	if b.unpaced += n; b.unpaced >= 2*pacedBodyBytes && err == nil && b.call.server.DB.Contended() {
		b.unpaced, err = 0, fair.Reserve(b.call.ctx, b.call.account, time.Millisecond)
	}
	return n, err
}

func (l *capacity) reserveBody(c *call, bytes int64) bool {
	if c.reserved == 0 {
		if c.bodyAccount = c.account; c.seat != nil {
			c.bodyAccount = c.seat.Account()
		}
	}
	if !l.bodies.TryAcquire(c.bodyAccount, bytes) {
		return false
	}
	if c.hookOf != "" && !l.hookBodies.TryAcquire(c.hookOf, bytes) {
		l.bodies.Release(c.bodyAccount, bytes)
		return false
	}
	c.reserved += bytes
	return true
}

// watchReader gives a client slowAfter to take a response of size bytes. It then
// reserves the memory that the response holds, or cuts the client off if there is none.
func (l *capacity) watchReader(c *call, size int64) (stop func()) {
	reserved := make(chan bool, 1)
	timer := time.AfterFunc(slowAfter, func() {
		fits := l.slowReaders.TryAcquire(c.account, size)
		if !fits {
			c.isCutOff.Store(true)
			c.setWriteDeadline(time.Now())
		}
		reserved <- fits
	})
	return func() {
		if !timer.Stop() && <-reserved {
			l.slowReaders.Release(c.account, size)
		}
	}
}

func overloaded(limit string) error {
	return &fault.Error{Code: fault.Unavailable, Message: "the host is at " + limit + "; try again", RetryAfter: retryAfterOverload}
}

// charge counts a request against a credential, which may spend a second's worth at once.
func (l *capacity) charge(credential string) error {
	if l.perSecond == 0 {
		return nil
	}
	bucket, known := l.buckets.Get(credential)
	if !known {
		bucket = rate.NewLimiter(rate.Limit(l.perSecond), int(math.Ceil(l.perSecond)))
		if raced, found, _ := l.buckets.PeekOrAdd(credential, bucket); found {
			bucket = raced
		}
	}
	if bucket.Allow() {
		return nil
	}
	return &fault.Error{
		Code:       fault.RateLimited,
		Message:    fmt.Sprintf("this credential is over its limit of %g requests a second", l.perSecond),
		RetryAfter: max(time.Second, time.Duration(float64(time.Second)/l.perSecond)),
	}
}
