// Package fetch is the node type that makes an HTTP request.
//
// Starting the node fills its templates with the run's data and gives a stored
// request, which names secrets but holds none. Each attempt adds the secrets,
// sends the request through the egress guard and takes them out of the response.
package fetch

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/net/http/httpguts"
	"golang.org/x/text/encoding"
	"golang.org/x/text/unicode/norm"

	"github.com/wophost/wophost/internal/egress"
	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/nodes"
	"github.com/wophost/wophost/internal/workflow"
)

// Options are what sending needs. Validating needs none.
type Options struct {
	Egress  Sender
	Secrets SecretStore
	OAuth   TokenSource
	// PublicURL begins every resume URL. It has no trailing slash.
	PublicURL string
}

// Type is core.openwop.http.fetch, for nodes.NewCatalog.
func Type(options Options) nodes.Type {
	return nodes.Type{ID: "core.openwop.http.fetch", Compile: options.compile}
}

type config struct {
	URL         string                    `json:"url"`
	Method      string                    `json:"method"`
	Headers     map[string]string         `json:"headers"`
	Query       map[string]jsontext.Value `json:"query"`
	Body        jsontext.Value            `json:"body"`
	Auth        *authConfig               `json:"auth" doc:"Sets the Authorization header."`
	Await       *awaitConfig              `json:"await" doc:"Waits for the service to post its result to ${resumeUrl}."`
	BusinessKey string                    `json:"businessKey"`
	ReuseResult bool                      `json:"reuseResult" doc:"Takes the businessKey's earlier result even after a new approval, or for another item of a list."`
	TimeoutMs   int64                     `json:"timeoutMs"`
	Retry       *retryConfig              `json:"retry"`
	Idempotency struct {
		Mode string `json:"mode"`
	} `json:"idempotency"`
}

type retryConfig struct {
	MaxAttempts    *int   `json:"maxAttempts"`
	InitialDelayMs *int64 `json:"initialDelayMs"`
	MaxDelayMs     *int64 `json:"maxDelayMs"`
}

// node is one compiled fetch. Start renders a storedRequest; Perform sends it.
type node struct {
	Options
	traits           workflow.Traits
	method           string
	url, query, body template
	headers          map[string]template
	businessKey      template
	keyReads         []expr.Reference
	reusesResult     bool
	auth             *authTemplate
	timeout, await   time.Duration
	isForm           bool
	sendsKey         bool
	// hasDefaultRetry is false where the author has chosen the attempts.
	hasDefaultRetry bool
	// quotesRefusals is false where the author has marked the response's body as sensitive.
	quotesRefusals bool
	// charset is the one that the request's content type declares, if any.
	charset encoding.Encoding
}

// storedRequest is the stored form of one request. Business keys remember a hash
// of its JSON, so a new member must be left out where it is not used.
type storedRequest struct {
	Method  string           `json:"method"`
	URL     draft            `json:"url"`
	Query   draft            `json:"query,omitempty"`
	Headers map[string]draft `json:"headers,omitempty"`
	Body    draft            `json:"body,omitempty"`
	Auth    *storedAuth      `json:"auth,omitzero"`
	Hidden  sensitiveTexts   `json:"hidden,omitzero"`
}

func readRequest(request expr.Value) (stored storedRequest, err error) {
	if err := json.Unmarshal(request.Real, &stored); err != nil {
		// The decoder's message could quote a sensitive value.
		return stored, &nodes.Failure{Code: fault.Internal, Message: "the recorded request cannot be read"}
	}
	return stored, nil
}

const (
	contentTypeHeader = "Content-Type"
	idempotencyHeader = "Idempotency-Key"
)

var (
	safeMethods     = []string{http.MethodGet, http.MethodHead, http.MethodOptions}
	methods         = append([]string{http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete}, safeMethods...)
	reservedHeaders = []string{
		"Accept-Encoding", "Connection", "Content-Length", "Expect", "Host", "Keep-Alive", "Proxy-Authorization",
		"Proxy-Connection", "Te", "Trailer", "Transfer-Encoding", "Upgrade",
	}
	outputNames = []string{"status", "headers", "body", "bodyEncoding", "durationMs", "attempts", "idempotencyKey", "networkError", workflow.InDoubtOutput}
	outputTypes = map[string]expr.Type{
		"status": expr.NumberType, "durationMs": expr.NumberType, "attempts": expr.NumberType, "headers": {Kind: '{', LowerCase: true},
	}
)

