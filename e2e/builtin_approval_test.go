package e2e

import (
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/wophost/wophost/internal/hosttest"
)

func TestBuiltInApproval(t *testing.T) {
	t.Parallel()
	server := hosttest.Start(t)
	admin, asker := server.Admin("acme"), server.As("acme", "asker")
	admin.Do(http.MethodPut, "/admin/approvers/asker", hosttest.Object{"groups": []string{"approvers"}}).Want(http.StatusOK)
	ask := func() hosttest.Run {
		return asker.CreateRun(hosttest.Object{"workflowId": "approval", "inputs": hosttest.Object{"title": "Drop the table?", "timeout": "2h"}})
	}
	outcome := func(run hosttest.Run) string {
		return asker.Get("/approvals/" + url.PathEscape(run.ID) + "?wait=30").Text("outcome")
	}
	asker.Post("/runs", hosttest.Object{"workflowId": "approval"}).WantError(http.StatusBadRequest, "validation_error")

	ask().Await("failed") // nobody but the asker could decide
	admin.Do(http.MethodPut, "/admin/approvers/ana", hosttest.Object{"groups": []string{"approvers"}}).Want(http.StatusOK)
	cancelled, ignored := ask(), ask()
	ignored.Resolve("gate", hosttest.Object{"action": "accept"}).WantError(http.StatusForbidden, "forbidden")
	asker.Post(cancelled.Path+"/cancel", hosttest.Object{}).Want(http.StatusOK)
	server.Clock.Advance(2 * time.Hour)
	if got := outcome(cancelled) + " " + outcome(ignored); got != "cancelled timed-out" {
		t.Errorf("the outcomes are %s", got)
	}
}

func TestBuiltInApprovalRefusesAMisspeltInput(t *testing.T) {
	t.Parallel()
	asker := hosttest.Start(t).As("acme", "asker")
	inputs := hosttest.Object{"title": "Refund?", "artefact": hosttest.Object{"amount": 120}}
	refusal := asker.Post("/runs", hosttest.Object{"workflowId": "approval", "inputs": inputs}).WantError(http.StatusBadRequest, "validation_error")
	const want = `inputs.artefact is not a variable; did you mean "artifact"?`
	if refusal.Text("message") != want || refusal.Text("details.field") != "inputs.artefact" {
		t.Errorf("the refusal reads %s", refusal)
	}
	if stored := asker.Get("/runs").At("runs.0"); stored != nil {
		t.Errorf("a run was stored: %s", stored)
	}
}

func TestBuiltInApprovalAsAChildPassesOnlyAPlainYes(t *testing.T) {
	t.Parallel()
	server := hosttest.Start(t)
	admin, asker, ana := server.Admin("acme"), server.As("acme", "asker"), server.As("acme", "ana")
	admin.Do(http.MethodPut, "/admin/approvers/ana", hosttest.Object{"groups": []string{"approvers"}}).Want(http.StatusOK)
	admin.Do(http.MethodPut, "/admin/workflows/payout", `
id: payout
variables: [{name: title, type: string, defaultValue: Pay 120?}]
nodes:
  - {id: ask, type: core.subWorkflow, config: {workflowId: approval, inputMapping: {title: title}}, inputs: {artifact: {amount: 120}}}
  - {id: pay, type: core.noop}
edges: [ask -> pay]`, "Content-Type", "application/yaml").Want(http.StatusOK)

	for status, response := range map[string]hosttest.Object{
		"completed": {"action": "accept"},
		"failed":    {"action": "edit-accept", "editedArtifactData": hosttest.Object{"amount": 60}},
	} {
		parent := asker.CreateRun(hosttest.Object{"workflowId": "payout"})
		var child string
		hosttest.Eventually(t, "ana to be asked", func() bool {
			child = ana.Get("/approvals").Text("approvals.0.runId")
			return child != ""
		})
		ana.Run(child).Resolve("gate", response).Want(http.StatusOK)
		parent.Await(status)
	}
	asker.CreateRun(hosttest.Object{"workflowId": "approval", "inputs": hosttest.Object{"title": "Still here?"}}).Await("waiting-approval")
}

func TestAnEditChangesOnlyADescriptionThatReadsIt(t *testing.T) {
	t.Parallel()
	server := hosttest.Start(t, hosttest.WithWorkflows(t, `{id: noted, variables: [{name: note, type: string}], nodes: [{id: gate,
  type: core.approvalGate, config: {description: "${note}", artifactData: {note: "${note}"}, actions: [accept, edit-accept]}}]}`))
	admin, ana := server.Admin("acme"), server.As("acme", "ana")
	admin.Do(http.MethodPut, "/admin/approvers/ana", hosttest.Object{"groups": []string{"approvers"}}).Want(http.StatusOK)
	for _, c := range []struct {
		workflowID, want string
		inputs           hosttest.Object
	}{
		{"approval", "", hosttest.Object{"title": "Pay?", "artifact": hosttest.Object{"note": "Urgent"}}},
		{"noted", "(edited)", hosttest.Object{"note": "Urgent"}},
	} {
		run := admin.CreateRun(hosttest.Object{"workflowId": c.workflowID, "inputs": c.inputs})
		run.Await("waiting-approval")
		ana.Run(run.ID).Resolve("gate", hosttest.Object{"action": "edit-accept", "editedArtifactData": hosttest.Object{"note": ""}}).Want(http.StatusOK)
		if got := admin.Get("/approvals" + strings.TrimPrefix(run.Path, "/runs")).Text("description"); got != c.want {
			t.Errorf("%s: the description is %q, want %q", c.workflowID, got, c.want)
		}
	}
	terminalOf(t, admin).ok("audit", "verify")
}

func TestApprovalOfARunThatHasReachedNoGate(t *testing.T) {
	t.Parallel()
	server := hosttest.Start(t)
	asker := server.As("acme", "asker")
	server.Admin("acme").Do(http.MethodPut, "/admin/workflows/slow", `
id: slow
nodes: [{id: rest, type: core.delay, config: {ms: 300}}, {id: gate, type: core.approvalGate, config: {timeout: 1s}}]
edges: [rest -> gate]`, "Content-Type", "application/yaml").Want(http.StatusOK)

	slow := asker.CreateRun(hosttest.Object{"workflowId": "slow"})
	if approval := asker.Get("/approvals/" + url.PathEscape(slow.ID) + "?wait=30"); approval.Text("outcome") != "timed-out" {
		t.Errorf("the wait gave %s", approval)
	}
	mistyped := asker.CreateRun(hosttest.Object{"workflowId": "approval", "inputs": hosttest.Object{"title": "Now?", "timeout": "soon"}})
	refusal := asker.Do(http.MethodGet, "/approvals/"+url.PathEscape(mistyped.ID), nil).Want(http.StatusNotFound)
	if !strings.Contains(refusal.Text("message"), "timeout must be a duration") {
		t.Errorf("a mistyped timeout gave %s", refusal)
	}
}
