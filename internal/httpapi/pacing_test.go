package httpapi

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/wophost/wophost/internal/fair"
	"github.com/wophost/wophost/internal/fair/fairtest"
	"github.com/wophost/wophost/internal/must"
	"github.com/wophost/wophost/internal/store/storetest"
)

func TestALargeBodyTakesTurnsOnlyWhileTenantsCompete(t *testing.T) {
	s := &Server{Options: Options{DB: storetest.Open(t)}, capacity: must.Get(newCapacity(DefaultMaxInFlight, 0))}
	expect := func(size int, want string) {
		t.Helper()
		c := &call{server: s, ctx: t.Context(), op: &operation{id: "createRun"}, account: "acme", body: make([]byte, size), request: &http.Request{Method: http.MethodPost}}
		arrives := fairtest.TurnOf(func() {
			must.Get(io.ReadAll(&meteredBody{ReadCloser: io.NopCloser(bytes.NewReader(c.body)), call: c}))
		})
		parsed := fairtest.TurnOf(func() { must.Do(s.capacity.inTurn(c, func(*call) error { return nil })) })
		if arrives != want || parsed != want {
			t.Errorf("a body of %d bytes arrives in the turn of %s, and is parsed in that of %s", size, arrives, parsed)
		}
	}
	expect(maxBodyBytes, fairtest.None)
	storetest.Contend(t, s.DB)
	expect(pacedBodyBytes-1, fairtest.None)
	expect(maxBodyBytes, "acme")
}

func TestRequestsAreThrottledWhileTenantsCompeteButCancelsAreNot(t *testing.T) {
	defer fairtest.Compete()()
	synctest.Test(t, func(t *testing.T) {
		limits := &capacity{turns: newTurns()}
		for operationID, throttled := range map[string]bool{"createRun": true, "cancelRun": false} {
			began := time.Now()
			for range 100 {
				c := &call{ctx: t.Context(), op: &operation{id: operationID}, tenant: "acme", account: "acme", request: &http.Request{Method: http.MethodPost}}
				must.Do(limits.inTurn(c, func(*call) error { return nil }))
			}
			// The clock of a bubble moves only when a goroutine sleeps.
			if waited := time.Since(began); waited > 0 != throttled {
				t.Errorf("a hundred of %s waited %s", operationID, waited)
			}
		}
	})
}

func TestReadsAreBuiltAFewAtATimeButLongPollsAreNot(t *testing.T) {
	s := &Server{capacity: &capacity{}, reads: fair.NewReads(func() bool { return false })}
	gone, leave := context.WithCancel(t.Context())
	leave()
	// Each read begins while the one before is still being built.
	var nest func(depth int, wait int64) error
	nest = func(depth int, wait int64) error {
		c := &call{
			server: s, ctx: gone, op: &operation{id: "getApproval"}, tenant: "acme", account: "acme",
			request: &http.Request{Method: http.MethodGet}, arguments: []argument{{name: "wait", number: wait}},
		}
		return s.capacity.inTurn(c, func(*call) error {
			if depth == 1 {
				return nil
			}
			return nest(depth-1, wait)
		})
	}
	if few, many, polls := nest(2, 0), nest(100, 0), nest(100, 30); few != nil || !errors.Is(many, context.Canceled) || polls != nil {
		t.Errorf("two reads gave %v, a hundred %v, and a hundred long polls %v", few, many, polls)
	}
}
