package runs

import (
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/must"
	"github.com/wophost/wophost/internal/runs/journal"
)

const oneDelay = `
nodes: [{id: wait, type: core.delay, config: {ms: 600000}}, {id: after, type: core.noop}]
edges: [wait -> after]
`

func (g *rig) childOf(parent ids.Bound) ids.Bound {
	var dispatched journal.NodeDispatched
	equal(g.t, json.Unmarshal(g.await(parent, "node.dispatched").Payload, &dispatched), nil)
	return dispatched.ChildRunID
}

func TestPauseDrainsOrCuts(t *testing.T) {
	for policy, wantStarts := range map[DrainPolicy]string{DrainCurrentNode: "wait after", Immediate: "wait wait after"} {
		g := newRig(t)
		g.define("slow", oneDelay)
		id := g.start("slow", `{}`)
		must.Get(g.Pause(g.ctx, ada, id, ControlRequest{DrainPolicy: policy}, nil))
		_, err := g.Pause(g.ctx, ada, id, ControlRequest{}, nil)
		refused(t, err, fault.RunStateConflict)
		g.pass(time.Hour)
		g.expect(id, Paused)
		equal(t, len(g.find(id, "node.completed")) == 1, policy == DrainCurrentNode)
		g = g.another()
		must.Get(g.Resume(g.ctx, ada, id, ControlRequest{}, nil))
		g.pass(time.Hour)
		g.expect(id, Completed)
		equal(t, g.nodesOf(id, "node.started"), wantStarts)
	}
}

func TestParentAndChildEndTogether(t *testing.T) {
	g := newRig(t)
	g.define("child", oneGate)
	g.define("parent", `nodes: [{id: call, type: core.subWorkflow, config: {workflowId: child}}]`)

	parent := g.start("parent", `{}`)
	child := g.childOf(parent)
	g = g.another()
	must.Get(g.Cancel(g.ctx, ada, parent, ControlRequest{}, nil))
	contains(t, g.find(child, "run.cancelled")[0].Payload, `"reason":"parent-cancelled"`)
	refused(t, g.answer(ada, child, "gate", `{"action":"accept"}`), fault.InterruptAlreadyResolved)

	parent = g.start("parent", `{}`)
	child = g.childOf(parent)
	g = g.another()
	g.decide(child, "gate", "reject")
	g.expect(parent, Failed, fault.ApprovalRejected)
}

func TestBulkCancelAnswersForEachID(t *testing.T) {
	g := newRig(t)
	g.define("slow", oneDelay)
	live, ended := g.start("slow", `{}`), g.start("slow", `{}`)
	must.Get(g.Cancel(g.ctx, ada, ended, ControlRequest{}, nil))
	results := must.Get(g.BulkCancel(g.ctx, ada, BulkCancelRequest{RunIDs: []string{
		live.String(), ended.String(), "other/" + live.Opaque, "acme/0123456789abcdef", "nonsense",
	}}, nil)).Results
	equal(t, results[0].OK, true)
	for i, code := range []fault.Code{fault.RunTerminal, fault.TenantMismatch, fault.NotFound, fault.Validation} {
		refused(t, results[i+1].Error, code)
	}
}

func TestDedupRefusesOnlyWhileTheScopeIsActive(t *testing.T) {
	g := newRig(t)
	g.define("slow", oneDelay)
	for _, firstEnforces := range []bool{false, true} {
		request := CreateRequest{WorkflowID: "slow", ScopeID: "order 7", Dedup: firstEnforces}
		first := must.Get(g.Create(g.ctx, ada, request, nil))
		request.Dedup = true
		_, err := g.Create(g.ctx, ada, request, nil)
		refused(t, err, fault.RunAlreadyActive)
		must.Get(g.Cancel(g.ctx, ada, first.RunID, ControlRequest{}, nil))
	}
	equal(t, len(must.Get(g.Summaries(g.ctx, "acme", Filter{})).Runs), 2)
}
