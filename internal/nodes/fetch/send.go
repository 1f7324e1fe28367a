package fetch

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/wophost/wophost/internal/egress"
	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/nodes"
	"github.com/wophost/wophost/internal/secrets"
)

// Perform sends the request once, through the egress guard.
func (f *node) Perform(ctx context.Context, attempt nodes.Attempt) (expr.Values, error) {
	var stored storedRequest
	if err := json.Unmarshal(attempt.Request.Real, &stored); err != nil {
		// The decoder's message could quote a sensitive value.
		return nil, &nodes.Failure{Code: fault.Internal, Message: "the recorded request cannot be read"}
	}
	keyring := keyring{secrets: f.Secrets, tenant: attempt.Tenant, destination: stored.URL[0].Text}
	request := f.assemble(ctx, stored, &keyring)
	if keyring.err != nil {
		return nil, keyring.err
	}
	outputs := expr.Values{"attempts": expr.Int(int64(attempt.Number))}
	if f.sendsKey {
		request.Header.Set(idempotencyHeader, attempt.IdempotencyKey)
		outputs["idempotencyKey"] = expr.String(attempt.IdempotencyKey)
	}

	started := time.Now()
	response, err := f.Egress.Do(ctx, request)
	outputs["durationMs"] = expr.Int(time.Since(started).Milliseconds())
	if refusal, ok := errors.AsType[*egress.Refusal](err); ok {
		return nil, &nodes.Failure{Code: fault.EgressDenied, Message: "the request was not sent: " + refusal.Error()}
	}
	if (err != nil || response.Cut) && ctx.Err() != nil {
		return nil, ctx.Err()
	}

	failure := judge(response, err)
	if failure != nil && !f.routesOnStatus {
		return nil, failure
	}
	if err != nil || response.Cut {
		// Half a response must not pass an edge that tests for its status.
		response = egress.Response{}
		outputs["networkError"] = expr.String(failure.Message)
	}
	redactor := newRedactor(slices.Collect(maps.Values(keyring.opened)), stored.Hidden)
	outputs["status"] = expr.Int(int64(response.Status))
	outputs["headers"] = redactor.headers(response.Header)
	outputs["body"] = redactor.body(response.Body, isJSONType(mediaType(response.Header.Get(contentTypeHeader))))
	if failure != nil {
		failure.Outputs = outputs
		return nil, failure
	}
	return outputs, nil
}

func (f *node) assemble(ctx context.Context, stored storedRequest, keyring *keyring) egress.Request {
	request := egress.Request{
		Use:    egress.Use{Tenant: keyring.tenant, Purpose: egress.Fetch},
		Method: stored.Method,
		URL:    keyring.complete(ctx, stored.URL),
		Header: make(http.Header, len(stored.Headers)+1),
		Limits: egress.Limits{Response: f.timeout},
	}
	if query := keyring.complete(ctx, stored.Query); query != "" {
		if !strings.Contains(request.URL, "?") {
			query = "?" + query[len("&"):]
		}
		request.URL += query
	}
	for _, name := range slices.Sorted(maps.Keys(stored.Headers)) {
		request.Header[name] = []string{keyring.complete(ctx, stored.Headers[name])}
	}
	body := keyring.complete(ctx, stored.Body)
	if f.isForm {
		body = strings.TrimPrefix(body, "&")
	}
	request.Body = []byte(body)
	return request
}

// keyring opens the secrets of one attempt, and keeps the first error.
type keyring struct {
	secrets *secrets.Service
	tenant  string
	// destination is the URL up to its first secret, which is always past the host.
	destination string
	opened      map[string]string
	err         error
}

func (k *keyring) complete(ctx context.Context, d draft) string {
	var text strings.Builder
	for _, p := range d {
		text.WriteString(p.Text)
		if p.Secret == "" || k.err != nil {
			continue
		}
		value := k.open(ctx, p.Secret)
		escaped, err := p.Place.escape(value)
		if err != nil && k.err == nil {
			k.err = &nodes.Failure{Code: fault.Validation, Message: fmt.Sprintf("the secret %s does not fit a %s: it %v", p.Secret, p.Place, err)}
		}
		text.WriteString(escaped)
	}
	return text.String()
}

func (k *keyring) open(ctx context.Context, name string) string {
	if value, ok := k.opened[name]; ok {
		return value
	}
	value, err := k.secrets.Open(ctx, k.tenant, name, k.destination)
	if k.err = err; fault.Is(err, fault.CredentialNotFound) || fault.Is(err, fault.CredentialForbidden) {
		k.err = &nodes.Failure{Code: fault.From(err).Code, Message: fault.From(err).Message}
	}
	if k.opened == nil {
		k.opened = map[string]string{}
	}
	k.opened[name] = value
	return value
}

// judge returns nil only for a whole 2xx response. It quotes nothing that the service wrote.
func judge(response egress.Response, err error) *nodes.Failure {
	if err != nil {
		return &nodes.Failure{Code: fault.UpstreamUnavailable, Message: "the service gave no response: " + err.Error(), Retryable: true}
	}
	status := response.Status
	if status/100 == 2 && !response.Cut {
		return nil
	}
	failure := &nodes.Failure{
		Code:       fault.UpstreamUnavailable,
		Message:    strings.TrimSpace(fmt.Sprintf("the service answered %d %s", status, http.StatusText(status))),
		Details:    expr.Values{"status": expr.Int(int64(status))}.Object().Real,
		Retryable:  status >= 500 || status == http.StatusRequestTimeout || status == http.StatusTooManyRequests,
		RetryAfter: retryAfter(response.Header.Get("Retry-After")),
	}
	switch {
	case response.Cut:
		failure.Message += ", but its body broke off or passed the size or time limit"
	case status/100 == 3:
		failure.Message += ", and redirects are not followed"
	}
	return failure
}

func retryAfter(header string) time.Duration {
	const longest = time.Hour
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil {
		return min(time.Duration(seconds)*time.Second, longest)
	}
	if at, err := http.ParseTime(header); err == nil {
		return min(max(time.Until(at), 0), longest)
	}
	return 0
}
