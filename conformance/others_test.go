package conformance

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/wophost/wophost/internal/host"
	"github.com/wophost/wophost/internal/hosttest"
)

func wantOutcomes(t *testing.T, report *Report, want ...string) {
	t.Helper()
	for i, r := range report.Results {
		if got := string(r.Outcome) + ": " + r.Detail; len(want) != len(report.Results) || !strings.HasPrefix(got, want[i]) {
			t.Errorf("%s is %s; want %q", r.Check, got, want)
		}
	}
}

// Each proxy turns wophost into a host that differs from it and keeps the rules.
func TestOtherLawfulHostsDoNotFail(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		only       string
		tamperings []tampering
		want       []string
	}{
		"one that serves major 1 too": {`ids.malformed|interrupt.bad-token`, []tampering{
			request(`^GET /runs/([\w.-]+)\n`, "GET /runs/acme~2F${1}\n"),
			request(`^GET /runs/acme~7E2F\S+`, "GET /runs/acme~2F"+madeUp),
			request(`/interrupts/Y29u\S+`, "/nowhere"),
			response(`"protocolVersions":\[`, `$0"1.1",`),
		}, []string{"pass", "pass"}},
		"one with another callback body": {`callback.token-resolves`, []tampering{delivered(request(`ow2\.[\w.-]+`, `elsewhere`))},
			[]string{"blocked: the callback's body holds no token"}},
		"one that retries late": {`delivery.dead-letters|delivery.retries`, []tampering{response(`,"maxElapsedMs":\d+`, ``)},
			slices.Repeat([]string{"blocked: the host advertises no maxElapsedMs"}, 2)},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			toHost, toReceiver, _ := tampered(t, test.tamperings)
			receiver, receiverURL := listen(t)
			front := serve(t, proxy(toReceiver, receiverURL))
			h := startGuarded(t, func(c *host.Config) { c.RetryBase, c.Egress.Allow = time.Hour, []string{front} })
			wantOutcomes(t, mustRun(t, Options{
				URL: serve(t, proxy(toHost, h.URL)), Key: h.Key("acme", "ada"), Receiver: receiver, ReceiverURL: front,
				Only: regexp.MustCompile(test.only), Wait: hosttest.Patience, RetryWait: 3 * time.Second,
			}), test.want...)
		})
	}
}

// A carelessHost accepts every subscription. It calls nothing but the runner's receiver.
type carelessHost struct {
	callsAtOnce string // the receiver's URL, if it calls an endpoint as it is registered
	failures    int32  // how many removals fail
	removals    atomic.Int32

	mu     sync.Mutex
	posted []string
}

func (h *carelessHost) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body := value{raw: drain(r.Body)}
	switch id, isWorkflow := strings.CutPrefix(r.URL.Path, "/workflows/"); {
	case r.URL.Path == discoveryPath:
		_, _ = io.WriteString(w, `{"protocolVersions":["2.0"],"webhooks":{},"fixtures":["conformance-calls-out"]}`)
	case isWorkflow && id == madeUp:
		http.Error(w, `{"error":"not_found"}`, http.StatusNotFound)
	case isWorkflow:
		_, _ = fmt.Fprintf(w, `{"id":%q,"name":"n","version":"1","edges":[],"triggers":[],"variables":[],"metadata":{},"settings":{},
			"nodes":[{"id":"a","typeId":"core.fetch","name":"a","position":{},"config":{},"inputs":{}}]}`, id)
	case r.Method == http.MethodDelete && h.removals.Add(1) <= h.failures:
		w.WriteHeader(http.StatusBadGateway)
	case r.Method == http.MethodPost:
		h.mu.Lock()
		defer h.mu.Unlock()
		h.posted = append(h.posted, body.String())
		if url := body.at("url").str(); h.callsAtOnce != "" && strings.HasPrefix(url, h.callsAtOnce+"/") {
			if answer, err := http.Post(url, "application/json", strings.NewReader(`{}`)); err == nil {
				drain(answer.Body)
			}
		}
		w.WriteHeader(http.StatusCreated)
		_, _ = io.WriteString(w, `{"webhookId":"acme/kept"}`)
	}
}

func TestACarelessHostIsHandledWithCare(t *testing.T) {
	t.Parallel()
	receiver, receiverURL := listen(t)
	eager := &carelessHost{callsAtOnce: receiverURL}
	report := mustRun(t, Options{URL: serve(t, eager), Key: "ada's", Receiver: receiver, Only: regexp.MustCompile(`discovery.fixtures|egress.webhook-url`)})
	wantOutcomes(t, report, "pass", "blocked: the host calls a URL as it is registered")
	if len(eager.posted) != 1 {
		t.Errorf("want only the receiver registered and no run started, got %q", eager.posted)
	}

	for failures, want := range map[int32]string{1: "", 99: `the runner could not remove a subscription, whose id is "acme/kept"`} {
		flaky := &carelessHost{failures: failures}
		report := mustRun(t, Options{URL: serve(t, flaky), Key: "ada's", Only: regexp.MustCompile(`egress.unresolved-name`)})
		if got := report.Results[0].Detail; got != want || flaky.removals.Load() < 2 {
			t.Errorf("after %d removals the result says %q, want %q", flaky.removals.Load(), got, want)
		}
	}
}
