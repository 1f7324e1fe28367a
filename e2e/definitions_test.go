package e2e

import (
	"net/http"
	"strings"
	"testing"

	"github.com/wophost/wophost/internal/hosttest"
)

func TestAChildsRestrictedGateKeepsLimitsFromStartersAndBranches(t *testing.T) {
	t.Parallel()
	server := hosttest.Start(t)
	admin, starter := server.Admin("acme"), server.As("acme", "sam")
	admin.Do(http.MethodPut, "/admin/workflows/ask", "id: ask\nnodes: [{id: gate, type: core.approvalGate, config: {approversList: [ana]}}]").Want(http.StatusOK)
	admin.Do(http.MethodPut, "/admin/workflows/access", `id: access
nodes: [{id: ask, type: core.subWorkflow, config: {workflowId: ask}}, {id: grant, type: core.noop}, {id: revoke, type: core.noop}]
edges: [ask -> grant -> revoke]`).Want(http.StatusOK)
	limited := hosttest.Object{"version": 1, "run": hosttest.Object{"recursionLimit": 2}}
	starter.Post("/runs", hosttest.Object{"workflowId": "access", "configurable": limited}).WantError(http.StatusBadRequest, "validation_error")

	fork := starter.CreateRun(hosttest.Object{"workflowId": "access"}).Path + ":fork"
	starter.Post(fork, hosttest.Object{"mode": "branch", "fromSeq": 1}).Want(http.StatusCreated)
	starter.Post(fork, hosttest.Object{"mode": "branch", "fromSeq": 1, "runOptionsOverlay": hosttest.Object{"configurable": limited}}).Want(http.StatusForbidden)
}

func TestAWarningIsAnsweredAndListed(t *testing.T) {
	t.Parallel()
	admin := hosttest.Start(t).Admin("acme")
	pushed := admin.Do(http.MethodPut, "/admin/workflows/w", `id: w
constants: {name: Ana}
nodes: [{id: greet, type: core.identity, inputs: {text: "Hello {{name}}"}}]`).Want(http.StatusOK)
	for _, warning := range []string{pushed.Text("warnings.0.message"), admin.Get("/admin/workflows").Text("workflows.1.warnings.0.message")} {
		if !strings.Contains(warning, "write ${name}") {
			t.Errorf("the warning reads %q", warning)
		}
	}
	if published := admin.Get("/workflows/w"); published.At("constants") != nil || published.At("metadata.customProperties") == nil {
		t.Errorf("the protocol's route gives %s", published)
	}
}
