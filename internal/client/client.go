// Package client calls a wophost over HTTP for the command line.
package client

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/fault"
)

const (
	// Longer than the longest poll that this package asks for.
	attemptTimeout = time.Minute
	firstRetry     = 100 * time.Millisecond
	longestRetry   = 5 * time.Second
)

// Client is one caller of one host.
type Client struct {
	// Patience is how long a call is retried while the host is away or busy.
	Patience time.Duration
	// OnRetry, if set, hears of the first failure of a call that will be retried.
	OnRetry func(error)

	base, key string
	http      *http.Client
}

// New checks the host's URL, which may have a path prefix.
func New(baseURL, key string) (*Client, error) {
	u, err := url.Parse(baseURL)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || strings.ContainsAny(baseURL, "?#") {
		return nil, errors.New("the host's URL must look like http://127.0.0.1:8787")
	}
	return &Client{base: strings.TrimRight(baseURL, "/"), key: key, http: &http.Client{
		Timeout: attemptTimeout,
		// Following a redirect would turn a POST into a GET that seems to succeed.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// Unreachable says that the host was away or busy for all of the client's patience.
type Unreachable struct {
	URL   string
	Cause error

	retryAfter time.Duration
}

// Answered reports whether the host itself said that it is busy, as at a quota.
func (u *Unreachable) Answered() bool {
	_, answered := errors.AsType[*fault.Error](u.Cause)
	return answered
}

func (u *Unreachable) Error() string {
	if u.Answered() {
		return u.Cause.Error()
	}
	return fmt.Sprintf("cannot reach %s: %v", u.URL, u.Cause)
}

// Request is one call.
type Request struct {
	Method string
	// Path is already escaped; see the function Path.
	Path  string
	Query url.Values
	// Body is marshalled, unless ContentType is set: then it is a []byte sent as it is.
	Body        any
	ContentType string
	// IdempotencyKey is random if empty, which is what makes a retry safe.
	IdempotencyKey string
	// Strict asks the host to refuse what it would otherwise let pass unread.
	Strict bool
	// Wait, for a create or a resolve, asks for the run's true status once it has
	// stopped for someone or ended, or after this many seconds.
	Wait *int
	// Traceparent puts a run that the request starts inside that trace.
	Traceparent string
}

func (r Request) preferences() string {
	var all []string
	if r.Strict {
		all = append(all, "handling=strict")
	}
	if r.Wait != nil {
		all = append(all, "wait="+strconv.Itoa(*r.Wait))
	}
	return strings.Join(all, ", ")
}

// Path joins segments, escaping each, so that an id stays one segment.
func Path(segments ...string) string {
	var path strings.Builder
	for _, segment := range segments {
		// The protocol's spelling of an id's slash, which proxies leave alone.
		path.WriteString("/" + url.PathEscape(strings.ReplaceAll(segment, "/", "~2F")))
	}
	return path.String()
}

// Get reads a path into result.
func (c *Client) Get(ctx context.Context, path string, result any) error {
	return c.Call(ctx, Request{Method: http.MethodGet, Path: path}, result)
}

// Call reads the answer into result, which may be nil. A refusal is a *fault.Error.
func (c *Client) Call(ctx context.Context, r Request, result any) (err error) {
	body, _ := r.Body.([]byte)
	if r.Body != nil && r.ContentType == "" {
		r.ContentType = "application/json"
		if body, err = json.Marshal(r.Body, json.Deterministic(true)); err != nil {
			return err
		}
	}
	if r.IdempotencyKey == "" && r.Method != http.MethodGet {
		r.IdempotencyKey = rand.Text()
	}
	answer, err := c.persist(ctx, r, body)
	if err != nil || result == nil || len(answer) == 0 {
		return err
	}
	if err := json.Unmarshal(answer, result); err != nil {
		return fmt.Errorf("%s did not answer as a wophost would: %w", c.base, err)
	}
	return nil
}

func (c *Client) persist(ctx context.Context, r Request, body []byte) ([]byte, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	var giveUp time.Time
	for gap := firstRetry; ; gap = min(2*gap, longestRetry) {
		answer, err := c.attempt(ctx, r, body)
		away, retry := errors.AsType[*Unreachable](err)
		if !retry {
			return answer, err
		}
		if giveUp.IsZero() {
			giveUp = time.Now().Add(c.Patience)
			if c.Patience > 0 && c.OnRetry != nil {
				c.OnRetry(away)
			}
		}
		left := time.Until(giveUp)
		if left <= 0 {
			return nil, away
		}
		select {
		case <-time.After(min(max(gap, away.retryAfter), left)):
		case <-ctx.Done():
			// Time that ran out while the host was away is not a slow approver's doing.
			if errors.Is(ctx.Err(), context.DeadlineExceeded) {
				return nil, away
			}
			return nil, ctx.Err()
		}
	}
}

func (c *Client) attempt(ctx context.Context, r Request, body []byte) ([]byte, error) {
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	lost := func(cause error) error {
		if ctx.Err() != nil && (connected.Load() || errors.Is(ctx.Err(), context.Canceled)) {
			return ctx.Err()
		}
		return &Unreachable{URL: c.base, Cause: cause}
	}
	request, err := http.NewRequestWithContext(ctx, r.Method, c.base+r.Path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.URL.RawQuery = r.Query.Encode()
	request.Header.Set("OpenWOP-Version", "2")
	if c.key != "" {
		request.Header.Set("Authorization", "Bearer "+c.key)
	}
	if r.ContentType != "" {
		request.Header.Set("Content-Type", r.ContentType)
	}
	if r.IdempotencyKey != "" {
		request.Header.Set("Idempotency-Key", r.IdempotencyKey)
	}
	if r.Traceparent != "" {
		request.Header.Set("Traceparent", r.Traceparent)
	}
	if preferences := r.preferences(); preferences != "" {
		request.Header.Set("Prefer", preferences)
	}
	response, err := c.http.Do(request)
	if err != nil {
		// The wrapper repeats the path, which may hold a token.
		return nil, lost(errors.Unwrap(err))
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, lost(err)
	}
	if response.StatusCode/100 == 2 {
		return answer, nil
	}
	return nil, c.refusal(response, answer)
}

func (c *Client) refusal(response *http.Response, answer []byte) error {
	err := fmt.Errorf("%s answered %s, not as a wophost would", c.base, response.Status)
	var envelope fault.Error
	if json.Unmarshal(answer, &envelope) == nil && envelope.Code != "" {
		err = &envelope
	}
	seconds, _ := strconv.Atoi(response.Header.Get("Retry-After"))
	switch response.StatusCode {
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return &Unreachable{URL: c.base, Cause: err, retryAfter: time.Duration(seconds) * time.Second}
	}
	return err
}

// List follows a list's cursors until it has limit items, or all of them if
// limit is 0. member names the array in each page.
func (c *Client) List(ctx context.Context, path string, query url.Values, member string, limit int) (items []jsontext.Value, more bool, err error) {
	r := Request{Method: http.MethodGet, Path: path, Query: url.Values{}}
	for name := range query {
		if value := query.Get(name); value != "" {
			r.Query.Set(name, value)
		}
	}
	for {
		var page map[string]jsontext.Value
		if err := c.Call(ctx, r, &page); err != nil {
			return nil, false, err
		}
		if page["indexing"] != nil {
			continue // matches may be missing, and the host has waited a while already
		}
		var found []jsontext.Value
		if err := json.Unmarshal(page[member], &found); err != nil {
			return nil, false, fmt.Errorf("%s answered without a list of %s", c.base, member)
		}
		items = append(items, found...)
		var cursor string
		more = json.Unmarshal(page["nextCursor"], &cursor) == nil && cursor != ""
		if limit > 0 && len(items) >= limit {
			return items[:limit], more || len(items) > limit, nil
		}
		if !more {
			return items, false, nil
		}
		r.Query.Set("cursor", cursor)
		// The host cuts this to its largest page.
		r.Query.Set("limit", strconv.Itoa(cmp.Or(limit, math.MaxInt32)-len(items)))
	}
}
