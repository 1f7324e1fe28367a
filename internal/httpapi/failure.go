package httpapi

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"runtime/debug"
	"strconv"
	"strings"
	"time"

	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/idempotency"
)

var errClientGone = errors.New("the client stopped reading")

// fail is the one place where an error becomes a response.
func (s *Server) fail(c *call, err error) {
	if errors.Is(err, errClientGone) || errors.Is(err, context.Canceled) && c.ctx.Err() != nil {
		// A client that half-closed its connection must not take silence for a 200.
		panic(http.ErrAbortHandler)
	}
	refusal := *fault.From(err)
	status := refusal.Code.Status()
	switch {
	case refusal.Code == fault.Unavailable:
		s.outageLog.Do(func() {
			s.Log.Warn("requests are being refused", "operation", c.op.id, "error", err)
		})
	case status >= http.StatusInternalServerError:
		refusal.Details.CorrelationID = rand.Text()
		s.Log.Error("request failed", "operation", c.op.id, "tenant", c.tenant,
			"correlationId", refusal.Details.CorrelationID, "error", err)
	}
	if c.response.Committed {
		// It is too late for an envelope, and a clean end would pass for a whole answer.
		panic(http.ErrAbortHandler)
	}

	header := c.response.Header()
	if refusal.RetryAfter > 0 {
		header.Set("Retry-After", strconv.Itoa(int((refusal.RetryAfter+time.Second-1)/time.Second)))
	}
	if challenge := s.challenge(c, &refusal); challenge != "" {
		header["WWW-Authenticate"] = []string{challenge}
	}
	refusal.Message = strings.ToValidUTF8(refusal.Message, "\uFFFD")
	answer, err := idempotency.Encode(status, &refusal)
	if err != nil {
		s.fail(c, err)
		return
	}
	_ = c.send(answer) // the client has gone, and there is nobody else to tell
}

// challenge returns the WWW-Authenticate value that a refusal calls for, if any.
func (s *Server) challenge(c *call, refusal *fault.Error) string {
	var attributes []string
	switch {
	case refusal.Code.Status() == http.StatusUnauthorized:
		if bearerOf(c.request) != "" || !c.op.needsBearer {
			attributes = append(attributes, `error="invalid_token"`)
		}
	case refusal.Code == fault.Forbidden && len(refusal.Details.RequiredScopes) > 0:
		attributes = append(attributes, `error="insufficient_scope"`, `scope="`+strings.Join(refusal.Details.RequiredScopes, " ")+`"`)
	default:
		return ""
	}
	if s.Login != nil {
		address := s.public.Scheme + "://" + s.public.Host + resourceMetadataPath + s.public.EscapedPath()
		attributes = append(attributes, `resource_metadata="`+address+`"`)
	}
	return strings.TrimSpace("Bearer " + strings.Join(attributes, ", "))
}

// recoverInto turns a handler's panic into an error, so that it is answered and logged like one.
func recoverInto(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
	}
}
