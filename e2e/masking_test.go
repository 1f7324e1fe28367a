package e2e

import (
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wophost/wophost/internal/hosttest"
)

// exposure gathers everything that a host lets out about runs.
type exposure struct {
	server   *hosttest.Server
	admin    *hosttest.Client
	receiver *hosttest.Receiver
	texts    []string
}

func watchExposure(t *testing.T, s *hosttest.Server) *exposure {
	e := &exposure{server: s, admin: s.Admin("acme"), receiver: hosttest.NewReceiver(t)}
	events := []string{"run.started", "node.completed", "node.failed", "node.retried", "variable.changed", "interrupt.requested", "run.completed", "run.failed"}
	e.admin.Post("/webhooks", hosttest.Object{"url": e.receiver.URL, "events": events}).Want(http.StatusCreated)
	return e
}

func (e *exposure) add(run hosttest.Run) {
	e.texts = append(e.texts, fmt.Sprint(run.Events(), e.admin.Get(run.Path), e.admin.Get(run.Path+"/effects")))
	for range run.Events("run.started", "node.completed", "node.failed", "node.retried", "variable.changed", "interrupt.requested", "run.completed", "run.failed") {
		e.texts = append(e.texts, e.receiver.Next().String())
	}
}

func (e *exposure) wantNone(t *testing.T, hidden ...string) {
	t.Helper()
	for _, path := range []string{"/runs", "/approvals", "/admin/secrets", "/admin/deliveries"} {
		e.texts = append(e.texts, e.admin.Get(path).String())
	}
	e.server.Stop()
	e.texts = append(e.texts, e.server.Logs())
	err := filepath.WalkDir(e.server.Storage.DataDir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		e.texts = append(e.texts, string(content))
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range e.texts {
		for _, value := range hidden {
			if at := strings.Index(text, value); at >= 0 {
				t.Errorf("%s shows after %q", value, text[max(at-200, 0):at])
			}
		}
	}
}

func TestSecretsShowNowhere(t *testing.T) {
	t.Parallel()
	const secret = "sk_live_4eC39HqLyjWD"
	services := &backend{answer: func(c backendCall) (int, string) {
		echo := fmt.Sprintf(`{"path":%q,"authorization":%q,"body":%s}`, c.Path, c.Header.Get("Authorization"), c.JSON)
		switch c.Text("note") {
		case "refuse":
			return http.StatusInternalServerError, echo
		case "hang up":
			panic(http.ErrAbortHandler)
		}
		return http.StatusOK, echo
	}}
	s := services.start(t, hosttest.WithWorkflows(t, `
id: call
variables: [{name: note, type: string}]
nodes:
  - id: call
    type: core.openwop.http.fetch
    config:
      method: POST
      url: https://api.example.com/${secrets.KEY}?key=${secrets.KEY}
      headers: {Authorization: "Bearer ${secrets.KEY}"}
      body: {key: "${secrets.KEY}", note: "${note}"}
      retry: {maxAttempts: 2, initialDelayMs: 1}`))
	e := watchExposure(t, s)
	call := func(note, status string) hosttest.JSON {
		run := startWith(e.admin, "call", hosttest.Object{"note": note})
		snapshot := run.Await(status)
		e.add(run)
		return snapshot
	}

	wantFields(t, call("too early", "failed"), "error.code", "credential_not_found")
	storeSecret(e.admin, "KEY", secret, "payments.example.com")
	wantFields(t, call("wrong host", "failed"), "error.code", "credential_forbidden")
	storeSecret(e.admin, "KEY", secret, "api.example.com")
	wantFields(t, startWith(s.As("globex", "eve"), "call", hosttest.Object{"note": "not mine"}).Await("failed"), "error.code", "credential_not_found")
	services.wantCalls(t, "", 0)

	call("${secrets.KEY}", "completed")
	wantFields(t, services.wantCalls(t, "", 1)[0].JSON, "key", secret, "note", "${secrets.KEY}")
	call("refuse", "failed")
	call("hang up", "failed")
	e.wantNone(t, secret)
}

func TestSensitiveValuesAreMaskedWhereverTheyFlow(t *testing.T) {
	t.Parallel()
	const card, token = "4111-1111-1111-1111", "tok_8f3a2c91d7"
	services := &backend{answer: func(c backendCall) (int, string) {
		if c.Path == "/tokens" {
			return http.StatusOK, `{"token":"` + token + `"}`
		}
		return http.StatusOK, `{"id":"ch_1","echo":` + c.String() + `}`
	}}
	s := services.start(t, hosttest.WithWorkflows(t, `
id: charge
variables: [{name: card, type: string, sensitive: true}, {name: amount, type: number}]
nodes:
  - {id: copy, type: core.identity, inputs: {payment: {card: "${card}", amount: "${amount}"}}}
  - {id: keep, type: core.setVariable, config: {name: label, value: "${'card ' + nodes.copy.payment.card}"}}
  - {id: child, type: core.subWorkflow, config: {workflowId: relay, inputMapping: {given: label}, outputMapping: {returned: given}}}
  - id: tokenize
    type: core.openwop.http.fetch
    config: {url: "https://api.example.com/tokens"}
    outputSensitivity: {body: true}
  - {id: gate, type: core.approvalGate, config: {title: "Charge ${card}", artifactData: "${nodes.copy.payment}"}}
  - id: pay
    type: core.openwop.http.fetch
    config:
      method: POST
      url: https://api.example.com/charges
      body: {card: "${nodes.gate.artifact.card}", label: "${returned}", token: "${nodes.tokenize.body.token}"}
  - {id: stop, type: core.fail, config: {message: "${nodes.pay.body.id} used ${nodes.pay.body.echo.card}"}}
edges: [copy -> keep -> child -> tokenize -> gate -> pay -> stop]`, `
id: relay
variables: [{name: given, type: string}]
nodes: [{id: echo, type: core.identity, inputs: {given: "${given}"}}]`))
	e, callbacks := watchExposure(t, s), hosttest.NewReceiver(t)

	run := e.admin.CreateRun(hosttest.Object{"workflowId": "charge", "inputs": hosttest.Object{"card": card, "amount": 12}, "callbackUrl": callbacks.URL})
	callback := callbacks.Next()
	wantFields(t, callback.At("event.payload.data"), "title", "Charge [REDACTED]", "artifactData.card", "[REDACTED]", "artifactData.amount", "12")
	e.texts = append(e.texts, callback.String(), s.With("").Get("/interrupts/"+callback.Text("token")).String(), e.admin.Get(run.Path+"/artifacts/gate").String())

	// After a restart the real values can only come from the sealed records.
	s.Restart()
	run.Resolve("gate", acceptAction).Want(http.StatusOK)
	wantFields(t, run.Await("failed"), "error.message", "ch_1 used [REDACTED]", "inputs.card", "[REDACTED]", "variables.returned", "[REDACTED]")
	wantFields(t, services.wantCalls(t, "", 2)[1].JSON, "card", card, "label", "card "+card, "token", token)

	e.add(run)
	e.add(e.admin.Run(lastPayload(t, run, "node.dispatched").Text("childRunId")))
	e.wantNone(t, card, token)
}
