package runs

import (
	"strings"
	"testing"
	"time"

	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/must"
)

const (
	gateA     = "{id: a, type: core.approvalGate}, "
	gateB     = "{id: b, type: core.approvalGate, config: {timeout: 1h}}, "
	eitherWay = "{from: a, to: join, triggerRule: any_success}, {from: b, to: join, triggerRule: any_success}"
)

func joined(nodes, edges string) string {
	return "nodes: [" + nodes + "{id: join, type: core.noop}]\nedges: [" + edges + "]"
}

// replaysAlike replays the run from each of its events.
func (g *rig) replaysAlike(id ids.Bound) {
	g.t.Helper()
	for from := range int64(len(g.events(id))) {
		replay := g.replay(id, from)
		g.expect(replay, Completed)
		equal(g.t, g.nodesOf(replay, "replay.diverged"), "")
		equal(g.t, g.nodesOf(replay, "node.completed"), g.nodesOf(id, "node.completed"))
	}
}

func TestTheGateThatIsOutrunIsWithdrawn(t *testing.T) {
	for _, c := range []struct{ winner, loser string }{{"a", "b"}, {"b", "a"}} {
		g := newRig(t)
		g.define("either", joined(gateA+gateB+"{id: hold, type: core.delay, config: {ms: 7200000}}, ", eitherWay+", join -> hold"))
		id := g.launch("either", "{}")
		g.vote(bo, id, c.winner, accepted)
		equal(t, g.nodesOf(id, "node.cancelled"), c.loser)
		equal(t, g.count(`SELECT count(*) FROM interrupts WHERE outcome = 'cancelled'`), 1)
		refused(t, g.answer(bo, id, c.loser, rejected), fault.InterruptAlreadyResolved)
		equal(t, g.approval(id).Outcome, gate.Approved)
		g = g.another()
		g.pass(3 * time.Hour)
		g.expect(id, Completed)
		equal(t, g.approval(id).NodeID, c.winner)
	}
}

func TestAllThatOnlyLeadsToAWonJoinIsWithdrawn(t *testing.T) {
	const toJoin = "{from: a, to: join, triggerRule: any_success}, {from: c, to: join, triggerRule: any_success}, "
	const gateC, escalates = "{id: c, type: core.approvalGate}, ", `{from: b, to: c, triggerRule: any_failed, condition: outputs.outcome == "timed-out"}`
	for name, c := range map[string]struct {
		workflow string
		wait     time.Duration
	}{
		"two gates":      {workflow: joined(gateA+gateB, eitherWay)},
		"a chain":        {workflow: joined(gateA+gateB+gateC, toJoin+"b -> c")},
		"escalated":      {workflow: joined(gateA+gateB+gateC, toJoin+escalates), wait: time.Hour},
		"a question":     {workflow: joined(gateA+`{id: b, type: core.clarificationGate, config: {questions: [{id: q, question: "Why?"}]}}, `, eitherWay)},
		"asked again":    {workflow: joined(gateA+gateB+"{id: s, type: core.noop}, {id: fix, type: core.noop}, ", eitherWay+", s -> b, {from: b, to: fix, triggerRule: any_failed}, fix -> b")},
		"a child":        {workflow: joined(gateA+"{id: b, type: core.subWorkflow, config: {workflowId: ask}}, ", eitherWay)},
		"a step between": {workflow: joined(gateA+gateB+"{id: s, type: core.noop}, ", "a -> s, {from: s, to: join, triggerRule: any_success}, {from: b, to: join, triggerRule: any_success}")},
	} {
		t.Run(name, func(t *testing.T) {
			g := newRig(t)
			g.define("ask", oneGate)
			g.define("either", c.workflow)
			id := g.launch("either", "{}")
			g.pass(c.wait)
			g.vote(bo, id, "a", accepted)
			g.expect(id, Completed)
			equal(t, g.approval(id).Outcome, gate.Approved)
			equal(t, g.count(`SELECT count(*) FROM interrupts WHERE outcome = 'pending'`), 0)
			g.replaysAlike(id)
		})
	}
}

func TestAGateThatIsOutrunEarlyAsksNobody(t *testing.T) {
	g := newRig(t)
	g.define("either", joined(gateA+gateB+"{id: s, type: core.delay, config: {ms: 1000}}, ", eitherWay+", s -> b"))
	id := g.launch("either", "{}")
	g.vote(bo, id, "a", accepted)
	g.pass(time.Second)
	g.expect(id, Completed)
	equal(t, g.nodesOf(id, "node.suspended"), "a")
	equal(t, g.approval(id).Outcome, gate.Approved)
}

func TestAGateThatStillMattersStaysOpen(t *testing.T) {
	const other = "{id: other, type: core.noop}, "
	for name, workflow := range map[string]string{
		"another successor": joined(gateA+gateB+other, eitherWay+", b -> other"),
		"a report":          joined(gateA+gateB+other, eitherWay+", {from: b, to: other, triggerRule: all_complete}"),
		"no other grant":    joined(gateA+gateB+other, "a -> b, a -> other, {from: other, to: join, triggerRule: any_success}, {from: b, to: join, triggerRule: any_success}"),
		"a child that acts": joined(gateA+"{id: b, type: core.subWorkflow, withoutApproval: true, config: {workflowId: acts}}, ", eitherWay),
	} {
		t.Run(name, func(t *testing.T) {
			g, s := newFlakyRig(t)
			g.define("acts", "nodes:\n"+askNode+s.call("pay")+"edges: [ask -> pay]")
			g.define("either", workflow)
			id := g.launch("either", "{}")
			g.vote(bo, id, "a", accepted)
			equal(t, g.nodesOf(id, "node.cancelled"), "")
			equal(t, g.approval(id).Outcome, gate.Pending)
		})
	}
}

func TestEitherOfTwoGatesAcrossACall(t *testing.T) {
	g := newRig(t)
	g.define("either", joined(gateA+gateB, eitherWay))
	g.define("parent", joined("{id: a, type: core.subWorkflow, config: {workflowId: either}}, "+gateB, eitherWay))
	id := g.launch("parent", "{}")
	g.vote(bo, g.childOf(id), "a", accepted)
	g.expect(id, Completed)
	equal(t, g.approval(id).Outcome, gate.Approved)
	g.replaysAlike(id)
}

func TestEachPassOfACycleAsksBothGates(t *testing.T) {
	g := newRig(t)
	g.define("either", "variables: [{name: n, type: number, default: 0, input: false}]\n"+joined(
		gateA+gateB+`{id: s, type: core.noop}, {id: count, type: core.setVariable, config: {name: n, value: "${n + 1}"}}, `,
		eitherWay+", s -> count -> a, count -> b, {from: join, to: count, condition: n < 2}"))
	id := g.launch("either", "{}")
	g.vote(bo, id, "a", accepted)
	g.vote(bo, id, "b", accepted)
	g.expect(id, Completed)
	equal(t, g.nodesOf(id, "node.cancelled"), "b a")
	equal(t, g.approval(id).Outcome, gate.Approved)
	g.replaysAlike(id)

	branch := must.Get(g.fork(ada, id, Branch, g.find(id, "node.suspended")[1].Sequence+1))
	g.pass(0)
	g.vote(bo, branch, "b", accepted)
	equal(t, strings.Fields(g.nodesOf(branch, "node.cancelled"))[0], "a")
}
