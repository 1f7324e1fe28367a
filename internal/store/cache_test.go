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

func TestAWeighedCacheDropsItsOldestValuesToFit(t *testing.T) {
	db, loads := storetest.Open(t), 0
	cache := store.NewCache(db, 100, func(int, int) string { return "acme" }, func(_ context.Context, bytes int) (int, error) {
		loads++
		return bytes, nil
	}).Weighed(100, func(_, bytes int) int { return bytes })
	expect := func(want int, keys ...int) {
		t.Helper()
		loads = 0
		for _, key := range keys {
			_, err := cache.Get(t.Context(), key)
			check(t, err)
		}
		if loads != want {
			t.Errorf("%v took %d loads, want %d", keys, loads, want)
		}
	}
	expect(2, 40, 50, 40, 50)
	var w store.Write
	w.Invalidate("acme")
	check(t, db.Commit(t.Context(), &w))
	expect(2, 40, 50, 40, 50)
	expect(2, 30, 50, 40)
	expect(1, 500, 500)
}
