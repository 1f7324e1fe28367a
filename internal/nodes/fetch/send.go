package fetch

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/wophost/wophost/internal/backoff"
	"github.com/wophost/wophost/internal/egress"
	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/fair"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/nodes"
)

// retriesWhileBusy gives a first request that is still being served some 20 s more to end.
const retriesWhileBusy = 4

// Perform sends the request once, through the egress guard.
func (f *node) Perform(ctx context.Context, attempt nodes.Attempt) (expr.Values, error) {
	stored, err := readRequest(attempt.Request)
	if err != nil {
		return nil, err
	}
	keyring := f.newKeyring(attempt, stored)
	request := f.assemble(ctx, stored, &keyring)
	if keyring.err != nil {
		return nil, keyring.err
	}
	request.AwaitRoom = attempt.AwaitRoom
	if f.charset != nil {
		if request.Body, err = f.charset.NewEncoder().Bytes(request.Body); err != nil {
			return nil, &nodes.Failure{Code: fault.Validation, Message: "body: it has a character that the content type's charset lacks"}
		}
	}
	if stored.Auth != nil {
		if err := f.authorize(ctx, request, stored.Auth, &keyring, ""); err != nil {
			return nil, err
		}
	}
	outputs := expr.Values{"attempts": expr.Int(int64(attempt.Number))}
	if f.sendsKey {
		request.Header.Set(idempotencyHeader, attempt.IdempotencyKey)
		outputs["idempotencyKey"] = expr.String(attempt.IdempotencyKey)
	}
	if attempt.Traceparent != "" && request.Header.Get("Traceparent") == "" {
		request.Header.Set("Traceparent", attempt.Traceparent)
	}

	started := time.Now()
	response, err := f.send(ctx, request, stored.Auth, &keyring)
	outputs["durationMs"] = expr.Int(time.Since(started).Milliseconds())
	if failure, ok := errors.AsType[*nodes.Failure](err); ok {
		return nil, failure
	}
	if refusal, ok := errors.AsType[*egress.Refusal](err); ok {
		return nil, &nodes.Failure{Code: fault.EgressDenied, Message: "the request was not sent: " + refusal.Error()}
	}
	if (err != nil || response.Cut) && ctx.Err() != nil {
		return nil, ctx.Err()
	}

	secrets := slices.AppendSeq(keyring.made, maps.Values(keyring.opened))
	if isLongToRead(response, slices.Concat(secrets, stored.Hidden.Texts)) {
		work := fair.Computation{Tenant: attempt.Tenant}
		_ = work.AwaitTurn(ctx) // a shutdown only ends the wait, since the answer must not be lost
		defer work.Rest()
	}
	redactor := newRedactor(secrets, stored.Hidden)
	isRepeat := request.Header.Get(idempotencyHeader) != "" && (attempt.Number > 1 || attempt.MayRepeat)
	failure := f.read(response, err, redactor, isRepeat, outputs)
	if failure == nil {
		return outputs, nil
	}
	if failure.Outputs = outputs; response.Status == http.StatusConflict && attempt.MayRepeat && f.hasDefaultRetry {
		failure.ExtraRetries = retriesWhileBusy
	}
	return nil, failure
}

// isLongToRead picks the responses that take turns at a processor: hundreds may arrive at once.
func isLongToRead(response egress.Response, redacted []string) bool {
	const longRead, timesRedacted = 16 << 10, 4
	work := len(response.Body)
	for _, text := range redacted {
		work += timesRedacted * len(text)
	}
	return work > longRead || response.Header.Get("Content-Encoding") != ""
}

