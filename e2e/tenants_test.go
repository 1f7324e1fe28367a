package e2e

import (
	"errors"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/wophost/wophost/internal/host"
	"github.com/wophost/wophost/internal/hosttest"
)

const (
	gateWorkflow  = "id: gate\ntriggers: [manual, webhook]\nnodes: [{id: gate, type: core.approvalGate, config: {title: Go on}}]"
	timerWorkflow = "id: timer\ntriggers: [manual]\nnodes: [{id: wait, type: core.flow.wait, config: {duration: 1h}}]"
	outerWorkflow = "id: outer\nnodes: [{id: inner, type: core.subWorkflow, config: {workflowId: gate}}]"
	// This parent would go on past a cancelled child.
	absorbingWorkflow = `
id: absorbing
nodes:
  - {id: gate, type: core.approvalGate, config: {title: Meanwhile}}
  - {id: inner, type: core.subWorkflow, config: {workflowId: timer, onChildFailure: absorb}}`
)

var withTenantWorkflows = []string{gateWorkflow, timerWorkflow, outerWorkflow, absorbingWorkflow}

func operatorOf(t *testing.T, s *hosttest.Server) terminal { return terminal{t: t, env: s.Env()} }

// usageOf reads from the database, which a suspended tenant's own key cannot.
func usageOf(t *testing.T, operator terminal, tenant string) hosttest.JSON {
	t.Helper()
	for _, listed := range operator.json("tenants", "list").Items() {
		if listed.Text("tenant") == tenant {
			return listed.At("usage")
		}
	}
	t.Fatalf("%s is not listed", tenant)
	return nil
}

func awaitStatus(t *testing.T, c *hosttest.Client, method, path string, body any, status int) (last hosttest.Response) {
	t.Helper()
	hosttest.Eventually(t, path+" to answer "+strconv.Itoa(status), func() bool {
		last = c.Do(method, path, body)
		return last.Status == status
	})
	return last
}

