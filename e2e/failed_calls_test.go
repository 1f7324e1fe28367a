package e2e

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/wophost/wophost/internal/hosttest"
)

// answering has the status that its path asks for. For 0 it drops the connection.
func answering(c backendCall) (int, string) {
	status, _ := strconv.Atoi(strings.TrimPrefix(c.Path, "/"))
	if status == 0 {
		panic(http.ErrAbortHandler)
	}
	return status, `{"code":"dup"}`
}

func awaitEnd(t *testing.T, client *hosttest.Client, run hosttest.Run) (status string) {
	t.Helper()
	hosttest.Eventually(t, "the run's end", func() bool {
		status = client.Get(run.Path).Text("status")
		return status == "completed" || status == "failed"
	})
	return status
}

func TestAFailedCallTravelsOnlyAlongAnEdgeThatTakesIt(t *testing.T) {
	t.Parallel()
	on := func(condition, target string) string {
		return `{from: pay, to: ` + target + `, condition: '` + condition + `'}, `
	}
	client := (&backend{answer: answering}).start(t).Admin("acme")
	// Each gives, by the call's status, the nodes that complete after it, or "failed" for the run.
	for i, c := range []struct {
		edges string
		want  map[int]string
	}{
		{"pay -> ship, " + on("outputs.status == 409", "tell"), map[int]string{200: "ship", 409: "tell", 422: "failed", 0: "failed"}},
		{on("outputs.status < 400", "ship") + on("outputs.status >= 400", "tell"), map[int]string{200: "ship", 422: "tell", 0: "failed"}},
		{on("nodes.pay.status != 409", "ship"), map[int]string{0: "failed"}},
		{on("outputs.status != 201", "tell"), map[int]string{0: "failed", 422: "tell"}},
		{on("outputs.status != 402", "ship") + on("outputs.status == 402", "tell"), map[int]string{200: "ship", 402: "tell", 422: "failed", 503: "failed"}},
		{on("outputs.status < 400", "ship"), map[int]string{302: "failed"}},
		{on("outputs.status < 300 || outputs.status in [304, 409]", "ship"), map[int]string{304: "ship", 409: "ship", 422: "failed"}},
		{on("outputs.status < 300", "ship") + on("outputs.status == 0 || outputs.status >= 500", "tell"), map[int]string{0: "tell", 503: "tell", 404: "failed"}},
		{on("!has(outputs.networkError)", "ship") + on("has(outputs.networkError)", "tell"), map[int]string{200: "ship", 0: "tell", 422: "failed"}},
		{on(`outputs.body.code == "dup"`, "ship") + on("outputs.status == 409", "tell"), map[int]string{409: "tell", 0: "failed"}},
		{on(`outputs.status == 409 && outputs.body.other == 1`, "tell"), map[int]string{409: "failed"}},
		// An edge for failures hears of this one, whether or not another takes it.
		{on("outputs.status == 409", "ship") + `{from: pay, to: tell, triggerRule: any_failed, condition: outputs.error.details.status > 0}`, map[int]string{409: "ship tell", 422: "tell"}},
		// The two sides of a test of the status join again.
		{on("outputs.status == 200", "ship") + on("outputs.status == 404", "tell") + "ship -> done, tell -> done", map[int]string{200: "done ship", 404: "done tell"}},
		{on("outputs.status == 200", "ship") + on("outputs.status == 409", "ship"), map[int]string{409: "ship"}},
		// No side path leads round the failure.
		{on("outputs.status == 200", "ship") + on("outputs.status == 409", "tell") + "pack -> ship", map[int]string{200: "pack ship", 409: "pack tell"}},
	} {
		id, definition := "pay"+strconv.Itoa(i), ""
		for _, node := range []string{"ship", "tell", "done", "pack"} {
			if strings.Contains(c.edges, node) {
				definition += ", {id: " + node + ", type: core.noop}"
			}
		}
		definition = "id: " + id + `
variables: [{name: status, type: number}]
nodes: [{id: pay, type: core.openwop.http.fetch, config: {method: POST, url: "https://payments.example.com/${status}", retry: {maxAttempts: 1}}}` + definition + `]
edges: [` + c.edges + `]`
		client.Do(http.MethodPut, "/admin/workflows/"+id, definition, "Content-Type", "application/yaml")
		for status, want := range c.want {
			run := startWith(client, id, hosttest.Object{"status": status})
			for _, kind := range []string{"run", "replay"} {
				ended := awaitEnd(t, client, run)
				got := slices.DeleteFunc(strings.Fields(nodesWith(run, "node.completed")), func(id string) bool { return id == "pay" })
				if slices.Sort(got); ended == "failed" {
					got = append(got, "failed")
					wantFields(t, client.Get(run.Path), "error.code", "upstream_unavailable")
				}
				if strings.Join(got, " ") != want || len(run.Events("replay.diverged")) > 0 {
					t.Errorf("%s\nthe %s for %d: got %q, want %q", c.edges, kind, status, got, want)
				}
				if kind == "run" {
					run = client.Run(client.Post(run.Path+":fork", hosttest.Object{"mode": "replay"}).Want(http.StatusCreated).Text("runId"))
				}
			}
		}
	}
}

