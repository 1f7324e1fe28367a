package runs

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/must"
)

// access grants, does a step and revokes. Its revoke has the default retries.
func (s *flakyService) access(step, more string) string {
	revoke := fmt.Sprintf("  - {id: revoke, type: core.openwop.http.fetch, config: {method: POST, url: %q, body: {why: \"${run.outcome}${run.errorCode}\"}}}\n", s.URL+"/revoke")
	return "nodes:\n" + askNode + s.call("grant") + step + revoke + "edges: [ask -> grant -> use, grant -> revoke]\nfinally: [revoke]\n" + more
}

const holdNode = "  - {id: use, type: core.flow.wait, config: {duration: 4h}}\n"

// granted starts a run of access, and returns once its grant has completed.
func (g *rig) granted() ids.Bound {
	id := g.start("access", "{}")
	g.decide(id, "ask", "accept")
	g.awaitNode(id, "node.started", "use")
	return id
}

func (g *rig) awaitNode(id ids.Bound, kind, nodeID string) {
	g.t.Helper()
	follower := g.Follow(id)
	defer follower.Close()
	for after := int64(-1); !strings.Contains(g.nodesOf(id, kind), nodeID); {
		log := must.Get(follower.Next(g.ctx, after, patience))
		if len(log.Events) == 0 {
			g.t.Fatalf("no %s of %s in\n%s", kind, nodeID, g.dump(id))
		}
		after = log.LastSequence
	}
}

func TestCleanupRunsHoweverTheRunEnds(t *testing.T) {
	cancel := func(g *rig, id ids.Bound) {
		equal(t, must.Get(g.Cancel(g.ctx, ada, id, ControlRequest{}, nil)).Status, Cancelling)
	}
	for name, c := range map[string]struct {
		settings, last, why string
		end                 func(*rig, ids.Bound)
	}{
		"Completed": {"", "run.completed", "completed", func(g *rig, _ ids.Bound) { g.pass(5 * time.Hour) }},
		"TimedOut":  {"settings: {timeout: 600000}", "run.failed", "failedrun_timeout", func(g *rig, _ ids.Bound) { g.pass(time.Hour) }},
		"Cancelled": {"", "run.cancelled", "cancelled", cancel},
		"CancelledWhilePaused": {"", "run.cancelled", "cancelled", func(g *rig, id ids.Bound) {
			_, err := g.Pause(g.ctx, ada, id, ControlRequest{}, nil)
			refused(t, err, fault.Forbidden)
			must.Get(g.Pause(g.ctx, chief, id, ControlRequest{}, nil))
			cancel(g, id)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			g, s := newFlakyRig(t)
			g.define("access", s.access(holdNode, c.settings))
			id := g.granted()
			c.end(g, id)
			g.await(id, c.last)
			equal(t, s.did(), `/grant, /revoke {"why":"`+c.why+`"}`)
		})
	}
}

func TestCleanupRunsPastALimit(t *testing.T) {
	g, s := newFlakyRig(t)
	g.define("access", s.access(holdNode, ""))
	id := must.Get(g.Create(g.ctx, ada, CreateRequest{WorkflowID: "access", RunOptions: RunOptions{Configurable: []byte(`{"run":{"recursionLimit":2}}`)}}, nil)).RunID
	g.decide(id, "ask", "accept")
	g.await(id, "run.failed")
	equal(t, s.did(), `/grant, /revoke {"why":"failedrecursion_limit_exceeded"}`)
}

func TestCleanupUndoesOnlyWhatWasSentAndWaitsForItsAnswer(t *testing.T) {
	g, s := newFlakyRig(t)
	s.held = make(chan struct{})
	g.define("access", s.access(holdNode, ""))
	rejected, racing := g.start("access", "{}"), g.start("access", "{}")
	must.Get(g.Pause(g.ctx, ada, rejected, ControlRequest{}, nil))
	must.Get(g.Resume(g.ctx, ada, rejected, ControlRequest{}, nil))
	g.decide(rejected, "ask", "reject")
	g.expect(rejected, Failed, fault.ApprovalRejected)

	g.decide(racing, "ask", "accept")
	must.Get(g.Cancel(g.ctx, ada, racing, ControlRequest{}, nil))
	started := g.nodesOf(racing, "node.started")
	close(s.held)
	equal(t, started, "ask grant")
	g.await(racing, "run.cancelled")
	equal(t, s.did(), `/grant, /revoke {"why":"cancelled"}`)
}

