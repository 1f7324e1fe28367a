package httpapi

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/wophost/wophost/internal/fair"
	"github.com/wophost/wophost/internal/must"
)

func TestSlowReadersShareABudget(t *testing.T) {
	// More than loopback sockets hold, so that a write waits for its reader.
	text := make([]byte, 32<<20)
	limits := &capacity{slowReaders: fair.NewPool(fair.Limits{Size: 2 * int64(len(text)), Headroom: true})}
	s := &Server{capacity: limits, Options: Options{ClientTimeout: time.Hour}}
	written := make(chan error, 2)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		c := &call{server: s, account: "acme", response: echo.NewResponse(w, nil)}
		written <- c.write(text)
	}))
	defer server.Close()
	var bodies []io.Reader
	for range 2 {
		response, err := server.Client().Get(server.URL)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		bodies = append(bodies, response.Body)
	}
	if err := <-written; !errors.Is(err, errClientGone) {
		t.Fatalf("the reader that there was no room for: %v", err)
	}
	for _, body := range bodies {
		_, _ = io.Copy(io.Discard, body) // one of them was cut off
	}
	if err := <-written; err != nil || limits.slowReaders.Held("acme") != 0 {
		t.Errorf("the other reader: %v, with %d bytes still reserved", err, limits.slowReaders.Held("acme"))
	}
}

func TestOneTenantsHooksLeaveRoomForAnothers(t *testing.T) {
	limits, err := newCapacity(1000, 0)
	if err != nil {
		t.Fatal(err)
	}
	router := echo.New()
	hook := func(tenant string) error {
		c := &call{op: &operation{id: "receiveHook"}, echo: router.NewContext(nil, nil)}
		c.echo.SetParamNames("tenant")
		c.echo.SetParamValues(tenant)
		err := errors.Join(limits.enter(), limits.enterShare(c))
		if err != nil {
			limits.leave(c)
		}
		return err
	}
	for hook("acme") == nil {
	}
	if err := hook("globex"); err != nil {
		t.Error(err)
	}
}

func TestOneTenantsHooksLeaveMemoryForAnothers(t *testing.T) {
	limits := must.Get(newCapacity(DefaultMaxInFlight, 0))
	flood, other := &call{account: "/receiveHook", hookOf: "acme"}, &call{account: "/receiveHook", hookOf: "globex"}
	for limits.reserveBody(flood, maxBodyBytes) {
	}
	if !limits.reserveBody(other, maxBodyBytes) {
		t.Error("there is no room for the second tenant's hook")
	}
	if used, _ := limits.bodies.Usage(); used != flood.reserved+other.reserved {
		t.Errorf("%d bytes are held, and the calls know of %d", used, flood.reserved+other.reserved)
	}
}

func TestAPagesFormCountsTowardTheMemoryForBodies(t *testing.T) {
	var failure error
	s := &Server{capacity: must.Get(newCapacity(DefaultMaxInFlight, 0)), Options: Options{
		Pages: http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { failure = r.ParseForm() }),
	}}
	for s.capacity.reserveBody(&call{account: "/page"}, 4<<10) {
	}
	for size, want := range map[int]error{100: nil, 100_000: errNoRoomForBody} {
		request := httptest.NewRequest(http.MethodPost, "/approve/token", strings.NewReader("note="+strings.Repeat("x", size)))
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		must.Do(s.servePage(&call{server: s, account: "/page", request: request, response: echo.NewResponse(httptest.NewRecorder(), nil)}))
		if !errors.Is(failure, want) {
			t.Errorf("a form of %d bytes gives %v", size, failure)
		}
	}
}

func TestATenantWhoseShareIsFullCanStillStopARun(t *testing.T) {
	limits := must.Get(newCapacity(DefaultMaxInFlight, 0))
	admitted := func(id string) (calls []*call) {
		for {
			c := &call{tenant: "acme", op: &operation{id: id}}
			if limits.enterShare(c) != nil {
				return calls
			}
			calls = append(calls, c)
		}
	}
	agents, streams, cancels := admitted("postMCP"), admitted("streamRunEvents"), admitted("cancelRun")
	if len(agents) != 2812 || len(streams) != 2 || len(cancels) != assuredRequests {
		t.Errorf("%d held calls, %d streams and %d cancels were let in", len(agents), len(streams), len(cancels))
	}
	for _, c := range slices.Concat(agents, streams, cancels) {
		limits.leave(c)
	}
	if used, _ := limits.requests.Usage(); used != 0 {
		t.Errorf("%d are still counted", used)
	}
}

func TestOneTenantsFormsLeaveMemoryForAnothers(t *testing.T) {
	limits := must.Get(newCapacity(DefaultMaxInFlight, 0))
	visit := func(tenant string) *call {
		c := &call{op: pages, request: httptest.NewRequest(http.MethodPost, "/approve/token", nil)}
		must.Do(limits.enterShare(c))
		fair.MoveSeat(c.request.Context(), tenant)
		return c
	}
	flood, other := visit("acme"), visit("globex")
	for limits.reserveBody(flood, 4<<10) {
	}
	if !limits.reserveBody(other, maxBodyBytes) {
		t.Error("there is no room for the second tenant's form")
	}
	limits.leave(flood)
	limits.leave(other)
	if used, _ := limits.bodies.Usage(); used != 0 {
		t.Errorf("%d bytes are still held", used)
	}
}
