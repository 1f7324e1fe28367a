package slack

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	slackapi "github.com/slack-go/slack"
	"golang.org/x/time/rate"

	"github.com/wophost/wophost/internal/clip"
	"github.com/wophost/wophost/internal/egress"
	"github.com/wophost/wophost/internal/fault"
)

func (a *app) use() egress.Use { return egress.Use{Tenant: a.tenant, Purpose: egress.Slack} }

func (s *Service) client(a *app) *slackapi.Client {
	return slackapi.New(a.BotToken, slackapi.OptionAppLevelToken(a.AppToken), slackapi.OptionAPIURL(s.APIURL),
		slackapi.OptionHTTPClient(guarded{s.Egress, a.use()}))
}

// guarded sends the library's requests through the egress guard.
type guarded struct {
	egress *egress.Client
	use    egress.Use
}

func (g guarded) Do(r *http.Request) (*http.Response, error) { return g.egress.RoundTrip(g.use, r) }

// quota is one of Slack's rate limits. A minute's calls and a burst together stay within it.
type quota struct {
	name  string
	every time.Duration
	burst int
}

var (
	posts      = quota{"chat.postMessage", 250 * time.Millisecond, 10}
	updates    = quota{"chat.update", 1500 * time.Millisecond, 9}
	lookups    = quota{"users.lookupByEmail", 1500 * time.Millisecond, 9}
	ephemerals = quota{"chat.postEphemeral", 750 * time.Millisecond, 19}
	dialogs    = quota{"views.open", 750 * time.Millisecond, 19}
	// Clicks and direct messages divide users.info, so that a large group's messages leave some for the votes.
	clickChecks   = quota{"users.info for clicks", 1500 * time.Millisecond, 9}
	messageChecks = quota{"users.info for messages", 1500 * time.Millisecond, 9}
)

// postsTo is a little over Slack's second, as requests do not arrive as evenly as they leave.
func postsTo(channel string) quota {
	return quota{"chat.postMessage " + channel, 1100 * time.Millisecond, 1}
}

// patience is the longest that a call waits in place for a quota.
const patience = 1600 * time.Millisecond

type bucketKey struct{ tenant, quota string }

type bucket struct {
	limiter *rate.Limiter
	// blockedUntil is the end of the wait that Slack last asked for.
	blockedUntil time.Time
	// lastReturn is the latest time at which a call was told to come back.
	lastReturn time.Time
}

// rateLimits is what this host has used of each tenant's quotas.
type rateLimits struct {
	mu      sync.Mutex
	buckets *simplelru.LRU[bucketKey, *bucket]
}

func (l *rateLimits) bucket(tenant string, q quota) *bucket {
	b, known := l.buckets.Get(bucketKey{tenant, q.name})
	if !known {
		b = &bucket{limiter: rate.NewLimiter(rate.Every(q.every), q.burst)}
		l.buckets.Add(bucketKey{tenant, q.name}, b)
	}
	return b
}

// reserve takes a call from each quota and says how long to wait before making it.
// If that is too long it takes nothing, and says when to come back. Those times are
// spread out, so that a backlog does not return all at once.
func (l *rateLimits) reserve(tenant string, quotas []quota) (wait time.Duration, reserved bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	for _, q := range quotas {
		b := l.bucket(tenant, q)
		own := max(b.blockedUntil.Sub(now), time.Duration((1-b.limiter.TokensAt(now))*float64(q.every)))
		if own > patience {
			wait = max(own, b.lastReturn.Sub(now)+q.every)
			b.lastReturn = now.Add(wait)
			return wait, false
		}
		wait = max(wait, own)
	}
	for _, q := range quotas {
		l.bucket(tenant, q).limiter.ReserveN(now, 1)
	}
	return wait, true
}

func (l *rateLimits) block(tenant string, q quota, wait time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.bucket(tenant, q).blockedUntil = time.Now().Add(wait)
}

// call makes one call within its quotas, of which the first is the method's own.
// If they are used up, or Slack says so, the error is a *slackapi.RateLimitedError.
func (s *Service) call(ctx context.Context, a *app, do func(*slackapi.Client) error, quotas ...quota) error {
	wait, reserved := s.limits.reserve(a.tenant, quotas)
	if !reserved {
		return &slackapi.RateLimitedError{RetryAfter: wait}
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(wait):
	}
	err := do(s.client(a))
	if limited, ok := errors.AsType[*slackapi.RateLimitedError](err); ok {
		const longest = time.Hour
		limited.RetryAfter = min(max(limited.RetryAfter, time.Second), longest)
		s.limits.block(a.tenant, quotas[0], limited.RetryAfter)
	}
	return err
}

// errorCode is Slack's name for why it refused a call, such as channel_not_found. It is empty for any other error.
func errorCode(err error) string {
	answer, _ := errors.AsType[slackapi.SlackErrorResponse](err)
	return clip.Runes(answer.Err, 64)
}

// describe puts the error of a call in words that a tenant may see.
func describe(err error) string {
	if code := errorCode(err); code != "" {
		return "Slack answered " + code
	}
	if status, ok := errors.AsType[slackapi.StatusCodeError](err); ok {
		return fmt.Sprintf("Slack answered %d", status.Code)
	}
	if refused, ok := errors.AsType[*egress.Refusal](err); ok {
		return "Slack cannot be reached: " + refused.Error()
	}
	if failed, ok := errors.AsType[*egress.Failure](err); ok {
		return "Slack cannot be reached: " + failed.Error()
	}
	return "Slack gave no usable answer"
}

// refusal is the answer to an admin whose request needed a call that failed.
func refusal(field string, err error) error {
	if limited, ok := errors.AsType[*slackapi.RateLimitedError](err); ok {
		return &fault.Error{Code: fault.RateLimited, Message: "Slack's rate limit is reached; try again", RetryAfter: limited.RetryAfter}
	}
	return fault.Invalid(field, field+" could not be checked: "+describe(err)).Because(err)
}
