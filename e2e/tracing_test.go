package e2e

import (
	"encoding/hex"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	otlp "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/wophost/wophost/internal/host"
	"github.com/wophost/wophost/internal/hosttest"
)

// collector takes OTLP over HTTP.
type collector struct {
	url   string
	mu    sync.Mutex
	raw   []byte
	spans []span
}

type span struct {
	name, trace, id, parent string
	attributes              map[string]string
	from, to                uint64
}

func (s span) traceparent() string { return "00-" + s.trace + "-" + s.id + "-01" }

func newCollector(t *testing.T) *collector {
	c := &collector{}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		var request otlp.ExportTraceServiceRequest
		if err := proto.Unmarshal(body, &request); err != nil {
			t.Error(err)
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		c.raw = append(c.raw, body...)
		for _, s := range request.ResourceSpans[0].ScopeSpans[0].Spans {
			got := span{s.Name, hex.EncodeToString(s.TraceId), hex.EncodeToString(s.SpanId), hex.EncodeToString(s.ParentSpanId),
				map[string]string{}, s.StartTimeUnixNano, s.EndTimeUnixNano}
			for _, a := range s.Attributes {
				if got.attributes[a.Key] = a.Value.GetStringValue(); a.Value.GetStringValue() == "" {
					got.attributes[a.Key] = strconv.FormatInt(a.Value.GetIntValue(), 10)
				}
			}
			c.spans = append(c.spans, got)
		}
	}))
	t.Cleanup(server.Close)
	c.url = server.URL + "/v1/traces"
	return c
}

// with lists the spans that have an attribute's value.
func (c *collector) with(t *testing.T, key, value string, want int) (found []span) {
	t.Helper()
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, s := range c.spans {
		if s.attributes[key] == value {
			found = append(found, s)
		}
	}
	if len(found) != want {
		t.Fatalf("%d spans have %s %s, want %d: %v", len(found), key, value, want, c.spans)
	}
	return found
}

const (
	tracedWorkflow = `
id: traced
variables: [{name: iban, type: string, required: true, sensitive: true}]
nodes:
  - {id: approve, type: core.approvalGate, config: {title: Pay}}
  - id: pay
    type: core.openwop.http.fetch
    config: {method: POST, url: "https://payments.example.com/pay", body: {iban: "${iban}"}}
    settings: {maxRetries: 1, retryDelayMs: 1}
  - {id: book, type: core.subWorkflow, config: {workflowId: booking, onChildFailure: absorb}}
edges: [approve -> pay -> book]`
	bookingWorkflow = "id: booking\nnodes: [{id: refuse, type: core.fail, config: {message: private words}}]"
	countWorkflow   = `
id: count
variables: [{name: n, type: number, default: 0}]
nodes: [{id: start, type: core.noop}, {id: add, type: core.setVariable, config: {name: n, value: "${n + 1}"}}, {id: again, type: core.noop}]
edges: [start -> add, {from: add, to: again, condition: n < 3}, again -> add]`

	callersTrace, callersSpan = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
	callersTraceparent        = "00-" + callersTrace + "-" + callersSpan + "-01"
)

