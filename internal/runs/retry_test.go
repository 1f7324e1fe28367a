package runs

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/must"
	"github.com/wophost/wophost/internal/runs/journal"
)

var chief = person("chief", auth.Admin)

// flakyService records what it is sent, and answers with the status that a path is set to.
type flakyService struct {
	*httptest.Server
	mu       sync.Mutex
	statuses map[string]int
	// done holds "path body" for each request that succeeded, and keys those of all requests.
	done []string
	keys map[string][]string
	// held, if set, keeps /grant from answering until it is closed.
	held chan struct{}
}

func newFlakyRig(t *testing.T) (*rig, *flakyService) {
	s := &flakyService{statuses: map[string]int{}, keys: map[string][]string{}}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body := must.Get(io.ReadAll(r.Body))
		if r.URL.Path == "/grant" && s.held != nil {
			<-s.held
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.keys[r.URL.Path] = append(s.keys[r.URL.Path], r.Header.Get("Idempotency-Key"))
		if status := s.statuses[r.URL.Path]; status != 0 {
			w.WriteHeader(status)
		} else {
			s.done = append(s.done, strings.TrimSpace(r.URL.Path+" "+string(body)))
		}
	}))
	t.Cleanup(s.Close)
	return newRig(t, s.URL), s
}

func (s *flakyService) set(path string, status int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.statuses[path] = status
}

func (s *flakyService) did() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.Join(s.done, ", ")
}

// call is a node that posts once to the path of its own name.
func (s *flakyService) call(id string, config ...string) string {
	return fmt.Sprintf("  - {id: %s, type: core.openwop.http.fetch, config: {method: POST, url: %q, retry: {maxAttempts: 1}, %s}}\n",
		id, s.URL+"/"+id, strings.Join(config, ", "))
}

const askNode = "  - {id: ask, type: core.approvalGate, config: {title: Pay}}\n"

func (g *rig) retried(by auth.Principal, id ids.Bound, definition string) ids.Bound {
	g.t.Helper()
	answer, err := g.Retry(g.ctx, by, id, RetryRequest{Definition: definition}, nil)
	if err != nil {
		g.t.Fatal(err)
	}
	return answer.RunID
}

func (g *rig) refusesRetry(by auth.Principal, id ids.Bound, definition, saying string) {
	g.t.Helper()
	if _, err := g.Retry(g.ctx, by, id, RetryRequest{Definition: definition}, nil); err == nil || !strings.Contains(err.Error(), saying) {
		g.t.Fatalf("got %v, want a refusal with %q", err, saying)
	}
}

// lastChildOf passes over the children that a retry's log names from its source.
func (g *rig) lastChildOf(id ids.Bound) ids.Bound {
	events := g.find(id, "node.dispatched")
	var dispatched journal.NodeDispatched
	must.Do(json.Unmarshal(events[len(events)-1].Payload, &dispatched))
	return dispatched.ChildRunID
}

func TestARetryRepeatsNothingAndKeepsAKeyInDoubt(t *testing.T) {
	for status, keepsKey := range map[int]bool{http.StatusGatewayTimeout: true, http.StatusUnprocessableEntity: false} {
		g, s := newFlakyRig(t)
		g.define("pay", "nodes:\n"+askNode+s.call("book")+s.call("pay", `body: {ref: "${run.id}"}`)+"edges: [ask -> book -> pay]")
		s.set("/pay", status)
		id := g.start("pay", "{}")
		g.refusesRetry(ada, id, "", "has not ended")
		g.decide(id, "ask", "accept")
		g.await(id, "run.failed")

		first := g.retried(ada, id, "")
		g.await(first, "run.failed")
		s.set("/pay", 0)
		equal(t, g.retried(chief, id, ""), first)
		second := g.another().retried(ada, first, "")
		g.await(second, "run.completed")

		equal(t, s.did(), fmt.Sprintf(`/book, /pay {"ref":"%s"}`, id))
		equal(t, s.keys["/pay"][0] == s.keys["/pay"][2], keepsKey)
		equal(t, g.nodesOf(second, "interrupt.requested"), "ask")
		equal(t, g.another().expect(second, Completed).ParentRunID, first)
		links := must.Get(g.PreviewRetry(g.ctx, ada, first, RetryRequest{}))
		equal(t, [2]ids.Bound{links.RetryOf, links.RetriedAs}, [2]ids.Bound{id, second})
		g.refusesRetry(ada, second, "", "it completed")
		g.await(must.Get(g.fork(ada, second, Replay, 0)), "run.completed")
	}
}

