package httpapi

import (
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/wophost/wophost/internal/store"
)

func TestOneTenantsWritesLeaveOthersTheirTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limits := &capacity{turns: newTurns()}
		send := func(tenant, operationID string, size int, handle handler) {
			c := &call{server: &Server{Options: Options{DB: new(store.DB)}}, ctx: t.Context(), op: &operation{id: operationID}, account: tenant, body: make([]byte, size), request: &http.Request{Method: http.MethodPost}}
			if err := limits.inTurn(c, handle); err != nil {
				t.Error(err)
			}
		}
		const flood = 200
		var begun atomic.Int64
		var requests sync.WaitGroup
		for range flood {
			requests.Go(func() {
				send("noisy", "createRun", 256<<10, func(*call) error {
					begun.Add(1)
					time.Sleep(time.Hour)
					return nil
				})
			})
		}
		synctest.Wait()
		if begun.Load() == 0 || begun.Load() == flood {
			t.Errorf("%d large writes began at once", begun.Load())
		}
		began, done := time.Now(), func(*call) error { return nil }
		send("quiet", "createRun", 100, done)
		send("noisy", "cancelRun", 0, done)
		if waited := time.Since(began); waited > 0 {
			t.Errorf("another tenant's write and a cancel waited %s", waited)
		}
		time.Sleep(time.Minute)
		if begun.Load() != flood {
			t.Errorf("writes that only wait kept all but %d from beginning", begun.Load())
		}
		requests.Wait()
		if used, waiting := limits.turns.Usage(); used != 0 || waiting != 0 {
			t.Errorf("%d is still held, and %d wait", used, waiting)
		}
	})
}
