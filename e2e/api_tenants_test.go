package e2e

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/wophost/wophost/internal/hosttest"
)

// An id of another tenant is refused before any lookup. These are the ways
// round that check: the caller's own tenant before the other's opaque part, ids
// in bodies, names that hold no tenant, and lists.
func TestATenantReachesNothingOfAnothers(t *testing.T) {
	t.Parallel()
	server, _ := startAPI(t)
	acme, globex, receiver := server.Admin("acme"), server.Admin("globex"), hosttest.NewReceiver(t)
	registration := hosttest.Object{"url": receiver.URL, "events": []string{"interrupt.requested"}}
	webhookID := acme.Post("/webhooks", registration).Want(http.StatusCreated).Text("webhookId")
	run := acme.CreateRun(apiStartGated)
	receiver.Next()
	deliveryID := acme.Get("/admin/deliveries").Text("deliveries.0.deliveryId")
	interruptID := run.Events("node.suspended")[0].Text("payload.interruptId")
	keyID := acme.Get("/admin/keys").Text("keys.0.keyId")
	acme.Do(http.MethodPut, "/admin/secrets/PAY", `{"value":"hush-hush","hosts":["pay.example.com"]}`).Want(http.StatusOK)
	acme.Do(http.MethodPut, "/admin/approvers/zoe", `{"name":"Zoe"}`).Want(http.StatusOK)
	acme.Do(http.MethodPut, "/admin/workflows/private", `{"id":"private","nodes":[{"id":"only","typeId":"core.noop"}]}`).Want(http.StatusOK)

	asOwn := func(id string) string { return "globex" + strings.TrimPrefix(id, "acme") }
	own := globex.CreateRun(apiStartQuick)
	bodies := map[string]any{
		"forkRun": `{"mode":"replay"}`, "createAnnotation": `{"signal":{"kind":"flag"}}`, "updateWebhook": `{"method":"put"}`,
		"replyToApproval": `{"text":"hello"}`, "reassignApproval": `{"to":"zoe","reason":"has left"}`,
		"resolveInterruptByRun": hosttest.Object{"resumeValue": apiAccept},
		"rotateWebhookSecret":   `{"secret":"whsec_MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY="}`,
	}
	for _, id := range []string{run.ID, interruptID, webhookID, deliveryID} {
		forged := url.PathEscape(asOwn(id))
		eachDocumented(t, forged, func(method, path string, op *openapi3.Operation) {
			if !strings.Contains(path, forged) {
				return
			}
			path = strings.NewReplacer("/1", "/gate", ":diff", ":diff?against="+own.ID).Replace(path)
			if answer := globex.Do(method, path, bodies[op.OperationID]); answer.Status != http.StatusNotFound {
				t.Errorf("%s %s: %d %s", method, path, answer.Status, answer.JSON)
			}
		})
	}
	for _, request := range []string{
		"GET " + own.Path + ":diff?against=" + asOwn(run.ID), "DELETE /admin/keys/" + keyID, "DELETE /admin/secrets/PAY",
		"GET /admin/approvers/zoe", "DELETE /admin/approvers/zoe", "GET /workflows/private", "DELETE /admin/workflows/private",
		"GET /admin/workflows/private/revisions/1",
	} {
		method, path, _ := strings.Cut(request, " ")
		globex.Do(method, path, nil).WantError(http.StatusNotFound, "not_found")
	}
	globex.Post("/runs", `{"workflowId":"private"}`).WantError(http.StatusNotFound, "not_found")
	globex.Post("/runs", `{"workflowId":"quick","tenantId":"acme"}`).Want(http.StatusForbidden)
	cancelled := globex.Post("/runs:bulk-cancel", hosttest.Object{"runIds": []string{run.ID, asOwn(run.ID)}}).Want(http.StatusOK)
	wantText(t, cancelled, "results.0.error.error", "id_tenant_mismatch", "results.1.error.error", "not_found")

	for _, path := range []string{
		"/runs", "/runs?workflowId=gated", "/runs?status=waiting-approval", "/approvals", "/admin/webhooks", "/admin/deliveries",
		"/admin/deliveries?runId=" + asOwn(run.ID), "/admin/deliveries?webhookId=" + asOwn(webhookID),
		"/admin/workflows", "/admin/secrets", "/admin/approvers", "/admin/keys", "/admin/audit", "/admin/runs",
	} {
		listed := globex.Do(http.MethodGet, path, nil)
		for _, foreign := range []string{"acme", "PAY", "zoe", "private", keyID, "interrupt.requested"} {
			if strings.Contains(listed.String(), foreign) {
				t.Errorf("%s shows %s: %s", path, foreign, listed.JSON)
			}
		}
	}
	if acme.Get("/admin/callback-secret").Text("secret") == globex.Get("/admin/callback-secret").Text("secret") {
		t.Error("two tenants have one callback secret")
	}
	wantText(t, acme.Get(run.Path), "status", "waiting-approval")
}
