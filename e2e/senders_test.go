package e2e

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/wophost/wophost/internal/hosttest"
)

const invoiceWorkflow = `
id: invoice
variables: [{name: customer, type: string, required: true}, {name: amount, type: number, required: true}]
triggers:
  - id: stripe
    type: webhook
    config:
      verify: stripe
      when: body.type == "invoice.paid"
      inputs: {customer: body.data.object.customer, amount: body.data.object.total / 100}
  - {id: slack, type: webhook, config: {verify: slack}}
nodes:
  - id: book
    type: core.openwop.http.fetch
    config:
      method: POST
      url: https://api.example.com/ledger
      auth: {type: oauth2, provider: ledger}
      body: {customer: "${customer}", amount: "${amount}"}`

func TestAStripeEventLeadsToACallWithOAuth(t *testing.T) {
	t.Parallel()
	const signingSecret, clientSecret, token = "whsec_stripes-own", "client-secret-1", "access-token-1"
	services := &backend{answer: func(backendCall) (int, string) {
		return http.StatusOK, `{"access_token":"` + token + `","expires_in":3600}`
	}}
	s := services.start(t, hosttest.WithWorkflows(t, invoiceWorkflow))
	admin, sender := s.Admin("acme"), s.With("")
	term := terminalOf(t, admin)
	typing := func(input string, args ...string) string {
		typed := term
		typed.stdin = input
		return typed.ok(args...)
	}
	// The first is as Windows PowerShell pipes it.
	shown := typing("\xff\xfe"+strings.Join(strings.Split(signingSecret+"\r\n", ""), "\x00")+"\x00", "hooks", "set-secret", "invoice", "stripe")
	shown += typing(clientSecret+"\n", "oauth", "set", "ledger", "--token-url", "https://shop.example.com/token", "--client-id", "wophost", "--host", "api.example.com")

	post := func(body string) hosttest.JSON {
		signature := stripeStyle(signingSecret, time.Now(), body)[1]
		return sender.Post("/hooks/acme/invoice/stripe", body, "Stripe-Signature", signature).Want(http.StatusAccepted)
	}
	wantFields(t, post(`{"id":"evt_0","type":"invoice.created"}`), "ignored", "true", "runId", "")
	for _, id := range []string{"evt_1", "evt_2"} {
		run := admin.Run(post(`{"id":"` + id + `","type":"invoice.paid","data":{"object":{"customer":"cus_7","total":1999}}}`).Text("runId"))
		shown += run.Await("completed").String() + fmt.Sprintf("%s", run.Events())
	}
	services.wantCalls(t, "shop", 1)
	if call := services.wantCalls(t, "api", 2)[1]; call.Header.Get("Authorization") != "Bearer "+token || call.String() != `{"customer":"cus_7","amount":19.99}` {
		t.Errorf("the ledger got %s with %v", call.JSON, call.Header)
	}

	sender.Post("/hooks/acme/invoice/stripe", "{}").WantError(http.StatusUnauthorized, "unauthenticated")
	shown += term.ok("hooks", "messages", "invoice", "stripe") + term.ok("hooks", "list") + term.ok("hooks", "get", "invoice", "stripe") + term.ok("oauth", "list")
	wantHolds(t, shown, "no Stripe-Signature header", "invoice.created", "/hooks/acme/invoice/slack", "https://shop.example.com/token")
	wantLacks(t, shown+admin.Get("/admin/oauth/ledger").String()+admin.Get("/admin/audit").String()+s.Logs(), signingSecret, clientSecret, token)

	other := s.Admin("globex")
	other.Do(http.MethodGet, "/admin/oauth/ledger", nil).Want(http.StatusNotFound)
	wantFields(t, other.Get("/admin/hooks/invoice/stripe/messages"), "messages", "[]")
	wantFields(t, admin.Get("/admin/hooks/invoice/stripe/messages"), "messages.0.outcome", "refused", "messages.1.outcome", "started")

	const challenge = `{"type":"url_verification","challenge":"c1"}`
	mac, now := hmac.New(sha256.New, []byte(admin.Get("/admin/hooks/invoice/slack").Text("secret"))), fmt.Sprint(time.Now().Unix())
	fmt.Fprintf(mac, "v0:%s:%s", now, challenge)
	answer := sender.Post("/hooks/acme/invoice/slack", challenge, "X-Slack-Request-Timestamp", now, "X-Slack-Signature", fmt.Sprintf("v0=%x", mac.Sum(nil)))
	wantFields(t, answer.Want(http.StatusOK), "challenge", "c1")
}
