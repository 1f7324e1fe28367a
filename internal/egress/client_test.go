package egress

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/wophost/wophost/internal/egress/egresstest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	hookURL  = "https://hooks.example.com/s3cret"
	hookIP   = "93.184.216.34"
	hookAddr = hookIP + ":443"
)

// receiver is a loopback TLS server that the rig takes for hooks.example.com.
type receiver struct {
	rig
	server   *httptest.Server
	requests atomic.Int64
}

func newReceiver(t testing.TB, handler http.HandlerFunc) *receiver {
	r := &receiver{}
	r.server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		r.requests.Add(1)
		handler(w, req)
	}))
	r.server.Config.ErrorLog = log.New(io.Discard, "", 0)
	r.server.StartTLS()
	t.Cleanup(r.server.Close)
	r.rig = newRig(t, Options{CAFiles: []string{egresstest.CAFile(t, r.server)}})
	r.names.Set("hooks.example.com", hookIP)
	r.dialer.Route(hookAddr, r.server)
	return r
}

func ok(http.ResponseWriter, *http.Request) {}

func post(url string) Request {
	return Request{Use: acmeWebhook, Method: http.MethodPost, URL: url, Body: []byte("{}")}
}

func (r rig) mustDo(t testing.TB, req Request) Response {
	t.Helper()
	resp, err := r.Do(t.Context(), req)
	if err != nil {
		t.Fatalf("%v: %v", err, errors.Unwrap(err))
	}
	return resp
}

func (r rig) mustFail(t *testing.T, req Request, want Stage) {
	t.Helper()
	_, err := r.Do(t.Context(), req)
	failure, failed := errors.AsType[*Failure](err)
	if !failed || failure.Stage != want {
		t.Fatalf("got %#v, want a failure at %s", err, want)
	}
	if text := fmt.Sprint(err, failure.Cause); strings.Contains(text, "s3cret") {
		t.Errorf("the error holds the URL: %s", text)
	}
}

func (r rig) mustRefuse(t *testing.T, req Request) {
	t.Helper()
	_, err := r.Do(t.Context(), req)
	if _, refused := errors.AsType[*Refusal](err); !refused {
		t.Fatalf("got %v, want a refusal", err)
	}
}

func (r rig) mustHaveDialed(t *testing.T, want ...string) {
	t.Helper()
	if got := r.dialer.Dialed(); !slices.Equal(got, want) {
		t.Errorf("dialed %v, want %v", got, want)
	}
}

func TestPinnedAddressKeepsTheName(t *testing.T) {
	t.Setenv("HTTPS_PROXY", "http://127.0.0.1:1")
	r := newReceiver(t, func(w http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		user, password, _ := req.BasicAuth()
		fmt.Fprintln(w, req.TLS.ServerName, req.Host, req.RequestURI, user, password, req.Header.Get("X-Note"), string(body))
	})
	req := post("https://ann:pw@HOOKS.example.com.:443/a%2Fb?q=1#fragment")
	req.Header = http.Header{"x-note": {"hello"}, "host": {"inside"}, "content-length": {"0"}}

	resp := r.mustDo(t, req)

	if want := "hooks.example.com hooks.example.com /a%2Fb?q=1 ann pw hello {}\n"; string(resp.Body) != want {
		t.Errorf("the receiver saw %q, want %q", resp.Body, want)
	}
	r.mustHaveDialed(t, hookAddr)
}

func TestCertificateIsChecked(t *testing.T) {
	r := newReceiver(t, ok)
	t.Run("AgainstTheNameEvenWithAConnectionToThatAddress", func(t *testing.T) {
		r.mustDo(t, post(hookURL))
		r.names.Set("hooks.example.org", hookIP)
		r.mustFail(t, post("https://hooks.example.org/s3cret"), StageTLS)
	})
	t.Run("AgainstTheRoots", func(t *testing.T) {
		wary := newRig(t, Options{})
		wary.names.Set("hooks.example.com", hookIP)
		wary.dialer.Route(hookAddr, r.server)
		wary.mustFail(t, post(hookURL), StageTLS)
	})
}

func TestRebindingAfterRegistrationIsRefused(t *testing.T) {
	for _, answers := range [][]string{{"127.0.0.1"}, {hookIP, "10.0.0.1"}, {hookIP, "::ffff:169.254.169.254"}} {
		r := newRig(t, Options{})
		r.names.Set("hooks.example.com", hookIP)
		if err := r.Check(t.Context(), acmeWebhook, hookURL); err != nil {
			t.Fatal(err)
		}
		r.names.Set("hooks.example.com", answers...)
		r.mustRefuse(t, post(hookURL))
		r.mustHaveDialed(t)
	}
}

