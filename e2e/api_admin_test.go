package e2e

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/host"
	"github.com/wophost/wophost/internal/hosttest"
	"github.com/wophost/wophost/internal/webhooks"
)

// These tests call each operation, and each mutation twice, so that every
// answer is held against the document and every replay is seen to work.

func wantText(t *testing.T, body hosttest.JSON, pathsAndValues ...string) {
	t.Helper()
	for pair := range slices.Chunk(pathsAndValues, 2) {
		if got := body.Text(pair[0]); got != pair[1] {
			t.Errorf("%s is %q, want %q in %s", pair[0], got, pair[1], body)
		}
	}
}

func TestRunOperationsOverHTTP(t *testing.T) {
	t.Parallel()
	_, ana := startAPI(t)
	run := ana.CreateRun(hosttest.Object{"workflowId": "gated", "tags": []string{"a b"}})
	twice(t, ana, http.MethodPost, run.Path+":pause", hosttest.Object{"drainPolicy": "immediate"}, http.StatusAccepted)
	twice(t, ana, http.MethodPost, run.Path+":resume", nil, http.StatusAccepted)
	wantText(t, ana.Get("/approvals"), "approvals.0.runId", run.ID)
	twice(t, ana, http.MethodPost, run.Path+"/interrupts/gate", hosttest.Object{"resumeValue": apiAccept}, http.StatusOK)
	wantText(t, ana.Get("/approvals/"+url.PathEscape(run.ID)+"?wait=5"), "outcome", "approved", "votes.0.voter", "ana")
	wantText(t, ana.Get(run.Path+"/artifacts/gate"), "artifactData.version", "7")
	wantText(t, ana.Do(http.MethodGet, run.Path+"/artifacts/gate", nil, "Accept", "application/a2a+json").JSON, "parts.0.data.version", "7")
	wantText(t, ana.Get(run.Path+"/effects"), "effects", "[]")

	twice(t, ana, http.MethodPost, run.Path+"/annotations", `{"signal":{"kind":"rating","rating":5},"target":{"nodeId":"gate"}}`, http.StatusCreated)
	if notes := ana.Get(run.Path + "/annotations").At("annotations").Items(); len(notes) != 1 {
		t.Errorf("the annotations are %s", notes)
	}
	branch := twice(t, ana, http.MethodPost, run.Path+":fork", `{"mode":"branch","fromSeq":1}`, http.StatusCreated).Text("runId")
	wantText(t, ana.Get(run.Path+":diff?against="+branch), "b", branch, "truncated", "true")
	results := twice(t, ana, http.MethodPost, "/runs:bulk-cancel", hosttest.Object{"runIds": []string{branch, run.ID}}, http.StatusOK)
	wantText(t, results, "results.0.status", "cancelled", "results.1.error.error", "run_terminal")

	page := ana.Get("/runs?limit=1")
	wantText(t, page, "runs.0.runId", branch, "runs.1", "")
	wantText(t, ana.Get("/runs?cursor="+page.Text("nextCursor")), "runs.0.runId", run.ID)
	wantText(t, ana.Get("/runs?workflowId=gated&status=completed&tag=a+b"), "runs.0.runId", run.ID, "runs.1", "")
	wantText(t, ana.Get("/audit/verify"), "chainValid", "true")
}

func TestATokenResolveIsReplayedWithoutAKey(t *testing.T) {
	t.Parallel()
	server, ana := startAPI(t)
	receiver := hosttest.NewReceiver(t)
	ana.CreateRun(hosttest.Object{"workflowId": "gated", "callbackUrl": receiver.URL})
	holder, path := server.With(""), "/interrupts/"+receiver.Next().Text("token")
	wantText(t, holder.Get(path), "data.title", "Ship it?")
	accept := hosttest.Object{"resumeValue": apiAccept}
	twice(t, holder, http.MethodPost, path, accept, http.StatusOK)
	holder.Post(path, accept).WantError(http.StatusConflict, "interrupt_already_resolved")
	holder.Post(path+"x", accept, withKey...).WantError(http.StatusUnauthorized, "interrupt_token_invalid")
	server.Clock.Advance(time.Hour)
	holder.Post(path, accept, withKey...).WantError(http.StatusGone, "interrupt_expired")
}

