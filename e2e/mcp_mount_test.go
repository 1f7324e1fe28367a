package e2e

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/oauth2"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/host"
	"github.com/wophost/wophost/internal/hosttest"
	"github.com/wophost/wophost/internal/must"
)

func refundTool(bankURL string) string {
	return `
id: refund
name: Refund an order
version: "1"
variables:
  - {name: amount, type: number, required: true, minimum: 1}
  - {name: within, type: string, defaultValue: 1d, input: true}
nodes:
  - id: gate
    typeId: core.approvalGate
    config:
      title: Refund ${amount} EUR?
      artifactData: {amount: "${amount}"}
      actions: [accept, reject, edit-accept, ask]
      approverGroupRefs: [approvers]
      timeout: ${within}
  - id: pay
    typeId: core.openwop.http.fetch
    config: {url: "` + bankURL + `", method: POST, body: {amount: "${amount}"}}
edges:
  - {sourceNodeId: gate, targetNodeId: pay}
`
}

func mountAgent(t *testing.T, hostURL, key, revision string, options mcp.ClientOptions) *agent {
	client := oauth2.NewClient(t.Context(), oauth2.StaticTokenSource(&oauth2.Token{AccessToken: key}))
	t.Cleanup(http.DefaultClient.CloseIdleConnections)
	return connectAgent(t, &mcp.StreamableClientTransport{Endpoint: hostURL + "/mcp", HTTPClient: client, MaxRetries: -1}, revision, options)
}

func wantPayment(t *testing.T, bank *hosttest.Receiver, amount string) {
	t.Helper()
	if paid := bank.Next().Text("amount"); paid != amount {
		t.Fatalf("the bank got %s, want %s", paid, amount)
	}
}

func TestMountHoldsACallForAPerson(t *testing.T) {
	onEachRevision(t, func(t *testing.T, revision string) {
		bank := hosttest.NewReceiver(t)
		server := hosttest.Start(t, hosttest.WithWorkflows(t, refundTool(bank.URL)), func(c *host.Config) { c.MCPWait = 50 * time.Millisecond })
		desk := newApproverDesk(t, &server.Instance)
		a := mountAgent(t, server.URL, desk.agentKey, revision, mcp.ClientOptions{
			ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
				t.Error("the agent's own user was asked to decide")
				return &mcp.ElicitResult{Action: "accept", Content: map[string]any{"action": "accept"}}, nil
			},
		})
		if names := a.toolNames(); !slices.Equal(names, []string{"approval", "refund", "wophost_reply"}) {
			t.Errorf("the tools are %q", names)
		}
		a.call("refund", hosttest.Object{"amount": 0}).want(true, "protocol error", "inputs.amount")
		a.call("refund", hosttest.Object{"amount": 5, "currency": "USD"}).want(true, "protocol error", "currency")

		// Each payment below is the next that the bank sees, so none in between was made or made twice.
		a.call("refund", hosttest.Object{"amount": 10}).want(true, "Still waiting", "same arguments")
		a.call("refund", hosttest.Object{"amount": 10}).want(true, "Still waiting")
		run := desk.admin.Run(desk.next().Text("runId"))
		desk.decide(hosttest.Object{"action": "accept"})
		wantPayment(t, bank, "10")
		run.Await("completed")
		a.call("refund", hosttest.Object{"amount": 10}).want(false, "Approved and done")
		if transport := run.Events("run.started")[0].Text("payload.transport"); transport != "mcp" {
			t.Errorf("the transport is %s", transport)
		}

		held := a.begin(t.Context(), "refund", hosttest.Object{"amount": 10})
		desk.decide(hosttest.Object{"action": "reject", "feedback": "Paid already."})
		(<-held).want(true, "Ana rejected", "Paid already.")

		for answer := (toolAnswer{}); !strings.Contains(answer.text, "Nobody decided"); {
			if answer = a.call("refund", hosttest.Object{"amount": 11, "within": "1s"}); !answer.isError {
				t.Fatal(answer.text)
			}
		}

		a.converse(desk, a.begin(t.Context(), "refund", hosttest.Object{"amount": 720}))
		held = a.begin(t.Context(), "refund", hosttest.Object{"amount": 720})
		desk.decide(hosttest.Object{"action": "edit-accept", "editedArtifactData": hosttest.Object{"amount": 650}})
		(<-held).want(false, "not as you asked", `{"amount":650}`)
		wantPayment(t, bank, "650")

		held = a.begin(t.Context(), "approval", hosttest.Object{"title": "Send the draft?"})
		desk.decide(hosttest.Object{"action": "refine", "refineFeedback": hosttest.Object{"scope": "whole", "text": "Shorter."}})
		(<-held).want(true, "back for changes", "Shorter.")
	})
}

