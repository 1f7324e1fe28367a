package fair

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyLongComputationsWaitForAProcessor(t *testing.T) {
	const all = 1 << 20
	Processors.TryAcquire("globex", all)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	work := Computation{Tenant: "acme"}
	if err := work.Pace(ended); err != nil {
		t.Fatalf("work that has just begun waited: %v", err)
	}
	work.until = time.Now().Add(-time.Second)
	if err := work.Pace(ended); !errors.Is(err, context.Canceled) {
		t.Fatalf("long work went on without a processor: %v", err)
	}
	Processors.Release("globex", all)
	if err := work.Pace(t.Context()); err != nil {
		t.Fatal(err)
	}
	// It never rests, as if it waited for a lock that the other holds.
	if err := Processors.Acquire(t.Context(), "globex", all); err != nil {
		t.Fatal(err)
	}
	Processors.Release("globex", all)
	if work.Rest(); Computing() {
		t.Error("a processor is still held")
	}
}

func TestASeatMovesToItsTenantsShare(t *testing.T) {
	pool := NewPool(Limits{Size: 8, PerTenant: 2})
	visit := func(tenant string) bool {
		seat, fits := pool.TrySeat("/page")
		if !fits {
			t.Fatal("the shared account is full")
		}
		moved := MoveSeat(WithSeat(t.Context(), seat), tenant)
		if !moved {
			seat.Release()
		}
		return moved
	}
	if got := [...]bool{visit("acme"), visit("acme"), visit("acme"), visit("globex")}; got != [...]bool{true, true, false, true} {
		t.Error("acme should have two seats, and globex one after that")
	}
	if used, _ := pool.Usage(); used != 3 || pool.Held("/page") != 0 {
		t.Errorf("%d seats are held, %d of them by no tenant", used, pool.Held("/page"))
	}
}

func TestAReservedProcessorComesBackByItself(t *testing.T) {
	if err := Reserve(t.Context(), "acme", time.Hour); err != nil {
		t.Fatal(err)
	}
	const all = 1 << 20
	if err := Processors.Acquire(t.Context(), "globex", all); err != nil {
		t.Fatal(err)
	}
	if Processors.Release("globex", all); Computing() {
		t.Error("a processor is still held")
	}
}

func TestUrgentWorkKeepsItsTurnLongerButNotForEver(t *testing.T) {
	const all = 1 << 20
	for urgent, want := range map[bool]int{false: 1, true: urgentQuanta} {
		synctest.Test(t, func(t *testing.T) {
			work := Computation{Tenant: "acme", Urgent: urgent}
			if err := work.AwaitTurn(t.Context()); err != nil {
				t.Fatal(err)
			}
			Processors.AcquireFunc("globex", all, func() {})
			defer Processors.Release("globex", all)
			defer work.Rest()
			ended, cancel := context.WithCancel(t.Context())
			cancel()
			quanta := 0
			for err := error(nil); err == nil && quanta <= want; quanta++ {
				time.Sleep(quantum + time.Microsecond)
				err = work.Pace(ended)
			}
			if quanta != want {
				t.Errorf("urgent is %t, and the turn had %d quanta", urgent, quanta)
			}
		})
	}
}
