package outbox

import (
	"time"

	"github.com/wophost/wophost/internal/backoff"
)

const (
	maxGap = 8 * time.Hour
	jitter = 0.1
	// expiryMargin leaves the survey time to act before maxElapsed has passed.
	expiryMargin = 3 * surveyEvery

	probeDoublings = 6
	maxProbeGap    = 5 * time.Minute
)

type retryPolicy struct {
	base       time.Duration
	attempts   int
	maxElapsed time.Duration
}

func newRetryPolicy(base time.Duration, attempts int, attemptTime time.Duration) retryPolicy {
	p := retryPolicy{base: base, attempts: attempts, maxElapsed: expiryMargin + time.Duration(attempts)*attemptTime}
	for made := 1; made < attempts; made++ {
		p.maxElapsed += time.Duration(float64(p.gap(made)) * (1 + jitter))
	}
	return p
}

// gap is the nominal wait after the given number of attempts.
func (p retryPolicy) gap(made int) time.Duration { return backoff.Exponential(p.base, maxGap, made) }

// wait is the jittered gap, or longer if the receiver asked, up to the schedule's longest gap.
func (p retryPolicy) wait(made int, asked time.Duration) time.Duration {
	return max(backoff.Jitter(p.gap(made), jitter), min(asked, p.gap(p.attempts-1)))
}

// lifetime is how long a failing delivery is kept up, in milliseconds.
func (p retryPolicy) lifetime() int64 { return (p.maxElapsed - expiryMargin).Milliseconds() }

func (p retryPolicy) probeGap(failedProbes int) time.Duration {
	return backoff.Exponential(p.base, maxProbeGap, 1+min(failedProbes, probeDoublings))
}
