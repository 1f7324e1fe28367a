package conformance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	discoveryPath = "/.well-known/openwop"
	maxBodyBytes  = 8 << 20
)

// A header overrides one of a request's usual headers; an empty value removes it.
type header struct{ name, value string }

var anonymous = header{"Authorization", ""}

func bearer(credential string) header { return header{"Authorization", "Bearer " + credential} }

// An exchange is one request and what came back.
type exchange struct {
	method, path, sent string
	overrides          []header

	err    error
	status int
	header http.Header
	body   []byte
}

func (e *exchange) requestLine() string {
	line := e.method + " " + e.path
	for _, h := range e.overrides {
		switch {
		case h.value == "":
			line += " [no " + h.name + "]"
		case h.name == anonymous.name:
			line += " [another credential]"
		default:
			line += " [" + h.name + ": " + h.value + "]"
		}
	}
	return line + " " + e.sent
}

func (e *exchange) responseLine() string {
	if e.status == 0 {
		return string(e.body)
	}
	return fmt.Sprintf("%d %s", e.status, e.body)
}

func (e *exchange) succeeded() bool { return e.status/100 == 2 }

// open sends the request and leaves the response's body for the caller.
func (s *session) open(ctx context.Context, e *exchange) (io.ReadCloser, error) {
	req, err := http.NewRequestWithContext(ctx, e.method, s.URL+e.path, strings.NewReader(e.sent))
	if err != nil {
		return nil, err
	}
	usual := []header{bearer(s.Key), {"OpenWOP-Version", "2.0"}, {"Accept", "application/json"}}
	if e.sent != "" {
		usual = append(usual, header{"Content-Type", "application/json"})
	}
	for _, h := range append(usual, e.overrides...) {
		if req.Header.Set(h.name, h.value); h.value == "" {
			req.Header.Del(h.name)
		}
	}
	resp, err := s.client.Do(req)
	if err != nil {
		if failure, ok := errors.AsType[*url.Error](err); ok {
			err = failure.Err
		}
		return nil, err
	}
	e.status, e.header = resp.StatusCode, resp.Header
	return resp.Body, nil
}

// keep hands a finished exchange to the checks of the last phase.
func (s *session) keep(e *exchange) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.exchanges = append(s.exchanges, e)
}

// send makes one exchange. It waits out a rate limit, and judges nothing.
func (s *session) send(ctx context.Context, e exchange) *exchange {
	ctx, cancel := context.WithTimeout(ctx, s.Wait)
	defer cancel()
	for {
		attempt := e
		var body io.ReadCloser
		if body, attempt.err = s.open(ctx, &attempt); attempt.err != nil {
			return &attempt
		}
		attempt.body, attempt.err = io.ReadAll(io.LimitReader(body, maxBodyBytes))
		body.Close()
		s.keep(&attempt)

		delay, err := strconv.Atoi(attempt.header.Get("Retry-After"))
		if attempt.status != http.StatusTooManyRequests || err != nil {
			return &attempt
		}
		select {
		case <-time.After(time.Duration(max(delay, 1)) * time.Second):
		case <-ctx.Done():
			return &attempt
		}
	}
}

func (p *probe) do(method, path, body string, overrides ...header) reply {
	return p.race(exchange{method: method, path: path, sent: body, overrides: overrides})[0]
}

func (p *probe) get(path string, overrides ...header) reply {
	return p.do(http.MethodGet, path, "", overrides...)
}

func (p *probe) post(path, body string, overrides ...header) reply {
	return p.do(http.MethodPost, path, body, overrides...)
}

// race sends requests all at once. They outlive a stopped runner, which would
// otherwise never learn the ids of what it has to undo.
func (p *probe) race(requests ...exchange) []reply {
	p.blockedUnless(p.ctx.Err() == nil, "the runner was stopped")
	replies := make([]reply, len(requests))
	var done sync.WaitGroup
	for i, e := range requests {
		done.Go(func() { replies[i] = reply{p.send(context.WithoutCancel(p.ctx), e), p} })
	}
	done.Wait()
	for _, r := range replies {
		p.undoLater(r)
	}
	for _, r := range replies {
		p.last = r.exchange
		p.require(r.err == nil, "no response: %v", r.err)
	}
	return replies
}

// undoLater sees to it that no live run and no subscription outlasts the
// check that made it, whether or not the check expected to make one.
func (p *probe) undoLater(r reply) {
	if r.method != http.MethodPost || !r.succeeded() {
		return
	}
	caller := slices.DeleteFunc(slices.Clone(r.overrides), func(h header) bool { return h.name != anonymous.name })
	switch {
	case r.path == "/webhooks":
		p.undo = append(p.undo, func() { p.unsubscribe(r.json().at("webhookId"), caller) })
	case r.path == "/runs" || strings.HasSuffix(r.path, ":fork"):
		path := run{p, r.json().at("runId").str()}.path() + "/cancel"
		p.undo = append(p.undo, func() { p.insist(exchange{method: http.MethodPost, path: path, sent: `{}`, overrides: caller}) })
	}
}

// insist makes an exchange even if the runner was stopped, and again if the host was in trouble.
func (p *probe) insist(e exchange) *exchange {
	for pause := 100 * time.Millisecond; ; pause *= 3 {
		answer := p.send(context.WithoutCancel(p.ctx), e)
		if answer.err == nil && answer.status < http.StatusInternalServerError || pause > time.Second {
			return answer
		}
		time.Sleep(pause)
	}
}

// unsubscribe notes in the result a subscription that it could not remove, which someone else now has to.
func (p *probe) unsubscribe(id value, caller []header) {
	if id.str() != "" {
		answer := p.insist(exchange{method: http.MethodDelete, path: "/webhooks/" + project(id.str()), overrides: caller})
		if answer.succeeded() || answer.status == http.StatusNotFound {
			return
		}
	}
	note := p.printable(fmt.Sprintf("the runner could not remove a subscription, whose id is %s", id))
	p.result.Detail = strings.TrimPrefix(p.result.Detail+"; "+note, "; ")
}

// project spells a tenant-bound id as one path segment.
func project(id string) string {
	var b strings.Builder
	for _, c := range []byte(id) {
		if 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c == '.' || c == '_' || c == '-' {
			b.WriteByte(c)
		} else {
			fmt.Fprintf(&b, "~%02X", c)
		}
	}
	return b.String()
}

// A reply is an exchange that a check can make demands of.
type reply struct {
	*exchange
	p *probe
}

func (r reply) json() value { return value{raw: r.body, from: r} }

func (r reply) require(ok bool, format string, args ...any) {
	if !ok {
		r.p.end(Fail, r.exchange, format, args...)
	}
}

func (r reply) want(status int) value {
	r.require(r.status == status, "the status is %d, want %d", r.status, status)
	return r.json()
}

func (r reply) accepted() value {
	r.require(r.succeeded(), "the status is %d, want a success", r.status)
	return r.json()
}

func (r reply) code() string { return r.json().at("error").str() }

// refused demands one of the error codes, at its registered status.
func (r reply) refused(codes ...string) value {
	r.require(slices.Contains(codes, r.code()) && r.status == statusOf(r.code()),
		"got %d %s, want %d %s", r.status, cmp.Or(r.code(), "with no error code"), statusOf(codes[0]), strings.Join(codes, " or "))
	return r.json()
}

func (r reply) invalid() value { return r.refused("validation_error") }

func (r reply) hasHeader(name, want string) {
	got := r.header.Get(name)
	r.require(got == want, "header %s is %q, want %q", name, got, want)
}