func TestMountWithdrawsADroppedCallAndOutlivesACrash(t *testing.T) {
	onEachRevision(t, func(t *testing.T, revision string) {
		bank := hosttest.NewReceiver(t)
		server := hosttest.StartProcess(t, "--egress-allow", bank.URL, "--workflows", hosttest.WorkflowDir(t, refundTool(bank.URL)))
		desk := newApproverDesk(t, &server.Instance)
		a := mountAgent(t, server.URL, desk.agentKey, revision, mcp.ClientOptions{})
		ctx, hangUp := context.WithCancel(t.Context())
		a.begin(ctx, "refund", hosttest.Object{"amount": 1})
		dropped := desk.admin.Run(desk.next().Text("runId"))
		hangUp()
		dropped.Await("cancelled")
		if reason := dropped.Events("run.cancelled")[0].Text("payload.reason"); reason != "mcp-request-cancelled" {
			t.Errorf("the reason is %s", reason)
		}

		held := a.begin(t.Context(), "refund", hosttest.Object{"amount": 2})
		asked := desk.next().Text("approvalId")
		server.Kill()
		(<-held).want(true, "protocol error")
		server.Restart()
		held = mountAgent(t, server.URL, desk.agentKey, revision, mcp.ClientOptions{}).begin(t.Context(), "refund", hosttest.Object{"amount": 2})
		if again := desk.next().Text("approvalId"); again != asked {
			t.Errorf("asked twice: %s and %s", asked, again)
		}
		desk.decide(hosttest.Object{"action": "accept"})
		(<-held).want(false, "Approved and done")
		wantPayment(t, bank, "2")
	})
}

func TestMountKeepsARequestForAClientThatTimedOut(t *testing.T) {
	t.Parallel()
	server := hosttest.Start(t, func(c *host.Config) { c.MCPWait = 20 * time.Millisecond })
	desk := newApproverDesk(t, &server.Instance)
	a := mountAgent(t, server.URL, desk.agentKey, newestRevision, mcp.ClientOptions{})
	params := &mcp.CallToolParams{Name: "approval", Arguments: hosttest.Object{"title": "Go?"}, Meta: mcp.Meta{"progressToken": 1}}
	// Each try outlasts the plain wait and times out, until the host has learnt that progress does not help.
	hosttest.Eventually(t, "a plain answer", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
		defer cancel()
		return strings.Contains(a.send(ctx, params).text, "Still waiting")
	})
	run := desk.admin.Run(desk.next().Text("runId"))

	// One that does not come back is withdrawn.
	server.With(desk.agentKey).Post("/mcp/calls/"+strings.TrimPrefix(run.Path, "/runs/")+"/withdraw", hosttest.Object{"mayReturn": true}).Want(http.StatusNoContent)
	server.Restart()
	server.Clock.Advance(3 * time.Minute)
	run.Await("cancelled")
}

// The official TypeScript client cancels in this way, also when it times out.
func TestMountWithdrawsACallThatIsCancelledWithItsConnectionLeftOpen(t *testing.T) {
	t.Parallel()
	server := hosttest.Start(t)
	desk := newApproverDesk(t, &server.Instance)
	post := func(session, message string) *http.Response {
		response := must.Get(http.DefaultClient.Do(server.With(desk.agentKey).NewRequest(http.MethodPost, "/mcp", `{"jsonrpc":"2.0",`+message+`}`,
			"Accept", "application/json, text/event-stream", "Mcp-Protocol-Version", "2025-11-25", "Mcp-Session-Id", session)))
		t.Cleanup(func() { response.Body.Close() })
		return response
	}
	// Two clients share a key, and each has a request 1.
	var sessions []string
	for _, title := range []string{"Mine?", "Theirs?"} {
		session := post("", `"id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"a","version":"1"}}`).Header.Get("Mcp-Session-Id")
		post(session, `"id":1,"method":"tools/call","params":{"name":"approval","arguments":{"title":"`+title+`"},"_meta":{"progressToken":1}}`)
		sessions = append(sessions, session)
	}
	post(sessions[0], `"method":"notifications/cancelled","params":{"requestId":1}`)
	if left := desk.next().Text("title"); left != "Theirs?" {
		t.Errorf("the request that is left is %q", left)
	}
	goodbye := must.Get(http.DefaultClient.Do(server.With(desk.agentKey).NewRequest(http.MethodDelete, "/mcp", nil, "Mcp-Session-Id", sessions[0])))
	defer goodbye.Body.Close()
	if goodbye.StatusCode != http.StatusMethodNotAllowed {
		t.Errorf("ending a session got %s", goodbye.Status)
	}
}

