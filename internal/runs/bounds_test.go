package runs

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/wophost/wophost/internal/fair"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/must"
	"github.com/wophost/wophost/internal/runs/effects"
	"github.com/wophost/wophost/internal/runs/machine"
)

// wide is a workflow of that many nodes side by side.
func wide(count int, node string) string {
	var body strings.Builder
	body.WriteString("nodes:\n")
	for i := range count {
		fmt.Fprintf(&body, "  - {id: n%d, %s}\n", i, node)
	}
	return body.String()
}

func calling(workflowID string) string {
	return "type: core.subWorkflow, config: {workflowId: " + workflowID + "}"
}

func TestALargeCancelStopsEverythingAtOnceAndSurvivesARestart(t *testing.T) {
	const width = 12
	g := newRig(t)
	g.define("leaf", oneGate)
	g.define("middle", wide(width, calling("leaf")))
	g.define("root", wide(width, calling("middle")))
	root := g.start("root", `{}`)
	g.pass(0)
	equal(t, must.Get(g.interrupts.Stats(g.ctx)).Open, width*width)

	equal(t, must.Get(g.Cancel(g.ctx, ada, root, ControlRequest{}, nil)).Status, Cancelling)
	equal(t, g.count(`SELECT count(*) FROM runs WHERE status = 'cancelled'`) < sliceRuns, true)
	equal(t, g.count(`SELECT wake_at FROM runs WHERE id = $1`, root.Key()), 1)
	g = g.another()
	unreached := must.Get(g.Summaries(g.ctx, "acme", Filter{Status: WaitingApproval})).Runs[0].RunID
	refused(t, g.answer(ada, unreached, "gate", `{"action":"accept"}`), fault.InterruptAlreadyResolved)
	g.pass(0)
	equal(t, g.count(`SELECT count(*) FROM runs WHERE status = 'cancelled'`), 1+width+width*width)
	equal(t, must.Get(g.interrupts.Stats(g.ctx)).Open, 0)
	// A linear cascade writes each run about once to start it and once to end it.
	equal(t, g.count(`SELECT count(*) FROM run_log`) < 4*width*width, true)
}

func TestAFamilysBudgetHoldsAcrossCommitsAndHosts(t *testing.T) {
	g := newRig(t)
	g.define("leaf", oneGate)
	g.define("middle", `
nodes: [{id: gate, type: core.approvalGate}, {id: call, `+calling("leaf")+`}]
edges: [gate -> call]`)
	g.define("root", wide(2, calling("middle")))
	root := g.start("root", `{}`)
	g.pass(0)
	equal(t, g.count(`SELECT 100 * children + executions FROM run_families`), 204)
	equal(t, g.db.Exec(g.ctx, `UPDATE run_families SET children = $1`, machine.MaxFamilyRuns-2), nil)
	for _, middle := range must.Get(g.Summaries(g.ctx, "acme", Filter{WorkflowID: "middle"})).Runs {
		g.expect(root, Running)
		g = g.another()
		g.decide(middle.RunID, "gate", "accept")
		g.pass(0)
	}
	g.expect(root, Failed, fault.RecursionLimitExceeded)
	equal(t, g.count(`SELECT count(*) FROM runs WHERE ended_at IS NOT NULL`), 4)
}

func TestTimersServeTenantsInTurn(t *testing.T) {
	g := newRig(t)
	g.define("slow", oneDelay)
	neighbour := ada
	neighbour.Tenant = "globex"
	must.Get(g.workflows.Put(g.ctx, neighbour, "slow", []byte("id: slow\nversion: 1\n"+oneDelay), nil))
	g.define("many", wide(200, calling("slow")))
	g.start("many", `{}`)
	g.pass(0)
	g.clock.Advance(time.Second)
	last := must.Get(g.Create(g.ctx, neighbour, CreateRequest{WorkflowID: "slow"}, nil)).RunID

	g = g.another()
	g.clock.Advance(time.Hour)
	must.Get(g.timers.Pass(g.ctx))
	g.timers.Wait()
	equal(t, len(g.find(last, "node.completed")) > 0, true)
	equal(t, g.count(`SELECT count(*) FROM runs WHERE tenant = 'acme' AND ended_at IS NOT NULL`) <= tenantWakers, true)
}

