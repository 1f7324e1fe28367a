package backoff

import (
	"math"
	"net/http"
	"testing"
	"time"
)

func TestExponential(t *testing.T) {
	for failures, want := range map[int]time.Duration{0: time.Second, 1: time.Second, 3: 4 * time.Second, 7: time.Minute, math.MaxInt: time.Minute} {
		if got := Exponential(time.Second, time.Minute, failures); got != want {
			t.Errorf("after %d failures the wait is %v, want %v", failures, got, want)
		}
	}
	if got := Exponential(time.Second, math.MaxInt64, 99); got != math.MaxInt64 {
		t.Errorf("an unbounded wait overflowed to %v", got)
	}
}

func TestRetryAfter(t *testing.T) {
	now := time.Date(2026, time.May, 1, 12, 0, 0, 0, time.UTC)
	for value, want := range map[string]time.Duration{
		"120": 2 * time.Minute, "Fri, 01 May 2026 13:00:00 GMT": time.Hour, "Fri, 01 May 2026 11:00:00 GMT": 0,
		"99999999999999999999": math.MaxUint32 * time.Second, "": 0, "-5": 0, "1.5": 0, "soon": 0,
	} {
		if got := RetryAfter(http.Header{"Retry-After": {value}}, now); got != want {
			t.Errorf("%q gives %v, want %v", value, got, want)
		}
	}
}