func TestATraceHoldsTogetherAcrossAWaitAndARestart(t *testing.T) {
	t.Parallel()
	collected, receiver, subscriber := newCollector(t), hosttest.NewReceiver(t), hosttest.NewReceiver(t)
	bank := &backend{answer: func(call backendCall) (int, string) {
		return []int{http.StatusServiceUnavailable, http.StatusOK}[min(call.Number-1, 1)], "{}"
	}}
	s := bank.start(t, hosttest.WithWorkflows(t, tracedWorkflow, bookingWorkflow, countWorkflow), func(c *host.Config) { c.TracesEndpoint = collected.url })
	ana := s.Admin("acme")
	wantFields(t, ana.Get("/.well-known/openwop"), "telemetry.otlp.protocols.0", "http/protobuf")
	ana.Post("/webhooks", hosttest.Object{"url": subscriber.URL, "events": []string{"run.completed"}}).Want(http.StatusCreated)

	run := ana.CreateRun(hosttest.Object{"workflowId": "traced", "inputs": hosttest.Object{"iban": "DE89-secret"}, "callbackUrl": receiver.URL},
		"traceparent", callersTraceparent, "Idempotency-Key", "the-callers-own-key-1234")
	callback := receiver.Next()
	s.Restart()
	// The approver's own trace is not the run's.
	ana.Post(run.Path+"/interrupts/approve", `{"resumeValue":{"action":"accept"}}`, "traceparent", strings.Replace(callersTraceparent, "0af", "bbb", 1)).Want(http.StatusOK)
	webhook := subscriber.Next()
	counting := ana.CreateRun(hosttest.Object{"workflowId": "count"}, "traceparent", "00-not-valid")
	counting.Await("completed")
	s.Stop()

	whole, child := collected.with(t, "openwop.workflow_id", "traced", 1)[0], collected.with(t, "openwop.workflow_id", "booking", 1)[0]
	node := func(id string) span { return collected.with(t, "openwop.node_id", id, 1)[0] }
	approve, pay, book, refuse := node("approve"), node("pay"), node("book"), node("refuse")
	for _, link := range []struct {
		span
		wantName, wantParent string
	}{
		{whole, "openwop.run", callersSpan}, {approve, "openwop.node.core.approvalGate", whole.id}, {pay, "openwop.node.core.openwop.http.fetch", whole.id},
		{book, "openwop.node.core.subWorkflow", whole.id}, {child, "openwop.run", book.id}, {refuse, "openwop.node.core.fail", child.id},
	} {
		if link.name != link.wantName || link.parent != link.wantParent || link.trace != callersTrace || link.from < whole.from || link.to > whole.to {
			t.Errorf("got %+v, inside %+v", link, whole)
		}
	}
	if whole.attributes["openwop.run_id"] != run.ID || approve.from >= approve.to || pay.attributes["openwop.node_attempt"] != "1" ||
		refuse.attributes["error.type"] != "validation_error" {
		t.Errorf("the spans are %v", collected.spans)
	}
	calls := bank.wantCalls(t, "payments", 2)
	wantHeader(t, calls[1].Header, "traceparent", pay.traceparent())
	wantHeader(t, callback.Header, "traceparent", whole.traceparent())
	wantHeader(t, webhook.Header, "traceparent", whole.traceparent())
	wantLacks(t, string(collected.raw), "DE89", "private words", "the-callers-own-key", calls[1].key(), callback.Text("token"), ana.Key, receiver.URL)

	own, passes := collected.with(t, "openwop.workflow_id", "count", 1)[0], map[string]bool{}
	for _, pass := range collected.with(t, "openwop.node_id", "add", 3) {
		passes[pass.id] = pass.trace == own.trace && pass.parent == own.id
	}
	if own.parent != "" || own.trace == callersTrace || len(passes) != 3 {
		t.Errorf("a run without a valid traceparent gave %v, and its passes %v", own, passes)
	}
}

func TestAnMCPCallsRunJoinsTheTraceInItsMeta(t *testing.T) {
	t.Parallel()
	collected := newCollector(t)
	s := hosttest.Start(t, hosttest.WithWorkflows(t, countWorkflow), func(c *host.Config) { c.TracesEndpoint = collected.url })
	key, meta := s.Key("acme", "zoe"), mcp.Meta{"traceparent": callersTraceparent}
	mountAgent(t, s.URL, key, newestRevision, mcp.ClientOptions{}).send(t.Context(), &mcp.CallToolParams{Name: "count", Meta: meta}).want(false, "Done")

	desk := newApproverDesk(t, &s.Instance)
	command := hosttest.Command(t, "mcp", "wrap", "--timeout", "1s", "--server", s.URL+"/mcp", "--header", "Authorization: Bearer "+key)
	command.Env = append(command.Env, "WOPHOST_URL="+s.URL, "WOPHOST_KEY="+desk.agentKey)
	connectAgent(t, &mcp.CommandTransport{Command: command}, newestRevision, mcp.ClientOptions{}).
		send(t.Context(), &mcp.CallToolParams{Name: "count", Meta: meta}).want(true, "Nobody decided")
	s.Stop()
	for _, workflow := range []string{"count", "approval"} {
		if run := collected.with(t, "openwop.workflow_id", workflow, 1)[0]; run.trace != callersTrace || run.parent != callersSpan {
			t.Errorf("the run of %s has the span %v", workflow, run)
		}
	}
}

func TestWithoutACollectorNothingIsTraced(t *testing.T) {
	t.Parallel()
	ana, receiver := hosttest.Start(t, hosttest.WithWorkflows(t, gateWorkflow)).Admin("acme"), hosttest.NewReceiver(t)
	ana.CreateRun(hosttest.Object{"workflowId": "gate", "callbackUrl": receiver.URL}, "traceparent", callersTraceparent)
	wantHeader(t, receiver.Next().Header, "traceparent", "")
	wantFields(t, ana.Get("/.well-known/openwop"), "telemetry", "")
}
