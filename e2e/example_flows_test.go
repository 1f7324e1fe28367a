package e2e

import (
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/wophost/wophost/internal/hosttest"
	"github.com/wophost/wophost/internal/must"
	"github.com/wophost/wophost/internal/repotest"
)

func inGroup(name string) hosttest.Object { return hosttest.Object{"groups": []string{name}} }

// nextNote gives the title of the next note, passing over notices about gates.
func nextNote(inbox *hosttest.Receiver) string {
	for {
		if body := inbox.Accept(); body.Text("notice") == "note" {
			return body.Text("note.title")
		}
	}
}

func TestInvoiceExample(t *testing.T) {
	t.Parallel()
	services := &backend{answer: func(c backendCall) (int, string) {
		if c.Path == "/token" {
			return http.StatusOK, `{"access_token":"vendor-token","expires_in":3600}`
		}
		return http.StatusOK, `{"name":"Paper & Co","iban":"DE02120300000000202051"}`
	}}
	s, inbox := services.start(t, withExampleWorkflows), hosttest.NewReceiver(t)
	admin := s.Admin("acme")
	storeSecret(admin, "PAYMENTS_KEY", "sk_live_payments", "payments.example.com")
	admin.Do(http.MethodPut, "/admin/hooks/invoice/stripe/secret", hosttest.Object{"secret": "whsec_stripes-own"}).Want(http.StatusOK)
	admin.Do(http.MethodPut, "/admin/oauth/vendors", hosttest.Object{
		"tokenUrl": "https://shop.example.com/token", "clientId": "wophost", "clientSecret": "client-secret", "hosts": []string{"api.example.com"},
	}).Want(http.StatusOK)
	enrol(s, admin, "rita", hosttest.Object{"notificationUrl": inbox.URL})
	enrol(s, admin, "max", inGroup("managers"))
	dana, fay := enrol(s, admin, "dana", inGroup("directors")), enrol(s, admin, "fay", inGroup("finance"))

	const event = `{"id":"evt_1","type":"invoice.finalized","data":{"object":
		{"id":"in_1","amount_due":1200050,"currency":"eur","metadata":{"vendor":"v-7","requester":"rita"}}}}`
	signature := stripeStyle("whsec_stripes-own", time.Now(), event)[1]
	run := admin.Run(s.With("").Post("/hooks/acme/invoice/stripe", event, "Stripe-Signature", signature).Want(http.StatusAccepted).Text("runId"))
	wantFields(t, awaitRequest(t, run, 1), "data.title", "Pay 12000.5 EUR to Paper & Co?")
	dana.Run(run.ID).Resolve("manager", acceptAction).WantError(http.StatusForbidden, "forbidden")
	s.Clock.Advance(48 * time.Hour)
	dana.Run(run.ID).Resolve("manager", acceptAction).Want(http.StatusOK)
	awaitRequest(t, run, 2)
	services.wantCalls(t, "payments", 0)
	fay.Run(run.ID).Resolve("finance", acceptAction).Want(http.StatusOK)
	run.Await("completed")

	if lookup := services.wantCalls(t, "api", 1)[0]; lookup.Path != "/vendors/v-7" || lookup.Header.Get("Authorization") != "Bearer vendor-token" {
		t.Errorf("the lookup was %+v", lookup)
	}
	wantFields(t, services.wantCalls(t, "payments", 1)[0].JSON, "invoice", "in_1", "amount", "12000.5", "iban", "DE02120300000000202051")
	if title := nextNote(inbox); title != "Invoice in_1 is paid" {
		t.Errorf("the note was %q", title)
	}
}

