package e2e

import (
	"net/http"
	"strings"
	"testing"

	"github.com/wophost/wophost/internal/hosttest"
)

const signOffWorkflow = `
id: sign-off
nodes:
  - {id: gate, type: core.approvalGate, config: {title: Ship it}}
  - {id: ship, type: core.noop}
edges: [gate -> ship]
`

var acceptByToken = hosttest.Object{"resumeValue": hosttest.Object{"action": "accept"}}

func TestCallbackTokenResolvesTheRunAndNoSecretIsLogged(t *testing.T) {
	server := hosttest.Start(t, hosttest.WithWorkflows(t, signOffWorkflow))
	receiver, admin, anyone := hosttest.NewReceiver(t), server.Admin("acme"), server.With("")
	secret := admin.Get("/admin/callback-secret").Text("secret")
	webhookSecret := admin.Post("/webhooks", hosttest.Object{"url": receiver.URL + "/in-the-url", "events": []string{"run.completed"}}).
		Want(http.StatusCreated).Text("secret")

	// Refusals and failures are what gets logged, so cause some.
	admin.Post("/runs", hosttest.Object{"workflowId": "sign-off", "callbackUrl": strings.Replace(receiver.URL, "http", "ftp", 1) + "/in-the-url"}).
		WantError(http.StatusBadRequest, "validation_error")
	server.With(admin.Key+"x").Do(http.MethodGet, "/runs", nil).Want(http.StatusUnauthorized)
	receiver.Answer(http.StatusInternalServerError)
	callbackURL := strings.Replace(receiver.URL, "//", "//ana:in-the-url@", 1) + "/in-the-url?in-the-url"
	run := admin.CreateRun(hosttest.Object{"workflowId": "sign-off", "callbackUrl": callbackURL})
	receiver.Next()
	callback := receiver.Accept()

	token := callback.Text("token")
	if !callback.SignedWith(secret) || callback.Text("runId") != run.ID || callback.Text("interruptUrl") != server.URL+"/interrupts/"+token {
		t.Errorf("the callback is %s with %v", callback, callback.Header)
	}
	if logged := run.Events("interrupt.requested")[0]; callback.At("event").String() != logged.String() {
		t.Errorf("the callback holds %s, but the log holds %s", callback.At("event"), logged)
	}
	anyone.Get("/interrupts/" + token)
	anyone.Get("/approve/" + token)
	anyone.Post("/interrupts/"+token, "{").WantError(http.StatusBadRequest, "validation_error")
	run.Await("waiting-approval")
	anyone.Post("/interrupts/"+token, acceptByToken).Want(http.StatusOK)
	snapshot := run.Await("completed")
	anyone.Post("/interrupts/"+token, acceptByToken).WantError(http.StatusConflict, "interrupt_already_resolved")
	webhook := receiver.Next()
	if webhook.Text("event.type") != "run.completed" || !webhook.SignedWith(webhookSecret) {
		t.Errorf("the webhook is %s with %v", webhook, webhook.Header)
	}

	seen := snapshot.String() + admin.Get(run.Path+"/events/poll").String() + admin.Get("/admin/deliveries").String()
	server.Stop()
	seen += server.Logs()
	for name, text := range map[string]string{
		"API key": admin.Key, "token": token, "callback secret": secret, "webhook secret": webhookSecret, "callback URL": "in-the-url",
	} {
		if strings.Contains(seen, text) {
			t.Errorf("the %s is in the logs, the events or the deliveries", name)
		}
	}
}
