package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/wophost/wophost/internal/hosttest"
)

const payWorkflow = `
id: pay
variables: [{name: order, type: string}, {name: amount, type: number, default: 5}]
nodes:
  - id: pay
    type: core.openwop.http.fetch
    config:
      method: POST
      url: https://payments.example.com/pay
      body: {amount: "${amount}"}
      retry: {maxAttempts: 3, initialDelayMs: 1}
`

const payOnceWorkflow = payWorkflow + "      businessKey: pay-${order}\n"

func TestFetchRetriesUnderOneKey(t *testing.T) {
	t.Parallel()
	services := &backend{answer: func(c backendCall) (int, string) {
		if c.Number == 3 {
			return http.StatusCreated, `{"id":9007199254740993}`
		}
		return http.StatusServiceUnavailable, "{}"
	}}
	client := services.start(t, hosttest.WithWorkflows(t, payWorkflow)).As("acme", "ada")

	run := startWith(client, "pay", nil)
	run.Await("completed")
	calls := services.wantCalls(t, "", 3)
	if key := calls[0].key(); key == "" || calls[1].key() != key || calls[2].key() != key {
		t.Errorf("the keys were %q, %q and %q", key, calls[1].key(), calls[2].key())
	}
	wantNodes(t, run, "node.retried", "pay pay")
	wantFields(t, lastPayload(t, run, "node.completed").At("outputs"),
		"status", "201", "body.id", "9007199254740993", "attempts", "3", "idempotencyKey", calls[0].key())
	wantFields(t, client.Get(run.Path+"/effects"), "effects.0.attempt", "1", "effects.2.state", "completed", "effects.3", "")

	failed := startWith(client, "pay", nil)
	wantFields(t, failed.Await("failed"), "error.code", "upstream_unavailable", "error.details.status", "503")
	if services.wantCalls(t, "", 6)[3].key() == calls[0].key() {
		t.Error("two runs shared a key")
	}
}

func TestFetchKeepsItsKeyThroughAKill(t *testing.T) {
	t.Parallel()
	arrived, killed := make(chan struct{}), make(chan struct{})
	services := &backend{answer: func(c backendCall) (int, string) {
		if c.Number == 1 {
			close(arrived)
			select {
			case <-killed:
			case <-t.Context().Done():
			}
		}
		return http.StatusOK, "{}"
	}}
	server := httptest.NewServer(services)
	t.Cleanup(server.Close)
	definition := strings.Replace(payWorkflow, "https://payments.example.com", server.URL, 1) + "  - {id: gate, type: core.approvalGate}\nedges: [pay -> gate]\n"
	p := hosttest.StartProcess(t, "--egress-allow", server.URL, "--workflows", hosttest.WorkflowDir(t, definition))

	run := startWith(p.As("acme", "ada"), "pay", nil)
	select {
	case <-arrived:
	case <-time.After(hosttest.Patience):
		t.Fatal("the call never came")
	}
	p.Kill()
	close(killed)
	p.Restart()
	run.Await("waiting-approval")

	// The result is recorded now, so this kill repeats nothing.
	p.Restart()
	run.Resolve("gate", acceptAction).Want(http.StatusOK)
	run.Await("completed")
	if calls := services.wantCalls(t, "", 2); calls[0].key() == "" || calls[1].key() != calls[0].key() || calls[1].String() != calls[0].String() {
		t.Errorf("sent %v, and then %v", calls[0], calls[1])
	}
}

func TestFetchHasANewKeyOnEachPassOfACycle(t *testing.T) {
	t.Parallel()
	services := &backend{answer: func(c backendCall) (int, string) { return http.StatusOK, fmt.Sprintf(`{"more":%t}`, c.Number < 3) }}
	s := services.start(t, hosttest.WithWorkflows(t, payWorkflow+`
  - {id: start, type: core.noop}
  - {id: rest, type: core.delay, config: {ms: 1}}
edges:
  - {from: start, to: pay, triggerRule: any_success}
  - {from: pay, to: rest, condition: outputs.body.more}
  - {from: rest, to: pay, triggerRule: any_success}`))
	startWith(s.As("acme", "ada"), "pay", nil).Await("completed")
	if c := services.wantCalls(t, "", 3); c[0].key() == c[1].key() || c[1].key() == c[2].key() || c[0].key() == c[2].key() {
		t.Errorf("the keys were %q, %q and %q", c[0].key(), c[1].key(), c[2].key())
	}
}

