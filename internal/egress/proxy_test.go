package egress

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/wophost/wophost/internal/egress/egresstest"
)

// tunnelTo is a proxy's handler. Whatever a CONNECT names, it reaches only the receiver.
func tunnelTo(receiver *httptest.Server, asked chan<- string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		asked <- r.Method + " " + r.RequestURI
		if r.Header.Get("Proxy-Authorization") != "Basic YW5hOnBAc3M=" {
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		far, err := (&egresstest.Dialer{Loopback: true}).DialContext(r.Context(), "tcp", receiver.Listener.Addr().String())
		if err != nil {
			panic(err)
		}
		defer far.Close()
		near, _, _ := http.NewResponseController(w).Hijack()
		defer near.Close()
		_, _ = io.WriteString(near, "HTTP/1.1 200 Connection established\r\n\r\n")
		go func() { _, _ = io.Copy(near, far) }()
		_, _ = io.Copy(far, near)
	}
}

func TestAProxyIsAskedForTheAddressThatWasJudged(t *testing.T) {
	for _, start := range []func(http.Handler) *httptest.Server{httptest.NewServer, httptest.NewTLSServer} {
		receiver := newReceiver(t, func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.WriteString(w, r.Host+" "+r.TLS.ServerName+r.Header.Get("Proxy-Authorization"))
		}).server
		asked := make(chan string, 9)
		proxy := start(tunnelTo(receiver, asked))
		t.Cleanup(proxy.Close)
		var reported error
		through := func(password string) rig {
			r := newRig(t, Options{
				Proxy: strings.Replace(proxy.URL, "//", "//ana:"+password+"@", 1), CAFiles: []string{egresstest.CAFile(t, receiver)},
				OnProxyFailure: func(err error) { reported = err },
			})
			r.dialer.Route(proxy.Listener.Addr().String(), proxy)
			r.names.Set("hooks.example.com", hookIP)
			r.names.Set("inward.example.com", "10.0.0.7")
			return r
		}

		r := through("p%40ss")
		if got := string(r.mustDo(t, post(hookURL)).Body); got != "hooks.example.com hooks.example.com" {
			t.Errorf("the receiver saw %q", got)
		}
		if got := <-asked; got != "CONNECT "+hookAddr {
			t.Errorf("the proxy was asked %q", got)
		}
		_, err := r.Do(t.Context(), post("https://inward.example.com/"))
		if _, refused := errors.AsType[*Refusal](err); !refused || !slices.Equal(r.dialer.Dialed(), []string{proxy.Listener.Addr().String()}) {
			t.Errorf("a private name gave %v, after dialing %v", err, r.dialer.Dialed())
		}

		_, err = through("wrong").Do(t.Context(), post(hookURL))
		if err == nil || err.Error() != "could not connect" || !strings.Contains(reported.Error(), "407") || strings.Contains(reported.Error(), "wrong") {
			t.Errorf("the tenant is told %q, and the operator %q", err, reported)
		}
	}
}

func TestABadProxyURLIsRefusedWithoutItsPassword(t *testing.T) {
	for _, proxy := range []string{"proxy:3128", "socks5://ana:hunter2@proxy", "http://ana:hunter2@proxy/path", "http://ana:hunter2@[::1"} {
		if _, err := New(Options{Proxy: proxy}); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gave %v", proxy, err)
		}
	}
}

func TestAReceiverMaySpeakOnlyHTTP2(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/breaks" {
			panic(http.ErrAbortHandler)
		}
		body, _ := io.ReadAll(r.Body)
		_, _ = io.WriteString(w, r.Proto+" "+r.Host+" "+string(body))
	}))
	server.EnableHTTP2 = true
	server.StartTLS()
	t.Cleanup(server.Close)
	r := newRig(t, Options{CAFiles: []string{egresstest.CAFile(t, server)}})
	r.names.Set("hooks.example.com", hookIP)
	r.dialer.Route(hookAddr, server)
	for range 2 {
		if got := string(r.mustDo(t, post(hookURL)).Body); got != "HTTP/2.0 hooks.example.com {}" {
			t.Errorf("the receiver saw %q", got)
		}
	}
	if _, err := r.Do(t.Context(), Request{Use: acmeWebhook, Method: http.MethodGet, URL: "https://hooks.example.com/breaks"}); err == nil {
		t.Error("a stream that was reset gave no error")
	}
	if dialed := r.dialer.Dialed(); len(dialed) != 1 {
		t.Errorf("dialed %v, want one connection, and nothing sent again", dialed)
	}
}