func TestAFamilyWakesInSharedCommitsOnOneWorker(t *testing.T) {
	var w waking
	young, old := ids.New("acme", 2), ids.New("acme", 1)
	equal(t, w.add(1, young), true)
	equal(t, w.add(1, old, young), false)
	equal(t, fmt.Sprint(w.take(1, 9)), fmt.Sprint([]ids.Bound{old, young}))
	equal(t, w.add(1), false)
	w.add(1, young)
	w.drop(1, young)
	equal(t, len(w.take(1, 9)), 0)
	equal(t, w.add(1, old), true)

	g := newRig(t)
	g.define("slow", oneDelay)
	g.define("many", wide(20, calling("slow")))
	root := g.start("many", `{}`)
	g.pass(0)
	var children []ids.Bound
	for _, child := range must.Get(g.Summaries(g.ctx, "acme", Filter{WorkflowID: "slow"})).Runs {
		children = append(children, child.RunID)
	}
	g.clock.Advance(time.Hour)
	for len(children) > 0 {
		children, _ = g.wake(g.ctx, children, false)
	}
	g.pass(0)
	g.expect(root, Completed)
	equal(t, g.count(`SELECT version FROM runs WHERE id = $1`, root.Key()) < 20, true)
}

func TestCallsThatWaitForASlotWriteNothing(t *testing.T) {
	g := newRig(t)
	g.define("call", wide(3, "type: core.conformance.side-effect"))
	var slots []*effects.Slot
	for range effects.TenantSlots {
		slots = append(slots, g.effects.TrySlot("acme", 0))
	}
	id := g.start("call", `{}`)
	g.pass(0)
	const written = `SELECT (SELECT sum(due_at + holder) FROM run_calls) + version + wake_at FROM runs`
	before := g.count(written)
	for range 3 {
		g.pass(time.Minute)
	}
	equal(t, g.count(written), before)
	g.serve()
	for _, slot := range slots {
		g.effects.GiveBack(slot)
	}
	g.await(id, "run.completed")
	equal(t, g.ledgerStates(id), "completed completed completed")
	equal(t, g.count(`SELECT count(*) FROM run_calls`), 0)
}

func TestAHeavyTenantLeavesItsStepsForItsTurn(t *testing.T) {
	g := newRig(t)
	g.define("quick", chain(2))
	const everyProcessor = 1 << 20
	equal(t, g.processors.pool.TryAcquire("acme", everyProcessor), true)
	start := func() ids.Bound {
		g.processors.meter.Charge("acme", fair.Cost{Wall: time.Hour, Processor: time.Hour})
		return g.start("quick", `{}`)
	}
	later, cancelled := start(), start()
	equal(t, g.nodesOf(later, "node.started"), "")
	equal(t, must.Get(g.Cancel(g.ctx, ada, cancelled, ControlRequest{}, nil)).Status, Cancelled)
	g.processors.pool.Release("acme", everyProcessor)
	g.pass(0)
	g.expect(later, Completed)
}

func TestALargeForkIsCopiedInSlicesAndLeavesNothingIfRefused(t *testing.T) {
	g := newRig(t)
	g.define("large", "variables: [{name: text, type: string}]\n"+wide(12, `type: core.identity, inputs: {text: "${text}"}`))
	source := g.start("large", `{"text":"`+strings.Repeat("x", 200<<10)+`"}`)
	g.pass(0)
	last := g.expect(source, Completed).LastSequence
	rows := g.count(`SELECT count(*) FROM run_log`)
	_, err := g.fork(ada, source, Replay, last+1)
	refused(t, err, fault.ForkPointInvalid)
	equal(t, g.count(`SELECT count(*) FROM run_log`), rows)

	fork := must.Get(g.fork(ada, source, Replay, last))
	equal(t, g.count(`SELECT max(length(records)) FROM run_log`) < 2*sliceBytes, true)
	equal(t, g.count(`SELECT count(*) FROM run_drafts`), 0)
	g = g.another()
	g.expect(fork, Completed)
	equal(t, must.Get(g.Diff(g.ctx, source, fork)).DivergedAtSeq, nil)
}

func TestATagAndASecondFilterFindMatchesFarApart(t *testing.T) {
	g := newRig(t)
	g.define("a", chain(2))
	g.define("b", chain(2))
	var want []ids.Bound
	for i := range 60 {
		// Each filter matches most of one half and little of the other, so both sides take the lead.
		request := CreateRequest{WorkflowID: map[bool]string{true: "a", false: "b"}[i < 30 || i%9 == 0]}
		if i >= 30 || i%11 == 0 {
			request.Tags = []string{"common"}
		}
		if id := must.Get(g.Create(g.ctx, ada, request, nil)).RunID; request.WorkflowID == "a" && request.Tags != nil {
			want = append([]ids.Bound{id}, want...)
		}
	}
	g.pass(0)
	for _, status := range []Status{"", Completed} {
		equal(t, fmt.Sprint(g.listAll(Filter{Tag: "common", WorkflowID: "a", Status: status, Limit: 1})), fmt.Sprint(want))
	}
	equal(t, len(g.listAll(Filter{Tag: "common", Status: Failed})), 0)
}
