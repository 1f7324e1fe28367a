package tenants

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/wophost/wophost/api"
)

// counted is a meter over a number that the test changes, and that takes cost to read.
type counted struct {
	*meter
	held, reads atomic.Int64
	isAway      atomic.Bool
}

func newCounted(t *testing.T, cost time.Duration) *counted {
	c := &counted{}
	c.meter = newMeter(t.Context(), false, func(context.Context) (int64, error) {
		c.reads.Add(1)
		held := c.held.Load()
		time.Sleep(cost)
		if c.isAway.Load() {
			return 0, errors.New("the database is away")
		}
		return held, nil
	})
	t.Cleanup(func() { time.Sleep(time.Hour) }) // lets the last measurement end
	return c
}

func (c *counted) add(ctx context.Context, quota int64) bool {
	_, fits := c.reserve(ctx, 1, quota)
	if fits {
		time.Sleep(3 * time.Millisecond)
		c.held.Add(1)
		c.written.Add(1)
	}
	return fits
}

func TestAQuotaHoldsAgainstManyAtOnceAndFreesAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCounted(t, time.Millisecond)
		var callers sync.WaitGroup
		for i := range 64 {
			callers.Go(func() {
				time.Sleep(time.Duration(i) * 300 * time.Microsecond)
				for range 10 {
					c.add(t.Context(), 100)
				}
			})
		}
		callers.Wait()
		if held := c.held.Load(); held != 100 {
			t.Fatalf("%d were admitted", held)
		}
		c.held.Add(-1)
		if !c.add(t.Context(), 100) || c.add(t.Context(), 100) {
			t.Error("the one place that was freed was not taken exactly once")
		}
		c.isAway.Store(true)
		if c.add(t.Context(), 100) {
			t.Error("a failed measurement lifted the quota")
		}
	})
}

func TestTwoHostsShareOneQuota(t *testing.T) {
	for _, quota := range []int64{10, 10_000} {
		synctest.Test(t, func(t *testing.T) {
			var held, reads atomic.Int64
			count := func(context.Context) (int64, error) {
				reads.Add(1)
				return held.Load(), nil
			}
			hosts := []*meter{newMeter(t.Context(), true, count), newMeter(t.Context(), true, count)}
			for i := range quota + 20 {
				host := hosts[i%2]
				if _, fits := host.reserve(t.Context(), 1, quota); fits {
					held.Add(1)
					host.written.Add(1)
				}
			}
			if held.Load() != quota || reads.Load() > 30+quota/50 {
				t.Errorf("a quota of %d admitted %d, with %d measurements", quota, held.Load(), reads.Load())
			}
		})
	}
}

func TestMeasuringALargeTenantIsSeldomAndHoldsUpNoRequest(t *testing.T) {
	for cost, quota := range map[time.Duration]int64{200 * time.Millisecond: 1 << 30, 2 * time.Second: 1 << 30, time.Second: 1} {
		synctest.Test(t, func(t *testing.T) {
			c := newCounted(t, cost)
			c.add(t.Context(), quota)
			for began := time.Now(); time.Since(began) < 110*cost; time.Sleep(cost / 10) {
				asked := time.Now()
				if c.reserve(t.Context(), 0, quota); time.Since(asked) > 0 {
					t.Fatalf("at %s a measurement, a request waited %s", cost, time.Since(asked))
				}
			}
			if reads := c.reads.Load(); reads < 9 || reads > 11 {
				t.Errorf("at %s a measurement, there were %d", cost, reads)
			}
		})
	}
}

func TestEveryStatusIsOpenOrEnded(t *testing.T) {
	document, err := api.Load()
	if err != nil {
		t.Fatal(err)
	}
	for _, status := range document.Components.Schemas["RunStatus"].Value.Enum {
		if !slices.Contains(slices.Concat(openStatuses, endedStatuses), status.(string)) {
			t.Errorf("runs that are %s are not counted", status)
		}
	}
}

func TestATenantWithoutQuotasCostsNoAllocation(t *testing.T) {
	s := &Service{}
	s.controls.Store(&map[string]control{"other": {suspendedAt: 1}})
	ctx := t.Context()
	allocations := testing.AllocsPerRun(100, func() {
		if _, err := s.AdmitRun(ctx, "acme"); err != nil {
			t.Fatal(err)
		}
		s.Stored(nil, "acme", 1000)
	})
	if allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}