func TestPooledConnectionNeverSkipsTheCheck(t *testing.T) {
	r := newReceiver(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "thanks") })
	r.mustDo(t, post(hookURL))
	r.mustDo(t, post(hookURL))
	r.mustHaveDialed(t, hookAddr)

	r.names.Set("hooks.example.com", hookIP, "10.0.0.1")
	r.mustRefuse(t, post(hookURL))
	r.names.Set("hooks.example.com")
	r.mustFail(t, post(hookURL), StageLookup)
	r.names.Set("hooks.example.com", "11.0.0.1")
	r.mustFail(t, post(hookURL), StageConnect)

	r.mustHaveDialed(t, hookAddr, "11.0.0.1:443")
	if n := r.requests.Load(); n != 2 {
		t.Errorf("the receiver got %d requests, want 2", n)
	}
}

func TestPooledConnectionDoesNotLendAnAllowance(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(ok))
	defer server.Close()
	r := newRig(t, Options{Allow: []string{server.URL + ";tenant=acme"}})
	r.dialer.Loopback = true
	req := post(server.URL)
	r.mustDo(t, req)
	req.Use.Tenant = "other"
	r.mustRefuse(t, req)
}

func TestIPv4IsTriedFirstThenTheOthers(t *testing.T) {
	r := newReceiver(t, ok)
	r.names.Set("hooks.example.com", "2606:4700::1", "11.0.0.1", "::ffff:11.0.0.2", "11.0.0.3", "11.0.0.4", "11.0.0.5")
	r.dialer.Route("[2606:4700::1]:443", r.server)
	r.mustDo(t, post(hookURL))
	r.mustDo(t, post(hookURL))
	r.mustHaveDialed(t, "11.0.0.1:443", "11.0.0.2:443", "11.0.0.3:443", "11.0.0.4:443", "[2606:4700::1]:443")
}

func TestRequestIsNeverResent(t *testing.T) {
	keyed := post(hookURL + "?drop")
	keyed.Header = http.Header{"Idempotency-Key": {"k"}}
	for _, req := range []Request{keyed, {Method: http.MethodGet, URL: keyed.URL}} {
		r := newReceiver(t, func(_ http.ResponseWriter, req *http.Request) {
			if req.URL.Query().Has("drop") {
				panic(http.ErrAbortHandler)
			}
		})
		r.mustDo(t, post(hookURL))
		r.mustFail(t, req, StageResponse)
		if n := r.requests.Load(); n != 2 {
			t.Errorf("%s: the receiver got %d requests, want 2", req.Method, n)
		}
	}
}

func TestClosedIdleConnectionIsNotUsed(t *testing.T) {
	r := newReceiver(t, ok)
	r.mustDo(t, post(hookURL))
	closed := make(chan struct{}, 1)
	r.pool.byAge.Front().Value.(*conn).SetStateHook(func(c *http.ClientConn) {
		if c.Err() != nil {
			closed <- struct{}{}
		}
	})
	r.server.CloseClientConnections()
	<-closed
	r.mustDo(t, post(hookURL))
	r.mustHaveDialed(t, hookAddr, hookAddr)
}

func TestPoolIsBounded(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(ok))
	defer server.Close()
	r := newRig(t, Options{AllowPrivate: true})
	for port := 1; port <= maxIdle+10; port++ {
		address := fmt.Sprint("127.0.0.1:", port)
		r.dialer.Route(address, server)
		r.mustDo(t, post("http://"+address))
	}
	r.pool.mu.Lock()
	kept := r.pool.byAge.Len()
	for e := r.pool.byAge.Front(); e.Next() != nil; e = e.Next() {
		e.Value.(*conn).idleSince = time.Now().Add(-idleTimeout)
	}
	r.pool.mu.Unlock()
	r.pool.sweep()
	if left := len(r.pool.byRoute); kept > maxIdle || left != 1 {
		t.Errorf("kept %d connections, and %d after all but one had expired", kept, left)
	}
}

func TestMalformedRequestIsRefusedUnsent(t *testing.T) {
	r := newReceiver(t, ok)
	for _, req := range []Request{
		{Method: "GET /", URL: hookURL},
		{Method: http.MethodConnect, URL: hookURL},
		{Method: http.MethodGet, URL: hookURL, Header: http.Header{"X": {"a\r\nY: b"}}},
		{Method: http.MethodGet, URL: hookURL, Header: http.Header{"X Y": {"a"}}},
		{Method: http.MethodGet, URL: hookURL, Limits: Limits{Response: MaxFetchResponse}},
	} {
		r.mustRefuse(t, req)
	}
	r.mustHaveDialed(t)
	r.mustDo(t, Request{Use: Use{Purpose: Fetch}, Method: http.MethodGet, URL: hookURL, Limits: Limits{Response: MaxFetchResponse}})
}

