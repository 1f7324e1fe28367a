package fair

import (
	"errors"
	"testing"
	"time"

	"github.com/wophost/wophost/internal/must"
)

func TestAHoldTakesOnlyWhatIsNotFree(t *testing.T) {
	pool := NewPool(Limits{Size: 100})
	first, second := pool.Hold("acme", 10), pool.Hold("acme", 10)
	if !first.Try(10) || !first.IsEmpty() || !first.Try(500) || !first.Fits(500) || pool.Held("acme") != 100 {
		t.Fatalf("%d is held", pool.Held("acme"))
	}
	late := errors.New("late")
	if err := second.AwaitWithin(t.Context(), 11, time.Millisecond, late); !errors.Is(err, late) || !second.Try(10) || first.IsWanted() {
		t.Errorf("a full pool gives %v", err)
	}
	pool.AcquireFunc("acme", 1, func() {})
	if !first.IsWanted() || second.IsWanted() {
		t.Error("the wrong hold is wanted")
	}
	first.Release()
	first.Release()
	must.Do(second.Await(t.Context(), 50))
	if pool.Held("acme") != 51 {
		t.Errorf("%d is held", pool.Held("acme"))
	}
}