func TestARetryTurnsNoRefusalIntoAGrant(t *testing.T) {
	g, s := newFlakyRig(t)
	g.define("pay", "triggers: [manual]\nnodes:\n  - {id: ask, type: core.approvalGate, config: {title: Pay, timeoutMs: 60000}}\n"+s.call("pay")+"edges: [ask -> pay]")
	g.define("outer", "nodes: [{id: call, type: core.subWorkflow, config: {workflowId: pay}}]")
	g.define("tells", "nodes:\n"+askNode+s.call("pay")+s.call("tell")+"edges: [ask -> pay, {from: ask, to: tell, triggerRule: any_failed}]")
	rejected, lapsed, outer, cancelled, told := g.start("pay", "{}"), g.start("pay", "{}"), g.start("outer", "{}"), g.start("pay", "{}"), g.start("tells", "{}")
	g.decide(rejected, "ask", "reject")
	must.Get(g.Cancel(g.ctx, ada, cancelled, ControlRequest{}, nil))
	g.pass(2 * time.Minute)
	for _, id := range []ids.Bound{rejected, lapsed, outer, g.lastChildOf(outer)} {
		g.refusesRetry(chief, id, "", "not granted")
	}
	g.refusesRetry(chief, cancelled, "", "someone cancelled it")

	s.set("/tell", http.StatusBadRequest)
	g.decide(told, "ask", "reject")
	g.await(told, "run.failed")
	s.set("/tell", 0)
	g.await(g.retried(ada, told, ""), "run.completed")
	equal(t, s.did(), "/tell")
}

func TestARetryGoesOnInsideChildren(t *testing.T) {
	g, s := newFlakyRig(t)
	g.define("pay", "nodes:\n"+askNode+s.call("pay")+"edges: [ask -> pay]")
	g.define("middle", "nodes: [{id: call, type: core.subWorkflow, config: {workflowId: pay}}]")
	g.define("outer", "nodes:\n  - {id: call, type: core.subWorkflow, config: {workflowId: middle}}\n"+s.call("ship")+"edges: [call -> ship]")
	g.define("careless", "nodes: [{id: call, type: core.subWorkflow, config: {workflowId: pay, onChildFailure: absorb}}]")
	s.set("/pay", http.StatusServiceUnavailable)
	outer, careless := g.start("outer", "{}"), g.start("careless", "{}")
	inner := g.lastChildOf(g.lastChildOf(outer))
	g.decide(inner, "ask", "accept")
	g.decide(g.lastChildOf(careless), "ask", "accept")
	g.await(outer, "run.failed")
	g.await(careless, "run.completed")
	s.set("/pay", 0)

	g.refusesRetry(ada, g.lastChildOf(careless), "", "it completed")
	equal(t, strings.Join(must.Get(g.PreviewRetry(g.ctx, ada, outer, RetryRequest{})).Nodes, " "), "middle/call outer/call pay/pay")
	again := g.retried(ada, inner, "")
	equal(t, g.retried(ada, outer, ""), again)
	g.await(again, "run.completed")
	equal(t, s.did(), "/pay, /ship")
	equal(t, g.another().expect(g.lastChildOf(g.lastChildOf(again)), Completed).ParentRunID, inner)
}

