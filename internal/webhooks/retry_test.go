package webhooks

import (
	"net/http"
	"testing"
	"time"

	"github.com/wophost/wophost/internal/egress"
)

func TestTheDefaultScheduleFitsItsAdvertisedBound(t *testing.T) {
	p := newRetryPolicy(DefaultRetryBase, DefaultRetryAttempts, egress.Limits{Connect: egress.DefaultConnect, Response: egress.DefaultResponse})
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

func TestRetryAfterSpellings(t *testing.T) {
	now := time.Date(2026, time.May, 1, 12, 0, 0, 0, time.UTC)
	for value, want := range map[string]time.Duration{
		"120": 2 * time.Minute, "Fri, 01 May 2026 13:00:00 GMT": time.Hour, "": 0, "-5": 0, "1.5": 0, "soon": 0,
	} {
		equal(t, value, retryAfter(http.Header{"Retry-After": {value}}, now), want)
	}
}
