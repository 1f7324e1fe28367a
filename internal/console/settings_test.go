package console_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/wophost/wophost/internal/host"
	"github.com/wophost/wophost/internal/hosttest"
)

func TestAnAdminManagesApproversKeysAndSecrets(t *testing.T) {
	s, b := startSite(t, "/ops"), startBrowser(t).withoutScripts()
	b.open(s.public + "/console/approvers")
	b.signIn(s.admin.Key)
	b.fill("[name=id]", "ana")
	b.fill("[name=name]", "Ana Lima")
	b.fill("[name=email]", "ana")
	b.fill("[name=groups]", "finance\nLegal, EU")
	b.follow("#add button")
	b.see("#field-email", "“Email” must be one plain address")
	b.inspect("approvers-mistake")
	b.fill("[name=email]", "ana@example.com")
	b.follow("#add button")
	b.inspect("approvers")
	b.follow(".rows .button")
	b.fill("[name=roles]", "cfo")
	b.follow("#save")
	b.inspect("approver")
	if ana := s.admin.Get("/admin/approvers/ana"); ana.At("groups").String() != `["Legal, EU","finance"]` || ana.Text("roles.0") != "cfo" || ana.Text("name") != "Ana Lima" {
		t.Errorf("recorded %s", ana)
	}
	b.click("#delete summary")
	b.follow("#delete button")
	s.admin.Do(http.MethodGet, "/admin/approvers/ana", nil).Want(http.StatusNotFound)

	b.follow(`.tabs [href$="/keys"]`)
	b.click("#add summary")
	b.fill("[name=subject]", "ci")
	b.click("[name=service][value=true]")
	b.inspect("keys-new")
	b.follow("#add button")
	ci := s.With(strings.TrimSpace(b.text("#created pre")))
	ci.Get("/runs")
	if key := s.admin.Get("/admin/keys").At("keys.0"); key.At("service").String() != "true" || strings.Contains(key.String(), "admin") {
		t.Errorf("made %s", key)
	}
	b.click(".rows summary")
	b.inspect("keys")
	b.follow(".rows button")
	b.see(".rows", "Revoked")
	ci.Do(http.MethodGet, "/runs", nil).Want(http.StatusUnauthorized)

	b.follow(`.tabs [href$="/secrets"]`)
	b.fill("[name=name]", "bank token")
	b.fill("[name=value]", "s3cret-s3cret-s3cret")
	b.fill("[name=hosts]", "api.bank.example")
	b.follow("#add button")
	b.see("#field-name", "letters, digits")
	b.inspect("secrets-mistake")
	if strings.Contains(b.source(), "s3cret") {
		t.Error("the page holds the secret")
	}
	b.fill("[name=name]", "BANK_TOKEN")
	b.follow("#add button")
	b.see(".rows", "BANK_TOKEN", "api.bank.example")
	b.inspect("secrets")
	b.click(".rows summary")
	b.follow(".rows button")
	b.miss(".rows")
}

func TestAdminsSeeWhichRequestsAreStuck(t *testing.T) {
	// Where a provider supplies groups, the host cannot know that one is empty.
	s, b := startSite(t, "", func(c *host.Config) { c.OIDC.GroupsClaim = "" }), startBrowser(t).withoutScripts()
	s.recordFinance()
	s.admin.Do(http.MethodPut, "/admin/approvers/dan", object{"email": "dan@example.invalid"}).Want(http.StatusOK)
	for title, approver := range map[string]string{"Reaches Alice": "alice", "Bounces": "dan", "Misspelt": "alcie"} {
		s.push(approver, object{"nodes": []object{{"id": "gate", "type": "core.approvalGate", "config": object{"title": title, "approversList": []string{approver}}}}})
		s.admin.CreateRun(object{"workflowId": approver})
	}
	s.admin.CreateRun(object{"workflowId": "refund", "inputs": object{"order": "A-1"}})
	for _, leaver := range []string{"bob", "carol"} {
		s.admin.Do(http.MethodDelete, "/admin/approvers/"+leaver, nil).Want(http.StatusNoContent)
	}
	hosttest.Eventually(t, "the bounce", func() bool { return strings.Contains(s.admin.Get("/admin/stuck-approvals").String(), "unreached") })
	b.open(s.URL + "/console/stuck")
	b.signIn(s.admin.Key)
	b.see(".rows", "The email to dan did not arrive", "it needs 2 approvals", `"alcie"`, "alice")
	b.inspect("stuck")
	b.follow(`.rows [href$="/approvers/dan"]`)
	b.fill("[name=email]", "dan@example.com")
	b.follow("#save")
	if stuck := s.admin.Get("/admin/stuck-approvals").String(); strings.Contains(stuck, "Bounces") || strings.Contains(stuck, "Reaches") {
		t.Errorf("still listed: %s", stuck)
	}

	b.open(s.URL + "/console/stuck")
	b.follow(`.rows li:not(:first-child) .button`)
	b.click("#reassign summary")
	b.fill("[name=to]", "alise")
	b.fill("[name=reason]", "The name was misspelt.")
	b.follow("#hand-over")
	b.see("#field-to", "alice")
	b.inspect("request-reassign")
	b.fill("[name=to]", "alice")
	b.follow("#hand-over")
	b.see(".reassigned", "admin handed this to alice", "misspelt")
	if left := s.admin.Get("/admin/stuck-approvals").At("stuck").Items(); len(left) != 1 {
		t.Errorf("want only the refund: %s", left)
	}
}
