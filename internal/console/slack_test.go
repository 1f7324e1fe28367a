package console_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/wophost/wophost/internal/egress/egresstest"
	"github.com/wophost/wophost/internal/host"
	"github.com/wophost/wophost/internal/hosttest"
	"github.com/wophost/wophost/internal/slack/slacktest"
)

func TestAnAdminConnectsSlackAndLinksAnApprover(t *testing.T) {
	workspace, b := slacktest.Start(t, slacktest.Member{ID: "U0ANA", Email: "ana@example.com"}), startBrowser(t).withoutScripts()
	s := hosttest.Start(t, func(c *host.Config) {
		c.SlackAPIURL, c.Egress.CAFiles = workspace.URL+"/api/", []string{egresstest.CAFile(t, workspace.Server)}
	})
	admin := s.Admin("acme")
	admin.Do(http.MethodPut, "/admin/approvers/ana", object{"email": "ana@example.com"}).Want(http.StatusOK)
	b.open(s.URL + "/console/slack")
	b.signIn(admin.Key)
	b.see("#manifest", `"socket_mode_enabled": true`)
	b.fill("[name=botToken]", slacktest.BotToken)
	b.fill("[name=appToken]", "xapp-wrong")
	b.follow("#connect button")
	b.see("#field-appToken", "invalid_auth")
	b.inspect("slack-mistake")
	if strings.Contains(b.source(), slacktest.BotToken) {
		t.Error("the page holds the token")
	}
	b.fill("[name=appToken]", slacktest.AppToken)
	b.follow("#connect button")
	b.see("#connection", "Acme", "Socket Mode")

	b.click("#people summary")
	b.follow("#people button")
	b.see("#linked", "Member U0ANA")
	b.inspect("slack")
	b.open(s.URL + "/console/approvers/ana")
	b.follow("#save")
	if user := admin.Get("/admin/approvers/ana").Text("slack.user"); user != "U0ANA" {
		t.Errorf("after her record is saved, her account is %q", user)
	}
	b.open(s.URL + "/console/slack")
	b.follow("#people button")
	b.see("#people", "not linked")
	b.click("#disconnect summary")
	b.follow("#disconnect button")
	b.miss("#connection")
}
