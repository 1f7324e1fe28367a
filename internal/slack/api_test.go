package slack

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestABacklogKeepsToAQuotaWithoutPolling(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const backlog, perMinute = 300, 50
		limits := rateLimits{buckets: newLRU[bucketKey, *bucket]()}
		made, refusals := make(chan time.Time, backlog), make(chan struct{}, 100*backlog)
		for range backlog {
			go func() {
				for {
					wait, reserved := limits.reserve("acme", []quota{updates})
					if time.Sleep(wait); reserved {
						made <- time.Now()
						return
					}
					refusals <- struct{}{}
				}
			}()
		}
		times := make([]time.Time, backlog)
		for i := range times {
			times[i] = <-made
		}
		slices.SortFunc(times, time.Time.Compare)
		for i := perMinute; i < backlog; i++ {
			if span := times[i].Sub(times[i-perMinute]); span < time.Minute {
				t.Fatalf("%d calls were made in %v", perMinute+1, span)
			}
		}
		if len(refusals) > 2*backlog {
			t.Errorf("calls were put off %d times", len(refusals))
		}
	})
}