func TestARetryOfAListGoesOnWithItsUnfinishedItems(t *testing.T) {
	g, s := newFlakyRig(t)
	g.define("one", fmt.Sprintf("variables: [{name: item, type: string}]\nnodes: [{id: pay, type: core.openwop.http.fetch, config: {method: POST, url: \"%s/${item}\"}}]", s.URL))
	g.define("all", "nodes: [{id: each, type: wophost.forEach, config: {workflowId: one, items: [a, b, c], maxConcurrency: 1}}]")
	s.set("/b", http.StatusBadRequest)
	id := g.start("all", "{}")
	g.await(id, "run.failed")
	s.set("/b", 0)
	again := g.retried(ada, id, "")
	contains(t, g.await(again, "run.completed").Payload, `"completed":3`)
	equal(t, s.did(), "/a, /b, /c")
	g.another().expect(again, Completed)
}

func TestTheLatestDefinitionMayRerouteAnApprovedCallButNotChangeIt(t *testing.T) {
	g, s := newFlakyRig(t)
	define := func(path, body, more string) {
		pay := strings.Replace(s.call("pay", "body: "+body), "/pay", path, 1)
		g.define("pay", "triggers: [manual]\nvariables: [{name: amount, type: number}]\nnodes:\n"+pay+more)
	}
	const amount = `{amount: "${amount}"}`
	define("/typo", amount, "")
	g.define("outer", "nodes:\n"+askNode+"  - {id: call, type: core.subWorkflow, config: {workflowId: pay}, inputs: {amount: 5}}\nedges: [ask -> call]")
	s.set("/typo", http.StatusNotFound)
	approved, unasked := g.start("outer", "{}"), g.start("pay", `{"amount":1}`)
	g.decide(approved, "ask", "accept")
	g.await(approved, "run.failed")
	g.await(unasked, "run.failed")

	define("/pay", amount, "  - {id: extra, type: core.noop}")
	g.refusesRetry(chief, approved, LatestDefinition, "cannot be matched")
	define("/pay?times=2", amount, "")
	g.refusesRetry(chief, approved, LatestDefinition, "pay.config.url has changed")
	define("/pay", `{amount: "${amount * 100}"}`, "")
	g.refusesRetry(chief, approved, LatestDefinition, "pay.config.body has changed")
	g.await(g.retried(chief, unasked, LatestDefinition), "run.completed")

	define("/pay", amount, "")
	_, err := g.Retry(g.ctx, ada, approved, RetryRequest{Definition: LatestDefinition}, nil)
	refused(t, err, fault.Forbidden)
	answer := must.Get(g.Retry(g.ctx, chief, approved, RetryRequest{Definition: LatestDefinition}, nil))
	equal(t, strings.Join(answer.Changes, ""), fmt.Sprintf("pay: pay.config.url, from %[1]s/typo to %[1]s/pay", s.URL))
	g.await(answer.RunID, "run.completed")
	equal(t, s.did(), `/pay {"amount":100}, /pay {"amount":5}`)
	g.another().expect(g.lastChildOf(answer.RunID), Completed)
}

func TestACollectedItemIsRetriedAloneUnlessItsParentActedOnTheList(t *testing.T) {
	g, s := newFlakyRig(t)
	const each = "nodes:\n  - {id: each, type: wophost.forEach, config: {workflowId: one, items: [a], onChildFailure: collect}}\n"
	g.define("one", "variables: [{name: item, type: string}]\nnodes:\n"+s.call("ship"))
	g.define("all", each+"  - {id: done, type: core.noop}\nedges: [each -> done]")
	g.define("amends", each+"  - {id: done, type: core.noop}\n"+s.call("refund")+"edges: [each -> done -> refund]")
	s.set("/ship", http.StatusBadRequest)
	all, amends := g.start("all", "{}"), g.start("amends", "{}")
	g.await(all, "run.completed")
	g.await(amends, "run.completed")
	first := g.retried(ada, g.lastChildOf(all), "")
	g.await(first, "run.failed")

	s.set("/ship", 0)
	g.refusesRetry(chief, g.lastChildOf(amends), "", "it completed")
	equal(t, g.retried(chief, g.lastChildOf(all), ""), first)
	g.await(g.retried(ada, first, ""), "run.completed")
	equal(t, s.did(), "/refund, /ship")
}
