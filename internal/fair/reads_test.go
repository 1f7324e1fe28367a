package fair

import (
	"context"
	"errors"
	"math"
	"testing"
	"time"

	"github.com/wophost/wophost/internal/must"
)

func TestAnAccountThatIsOnlyKeptWaitingIsNotHeavy(t *testing.T) {
	var m Meter
	isWatched := func() bool {
		watch := m.Start("acme")
		watch.Stop()
		return watch.isWatched
	}
	keptWaiting := Cost{Wall: time.Second, Processor: 100 * time.Microsecond}
	m.Charge("acme", Cost{Wall: time.Second})
	if m.since = time.Now().Add(time.Hour); m.Heavy("acme") || !isWatched() {
		t.Error("a slow job should only be watched")
	}
	if m.Charge("acme", keptWaiting); isWatched() {
		t.Error("it is still watched")
	}
	m.Charge("acme", Cost{Wall: time.Second, Processor: time.Second})
	if m.Charge("acme", keptWaiting); !m.Heavy("acme") {
		t.Error("it is not heavy")
	}
}

// beginsAtOnce ends the read that it begins.
func beginsAtOnce(r *Reads, tenant, kind string) bool {
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	_, end, err := r.Begin(ended, tenant, kind)
	if err == nil {
		end()
	}
	return !errors.Is(err, context.Canceled)
}

func TestACrowdOfReadsHoldsUpOnlyItsOwnKind(t *testing.T) {
	r := NewReads(func() bool { return true })
	var end func()
	for range assuredReads {
		var err error
		_, end, err = r.Begin(t.Context(), "acme", "list")
		must.Do(err)
		defer end()
	}
	if beginsAtOnce(r, "acme", "list") || !beginsAtOnce(r, "acme", "get") || !beginsAtOnce(r, "globex", "list") {
		t.Error("the wrong read waits")
	}
	if end(); !beginsAtOnce(r, "acme", "list") {
		t.Error("it waits for a read that has ended")
	}
}

func TestCostlyReadsTakeTurnsWhileTenantsCompete(t *testing.T) {
	contended := false
	r := NewReads(func() bool { return contended })
	r.meter.Charge("acme page", Cost{Wall: time.Second, Processor: time.Second})
	r.meter.since = time.Now().Add(time.Hour)
	must.Do(Processors.Acquire(t.Context(), "/test", math.MaxInt64))
	defer Processors.Release("/test", math.MaxInt64)
	if !beginsAtOnce(r, "acme", "page") {
		t.Error("a tenant that is alone waits")
	}
	if contended = true; beginsAtOnce(r, "acme", "page") || !beginsAtOnce(r, "acme", "get") {
		t.Error("the wrong read waits")
	}
	if used, _ := r.crowd.Usage(); used != 0 || r.heavy.Held("acme page") != 0 {
		t.Error("a read that gave up has kept its place")
	}
}

func TestAComputationWithinAReadTakesItsTurnOver(t *testing.T) {
	r := NewReads(func() bool { return true })
	r.meter.Charge("acme page", Cost{Wall: time.Second, Processor: time.Second})
	r.meter.since = time.Now().Add(time.Hour)
	ctx, end, err := r.Begin(t.Context(), "acme", "page")
	must.Do(err)
	defer end()
	// With a context that has ended, it gets a turn only if one is free at once.
	ctx, cancel := context.WithCancel(ctx)
	cancel()
	inner := Computation{Tenant: "acme"}
	err = inner.AwaitTurn(ctx)
	if inner.Rest(); err != nil || Processors.Held("acme") != 0 {
		t.Errorf("the read has kept its turn: %v", err)
	}
}
