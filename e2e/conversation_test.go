package e2e

import (
	"net/http"
	"strings"
	"testing"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/hosttest"
)

const expenseWorkflow = `
id: expense
nodes:
  - id: detail
    type: core.clarificationGate
    config:
      approversList: ${run.startedBy}
      questions: [{id: why, question: "What for?"}, {id: note, question: "Anything else?", optional: true}]
  - id: gate
    type: core.approvalGate
    config: {title: "Pay?", actions: [accept, reject, ask], approverGroupRefs: [finance, legal], requireEach: true, requireComment: [reject]}
edges: [detail -> gate]
`

func TestARequestGoesThroughAQuestionAStandInAndAReassignment(t *testing.T) {
	server := hosttest.Start(t, hosttest.WithWorkflows(t, expenseWorkflow))
	admin := terminalOf(t, server.Admin("acme"))
	as := func(id string) terminal { return terminalOf(t, server.As("acme", id)) }
	for id, group := range map[string]string{"ana": "Finance", "bo": "finance", "lee": "legal", "dee": "", "rae": ""} {
		admin.ok("approvers", "set", id, "--group", group)
	}
	admin.ok("approvers", "set", "dee", "--name", "Dee Ng")
	wantHolds(t, admin.ok("approvers", "set", "ana", "--email", "ana@example.com"), "Finance", "ana@example.com")

	sam := server.As("acme", "sam", auth.RunsCreate, auth.RunsRead, auth.ApprovalsRespond)
	id := terminalOf(t, sam).ok("runs", "create", "expense")
	answers := hosttest.Object{"answers": []hosttest.Object{{"id": "why", "answer": "a taxi"}}}
	sam.Run(id).Await("waiting-input")
	server.As("acme", "ana").Run(id).Resolve("detail", answers).WantError(http.StatusForbidden, "forbidden")
	sam.Run(id).Resolve("detail", answers).Want(http.StatusOK)
	sam.Run(id).Await("waiting-approval")

	as("bo").ok("approvals", "ask", id, "Any receipt?")
	as("rae").start("approvals", "reply", id, "Yes").wantExit(1, "only the requester and the approvers")
	terminalOf(t, server.As("acme", "sam", auth.RunsCreate)).ok("approvals", "reply", id, "It is attached")
	as("bo").start("approvals", "reject", id).wantExit(1, "needs a comment")
	as("bo").ok("approvals", "accept", id)

	as("ana").start("approvals", "away", "--until", "soon", "--delegate", "dee").wantExit(1, "2030-01-31")
	as("ana").ok("approvals", "away", "--until", "2099-01-31", "--delegate", "Dee")
	wantHolds(t, admin.ok("approvers", "set", "ana", "--name", "Ana"), "2099-01-31", "dee")
	wantHolds(t, as("dee").ok("approvals", "accept", id), "pending")
	wantLacks(t, as("ana").ok("approvals", "away", "--back")+as("ana").ok("approvals", "away"), "dee")

	admin.start("approvals", "reassign", id, "--from", "lee", "--to", "ray", "--reason", "Lee has left").wantExit(1, `did you mean "rae"`)
	admin.ok("approvals", "reassign", id, "--from", "lee", "--to", "rae", "--reason", "Lee has left")
	as("lee").start("approvals", "accept", id).wantExit(1, "reassigned")
	as("rae").ok("approvals", "accept", id)
	view := admin.json("approvals", "get", id)
	wantHolds(t, strings.Join([]string{view.Text("outcome"), view.Text("requester.id"), view.Text("votes.1.name"), view.Text("votes.1.onBehalfOf.name"),
		view.Text("asks.1.comment"), view.Text("reassignments.0.reason")}, ", "), "approved, sam, Dee Ng, Ana, It is attached, Lee has left")
}
