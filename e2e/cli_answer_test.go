package e2e

import (
	"testing"

	"github.com/wophost/wophost/internal/hosttest"
)

const amountWorkflow = `
id: amount
nodes:
  - {id: gate, type: core.approvalGate, config: {requiredApprovals: 2, resumeSchema: {type: object, properties: {amount: {type: number}}}}}
  - {id: pay, type: core.identity, inputs: {paid: "${nodes.gate.resumeValue.?amount.orValue(1000)}"}}
edges: [gate -> pay]`

func TestCLIAgreesOnlyToTheAnswerThatWasShown(t *testing.T) {
	server := hosttest.Start(t, hosttest.WithWorkflows(t, amountWorkflow))
	ana, bo := terminalOf(t, server.As("acme", "ana")), terminalOf(t, server.As("acme", "bo"))
	id := ana.ok("runs", "create", "amount")
	ana.start("approvals", "accept", id, "--answer", "action=reject").wantExit(2, "the vote's own")
	ana.ok("approvals", "accept", id, "--answer", "amount:=200")
	first := bo.json("approvals", "get", id, "--json").Text("answerId")
	wantHolds(t, bo.ok("approvals", "get", id), `{"amount":200}`, first)

	bo.start("approvals", "accept", id).wantExit(1, `{"amount":200}`, "--agree "+first, "--replace "+first)
	bo.start("approvals", "accept", id, "--answer", "amount:=900").wantExit(1, "--replace "+first)
	bo.ok("approvals", "accept", id, "--answer", "amount:=900", "--replace", first)
	wantHolds(t, ana.ok("approvals", "get", id), "Superseded:", `{"amount":900}`)

	second := ana.json("approvals", "get", id, "--json").Text("answerId")
	ana.start("approvals", "accept", id, "--agree", first).wantExit(1, `{"amount":900}`, "--agree "+second)
	wantHolds(t, ana.ok("approvals", "accept", id, "--agree", second, "--json"), `"approved"`, `"paid": 900`)
}

func TestCLIDoesNotTakeAQuotaForAnOutage(t *testing.T) {
	server := hosttest.Start(t, hosttest.WithWorkflows(t, amountWorkflow))
	ana := terminalOf(t, server.As("acme", "ana"))
	operatorOf(t, server).ok("tenants", "limit", "acme", "--open-runs", "1")
	server.Restart() // so that the quota holds at once
	ana.ok("runs", "create", "amount")
	wantLacks(t, ana.start("runs", "create", "amount").wantExit(5, "quota").output(), "cannot reach", "WOPHOST_URL")
}
