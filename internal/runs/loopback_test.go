package runs

import (
	"testing"

	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/must"
)

func TestALoopbackCancelsALongListInSlicesButAtOnce(t *testing.T) {
	const items = sliceRuns + 4
	g := newRig(t)
	g.define("item", "variables: [{name: item, type: number}]\n"+oneGate)
	g.define("review", `
nodes:
  - {id: draft, type: core.noop}
  - {id: each, type: wophost.forEach, config: {items: "${lists.range(100)}", workflowId: item}}
  - {id: quick, type: core.noop}
  - {id: gate, type: core.approvalGate, config: {actions: [accept, reject, refine]}}
edges: [draft -> each, draft -> quick, {from: each, to: gate, triggerRule: any_success}, {from: quick, to: gate, triggerRule: any_success},
  {from: gate, to: draft, loopback: {on: refine, maxIterations: 2}}]`)
	root := g.start("review", `{}`)
	g.pass(0)
	const cancelled, waiting = `SELECT count(*) FROM runs WHERE status = 'cancelled'`, `SELECT count(*) FROM runs WHERE parent_id > 0 AND ended_at IS NULL`
	equal(t, g.count(waiting), items)

	equal(t, g.answer(ada, root, "gate", `{"action":"refine","refineFeedback":{"scope":"whole","text":"again"}}`), nil)
	equal(t, g.count(cancelled) < sliceRuns, true)
	g = g.another()
	unreached := must.Get(g.Summaries(g.ctx, "acme", Filter{WorkflowID: "item", Status: WaitingApproval})).Runs[0].RunID
	refused(t, g.answer(ada, unreached, "gate", `{"action":"accept"}`), fault.InterruptAlreadyResolved)
	g.pass(0)
	equal(t, g.count(cancelled), items)
	equal(t, g.count(waiting), items)
	equal(t, len(g.find(root, "node.resumed")), 1)
}
