package fetch_test

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"pgregory.net/rapid"

	"github.com/wophost/wophost/internal/audit"
	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/egress"
	"github.com/wophost/wophost/internal/egress/egresstest"
	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/nodes"
	"github.com/wophost/wophost/internal/nodes/fetch"
	"github.com/wophost/wophost/internal/nodes/nodetest"
	"github.com/wophost/wophost/internal/seal"
	"github.com/wophost/wophost/internal/secrets"
	"github.com/wophost/wophost/internal/secrets/oauth"
	"github.com/wophost/wophost/internal/store/storetest"
)

const (
	secret        = `sk/live+"4eC39 HqLy&jWD`
	form          = `headers: {content-type: application/x-www-form-urlencoded}`
	routeOnStatus = `{from: n, to: next, condition: outputs.status == 200}`
)

// service is a loopback server, and all that a fetch node needs to call it.
type service struct {
	*httptest.Server
	options fetch.Options
	clock   storetest.Clock

	mu       sync.Mutex
	requests int
	last     *http.Request
	body     string
}

func newService(t *testing.T, answer http.HandlerFunc) *service {
	s := &service{}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		s.mu.Lock()
		s.requests, s.last, s.body = s.requests+1, r, string(body)
		s.mu.Unlock()
		if answer != nil {
			answer(w, r)
		}
	}))
	t.Cleanup(s.Close)
	client, err := egress.New(egress.Options{
		Allow: []string{s.URL}, Limits: egress.Limits{Body: 64 << 10},
		Resolver: &egresstest.Resolver{}, Dialer: &egresstest.Dialer{Loopback: true},
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	options := storetest.Migrated(t)
	options.Clock = s.clock.Now
	db, key := storetest.OpenWith(t, options), seal.NewKey([seal.KeyBytes]byte{1})
	s.options = fetch.Options{Egress: client, Secrets: secrets.New(secrets.Options{DB: db, Key: key, Audit: audit.New(audit.Options{DB: db, Key: key})})}
	s.options.OAuth = oauth.New(oauth.Options{DB: db, Key: key, Audit: audit.New(audit.Options{DB: db, Key: key}), Egress: client})
	for name, request := range map[string]secrets.PutRequest{
		"KEY":       {Value: secret, Hosts: []string{s.URL}},
		"LINES":     {Value: "first\nsecond", Hosts: []string{s.URL}},
		"ELSEWHERE": {Value: secret, Hosts: []string{"api.example.com"}},
	} {
		if _, err := s.options.Secrets.(*secrets.Service).Put(t.Context(), auth.Principal{Subject: auth.Subject{Tenant: "acme"}}, name, request, nil); err != nil {
			t.Fatal(err)
		}
	}
	return s
}

// fetch makes one attempt. In config, SERVICE stands for the server's origin.
func (s *service) fetch(t *testing.T, config, edges string, scope nodetest.Variables) (expr.Values, error) {
	t.Helper()
	node := nodetest.Load(t, s.options, `type: core.openwop.http.fetch, config: {`+strings.ReplaceAll(config, "SERVICE", s.URL)+`}`, edges)
	outcome, err := nodetest.StartNode(t, node, scope)
	if err != nil {
		return nil, err
	}
	request := outcome.(nodes.Effect).Request
	if strings.Contains(string(request.Real), "4eC39") {
		t.Errorf("the stored request holds the secret: %s", request.Real)
	}
	return node.Step.(nodes.Performer).Perform(t.Context(), nodes.Attempt{Tenant: "acme", Request: request, IdempotencyKey: "key-1", Number: 1})
}

func (s *service) mustFetch(t *testing.T, config string, scope nodetest.Variables) expr.Values {
	t.Helper()
	outputs, err := s.fetch(t, config, "", scope)
	if err != nil {
		t.Fatal(err)
	}
	return outputs
}

func (s *service) received() (*http.Request, string, int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.last, s.body, s.requests
}

func TestAnyTextArrivesAsTheValueItWas(t *testing.T) {
	s := newService(t, nil)
	awkward := rapid.SampledFrom([]string{"/", "../", "?", "#", "&x=", "%2F", `"`, `\`, " ", "+", "${secrets.KEY}", `"},{"secret":"KEY`, "{{a}}", "é", "a"})
	for seed := range 60 {
		text := strings.Join(rapid.SliceOfN(awkward, 1, 5).Example(seed), "")
		s.mustFetch(t, `method: POST, url: "SERVICE/items/${a}/x?p=${a}", query: {q: "${a}"}, headers: {X-Value: "<${a}>"},
          body: {whole: "${a}", inside: "<${a}>", signed: "${a}:${secrets.KEY}"}`, nodetest.Variables{"a": expr.String(text)})
		r, body, _ := s.received()
		var got map[string]string
		if err := json.Unmarshal([]byte(body), &got); err != nil || len(got) != 3 || got["whole"] != text || got["inside"] != "<"+text+">" || got["signed"] != text+":"+secret {
			t.Fatalf("%q: the body was %s", text, body)
		}
		segments, query := strings.Split(r.URL.EscapedPath(), "/"), r.URL.Query()
		if segment, _ := url.PathUnescape(segments[2]); len(segments) != 4 || segment != text || len(query) != 2 || query.Get("p") != text || query.Get("q") != text {
			t.Fatalf("%q: the target was %s", text, r.RequestURI)
		}
		if r.Header.Get("X-Value") != "<"+text+">" {
			t.Fatalf("%q: the header was %q", text, r.Header.Get("X-Value"))
		}
	}
}

func TestRequestShapes(t *testing.T) {
	s := newService(t, nil)
	scope := nodetest.Variables{"a": nodetest.Plain(`"x<&y"`), "b": nodetest.Plain(`{"id":9007199254740993,"tags":["p q",2],"none":null,"base":"` + s.URL + `/v1"}`)}
	for config, want := range map[string]string{
		`url: "SERVICE", query: {tag: "${b.tags}", skip: "${b.none}", n: 1}`:                                                 `GET /?n=1&tag=p+q&tag=2   `,
		`url: "${b.base}/orders/${b.id}", method: delete`:                                                                    `DELETE /v1/orders/9007199254740993 key-1  `,
		`url: "SERVICE/", method: PUT, body: {id: "${b.id}"}, idempotency: {mode: disabled}`:                                 `PUT /  application/json {"id":9007199254740993}`,
		`url: "SERVICE/{{id}}", method: POST}, inputs: {variables: "${b}", body: [1]`:                                        `POST /9007199254740993 key-1 application/json [1]`,
		`url: "SERVICE/${secrets.KEY}", query: {k: "a b ${secrets.KEY}"}`:                                                    `GET /` + url.PathEscape(secret) + `?k=a+b+` + url.QueryEscape(secret) + `   `,
		`url: "SERVICE/", method: POST, headers: {content-type: text/xml}, body: "<a>${a}</a>"`:                              `POST / key-1 text/xml <a>x&lt;&amp;y</a>`,
		`url: "SERVICE/", method: POST, headers: {content-type: text/plain}, body: "say ${a}"`:                               `POST / key-1 text/plain say x<&y`,
		`url: "SERVICE/", method: POST, body: [1, {"k\"": ["${secrets.LINES}", null]}, "\\${secrets.KEY}"]`:                  `POST / key-1 application/json [1,{"k\"":["first\nsecond",null]},"${secrets.KEY}"]`,
		`url: "SERVICE/", method: POST, headers: {content-type: application/x-www-form-urlencoded}, body: {v: "${a}", w: 2}`: `POST / key-1 application/x-www-form-urlencoded v=x%3C%26y&w=2`,
	} {
		s.mustFetch(t, config, scope)
		r, body, _ := s.received()
		if got := strings.Join([]string{r.Method, r.RequestURI, r.Header.Get("Idempotency-Key"), r.Header.Get("Content-Type"), body}, " "); got != want {
			t.Errorf("%s\ngot  %q\nwant %q", config, got, want)
		}
	}
}

func TestAnEmptyListIsLeftOutOfALookupOrOnPurpose(t *testing.T) {
	s := newService(t, nil)
	for _, config := range []string{`query: {id: "${a}"}`, `method: POST, query: {id: "${size(a) > 0 ? a : null}"}`} {
		s.mustFetch(t, `url: SERVICE, `+config, nodetest.Variables{"a": nodetest.Plain(`[]`)})
		if r, _, _ := s.received(); r.RequestURI != "/" {
			t.Errorf("%s: sent %s", config, r.RequestURI)
		}
	}
}

func TestANullIsLeftOutOfALookupOrOnPurpose(t *testing.T) {
	s := newService(t, nil)
	for _, config := range []string{
		`query: {id: "${a.id}"}`, `method: DELETE, query: {id: null}`,
		`method: DELETE, query: {id: "${a.?id.orValue(null)}"}`, `method: POST, query: {id: "${has(a.id) ? a.id : null}"}`,
	} {
		s.mustFetch(t, `url: SERVICE, `+config, nodetest.Variables{"a": nodetest.Plain(`{"id":null}`)})
		if r, _, _ := s.received(); r.RequestURI != "/" {
			t.Errorf("%s: sent %s", config, r.RequestURI)
		}
	}
}

func TestFormsSpellOutWhatIsNested(t *testing.T) {
	s := newService(t, nil)
	scope := nodetest.Variables{"a": nodetest.Plain(`{"amount":10.50,"none":null,"items":[{"price":"p&1","tags":["x"]}]}`)}
	for body, want := range map[string]string{
		`{amount: 900, metadata: {order: 1042}, tag: [p, q]}`: `amount=900&metadata[order]=1042&tag=p&tag=q`,
		`{order: "${a}"}`: `order[amount]=10.50&order[items][0][price]=p&1&order[items][0][tags][0]=x`,
		`"${a}"`:          `amount=10.50&items[0][price]=p&1&items[0][tags][0]=x`,
		`{login: {user: ada, key: "${secrets.KEY}"}}`: `login[key]=` + secret + `&login[user]=ada`,
	} {
		s.mustFetch(t, `url: SERVICE, method: POST, `+form+`, body: `+body, scope)
		_, sent, _ := s.received()
		if got, _ := url.QueryUnescape(sent); got != want {
			t.Errorf("%s: sent %s", body, sent)
		}
	}
}

func TestABodyIsSentInItsCharset(t *testing.T) {
	s := newService(t, nil)
	s.mustFetch(t, `url: SERVICE, method: POST, headers: {content-type: "text/plain; charset=ISO-8859-1"}, body: Zoë`, nil)
	if _, sent, _ := s.received(); sent != "Zo\xeb" {
		t.Errorf("sent %q", sent)
	}
}

func TestWhatCannotBeSentSafelyIsNotSent(t *testing.T) {
	s := newService(t, nil)
	for _, c := range []struct {
		config, a string
		code      fault.Code
		message   string
	}{
		{`url: "SERVICE/users/${a}"`, `""`, fault.Validation, "in the path"},
		{`url: "SERVICE/users/${a}/keys"`, `".."`, fault.Validation, "in the path"},
		{`url: "SERVICE/users/${a}"`, `null`, fault.Validation, "not null"},
		{`url: "SERVICE/${a}"`, `"` + strings.Repeat("x", 2048) + `"`, fault.Validation, "longer than 2048"},
		{`url: "SERVICE", method: PUT, headers: {content-type: text/xml}, body: "<a>${a}</a>"`, `null`, fault.Validation, "not null"},
		{`url: "SERVICE", method: PUT, headers: {content-type: "text/plain; charset=latin1"}, body: "${a}"`, `"ł"`, fault.Validation, "charset lacks"},
		{`url: "SERVICE", method: PUT, ` + form + `, body: {m: "${a}"}`, `{"x][admin":1}`, fault.Validation, "bracket"},
		{`url: "SERVICE", method: PUT, ` + form + `, body: "${a}"`, `"x=1"`, fault.Validation, "must be an object"},
		{`url: "SERVICE", method: PUT, ` + form + `, body: "${a}"`, `{"` + strings.Repeat("x", 2000) + `":[null]}`, fault.Validation, "longer than 1,024"},
		{`url: "SERVICE", method: DELETE, query: {id: "${a}"}`, `[]`, fault.Validation, "for id holds an empty list"},
		{`url: "SERVICE?id=${a.join(',')}", method: DELETE`, `[]`, fault.Validation, "cannot be empty"},
		{`url: "SERVICE", method: DELETE, query: {id: "${a}"}`, `""`, fault.Validation, "cannot be empty"},
		{`url: "SERVICE", method: DELETE, query: {id: "${a}"}`, `[null]`, fault.Validation, "for id is null"},
		{`url: "SERVICE", method: DELETE, query: {id: "${a}"}`, `[""]`, fault.Validation, "cannot be empty"},
		{`url: "SERVICE", method: DELETE, query: {id: "${a.id}"}`, `{"id":null}`, fault.Validation, "for id is null"},
		{`url: "SERVICE", method: DELETE, query: {id: "${a.on != null ? a.id : 0}"}`, `{"on":1,"id":null}`, fault.Validation, "for id is null"},
		{`url: "SERVICE/purge", method: POST, query: {id: "${a}"}`, `null`, fault.Validation, "for id is null"},
		{`url: "SERVICE", method: PATCH, query: {keep: "${a}"}`, `[1,null]`, fault.Validation, "for keep is null"},
		{`url: "SERVICE", method: DELETE, ` + form + `, body: {id: "${a}"}`, `null`, fault.Validation, "for id is null"},
		{`url: "SERVICE", method: PUT, ` + form + `, body: {roles: "${a}"}`, `[]`, fault.Validation, "empty list"},
		{`url: "SERVICE", method: PUT, ` + form + `, body: "${a}"`, `{"user":{"id":1,"roles":[]}}`, fault.Validation, "empty list"},
		{`url: "SERVICE", headers: {A: "${a}"}`, `"x\r\nB: y"`, fault.Validation, "line break"},
		{`url: "https://${a}.example.com/"`, `"example.net/"`, fault.Validation, "in the host"},
		{`url: "${a}/x"`, `"https://example.com/?q="`, fault.Validation, "cannot have a query"},
		{`url: "${a}"`, `"/relative"`, fault.Validation, "absolute URL"},
		{`url: "SERVICE", businessKey: "refund-${a}"`, `""`, fault.Validation, "businessKey"},
		{`url: "SERVICE", method: PUT, body: ["${a}", "${secrets.KEY}", "${a}", "${a}"]`, `"` + strings.Repeat("x", 800<<10) + `"`, fault.Validation, "2 MiB"},
		{`url: "SERVICE", method: PUT, body: "` + strings.Repeat("${secrets.KEY}", 3000) + `"`, `0`, fault.Validation, "more than 64 KiB"},
		{`url: "SERVICE", headers: {A: "${secrets.ELSEWHERE}"}`, `0`, fault.CredentialForbidden, "ELSEWHERE"},
		{`url: "SERVICE", headers: {A: "${secrets.ABSENT}", B: "${secrets.KEY}"}`, `0`, fault.CredentialNotFound, "ABSENT"},
		{`url: "SERVICE", headers: {A: "${secrets.LINES}"}`, `0`, fault.Validation, "LINES"},
		{`url: "${a}"`, `"http://api.example.com/"`, fault.EgressDenied, "not sent"},
	} {
		// Routing on status does not turn any of these into an output.
		_, err := s.fetch(t, c.config, routeOnStatus, nodetest.Variables{"a": nodetest.Plain(c.a)})
		if failure := nodetest.WantFailure(t, err, c.code, c.message); failure.Retryable || failure.Outputs != nil {
			t.Errorf("%s: %+v", c.config, failure)
		}
	}
	if _, _, requests := s.received(); requests > 0 {
		t.Errorf("%d requests were sent", requests)
	}
}

func TestAFailedCallIsNeverASuccess(t *testing.T) {
	s := newService(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/hang":
			<-r.Context().Done()
		case "/reset":
			panic(http.ErrAbortHandler)
		case "/short":
			w.Header().Set("Content-Length", "100")
			fmt.Fprint(w, "{")
		case "/huge":
			fmt.Fprint(w, strings.Repeat("x", 65<<10))
		case "/moved":
			http.Redirect(w, r, "/other", http.StatusFound)
		case "/busy":
			w.Header().Set("Retry-After", "7")
			w.WriteHeader(http.StatusTooManyRequests)
		case "/away":
			w.Header().Set("Retry-After", "99999999999")
			w.WriteHeader(http.StatusServiceUnavailable)
		case "/broken":
			w.WriteHeader(http.StatusBadGateway)
		default:
			http.NotFound(w, r)
		}
	})
	for path, want := range map[string]struct {
		message, status string
		retryable       bool
		after           time.Duration
	}{
		"/hang":   {"no response", "0", true, 0},
		"/reset":  {"no response", "0", true, 0},
		"/short":  {"broke off", "0", false, 0},
		"/huge":   {"broke off", "0", false, 0},
		"/moved":  {"redirects are not followed", "302", false, 0},
		"/busy":   {"429 Too Many Requests", "429", true, 7 * time.Second},
		"/away":   {"503", "503", true, time.Hour},
		"/broken": {"502 Bad Gateway", "502", true, 0},
		"/absent": {"404 Not Found", "404", false, 0},
	} {
		config := `url: "SERVICE` + path + `"`
		if path == "/hang" {
			config += ", timeoutMs: 100"
		}
		_, err := s.fetch(t, config, routeOnStatus, nil)
		if failure := nodetest.WantFailure(t, err, fault.UpstreamUnavailable, want.message); failure.Retryable != want.retryable || failure.RetryAfter != want.after {
			t.Errorf("%s: %+v", path, failure)
		}
		outputs := nodetest.WantFailure(t, err, fault.UpstreamUnavailable, want.message).Outputs
		if _, explained := outputs["networkError"]; outputs["status"].Text() != want.status || explained != (want.status == "0") {
			t.Errorf("%s, routed: %s", path, outputs.Object().Real)
		}
	}
}

func TestOnlyRepeatableRequestsRetryByDefault(t *testing.T) {
	for config, want := range map[string]int{
		`method: GET`: 2, `method: POST`: 2, `method: POST, idempotency: {mode: disabled}`: 0,
		`method: POST, idempotency: {mode: disabled}, retry: {maxAttempts: 5}`: 4,
	} {
		if got := nodetest.Load(t, fetch.Options{}, `type: core.openwop.http.fetch, config: {url: "https://example.com", `+config+`}`, "").Retry.Max; got != want {
			t.Errorf("%s: %d retries, want %d", config, got, want)
		}
	}
}

// echoing answers with the content type and the body that the test sets.
func echoing(t *testing.T) (s *service, answer func(contentType, body string)) {
	answers := make(chan [2]string, 1)
	s = newService(t, func(w http.ResponseWriter, r *http.Request) {
		next := <-answers
		w.Header().Set("Content-Type", next[0])
		w.Header().Set("X-Echo", r.Header.Get("X-Sent"))
		w.Header().Set("Set-Cookie", "session=abc")
		fmt.Fprint(w, next[1])
	})
	return s, func(contentType, body string) { answers <- [2]string{contentType, body} }
}

func TestEchoedSecretsAreScrubbed(t *testing.T) {
	s, answer := echoing(t)
	quoted := string(expr.String(secret).Real)
	escaped := strings.NewReplacer("/", `\/`, "+", `\u002b`).Replace(quoted)
	echoes := []string{secret, url.QueryEscape(secret), quoted, `{"key":` + escaped + `}`, `{` + escaped + `:1}`, `{"key":` + quoted, "bad token HqLy&jWD"}
	for _, user := range []string{"a:", "ab:", "abc:"} {
		echoes = append(echoes, base64.StdEncoding.EncodeToString([]byte(user+secret)))
	}
	for _, contentType := range []string{"application/json", "text/plain"} {
		for _, echo := range echoes {
			if contentType == "application/json" && !jsontext.Value(echo).IsValid() {
				continue
			}
			answer(contentType, echo)
			outputs := s.mustFetch(t, `url: SERVICE, headers: {X-Sent: "Bearer ${secrets.KEY}"}`, nil)
			all := string(outputs.Object().Real)
			if strings.Contains(all, "4eC39") || strings.Contains(all, "HqLy") || !strings.Contains(string(outputs["body"].Logged()), expr.Redacted) {
				t.Errorf("%s %s: %s", contentType, echo, all)
			}
		}
	}
}

func TestEchoedSensitiveValuesAreMasked(t *testing.T) {
	s, answer := echoing(t)
	const config = `method: POST, url: SERVICE, headers: {X-Sent: "${a}"}, body: {note: "${'card ' + a}", pin: "${b.pin}"}`
	scope := nodetest.Variables{"a": nodetest.Sensitive(`"4111 1111"`), "b": nodetest.Sensitive(`{"pin":42}`)}

	const body = `{"id":"re_7","card":"ends 4111+1111","pin":42,"count":420}`
	answer("application/json", body)
	outputs := s.mustFetch(t, config, scope)
	nodetest.WantJSON(t, outputs["body"].Real, body)
	nodetest.WantJSON(t, outputs["body"].Shown, `{"id":"re_7","card":"[REDACTED]","pin":"[REDACTED]","count":420}`)
	if headers := string(outputs["headers"].Logged()); strings.Contains(headers, "4111") || strings.Contains(headers, "session") {
		t.Errorf("the headers show %s", headers)
	}

	answer("text/plain", `["\u0034111 1111"]`)
	nodetest.WantJSON(t, s.mustFetch(t, config, scope)["body"].Logged(), `"[\"[REDACTED]\"]"`)

	many, _ := json.Marshal(rapid.SliceOfNDistinct(rapid.Int(), 101, 101, rapid.ID).Example(1))
	for _, c := range []struct{ contentType, body, b string }{
		{"application/json", `{"4111 1111":true}`, `{"pin":42}`},
		{"text/plain", `declined: 4111 1111`, `{"pin":42}`},
		{"application/json", `{"unrelated":true}`, `{"pin":` + string(many) + `}`},
	} {
		answer(c.contentType, c.body)
		scope["b"] = nodetest.Sensitive(c.b)
		nodetest.WantJSON(t, s.mustFetch(t, config, scope)["body"].Logged(), `"[REDACTED]"`)
	}
}

func TestOneRequestIsAlwaysRecordedTheSame(t *testing.T) {
	const node = `type: core.openwop.http.fetch, config: {method: POST, url: "https://example.com", body: "${'for ' + inputs.to}", businessKey: "refund:${a}"},
      inputs: {to: "${b.to}", unsent: "${b.cookie}"}`
	first := nodetest.Start[nodes.Effect](t, node, nodetest.Variables{"a": nodetest.Plain(`"é 7\n"`), "b": nodetest.Sensitive(`{"to":"ada","cookie":"first"}`)})
	second := nodetest.Start[nodes.Effect](t, node, nodetest.Variables{"a": nodetest.Plain(`"é 7\n"`), "b": nodetest.Sensitive(`{"to":"ada","cookie":"second"}`)})
	if first.BusinessKey != "refund:é 7\n" {
		t.Errorf("the key is %q", first.BusinessKey)
	}
	// The first release made its keys of numbers as they were spelt.
	if spelt := nodetest.Start[nodes.Effect](t, node, nodetest.Variables{"a": nodetest.Plain(`10.50`), "b": nodetest.Plain(`{"to":"","cookie":""}`)}); spelt.BusinessKey != "refund:10.5" || spelt.KeyAsSpelt != "refund:10.50" {
		t.Errorf("the key is %q, and was %q", spelt.BusinessKey, spelt.KeyAsSpelt)
	}
	if string(first.Request.Real) != string(second.Request.Real) || !first.Request.IsSensitive() {
		t.Errorf("one request is recorded as %s and as %s", first.Request.Real, second.Request.Real)
	}
}