func TestABusinessKeyPaysOnce(t *testing.T) {
	t.Parallel()
	services := &backend{answer: func(c backendCall) (int, string) { return http.StatusOK, fmt.Sprintf(`{"payment":%d}`, c.Number) }}
	s := services.start(t, hosttest.WithWorkflows(t, payOnceWorkflow))
	client, order := s.As("acme", "ada"), hosttest.Object{"order": "7"}

	var runs []hosttest.Run
	for range 4 {
		runs = append(runs, startWith(client, "pay", order))
	}
	runs[0].Await("completed")
	s.Restart()
	for _, mode := range []string{"branch", "replay"} {
		fork := client.Post(runs[0].Path+":fork", hosttest.Object{"mode": mode, "fromSeq": 1}).Want(http.StatusCreated)
		runs = append(runs, client.Run(fork.Text("runId")))
	}
	for _, run := range runs {
		run.Await("completed")
		wantFields(t, lastPayload(t, run, "node.completed"), "outputs.body.payment", "1")
	}
	wantFields(t, startWith(client, "pay", hosttest.Object{"order": "7", "amount": 6}).Await("failed"), "error.code", "idempotency_key_mismatch")
	services.wantCalls(t, "", 1)

	startWith(client, "pay", hosttest.Object{"order": "8"}).Await("completed")
	startWith(s.As("globex", "ada"), "pay", order).Await("completed")
	services.wantCalls(t, "", 3)
}

func TestARoutedFailureIsRetriedAndLeavesTheBusinessKeyFree(t *testing.T) {
	t.Parallel()
	services := &backend{answer: func(c backendCall) (int, string) {
		if c.Number <= 3 {
			return http.StatusBadGateway, `{"why":"maintenance"}`
		}
		return http.StatusOK, "{}"
	}}
	client := services.start(t, hosttest.WithWorkflows(t, payOnceWorkflow+`
  - {id: thank, type: core.noop}
  - {id: escalate, type: core.identity, inputs: {why: "${nodes.pay.body.why}"}}
edges:
  - {from: pay, to: thank, condition: outputs.status == 200}
  - {from: pay, to: escalate, condition: {type: notEquals, left: status, right: 200}}`)).As("acme", "ada")

	first := startWith(client, "pay", hosttest.Object{"order": "7"})
	first.Await("completed")
	wantNodes(t, first, "node.completed", "pay escalate")
	wantFields(t, lastPayload(t, first, "run.completed"), "outputs.why", "maintenance")

	second := startWith(client, "pay", hosttest.Object{"order": "7"})
	second.Await("completed")
	wantNodes(t, second, "node.completed", "pay thank")
	if calls := services.wantCalls(t, "", 4); calls[0].key() != calls[3].key() {
		t.Errorf("one business key was sent as %q and as %q", calls[0].key(), calls[3].key())
	}
}

func TestAWaitOfDaysSurvivesARestart(t *testing.T) {
	t.Parallel()
	s := hosttest.Start(t, hosttest.WithWorkflows(t, `
id: follow-up
variables: [{name: due, type: string}]
nodes:
  - {id: days, type: core.flow.wait, config: {duration: 3d}}
  - {id: until, type: core.flow.wait, config: {timestamp: "${due}"}}
edges: [days -> until]`))
	const day = 24 * time.Hour
	run := startWith(s.As("acme", "ada"), "follow-up", hosttest.Object{"due": s.Clock.Now().Add(5 * day).Format(time.RFC3339)})
	s.Clock.Advance(3*day - time.Hour)
	s.Restart()
	wantNodes(t, run, "node.completed", "")
	s.Clock.Advance(time.Hour)
	hosttest.Eventually(t, "the first wait to end", func() bool { return nodesWith(run, "node.completed") == "days" })
	run.Await("running")
	s.Clock.Advance(2 * day)
	run.Await("completed")
}