func TestMountSaysThatAnOldResultIsOld(t *testing.T) {
	t.Parallel()
	server := hosttest.Start(t, func(c *host.Config) { c.MCPWait = 20 * time.Millisecond })
	desk := newApproverDesk(t, &server.Instance)
	a, deploy := mountAgent(t, server.URL, desk.agentKey, newestRevision, mcp.ClientOptions{}), hosttest.Object{"title": "Deploy?"}
	a.call("approval", deploy).want(true, "Still waiting")
	desk.decide(hosttest.Object{"action": "accept"})
	server.Clock.Advance(72 * time.Hour)
	a.call("approval", deploy).want(false, "Nothing was done just now", "Approved and done")
	a.call("approval", deploy).want(true, "Still waiting")
}

func TestMountAsksACallerWhoMayDecide(t *testing.T) {
	t.Parallel()
	server := hosttest.Start(t, hosttest.WithWorkflows(t, anyonesGateWorkflow, `
id: which-region
name: Which region
version: "1"
nodes:
  - {id: ask, typeId: core.clarificationGate, config: {questions: [{id: region, question: Where?}]}}
`))
	responses := make(chan *mcp.ElicitResult, 1)
	a := mountAgent(t, server.URL, server.Key("acme", "zoe"), newestRevision, mcp.ClientOptions{
		ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) { return <-responses, nil },
	})
	responses <- &mcp.ElicitResult{Action: "accept", Content: map[string]any{"action": "accept"}}
	a.call("anyones-gate", nil).want(false, "Approved and done")
	responses <- &mcp.ElicitResult{Action: "decline"}
	a.call("anyones-gate", nil).want(true, "zoe rejected")
	responses <- &mcp.ElicitResult{Action: "cancel"}
	a.call("anyones-gate", nil).want(true, "was cancelled")
	responses <- &mcp.ElicitResult{Action: "accept", Content: map[string]any{"region": "eu-west"}}
	a.call("which-region", nil).want(false, "eu-west")
}

func TestMountNeedsTheScopesOfTheAPI(t *testing.T) {
	t.Parallel()
	server := hosttest.Start(t)
	call := hosttest.Object{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": hosttest.Object{"name": "approval"}}
	server.With("").Post("/mcp", call).WantError(http.StatusUnauthorized, "unauthenticated")
	server.As("acme", "reader", auth.RunsRead).Post("/mcp", call).WantError(http.StatusForbidden, "forbidden")
	batch := must.Get(json.Marshal([]hosttest.Object{call}))
	request := server.As("acme", "reader", auth.RunsRead).NewRequest(http.MethodPost, "/mcp", string(batch), "Accept", "application/json, text/event-stream")
	if response := must.Get(http.DefaultClient.Do(request)); response.StatusCode != http.StatusBadRequest {
		t.Errorf("a batch got %s", response.Status)
	}
}

func TestMountGivesATaskOnlyForARunThatIsNotQuick(t *testing.T) {
	t.Parallel()
	bank := hosttest.NewReceiver(t)
	server := hosttest.Start(t, hosttest.WithWorkflows(t, anyonesGateWorkflow, `
id: pay
nodes: [{id: pay, type: core.openwop.http.fetch, config: {url: "`+bank.URL+`", method: POST}}]
`))
	zoe := server.As("acme", "zoe")
	call := func(tool string) hosttest.JSON {
		return zoe.Post("/mcp", hosttest.Object{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": hosttest.Object{
			"name": tool, "_meta": hosttest.Object{
				mcp.MetaKeyProtocolVersion:    newestRevision,
				mcp.MetaKeyClientCapabilities: hosttest.Object{"extensions": hosttest.Object{"io.modelcontextprotocol/tasks": hosttest.Object{}}},
			},
		}}, "Accept", "application/json, text/event-stream", "MCP-Protocol-Version", newestRevision, "Mcp-Method", "tools/call", "Mcp-Name", tool).
			Want(http.StatusOK).At("result")
	}
	if result := call("anyones-gate"); result.Text("resultType") != "task" {
		t.Errorf("a call that waits for a person gave %s", result)
	}
	// On a stalled machine one call may be slow, but not every one.
	hosttest.Eventually(t, "a quick call to give its result", func() bool { return call("pay").Text("structuredContent.outputs.status") == "204" })
}