func TestDeliveryOperationsOverHTTP(t *testing.T) {
	t.Parallel()
	server, _ := startAPI(t, func(c *host.Config) { c.RetryAttempts = 1 })
	admin, receiver := server.Admin("acme"), hosttest.NewReceiver(t)
	receiver.Answer(http.StatusInternalServerError)
	registration := hosttest.Object{"url": receiver.URL, "events": []string{"run.completed"}}
	id := url.PathEscape(twice(t, admin, http.MethodPost, "/webhooks", registration, http.StatusCreated).Text("webhookId"))
	settings := "/admin/webhooks/" + id
	update := `{"method":"put","headers":{"X-Team":"hush"},"rateLimit":100.5}`
	if updated := twice(t, admin, http.MethodPatch, settings, update, http.StatusOK); updated.Text("method") != "PUT" || strings.Contains(updated.String(), "hush") {
		t.Errorf("the update gave %s", updated)
	}
	wantText(t, admin.Do(http.MethodPatch, settings, `{"connectTimeoutMs":1e30}`).Want(http.StatusBadRequest), "details.field", "connectTimeoutMs")
	wantText(t, twice(t, admin, http.MethodPost, settings+"/pause", nil, http.StatusOK), "paused", "true")
	wantText(t, twice(t, admin, http.MethodPost, settings+"/resume", nil, http.StatusOK), "paused", "false")
	wantText(t, twice(t, admin, http.MethodPost, settings+"/ping", nil, http.StatusOK), "status", "500")
	wantText(t, admin.Get("/admin/webhooks"), "webhooks.0.url", admin.Get(settings).Text("url"))
	admin.Post("/webhooks/"+id+"/rotate-secret", hosttest.Object{"secret": webhooks.NewSecret()}).WantError(http.StatusBadRequest, "validation_error")

	run := admin.CreateRun(apiStartQuick)
	var dead hosttest.JSON
	awaitDead := func() {
		hosttest.Eventually(t, "a dead letter", func() bool {
			dead = admin.Get("/admin/deliveries?state=dead&runId=" + run.ID + "&webhookId=" + id).At("deliveries.0")
			return dead != nil
		})
	}
	awaitDead()
	wantText(t, admin.Get("/webhooks/"+id+"/dead-letters"), "deliveries.0.deliveryId", dead.Text("deliveryId"))
	delivery := "/admin/deliveries/" + url.PathEscape(dead.Text("deliveryId"))
	wantText(t, admin.Get(delivery), "attempts.0.status", "500")
	twice(t, admin, http.MethodPost, delivery+"/redeliver", nil, http.StatusAccepted)
	awaitDead()
	wantText(t, admin.Post("/admin/deliveries/redeliver", `{"since":"yesterday"}`).Want(http.StatusBadRequest), "details.field", "since")
	wantText(t, twice(t, admin, http.MethodPost, "/admin/deliveries/redeliver", `{"since":"2020-01-01T00:00:00+01:00"}`, http.StatusAccepted), "redelivered", "1")
	twice(t, admin, http.MethodDelete, "/webhooks/"+id, nil, http.StatusNoContent)

	rotated := twice(t, admin, http.MethodPost, "/admin/callback-secret/rotate", nil, http.StatusOK)
	wantText(t, admin.Get("/admin/callback-secret"), "secret", rotated.Text("secret"))
}

