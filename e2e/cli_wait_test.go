package e2e

import (
	"net/http"
	"syscall"
	"testing"
	"time"

	"github.com/wophost/wophost/internal/hosttest"
)

const startedRun = `(acme/\w+)\n`

// A gate whose rejection is handled, so that its run completes whatever the answer.
const lenientWorkflow = `
id: lenient
triggers: [{id: start, type: manual}]
nodes:
  - {id: gate, type: core.approvalGate, config: {title: Go on, artifactData: {n: 1}, actions: [accept, reject, edit-accept], timeout: 1h}}
  - {id: go, type: core.noop}
  - {id: tidy, type: core.noop}
edges:
  - gate -> go
  - {from: gate, to: tidy, triggerRule: any_failed}
`

func TestWaitExitsZeroOnlyOnApproval(t *testing.T) {
	server := hosttest.Start(t, hosttest.WithWorkflows(t, signOffWorkflow, lenientWorkflow,
		"{id: caller, nodes: [{id: call, type: core.subWorkflow, config: {workflowId: lenient}}]}",
		"{id: strict, triggers: [manual], nodes: [{id: gate, type: core.approvalGate, config: {timeout: 1h}}]}",
		"{id: plain-caller, nodes: [{id: call, type: core.subWorkflow, config: {workflowId: strict}}]}",
		"{id: forgiving, nodes: [{id: call, type: core.subWorkflow, config: {workflowId: strict}}, {id: tidy, type: core.noop}],"+
			" edges: [{from: call, to: tidy, triggerRule: any_failed}]}",
		"{id: doomed, nodes: [{id: boom, type: core.fail, config: {message: out of stock}}]}"))
	ana := server.As("acme", "ana")
	type answer func(term terminal, run hosttest.Run)
	decide := func(args ...string) answer {
		return func(term terminal, _ hosttest.Run) {
			term.ok(append([]string{"approvals", args[0], term.json("approvals", "list").Text("0.approvalId")}, args[1:]...)...)
		}
	}
	for _, c := range []struct {
		name, workflow string
		answer         answer
		code           int
		says           string
	}{
		{"Accepted", "sign-off", decide("accept"), 0, "run.completed"},
		{"Rejected", "sign-off", decide("reject", "-m", "not on a Friday"), 3, "rejected at gate: not on a Friday"},
		{"RejectionHandled", "lenient", decide("reject"), 3, "run.completed"},
		{"AcceptedInAChild", "caller", decide("accept"), 0, "run.completed"},
		{"RejectionHandledInAChild", "caller", decide("reject"), 3, "rejected at gate"},
		{"ChildsRejectionHandledByTheParent", "forgiving", decide("reject"), 3, "run.completed"},
		{"TimedOutInAChild", "plain-caller", func(terminal, hosttest.Run) { server.Clock.Advance(2 * time.Hour) }, 4, "nobody answered in time"},
		{"Edited", "lenient", func(_ terminal, run hosttest.Run) {
			run.Resolve("gate", hosttest.Object{"action": "edit-accept", "editedArtifactData": hosttest.Object{"n": 2}}).Want(http.StatusOK)
		}, 7, "only with an edit"},
		{"Cancelled", "sign-off", func(term terminal, run hosttest.Run) { term.ok("runs", "cancel", run.ID) }, 6, "cancelled"},
		{"GateTimedOut", "lenient", func(terminal, hosttest.Run) { server.Clock.Advance(2 * time.Hour) }, 4, "nobody answered in time"},
		{"Failed", "doomed", nil, 1, "out of stock"},
	} {
		t.Run(c.name, func(t *testing.T) {
			term, ana := terminalOf(t, ana), ana.In(t)
			waiting := term.start("runs", "create", c.workflow, "--wait")
			run := ana.Run(waiting.await(startedRun))
			if c.answer != nil {
				hosttest.Eventually(t, "the gate", func() bool { return ana.Get("/approvals").At("approvals.0") != nil })
				c.answer(term, run)
			}
			waiting.wantExit(c.code, c.says)
			term.start("runs", "watch", run.ID, "--require-approval").wantExit(c.code, c.says)
		})
	}
}

