package main

import (
	"runtime"
	"testing"
	"testing/synctest"
	"time"
)

func TestThreadsAreAddedOnlyWhileTenantsCompute(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	for _, c := range []struct{ usual, added int }{{runtime.NumCPU(), 2}, {runtime.NumCPU() + 1, 0}} {
		runtime.GOMAXPROCS(c.usual)
		synctest.Test(t, func(t *testing.T) {
			turnTaken := make(chan struct{}, 1)
			go spareThreads(t.Context(), turnTaken)
			threads := func() int {
				synctest.Wait()
				return runtime.GOMAXPROCS(0)
			}
			before := threads()
			turnTaken <- struct{}{}
			during := threads()
			time.Sleep(time.Minute)
			if after := threads(); before != c.usual || during != c.usual+c.added || after > c.usual {
				t.Errorf("from %d: %d threads before a turn, %d just after and %d a minute later", c.usual, before, during, after)
			}
		})
	}
}
