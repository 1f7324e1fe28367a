package e2e

import (
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/wophost/wophost/internal/host"
	"github.com/wophost/wophost/internal/hosttest"
	"github.com/wophost/wophost/internal/repotest"
)

const fixturePrefix = "conformance-"

// fixtureTrial is one of OpenWOP's fixture workflows on a running host.
type fixtureTrial struct {
	*testing.T
	id     string
	server *hosttest.Server
	client *hosttest.Client
}

func (f fixtureTrial) start(inputs hosttest.Object) hosttest.Run {
	return startWith(f.client, f.id, inputs)
}

func (f fixtureTrial) limited(limit string, value int) hosttest.Run {
	return f.client.CreateRun(hosttest.Object{"workflowId": f.id, "configurable": hosttest.Object{"version": 1, "run": hosttest.Object{limit: value}}})
}

func (f fixtureTrial) waiting() hosttest.Run {
	run := f.start(nil)
	run.Await("waiting-approval")
	return run
}

func (f fixtureTrial) decide(resumeValue hosttest.Object, status string) hosttest.Run {
	run := f.waiting()
	run.Resolve("gate", resumeValue).Want(http.StatusOK)
	run.Await(status)
	return run
}

func (f fixtureTrial) payload(run hosttest.Run, eventType string, pairs ...string) {
	f.Helper()
	wantFields(f.T, lastPayload(f.T, run, eventType), pairs...)
}

func (f fixtureTrial) child(parent hosttest.Run) hosttest.Run {
	return f.client.Run(lastPayload(f.T, parent, "node.dispatched").Text("childRunId"))
}

func (f fixtureTrial) cancel(run hosttest.Run) {
	f.client.Post(run.Path+"/cancel", nil).Want(http.StatusOK)
	run.Await("cancelled")
}

func completes(nodeIDs string) func(fixtureTrial) {
	return func(f fixtureTrial) {
		run := f.start(nil)
		run.Await("completed")
		wantNodes(f.T, run, "node.completed", nodeIDs)
	}
}

func timesOutRejected(f fixtureTrial) {
	run := f.start(nil)
	wantFields(f.T, run.Await("failed"), "error.code", "approval_rejected")
	f.payload(run, "interrupt.requested", "timeoutMs", "1500", "data.onTimeout", "")
	f.payload(run, "interrupt.resolved", "action", "timeout", "decision", "rejected", "reason", "timeout")
}