// read adds the response to outputs. It returns nil only for a whole and sound 2xx response.
func (f *node) read(response egress.Response, sendErr error, redactor redactor, isRepeat bool, outputs expr.Values) *nodes.Failure {
	// Half a response must not pass an edge that tests for its status.
	unanswered := func(failure *nodes.Failure) *nodes.Failure {
		outputs["status"], outputs["headers"], outputs["body"] = expr.Int(0), expr.Values{}.Object(), expr.Null
		outputs["networkError"], failure.OutcomeUnknown = expr.String(failure.Message), true
		return failure
	}
	if sendErr != nil {
		return unanswered(&nodes.Failure{Code: fault.UpstreamUnavailable, Message: "the service gave no response: " + sendErr.Error(), Retryable: true})
	}
	isSuccess := response.Status/100 == 2
	var content content
	damage := errCut
	if !response.Cut {
		content, damage = decodeContent(response.Header, response.Body)
	}
	// A refusal is understood from its status, though a proxy's page may be in place of the JSON that it declares.
	if response.Cut || damage != nil && isSuccess {
		failure := statusFailure(response, isRepeat)
		failure.Message += ", but its body " + damage.Error()
		return unanswered(failure)
	}
	outputs["status"], outputs["headers"], outputs["body"] = expr.Int(int64(response.Status)), redactor.headers(response.Header), redactor.body(content)
	if content.binary != nil {
		outputs["bodyEncoding"] = expr.String("base64")
	}
	if isSuccess {
		return nil
	}
	failure := statusFailure(response, isRepeat)
	if response.Status/100 == 3 {
		failure.Message += ", and redirects are not followed"
	} else if why := reason(outputs["body"]); why != "" && f.quotesRefusals && content.binary == nil {
		failure.Message += ": " + why
	}
	return failure
}

var errCut = errors.New("broke off or passed the size or time limit")

func (f *node) assemble(ctx context.Context, stored storedRequest, keyring *keyring) egress.Request {
	request := egress.Request{
		Use:    egress.Use{Tenant: keyring.tenant, Purpose: egress.Fetch},
		Method: stored.Method,
		URL:    keyring.complete(ctx, stored.URL),
		Header: make(http.Header, len(stored.Headers)+2),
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
	// With no such header, a service may choose any coding.
	request.Header.Set("Accept-Encoding", "identity")
	body := keyring.complete(ctx, stored.Body)
	if f.isForm {
		body = strings.TrimPrefix(body, "&")
	}
	request.Body = []byte(body)
	return request
}

// keyring opens the secrets of one attempt, and keeps the first error.
type keyring struct {
	secrets SecretStore
	tenant  string
	// destination is the URL up to its first secret, which is always past the host.
	destination string
	opened      map[string]string
	// made lists the tokens and the encoded passwords that were sent.
	made []string
	// filled counts the bytes of secrets that the request has so far.
	filled int
	err    error
}

// maxSecretBytes is four of the largest. A request's own limit is checked before its secrets are known.
const maxSecretBytes = 64 << 10

func (k *keyring) complete(ctx context.Context, d draft) string {
	var text strings.Builder
	for _, p := range d {
		text.WriteString(p.Text)
		if p.Secret == "" || k.err != nil {
			continue
		}
		value := k.open(ctx, p.Secret)
		if k.filled += len(value); k.filled > maxSecretBytes {
			k.err = &nodes.Failure{Code: fault.Validation, Message: "the request was not sent: its secrets come to more than 64 KiB, counting each use"}
		}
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
	k.err = credentialFailure(err)
	if k.opened == nil {
		k.opened = map[string]string{}
	}
	k.opened[name] = value
	return value
}

// statusFailure judges a status. To a repeated Idempotency-Key, 409 says that
// the first request is still being served, and may yet succeed.
func statusFailure(response egress.Response, isRepeat bool) *nodes.Failure {
	status := response.Status
	isUnknown := status >= 500 || status == http.StatusConflict && isRepeat
	return &nodes.Failure{
		Code:       fault.UpstreamUnavailable,
		Message:    strings.TrimSpace(fmt.Sprintf("the service answered %d %s", status, http.StatusText(status))),
		Details:    expr.Values{"status": expr.Int(int64(status))}.Object().Real,
		Retryable:  isUnknown || status == http.StatusRequestTimeout || status == http.StatusTooManyRequests,
		RetryAfter: min(backoff.RetryAfter(response.Header, time.Now()), time.Hour),
		// A service may well answer a call that it has carried out with the address of the result.
		OutcomeUnknown: isUnknown || status == http.StatusFound || status == http.StatusSeeOther,
	}
}
