package conformance

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/textproto"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
)

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func direct(t *testing.T) http.RoundTripper {
	transport := &http.Transport{DisableCompression: true, MaxIdleConnsPerHost: parallelChecks}
	t.Cleanup(transport.CloseIdleConnections)
	return transport
}

// proxy sends each request to the next of the targets.
func proxy(transport http.RoundTripper, targets ...string) http.Handler {
	var turn atomic.Int64
	return &httputil.ReverseProxy{
		Transport: transport,
		ErrorLog:  slog.NewLogLogger(slog.DiscardHandler, slog.LevelError), // checks hang up on streams
		Rewrite: func(r *httputil.ProxyRequest) {
			target, _ := url.Parse(targets[int(turn.Add(1))%len(targets)])
			r.SetURL(target)
			r.Out.Header["Proxy-Authorization"] = r.In.Header["Proxy-Authorization"]
		},
	}
}

func serve(t *testing.T, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func listen(t *testing.T) (net.Listener, string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	return listener, "http://" + listener.Addr().String()
}

// A tampering changes the traffic to the host, or from it to the receiver,
// and notes in used that it did.
type tampering struct {
	ofDeliveries bool
	wrap         func(next http.RoundTripper, used *atomic.Bool) http.RoundTripper
}

func tampered(t *testing.T, tamperings []tampering) (toHost, toReceiver http.RoundTripper, used *atomic.Bool) {
	toHost, toReceiver, used = checked(t), direct(t), new(atomic.Bool)
	for _, tampering := range tamperings {
		if tampering.ofDeliveries {
			toReceiver = tampering.wrap(toReceiver, used)
		} else {
			toHost = tampering.wrap(toHost, used)
		}
	}
	return toHost, toReceiver, used
}

// An edit replaces a pattern in a message written as text: one opening line,
// the headers, an empty line and the body.
type edit struct {
	pattern     *regexp.Regexp
	replacement string
	used        *atomic.Bool
}

func (e edit) text(text string) string {
	changed := e.pattern.ReplaceAllString(text, e.replacement)
	if changed != text {
		e.used.Store(true)
	}
	return changed
}

func (e edit) message(opening string, header http.Header, body []byte) ([]string, http.Header, []byte) {
	var head strings.Builder
	_ = header.WriteSubset(&head, map[string]bool{"Content-Length": true})
	text := e.text(opening + "\n" + strings.ReplaceAll(head.String(), "\r", "") + "\n" + string(body))
	reader := textproto.NewReader(bufio.NewReader(strings.NewReader(text)))
	opening, _ = reader.ReadLine()
	changed, _ := reader.ReadMIMEHeader()
	body, _ = io.ReadAll(reader.R)
	return strings.Fields(opening), http.Header(changed), body
}

func drain(body io.ReadCloser) []byte {
	if body == nil {
		return nil
	}
	defer body.Close()
	text, _ := io.ReadAll(body)
	return text
}

// request edits requests, which open with "METHOD URI".
func request(pattern, replacement string) tampering {
	return tampering{wrap: func(next http.RoundTripper, used *atomic.Bool) http.RoundTripper {
		e := edit{regexp.MustCompile(pattern), replacement, used}
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			opening, header, body := e.message(r.Method+" "+r.URL.RequestURI(), r.Header, drain(r.Body))
			changed, err := http.NewRequestWithContext(r.Context(), opening[0], "http://"+r.URL.Host+opening[1], bytes.NewReader(body))
			if err != nil {
				return nil, err
			}
			changed.Header = header
			return next.RoundTrip(changed)
		})
	}}
}

// response edits responses, which open with "STATUS METHOD URI". A stream is edited line by line.
func response(pattern, replacement string) tampering {
	return tampering{wrap: func(next http.RoundTripper, used *atomic.Bool) http.RoundTripper {
		e := edit{regexp.MustCompile(pattern), replacement, used}
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			resp, err := next.RoundTrip(r)
			if err != nil {
				return nil, err
			}
			if resp.Header.Get("Content-Type") == acceptStream.value {
				resp.Body = &editedLines{Closer: resp.Body, lines: bufio.NewReader(resp.Body), edit: e}
				return resp, nil
			}
			opening, header, body := e.message(fmt.Sprintf("%d %s %s", resp.StatusCode, r.Method, r.URL.RequestURI()), resp.Header, drain(resp.Body))
			resp.StatusCode, _ = strconv.Atoi(opening[0])
			if resp.StatusCode == http.StatusNoContent {
				body = nil
			}
			resp.Header, resp.Body, resp.ContentLength = header, io.NopCloser(bytes.NewReader(body)), int64(len(body))
			return resp, nil
		})
	}}
}

type editedLines struct {
	io.Closer
	lines   *bufio.Reader
	edit    edit
	pending strings.Reader
}

func (l *editedLines) Read(into []byte) (int, error) {
	for l.pending.Len() == 0 {
		line, err := l.lines.ReadString('\n')
		if err != nil {
			return 0, err
		}
		l.pending.Reset(l.edit.text(line))
	}
	return l.pending.Read(into)
}

func delivered(t tampering) tampering {
	t.ofDeliveries = true
	return t
}

var followsRedirects = tampering{true, func(next http.RoundTripper, used *atomic.Bool) http.RoundTripper {
	return roundTripper(func(r *http.Request) (*http.Response, error) {
		resp, err := next.RoundTrip(r)
		if err != nil || resp.StatusCode != http.StatusTemporaryRedirect {
			return resp, err
		}
		used.Store(true)
		followed, err := http.Post(resp.Header.Get("Location"), "application/json", strings.NewReader(`{}`))
		if err == nil {
			drain(followed.Body)
		}
		return resp, nil
	})
}}

var fourAtATime = tampering{true, func(next http.RoundTripper, used *atomic.Bool) http.RoundTripper {
	slots := make(chan struct{}, 4)
	return roundTripper(func(r *http.Request) (*http.Response, error) {
		used.Store(true)
		select {
		case slots <- struct{}{}:
			defer func() { <-slots }()
			return next.RoundTrip(r)
		case <-r.Context().Done():
			return nil, r.Context().Err()
		}
	})
}}
