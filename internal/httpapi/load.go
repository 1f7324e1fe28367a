package httpapi

import (
	"fmt"
	"io"
	"math"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/wophost/wophost/internal/fault"
)

// Defaults that are well above real use.
const (
	DefaultRateLimit   = 20_000
	DefaultMaxInFlight = 20_000
)

const (
	retryAfterOverload = time.Second
	// Bodies up to smallBodyBytes are bounded by the number of requests alone,
	// so clients that send large ones slowly cannot crowd them out.
	smallBodyBytes  = 16 << 10
	largeBodyBudget = 128 << 20
	// A credential that is forgotten gets a full bucket, so this only bounds memory.
	credentialsTracked = 10_000
)

// load refuses the requests that the host, or one credential, has no room for.
type load struct {
	maxInFlight int64
	inFlight    atomic.Int64
	perSecond   float64
	buckets     *lru.Cache[string, *rate.Limiter]

	callersBodies, strangersBodies *semaphore.Weighted
}

func newLoad(maxInFlight int, perSecond float64) (*load, error) {
	buckets, err := lru.New[string, *rate.Limiter](credentialsTracked)
	return &load{
		maxInFlight: int64(maxInFlight), perSecond: perSecond, buckets: buckets,
		callersBodies: semaphore.NewWeighted(largeBodyBudget), strangersBodies: semaphore.NewWeighted(largeBodyBudget / 4),
	}, err
}

// enter must be followed by leave, whatever it returns.
func (l *load) enter() error {
	if l.inFlight.Add(1) > l.maxInFlight {
		return overloaded(fmt.Sprintf("its limit of %d open requests", l.maxInFlight))
	}
	return nil
}

func (l *load) leave(c *call) {
	l.inFlight.Add(-1)
	if c.reserved > 0 {
		l.bodyBudget(c).Release(c.reserved)
	}
}

// bodyBudget keeps those who have shown no credential from using up the others' memory.
func (l *load) bodyBudget(c *call) *semaphore.Weighted {
	if c.tenant == "" {
		return l.strangersBodies
	}
	return l.callersBodies
}

var errNoRoomForBody = overloaded("its limit of memory for large request bodies")

// meteredBody reserves memory for a large body as it arrives.
type meteredBody struct {
	io.ReadCloser
	call *call
	size int64
}

func (b *meteredBody) Read(into []byte) (int, error) {
	n, err := b.ReadCloser.Read(into)
	if b.size += int64(n); b.size > smallBodyBytes {
		if !b.call.server.load.bodyBudget(b.call).TryAcquire(int64(n)) {
			return 0, errNoRoomForBody
		}
		b.call.reserved += int64(n)
	}
	return n, err
}

func overloaded(limit string) error {
	return &fault.Error{Code: fault.Unavailable, Message: "the host is at " + limit + "; try again", RetryAfter: retryAfterOverload}
}

// charge counts a request against a credential, which may spend a second's worth at once.
func (l *load) charge(credential string) error {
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
