package console_test

import (
	"net/http"
	"net/url"
	"testing"
	"time"
)

const budgetWorkflow = `
id: budget
variables:
  - {name: amount, type: number, required: true}
nodes:
  - {id: draft, type: core.noop}
  - id: gate
    type: core.approvalGate
    config:
      title: Spend ${amount} EUR on the offsite?
      artifactData: {amount: "${amount}", venue: Lisbon}
      actions: [accept, reject, edit-accept, refine, ask]
      editRule: edited.amount <= original.amount
      approverGroupRefs: [finance]
      requiredApprovals: 2
      requireComment: [reject]
      escalate: [{after: 1d, approversList: [hana]}]
      timeout: 7d
edges:
  - draft -> gate
  - {from: gate, to: draft, loopback: {on: refine, maxIterations: 3}}
`

func TestOneRequestThroughAQuestionAnEscalationAStandInAndASecondRound(t *testing.T) {
	s, b := startSite(t, "/ops"), startBrowser(t).withoutScripts()
	s.recordFinance()
	for id, name := range map[string]string{"hana": "Hana Novak", "sam": "Sam Adeyemi", "rita": "Rita Costa"} {
		s.admin.Do(http.MethodPut, "/admin/approvers/"+id, object{"name": name, "email": id + "@example.com"}).Want(http.StatusOK)
	}
	s.admin.Do(http.MethodPut, "/admin/workflows/budget", budgetWorkflow, "Content-Type", "application/yaml").Want(http.StatusOK)
	rita := s.As("acme", "rita")
	run := rita.CreateRun(object{"workflowId": "budget", "inputs": object{"amount": 9000}})
	request := s.public + "/console/approvals/" + url.PathEscape(run.ID)
	as := func(key, page string) {
		t.Helper()
		b.forgetCookies()
		b.open(page)
		b.signIn(key)
	}

	// Alice asks, and Rita answers.
	b.open(s.emailedLink("alice"))
	b.see("#requester", "Rita Costa")
	b.see(".escalation", "Escalates", "hana")
	b.follow("[value=reject]")
	b.see("#field-comment", "is required")
	b.click("#ask summary")
	b.fill("#ask textarea", "Does it include flights?")
	b.follow("[value=ask]")
	as(rita.Key, request)
	b.miss("#decide")
	b.fill("#reply textarea", "Yes, for all twelve of us.")
	b.inspect("request-reply")
	b.follow("#reply button:not([hidden])")
	b.see("#conversation", "Alice Moreau", "include flights?", "Rita Costa", "all twelve")

	// Nobody decides for a day, so Hana is asked too. She sends it back.
	s.Clock.Advance(25 * time.Hour)
	b.forgetCookies()
	b.open(s.emailedLink("hana"))
	b.see(".escalation", "Escalated")
	b.click("#refine summary")
	b.fill("#refine textarea", "Find somewhere nearer.")
	b.follow("[value=refine]")
	b.see("#outcome", "Sent back")

	// Bob goes away, and Sam approves the second round in his place.
	as(s.Key("acme", "bob"), s.public+"/console/approvals")
	b.follow("#away")
	b.fill(`[name="away.until"]`, time.Now().AddDate(0, 0, 10).Format(time.DateOnly))
	b.fill(`[name="away.delegate"]`, "Sam@example.com")
	b.follow("#save")
	b.see("#absence", "sam stands in for you")
	b.inspect("away")
	sam := s.Key("acme", "sam")
	as(sam, s.public+"/console/approvals")
	b.see(".inbox", "round 2", "you stand in for Bob Tanaka")
	b.follow(".inbox a")
	b.see("#last-round", "Hana Novak", "somewhere nearer")
	b.follow("[value=accept]")
	b.see("#votes", "Sam Adeyemi for Bob Tanaka")

	// Carol's edit sets that vote aside, and Sam gives it again.
	as(s.Key("acme", "carol"), request)
	b.click("#edit summary")
	b.see("#edit", "edited.amount <= original.amount")
	b.fill(`[name="edit.0"]`, "9 500")
	b.follow("[value=edit-accept]")
	b.see("[role=alert]", "edited.amount <= original.amount")
	b.inspect("request-edit-refused")
	b.fill(`[name="edit.0"]`, "6 500")
	b.follow("[value=edit-accept]")
	as(sam, request)
	b.see("h1", "Spend 6500 EUR")
	b.see("#edits", "9000", "6500")
	b.see(".superseded", "Sam Adeyemi")
	b.inspect("request-second-round")
	b.follow("[value=accept]")
	b.see("#outcome", "Approved with edits")
	run.Await("completed")
	b.follow(`main [href*="/runs/"]`)
	b.see("#requests", "Hana Novak", "Carol Singh", "Approved with edits", "Sam Adeyemi for Bob Tanaka")
	b.see("#inputs", "6500", "9000")
	b.inspect("run-decided")
}
