package fair

import (
	"context"
	"testing"
	"time"
)

func TestAThrottleActsOnlyWhileSeveralTenantsWaitToCompute(t *testing.T) {
	const all = 1 << 20
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	var throttle Throttle
	started := func(tenant string) (jobs int) {
		for jobs < 100_000 && throttle.Wait(ended, tenant) == nil {
			jobs++
		}
		return jobs
	}
	Processors.TryAcquire("initech", all)
	defer Processors.Release("initech", all)
	defer Processors.AcquireFunc("initech", 1, func() {})()
	if jobs := started("acme"); jobs != 100_000 {
		t.Errorf("beside one computing tenant, only %d jobs started", jobs)
	}
	for _, tenant := range []string{"a", "b", "c", "d", "e", "f", "g", "h"} {
		defer Processors.AcquireFunc(tenant, 1, func() {})()
	}
	for _, tenant := range []string{"acme", "globex"} {
		if jobs := started(tenant); jobs < freeBurst || jobs == 100_000 {
			t.Errorf("beside nine, %d of %s's jobs started at once", jobs, tenant)
		}
	}
}

func TestAThrottleNeverDelaysATenantThatKeepsToTheGap(t *testing.T) {
	var throttle Throttle
	now := time.Now()
	for range 10 * freeBurst {
		now = now.Add(longestGap)
		throttle.charge("acme", longestGap, now)
		throttle.charge("acme", longestGap, now)
		if wait := throttle.charge("globex", longestGap, now); wait > 0 {
			t.Fatalf("it waits %s", wait)
		}
	}
	if wait := throttle.charge("acme", longestGap, now); wait <= 0 {
		t.Error("a tenant at twice the rate does not wait")
	}
}
