package e2e

import (
	"net/http"
	"testing"

	"github.com/wophost/wophost/internal/hosttest"
)

func TestCancelRunsCleansUpInChildrenOnceTheSuspensionEnds(t *testing.T) {
	t.Parallel()
	iam := &backend{answer: func(backendCall) (int, string) { return http.StatusOK, "{}" }}
	s := iam.start(t, hosttest.WithWorkflows(t, `
id: access
triggers: [manual]
nodes:
  - {id: grant, type: core.openwop.http.fetch, config: {method: POST, url: "https://api.example.com/grant"}}
  - {id: hold, type: core.approvalGate}
  - {id: revoke, withoutApproval: true, type: core.openwop.http.fetch, config: {method: POST, url: "https://payments.example.com/revoke"}}
edges: [grant -> hold, grant -> revoke]
finally: [revoke]`, `
id: outer
nodes: [{id: call, type: core.subWorkflow, config: {workflowId: access}}]`))
	operator, acme := operatorOf(t, s), s.Admin("acme")
	lone, outer := startWith(acme, "access", nil), startWith(acme, "outer", nil)
	child := acme.Run(outer.Events("node.dispatched")[0].Text("payload.childRunId"))
	lone.Await("waiting-approval")
	child.Await("waiting-approval")

	s.Stop()
	operator.ok("tenants", "suspend", "acme")
	operator.ok("tenants", "cancel-runs", "acme", "--no-wait")
	s.Restart()
	operator.start("tenants", "cancel-runs", "acme").wantExit(0, "Cleanup is still owed by 2 runs")
	iam.wantCalls(t, "payments", 0)

	operator.ok("tenants", "resume", "acme")
	awaitStatus(t, acme, http.MethodGet, "/runs", nil, http.StatusOK)
	for _, run := range []hosttest.Run{lone, child, outer} {
		run.Await("cancelled")
	}
	iam.wantCalls(t, "payments", 2)
}
