package fair

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestATurnBeginsWithARestOnlyWhileSeveralTenantsWait(t *testing.T) {
	const all = 1 << 20
	for _, c := range []struct {
		rivals        []string
		urgent, rests bool
	}{{[]string{"a"}, false, false}, {[]string{"a", "b"}, false, true}, {[]string{"a", "b"}, true, false}} {
		synctest.Test(t, func(t *testing.T) {
			Processors.TryAcquire("initech", all)
			work, began := Computation{Tenant: "acme", Urgent: c.urgent}, time.Now()
			done := make(chan error)
			go func() { done <- work.AwaitTurn(t.Context()) }()
			synctest.Wait()
			var withdrawals []func() bool
			for _, rival := range c.rivals {
				withdrawals = append(withdrawals, Processors.AcquireFunc(rival, all, func() {}))
			}
			Processors.Release("initech", all)
			// The clock of a bubble moves only when a goroutine sleeps.
			if err := <-done; err != nil || time.Since(began) > 0 != c.rests {
				t.Errorf("%+v: %v, after %s", c, err, time.Since(began))
			}
			for _, withdraw := range withdrawals {
				withdraw()
			}
			work.Rest()
		})
	}
}
