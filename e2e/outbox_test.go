package e2e

import (
	"net/http"
	"strings"
	"testing"

	"github.com/wophost/wophost/internal/egress/egresstest"
	"github.com/wophost/wophost/internal/host"
	"github.com/wophost/wophost/internal/hosttest"
	"github.com/wophost/wophost/internal/slack/slacktest"
)

func TestCLISlack(t *testing.T) {
	workspace := slacktest.Start(t, slacktest.Member{ID: "U0ANA", Email: "ana@example.com"}, slacktest.Member{ID: "U0BEN"})
	admin := hosttest.Start(t, func(c *host.Config) {
		c.PublicURL, c.SlackAPIURL, c.Egress.CAFiles = "https://host.example/wop", workspace.URL+"/api", []string{egresstest.CAFile(t, workspace.Server)}
	}).Admin("acme")
	term := terminalOf(t, admin)
	wantHolds(t, term.ok("slack", "manifest"), `"request_url": "https://host.example/wop/hooks/acme/slack"`, `"messages_tab_enabled": true`)
	term.start("slack", "link", "--all").wantExit(1, "has not connected")
	connecting := term
	connecting.stdin = slacktest.SigningSecret + "\r\n" + slacktest.BotToken + "\r\n"
	wantHolds(t, connecting.ok("slack", "connect"), "Acme", "request-url")

	for _, id := range []string{"ana", "ben"} {
		admin.Do(http.MethodPut, "/admin/approvers/"+id, hosttest.Object{"email": id + "@example.com"}).Want(http.StatusOK)
	}
	term.start("slack", "link", "--all").wantExit(1, "ben was not linked")
	wantHolds(t, term.ok("slack", "link", "ben", "--user", "U0BEN"), "Member U0BEN")
	term.ok("slack", "unlink", "ben")
	if people := admin.Get("/admin/approvers").String(); !strings.Contains(people, "U0ANA") || strings.Contains(people, "U0BEN") {
		t.Errorf("the records are %s", people)
	}
	term.ok("slack", "disconnect")
	term.start("slack", "status").wantExit(1)
}

func TestCLIMendsEndpoints(t *testing.T) {
	server := hosttest.Start(t, hosttest.WithWorkflows(t, signOffWorkflow), func(c *host.Config) { c.RetryAttempts = 1 })
	admin, receiver := server.Admin("acme"), hosttest.NewReceiver(t)
	term := terminalOf(t, admin)
	created := term.json("webhooks", "create", receiver.URL+"/in?key=1", "--event", "run.started")
	id := created.Text("webhookId")
	if created.Text("subscriptionId") != id || created.Text("url") != receiver.URL+"/in?key=1" || created.Text("createdAt") == "" {
		t.Errorf("registered %s", created)
	}
	wantHolds(t, term.ok("webhooks", "rotate-secret", id), "whsec_")
	receiver.Answer(http.StatusNotFound)
	admin.CreateRun(hosttest.Object{"workflowId": "sign-off", "callbackUrl": receiver.URL})
	hosttest.Eventually(t, "two dead letters", func() bool { return admin.Get("/admin/deliveries?state=dead").At("deliveries.1") != nil })
	wantHolds(t, term.ok("webhooks", "origins"), receiver.URL, "failing", "answered 404")
	wantHolds(t, term.ok("webhooks", "list"), "/in?xxxxx", "answered 404")
	if count := term.json("deliveries", "redeliver-dead", "--all").Text("redelivered"); count != "2" {
		t.Errorf("%s were redelivered", count)
	}
}

func TestDiscoveryClaimsCallbacksOnlyWhileTheyAreGuarded(t *testing.T) {
	for entry, want := range map[string]string{"http://127.0.0.1:9000": "true", "127.0.0.0/8;for=fetch": "true", "127.0.0.0/8;tenant=acme": ""} {
		server := hosttest.Start(t, func(c *host.Config) { c.Egress.AllowPrivate, c.Egress.Allow = false, []string{entry} })
		if got := server.Admin("acme").Get("/.well-known/openwop").Text("interrupt.callbackDelivery"); got != want {
			t.Errorf("with %s, callbackDelivery is %q", entry, got)
		}
	}
}
