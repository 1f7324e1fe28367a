// Package loop runs background work: passes that repeat until their context ends, and tasks.
package loop

import (
	"context"
	"log/slog"
	"time"
)

// Pass does one round of work and says how long to rest before the next.
type Pass func(ctx context.Context) (rest time.Duration, err error)

// After returns a pass that first calls setUp, until that has succeeded once.
func After(setUp func(context.Context) error, pass Pass) Pass {
	ready := false
	return func(ctx context.Context) (time.Duration, error) {
		if !ready {
			if err := setUp(ctx); err != nil {
				return 0, err
			}
			ready = true
		}
		return pass(ctx)
	}
}

const restAfterFailure = 500 * time.Millisecond

// Run blocks until ctx ends. A value on wake, which may be nil, cuts a rest
// short. A streak of failures is logged once, and so is the recovery.
func Run(ctx context.Context, log *slog.Logger, name string, wake <-chan struct{}, pass Pass) {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for failing := false; ; {
		rest, err := pass(ctx)
		if ctx.Err() != nil {
			return
		}
		woken := wake
		switch {
		case err != nil:
			if !failing {
				log.Error("background work is failing and will be retried", "work", name, "error", err)
			}
			rest, woken = restAfterFailure, nil
		case failing:
			log.Info("background work has recovered", "work", name)
		}
		failing = err != nil
		timer.Reset(rest)
		select {
		case <-ctx.Done():
			return
		case <-woken:
		case <-timer.C:
		}
	}
}
