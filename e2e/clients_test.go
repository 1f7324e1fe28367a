package e2e

import (
	"flag"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/wophost/wophost/internal/hosttest"
	"github.com/wophost/wophost/internal/must"
	"github.com/wophost/wophost/internal/repotest"
	"github.com/wophost/wophost/internal/store/storetest"
)

var typescriptProgram = flag.String("typescript-program", "", "the compiled examples/clients/typescript/approve.ts; make test-typescript sets it")

const clientsExpense = `
id: expense
variables: [{name: who, type: string, required: true}, {name: amount, type: number, required: true}]
nodes:
  - {id: review, type: core.approvalGate, config: {title: "Pay ${amount} to ${who}?"}}
  - {id: pay, type: core.noop}
edges: [review -> pay]
`

func TestAGeneratedGoClientTakesARunThroughAnApproval(t *testing.T) {
	if storetest.OnPostgres() {
		t.Skip("the client is the same for both databases, and building it takes seconds")
	}
	t.Parallel()
	server := hosttest.Start(t, hosttest.WithWorkflows(t, clientsExpense))
	ana, module, scratch := server.As("acme", "ana"), repotest.Path("examples", "clients", "go"), t.TempDir()
	document, generated, overlay := filepath.Join(scratch, "openapi.json"), filepath.Join(scratch, "client.go"), filepath.Join(scratch, "overlay.json")
	// The overlay keeps the generated package out of the tree, and its path the same for the build cache.
	for file, content := range map[string][]byte{
		document: ana.Get("/openapi.json"),
		overlay:  must.Get(json.Marshal(hosttest.Object{"Replace": hosttest.Object{filepath.Join(module, "wophost", "client.go"): generated}})),
	} {
		if err := os.WriteFile(file, content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	runClient(t, ana, "go", "-C", module, "tool", "oapi-codegen", "-generate", "types,client", "-package", "wophost", "-o", generated, document)
	wantApproved(t, ana, runClient(t, ana, "go", "-C", module, "run", "-overlay", overlay, "."))
}

func TestAGeneratedTypeScriptClientTakesARunThroughAnApproval(t *testing.T) {
	if *typescriptProgram == "" {
		t.Skip("make test-typescript runs this")
	}
	ana := hosttest.Start(t, hosttest.WithWorkflows(t, clientsExpense)).As("acme", "ana")
	wantApproved(t, ana, runClient(t, ana, "node", *typescriptProgram))
}

func runClient(t *testing.T, as *hosttest.Client, program string, args ...string) string {
	t.Helper()
	var complaints strings.Builder
	command := exec.CommandContext(t.Context(), program, args...)
	command.Env, command.Stderr = append(os.Environ(), "WOPHOST_URL="+as.URL, "WOPHOST_KEY="+as.Key), &complaints
	output, err := command.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", command, err, output, &complaints)
	}
	return string(output)
}

func wantApproved(t *testing.T, ana *hosttest.Client, printed string) {
	t.Helper()
	if printed != "waiting-approval\ncompleted\n" {
		t.Errorf("the client printed %q", printed)
	}
	runID := ana.Get("/runs").Text("runs.0.runId")
	approval := ana.Get("/approvals/" + strings.Replace(runID, "/", "~2F", 1))
	if approval.Text("title") != "Pay 720 to Bo?" || approval.Text("outcome") != "approved" || approval.Text("feedback") != "Receipt seen" {
		t.Errorf("the approval is %s", approval)
	}
}

func TestTheClientsPageShowsTheTestedPrograms(t *testing.T) {
	page := readText(t, "../docs/clients.md")
	for _, program := range []string{"go/main.go", "typescript/approve.ts"} {
		if !strings.Contains(page, readText(t, "../examples/clients/"+program)) {
			t.Errorf("docs/clients.md differs from examples/clients/%s", program)
		}
	}
}

// Every hosttest.Receiver holds what it gets against the document. This has one get each kind of message.
func TestWhatTheHostSendsFitsTheDocument(t *testing.T) {
	t.Parallel()
	const tellAndAsk = `
id: tell-and-ask
nodes:
  - {id: tell, type: wophost.notify, config: {to: [ben], title: Soon, message: A request is coming.}}
  - {id: review, type: core.approvalGate, config: {title: "Pay?", approversList: [ben]}}
edges: [tell -> review]
`
	admin, receiver := hosttest.Start(t, hosttest.WithWorkflows(t, tellAndAsk)).Admin("acme"), hosttest.NewReceiver(t)
	admin.Do(http.MethodPut, "/admin/approvers/ben", hosttest.Object{"notificationUrl": receiver.URL + "/ben"}).Want(http.StatusOK)
	subscription := hosttest.Object{"url": receiver.URL + "/events", "events": []string{"interrupt.requested"}}
	id := admin.Post("/webhooks", subscription).Want(http.StatusCreated).Text("webhookId")
	admin.Post("/admin/webhooks/"+strings.Replace(id, "/", "~2F", 1)+"/ping", nil).Want(http.StatusOK)
	subscription["signatureAlgorithms"], subscription["secret"] = []string{"v1", "standard-webhooks-1"}, "whsec_"+strings.Repeat("A", 32)
	admin.Post("/webhooks", subscription).WantError(http.StatusBadRequest, "webhook_endpoint_unverified")
	admin.CreateRun(hosttest.Object{"workflowId": "tell-and-ask", "callbackUrl": receiver.URL + "/callback"})

	awaited := map[string]bool{
		"/events wophost.ping": true, "/events openwop.webhook.verification": true, "/events ": true,
		"/ben note": true, "/ben request": true, "/callback request": true,
	}
	for len(awaited) > 0 {
		sent := receiver.Next()
		kind := sent.Target + " " + sent.Text("type") + sent.Text("notice")
		if !awaited[kind] {
			t.Fatalf("%s got %s", sent.Target, sent)
		}
		delete(awaited, kind)
	}
}
