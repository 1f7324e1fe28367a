package webhooks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/http/httpguts"

	"github.com/wophost/wophost/internal/egress"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/limits"
)

// Limits on what a subscription holds.
const (
	MaxEventTypes   = 200
	MaxSecretLength = 512
	MaxHeaders      = 32
	MaxHeaderBytes  = 8 << 10
	MinRateLimit    = 0.001
	MaxRateLimit    = 100_000
)

// CheckCallbackURL refuses a URL that callbacks may not go to.
func (s *Service) CheckCallbackURL(ctx context.Context, tenant, url string) error {
	return s.checkURL(ctx, egress.Use{Tenant: tenant, Purpose: egress.Callback}, url, fault.Validation, "callbackUrl")
}

func (s *Service) checkWebhookURL(ctx context.Context, tenant, url string) error {
	return s.checkURL(ctx, egress.Use{Tenant: tenant, Purpose: egress.Webhook}, url, fault.WebhookURLRejected, "url")
}

func (s *Service) checkURL(ctx context.Context, use egress.Use, url string, code fault.Code, field string) error {
	err := s.egress.Check(ctx, use, url)
	if refusal, refused := errors.AsType[*egress.Refusal](err); refused {
		return fault.New(code, field+" is refused: "+refusal.Reason).With(fault.Details{Field: field})
	}
	return err
}

func (s Settings) check() error {
	return cmp.Or(checkEvents(s.Events), checkTags(s.Tags), checkAlgorithms(s.SignatureAlgorithms), s.checkSending())
}

func (s Settings) checkSending() error {
	if !slices.Contains([]string{http.MethodPost, http.MethodPut, http.MethodPatch}, s.Method) {
		return fault.Invalid("method", "method must be POST, PUT or PATCH")
	}
	if s.RateLimit != 0 && !(s.RateLimit >= MinRateLimit && s.RateLimit <= MaxRateLimit) {
		return fault.Invalid("rateLimit", fmt.Sprintf("rateLimit must be from %g to %d attempts a second, or 0 for none", MinRateLimit, MaxRateLimit))
	}
	return cmp.Or(
		checkBound("connectTimeoutMs", s.ConnectTimeoutMs, egress.MaxConnect.Milliseconds()),
		checkBound("responseTimeoutMs", s.ResponseTimeoutMs, egress.MaxResponse.Milliseconds()),
		checkBound("maxResponseBytes", s.MaxResponseBytes, egress.MaxBody))
}

func checkBound(field string, value, limit int64) error {
	if value < 0 || value > limit {
		return overLimit(field, limit, "%s must be from 1 to %d, or 0 for the default")
	}
	return nil
}

// overLimit formats a message with the field and then the limit.
func overLimit(field string, limit int64, format string) error {
	return fault.New(fault.Validation, fmt.Sprintf(format, field, limit)).With(fault.Details{Field: field, Limit: limit})
}

func checkTags(tags []string) error {
	if len(tags) > limits.Tags {
		return overLimit("tags", limits.Tags, "%s may list at most %d tags")
	}
	if slices.ContainsFunc(tags, func(tag string) bool { return utf8.RuneCountInString(tag) > limits.TagLength }) {
		return overLimit("tags", limits.TagLength, "each of %s may have at most %d characters")
	}
	return nil
}

func checkAlgorithms(algorithms []string) error {
	sorted := slices.Sorted(slices.Values(algorithms))
	if !slices.Equal(sorted, []string{AlgorithmV1}) && !slices.Equal(sorted, []string{AlgorithmStandard, AlgorithmV1}) {
		return fault.Invalid("signatureAlgorithms", `signatureAlgorithms must be ["v1"] or ["v1","standard-webhooks-1"]`)
	}
	return nil
}

func checkStandardSecret(secret string) error {
	if standardKey(secret) == nil {
		return fault.Invalid("secret", fmt.Sprintf("secret must be %s followed by the base64 of %d to %d bytes, as from: echo %[1]s$(openssl rand -base64 32)",
			secretPrefix, minSecretBytes, maxSecretBytes))
	}
	return nil
}

var (
	reservedHeaders = []string{"host", "content-length", "content-type", "content-encoding", "expect",
		"connection", "keep-alive", "proxy-authenticate", "proxy-authorization", "proxy-connection",
		"te", "trailer", "trailers", "transfer-encoding", "upgrade"}
	reservedPrefixes = []string{"openwop-", "x-openwop-", "webhook-", "wophost-"}
)

func isReserved(header string) bool {
	// Gateways in the style of CGI read an underscore as a hyphen.
	name := strings.ReplaceAll(strings.ToLower(header), "_", "-")
	return slices.Contains(reservedHeaders, name) ||
		slices.ContainsFunc(reservedPrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// checkHeaders never quotes a value, which may be a credential.
func checkHeaders(headers map[string]string) error {
	if len(headers) > MaxHeaders {
		return overLimit("headers", MaxHeaders, "%s may hold at most %d headers")
	}
	size, seen := 0, map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		if size += len(name) + len(headers[name]); size > MaxHeaderBytes {
			return overLimit("headers", MaxHeaderBytes, "%s may hold at most %d bytes in all")
		}
		switch {
		case !httpguts.ValidHeaderFieldName(name):
			return fault.Invalid("headers", "a header's name may hold only letters, digits and marks such as - and _")
		case isReserved(name):
			return fault.Invalid("headers", fmt.Sprintf("the header %s is reserved", name))
		case seen[strings.ToLower(name)]:
			return fault.Invalid("headers", fmt.Sprintf("the header %s is given twice", name))
		case !httpguts.ValidHeaderFieldValue(headers[name]):
			return fault.Invalid("headers", fmt.Sprintf("the value of the header %s holds a line break or another control character", name))
		}
		seen[strings.ToLower(name)] = true
	}
	return nil
}

// ParseHeaders reads custom headers as people type them, each as "Name: value". It skips empty lines.
func ParseHeaders(lines []string) (map[string]string, error) {
	headers := map[string]string{}
	for _, line := range lines {
		name, value, found := strings.Cut(line, ":")
		name = strings.TrimSpace(name)
		if _, repeated := headers[name]; repeated {
			return nil, fmt.Errorf("gives %s twice", name)
		} else if found {
			headers[name] = strings.TrimSpace(value)
		} else if name != "" {
			return nil, errors.New("must be written as Name: value")
		}
	}
	return headers, nil
}

// GuardsCallbacks is false if the operator lets callbacks into the private network
// beyond single origins. The protocol then forbids advertising them.
func (s *Service) GuardsCallbacks() bool { return !s.egress.AllowsRanges(egress.Callback) }
