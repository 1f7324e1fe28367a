package fair

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestWaitersAreServedTenantByTenant(t *testing.T) {
	p := NewPool(Limits{Size: 1})
	var order []string
	for _, tenant := range strings.Fields("a a a a b b c") {
		p.AcquireFunc(tenant, 1, func() { order = append(order, tenant) })
	}
	for i := range 7 {
		p.Release(order[i], 1)
	}
	if got := strings.Join(order, " "); got != "a b c a b a a" {
		t.Errorf("served %s", got)
	}
}

func TestHeadroomLeavesRoomForNewcomers(t *testing.T) {
	p := NewPool(Limits{Size: 64, Headroom: true})
	for _, tenant := range []struct {
		name string
		want int64
	}{{"a", 48}, {"b", 12}, {"c", 3}, {"d", 1}, {"e", 0}} {
		for p.TryAcquire(tenant.name, 1) {
		}
		if got := p.Held(tenant.name); got != tenant.want {
			t.Errorf("%s holds %d, want %d", tenant.name, got, tenant.want)
		}
	}
}

func TestAssuredAmountsNeedNoRoom(t *testing.T) {
	p := NewPool(Limits{Size: 4, Assured: 1})
	if !p.TryAcquire("a", 4) || !p.TryAcquire("b", 1) || p.TryAcquire("b", 1) {
		t.Errorf("a holds %d and b %d", p.Held("a"), p.Held("b"))
	}
}

func TestASlowStartDoublesEachRoundAndBeginsAgainAfterAnotherTenant(t *testing.T) {
	p := NewPool(Limits{Size: 64, PerTenant: 32, Assured: 4, SlowStart: true})
	slow := []int64{4, 8, 16, 32, 32}
	for _, burst := range []struct {
		tenant string
		want   []int64
	}{{"a", slow}, {"a", []int64{32, 32, 28}}, {"b", slow}, {"a", slow}} {
		for range 4 + 8 + 16 + 32 + 32 {
			p.AcquireFunc(burst.tenant, 1, func() {})
		}
		var rounds []int64
		for held := p.Held(burst.tenant); held > 0; held = p.Held(burst.tenant) {
			rounds = append(rounds, held)
			p.Release(burst.tenant, held)
		}
		if !slices.Equal(rounds, burst.want) {
			t.Errorf("%s held %v, want %v", burst.tenant, rounds, burst.want)
		}
	}
}

func TestAnOversizedWaiterIsNotStarved(t *testing.T) {
	p := NewPool(Limits{Size: 10})
	p.TryAcquire("small", 1)
	served := false
	p.AcquireFunc("large", 99, func() { served = true })
	if p.TryAcquire("small", 1) {
		t.Error("a small amount went ahead of the waiter")
	}
	if p.Release("small", 1); !served {
		t.Fatal("the waiter was not served by an empty pool")
	}
	p.Release("large", 99)
	if used, _ := p.Usage(); used != 0 {
		t.Errorf("%d is still held", used)
	}
}

func TestACancelledWaitHoldsNothing(t *testing.T) {
	p := NewPool(Limits{Size: 1})
	p.TryAcquire("a", 1)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := p.Acquire(ctx, "b", 1); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	if p.Release("a", 1); len(p.accounts) != 0 {
		t.Errorf("accounts are left: %v", p.accounts)
	}
}

func TestLimitsHoldAndEveryWaiterIsServed(t *testing.T) {
	type holding struct {
		tenant string
		amount int64
	}
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		limits := Limits{Size: 1 + random.Int64N(20), PerTenant: 1 + random.Int64N(20), Headroom: seed%2 == 0}
		p := NewPool(limits)
		var held []holding
		release := func() {
			i := random.IntN(len(held))
			h := held[i]
			held = slices.Delete(held, i, i+1)
			p.Release(h.tenant, h.amount)
		}
		for range 100 {
			h := holding{string(rune('a' + random.IntN(4))), 1 + random.Int64N(25)}
			withdraw := p.AcquireFunc(h.tenant, h.amount, func() { held = append(held, h) })
			if random.IntN(5) == 0 {
				withdraw()
			}
			if len(held) > 0 && random.IntN(2) == 0 {
				release()
			}
			if used, _ := p.Usage(); used > limits.Size || p.Held(h.tenant) > limits.PerTenant {
				t.Fatalf("seed %d: %d used and %d held under %+v", seed, used, p.Held(h.tenant), limits)
			}
		}
		for len(held) > 0 {
			release()
		}
		if used, waiters := p.Usage(); used != 0 || waiters != 0 || len(p.accounts) != 0 {
			t.Fatalf("seed %d: %d used and %d waiting at the end", seed, used, waiters)
		}
	}
}
