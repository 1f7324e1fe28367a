package e2e

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/wophost/wophost/internal/hosttest"
)

const (
	hookedWorkflow = `
id: order
triggers: [webhook]
nodes: [{id: n, type: core.noop}]`
	hookAdminPath = "/admin/hooks/order/webhook"
	hookPath      = "/hooks/acme/order/webhook"
)

// stripeStyle signs as the manual's shell example does.
func stripeStyle(secret string, at time.Time, body string) []string {
	mac := hmac.New(sha256.New, []byte(secret))
	fmt.Fprintf(mac, "%d.%s", at.Unix(), body)
	return []string{"Wophost-Signature", fmt.Sprintf("t=%d,v1=%x", at.Unix(), mac.Sum(nil))}
}

func standardStyle(t *testing.T, secret, id string, at time.Time, body string) []string {
	t.Helper()
	signer, err := standardwebhooks.NewWebhook(secret)
	if err != nil {
		t.Fatal(err)
	}
	signature, err := signer.Sign(id, at, []byte(body))
	if err != nil {
		t.Fatal(err)
	}
	return []string{"webhook-id", id, "webhook-timestamp", strconv.FormatInt(at.Unix(), 10), "webhook-signature", signature}
}

func TestAHookStartsOneRunForEachSignedMessage(t *testing.T) {
	t.Parallel()
	const message = "{\"item\": 9007199254740993}\n"
	s := hosttest.Start(t, hosttest.WithWorkflows(t, hookedWorkflow))
	admin, sender, now := s.Admin("acme"), s.With(""), time.Now()
	s.As("acme", "ada").Do(http.MethodGet, hookAdminPath, nil).WantError(http.StatusForbidden, "forbidden")
	hook := admin.Get(hookAdminPath)
	wantFields(t, hook, "url", s.URL+hookPath)
	secret := hook.Text("secret")

	sender.Post(hookPath, message).WantError(http.StatusUnauthorized, "unauthenticated")
	admin.Post(hookPath, message).WantError(http.StatusUnauthorized, "unauthenticated")
	sender.Post(hookPath, message, stripeStyle(secret, now.Add(-time.Hour), message)...).WantError(http.StatusUnauthorized, "unauthenticated")
	sender.Post("/hooks/globex/order/webhook", message, stripeStyle(secret, now, message)...).WantError(http.StatusUnauthorized, "unauthenticated")
	for _, empty := range []string{"", "{}"} {
		sender.Post(hookPath, empty, stripeStyle(secret, now, empty)...).WantError(http.StatusUnprocessableEntity, "envelope_invalid")
	}
	huge := `{"item":"` + strings.Repeat("x", 1<<20) + `"}`
	sender.Post(hookPath, huge, stripeStyle(secret, now, huge)...).WantError(http.StatusRequestEntityTooLarge, "payload_too_large")
	wantFields(t, admin.Get("/runs"), "runs", "[]")

	first := sender.Post(hookPath, message, standardStyle(t, secret, "msg_1", now, message)...).Want(http.StatusAccepted).Text("runId")
	wantFields(t, admin.Run(first).Await("completed"), "inputs.item", "9007199254740993", "owner.subject.subjectId", "hook:webhook")
	s.Restart()
	retry := sender.Post(hookPath, message, standardStyle(t, secret, "msg_1", now.Add(time.Minute), message)...).Want(http.StatusAccepted)
	wantFields(t, retry, "runId", first, "duplicate", "true")

	rotated := admin.Post(hookAdminPath+"/rotate-secret", hosttest.Object{"overlapSeconds": 0}).Want(http.StatusOK).Text("secret")
	later := now.Add(time.Second)
	sender.Post(hookPath, message, stripeStyle(secret, later, message)...).WantError(http.StatusUnauthorized, "unauthenticated")
	sender.Post(hookPath, message, stripeStyle(rotated, later, message)...).Want(http.StatusAccepted)
	if runs := admin.Get("/runs").At("runs").Items(); len(runs) != 2 {
		t.Errorf("there are %d runs", len(runs))
	}
	if logs := s.Logs(); strings.Contains(logs, secret) || strings.Contains(logs, rotated) {
		t.Error("a secret was logged")
	}
}

func TestOneHostsWebhookStartsAnothersWorkflow(t *testing.T) {
	t.Parallel()
	receiving := hosttest.Start(t, hosttest.WithWorkflows(t, hookedWorkflow)).Admin("acme")
	sending := hosttest.Start(t, hosttest.WithWorkflows(t, hookedWorkflow)).Admin("globex")
	hook := receiving.Get(hookAdminPath)
	sending.Post("/webhooks", hosttest.Object{
		"url": hook.Text("url"), "secret": hook.Text("secret"), "events": []string{"run.completed"},
		"signatureAlgorithms": []string{"v1", "standard-webhooks-1"},
	}).Want(http.StatusCreated)

	source := startWith(sending, "order", nil)
	hosttest.Eventually(t, "the delivery", func() bool { return receiving.Get("/runs").At("runs.0") != nil })
	wantFields(t, receiving.Get("/runs"), "runs.0.inputs.runId", source.ID, "runs.0.inputs.event.type", "run.completed", "runs.1", "")
}
