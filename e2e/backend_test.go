package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/wophost/wophost/internal/egress/egresstest"
	"github.com/wophost/wophost/internal/host"
	"github.com/wophost/wophost/internal/hosttest"
)

// backend plays the services that workflows call, and records their calls.
type backend struct {
	answer func(call backendCall) (status int, body string)

	mu    sync.Mutex
	calls []backendCall
}

type backendCall struct {
	hosttest.JSON
	Host, Path string
	Header     http.Header
	// Number counts the calls to this host, from 1.
	Number int
}

func (c backendCall) key() string { return c.Header.Get("Idempotency-Key") }

func (b *backend) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	b.mu.Lock()
	call := backendCall{JSON: body, Host: r.Host, Path: r.RequestURI, Header: r.Header, Number: len(b.filter(r.Host)) + 1}
	b.calls = append(b.calls, call)
	b.mu.Unlock()
	status, answer := http.StatusOK, "{}"
	if b.answer != nil {
		status, answer = b.answer(call)
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	fmt.Fprint(w, answer)
}

func (b *backend) filter(prefix string) []backendCall {
	return slices.DeleteFunc(slices.Clone(b.calls), func(c backendCall) bool { return !strings.HasPrefix(c.Host, prefix) })
}

// wantCalls gives the calls to hosts that begin with prefix, after checking their number.
func (b *backend) wantCalls(t *testing.T, prefix string, want int) []backendCall {
	t.Helper()
	b.mu.Lock()
	defer b.mu.Unlock()
	calls := b.filter(prefix)
	if len(calls) != want {
		t.Fatalf("%s got %d calls, want %d: %v", prefix, len(calls), want, calls)
	}
	return calls
}

// start runs a host for which b is, over https on loopback, a few names under example.com.
func (b *backend) start(t *testing.T, configure ...func(*host.Config)) *hosttest.Server {
	t.Helper()
	server := httptest.NewTLSServer(b)
	t.Cleanup(server.Close)
	s := hosttest.Start(t, append(configure, func(c *host.Config) { c.Egress.CAFiles = []string{egresstest.CAFile(t, server)} })...)
	for _, name := range []string{"api", "blog", "chat", "deploy", "mail", "payments", "shop", "writer"} {
		s.Names.Set(name+".example.com", "127.0.0.1")
	}
	s.Dialer.Route("127.0.0.1:443", server)
	return s
}

func storeSecret(admin *hosttest.Client, name, value, host string) {
	admin.Do(http.MethodPut, "/admin/secrets/"+name, hosttest.Object{"value": value, "hosts": []string{host}}).Want(http.StatusOK)
}

func startWith(client *hosttest.Client, workflowID string, inputs hosttest.Object) hosttest.Run {
	if inputs == nil {
		inputs = hosttest.Object{}
	}
	return client.CreateRun(hosttest.Object{"workflowId": workflowID, "inputs": inputs})
}

// nodesWith lists, in order, the nodes that have an event of the type.
func nodesWith(run hosttest.Run, eventType string) string {
	var nodeIDs []string
	for _, event := range run.Events(eventType) {
		nodeIDs = append(nodeIDs, event.Text("nodeId"))
	}
	return strings.Join(nodeIDs, " ")
}

// lastPayload gives the payload of the run's latest event of the type.
func lastPayload(t *testing.T, run hosttest.Run, eventType string) hosttest.JSON {
	t.Helper()
	events := run.Events(eventType)
	if len(events) == 0 {
		t.Fatalf("the run has no %s: %s", eventType, run.Events())
	}
	return events[len(events)-1].At("payload")
}

// awaitRequest waits until the run has raised that many interrupts, and gives the last one's payload.
func awaitRequest(t *testing.T, run hosttest.Run, count int) hosttest.JSON {
	t.Helper()
	hosttest.Eventually(t, "an interrupt", func() bool { return len(run.Events("interrupt.requested")) >= count })
	return lastPayload(t, run, "interrupt.requested")
}

// wantFields checks path, text, path, text.
func wantFields(t *testing.T, got hosttest.JSON, pairs ...string) {
	t.Helper()
	for pair := range slices.Chunk(pairs, 2) {
		if text := got.Text(pair[0]); text != pair[1] {
			t.Errorf("%s is %s, want %s, in %s", pair[0], text, pair[1], got)
		}
	}
}

func wantNodes(t *testing.T, run hosttest.Run, eventType, want string) {
	t.Helper()
	if got := nodesWith(run, eventType); got != want {
		t.Errorf("%s: got %q, want %q", eventType, got, want)
	}
}

var (
	acceptAction = hosttest.Object{"action": "accept"}
	rejectAction = hosttest.Object{"action": "reject"}
)

func refineAction(text string) hosttest.Object {
	return hosttest.Object{"action": "refine", "refineFeedback": hosttest.Object{"scope": "whole", "text": text}}
}
