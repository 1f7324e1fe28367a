package webhooks

import (
	"errors"
	"math/rand/v2"
	"net/http"
	"strconv"
	"time"

	"github.com/wophost/wophost/internal/egress"
)

const (
	maxGap = 8 * time.Hour
	jitter = 0.1
	// expiryMargin leaves the sweep time to act before maxElapsed has passed.
	expiryMargin = 3 * surveyEvery

	// After failuresToProbe failures in a row, an endpoint gets one attempt at a time, with pauses.
	failuresToProbe = 20
	probeDoublings  = 6
	maxProbeGap     = 5 * time.Minute
)

type retryPolicy struct {
	base       time.Duration
	attempts   int
	maxElapsed time.Duration
}

func newRetryPolicy(base time.Duration, attempts int, limits egress.Limits) retryPolicy {
	p := retryPolicy{base: base, attempts: attempts, maxElapsed: expiryMargin}
	for made := 1; made <= attempts; made++ {
		p.maxElapsed += limits.Connect + limits.Response
		if made < attempts {
			p.maxElapsed += scale(p.gap(made), 1+jitter)
		}
	}
	return p
}

// gap is the nominal wait after the given number of attempts.
func (p retryPolicy) gap(made int) time.Duration {
	gap := p.base
	for ; made > 1 && gap < maxGap; made-- {
		gap *= 2
	}
	return min(gap, maxGap)
}

// wait is the jittered gap, or longer if the receiver asked, up to the schedule's longest gap.
func (p retryPolicy) wait(made int, asked time.Duration) time.Duration {
	return max(scale(p.gap(made), 1-jitter+2*jitter*rand.Float64()), min(asked, p.gap(p.attempts-1)))
}

func (p retryPolicy) deadline(firstAttempt time.Time) int64 {
	return firstAttempt.Add(p.maxElapsed - expiryMargin).UnixMilli()
}

func (p retryPolicy) probeGap(failedProbes int) time.Duration {
	return min(p.gap(1+min(failedProbes, probeDoublings)), maxProbeGap)
}

func scale(d time.Duration, by float64) time.Duration { return time.Duration(float64(d) * by) }

// retryAfter reads seconds or a date, and gives 0 for anything else.
func retryAfter(header http.Header, now time.Time) time.Duration {
	value := header.Get("Retry-After")
	// On ErrRange the parser returns the largest value, which is what was meant.
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(seconds) * time.Second
	}
	if date, err := http.ParseTime(value); err == nil {
		return date.Sub(now)
	}
	return 0
}
