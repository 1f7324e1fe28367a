//go:build unix

package soak

import (
	"flag"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/wophost/wophost/internal/store/storetest"
)

var (
	kills = flag.Int("kills", shortKills, "how many times to kill a host")
	seed  = flag.Uint64("seed", 1, "chooses the orders and the faults")
)

// The short run shares its machine with other tests, so it reports times and asserts none.
const shortKills = 6

func isFull() bool { return *kills > shortKills }

func TestSoak(t *testing.T) {
	t.Parallel()
	hosts, trials, bound := 1, 20, 2*time.Second
	if storetest.OnPostgres() {
		hosts, trials, bound = 3, 3, 15*time.Second
	}
	c := startCluster(t, hosts)
	checkSchedule := c.startSchedule()
	began := time.Now()
	stopLoad, awaitLoad := c.startLoad(rand.New(rand.NewPCG(*seed, 1)))
	faults := c.wreak(rand.New(rand.NewPCG(*seed, 2)), *kills)
	if !isFull() {
		trials = 1
		stopLoad()
	}
	var recoveries []time.Duration
	for trial := range trials {
		recoveries = append(recoveries, c.timeRecovery(trial).Round(time.Millisecond))
	}
	stopLoad()
	awaitLoad()
	h := c.collect()
	checkSchedule()

	t.Logf("seed %d, %d host(s), %v: %v", *seed, hosts, time.Since(began).Round(time.Second), faults)
	t.Log(h.summary())
	t.Logf("work resumed after a kill in %v", recoveries)
	wantNoViolation(t, h)
	if isFull() && slices.Max(recoveries) > bound {
		t.Errorf("work must resume within %v", bound)
	}
}

func wantNoViolation(t *testing.T, h *history) {
	t.Helper()
	const shown = 20
	found := check(h)
	if len(found) == 0 {
		return
	}
	var report strings.Builder
	for _, v := range found[:min(len(found), shown)] {
		report.WriteString("\n" + string(v.rule) + ": " + v.detail)
	}
	t.Fatalf("%d violations:%s", len(found), &report)
}
