package runs

import (
	"testing"

	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/must"
)

func TestAParentStopsAtAGateThatItsChildNeverPassed(t *testing.T) {
	g := newRig(t)
	const failsFirst = `
nodes: [{id: check, type: core.fail}, {id: gate, type: core.approvalGate}, {id: tell, type: core.noop}]
edges: [check -> gate, `
	for _, child := range []string{failsFirst + `gate -> tell]`, failsFirst + `{from: check, to: tell, triggerRule: any_failed}]`, oneGate} {
		g.define("child", child)
		g.define("parent", `nodes: [{id: call, type: core.subWorkflow, config: {workflowId: child, onChildFailure: absorb}}]`)
		id := g.launch("parent", `{}`)
		if child == oneGate {
			must.Get(g.Cancel(g.ctx, ada, g.childOf(id), ControlRequest{}, nil))
			g.pass(0)
		}
		g.expect(id, Failed, fault.ApprovalRejected)
	}
}

func TestARunIsNotApprovedWhenAFailureSkippedItsSecondGate(t *testing.T) {
	g := newRig(t)
	g.define("w", `
nodes: [{id: first, type: core.approvalGate}, {id: check, type: core.fail}, {id: second, type: core.approvalGate}, {id: tell, type: core.noop}]
edges: [first -> check -> second, {from: check, to: tell, triggerRule: any_failed}]`)
	id := g.launch("w", `{}`)
	g.vote(bo, id, "first", accepted)
	equal(t, g.approval(id).Outcome, gate.Cancelled)
}

func TestAnEditThatWouldChangeNothingIsRefused(t *testing.T) {
	g := newRig(t)
	g.define("w", `
nodes:
  - {id: gate, type: core.approvalGate, config: {actions: [accept, edit-accept], artifact: {invoice: 7, amount: 720}}}
  - {id: pay, type: core.conformance.side-effect, inputs: {invoice: "${nodes.gate.artifact.invoice}"}}
edges: [gate -> pay]`)
	id := g.launch("w", `{}`)
	refused(t, g.answer(bo, id, "gate", edited(`{"invoice":7,"amount":650}`)), fault.Validation)
	g.vote(bo, id, "gate", edited(`{"invoice":8,"amount":720}`))
	equal(t, g.approval(id).Outcome, gate.Edited)
}

func TestAnEditInAChildMustReachItsParent(t *testing.T) {
	g := newRig(t)
	g.define("child", `
variables: [{name: amount, type: number}, {name: payee, type: string}]
nodes:
  - {id: gate, type: core.approvalGate, config: {actions: [accept, edit-accept], artifact: {amount: "${amount}", payee: "${payee}"}}}
  - {id: end, type: core.noop}
edges: [gate -> end]`)
	g.define("parent", `
nodes:
  - {id: call, type: core.subWorkflow, inputs: {amount: 720, payee: Acme}, config: {workflowId: child, outputMapping: {amount: amount}}}
  - {id: pay, type: core.conformance.side-effect, inputs: {amount: "${amount}"}}
edges: [call -> pay]`)
	child := g.childOf(g.launch("parent", `{}`))
	g = g.another()
	refused(t, g.answer(bo, child, "gate", edited(`{"amount":720,"payee":"Bolt"}`)), fault.Validation)
	g.vote(bo, child, "gate", edited(`{"amount":650,"payee":"Acme"}`))
	g.expect(child, Completed)
}
