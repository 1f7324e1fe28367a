package console_test

import (
	"net/http"
	"testing"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/hosttest"
)

func TestConsoleFromFirstRunToRedelivery(t *testing.T) {
	s := startSite(t, "/ops")
	b := startBrowser(t)
	menu := func(path string) { b.follow(`nav [href$="` + path + `"]`) }

	b.open(s.public + "/console")
	b.signIn("wop_wrong")
	b.see("[role=alert]", "not a key")
	b.inspect("sign-in")
	b.signIn(s.Key("acme", "alice", auth.AllScopes()...))
	for _, empty := range [][2]string{{"approvals", "Nothing is waiting"}, {"runs", "No runs yet"}, {"deliveries", "No deliveries yet"}, {"endpoints", "No endpoints yet"}} {
		menu(empty[0])
		b.see(".empty", empty[1])
		b.inspect(empty[0] + "-empty")
	}

	s.recordFinance()
	s.callback.Answer(http.StatusInternalServerError)
	s.admin.Post("/webhooks", object{"url": s.callback.URL, "events": []string{"run.completed"}}).Want(http.StatusCreated)
	menu("workflows")
	b.inspect("workflows")
	b.follow(`[href$="/workflows/refund"]`)
	b.follow("#start")
	b.see("[role=alert]", "“order” is required")
	b.fill(`[name="inputs.order"]`, "A-1042")
	b.fill(`[name="inputs.amount"]`, "9007199254740993")
	b.click("#more summary")
	b.fill(`[name=tags]`, "eu, big one")
	b.inspect("workflow")
	b.follow("#start")
	b.see("#inputs", "9007199254740993")
	b.see(`[data-node=gate]`, "Waiting")
	b.follow("#pause")
	b.see("#status", "Paused")
	b.follow("#resume")
	b.inspect("run-waiting")

	// The open page follows what others do, and keeps what its reader has unfolded.
	b.click("#event-0 summary")
	run := s.admin.Run(s.admin.Get("/runs").Text("runs.0.runId"))
	for _, person := range []string{"bob", "carol"} {
		s.As("acme", person).Run(run.ID).Resolve("gate", object{"action": "accept"}).Want(http.StatusOK)
	}
	b.see("#status", "Completed")
	b.see(`[data-node=pay]`, "Completed")
	b.see("#outputs", "9007199254740993")
	b.see("#event-0 [open]", `"transport": "ui"`)
	b.inspect("run-completed")
	b.click("#fork summary")
	b.follow("#fork button")
	b.see("#forked", "A replay", "made by Alice Moreau")

	s.admin.CreateRun(object{"workflowId": "questions"})
	s.admin.CreateRun(object{"workflowId": "review"}).Resolve("gate", object{"action": "reject"}).Want(http.StatusOK)
	s.admin.CreateRun(object{"workflowId": "refund", "inputs": object{"order": "B-2291", "amount": 640}, "tags": []string{"eu"}})
	menu("approvals")
	b.see(".inbox", "order B-2291", "Why is it needed?")
	b.follow(".inbox a")
	b.inspect("inbox-request")
	b.follow("[value=accept]")
	b.see("#tally", "1 of 2")
	b.follow(`main [href*="/runs/"]`)
	b.click("#cancel summary")
	b.inspect("run-cancelling")
	b.follow("#cancel button")
	b.see("#status", "Cancelled")

	menu("runs")
	b.see(".rows", "by Alice Moreau", "big one")
	b.inspect("runs")
	b.fill("[name=status]", "failed")
	b.follow(".filters button")
	b.miss(".rows li + li")
	b.follow(".rows a")
	b.see("#failure", "approval_rejected")
	b.inspect("run-failed")
	b.open(s.public + "/console/runs?tag=big+one&workflow=review")
	b.see(".empty", "No run matches")
	b.fill("[name=q]", " "+run.ID)
	b.follow(".filters button")
	b.see("#requests", "Approved", "Bob Tanaka", "Carol Singh")

	hosttest.Eventually(t, "a dead letter", func() bool { return s.admin.Get("/admin/deliveries?state=dead").At("deliveries.0") != nil })
	menu("endpoints")
	b.see(".rows", s.callback.URL, "dead letter")
	b.inspect("endpoints")
	menu("deliveries")
	b.inspect("deliveries")
	b.follow("[value=dead]")
	b.follow(".rows a")
	b.see("#attempts", "2 attempts", "HTTP 500")
	b.inspect("delivery-dead")
	s.callback.Answer(http.StatusNoContent)
	b.follow("#redeliver")
	b.see("#state", "Delivered")
	b.inspect("delivery-delivered")

	menu("audit")
	b.follow("#verify")
	b.see("main", "The chain is intact", "delivery.redeliver", "by console")
	b.inspect("audit")
	b.follow(`.links [href*="/approvals/"]`)
	b.see("h1", "order B-2291")
	menu("audit")
	data, err := s.Storage.Open(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer data.DB.Close()
	if err := data.DB.Exec(t.Context(), `UPDATE audit_entries SET entry = replace(entry, '"bob"', '"eve"')`); err != nil {
		t.Fatal(err)
	}
	b.follow("#verify")
	b.see("[role=alert]", "tampered with", "was altered")
	b.inspect("audit-tampered")
	b.open(s.public + "/console/nowhere")
	b.inspect("not-found")
	b.follow(".who button")
	b.see("h1", "Sign in")
}
