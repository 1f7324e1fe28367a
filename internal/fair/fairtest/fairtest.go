// Package fairtest tells whether work takes turns at the processors. They are
// the whole process's, so a test that uses it must not be parallel.
package fairtest

import (
	"context"
	"math"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/wophost/wophost/internal/fair"
)

// None stands for the tenant of work that took no turn.
const None = "nobody"

// Occupy takes every processor until release is called, which may be more than once.
func Occupy() (release func()) {
	const occupant = "/test"
	_ = fair.Processors.Acquire(context.Background(), occupant, math.MaxInt64) // that context never ends
	return sync.OnceFunc(func() { fair.Processors.Release(occupant, math.MaxInt64) })
}

// TurnOf runs work to its end, and returns the tenant in whose name it first waited for a processor.
func TurnOf(work func()) string {
	release := Occupy()
	done := make(chan struct{})
	defer func() {
		release()
		<-done
	}()
	go func() {
		defer close(done)
		work()
	}()
	for {
		if waiting := fair.Processors.Waiting(); len(waiting) > 0 {
			return waiting[0]
		}
		select {
		case <-done:
			return None
		default:
			runtime.Gosched()
		}
	}
}

// CrowdWaits runs many of work at once, and reports whether they could all wait for a
// processor together. They cannot if each holds something scarce, such as a connection.
func CrowdWaits(work func()) bool {
	const crowd = 32
	var all sync.WaitGroup
	defer all.Wait()
	defer Occupy()()
	var ended atomic.Bool
	for range crowd {
		all.Go(func() {
			defer ended.Store(true)
			work()
		})
	}
	for ; !ended.Load(); runtime.Gosched() {
		if _, waiters := fair.Processors.Usage(); waiters >= crowd {
			return true
		}
	}
	return false
}

// Compete takes every processor, and has three tenants wait for one, until stop is called.
func Compete() (stop func()) {
	release := Occupy()
	var withdrawals []func() bool
	for _, rival := range []string{"/a", "/b", "/c"} {
		withdrawals = append(withdrawals, fair.Processors.AcquireFunc(rival, 1, func() {}))
	}
	return func() {
		for _, withdraw := range withdrawals {
			withdraw()
		}
		release()
	}
}

// Throttled runs work to its end, and reports whether the throttle counted a job of the tenant's while others competed.
func Throttled(throttle *fair.Throttle, tenant string, work func()) bool {
	stop := Compete()
	done := make(chan struct{})
	defer func() {
		stop()
		<-done
	}()
	go func() {
		defer close(done)
		work()
	}()
	// Work that waits for a processor can go no further until the others stop.
	for !slices.Contains(fair.Processors.Waiting(), tenant) {
		select {
		case <-done:
			return throttle.Counts(tenant)
		default:
			runtime.Gosched()
		}
	}
	return throttle.Counts(tenant)
}
