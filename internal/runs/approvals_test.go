package runs

import (
	"strings"
	"testing"
	"time"

	"github.com/wophost/wophost/internal/audit"
	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/interrupt"
	"github.com/wophost/wophost/internal/must"
)

var bo, cy = person("bo", auth.RunsRead), person("cy")

func (g *rig) approval(id ids.Bound) interrupt.View {
	g.t.Helper()
	return must.Get(g.Approval(g.ctx, bo, id, interrupt.Poll{}))
}

func (g *rig) vote(by auth.Principal, id ids.Bound, nodeID, resumeValue string) {
	g.t.Helper()
	if err := g.answer(by, id, nodeID, resumeValue); err != nil {
		g.t.Fatal(err)
	}
	g.pass(0)
}

// launch, replay and vote let the run go as far as it can, however many commits a busy machine needs for that.
func (g *rig) launch(workflowID, inputs string) ids.Bound {
	g.t.Helper()
	defer g.pass(0)
	return g.start(workflowID, inputs)
}

func (g *rig) replay(id ids.Bound, from int64) ids.Bound {
	defer g.pass(0)
	return must.Get(g.fork(ada, id, Replay, from))
}

const accepted, rejected = `{"action":"accept"}`, `{"action":"reject","feedback":"fraud"}`

func edited(artifact string) string {
	return `{"action":"edit-accept","editedArtifactData":` + artifact + `}`
}

func TestWhatWasEditedIsWhatHappens(t *testing.T) {
	g := newRig(t)
	g.define("pay", `
variables: [{name: amount, type: number, required: true, minimum: 1}, {name: order, type: object, required: true}]
nodes:
  - id: gate
    type: core.approvalGate
    config:
      title: Pay ${amount} EUR to ${order.payee}?
      description: Fee ${order.fee * 2}
      artifactData: {amount: "${amount}", payee: "${order.payee}", fee: "${order.fee * 2}"}
      actions: [accept, edit-accept]
      editRule: edited.amount <= original.amount
      requiredApprovals: 2
  - {id: pay, type: core.identity, inputs: {paid: "${amount}", by: "${nodes.gate.approvedBy}", outcome: "${nodes.gate.outcome}"}}
edges: [gate -> pay]`)
	id := g.launch("pay", `{"amount":720,"order":{"payee":"Acme","fee":1}}`)
	for _, amount := range []string{`7200`, `0`, `"650"`} {
		refused(t, g.answer(bo, id, "gate", edited(`{"amount":`+amount+`,"payee":"Acme","fee":2}`)), fault.Validation)
	}
	g.vote(bo, id, "gate", edited(`{"amount":600,"payee":"Acme","fee":2}`))
	g = g.another()
	g.vote(bo, id, "gate", edited(`{"amount":650,"payee":"Bolt","fee":5}`))
	view := g.approval(id)
	equal(t, view.Title+" "+view.Description, "Pay 650 EUR to Bolt? Fee 5")
	g.vote(cy, id, "gate", `{"action":"accept","revision":2}`)
	contains(t, g.find(id, "run.completed")[0].Payload, `{"by":["bo","cy"],"outcome":"edited","paid":650}`)
	replay := g.replay(id, 0)
	contains(t, g.find(replay, "run.completed")[0].Payload, `"paid":650`)
}

func TestAFailedGateSaysHowItEnded(t *testing.T) {
	g := newRig(t)
	g.define("ask", `
variables: [{name: who, type: string, required: true}]
nodes:
  - {id: gate, type: core.approvalGate, config: {approversList: [bo, "${who}"], timeout: 1h}}
  - {id: head, type: core.approvalGate}
  - {id: tell, type: core.identity, inputs: {said: "${nodes.gate.outcome}:${nodes.gate.feedback}"}}
edges:
  - {from: gate, to: head, triggerRule: any_failed, condition: outputs.outcome == "timed-out"}
  - {from: gate, to: tell, triggerRule: any_failed, condition: outputs.outcome != "timed-out"}`)
	id := g.launch("ask", `{"who":"bo"}`)
	g.vote(bo, id, "gate", rejected)
	contains(t, g.another().find(id, "run.completed")[0].Payload, `"said":"rejected:fraud"`)
	equal(t, g.approval(id).Outcome, gate.Rejected)

	id = g.launch("ask", `{"who":"ghost"}`)
	contains(t, g.find(id, "node.failed")[0].Payload, "ghost")
	contains(t, g.find(id, "run.completed")[0].Payload, `"said":"failed:"`)
	equal(t, len(g.find(g.replay(id, 0), "replay.diverged")), 0)

	id = g.launch("ask", `{"who":"bo"}`)
	g.pass(time.Hour)
	g.vote(bo, id, "head", accepted)
	equal(t, g.approval(id).Outcome, gate.Approved)
}

func TestTheStarterIsKeptOutUnlessTheAuthorSaysOtherwise(t *testing.T) {
	g := newRig(t)
	for config, admitted := range map[string]bool{
		`approversList: [Ada, bo]`: true, `approversList: [bo, ada], forbidSelfApproval: true`: false, `requiredApprovals: 1`: true,
		`approversList: [bo], escalate: [{after: 1s, approversList: [ada]}]`:                            false,
		`approversList: [bo], escalate: [{after: 1s, approversList: [ada]}], forbidSelfApproval: false`: true,
	} {
		g.define("w", `nodes: [{id: gate, type: core.approvalGate, config: {`+config+`}}]`)
		id := g.launch("w", `{}`)
		g.pass(time.Second)
		if err := g.answer(ada, id, "gate", accepted); (err == nil) != admitted {
			t.Errorf("%s: %v", config, err)
		}
	}
}