// raw answers with exact bytes and then holds the connection until the client closes it.
func raw(answer string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		fmt.Fprint(conn, answer)
		_, _ = io.Copy(io.Discard, conn)
	}
}

func repeat(chunk []byte, gap time.Duration) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for {
			if _, err := w.Write(chunk); err != nil || http.NewResponseController(w).Flush() != nil {
				return
			}
			time.Sleep(gap)
		}
	}
}

func TestBadReceiverCostsOneBoundedAttempt(t *testing.T) {
	const limit = 64 << 10
	var bomb bytes.Buffer
	zipper := gzip.NewWriter(&bomb)
	_, _ = zipper.Write(make([]byte, 2<<20))
	zipper.Close()

	cases := map[string]struct {
		handler http.HandlerFunc
		timeout time.Duration
		fails   Stage
		status  int
		cut     bool
	}{
		"NeverAnswers": {handler: raw(""), timeout: time.Second, fails: StageTimeout},
		"Drips":        {handler: repeat([]byte("x"), 50*time.Millisecond), timeout: time.Second, status: 200, cut: true},
		"EndlessBody":  {handler: repeat(make([]byte, 4096), 0), status: 200, cut: true},
		"HugeHeaders":  {handler: raw("HTTP/1.1 200 OK\r\nX: " + strings.Repeat("x", 2*maxHeaderBytes)), fails: StageResponse},
		"Endless1xx":   {handler: raw(strings.Repeat("HTTP/1.1 103 Early Hints\r\n\r\n", 5000)), fails: StageResponse},
		"NotHTTP":      {handler: raw("SSH-2.0-OpenSSH\r\n"), fails: StageResponse},
		"Upgrades":     {handler: raw("HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: x\r\n\r\n"), status: 101, cut: true},
		"Resets":       {handler: func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, fails: StageResponse},
		"Redirects":    {handler: http.RedirectHandler("/again", http.StatusTemporaryRedirect).ServeHTTP, status: 307},
		"BreaksOff":    {handler: func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", "9") }, status: 200, cut: true},
		"ExactlyFits":  {handler: func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, limit)) }, status: 200},
		"CompressedHuge": {status: 200, handler: func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Encoding", "gzip")
			_, _ = w.Write(bomb.Bytes())
		}},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newReceiver(t, c.handler)
			req := post(hookURL)
			req.Limits = Limits{Response: c.timeout, Body: limit}
			if c.fails != "" {
				r.mustFail(t, req, c.fails)
			} else if resp := r.mustDo(t, req); resp.Status != c.status || resp.Cut != c.cut || len(resp.Body) > limit {
				t.Errorf("got status %d, cut=%v, %d bytes", resp.Status, resp.Cut, len(resp.Body))
			}
			r.mustHaveDialed(t, hookAddr)
			if n := r.requests.Load(); n > 1 {
				t.Errorf("the receiver got %d requests", n)
			}
		})
	}
}

func TestStalledHandshakeEndsAtTheConnectTimeout(t *testing.T) {
	silent := httptest.NewUnstartedServer(nil)
	defer silent.Close()
	r := newRig(t, Options{Limits: Limits{Connect: 500 * time.Millisecond}})
	r.dialer.Route(hookAddr, silent)
	r.mustFail(t, post("https://"+hookIP), StageTLS)
}

func TestDiscardedBodyIsStillBounded(t *testing.T) {
	r := newReceiver(t, repeat(make([]byte, 4096), 0))
	req := post(hookURL)
	req.DiscardBody = true
	if resp := r.mustDo(t, req); !resp.Cut || resp.Body != nil {
		t.Errorf("got cut=%v and %d bytes", resp.Cut, len(resp.Body))
	}
}

func BenchmarkHTTPS(b *testing.B) {
	r := newReceiver(b, ok)
	req := post(hookURL)
	req.Body = make([]byte, 600)
	b.ReportAllocs()
	b.SetParallelism(16)
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			if _, err := r.Do(b.Context(), req); err != nil {
				b.Error(err)
			}
		}
	})
}

func TestATenantBeginsAFewHandshakesAtATime(t *testing.T) {
	r := newReceiver(t, ok)
	r.connecting.TryAcquire(acmeWebhook.Tenant, tenantHandshakes)
	waiting, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if _, err := r.Do(waiting, post(hookURL)); err == nil {
		t.Error("the request was made out of turn")
	}
	r.mustHaveDialed(t)
	other := post(hookURL)
	other.Use.Tenant = "globex"
	if r.mustDo(t, other); r.connecting.Held("globex") != 0 {
		t.Error("a connection that is open has kept its turn")
	}
}
