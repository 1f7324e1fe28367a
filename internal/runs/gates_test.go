package runs

import (
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/wophost/wophost/internal/fault"
)

const oneGate = `
nodes:
  - {id: gate, type: core.approvalGate, config: {title: Go, timeout: 1h}}
  - {id: after, type: core.noop}
edges: [gate -> after]
`

func TestApprovalLogsTheProtocolsEvents(t *testing.T) {
	g := newRig(t)
	g.define("gated", oneGate)
	id := g.start("gated", `{}`)
	equal(t, g.expect(id, WaitingApproval).CurrentNodeID, "gate")
	g.another().decide(id, "gate", "accept")
	var types []string
	for i, event := range g.another().events(id) {
		equal(t, event.Sequence, int64(i))
		equal(t, event.JSON.IsValid(), true)
		types = append(types, event.Type)
	}
	equal(t, strings.Join(types, " "), "run.started node.started interrupt.requested node.suspended "+
		"interrupt.resolved node.resumed node.completed node.started node.completed run.completed")
}

func TestOfRacingResolvesOnSeveralHostsOneWins(t *testing.T) {
	g := newRig(t)
	g.define("gated", oneGate)
	id := g.start("gated", `{}`)
	var wins atomic.Int32
	var racers sync.WaitGroup
	hosts := []*rig{g, g, g.another(), g.another(), g.another()}
	for _, host := range hosts {
		host.expect(id, WaitingApproval)
	}
	for _, host := range hosts {
		racers.Go(func() {
			if err := host.answer(ada, id, "gate", `{"action":"accept"}`); err == nil {
				wins.Add(1)
			} else if !fault.Is(err, fault.InterruptAlreadyResolved) {
				t.Error(err)
			}
		})
	}
	racers.Wait()
	equal(t, wins.Load(), 1)
	equal(t, len(g.another().find(id, "interrupt.resolved")), 1)
}

func TestDeadlineHoldsBeforeItsTimerFires(t *testing.T) {
	g := newRig(t)
	g.define("gated", oneGate)
	id := g.start("gated", `{}`)
	g.clock.Advance(time.Hour)
	refused(t, g.answer(ada, id, "gate", `{"action":"accept"}`), fault.InterruptAlreadyResolved)
	restarted := g.another()
	restarted.pass(0)
	restarted.expect(id, Failed, fault.ApprovalRejected)
	equal(t, restarted.nodesOf(id, "node.started"), "gate")
}

func TestVotesSurviveARestart(t *testing.T) {
	g := newRig(t)
	g.define("two", `nodes: [{id: gate, type: core.approvalGate, config: {title: Go, requiredApprovals: 2}}]`)
	id := g.start("two", `{}`)
	g.decide(id, "gate", "accept")
	g = g.another()
	g.decide(id, "gate", "accept")
	g.expect(id, WaitingApproval)
	equal(t, g.answer(person("bo"), id, "gate", `{"action":"accept"}`), nil)
	g.expect(id, Completed)
}

func TestNoSidePathLeadsRoundAGateThatGrantedNothing(t *testing.T) {
	g := newRig(t)
	g.define("sides", `
nodes:
  - {id: check, type: core.noop}
  - {id: gate, type: core.approvalGate, config: {title: Go, actions: [accept, reject, refine]}}
  - {id: between, type: core.noop}
  - {id: pay, type: core.noop}
  - {id: sorry, type: core.noop}
edges:
  - check -> gate
  - check -> pay
  - {from: gate, to: between, condition: 'outputs.resumeValue.action == "accept"'}
  - between -> pay
  - {from: gate, to: sorry, triggerRule: any_failed}
`)
	for answer, want := range map[string]string{
		`{"action":"accept"}`: "check gate between pay",
		`{"action":"reject"}`: "check gate sorry",
		`{"action":"refine","refineFeedback":{"scope":"whole"}}`: "check gate",
	} {
		id := g.start("sides", `{}`)
		equal(t, g.answer(ada, id, "gate", answer), nil)
		g.expect(id, Completed)
		equal(t, g.nodesOf(id, "node.started"), want)
	}
}

func TestRefineInAChildDoesNotLetItsParentGoOn(t *testing.T) {
	g := newRig(t)
	g.define("child", `nodes: [{id: gate, type: core.approvalGate, config: {actions: [accept, refine], requiredApprovals: 2}}]`)
	g.define("parent", `
nodes: [{id: call, type: core.subWorkflow, config: {workflowId: child}}, {id: pay, type: core.noop}]
edges: [call -> pay]`)
	parent := g.start("parent", `{}`)
	equal(t, g.answer(ada, g.childOf(parent), "gate", `{"action":"refine","refineFeedback":{"scope":"whole"}}`), nil)
	g.expect(parent, Failed, fault.ApprovalRejected)
	equal(t, g.nodesOf(parent, "node.started"), "call")
}

func TestInputCannotStandInForWhatAGateSets(t *testing.T) {
	g := newRig(t)
	g.define("flag", `
nodes: [{id: gate, type: core.approvalGate}, {id: mark, type: core.setVariable, config: {name: approved, value: true}}]
edges: [gate -> mark]`)
	_, err := g.Create(g.ctx, ada, CreateRequest{WorkflowID: "flag", Inputs: []byte(`{"approved":true}`)}, nil)
	refused(t, err, fault.Validation)
	g.expect(g.start("flag", `{"other":true}`), WaitingApproval)
}

func TestLoopbackKeepsHistoryAndStopsAtItsCap(t *testing.T) {
	g := newRig(t)
	g.define("draft", `
nodes:
  - {id: draft, type: core.identity}
  - {id: gate, type: core.approvalGate, config: {title: Go, actions: [accept, refine]}}
edges:
  - draft -> gate
  - {from: gate, to: draft, loopback: {on: refine, maxIterations: 1, historyInput: rounds, onExhausted: fail}}
`)
	const refine = `{"action":"refine","refineFeedback":{"scope":"whole","text":"shorter"}}`
	id := g.start("draft", `{}`)
	equal(t, g.answer(ada, id, "gate", refine), nil)
	contains(t, g.find(id, "node.completed")[2].Payload, `"rounds":[{"outputs":{"rounds":[]},"refineFeedback":{"scope":"whole","text":"shorter"},"round":1}]`)
	g = g.another()
	equal(t, g.answer(ada, id, "gate", refine), nil)
	g.expect(id, Failed, fault.LoopLimitExceeded)
	contains(t, g.find(id, "workflow.loopback-limit")[0].Payload, `"iterations":1,"limit":1`)
}
