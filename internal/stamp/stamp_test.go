package stamp

import (
	"testing"
	"time"
)

func TestAStampHasThreeDigitsOfMilliseconds(t *testing.T) {
	start := time.Date(2026, 12, 31, 23, 59, 59, 0, time.FixedZone("", -3600))
	for i := range 1500 {
		at := start.Add(time.Duration(i) * 999 * time.Microsecond)
		if got, want := Time(at), at.UTC().Format("2006-01-02T15:04:05.000Z"); got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
	}
}