func TestCleanupSkipsACallThatIsRefusedAfterACancelAndInItsReplay(t *testing.T) {
	g, s := newFlakyRig(t)
	s.held = make(chan struct{})
	s.set("/grant", 409)
	g.define("access", s.access(holdNode, ""))
	racing := g.start("access", "{}")
	g.decide(racing, "ask", "accept")
	must.Get(g.Cancel(g.ctx, ada, racing, ControlRequest{}, nil))
	close(s.held)
	g.await(racing, "run.cancelled")

	id := g.start("access", "{}")
	g.decide(id, "ask", "accept")
	g.await(id, "run.failed")
	equal(t, s.did(), "")
	replay := must.Get(g.fork(chief, id, Replay, 0))
	g.await(replay, "run.failed")
	equal(t, g.nodesOf(replay, "node.started"), "ask grant")
}

func TestCleanupOutlastsAnOutageAndIsRetriedAloneIfItFailsForGood(t *testing.T) {
	g, s := newFlakyRig(t)
	failures := make(chan struct{}, 1)
	g.options.OnCleanupFailure = func() { failures <- struct{}{} }
	g.define("access", s.access(holdNode, ""))
	id := g.granted()
	s.set("/revoke", http.StatusServiceUnavailable)
	g.pass(5 * time.Hour)
	g.await(id, "node.retried")

	g = g.another()
	equal(t, g.expect(id, Running).CleansUp, true)
	s.set("/revoke", http.StatusForbidden)
	g.pass(time.Hour)
	g.await(id, "run.failed")
	<-failures
	equal(t, g.expect(id, Failed).CleanupFailures[0].NodeID, "revoke")

	s.set("/revoke", 0)
	again := g.retried(ada, id, "")
	g.await(again, "run.completed")
	g.another().expect(again, Completed)
	equal(t, s.did(), `/grant, /revoke {"why":"completed"}`)
}

func TestARetryDoesNotGoOnFromWhatCleanupHasUndone(t *testing.T) {
	g, s := newFlakyRig(t)
	g.define("access", s.access(s.call("use"), ""))
	s.set("/use", http.StatusBadRequest)
	used := g.granted()
	g.await(used, "run.failed")
	g.refusesRetry(chief, used, "", "has undone grant")

	s.set("/use", 0)
	s.set("/grant", http.StatusGatewayTimeout)
	id := g.start("access", "{}")
	g.decide(id, "ask", "accept")
	g.await(id, "run.failed")
	s.set("/grant", 0)
	g.await(g.retried(ada, id, ""), "run.completed")
	equal(t, strings.HasSuffix(s.did(), `}, /grant, /use, /revoke {"why":"completed"}`), true)
	equal(t, s.keys["/grant"][1] != s.keys["/grant"][2], true)
}

func TestPausingAParentPausesItsChildren(t *testing.T) {
	g, s := newFlakyRig(t)
	g.define("access", s.access(holdNode, ""))
	g.define("middle", "nodes: [{id: call, type: core.subWorkflow, config: {workflowId: access}}]")
	g.define("outer", "nodes: [{id: call, type: core.subWorkflow, config: {workflowId: middle}}]")
	outer := g.start("outer", "{}")
	inner := g.childOf(g.childOf(outer))
	must.Get(g.Pause(g.ctx, ada, outer, ControlRequest{}, nil))
	g.decide(inner, "ask", "accept")
	g.another().expect(inner, Paused)
	equal(t, g.nodesOf(inner, "node.started"), "ask")
	_, err := g.Resume(g.ctx, ada, inner, ControlRequest{}, nil)
	refused(t, err, fault.RunStateConflict)

	must.Get(g.Resume(g.ctx, ada, outer, ControlRequest{}, nil))
	g.pass(0)
	g.awaitNode(inner, "node.started", "use")
	_, err = g.Pause(g.ctx, ada, outer, ControlRequest{}, nil)
	refused(t, err, fault.Forbidden)
	must.Get(g.Cancel(g.ctx, ada, outer, ControlRequest{}, nil))
	g.pass(0)
	g.await(inner, "run.cancelled")
	equal(t, s.did(), `/grant, /revoke {"why":"cancelled"}`)
}