func TestARuleApprovesWithoutAnyone(t *testing.T) {
	g := newRig(t)
	g.define("w", `
variables: [{name: amount, type: number, required: true}]
nodes: [{id: gate, type: core.approvalGate, config: {approverGroupRefs: [empty], autoApprove: amount < 50}}]`)
	id := g.launch("w", `{"amount":49}`)
	g.expect(id, Completed)
	view := g.approval(id)
	equal(t, string(view.Outcome)+" by "+view.ApprovedByRule, "approved by amount < 50")
	equal(t, must.Get(g.audit.List(g.ctx, "acme", audit.Filter{})).Entries[0].Action, "approval.auto")
	g.expect(g.launch("w", `{"amount":50}`), Failed, fault.Validation)
}

func TestARunIsPendingWhileAGateMayStillBeReached(t *testing.T) {
	g := newRig(t)
	g.define("child", oneGate)
	for _, last := range []string{`{id: last, type: core.approvalGate}`, `{id: last, type: core.subWorkflow, config: {workflowId: child}}`} {
		g.define("two", `
nodes: [{id: first, type: core.approvalGate}, {id: wait, type: core.delay, config: {ms: 60000}}, `+last+`]
edges: [first -> wait -> last]`)
		id, cut := g.launch("two", `{}`), g.launch("two", `{}`)
		g.vote(bo, id, "first", accepted)
		g.vote(bo, cut, "first", accepted)
		equal(t, g.approval(id).Outcome, gate.Pending)
		must.Get(g.Cancel(g.ctx, ada, cut, ControlRequest{}, nil))
		equal(t, g.approval(cut).Outcome, gate.Cancelled)

		outcome := make(chan gate.Outcome)
		go func() { outcome <- must.Get(g.Approval(g.ctx, bo, id, interrupt.Poll{Wait: time.Minute})).Outcome }()
		g.pass(time.Minute)
		if strings.Contains(last, "child") {
			g.vote(bo, g.childOf(id), "gate", rejected)
		} else {
			g.vote(bo, id, "last", rejected)
		}
		equal(t, <-outcome, gate.Rejected)
	}
}

func TestAParentStopsAtItsChildsRejectionUnlessItSaysOtherwise(t *testing.T) {
	g := newRig(t)
	g.define("bare", oneGate)
	g.define("handles", `
nodes: [{id: gate, type: core.approvalGate}, {id: tell, type: core.noop}]
edges: [{from: gate, to: tell, triggerRule: any_failed}]`)
	for _, child := range []string{"bare", "handles"} {
		for config, want := range map[string]Status{"": Failed, ", onChildFailure: absorb": Failed, ", onChildRejection: absorb": Completed} {
			g.define("parent", `nodes: [{id: call, type: core.subWorkflow, config: {workflowId: `+child+config+`}}]`)
			id := g.launch("parent", `{}`)
			g.vote(bo, g.childOf(id), "gate", rejected)
			if g.expect(id, want); want == Completed {
				contains(t, g.find(id, "run.completed")[0].Payload, `"childRejected":true`)
			}
		}
	}
}

func TestAReplayAsksAfreshInALaterRound(t *testing.T) {
	g := newRig(t)
	g.define("draft", `
nodes: [{id: draft, type: core.identity}, {id: gate, type: core.approvalGate, config: {actions: [accept, refine]}}]
edges: [draft -> gate, {from: gate, to: draft, loopback: {on: refine, maxIterations: 2}}]`)
	id := g.launch("draft", `{}`)
	g.vote(bo, id, "gate", `{"action":"refine","refineFeedback":{"scope":"whole","text":"shorter"}}`)
	equal(t, g.approval(id).LastRound.Feedback, "shorter")
	g.vote(bo, id, "gate", accepted)
	replay := g.replay(id, g.find(id, "node.completed")[1].Sequence+1)
	g = g.another()
	g.expect(replay, WaitingApproval)
	equal(t, len(g.find(replay, "interrupt.resolved")), 1)
	g.vote(bo, replay, "gate", accepted)
	g.expect(replay, Completed)
}

func TestADrainingPauseIsLoggedOnceItHasDrained(t *testing.T) {
	g := newRig(t)
	g.define("slow", oneDelay)
	drained, resumed := g.launch("slow", `{}`), g.launch("slow", `{}`)
	for _, id := range []ids.Bound{drained, resumed} {
		must.Get(g.Pause(g.ctx, ada, id, ControlRequest{}, nil))
		equal(t, len(g.find(id, "run.paused")), 0)
	}
	g = g.another()
	must.Get(g.Resume(g.ctx, ada, resumed, ControlRequest{}, nil))
	equal(t, g.find(resumed, "run.paused")[0].Sequence+1, g.find(resumed, "run.resumed")[0].Sequence)
	g.pass(time.Hour)
	equal(t, g.find(drained, "node.completed")[0].Sequence+1, g.find(drained, "run.paused")[0].Sequence)
}
