package outbox

import (
	"testing"
	"time"
)

func TestTheDefaultScheduleFitsItsAdvertisedBound(t *testing.T) {
	p := newRetryPolicy(DefaultRetryBase, DefaultRetryAttempts, 20*time.Second)
	var longest time.Duration
	for made := 1; made < p.attempts; made++ {
		nominal := min(time.Second<<(made-1), 8*time.Hour)
		for range 100 {
			if wait := p.wait(made, 0); wait < nominal*9/10 || wait > nominal*11/10 {
				t.Fatalf("the wait after attempt %d is %v, want %v give or take a tenth", made, wait, nominal)
			}
		}
		longest += nominal * 11 / 10
	}
	if p.maxElapsed < longest || p.maxElapsed > 28*time.Hour {
		t.Errorf("maxElapsed is %v, and the gaps can add up to %v", p.maxElapsed, longest)
	}
	equal(t, "a late gap", p.gap(1000), maxGap)
}
