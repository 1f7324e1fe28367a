package console_test

import (
	"net/http"
	"testing"
)

func TestTheInboxIsWorkedThroughInPlace(t *testing.T) {
	s, b := startSite(t, "/ops"), startBrowser(t).withoutScripts()
	s.push("expense", object{
		"variables": []object{{"name": "what", "type": "string"}, {"name": "within", "type": "string"}},
		"nodes": []object{{"id": "gate", "type": "core.approvalGate", "config": object{
			"title": "${what}", "timeout": "${within}", "artifactData": object{"amount": 120, "receipt": true, "note": nil},
			"actions": []string{"accept", "reject", "edit-accept"}, "requiredApprovals": 2,
		}}},
	})
	ask := func(what, within string) object {
		return object{"workflowId": "expense", "inputs": object{"what": what, "within": within}}
	}
	hotel, taxi := s.admin.CreateRun(ask("Hotel", "3d")), s.admin.CreateRun(ask("Taxi", "1h"))
	s.admin.CreateRun(object{"workflowId": "questions"})
	s.admin.CreateRun(ask("Train", "2d"))
	s.admin.CreateRun(ask("Dinner", "5d"))

	b.open(s.public + "/console")
	b.signIn(s.Key("acme", "alice"))
	b.see("#count", "5")
	b.see(".inbox li", "Taxi", "in 60 minutes", "by admin", "Yes", "Not set")
	b.inspect("inbox")
	b.fill(".inbox textarea", "No receipt")
	b.follow(".inbox [value=reject]")
	b.see("#done", "rejected 1 request")
	if got := resumeValue(taxi).Text("feedback"); got != "No receipt" {
		t.Errorf("rejected with %q", got)
	}

	// One of those chosen is edited before the vote arrives.
	b.click(".inbox li:nth-child(1) .pick")
	b.click(".inbox li:nth-child(2) .pick")
	b.inspect("inbox-several")
	edit := object{"action": "edit-accept", "editedArtifactData": object{"amount": 1200, "receipt": true, "note": nil}}
	s.As("acme", "bob").Run(hotel.ID).Resolve("gate", edit).Want(http.StatusOK)
	b.follow("#several [value=accept]")
	b.see("#done", "approved 1 request")
	b.see("[role=alert]", "Hotel", "edited this")
	b.see(".inbox .new", "1200")
	b.miss(".pick :checked")
	b.inspect("inbox-refused")
	hotel.Await("waiting-approval")

	b.follow(".inbox a")
	b.follow("#next")
	b.see("h1", "Dinner")
	b.follow("[value=accept]")
	b.follow("#next")
	b.see("h1", "Hotel")
}
