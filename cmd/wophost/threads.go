package main

import (
	"context"
	"runtime"
	"time"
)

// spareThreads lets Go run two goroutines more than there are processors, for as
// long as tenants compute. With every one of its own busy, Go looks at the network
// and changes goroutines only every 10 ms; the kernel runs a thread that wakes far
// sooner. At other times more threads would only cost processor time.
func spareThreads(ctx context.Context, turnTaken <-chan struct{}) {
	const spare, lookEvery = 2, 5 * time.Second
	usual := runtime.GOMAXPROCS(0)
	// Under a container's quota, or an operator's GOMAXPROCS, more threads would overrun it.
	if usual != runtime.NumCPU() {
		return
	}
	for {
		select {
		case <-turnTaken:
			runtime.GOMAXPROCS(usual + spare)
		case <-ctx.Done():
			return
		}
		for computing := true; computing && ctx.Err() == nil; {
			time.Sleep(lookEvery)
			select {
			case <-turnTaken:
			default:
				computing = false
			}
		}
		runtime.SetDefaultGOMAXPROCS()
	}
}
