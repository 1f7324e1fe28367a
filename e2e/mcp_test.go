package e2e

import (
	"context"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/hosttest"
	"github.com/wophost/wophost/internal/must"
)

// This file holds what the tests of the mount and of the proxy share.

const newestRevision = "2026-07-28"

func onEachRevision(t *testing.T, test func(t *testing.T, revision string)) {
	t.Parallel()
	for _, revision := range []string{newestRevision, "2025-11-25"} {
		t.Run(revision, func(t *testing.T) {
			t.Parallel()
			test(t, revision)
		})
	}
}

// approverDesk is ana, who decides what an agent asks.
type approverDesk struct {
	t          *testing.T
	ana, admin *hosttest.Client
	agentKey   string
}

func newApproverDesk(t *testing.T, host *hosttest.Instance) approverDesk {
	desk := approverDesk{t: t, ana: host.As("acme", "ana"), admin: host.Admin("acme")}
	desk.admin.Do(http.MethodPut, "/admin/approvers/ana", hosttest.Object{"name": "Ana", "groups": []string{"approvers"}}).Want(http.StatusOK)
	desk.agentKey = host.NewKey("acme", auth.KeyRequest{Subject: "agent", Service: true, Scopes: []string{"manifest:read", "runs:create", "runs:read"}})
	return desk
}

func (d approverDesk) open() []hosttest.JSON { return d.ana.Get("/approvals").At("approvals").Items() }

// next waits until exactly one request is open.
func (d approverDesk) next() hosttest.JSON {
	d.t.Helper()
	var open []hosttest.JSON
	hosttest.Eventually(d.t, "one open request", func() bool {
		open = d.open()
		return len(open) == 1
	})
	return d.ana.Get("/approvals/" + url.PathEscape(open[0].Text("approvalId")))
}

func (d approverDesk) respond(response hosttest.Object) hosttest.Response {
	d.t.Helper()
	request := d.next()
	return d.ana.Run(request.Text("runId")).Resolve(request.Text("nodeId"), response)
}

func (d approverDesk) decide(response hosttest.Object) {
	d.t.Helper()
	d.respond(response).Want(http.StatusOK)
}

// agent is the official SDK's client.
type agent struct {
	t *testing.T
	*mcp.ClientSession
	progress chan string
}

func connectAgent(t *testing.T, transport mcp.Transport, revision string, options mcp.ClientOptions) *agent {
	a := &agent{t: t, progress: make(chan string, 100)}
	options.ProgressNotificationHandler = func(_ context.Context, request *mcp.ProgressNotificationClientRequest) {
		a.progress <- request.Params.Message
	}
	a.ClientSession = must.Get(mcp.NewClient(&mcp.Implementation{Name: "agent"}, &options).Connect(t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: revision}))
	t.Cleanup(func() { a.Close() })
	if got := a.InitializeResult().ProtocolVersion; got != revision {
		t.Fatalf("negotiated %s", got)
	}
	return a
}

// toolAnswer is a result as a model reads it, or the error in its place.
type toolAnswer struct {
	t       *testing.T
	text    string
	isError bool
}

func (a toolAnswer) want(isError bool, phrases ...string) {
	a.t.Helper()
	for _, phrase := range phrases {
		if a.isError != isError || !strings.Contains(a.text, phrase) {
			a.t.Fatalf("want isError %t with %q, got %t with: %s", isError, phrase, a.isError, a.text)
		}
	}
	if strings.Contains(a.text, "/approve/") {
		a.t.Fatalf("a link reached the agent: %s", a.text)
	}
}

func (a *agent) send(ctx context.Context, params *mcp.CallToolParams) toolAnswer {
	result, err := a.CallTool(ctx, params)
	if err != nil {
		return toolAnswer{a.t, "protocol error: " + err.Error(), true}
	}
	answer := toolAnswer{t: a.t, isError: result.IsError, text: string(must.Get(json.Marshal(result.StructuredContent)))}
	for _, content := range result.Content {
		answer.text += "\n" + content.(*mcp.TextContent).Text
	}
	return answer
}

func (a *agent) call(tool string, arguments hosttest.Object) toolAnswer {
	return a.send(a.t.Context(), &mcp.CallToolParams{Name: tool, Arguments: arguments})
}

// begin makes a call that asks for progress, and so waits as long as it takes. It returns once the call is held.
func (a *agent) begin(ctx context.Context, tool string, arguments hosttest.Object) <-chan toolAnswer {
	a.t.Helper()
	for len(a.progress) > 0 {
		<-a.progress
	}
	answer := make(chan toolAnswer, 1)
	params := &mcp.CallToolParams{Name: tool, Arguments: arguments, Meta: mcp.Meta{"progressToken": "wait"}}
	go func() { answer <- a.send(ctx, params) }()
	select {
	case <-a.progress:
	case early := <-answer:
		a.t.Fatalf("the call was not held: %s", early.text)
	}
	return answer
}

func (a *agent) toolNames() (names []string) {
	for tool, err := range a.Tools(a.t.Context(), nil) {
		names = append(names, must.Get(tool, err).Name)
	}
	return names
}

// converse takes a held call through an approver's question and the agent's reply.
func (a *agent) converse(desk approverDesk, held <-chan toolAnswer) {
	a.t.Helper()
	id := desk.next().Text("approvalId")
	desk.decide(hosttest.Object{"action": "ask", "question": "Which order?"})
	(<-held).want(true, `Ana asks: "Which order?"`, "wophost_reply", id)
	a.call("wophost_reply", hosttest.Object{"approvalId": id, "text": "Order 1042."}).want(false, "has your reply")
	if asks := desk.next().At("asks").Items(); len(asks) != 2 || asks[1].Text("comment") != "Order 1042." {
		a.t.Fatalf("the approver sees %s", asks)
	}
}