func TestWaitNeedsADecisionAtEveryGateThatWasReached(t *testing.T) {
	const (
		gate = "{id: gate, type: core.approvalGate, config: {timeout: 1h}}"
		boom = "{id: boom, type: core.fail, config: {message: out of stock}}"
	)
	// failsBeside fails once the node that it is given has begun.
	failsBeside := func(id, node string) string {
		return "{id: " + id + ", triggers: [manual], nodes: [{id: start, type: core.noop}, " + node +
			", {id: rest, type: core.delay, config: {ms: 50}}, " + boom + "], edges: [start -> gate, start -> rest, rest -> boom]}"
	}
	absorbing := func(child string) string {
		return "{id: absorbs-" + child + ", nodes: [{id: call, type: core.subWorkflow, config: {workflowId: " + child + ", onChildFailure: absorb, onChildRejection: absorb}}]}"
	}
	server := hosttest.Start(t, hosttest.WithWorkflows(t,
		"{id: asks, nodes: ["+gate+"]}", absorbing("asks"),
		"{id: gateless, nodes: ["+boom+"]}", absorbing("gateless"),
		failsBeside("open-gate", gate), absorbing("open-gate"),
		failsBeside("open-child", "{id: gate, type: core.subWorkflow, config: {workflowId: asks}}"), absorbing("open-child"),
		failsBeside("orphan", "{id: gate, type: core.subWorkflow, config: {workflowId: asks, propagateCancellation: false}}"), absorbing("orphan"),
		"{id: mistyped, nodes: [{id: call, type: core.subWorkflow, inputs: {title: Go, timeout: soon}, config: {workflowId: approval, onChildFailure: absorb}}]}"))
	ana := server.As("acme", "ana")

	t.Run("NoGateIsNoApproval", func(t *testing.T) {
		terminalOf(t, ana).start("runs", "create", "absorbs-gateless", "--require-approval").wantExit(1, "nothing in it was approved")
	})
	t.Run("CancelledChild", func(t *testing.T) {
		term, ana := terminalOf(t, ana), ana.In(t)
		waiting := term.start("runs", "create", "absorbs-asks", "--wait")
		hosttest.Eventually(t, "the gate", func() bool { return ana.Get("/approvals").At("approvals.0") != nil })
		term.ok("runs", "cancel", ana.Get("/approvals").Text("approvals.0.runId"))
		waiting.wantExit(6, "run.completed")
	})
	const undecided = "went on without a decision at gate"
	for _, c := range []struct {
		workflow string
		code     int
		says     string
	}{
		{"absorbs-gateless", 0, "run.completed"},
		{"absorbs-open-gate", 1, undecided},
		{"absorbs-open-child", 1, undecided},
		{"absorbs-orphan", 1, undecided},
		{"mistyped", 1, "the run failed at call"},
		{"open-gate", 1, "the run failed at boom"},
		{"open-child", 1, "the run failed at boom"},
	} {
		t.Run(c.workflow, func(t *testing.T) {
			terminalOf(t, ana).start("runs", "create", c.workflow, "--wait").wantExit(c.code, c.says)
		})
	}
}

func TestWaitInACIJob(t *testing.T) {
	server := hosttest.Start(t, hosttest.WithWorkflows(t, signOffWorkflow))
	ana := server.As("acme", "ana")
	create := func(t *testing.T, flags ...string) *job {
		return terminalOf(t, ana).start(append([]string{"runs", "create", "sign-off", "--wait"}, flags...)...)
	}

	t.Run("RetriedJobJoinsTheRunAndSurvivesARestart", func(t *testing.T) {
		first := create(t, "--key", "42")
		id := first.await(startedRun)
		if err := first.Process.Kill(); err != nil {
			t.Fatal(err)
		}
		second := create(t, "--key", "42", "--json")
		second.await("interrupt.requested")
		server.Stop()
		second.await("trying again")
		server.Restart()
		ana.In(t).Run(id).Resolve("gate", hosttest.Object{"action": "accept"}).Want(http.StatusOK)
		if end := hosttest.JSON(second.wantExit(0).stdout.String()); end.Text("runId") != id || end.Text("outcome") != "completed" {
			t.Errorf("the first job started %s, and the second ended with %s", id, end)
		}
		create(t, "--key", "42", "-i", "other=input").wantExit(1, "--key")
	})
	t.Run("TheAPIKeyIsNotTheRequestsName", func(t *testing.T) {
		term := terminalOf(t, ana)
		if first, second := term.ok("runs", "create", "sign-off"), term.ok("runs", "create", "sign-off"); first == second {
			t.Errorf("two commands both gave %s", first)
		}
	})
	t.Run("TimeoutCancelsAndTheRetryAsksAfresh", func(t *testing.T) {
		waiting := create(t, "--key", "43", "--timeout", "2s", "--cancel-on-exit").wantExit(4, "--timeout 2s")
		ana.In(t).Run(waiting.await(startedRun)).Await("cancelled")
		retried := create(t, "--key", "43", "--require-approval", "--cancel-on-exit")
		id := retried.await(startedRun)
		ana.In(t).Run(id).Resolve("gate", hosttest.Object{"action": "accept"}).Want(http.StatusOK)
		retried.wantExit(0)
		if again := create(t, "--key", "43", "--require-approval").wantExit(0).await(startedRun); again != id {
			t.Errorf("a third try got %s, not the approved %s", again, id)
		}
	})
	t.Run("SignalCancels", func(t *testing.T) {
		waiting := create(t, "--cancel-on-exit")
		run := ana.In(t).Run(waiting.await(startedRun))
		if err := waiting.Process.Signal(syscall.SIGTERM); err != nil {
			t.Fatal(err)
		}
		waiting.wantExit(130)
		run.Await("cancelled")
	})
	t.Run("Unreachable", func(t *testing.T) {
		server.Stop()
		create(t, "--reconnect-for", "100ms").wantExit(5, "cannot reach", "WOPHOST_URL")
		create(t, "--timeout", "1s").wantExit(5)
		terminalOf(t, ana).start("runs", "list").wantExit(5)
	})
}
