package keylock

import (
	"context"
	"sync"
	"testing"
)

func TestOneHolderAtATimeThoughWaitersGiveUp(t *testing.T) {
	var locks Locks[int]
	var inside [2]int
	var workers sync.WaitGroup
	for i := range 200 {
		workers.Go(func() {
			key := i % 2
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			if i%3 == 0 {
				go cancel()
			}
			if locks.Lock(ctx, key) != nil {
				return
			}
			defer locks.Unlock(key)
			if inside[key]++; inside[key] != 1 || locks.TryLock(key) {
				t.Error("a key has two holders")
			}
			inside[key]--
		})
	}
	workers.Wait()
	if len(locks.waiters) != 0 {
		t.Errorf("%d keys are still locked", len(locks.waiters))
	}
}