func (o Options) compile(spec workflow.NodeSpec) nodes.Runner {
	config := config{Method: http.MethodGet, TimeoutMs: 30_000}
	if !spec.Decode(&config) {
		return &node{}
	}
	f := &node{
		Options:         o,
		method:          strings.ToUpper(config.Method),
		timeout:         time.Duration(config.TimeoutMs) * time.Millisecond,
		hasDefaultRetry: config.Retry == nil,
		quotesRefusals:  !spec.IsSensitiveOutput("body"),
	}
	spec.OneOf(f.method, methods, "method")
	if longest := egress.MaxFetchResponse.Milliseconds(); config.TimeoutMs < 100 || config.TimeoutMs > longest {
		spec.Problem(fmt.Sprintf("timeoutMs must be from 100 to %d", longest), "timeoutMs")
	}
	mode, isSafe := cmp.Or(config.Idempotency.Mode, "auto"), slices.Contains(safeMethods, f.method)
	spec.OneOf(mode, []string{"auto", "disabled"}, "idempotency", "mode")
	f.sendsKey = mode == "auto" && !isSafe

	if config.Await != nil {
		spec.OfferResumeURL()
	}
	f.url = compileURL(spec, config.URL)
	f.query = compileFields(spec, config.Query, asQueryField, "", "query")
	f.compileHeaders(spec, config.Headers)
	f.compileBody(spec, config.Body)
	if !isSafe {
		f.guardFields()
	}
	f.compileAuth(spec, config.Auth)
	f.compileBusinessKey(spec, config.BusinessKey)
	if f.reusesResult = config.ReuseResult; f.reusesResult && config.BusinessKey == "" {
		spec.Problem("only a businessKey keeps a result to reuse; add one, or leave this out", "reuseResult")
	}
	if f.namesSecret() && slices.ContainsFunc(f.url, func(p part) bool { return p.place == asBase || p.place == inHost }) {
		spec.Problem("a request that carries a secret must spell out its scheme, host and port, so that no run's data can choose where the secret goes", "url")
	}
	f.traits = workflow.Traits{SideEffect: true, ReadOnly: isSafe, Outputs: outputNames, OutputTypes: outputTypes}
	if config.Await != nil {
		f.compileAwait(spec, *config.Await)
	}
	switch {
	case config.Retry != nil:
		f.traits.Retry, f.traits.RetryConfigured = compileRetry(spec, *config.Retry), true
	case isSafe || f.sendsKey:
		f.traits.Retry = compileRetry(spec, retryConfig{})
	default:
		// Repeating this request could repeat its effect, so only the node itself can ask for retries.
		f.traits.Retry, f.traits.RetryConfigured = &workflow.Retry{}, true
	}
	return f
}

func compileRetry(spec workflow.NodeSpec, config retryConfig) *workflow.Retry {
	attempts := *cmp.Or(config.MaxAttempts, new(3))
	initial := *cmp.Or(config.InitialDelayMs, new(int64(500)))
	longest := *cmp.Or(config.MaxDelayMs, new(max(initial, 8000)))
	if attempts < 1 || attempts > 100 {
		spec.Problem("maxAttempts must be from 1 to 100", "retry", "maxAttempts")
	}
	if initial < 1 || longest < initial || longest > (24*time.Hour).Milliseconds() {
		spec.Problem("the delays must be from 1 ms to a day, and maxDelayMs at least initialDelayMs", "retry")
	}
	return &workflow.Retry{Max: attempts - 1, Initial: time.Duration(initial) * time.Millisecond, Longest: time.Duration(longest) * time.Millisecond}
}

