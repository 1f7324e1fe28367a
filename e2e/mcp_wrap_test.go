package e2e

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/wophost/wophost/internal/hosttest"
	"github.com/wophost/wophost/internal/must"
)

// wrapped is a host, an MCP server that records its calls, and the means to put the proxy between it and an agent.
type wrapped struct {
	t        *testing.T
	revision string
	host     *hosttest.Process
	desk     approverDesk
	server   *mcp.Server
	url      string

	mu    sync.Mutex
	calls []string
}

const transferSchema = `{"type":"object","required":["amount"],"additionalProperties":false,
	"properties":{"amount":{"type":"integer","maximum":9007199254740999},"memo":{"type":"string","pattern":"^(?!-)"},"region":{"type":"string","x-mcp-header":"Region"}}}`

func startWrapped(t *testing.T, revision string, hostArgs ...string) *wrapped {
	w := &wrapped{t: t, revision: revision, host: hosttest.StartProcess(t, hostArgs...), server: mcp.NewServer(&mcp.Implementation{Name: "bank"}, nil)}
	w.desk = newApproverDesk(t, &w.host.Instance)
	for _, name := range []string{"transfer", "read_balance", "drop_accounts", "confirm"} {
		w.addTool(name)
	}
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return w.server }, &mcp.StreamableHTTPOptions{Stateless: revision == newestRevision})
	remote := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer bank-token" {
			t.Errorf("the server got the credential %q", r.Header.Get("Authorization"))
		}
		handler.ServeHTTP(rw, r)
	}))
	t.Cleanup(remote.Close)
	w.url = remote.URL
	return w
}

func (w *wrapped) addTool(name string) {
	tool := &mcp.Tool{Name: name, Description: "Moves money.", InputSchema: json.RawMessage(transferSchema), Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}}
	w.server.AddTool(tool, func(_ context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		if name == "confirm" && request.Params.InputResponses == nil {
			return &mcp.CallToolResult{RequestState: "step 2", InputRequests: mcp.InputRequestMap{"sure": &mcp.ElicitParams{Message: "Sure?"}}}, nil
		}
		w.mu.Lock()
		defer w.mu.Unlock()
		w.calls = append(w.calls, name+" "+string(request.Params.Arguments))
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "the tool ran"}}}, nil
	})
}

// wantCalls checks what has run since it was last called.
func (w *wrapped) wantCalls(want ...string) {
	w.t.Helper()
	w.mu.Lock()
	defer w.mu.Unlock()
	if !slices.Equal(w.calls, want) {
		w.t.Fatalf("the server ran %q, want %q", w.calls, want)
	}
	w.calls = nil
}

func (w *wrapped) remote() []string {
	return []string{"--server", w.url, "--header", "Authorization: Bearer $BANK_TOKEN"}
}

// overStdio is the same server as a command: a second proxy that allows everything. It starts only if it is not given the host's key,
// and first prints what is no message.
func (w *wrapped) overStdio() []string {
	return append([]string{"--", "sh", "-c", `echo 'Bank 1.0'; echo '{"level":30}'; test -z "$WOPHOST_KEY" && WOPHOST_KEY=unused exec "$@"`, "sh", hosttest.Binary(w.t), "mcp", "wrap", "--allow", "*"}, w.remote()...)
}

func (w *wrapped) proxy(options mcp.ClientOptions, server []string, flags ...string) (*agent, *exec.Cmd) {
	command := hosttest.Command(w.t, slices.Concat([]string{"mcp", "wrap", "--name", "bank", "--allow", "read_*", "--allow", "drop_*", "--deny", "drop_*"}, flags, server)...)
	command.Env = append(command.Env, "WOPHOST_URL="+w.host.URL, "WOPHOST_KEY="+w.desk.agentKey, "BANK_TOKEN=bank-token")
	return connectAgent(w.t, &mcp.CommandTransport{Command: command}, w.revision, options), command
}

func TestProxyRunsWhatWasApproved(t *testing.T) {
	onEachRevision(t, func(t *testing.T, revision string) {
		w := startWrapped(t, revision)
		changed := make(chan struct{}, 10)
		a, _ := w.proxy(mcp.ClientOptions{
			ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
				return &mcp.ElicitResult{Action: "accept"}, nil
			},
			ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { changed <- struct{}{} },
		}, w.overStdio())
		if names := a.toolNames(); !slices.Equal(names, []string{"confirm", "read_balance", "transfer", "wophost_reply"}) {
			t.Errorf("the tools are %q", names)
		}
		a.call("read_balance", hosttest.Object{"region": "Zürich"}).want(false, "the tool ran")
		a.call("drop_accounts", nil).want(true, "may not be used")
		a.call("nothing", nil).want(true, "protocol error", "unknown tool")
		w.wantCalls(`read_balance {"region":"Zürich"}`)

		large := hosttest.Object{"amount": int64(9007199254740993)}
		held := a.begin(t.Context(), "transfer", large)
		if request := w.desk.next(); request.Text("title") != "Call transfer on bank?" || !strings.Contains(request.Text("description"), "Moves money.") ||
			request.At("artifact").String() != `{"amount":9007199254740993}` {
			t.Errorf("the approver sees %s", request)
		}
		w.desk.decide(hosttest.Object{"action": "accept"})
		(<-held).want(false, "the tool ran")
		w.wantCalls(`transfer {"amount":9007199254740993}`)

		held = a.begin(t.Context(), "transfer", large)
		w.desk.decide(hosttest.Object{"action": "reject", "feedback": "Once is enough."})
		(<-held).want(true, "did not run", "Once is enough.")

		a.converse(w.desk, a.begin(t.Context(), "transfer", large))
		held = a.begin(t.Context(), "transfer", large)
		w.desk.respond(hosttest.Object{"action": "edit-accept", "editedArtifactData": hosttest.Object{"amount": 1.5}}).WantError(http.StatusBadRequest, "validation_error")
		w.desk.decide(hosttest.Object{"action": "edit-accept", "editedArtifactData": json.RawMessage(`{"amount":5,"memo":"less"}`)})
		(<-held).want(false, "the tool ran", "The approver edited")
		w.wantCalls(`transfer {"amount":5,"memo":"less"}`)

		// A server that asks the client something in mid-call needs no second approval.
		held = a.begin(t.Context(), "confirm", hosttest.Object{"amount": 1})
		w.desk.decide(hosttest.Object{"action": "accept"})
		(<-held).want(false, "the tool ran")
		w.wantCalls(`confirm {"amount":1}`)

		w.addTool("read_more")
		<-changed
	})
}