func TestASuspendedTenantStandsStillAndLosesNothing(t *testing.T) {
	t.Parallel()
	s := hosttest.Start(t, hosttest.WithWorkflows(t, withTenantWorkflows...), func(c *host.Config) {
		c.RetryBase, c.RetryAttempts, c.MetricsListen = 30*time.Minute, 3, "127.0.0.1:0"
	})
	operator, acme, globex := operatorOf(t, s), s.Admin("acme"), s.Admin("globex")
	// Each tenant has a timer and a retry that are due in an hour. The other's show when they would have fired.
	receivers := map[*hosttest.Client]*hosttest.Receiver{}
	timers := map[*hosttest.Client]hosttest.Run{}
	var token string
	for _, c := range []*hosttest.Client{globex, acme} {
		receiver := hosttest.NewReceiver(t)
		receiver.Answer(http.StatusInternalServerError)
		c.CreateRun(hosttest.Object{"workflowId": "gate", "callbackUrl": receiver.URL})
		token = receiver.Next().Text("token")
		receiver.Answer(http.StatusNoContent)
		receivers[c], timers[c] = receiver, startWith(c, "timer", nil)
	}

	operator.start("tenants", "suspend", "acem").wantExit(1, "did you mean acme?")
	operator.ok("tenants", "suspend", "acme", "--reason", "unpaid bill")
	wantHolds(t, awaitStatus(t, acme, http.MethodGet, "/runs", nil, http.StatusForbidden).Text("message"), "suspended", "unpaid bill")
	s.With("").Post("/interrupts/"+token, `{"resumeValue":{"action":"accept"}}`).WantError(http.StatusForbidden, "forbidden")
	if page := s.With("").Do(http.MethodGet, "/approve/"+token, nil); page.Status != http.StatusForbidden {
		t.Errorf("the approval page answered %d", page.Status)
	}

	s.Clock.Advance(61 * time.Minute)
	s.Restart()
	timers[globex].Await("completed")
	receivers[globex].Next()
	// A day is past the last retry of the delivery that waits.
	s.Clock.Advance(24 * time.Hour)
	s.Restart()
	startWith(globex, "timer", nil)
	wantFields(t, usageOf(t, operator, "acme"), "openRuns", "2", "backlog", "1")
	wantHolds(t, operator.ok("tenants", "list"), "suspended", "unpaid bill")
	// What waits because the operator said so must not set off an alarm.
	address := regexp.MustCompile(`"serving metrics" address=(\S+)`).FindAllStringSubmatch(s.Logs(), -1)
	scraper := s.With("")
	scraper.URL = "http://" + address[len(address)-1][1]
	hosttest.Eventually(t, "the metrics to name the tenant", func() bool {
		return strings.Contains(scraper.Do(http.MethodGet, "/metrics", nil).String(), `wophost_tenant_open_runs{tenant="acme"} 2`)
	})
	wantHolds(t, scraper.Do(http.MethodGet, "/metrics", nil).String(),
		"wophost_tenants_suspended 1\n", "wophost_runs_overdue 0\n", "wophost_outbox_oldest_due_seconds 0\n")

	// The command has the real clock, so the suspension is made as old by that as it is by the host's.
	data, err := s.Storage.Open(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(data.DB.Exec(t.Context(), `UPDATE tenants SET suspended_at = suspended_at - $1`, (26*time.Hour).Milliseconds()), data.DB.Close()); err != nil {
		t.Fatal(err)
	}
	operator.ok("tenants", "resume", "acme")
	fresh := receivers[acme].Next().Text("token")
	timers[acme].Await("completed")
	s.With("").Post("/interrupts/"+fresh, `{"resumeValue":{"action":"accept"}}`).Want(http.StatusOK)
	wantHolds(t, acme.Get("/admin/audit").String(), "tenant.suspend", "tenant.resume")
	operator.start("tenants", "resume", "acme").wantExit(1, "not suspended")
}

func TestACallUnderWayAtASuspensionIsKeptAndTheNextWaits(t *testing.T) {
	t.Parallel()
	arrived, answer := make(chan struct{}), make(chan struct{})
	bank := &backend{answer: func(call backendCall) (int, string) {
		if call.Number == 1 {
			close(arrived)
			select {
			case <-answer:
			case <-t.Context().Done():
			}
		}
		return http.StatusOK, "{}"
	}}
	const call = `type: core.openwop.http.fetch, config: {method: POST, url: "https://payments.example.com/", body: {}}`
	s := bank.start(t, hosttest.WithWorkflows(t, "id: twice\nnodes: [{id: a, "+call+"}, {id: b, "+call+"}]\nedges: [a -> b]"))
	operator, acme := operatorOf(t, s), s.Admin("acme")
	run := startWith(acme, "twice", nil)
	<-arrived
	operator.ok("tenants", "suspend", "acme")
	awaitStatus(t, acme, http.MethodGet, "/runs", nil, http.StatusForbidden)
	close(answer)
	// A shutdown waits for calls in flight, so the second would have been made by now.
	s.Restart()
	bank.wantCalls(t, "payments", 1)

	operator.ok("tenants", "resume", "acme")
	awaitStatus(t, acme, http.MethodGet, "/runs", nil, http.StatusOK)
	run.Await("completed")
	bank.wantCalls(t, "payments", 2)
}

func TestCancelRunsEndsOneTenantsRunsEvenWhileSuspended(t *testing.T) {
	t.Parallel()
	s := hosttest.Start(t, hosttest.WithWorkflows(t, withTenantWorkflows...))
	operator, acme, globex := operatorOf(t, s), s.Admin("acme"), s.Admin("globex")
	runs := []hosttest.Run{startWith(acme, "gate", nil), startWith(acme, "timer", nil), startWith(acme, "outer", nil), startWith(acme, "absorbing", nil)}
	acme.Post(runs[1].Path+":pause", `{"drainPolicy":"immediate"}`).Want(http.StatusAccepted)
	other := startWith(globex, "gate", nil)

	// The order is given while no host runs, and is carried out by the next.
	s.Stop()
	operator.ok("tenants", "suspend", "acme")
	operator.ok("tenants", "cancel-runs", "acme", "--no-wait")
	s.Restart()
	operator.start("tenants", "cancel-runs", "acme").wantExit(0, "Every run has ended")
	operator.ok("tenants", "resume", "acme")
	awaitStatus(t, acme, http.MethodGet, "/runs", nil, http.StatusOK)
	for _, run := range runs {
		wantFields(t, lastPayload(t, run, "run.cancelled"), "cancelledBy", "operator")
		wantNodes(t, run, "node.completed", "")
	}
	other.Await("waiting-approval")
	startWith(acme, "gate", nil).Resolve("gate", hosttest.Object{"action": "accept"}).Want(http.StatusOK)
}

func TestQuotasRefuseEveryWayToStartARun(t *testing.T) {
	t.Parallel()
	s := hosttest.Start(t, hosttest.WithWorkflows(t, withTenantWorkflows...))
	operator, acme := operatorOf(t, s), s.Admin("acme")
	limit := func(flags ...string) {
		operator.ok(append([]string{"tenants", "limit", "acme"}, flags...)...)
		s.Restart()
	}
	wantRefused := func(answer hosttest.Response, cause string) {
		t.Helper()
		wantHolds(t, answer.WantError(http.StatusTooManyRequests, "rate_limited").Text("message"), "acme", cause)
		wantHeader(t, answer.Header, "Retry-After", "5")
	}
	const create = `{"workflowId":"gate"}`
	secret := acme.Get("/admin/hooks/gate/webhook").Text("secret")
	hook := func() hosttest.Response {
		const message = `{"order":1}`
		return s.With("").Post("/hooks/acme/gate/webhook", message, stripeStyle(secret, time.Now(), message)...)
	}

	limit("--open-runs", "2")
	first := startWith(acme, "gate", nil)
	// The parent takes the last place, so there is none for its child.
	wantFields(t, startWith(acme, "outer", nil).Await("failed"), "error.code", "rate_limited")
	startWith(acme, "gate", nil)
	wantRefused(acme.Post("/runs", create, "Idempotency-Key", "a-key-that-is-tried-again"), "open runs (2 of 2)")
	wantRefused(acme.Post(first.Path+":fork", `{"mode":"replay"}`), "open runs")
	wantRefused(hook(), "open runs")
	startWith(s.Admin("globex"), "gate", nil)
	first.Resolve("gate", hosttest.Object{"action": "accept"}).Want(http.StatusOK)
	acme.Post("/runs", create, "Idempotency-Key", "a-key-that-is-tried-again").Want(http.StatusCreated)

	limit("--open-runs", "none", "--stored-bytes", "100kB", "--backlog", "1")
	hook().Want(http.StatusAccepted)
	receiver := hosttest.NewReceiver(t)
	receiver.Answer(http.StatusInternalServerError)
	acme.CreateRun(hosttest.Object{"workflowId": "gate", "callbackUrl": receiver.URL})
	wantRefused(awaitStatus(t, acme, http.MethodPost, "/runs", create, http.StatusTooManyRequests), "undelivered messages")
	receiver.Accept()
	large := hosttest.Object{"workflowId": "gate", "metadata": hosttest.Object{"note": strings.Repeat("a", 4000)}}
	awaitStatus(t, acme, http.MethodPost, "/runs", large, http.StatusCreated)
	wantRefused(awaitStatus(t, acme, http.MethodPost, "/runs", large, http.StatusTooManyRequests), "stored bytes")
	wantRefused(acme.Post(first.Path+"/annotations", `{"signal":{"kind":"flag"}}`), "stored bytes")
	wantRefused(acme.Do(http.MethodPut, "/admin/workflows/more", `{"id":"more","nodes":[{"id":"a","type":"core.noop"}]}`), "stored bytes")
	if stored, _ := strconv.Atoi(usageOf(t, operator, "acme").Text("storedBytes")); stored < 95_000 || stored > 110_000 {
		t.Errorf("%d bytes are stored under a quota of 100 kB", stored)
	}

	for flag, complaint := range map[string]string{"--open-runs=0": "write none", "--stored-bytes=1,5GB": "such as 500MB", "--backlog=-1": "whole number"} {
		operator.start("tenants", "limit", "acme", flag).wantExit(2, complaint)
	}
}