func (f *node) compileHeaders(spec workflow.NodeSpec, headers map[string]string) {
	f.headers = make(map[string]template, len(headers)+1)
	for _, written := range slices.Sorted(maps.Keys(headers)) {
		name := http.CanonicalHeaderKey(written)
		value := compileTemplate(spec.SecretText(headers[written], "headers", written), inHeader)
		_, repeated := f.headers[name]
		_, isConstant := value.constant()
		problem := ""
		switch {
		case !httpguts.ValidHeaderFieldName(name):
			problem = "this is not a valid header name"
		case repeated:
			problem = "this header is given twice"
		case slices.Contains(reservedHeaders, name):
			problem = "the host sets this header itself"
		case name == idempotencyHeader && f.sendsKey:
			problem = "the host sends this header itself; set businessKey, or disable idempotency to send your own"
		case name == contentTypeHeader && !isConstant:
			problem = "the content type decides how the body's values are escaped, so it cannot be computed"
		case slices.ContainsFunc(value, func(p part) bool { return !httpguts.ValidHeaderFieldValue(p.literal) }):
			problem = "a header's value " + errControlCharacter.Error()
		}
		if problem != "" {
			spec.Problem(problem, "headers", written)
		}
		f.headers[name] = value
	}
}

func (f *node) compileBusinessKey(spec workflow.NodeSpec, written string) {
	text := spec.Text(written, "businessKey")
	f.businessKey = compileTemplate(text, inKey)
	_, given := expr.Plain(spec.Config).At("businessKey")
	if _, isConstant := f.businessKey.constant(); given && text != nil && isConstant {
		spec.Problem("a business key needs a ${…} that tells one call from another, as in refund-${refundId}", "businessKey")
	}
	if text == nil {
		return
	}
	for _, part := range text.Parts {
		if part.Program != nil {
			f.keyReads = append(f.keyReads, part.Program.References()...)
		}
	}
}

// KeyReads implements workflow.Keyed.
func (f *node) KeyReads() []expr.Reference { return f.keyReads }

// ReusesResult implements workflow.Keyed.
func (f *node) ReusesResult() bool { return f.reusesResult }

func (f *node) namesSecret() bool { return slices.ContainsFunc(f.templates(), template.namesSecret) }

func (f *node) templates() []template {
	all := slices.AppendSeq([]template{f.url, f.query, f.body}, maps.Values(f.headers))
	if f.auth != nil {
		all = append(all, f.auth.username, f.auth.password)
	}
	return all
}

func (f *node) Traits() workflow.Traits { return f.traits }

func (f *node) Start(scope expr.Scope, inputs expr.Values) (nodes.Outcome, error) {
	effect, err := f.renderBusinessKey(scope, inputs)
	if err != nil {
		return nil, err
	}
	effect.Await = f.await
	r := &rendering{inputs: inputs}
	r.scope = watchedScope{Scope: scope, sensitiveReads: &r.sensitiveReads}
	request := storedRequest{Method: f.method, URL: f.url.render(r, "url"), Query: f.query.render(r, "query"), Headers: make(map[string]draft, len(f.headers))}
	if r.size > egress.MaxURLLength {
		r.refuse("url", fmt.Errorf("it came out longer than %d characters", egress.MaxURLLength))
	}
	for _, name := range slices.Sorted(maps.Keys(f.headers)) {
		request.Headers[name] = f.headers[name].render(r, "headers."+name)
	}
	request.Body, request.Auth = f.body.render(r, "body"), f.auth.render(r)
	request.Hidden = r.sensitiveReads.hidden(inputs)
	if r.failure != nil {
		return nil, r.failure
	}

	stored, err := json.Marshal(request, json.Deterministic(true))
	if err != nil {
		return nil, &nodes.Failure{Code: fault.Internal, Message: "the request could not be recorded"}
	}
	if effect.Request = expr.Plain(stored); r.sensitiveReads.isSensitive() {
		effect.Request = expr.Sensitive(stored)
	}
	return effect, nil
}

// The key is not part of the request, so a sensitive one masks nothing in the response.
func (f *node) renderBusinessKey(scope expr.Scope, inputs expr.Values) (effect nodes.Effect, err error) {
	r := &rendering{scope: scope, inputs: inputs}
	var key, asSpelt strings.Builder
	for _, p := range f.businessKey {
		text := template{p}.render(r, "businessKey").withoutSecrets()
		asSpelt.WriteString(text)
		if p.source != nil && r.lastKind == '0' {
			text = expr.ShortestNumber(text)
		}
		key.WriteString(text)
	}
	if effect.BusinessKey = norm.NFC.String(key.String()); effect.BusinessKey != asSpelt.String() {
		effect.KeyAsSpelt = asSpelt.String()
	}
	return effect, r.failure
}
