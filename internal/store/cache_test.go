package store_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/store/storetest"
)

func TestACrowdThatMissesTheCacheLoadsOnce(t *testing.T) {
	const crowd = 50
	var (
		loads            atomic.Int32
		arrived, callers sync.WaitGroup
	)
	arrived.Add(crowd)
	cache := store.NewCache(storetest.Open(t), 1, store.KeyIsTenant[int32], func(context.Context, string) (int32, error) {
		arrived.Wait()
		return loads.Add(1), nil
	})
	for range crowd {
		callers.Go(func() {
			arrived.Done()
			if value, err := cache.Get(t.Context(), "acme"); value != 1 || err != nil {
				t.Errorf("got load %d, %v", value, err)
			}
		})
	}
	callers.Wait()
}
