package httpapi

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/labstack/echo/v4"
)

func TestGreedyPartiesLeaveSomeForTheNext(t *testing.T) {
	s := newShares(1024, 0)
	takeAll := func(party string) (taken int64) {
		for s.take(party, 1) {
			taken++
		}
		return taken
	}
	if a, b, c := takeAll("a"), takeAll("b"), takeAll("c"); a != 768 || b != 192 || c != 48 {
		t.Fatalf("they took %d, %d and %d", a, b, c)
	}
	s.giveBack("a", 768)
	if again := takeAll("d"); again != 588 || len(s.held) != 3 {
		t.Errorf("the next took %d, and the parties hold %v", again, s.held)
	}
}

func TestSlowReadersShareABudget(t *testing.T) {
	// More than loopback sockets hold, so that a write waits for its reader.
	text := make([]byte, 32<<20)
	limits := &load{slowReaders: newShares(2*int64(len(text)), 0)}
	s := &Server{load: limits, Options: Options{ClientTimeout: time.Hour}}
	written := make(chan error, 2)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		c := &call{server: s, party: "acme", response: echo.NewResponse(w, nil)}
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
	if err := <-written; err != nil || limits.slowReaders.total != 0 {
		t.Errorf("the other reader: %v, with %d bytes still reserved", err, limits.slowReaders.total)
	}
}