func TestFinallyIsNoWayRoundAGateOrAnEdit(t *testing.T) {
	g, s := newFlakyRig(t)
	const editable = "variables: [{name: order, type: object}]\nnodes:\n  - {id: ask, type: core.approvalGate, config: {title: Pay, actions: [accept, reject, edit-accept], artifactData: {sum: \"${order.a + order.b}\"}}}\n"
	for saying, body := range map[string]string{
		"only from the call that it undoes": "nodes:\n" + askNode + s.call("pay") + "edges: [ask -> pay]\nfinally: [pay]",
		"cannot wait for an answer":         "nodes:\n" + askNode + s.call("pay") + "finally: [ask]",
		"is in finally, and runs":           "nodes:\n" + askNode + s.call("pay") + "finally: [pay]",
		"no edge leaves":                    "nodes:\n" + s.call("a") + s.call("pay") + "edges: [a -> pay]\nfinally: [a]",
		"keeps its old value":               editable + s.call("pay", `body: {a: "${order.a}", why: "${run.outcome}"}`) + "finally: [pay]",
		"only in a node that finally lists": "nodes:\n" + s.call("pay", `body: {a: "${run.outcome}"}`),
		"unknown node":                      "nodes:\n" + s.call("pay") + "finally: [revoke]",
	} {
		_, err := g.workflows.Put(g.ctx, ada, "bad", []byte("id: bad\n"+body), nil)
		if err == nil || !strings.Contains(fmt.Sprint(fault.From(err).Details.Problems), saying) {
			t.Errorf("got %v, want a refusal with %q", err, saying)
		}
	}
}

func TestACleanupWithNoEdgeIsTakenToUndoAnyCompletedCall(t *testing.T) {
	g, s := newFlakyRig(t)
	g.define("access", "nodes:\n"+s.call("grant")+s.call("use")+s.call("revoke")+"edges: [grant -> use]\nfinally: [revoke]")
	g.define("work", "nodes:\n"+s.call("grant")+s.call("use")+"edges: [grant -> use]")
	g.define("outer", "nodes:\n  - {id: call, type: core.subWorkflow, config: {workflowId: work}}\n"+s.call("revoke")+"finally: [revoke]")
	s.set("/use", http.StatusBadRequest)
	for workflowID, undone := range map[string]string{"access": "grant", "outer": "call"} {
		id := g.start(workflowID, "{}")
		g.await(id, "run.failed")
		g.refusesRetry(chief, id, "", "may have undone "+undone)
	}

	// The cleanup may as well have been a report, so a new key could pay twice.
	s.set("/use", 0)
	s.set("/grant", http.StatusGatewayTimeout)
	id := g.start("access", "{}")
	g.await(id, "run.failed")
	s.set("/grant", 0)
	g.await(g.retried(ada, id, ""), "run.completed")
	equal(t, s.keys["/grant"][2], s.keys["/grant"][3])
}

func TestCleanupThatIsRetriedHoldsUpOnlyWhatReadsIt(t *testing.T) {
	g, s := newFlakyRig(t)
	audit := fmt.Sprintf("  - {id: audit, type: core.openwop.http.fetch, config: {method: POST, url: %q}}\n", s.URL+"/audit")
	g.define("access", "nodes:\n"+s.call("grant")+holdNode+audit+s.call("file", `body: {was: "${nodes.audit.?status.orValue(0)}"}`)+s.call("revoke")+s.call("tell")+
		"edges: [grant -> use, grant -> revoke]\nfinally: [audit, file, revoke, tell]")
	s.set("/audit", http.StatusServiceUnavailable)
	id := g.start("access", "{}")
	g.awaitNode(id, "node.started", "use")
	g.pass(5 * time.Hour)
	g.awaitNode(id, "node.completed", "tell")
	equal(t, s.did(), "/grant, /revoke, /tell")
	equal(t, g.expect(id, Running).CleansUp, true)

	s.set("/audit", 0)
	g = g.another()
	g.pass(time.Hour)
	g.await(id, "run.completed")
	equal(t, s.did(), `/grant, /revoke, /tell, /audit, /file {"was":200}`)
}

func TestAccessInAChildEndsWhileItsParentWaits(t *testing.T) {
	g, s := newFlakyRig(t)
	g.define("access", "nodes:\n"+s.call("grant")+holdNode+s.call("revoke")+"edges: [grant -> use, grant -> revoke]\nfinally: [revoke]")
	g.define("outer", "nodes:\n"+askNode+`  - {id: call, type: core.subWorkflow, config: {workflowId: access}}
  - {id: closed, type: core.interrupt, config: {kind: external-event, data: {eventType: closed}}}
edges: [ask -> call, ask -> closed]`)
	outer := g.launch("outer", "{}")
	g.vote(ada, outer, "ask", accepted)
	inner := g.childOf(outer)
	g.awaitNode(inner, "node.started", "use")
	g.pass(5 * time.Hour)
	g.await(inner, "run.completed")
	equal(t, s.did(), "/grant, /revoke")
	g.expect(outer, "waiting-external")
}
