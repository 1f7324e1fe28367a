package webhooks

import (
	"bytes"
	"compress/gzip"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/wophost/wophost/internal/must"
	"github.com/wophost/wophost/internal/outbox"
)

func TestEachBadReceiverCostsOneBoundedAttempt(t *testing.T) {
	t.Parallel()
	var bomb bytes.Buffer
	zipper := must.Get(gzip.NewWriterLevel(&bomb, gzip.BestSpeed))
	must.Get(zipper.Write(make([]byte, 4<<20)))
	must.Do(zipper.Close())
	drip := func(w io.Writer, flush func() error) {
		for range time.Tick(50 * time.Millisecond) {
			if _, err := w.Write([]byte("x")); err != nil || flush() != nil {
				return
			}
		}
	}
	elsewhere := newReceiver(t, status(http.StatusOK))
	untrusted := httptest.NewUnstartedServer(http.NotFoundHandler())
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	t.Cleanup(untrusted.Close)

	// Only the receivers that stall get a short timeout, so that a busy machine cannot cause one.
	const short, long = 400, 20_000
	cases := map[string]struct {
		url       string
		timeoutMs int64
		state     outbox.State
		problem   string
	}{
		"never answers": {newReceiver(t, hang(t)).URL, short, outbox.Dead, "no response in time"},
		"drips its headers": {newReceiver(t, func(w http.ResponseWriter, _ received) {
			conn, out, _ := http.NewResponseController(w).Hijack()
			defer conn.Close()
			_, _ = out.WriteString("HTTP/1.1 200 OK\r\nX-Slow: ")
			drip(out, out.Flush)
		}).URL, short, outbox.Dead, "no response in time"},
		"drips its body": {newReceiver(t, func(w http.ResponseWriter, _ received) {
			drip(w, http.NewResponseController(w).Flush)
		}).URL, 4 * short, outbox.Delivered, ""},
		"sends an endless body": {newReceiver(t, func(w http.ResponseWriter, _ received) {
			for chunk, err := make([]byte, 32<<10), error(nil); err == nil; {
				_, err = w.Write(chunk)
			}
		}).URL, long, outbox.Delivered, ""},
		"sends a compressed huge body": {newReceiver(t, func(w http.ResponseWriter, _ received) {
			w.Header().Set("Content-Encoding", "gzip")
			for err := error(nil); err == nil; {
				_, err = w.Write(bomb.Bytes())
			}
		}).URL, long, outbox.Delivered, ""},
		"resets": {newReceiver(t, func(w http.ResponseWriter, _ received) {
			conn, _, _ := http.NewResponseController(w).Hijack()
			must.Do(conn.(*net.TCPConn).SetLinger(0))
			conn.Close()
		}).URL, long, outbox.Dead, "the connection ended without a valid response"},
		"redirects": {newReceiver(t, func(w http.ResponseWriter, got received) {
			http.Redirect(w, got.Request, elsewhere.URL, http.StatusTemporaryRedirect)
		}).URL, long, outbox.Dead, "the receiver answered 307, and redirects are not followed"},
		"has a bad certificate": {untrusted.URL, long, outbox.Dead, "the TLS handshake failed"},
	}
	r := newRig(t, retries(1, time.Second)).start()
	events := map[string]outbox.Event{}
	for name, c := range cases {
		tenant := tenantNumber(len(events))
		r.update(r.subscribe(tenant, c.url).WebhookID, Update{ResponseTimeoutMs: &c.timeoutMs})
		events[name] = r.complete(tenant, 1)
	}
	for name, c := range cases {
		d := r.awaitAttempts(events[name], 1)
		if attempt := d.Attempts[0]; d.State != c.state || attempt.Error != c.problem || attempt.DurationMs >= 9000 {
			t.Errorf("a receiver that %s: %s after %+v, want %s with %q", name, d.State, attempt, c.state, c.problem)
		}
	}
	equal(t, "requests that followed the redirect", len(elsewhere.requests), 0)
	equal(t, "attempts in flight", must.Get(r.outbox.Stats(r.ctx)).InFlight, 0)
}
