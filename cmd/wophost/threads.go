package main

import (
	"context"
	"os"
	"runtime"
	"time"
)

// spareThreads lets Go run more goroutines than there are processors. With every one of
// its own busy, Go looks at the network and changes goroutines only every 10 ms; the kernel
// runs a thread that wakes far sooner. There are two more for as long as tenants compute, and
// always one for SQLite's writer, which every other write waits for after each sync.
// Any beyond that would only cost processor time.
func spareThreads(ctx context.Context, turnTaken <-chan struct{}, onSQLite bool) {
	const whileComputing, lookEvery = 2, 5 * time.Second
	processors := runtime.GOMAXPROCS(0)
	// Under a container's quota, or an operator's GOMAXPROCS, more threads would overrun it.
	if processors != runtime.NumCPU() || os.Getenv("GOMAXPROCS") != "" {
		return
	}
	for {
		if onSQLite {
			runtime.GOMAXPROCS(processors + 1)
		}
		select {
		case <-turnTaken:
			runtime.GOMAXPROCS(processors + whileComputing)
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
