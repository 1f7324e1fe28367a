package workflow

import (
	"cmp"
	"time"

	"github.com/wophost/wophost/internal/backoff"
)

const (
	maxRetries      = 100
	maxRetryDelayMs = int64(24 * time.Hour / time.Millisecond)

	defaultRetryDelay   = 500 * time.Millisecond
	defaultLongestRetry = 30 * time.Second
)

// Retry says how often a node is tried again after a failure that may pass.
type Retry struct {
	Max int
	// Initial is the first delay, which doubles up to Longest. Zero means the default.
	Initial, Longest time.Duration
}

// Delay is the wait before a retry, counting from 1.
func (r Retry) Delay(retry int) time.Duration {
	delay := cmp.Or(r.Initial, defaultRetryDelay)
	return backoff.Exponential(delay, cmp.Or(r.Longest, max(defaultLongestRetry, delay)), retry)
}

func (c *compiler) buildRetry(def nodeDefinition, traits Traits, isFinally bool) Retry {
	var retry Retry
	if traits.Retry != nil {
		retry = *traits.Retry
	}
	if all := c.def.Settings.MaxRetries; all != nil && !traits.RetryConfigured {
		retry.Max = int(*all)
	}
	if isFinally && !traits.RetryConfigured {
		retry = cleanupRetry
	}
	own, at := def.Settings, def.Item.At("settings")
	if c.inRange(at.At("maxRetries"), own.MaxRetries, 0, maxRetries) {
		retry.Max = int(*own.MaxRetries)
	}
	if c.inRange(at.At("retryDelayMs"), own.RetryDelayMs, 1, maxRetryDelayMs) {
		retry.Initial = time.Duration(*own.RetryDelayMs) * time.Millisecond
		if retry.Longest < retry.Initial {
			retry.Longest = 0
		}
	}
	if c.inRange(at.At("maxRetryDelayMs"), own.MaxRetryDelayMs, 1, maxRetryDelayMs) {
		retry.Longest = time.Duration(*own.MaxRetryDelayMs) * time.Millisecond
	}
	return retry
}
