package runs

import (
	"strings"
	"testing"
	"time"

	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/gate"
)

const (
	noteNode   = "{id: note, type: core.noop}, "
	noteOfBoth = ", {from: a, to: note, triggerRule: any_failed}, {from: b, to: note, triggerRule: any_failed}"
)

// paying ends a workflow of gates in a payment after their join.
func (s *flakyService) paying(nodes, edges string) string {
	return joined(nodes+strings.TrimSpace(strings.TrimPrefix(s.call("pay"), "  - "))+", ", edges+", join -> pay")
}

func TestAReportedRefusalStillStopsEitherGate(t *testing.T) {
	for name, c := range map[string]struct{ nodes, edges string }{
		"one note":         {gateA + gateB + noteNode, eitherWay + ", {from: b, to: note, triggerRule: any_failed}"},
		"a note of both":   {gateA + gateB + noteNode, eitherWay + noteOfBoth},
		"for a rejection":  {gateA + gateB + noteNode, eitherWay + `, {from: b, to: note, triggerRule: any_failed, condition: outputs.outcome == "rejected"}`},
		"a further gate":   {gateA + gateB + noteNode + "{id: c, type: core.approvalGate}, ", "b -> c, " + strings.Replace(eitherWay, "from: b", "from: c", 1) + noteOfBoth},
		"an unused detour": {gateA + gateB + noteNode + "{id: c, type: core.approvalGate}, ", eitherWay + `, {from: c, to: join, triggerRule: any_success}, {from: b, to: c, triggerRule: any_failed, condition: outputs.outcome == "timed-out"}, {from: b, to: note, triggerRule: any_failed, condition: outputs.outcome == "rejected"}`},
	} {
		t.Run(name, func(t *testing.T) {
			g, s := newFlakyRig(t)
			g.define("either", s.paying(c.nodes, c.edges))
			id := g.launch("either", "{}")
			g.vote(bo, id, "b", rejected)
			refused(t, g.answer(bo, id, "a", accepted), fault.InterruptAlreadyResolved)
			g.expect(id, Completed)
			equal(t, g.nodesOf(id, "node.completed"), "note")
			equal(t, g.nodesOf(id, "node.cancelled"), "a")
			equal(t, g.approval(id).Outcome, gate.Rejected)
			g.replaysAlike(id)
		})
	}
}

func TestAReportedTimeoutOrAChildsRefusalStopsEitherGate(t *testing.T) {
	g, s := newFlakyRig(t)
	g.define("ask", oneGate)
	g.define("lapses", s.paying(gateA+gateB+noteNode, eitherWay+noteOfBoth))
	g.define("calls", s.paying(gateA+"{id: b, type: core.subWorkflow, config: {workflowId: ask}}, "+noteNode, eitherWay+noteOfBoth))
	lapses, calls := g.launch("lapses", "{}"), g.launch("calls", "{}")
	child := g.childOf(calls)
	g.vote(bo, child, g.nodesOf(child, "node.suspended"), rejected)
	g.pass(time.Hour)
	g.expect(lapses, Completed)
	g.expect(calls, Completed)
	equal(t, g.nodesOf(lapses, "node.completed")+" "+g.nodesOf(calls, "node.completed"), "note note")
}

func TestANoteKeepsNoGateOpenAfterAGrant(t *testing.T) {
	g, s := newFlakyRig(t)
	g.define("either", s.paying(gateA+gateB+noteNode, eitherWay+noteOfBoth))
	id := g.launch("either", "{}")
	g.vote(bo, id, "a", accepted)
	g.await(id, "run.completed")
	equal(t, g.nodesOf(id, "node.cancelled"), "b")
	equal(t, s.did(), "/pay")
	equal(t, g.approval(id).Outcome, gate.Approved)
	g.replaysAlike(id)
}

func TestAGateThatStaysOpenVetoesWhatHasNotStarted(t *testing.T) {
	for _, isGrantFirst := range []bool{true, false} {
		g, s := newFlakyRig(t)
		nodes := gateA + gateB + noteNode + "{id: x, type: core.noop}, {id: y, type: core.noop}, {id: hold, type: core.delay, config: {ms: 1000}}, "
		g.define("either", strings.Replace(s.paying(nodes, eitherWay+noteOfBoth+", a -> x, b -> y"), "join -> pay", "join -> hold -> pay", 1))
		id := g.launch("either", "{}")
		if isGrantFirst {
			g.vote(bo, id, "a", accepted)
		}
		if g.vote(bo, id, "b", rejected); !isGrantFirst {
			g.vote(bo, id, "a", accepted)
		}
		g.pass(time.Second)
		g.expect(id, Completed)
		equal(t, strings.Contains(g.nodesOf(id, "node.started"), "pay"), false)
	}
}

func TestARefusalThatIsNoVeto(t *testing.T) {
	const gateC = "{id: c, type: core.approvalGate}, "
	for name, c := range map[string]struct{ nodes, edges, waiver string }{
		"any yes wins": {gateA + gateB + noteNode, eitherWay + noteOfBoth, "withoutApproval: [b], "},
		"an appeal":    {gateA + gateB + gateC, eitherWay + `, {from: c, to: join, triggerRule: any_success}, {from: b, to: c, triggerRule: any_failed, condition: outputs.outcome == "rejected"}`, ""},
		"asked again":  {gateA + gateB + noteNode + "{id: s, type: core.noop}, ", eitherWay + ", s -> b, {from: b, to: note, triggerRule: any_failed}, note -> b", ""},
	} {
		t.Run(name, func(t *testing.T) {
			g, s := newFlakyRig(t)
			g.define("either", strings.Replace(s.paying(c.nodes, c.edges), "id: pay, ", "id: pay, "+c.waiver, 1))
			id := g.launch("either", "{}")
			g.vote(bo, id, "b", rejected)
			g.vote(bo, id, "a", accepted)
			g.await(id, "run.completed")
			equal(t, s.did(), "/pay")
		})
	}
}

func TestAVetoLastsForOnePass(t *testing.T) {
	g, s := newFlakyRig(t)
	g.define("either", s.paying(gateA+gateB+noteNode+"{id: s, type: core.noop}, {id: draft, type: core.noop}, ",
		eitherWay+noteOfBoth+", s -> draft -> a, draft -> b, note -> draft"))
	id := g.launch("either", "{}")
	g.vote(bo, id, "b", rejected)
	equal(t, g.nodesOf(id, "node.cancelled"), "a")
	g.vote(bo, id, "a", accepted)
	g.await(id, "run.completed")
	equal(t, s.did(), "/pay")
}