func TestProxyRunsOnceThroughCrashes(t *testing.T) {
	onEachRevision(t, func(t *testing.T, revision string) {
		w := startWrapped(t, revision)
		a, process := w.proxy(mcp.ClientOptions{}, w.remote())
		arguments := hosttest.Object{"amount": 7}

		ctx, giveUp := context.WithCancel(t.Context())
		a.begin(ctx, "transfer", arguments)
		abandoned := w.desk.admin.Run(w.desk.next().Text("runId"))
		giveUp()
		abandoned.Await("cancelled")

		held := a.begin(t.Context(), "transfer", arguments)
		asked := w.desk.next().Text("approvalId")
		w.host.Kill()
		w.host.Restart()
		must.Do(process.Process.Kill())
		(<-held).want(true, "protocol error")

		first, _ := w.proxy(mcp.ClientOptions{}, w.remote())
		second, _ := w.proxy(mcp.ClientOptions{}, w.remote())
		one, other := first.begin(t.Context(), "transfer", arguments), second.begin(t.Context(), "transfer", arguments)
		if again := w.desk.next().Text("approvalId"); again != asked {
			t.Errorf("asked twice: %s and %s", asked, again)
		}
		w.host.Kill()
		w.host.Restart()
		w.desk.decide(hosttest.Object{"action": "accept"})
		if answers := (<-one).text + (<-other).text; !strings.Contains(answers, "An identical call has used this approval") {
			t.Errorf("got %s", answers)
		}
		w.wantCalls(`transfer {"amount":7}`)

		hurried, _ := w.proxy(mcp.ClientOptions{}, w.remote(), "--timeout", "1s")
		(<-hurried.begin(t.Context(), "transfer", arguments)).want(true, "did not run", "Nobody decided")

		// A client that stops its server takes the request with it.
		last, process := w.proxy(mcp.ClientOptions{}, w.remote())
		last.begin(t.Context(), "transfer", arguments)
		abandoned = w.desk.admin.Run(w.desk.next().Text("runId"))
		must.Do(process.Process.Signal(os.Interrupt))
		abandoned.Await("cancelled")
		w.wantCalls()
	})
}

func TestProxyKeepsAnApprovalToItsOwnFolder(t *testing.T) {
	t.Parallel()
	w := startWrapped(t, newestRevision)
	for range 2 {
		command := hosttest.Command(t, append([]string{"mcp", "wrap"}, w.overStdio()...)...)
		command.Dir, command.Env = t.TempDir(), append(command.Env, "WOPHOST_URL="+w.host.URL, "WOPHOST_KEY="+w.desk.agentKey, "BANK_TOKEN=bank-token")
		ctx, giveUp := context.WithCancel(t.Context())
		defer giveUp()
		connectAgent(t, &mcp.CommandTransport{Command: command}, newestRevision, mcp.ClientOptions{}).begin(ctx, "transfer", hosttest.Object{"amount": 7})
	}
	if open := w.desk.open(); len(open) != 2 {
		t.Errorf("two servers have the requests %s", open)
	}
}

func TestProxyRefusesWithoutARealApproval(t *testing.T) {
	t.Parallel()
	w := startWrapped(t, newestRevision, "--workflows", hosttest.WorkflowDir(t, `
id: no-gate
name: No gate
version: "1"
variables: [{name: artifact, type: object}]
nodes: [{id: pass, typeId: core.identity}]
`, `
id: blind-gate
name: A gate that hides the arguments
version: "1"
variables: [{name: artifact, type: object}]
nodes: [{id: gate, typeId: core.approvalGate, config: {title: Go?, artifactData: {}, approverGroupRefs: [approvers]}}]
`))
	arguments := hosttest.Object{"amount": 7}
	a, _ := w.proxy(mcp.ClientOptions{}, w.remote(), "--workflow", "no-gate")
	a.call("transfer", arguments).want(true, "without an approval")

	a, _ = w.proxy(mcp.ClientOptions{}, w.remote(), "--workflow", "blind-gate", "--wait", "1s")
	a.call("transfer", arguments).want(true, "has not run yet", "Still waiting")
	w.desk.decide(hosttest.Object{"action": "accept"})
	a.call("transfer", arguments).want(true, "does not show the call's arguments")

	w.host.Kill()
	a.call("read_balance", nil).want(false, "the tool ran")
	a.call("transfer", arguments).want(true, "did not run", "cannot reach")
	w.wantCalls("read_balance null")
}
