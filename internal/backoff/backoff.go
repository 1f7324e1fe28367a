// Package backoff says how long to wait before trying again.
package backoff

import (
	"errors"
	"math/rand/v2"
	"net/http"
	"strconv"
	"time"
)

// Exponential is the wait after a number of failures: base after the first,
// doubled for each further one, and never more than longest.
func Exponential(base, longest time.Duration, failures int) time.Duration {
	wait := base
	for ; failures > 1 && 0 < wait && wait < longest; failures-- {
		wait += min(wait, longest-wait)
	}
	return min(wait, longest)
}

// Jitter moves a wait up or down by at most a fraction of itself, so that those
// who failed together do not return together.
func Jitter(wait time.Duration, fraction float64) time.Duration {
	return time.Duration(float64(wait) * (1 + fraction*(2*rand.Float64()-1)))
}

// RetryAfter is the wait that a response asks for, in seconds or as a date. It
// is 0 if there is none. The caller must bound it.
func RetryAfter(header http.Header, now time.Time) time.Duration {
	value := header.Get("Retry-After")
	// On ErrRange the parser returns the largest value, which is what was meant.
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(seconds) * time.Second
	}
	if date, err := http.ParseTime(value); err == nil {
		return max(date.Sub(now), 0)
	}
	return 0
}
