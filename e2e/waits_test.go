package e2e

import (
	"net/http"
	"net/url"
	"testing"

	"github.com/wophost/wophost/internal/hosttest"
)

func TestWhyFollowsARunIntoItsChildren(t *testing.T) {
	t.Parallel()
	s := hosttest.Start(t, hosttest.WithWorkflows(t, `
id: batch
variables: [{name: orders, type: array, required: true}]
nodes: [{id: each, type: wophost.forEach, config: {items: "${orders}", workflowId: one}}]`, `
id: one
variables: [{name: item, type: number, required: true}, {name: card, type: string, default: "4111", sensitive: true}]
nodes: [{id: approve, type: core.approvalGate, config: {title: "Charge ${card}?", actions: [accept, ask], requiredApprovals: 2}}]`))
	admin, ana := s.Admin("acme"), terminalOf(t, s.As("acme", "ana"))
	why := func(run hosttest.Run) hosttest.JSON {
		return admin.Get("/admin/runs/" + url.PathEscape(run.ID) + "/waits")
	}
	start := func(items, listed int) hosttest.Run {
		run := startWith(admin, "batch", hosttest.Object{"orders": make([]int, items)})
		hosttest.Eventually(t, "the children's gates", func() bool {
			waits := why(run).At("waits").Items()
			return len(waits) == listed && waits[listed-1].Text("kind") == "request"
		})
		return run
	}

	run := start(1, 2)
	child := why(run).Text("waits.1.runId")
	ana.ok("approvals", "ask", child, "Which card?")
	wantHolds(t, ana.ok("runs", "why", run.ID), "batch/each waits for a child run", child,
		`one/approve waits for approval of "Charge [REDACTED]?" by anyone who may respond (0 of 2 so far)`, `has no reply: "Which card?"`)

	ana.ok("runs", "pause", run.ID)
	wantHolds(t, why(run).String(), "someone to resume it\"", "someone to resume its parent")
	ana.ok("runs", "resume", run.ID)
	wantLacks(t, why(run).String(), "resume")

	ana.ok("runs", "cancel", run.ID)
	run.Await("cancelled")
	wantHolds(t, ana.ok("runs", "why", run.ID), "has ended as cancelled")
	s.Admin("globex").Do(http.MethodGet, "/admin/runs/"+url.PathEscape(run.ID)+"/waits", nil).WantError(http.StatusForbidden, "id_tenant_mismatch")

	wantFields(t, why(start(25, 20)), "truncated", "true")
}
