package main

import (
	"runtime"
	"testing"
	"testing/synctest"
	"time"
)

func TestThreadsAreAddedOnlyForSQLiteAndWhileTenantsCompute(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	t.Setenv("GOMAXPROCS", "")
	for _, c := range []struct {
		usual, always, added int
		onSQLite             bool
	}{{runtime.NumCPU(), 0, 2, false}, {runtime.NumCPU(), 1, 2, true}, {runtime.NumCPU() + 1, 0, 0, true}} {
		runtime.GOMAXPROCS(c.usual)
		synctest.Test(t, func(t *testing.T) {
			turnTaken := make(chan struct{}, 1)
			go spareThreads(t.Context(), turnTaken, c.onSQLite)
			threads := func() int {
				synctest.Wait()
				return runtime.GOMAXPROCS(0)
			}
			before := threads()
			turnTaken <- struct{}{}
			during := threads()
			time.Sleep(time.Minute)
			if after := threads(); before != c.usual+c.always || during != c.usual+c.added || after > before {
				t.Errorf("from %d: %d threads before a turn, %d just after and %d a minute later", c.usual, before, during, after)
			}
		})
	}
}