var fixtureChecks = map[string]func(fixtureTrial){
	"noop":                            completes("noop"),
	"multi-node":                      completes("a b c"),
	"subworkflow-child":               completes("child-n1 child-n2"),
	"subworkflow-input-mapping-child": completes("noop"),
	"approval-timeout":                timesOutRejected,
	"approval-timeout-approve":        timesOutRejected,
	"identity": func(f fixtureTrial) {
		const payload = `{"id":9007199254740993,"text":"${x}"}`
		run := f.client.CreateRun(`{"workflowId":"` + f.id + `","inputs":{"payload":` + payload + `}}`)
		wantFields(f.T, run.Await("completed"), "variables.payload", payload)
		f.payload(run, "node.completed", "outputs", `{"payload":`+payload+`}`)
	},
	"delay": func(f fixtureTrial) {
		run := f.start(hosttest.Object{"delayMs": 30_000})
		run.Await("running")
		f.server.Clock.Advance(30 * time.Second)
		run.Await("completed")
		f.payload(run, "node.completed", "outputs.sleptMs", "30000")
	},
	"failure": func(f fixtureTrial) {
		run := f.start(nil)
		if failure := run.Await("failed").At("error"); failure.Text("code") == "" || failure.Text("message") == "" {
			f.Errorf("the error is %s", failure)
		}
		wantNodes(f.T, run, "node.failed", "fail")
		f.payload(run, "run.failed", "failedNodeId", "fail")
	},
	"cancellable": func(f fixtureTrial) {
		run := f.start(nil)
		f.cancel(run)
		wantNodes(f.T, run, "node.cancelled", "wait")
	},
	"idempotent": func(f fixtureTrial) {
		create := func(nonce string) hosttest.Response {
			return f.client.Post("/runs", hosttest.Object{"workflowId": f.id, "inputs": hosttest.Object{"nonce": nonce}}, "Idempotency-Key", "one-key-for-three-requests")
		}
		first := create("a").Want(http.StatusCreated)
		wantFields(f.T, create("a").Want(http.StatusCreated), "runId", first.Text("runId"))
		create("b").WantError(http.StatusConflict, "idempotency_key_mismatch")
	},
	"approval": func(f fixtureTrial) {
		f.decide(acceptAction, "completed")
		f.payload(f.decide(rejectAction, "failed"), "run.failed", "error.code", "approval_rejected", "failedNodeId", "gate")
		f.waiting().Resolve("gate", refineAction("not offered")).WantError(http.StatusBadRequest, "validation_error")
	},
	"approval-refine": func(f fixtureTrial) {
		f.payload(f.decide(refineAction("shorter"), "completed"), "interrupt.resolved", "action", "refine", "refineFeedback.text", "shorter")
		f.waiting().Resolve("gate", hosttest.Object{"action": "refine"}).WantError(http.StatusBadRequest, "validation_error")
	},
	"approval-edit-accept": func(f fixtureTrial) {
		edited := f.decide(hosttest.Object{"action": "edit-accept", "editedArtifactData": hosttest.Object{"n": 2}}, "completed")
		f.payload(edited, "interrupt.resolved", "action", "edit-accept", "editedArtifactData.n", "2")
		f.waiting().Resolve("gate", hosttest.Object{"action": "edit-accept"}).WantError(http.StatusBadRequest, "validation_error")
	},
	"approval-reject-routed": func(f fixtureTrial) {
		wantNodes(f.T, f.decide(rejectAction, "completed"), "node.started", "gate on-reject")
		wantNodes(f.T, f.decide(acceptAction, "completed"), "node.started", "gate on-accept")
	},
	"approval-reject-loopback": func(f fixtureTrial) {
		run := f.start(nil)
		first := awaitRequest(f.T, run, 1).Text("key")
		run.Resolve("gate", rejectAction).Want(http.StatusOK)
		if awaitRequest(f.T, run, 2).Text("key") == first {
			f.Error("the second request has the first one's key")
		}
		run.Resolve("gate", acceptAction).Want(http.StatusOK)
		run.Await("completed")
		wantNodes(f.T, run, "node.started", "start gate revise gate")
	},
	"clarification": func(f fixtureTrial) {
		run := f.start(nil)
		run.Await("waiting-input")
		run.Resolve("ask", hosttest.Object{"answers": []hosttest.Object{{"id": "q1", "answer": "blue"}}}).Want(http.StatusOK)
		run.Await("completed")
		f.payload(run, "node.completed", "outputs.resumeValue.answers.0.answer", "blue")
	},
	"interrupt-quorum": func(f fixtureTrial) {
		granted, refused := f.waiting(), f.waiting()
		for i, name := range []string{"bob", "cy", "dee"} {
			granted.Await("waiting-approval")
			voter := f.server.As("acme", name)
			voter.Run(granted.ID).Resolve("gate", acceptAction).Want(http.StatusOK)
			if i < 2 {
				refused.Await("waiting-approval")
				voter.Run(refused.ID).Resolve("gate", rejectAction).Want(http.StatusOK)
			}
		}
		granted.Await("completed")
		wantFields(f.T, refused.Await("failed"), "error.code", "approval_rejected")
	},
	"interrupt-external-event": func(f fixtureTrial) {
		answered, ignored := f.start(nil), f.start(nil)
		answered.Await("waiting-external")
		f.payload(answered, "interrupt.requested", "kind", "external-event", "data.correlation.orderId", "fixture-order-1")
		answered.Resolve("wait-for-external", hosttest.Object{"status": "completed"}).Want(http.StatusOK)
		answered.Await("completed")
		f.server.Clock.Advance(time.Minute)
		ignored.Await("failed")
	},
	"interrupt-auth-required": func(f fixtureTrial) {
		callbacks := hosttest.NewReceiver(f)
		run := f.client.CreateRun(hosttest.Object{"workflowId": f.id, "callbackUrl": callbacks.URL})
		f.server.With("").Post("/interrupts/"+callbacks.Next().Text("token"), hosttest.Object{"resumeValue": acceptAction}).WantError(http.StatusForbidden, "forbidden")
		run.Resolve("gate", acceptAction).Want(http.StatusOK)
		run.Await("completed")
	},
	"interrupt-parent-child-cancel-child": func(f fixtureTrial) {
		run := f.waiting()
		run.Resolve("child-gate", acceptAction).Want(http.StatusOK)
		run.Await("completed")
	},
	"interrupt-parent-child-cancel": func(f fixtureTrial) {
		parent := f.start(nil)
		hosttest.Eventually(f, "the child", func() bool { return nodesWith(parent, "node.dispatched") != "" })
		child := f.child(parent)
		child.Await("waiting-approval")
		f.cancel(parent)
		child.Await("cancelled")
		f.payload(child, "run.cancelled", "reason", "parent-cancelled", "parentRunId", parent.ID)
		child.Resolve("child-gate", acceptAction).WantError(http.StatusConflict, "interrupt_already_resolved")
	},
	"cap-breach": func(f fixtureTrial) {
		run := f.limited("recursionLimit", 3)
		wantFields(f.T, run.Await("failed"), "error.code", "recursion_limit_exceeded")
		f.payload(run, "cap.breached", "kind", "node-executions", "limit", "3", "observed", "4")
		wantNodes(f.T, run, "node.completed", "n1 n2 n3")
	},
	"run-duration-breach": func(f fixtureTrial) {
		run := f.limited("runTimeoutMs", 1000)
		wantFields(f.T, run.Await("failed"), "error.code", "run_timeout")
		f.payload(run, "cap.breached", "kind", "run-duration", "limit", "1000")
	},
	"subworkflow-parent": func(f fixtureTrial) {
		run := f.start(nil)
		wantFields(f.T, run.Await("completed"), "variables.childOutcome", "child-completed")
		wantFields(f.T, run.Events("node.completed")[1].At("payload.outputs"), "childStatus", "completed", "childRunId", f.child(run).ID)
	},
	"subworkflow-input-mapping": func(f fixtureTrial) {
		run := f.start(nil)
		run.Await("completed")
		wantFields(f.T, f.child(run).Await("completed"), "variables.receivedPrdId", "prd-1")
	},
	"subworkflow-skip-parent": func(f fixtureTrial) {
		run := f.start(nil)
		run.Await("completed")
		wantFields(f.T, run.Events("node.completed")[1].At("payload.outputs"), "childStatus", "completed", "childSkippedTerminals", `["on-fail"]`)
	},
	"error-route-only": func(f fixtureTrial) {
		run := f.start(nil)
		run.Await("completed")
		f.payload(run, "run.completed", "skippedTerminals", `["on-fail"]`)
	},
	"all-terminals-skipped": func(f fixtureTrial) {
		for ok, skipped := range map[bool]string{false: `["act"]`, true: ""} {
			run := f.start(hosttest.Object{"payload": hosttest.Object{"ok": ok}})
			run.Await("completed")
			f.payload(run, "run.completed", "skippedTerminals", skipped)
		}
	},
	"loopback-refine": func(f fixtureTrial) {
		run := f.start(nil)
		for round, text := range []string{"0", "1"} {
			wantFields(f.T, awaitRequest(f.T, run, round+1), "data.loopback.round", text, "data.loopback.exhausted", "false")
			run.Resolve("gate", refineAction("again")).Want(http.StatusOK)
		}
		wantFields(f.T, awaitRequest(f.T, run, 3), "data.loopback.exhausted", "true", "data.actions", `["accept","reject"]`)
		f.payload(run, "node.completed", "nodeId", "draft", "outputs.rounds.1.round", "2", "outputs.rounds.1.refineFeedback.text", "again")
		run.Resolve("gate", refineAction("again")).WantError(http.StatusBadRequest, "validation_error")
		run.Resolve("gate", acceptAction).Want(http.StatusOK)
		run.Await("completed")
		wantNodes(f.T, run, "node.completed", "draft gate draft gate draft gate apply")
	},
	"loopback-refine-fail": func(f fixtureTrial) {
		run := f.start(nil)
		for round := range 2 {
			awaitRequest(f.T, run, round+1)
			run.Resolve("gate", refineAction("again")).Want(http.StatusOK)
		}
		wantFields(f.T, run.Await("failed"), "error.code", "loop_limit_exceeded")
		wantNodes(f.T, run, "workflow.loopback-limit", "gate")
		f.payload(run, "cap.breached", "kind", "loopback-iterations", "limit", "1", "observed", "2")
		wantNodes(f.T, run, "node.started", "draft gate draft gate")
	},
	"replay-side-effect": func(f fixtureTrial) {
		source := f.start(nil)
		f.cancel(source)
		replay := f.client.Run(f.client.Post(source.Path+":fork", hosttest.Object{"mode": "replay"}).Want(http.StatusCreated).Text("runId"))
		f.server.Clock.Advance(30 * time.Second)
		wantFields(f.T, replay.Await("failed"), "error.code", "replay_source_missing")
		wantNodes(f.T, replay, "node.failed", "effect")
	},
}