// inTurn answers each call with the next status.
func inTurn(statuses ...string) *backend {
	return &backend{answer: func(c backendCall) (int, string) { return answering(backendCall{Path: statuses[c.Number-1]}) }}
}

func branchOf(client *hosttest.Client, run hosttest.Run, fromSeq int) hosttest.Run {
	return client.Run(client.Post(run.Path+":fork", hosttest.Object{"mode": "branch", "fromSeq": fromSeq}).Want(http.StatusCreated).Text("runId"))
}

// wantKeys checks which calls shared a key: "aab" says that the first two did.
func (b *backend) wantKeys(t *testing.T, want string) {
	t.Helper()
	var keys []string
	got := ""
	for _, call := range b.wantCalls(t, "", len(want)) {
		if !slices.Contains(keys, call.key()) {
			keys = append(keys, call.key())
		}
		got += string(rune('a' + slices.Index(keys, call.key())))
	}
	if got != want {
		t.Errorf("the keys went %s, want %s", got, want)
	}
}

func TestACallWhoseOutcomeIsUnknownKeepsItsKeyInABranch(t *testing.T) {
	t.Parallel()
	services := inTurn("422", "0", "429", "429", "409", "409", "409", "409", "200", "200")
	s := services.start(t, hosttest.WithWorkflows(t, payWorkflow))
	client := s.As("acme", "ada")
	refused := startWith(client, "pay", nil)
	refused.Await("failed")
	unknown := branchOf(client, refused, 1)
	unknown.Await("failed")
	s.Restart()
	// The service is still at the first request, so even a first attempt is tried again.
	busy := branchOf(client, unknown, 0)
	busy.Await("failed")
	paid := branchOf(client, busy, 2)
	paid.Await("completed")
	branchOf(client, paid, 1).Await("completed")
	services.wantKeys(t, "abbbbbbbbc")
}

func TestALoopThatRepeatsADoubtfulCallKeepsItsKey(t *testing.T) {
	t.Parallel()
	services := inTurn("429", "0", "503", "202", "200")
	client := services.start(t, hosttest.WithWorkflows(t, strings.Replace(payWorkflow, "maxAttempts: 3", "maxAttempts: 1", 1)+`
  - {id: start, type: core.noop}
  - {id: rest, type: core.delay, config: {ms: 1}}
edges:
  - {from: start, to: pay, triggerRule: any_success}
  - {from: pay, to: rest, condition: outputs.status != 200 && outputs.status > 0}
  - {from: pay, to: rest, condition: outputs.status == 0}
  - {from: rest, to: pay, triggerRule: any_success}`)).As("acme", "ada")
	startWith(client, "pay", nil).Await("completed")
	services.wantKeys(t, "abbbc")
}

func TestABusinessKeyIgnoresCredentialsAndSpelling(t *testing.T) {
	t.Parallel()
	services := inTurn("409", "0", "0", "409", "200")
	client := services.start(t, hosttest.WithWorkflows(t, `
id: pay
variables: [{name: order, type: object}, {name: token, type: string}]
nodes:
  - id: pay
    type: core.openwop.http.fetch
    config:
      method: POST
      url: https://payments.example.com/pay
      headers: {Authorization: "Bearer ${token}"}
      body: ${order}
      businessKey: pay-${order.name}-${order.amount}
      retry: {maxAttempts: 2, initialDelayMs: 1}`)).As("acme", "ada")
	start := func(inputs string) hosttest.Run {
		return client.Run(client.Post("/runs", `{"workflowId":"pay","inputs":`+inputs+`}`).Want(http.StatusCreated).Text("runId"))
	}
	// A 409 is final at first, and is retried once an earlier run has left the key in doubt.
	const first = `{"token":"first","order":{"name":"Zoë","amount":10.50}}`
	for _, status := range []string{"failed", "failed", "completed"} {
		start(first).Await(status)
	}
	start(`{"token":"second","order":{"amount":1.05e1,"name":"Zoe\u0308"}}`).Await("completed")
	wantFields(t, start(`{"token":"first","order":{"name":"Zoë","amount":10.5,"to":"eve"}}`).Await("failed"), "error.code", "idempotency_key_mismatch")
	services.wantKeys(t, "aaaaa")
}
