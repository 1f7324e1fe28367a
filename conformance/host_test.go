package conformance

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/host"
	"github.com/wophost/wophost/internal/hosttest"
	"github.com/wophost/wophost/internal/httpapi/apitest"
)

func exported(t *testing.T) string {
	dir := t.TempDir()
	if err := ExportWorkflows(dir); err != nil {
		t.Fatal(err)
	}
	return dir
}

func withKeys(h *hosttest.Instance) Options {
	return Options{
		URL: h.URL, Key: h.Key("acme", "ada"), OtherTenantKey: h.Key("globex", "gus"), LowScopeKey: h.Key("acme", "lou", auth.Scope("runs:read")),
		VoterKeys: []string{h.Key("acme", "val"), h.Key("acme", "vic")}, Wait: hosttest.Patience,
	}
}

// checked reaches a host, and holds its responses to the API's contract.
func checked(t *testing.T) http.RoundTripper { return apitest.Transport(t, direct(t)) }

func mustRun(t *testing.T, o Options) *Report {
	t.Helper()
	report, err := Run(t.Context(), o)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

// allPass demands that every check passed, but for the named ones, which must not apply.
func allPass(t *testing.T, report *Report, inapplicable ...string) {
	t.Helper()
	for _, r := range report.Results {
		want := Pass
		if slices.Contains(inapplicable, r.Check) {
			want = Inapplicable
		}
		if r.Outcome != want {
			t.Errorf("%s: %s, want %s: %s\n%s", r.Check, r.Outcome, want, r.Detail, r.evidence("  "))
		}
	}
}

// On SQLite this is one process. On PostgreSQL it is two, which take turns request by request.
func TestTheBinaryConforms(t *testing.T) {
	t.Parallel()
	front, frontURL := listen(t)
	receiver, receiverURL := listen(t)
	receiverFront := serve(t, proxy(checkDeliveries(t), receiverURL))
	args := []string{
		"--workflows", exported(t), "--public-url", frontURL, "--retry-base", "1s", "--retry-attempts", "5", "--egress-allow", receiverFront,
		"--oidc-issuer", receiverFront + issuerPath, "--oidc-audience", DefaultAudience, "--oidc-tenant", "acme", "--oidc-scopes", "runs:create,runs:cancel",
		"--cors-origin", DefaultOrigin,
	}
	first := hosttest.StartProcess(t, args...)
	hosts := []string{first.URL}
	if first.Storage.DatabaseURL != "" {
		hosts = append(hosts, hosttest.StartProcessOn(t, first.Storage, args...).URL)
	}
	balancer := &http.Server{Handler: proxy(checked(t), hosts...)}
	defer balancer.Close()
	go balancer.Serve(front) //nolint:errcheck // ends with Close

	o := withKeys(&first.Instance)
	o.URL, o.Receiver, o.ReceiverURL = frontURL, receiver, receiverFront
	o.Skip = regexp.MustCompile(`^egress\.`) // a process has the machine's own resolver; see TestEgressProbesReachNothing
	report := mustRun(t, o)
	allPass(t, report, "production.backpressure", "signing.rotation-ends")
	t.Logf("%d checks passed on %d hosts in %.1f s", report.Count(Pass), len(hosts), seconds(report.DurationMs))
}

// checkDeliveries holds webhooks and challenges to the protocol's own schemas.
func checkDeliveries(t *testing.T) http.RoundTripper {
	return observed(direct(t), func(r *http.Request, body value) {
		var err error
		switch {
		case body.at("challenge").exists():
			err = apitest.Upstream("webhook-verification", body.raw)
		case body.at("token").exists():
			err = apitest.Event(body.at("event").raw)
		case r.Method == http.MethodPost:
			err = apitest.Upstream("webhook-delivery", body.raw)
		}
		if err != nil {
			t.Errorf("a delivery breaks the protocol's schema: %v", err)
		}
	})
}

func observed(next http.RoundTripper, see func(*http.Request, value)) http.RoundTripper {
	return roundTripper(func(r *http.Request) (*http.Response, error) {
		body := drain(r.Body)
		see(r, value{raw: body})
		again, err := http.NewRequestWithContext(r.Context(), r.Method, r.URL.String(), strings.NewReader(string(body)))
		if err != nil {
			return nil, err
		}
		again.Header = r.Header
		return next.RoundTrip(again)
	})
}

func startGuarded(t *testing.T, configure ...func(*host.Config)) *hosttest.Server {
	dir := exported(t)
	return hosttest.Start(t, append(configure, func(c *host.Config) { c.Workflows, c.Egress.AllowPrivate = []string{dir}, false })...)
}

func TestAFullHostRefusesWork(t *testing.T) {
	h := startGuarded(t, func(c *host.Config) { c.MaxInFlight = 4 })
	o := withKeys(&h.Instance)
	o.URL, o.Only = serve(t, proxy(checked(t), h.URL)), regexp.MustCompile(`^production\.`)
	allPass(t, mustRun(t, o))
}

func TestEgressProbesReachNothing(t *testing.T) {
	h := startGuarded(t)
	o := withKeys(&h.Instance)
	o.URL, o.Only = serve(t, proxy(checked(t), h.URL)), regexp.MustCompile(`^egress\.`)
	allPass(t, mustRun(t, o))

	t.Run("on a host that accepts them", func(t *testing.T) {
		var mu sync.Mutex
		var calls []string
		h.Config.Egress.AllowPrivate = true
		h.Restart()
		o.URL = serve(t, proxy(observed(checked(t), func(r *http.Request, body value) {
			if body.at("callbackUrl").exists() && body.at("workflowId").str() != "conformance-noop" {
				t.Errorf("a callback probe could raise an interrupt: %s", body)
			}
			if body.at("url").exists() && (!body.matches(`%s`, object(neverCaused)) || body.at("signatureAlgorithms").exists()) {
				t.Errorf("a webhook probe could be delivered to: %s", body)
			}
			mu.Lock()
			defer mu.Unlock()
			if r.Method != http.MethodGet {
				calls = append(calls, r.Method+" "+strings.Split(r.URL.Path, "/")[1])
			}
		}), h.URL))
		o.Skip = regexp.MustCompile(`unresolved`)
		if report := mustRun(t, o); report.Count(Fail) != 2 {
			t.Errorf("an open guard went unnoticed: %+v", report.Results)
		}
		if want := []string{"POST webhooks", "DELETE webhooks", "POST runs", "POST runs"}; !slices.Equal(calls, want) {
			t.Errorf("the calls were %v, want %v", calls, want)
		}
	})
	if dialed := h.Dialer.Dialed(); len(dialed) > 0 {
		t.Errorf("the host dialed %v", dialed)
	}
}

func TestChecksStandDown(t *testing.T) {
	h := startGuarded(t)
	receiver, _ := listen(t)
	hidden := response(`"conformance-(delay|ports)",|"loopback":\{[^}]*\},?`, ``)
	var used atomic.Bool
	report := mustRun(t, Options{
		URL: serve(t, proxy(hidden.wrap(checked(t), &used), h.URL)), Key: h.Key("acme", "ada"), Receiver: receiver,
		Only: regexp.MustCompile(`^(auth.scopes|callback.token-resolves|graph.ports|list.own-tenant|loopback.refine|pause.conflicts|webhooks.delivery)$`),
	})
	wantOutcomes(t, report,
		"blocked: needs a key that holds only runs:read",
		"blocked: the host refuses the receiver's URL",
		"inapplicable: the host has not loaded conformance-ports",
		"blocked: needs a key in another tenant",
		"inapplicable: the host does not advertise loopback",
		"blocked: the host has not loaded conformance-delay",
		"blocked: the host refuses the receiver's URL",
	)
}