func TestWorkflowOperationsOverHTTP(t *testing.T) {
	t.Parallel()
	server, _ := startAPI(t)
	author, admin := server.As("acme", "ci", auth.WorkflowsWrite), server.Admin("acme")
	const path, yaml = "/admin/workflows/hooked", "id: hooked\ntriggers: [{id: push, type: webhook}]\nnodes:\n  - {id: a, typeId: core.noop}\n"
	twice(t, author, http.MethodPut, path, `{"id":"hooked","nodes":[{"id":"first","typeId":"core.noop"}]}`, http.StatusOK)
	wantText(t, author.Do(http.MethodPut, path, yaml, "Content-Type", "application/yaml").Want(http.StatusOK), "revision", "2")
	broken := author.Do(http.MethodPut, path, strings.Replace(yaml, "noop", "nope", 1), "Content-Type", "text/yaml; charset=utf-8")
	wantText(t, broken.Want(http.StatusBadRequest), "details.problems.0.line", "4")
	author.Do(http.MethodPut, path, nil).WantError(http.StatusBadRequest, "validation_error")
	wantText(t, author.Get(path), "nodes.0.id", "a")
	wantText(t, author.Get(path+"/revisions"), "revisions.1.revision", "1")
	wantText(t, author.Get(path+"/revisions/1"), "nodes.0.id", "first")
	if listed := author.Get("/admin/workflows"); !strings.Contains(listed.String(), `"hooked"`) {
		t.Errorf("the list is %s", listed)
	}

	hook := twice(t, admin, http.MethodPost, "/admin/hooks/hooked/push/rotate-secret", `{"overlapSeconds":0}`, http.StatusOK)
	wantText(t, admin.Get("/admin/hooks/hooked/push"), "secret", hook.Text("secret"))
	send := func(secret, message string) hosttest.Response {
		signed, headers := http.Header{}, []string{"Content-Type", "text/plain"}
		webhooks.Sign(signed, secret, "", time.Now(), []byte(message))
		for name := range signed {
			headers = append(headers, name, signed.Get(name))
		}
		return server.With("").Post(strings.TrimPrefix(hook.Text("url"), server.URL), message, headers...)
	}
	started := send(hook.Text("secret"), "{ \"ref\": \"main\" }\n").Want(http.StatusAccepted)
	wantText(t, admin.Run(started.Text("runId")).Await("completed"), "inputs.ref", "main")
	send(hook.Text("secret"), "").Want(http.StatusUnprocessableEntity)
	send(webhooks.NewSecret(), "{}").Want(http.StatusUnauthorized)
	twice(t, author, http.MethodDelete, path, nil, http.StatusNoContent)
}

func TestTenantOperationsOverHTTP(t *testing.T) {
	t.Parallel()
	server, _ := startAPI(t)
	admin := server.Admin("acme")
	twice(t, admin, http.MethodPut, "/admin/secrets/PAY", `{"value":"hush-hush","hosts":["pay.example.com"]}`, http.StatusOK)
	if listed := admin.Get("/admin/secrets"); listed.Text("secrets.0.name") != "PAY" || strings.Contains(listed.String(), "hush") {
		t.Errorf("the secrets are %s", listed)
	}
	twice(t, admin, http.MethodDelete, "/admin/secrets/PAY", nil, http.StatusNoContent)

	const person = "/admin/approvers/zo%C3%AB%40example.com"
	twice(t, admin, http.MethodPut, person, `{"name":"Zoë","groups":["finance"]}`, http.StatusOK)
	wantText(t, admin.Get(person), "id", "zoë@example.com")
	wantText(t, admin.Get("/admin/approvers?group=finance"), "approvers.0.name", "Zoë")
	twice(t, admin, http.MethodDelete, person, nil, http.StatusNoContent)

	key := twice(t, admin, http.MethodPost, "/admin/keys", `{"subject":"ci","scopes":["runs:read"],"service":true}`, http.StatusCreated)
	server.With(key.Text("key")).Get("/runs")
	wantText(t, admin.Get("/admin/keys"), "keys.0.keyId", key.Text("keyId"), "keys.0.key", "")
	twice(t, admin, http.MethodDelete, "/admin/keys/"+key.Text("keyId"), nil, http.StatusNoContent)
	server.With(key.Text("key")).Do(http.MethodGet, "/runs", nil).WantError(http.StatusUnauthorized, "credential_revoked")
	wantText(t, admin.Get("/admin/audit?limit=1"), "entries.0.actor", "admin", "entries.1", "")
}