// These move the clock, so they cannot share a host with the rest.
var clockFixtures = []string{"delay", "interrupt-external-event", "replay-side-effect"}

func TestUpstreamFixtures(t *testing.T) {
	t.Parallel()
	folder := repotest.Path("..", "shared", "openwop-v2", "fixtures")
	files, err := os.ReadDir(folder)
	if err != nil {
		t.Skip("OpenWOP's fixtures are not beside this checkout")
	}
	if len(files) != len(fixtureChecks) {
		t.Errorf("there are %d fixtures and %d checks", len(files), len(fixtureChecks))
	}
	withFixtures := func(c *host.Config) { c.Workflows = []string{folder} }
	shared := hosttest.Start(t, withFixtures)
	sharedClient := shared.As("acme", "ada")
	for _, file := range files {
		id := strings.TrimSuffix(file.Name(), ".json")
		name := strings.TrimPrefix(id, fixturePrefix)
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			trial := fixtureTrial{T: t, id: id, server: shared, client: sharedClient.In(t)}
			if slices.Contains(clockFixtures, name) {
				trial.server = hosttest.Start(t, withFixtures)
				trial.client = trial.server.As("acme", "ada")
			}
			wantFields(t, trial.client.Get("/workflows/"+id), "id", id)
			check, ok := fixtureChecks[name]
			if !ok {
				t.Fatal("this fixture has no check")
			}
			check(trial)
		})
	}
}