func TestShipOrdersExample(t *testing.T) {
	t.Parallel()
	shipments := make(chan backendCall, 3)
	services := &backend{answer: func(c backendCall) (int, string) {
		shipments <- c
		return http.StatusAccepted, "{}"
	}}
	s, inbox := services.start(t, withExampleWorkflows), hosttest.NewReceiver(t)
	admin := s.Admin("acme")
	olga, sam := enrol(s, admin, "olga", hosttest.Object{"notificationUrl": inbox.URL}), enrol(s, admin, "sam", inGroup("sales"))
	ship := func() {
		t.Helper()
		select {
		case call := <-shipments:
			s.With("").Post(must.Get(url.Parse(call.Text("callback"))).Path, hosttest.Object{"tracking": strings.Split(call.Path, "/")[2]})
		case <-time.After(time.Minute):
			t.Fatal("nothing was shipped")
		}
	}
	run := startWith(olga, "ship-orders", hosttest.Object{"orders": []hosttest.Object{{"id": "o-1", "total": 5000}, {"id": "o-2", "total": 20}, {"id": "o-3", "total": 30}}})
	ship()
	ship()
	sam.Run(sam.Get("/approvals").Text("approvals.0.runId")).Resolve("approve", acceptAction).Want(http.StatusOK)
	ship()
	run.Await("completed")
	wantFields(t, run.Events("node.completed")[0], "payload.outputs.results.0.outputs.tracking", "o-1", "payload.outputs.results.2.outputs.tracking", "o-3")
	if title := nextNote(inbox); title != "3 shipped, 0 rejected, 0 failed" {
		t.Errorf("the note was %q", title)
	}
}

func TestWorkflowsTestCommand(t *testing.T) {
	t.Parallel()
	examples, dir := repotest.Path("examples", "workflows"), t.TempDir()
	term := terminal{t: t}
	wantHolds(t, term.ok("workflows", "test", examples, "--all-edges"), "ok    a small invoice needs one manager", " 0 failed")
	wantHolds(t, term.ok("workflows", "validate", filepath.Join(examples, "refund.test.yaml"), filepath.Join(examples, "refund.yaml")), "ok  refund")
	term.start("workflows", "test", filepath.Join(examples, "refund.yaml"), "--case", "UP TO 500", "--all-edges").
		wantExit(1, "refund.yaml: check -> approve (outputs.body.amount > 500)", "1 passed, 0 failed; 2 of 4 edges taken")
	term.start("workflows", "test", dir).wantExit(1, "there is no test in")

	// As Windows saves it, with the limit mistyped.
	save := func(name, from, to string) {
		text := strings.NewReplacer(from, to, "\n", "\r\n").Replace(readText(t, filepath.Join(examples, name)))
		must.Do(os.WriteFile(filepath.Join(dir, name), []byte("\ufeff"+text), 0o600))
	}
	save("refund.yaml", "500", "50")
	save("refund.test.yaml", "ada", "ana")
	term.start("workflows", "test", dir).wantExit(1, "FAIL  up to 500 is paid at once", `refund.test.yaml:15:`, `want "completed", got "waiting"`, "approve waits for an answer")
	term.start("workflows", "test", dir, "--json").wantExit(1, `"passed": false`)
	save("refund.test.yaml", "pay:", "pey:")
	term.start("workflows", "test", dir).wantExit(1, `refund.test.yaml:7:`, `did you mean "pay"?`)
}

func TestNightlyCheckExample(t *testing.T) {
	t.Parallel()
	services := &backend{answer: func(c backendCall) (int, string) {
		if c.Number == 1 {
			return http.StatusOK, `{"payments":[]}`
		}
		return http.StatusOK, `{"payments":[{"id":"py_1"}]}`
	}}
	s := services.start(t, withExampleWorkflows)
	admin := s.Admin("acme")
	storeSecret(admin, "PAYMENTS_KEY", "sk_live_payments", "payments.example.com")
	fay := enrol(s, admin, "fay", inGroup("finance"))
	admin.Post("/admin/schedules/nightly-check/nightly/resume", nil).Want(http.StatusOK)
	night := func(count int) hosttest.Run {
		next := must.Get(time.Parse(time.RFC3339, admin.Get("/admin/schedules/nightly-check/nightly").Text("nextFireAt")))
		s.Clock.Advance(next.Sub(s.Clock.Now()) + time.Second)
		hosttest.Eventually(t, "a tick", func() bool { return len(admin.Get("/runs").At("runs").Items()) == count })
		return admin.Run(admin.Get("/runs").Text("runs.0.runId"))
	}

	quiet := night(1)
	quiet.Await("completed")
	wantNodes(t, quiet, "node.completed", "look")

	busy := night(2)
	wantFields(t, awaitRequest(t, busy, 1), "data.artifactData.payments.0.id", "py_1")
	fay.Run(busy.ID).Resolve("review", acceptAction).Want(http.StatusOK)
	busy.Await("completed")
	wantFields(t, services.wantCalls(t, "payments", 3)[2].JSON, "payments.0.id", "py_1")
}
