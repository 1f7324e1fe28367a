package golden

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/hosttest"
)

// A scenario is something that a release leaves half done, and that this build must finish.
type scenario struct {
	name string
	// workflows are pushed for the tenant. In them NAME is the scenario's, and OUTSIDE the outside world's origin.
	workflows []string
	// unsafe marks a workflow that later releases refuse. Its run must still end, one way or another.
	unsafe bool
	// before runs against the release.
	before func(world)
	// after runs against this build, before any time has passed.
	after func(world)
	// status is how the run ends once the outside world is mended and two hours have passed. Then end runs.
	status string
	end    func(world)
}

// The replay comes last, because it moves on by itself within seconds.
var scenarios = slices.Concat(gateScenarios, flowScenarios, callScenarios, doorScenarios, unsafeScenarios, forkScenarios)

var (
	accept = object{"action": "accept"}
	reject = object{"action": "reject"}
	refine = object{"action": "refine", "refineFeedback": object{"scope": "whole", "text": "shorter"}}
)

const (
	bankKey = "sk_golden_0123456789"
	iban    = "DE02120300000000202051"
	// folderWorkflow is in the release's --workflows folder, which later builds are not given.
	folderWorkflow = `{id: from-folder, nodes: [{id: gate, type: core.approvalGate}]}`
)

// setUpTenant makes ana and bob of finance, the cfo cy, the starter sam, the outsider eve, and a revoked key.
func (w world) setUpTenant() {
	admin := w.as("admin")
	for _, subject := range []string{"ana", "bob", "cy", "sam", "eve", "gone"} {
		key := admin.Post("/admin/keys", object{"subject": subject}).Want(http.StatusCreated)
		w.Keys[subject] = key.Text("key")
		if subject == "gone" {
			admin.Do(http.MethodDelete, "/admin/keys/"+strings.Split(w.Keys[subject], "_")[1], nil).Want(http.StatusNoContent)
		}
	}
	for id, record := range map[string]object{
		"ana": {"name": "Ana", "email": "ana@example.com", "groups": []string{"finance", "approvers"}},
		"bob": {"name": "Bob", "groups": []string{"finance"}, "oidcSubject": "00u-bob"},
		"cy":  {"roles": []string{"cfo"}},
		"dee": {"notificationUrl": w.Outside + "/ok/personal-link"},
	} {
		admin.Do(http.MethodPut, "/admin/approvers/"+id, record).Want(http.StatusOK)
	}
	admin.Do(http.MethodPut, "/admin/secrets/BANK", object{"value": bankKey, "hosts": []string{w.Outside}}).Want(http.StatusOK)
}

// oneNode is a workflow of a single node named gate.
func oneNode(nodeType, config string) []string {
	return []string{"id: NAME\nnodes: [{id: gate, type: " + nodeType + ", config: " + config + "}]"}
}

func approvalGate(config string) []string { return oneNode("core.approvalGate", config) }

func startUntil(status string) func(world) {
	return func(w world) { w.start(object{}).Await(status) }
}

var startAndWait = startUntil("waiting-approval")

func justStart(w world) { w.start(object{}) }

func acceptAsAna(w world) { w.answer("ana", "gate", accept) }

// restricted is a gate that must go on refusing one subject and admitting another.
func restricted(name, config, outsider, approver string) scenario {
	return scenario{name: name, workflows: approvalGate(config), before: startAndWait, status: "completed", after: func(w world) {
		w.refused(outsider, "gate")
		w.answer(approver, "gate", accept)
	}}
}

func (w world) useToken(name string) hosttest.Response {
	return w.as("").Post("/interrupts/"+w.kept(name), object{"resumeValue": accept})
}

func startWithCallback(w world) {
	w.start(object{"callbackUrl": w.url("ok")})
	w.keep("token", w.received("ok").Text("token"))
}

var gateScenarios = []scenario{
	restricted("by-name", "{approversList: [ana]}", "eve", "ana"),
	restricted("by-group", "{approverGroupRefs: [finance]}", "eve", "bob"),
	restricted("by-role", "{approverRoleRefs: [cfo]}", "ana", "cy"),
	restricted("excluding", "{excludeApprovers: [ana@example.com]}", "ana", "bob"),
	restricted("not-self", "{forbidSelfApproval: true}", "sam", "ana"),
	{
		name: "open-votes", workflows: approvalGate("{approverGroupRefs: [finance], approverRoleRefs: [cfo], requiredApprovals: 3, actions: [accept, reject, ask]}"),
		before: func(w world) {
			startAndWait(w)
			acceptAsAna(w)
			w.answer("bob", "gate", object{"action": "ask", "question": "Why?"})
			w.record("/approvals" + strings.TrimPrefix(w.run("admin").Path, "/runs"))
		},
		after: func(w world) {
			w.refused("eve", "gate")
			w.answer("bob", "gate", accept)
			w.run("admin").Await("waiting-approval")
			w.answer("cy", "gate", accept)
		},
		status: "completed",
	},
	{
		name: "majority", workflows: approvalGate("{approversList: [ana, bob, cy], requiredApprovals: 2, rejectionPolicy: majority}"),
		before: startAndWait,
		after: func(w world) {
			w.answer("cy", "gate", reject)
			acceptAsAna(w)
			w.answer("bob", "gate", accept)
		},
		status: "completed",
	},
	{
		name: "edited",
		workflows: []string{`id: NAME
nodes:
  - {id: gate, type: core.approvalGate, config: {artifactData: {amount: 720}, actions: [accept, edit-accept], approverGroupRefs: [finance], requiredApprovals: 2}}
  - {id: pay, type: core.openwop.http.fetch, config: {method: POST, url: OUTSIDE/ok/NAME, body: {amount: "${nodes.gate.artifact.amount}"}}}
edges: [gate -> pay]`},
		before: func(w world) {
			startAndWait(w)
			w.answer("ana", "gate", object{"action": "edit-accept", "editedArtifactData": object{"amount": 650}})
			w.keep("revision", w.record("/approvals"+strings.TrimPrefix(w.run("admin").Path, "/runs")).Text("revision"))
		},
		after: func(w world) {
			w.answer("bob", "gate", object{"action": "accept", "revision": jsontext.Value(w.kept("revision"))})
		},
		status: "completed",
		end:    func(w world) { w.equal("the amount paid", w.received("ok").Text("amount"), "650") },
	},
	{
		name: "callback-token", workflows: approvalGate("{title: Go?}"), before: startWithCallback, status: "completed",
		after: func(w world) {
			w.as("").Get("/approve/" + w.kept("token"))
			w.useToken("token").Want(http.StatusOK)
		},
	},
	{
		name: "needs-login", workflows: approvalGate("{profile: openwop-interrupt-auth-required}"), before: startWithCallback, status: "completed",
		after: func(w world) {
			if answer := w.useToken("token"); answer.Status != http.StatusForbidden && answer.Status != http.StatusUnauthorized {
				w.Errorf("a bare token got %d", answer.Status)
			}
			acceptAsAna(w)
		},
	},
	{
		name: "personal-link", workflows: approvalGate("{approversList: [dee]}"), status: "completed",
		before: func(w world) {
			justStart(w)
			w.keep("link", w.received("ok").Text("token"))
		},
		after: func(w world) { w.useToken("link").Want(http.StatusOK) },
	},
	{name: "times-out", workflows: approvalGate("{approversList: [ana], timeout: 1h, reminders: [30m]}"), before: startAndWait, status: "failed"},
	{
		name:      "clarification",
		workflows: oneNode("core.clarificationGate", `{questions: [{id: why, question: "Why?", schema: {type: string}}]}`),
		before:    startUntil("waiting-input"), status: "completed",
		after: func(w world) {
			w.run("ana").Resolve("gate", object{"answers": []object{{"id": "why", "answer": 7}}}).Want(http.StatusBadRequest)
			w.answer("ana", "gate", object{"answers": []object{{"id": "why", "answer": "because"}}})
		},
	},
	{
		name:      "external-event",
		workflows: oneNode("core.interrupt", "{kind: external-event, data: {eventType: shipped, correlation: {order: o-1}}, resumeSchema: {type: object}}"),
		before:    startUntil("waiting-external"), status: "completed",
		after: func(w world) {
			w.run("ana").Resolve("gate", "text").Want(http.StatusBadRequest)
			w.answer("ana", "gate", object{"order": "o-1"})
		},
	},
	{
		name: "built-in", status: "completed",
		before: func(w world) {
			w.start(object{"workflowId": "approval", "inputs": object{"title": "Refund?", "artifact": object{"amount": 120}}})
		},
		after: func(w world) {
			w.refused("eve", "gate")
			w.answer("ana", "gate", accept)
		},
	},
	{name: "folder", before: func(w world) { w.start(object{"workflowId": "from-folder"}) }, after: acceptAsAna, status: "completed"},
}

const sleepThenBranch = `id: NAME
nodes:
  - {id: gate, type: core.approvalGate}
  - {id: nap, type: core.delay, config: {ms: 300}}
  - {id: taken, type: core.noop}
  - {id: untaken, type: core.noop}
edges: [nap -> taken, {from: nap, to: untaken, condition: "1 > 2"}]`

var flowScenarios = []scenario{
	{
		// Which of its edges leads back depends on the order in which they are walked.
		name: "cycle",
		workflows: []string{`id: NAME
nodes:
  - {id: start, type: core.noop}
  - {id: work, type: core.noop}
  - {id: gate, type: core.interrupt, config: {kind: custom, data: {customKind: again, payload: {}}}}
  - {id: done, type: core.noop}
edges:
  - start -> work
  - start -> gate
  - work -> gate
  - {from: gate, to: work, condition: outputs.resumeValue == "again"}
  - {from: gate, to: done, condition: outputs.resumeValue != "again"}`},
		before: func(w world) {
			justStart(w)
			w.answer("ana", "gate", "again")
			w.awaitEvents("interrupt.requested", 2)
		},
		after: func(w world) {
			w.answer("ana", "gate", "again")
			w.awaitEvents("interrupt.requested", 3)
			w.answer("ana", "gate", "enough")
		},
		status: "completed",
		end: func(w world) {
			w.equal("the nodes completed", w.completedNodes(), "start work gate work gate work gate done")
		},
	},
	{
		name: "sent-back",
		workflows: []string{`id: NAME
nodes:
  - {id: draft, type: core.identity}
  - {id: gate, type: core.approvalGate, config: {actions: [accept, refine, reject]}}
  - {id: publish, type: core.noop}
edges:
  - draft -> gate -> publish
  - {from: gate, to: draft, loopback: {on: refine, maxIterations: 3, historyInput: rounds}}`},
		before: func(w world) {
			startAndWait(w)
			w.answer("ana", "gate", refine)
			w.awaitEvents("interrupt.requested", 2)
		},
		after: func(w world) {
			w.answer("ana", "gate", refine)
			w.awaitEvents("interrupt.requested", 3)
			acceptAsAna(w)
		},
		status: "completed",
	},
	{
		name: "sleeping", before: justStart, status: "completed",
		workflows: []string{`id: NAME
nodes: [{id: delay, type: core.delay, config: {ms: 3600000}}, {id: wait, type: core.flow.wait, config: {duration: 90m}}]`},
	},
	{
		name: "run-timeout", before: justStart, status: "failed",
		workflows: []string{`id: NAME
settings: {timeout: 3600000}
nodes: [{id: wait, type: core.flow.wait, config: {duration: 9d}}]`},
	},
	{
		name: "handled-failure",
		workflows: []string{`id: NAME
nodes:
  - {id: try, type: core.fail, config: {message: no stock}}
  - {id: ship, type: core.noop}
  - {id: gate, type: core.approvalGate, config: {title: "${nodes.try.error.message}"}}
edges: [try -> ship, {from: try, to: gate, triggerRule: any_failed}]`},
		before: startAndWait, after: acceptAsAna, status: "completed",
		end: func(w world) { w.equal("the nodes completed", w.completedNodes(), "gate") },
	},
	{
		// It holds an answer that is not yet taken, a node that is ready and one that is to be skipped.
		name: "paused", workflows: []string{sleepThenBranch},
		before: func(w world) {
			justStart(w)
			w.post("sam", ":pause", object{"drainPolicy": "drain-current-node"})
			w.awaitEvents("node.completed", 1)
			acceptAsAna(w)
		},
		after: func(w world) { w.post("sam", ":resume", object{}) }, status: "completed",
	},
	{
		name: "child",
		workflows: []string{
			`id: NAME-callee
variables: [{name: amount, type: number}]
nodes:
  - {id: gate, type: core.approvalGate, config: {title: "Pay ${amount}?", approverRoleRefs: [cfo]}}
  - {id: set, type: core.setVariable, config: {name: verdict, value: granted}}
edges: [gate -> set]`,
			`id: NAME
variables: [{name: amount, type: number}]
nodes:
  - {id: call, type: core.subWorkflow, config: {workflowId: NAME-callee, inputMapping: {amount: amount}, outputMapping: {verdict: verdict}}}`,
		},
		before: func(w world) {
			w.start(object{"inputs": object{"amount": 12.5}})
			w.keep("child", w.awaitEvents("node.dispatched", 1).Text("payload.childRunId"))
		},
		after: func(w world) {
			w.as("eve").Run(w.kept("child")).Resolve("gate", accept).Want(http.StatusForbidden)
			w.as("cy").Run(w.kept("child")).Resolve("gate", accept).Want(http.StatusOK)
		},
		status: "completed",
		end: func(w world) {
			w.equal("the verdict", w.run("admin").Await("completed").Text("variables.verdict"), "granted")
		},
	},
	{
		name: "cancel-family",
		workflows: []string{`id: NAME
nodes: [{id: call, type: core.subWorkflow, config: {workflowId: child-callee}, inputs: {amount: 1}}]`},
		before: justStart,
		after:  func(w world) { w.post("sam", "/cancel", object{}) }, status: "cancelled",
	},
	{
		name: "ended", workflows: approvalGate("{approversList: [ana]}"), status: "completed",
		before: func(w world) {
			startAndWait(w)
			w.answer("ana", "gate", reject)
			w.run("admin").Await("failed")
			startAndWait(w)
			w.post("sam", "/cancel", object{"reason": "no longer needed"})
			w.start(object{"tags": []string{"golden"}, "metadata": object{"order": 9007199254740993}})
			acceptAsAna(w)
			w.post("sam", "/annotations", object{"signal": object{"kind": "flag"}, "note": "checked"})
			w.record("/admin/runs?tag=golden")
		},
		after: func(w world) { w.run("ana").Resolve("gate", reject).Want(http.StatusConflict) },
	},
}

func (w world) completedNodes() string {
	var nodeIDs []string
	for _, event := range w.run("admin").Events("node.completed") {
		nodeIDs = append(nodeIDs, event.Text("nodeId"))
	}
	return strings.Join(nodeIDs, " ")
}

// payment calls the outside world with a secret and a sensitive value.
func payment(behaviour, more string) []string {
	return []string{`id: NAME
variables: [{name: iban, type: string, sensitive: true}, {name: amount, type: number}]
nodes:
  - id: pay
    type: core.openwop.http.fetch
    config:
      method: POST
      url: OUTSIDE/` + behaviour + `/NAME
      headers: {Authorization: "Bearer ${secrets.BANK}"}
      body: {iban: "${iban}", amount: "${amount}"}
      timeoutMs: 120000
      ` + more}
}

func startPayment(w world, amount float64) hosttest.Run {
	return w.start(object{"inputs": object{"iban": iban, "amount": amount}})
}

// unfinishedCall is a call that must be sent again exactly as it was.
func unfinishedCall(name, behaviour, more string, before, after func(world)) scenario {
	return scenario{
		name: name, workflows: payment(behaviour, more), after: after, status: "completed",
		before: func(w world) {
			startPayment(w, 19.99)
			call := w.received(behaviour)
			w.keep("key", call.Header.Get("Idempotency-Key"))
			w.keep("body", call.String())
			if before != nil {
				before(w)
			}
		},
		end: func(w world) {
			call := w.received(behaviour)
			w.equal("the Idempotency-Key", call.Header.Get("Idempotency-Key"), w.kept("key"))
			w.equal("the body", call.String(), w.kept("body"))
			w.equal("the secret", call.Header.Get("Authorization"), "Bearer "+bankKey)
			if shown := fmt.Sprint(w.run("admin").Await("completed"), w.run("admin").Events()); strings.Contains(shown, iban) {
				w.Errorf("a sensitive value is shown: %s", shown)
			}
		},
	}
}

var callScenarios = []scenario{
	unfinishedCall("in-flight", "hang", "", nil, nil),
	unfinishedCall("in-flight-once", "hang", "businessKey: once-${amount}", nil, nil),
	unfinishedCall("retrying", "busy", "", func(w world) { w.awaitEvents("node.retried", 1) }, nil),
	unfinishedCall("queued", "hang", "",
		func(w world) { w.post("sam", ":pause", object{"drainPolicy": "immediate"}) },
		func(w world) { w.post("sam", ":resume", object{}) }),
	{
		name: "business-key", workflows: payment("ok", "businessKey: pay-${iban}"),
		before: func(w world) {
			startPayment(w, 19.99).Await("completed")
			w.record(w.run("admin").Path + "/effects")
		},
		after: func(w world) {
			startPayment(w, 19.99).Await("completed")
			w.equal("the remembered receipt", w.awaitEvents("node.completed", 1).Text("payload.outputs.body.receipt"), "r-1")
			w.equal("another request's error", startPayment(w, 20).Await("failed").Text("error.code"), "idempotency_key_mismatch")
			wantNoCall(w)
		},
	},
}

const (
	requestKey    = "golden-idempotency-key-0001"
	webhookSecret = "a secret that the receiver chose"
)

// postToHook sends the same Standard Webhooks message each time, signed afresh.
func (w world) postToHook(at time.Time) hosttest.JSON {
	const body = `{"order":"o-1"}`
	secret, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(w.kept("secret"), "whsec_"))
	check(w.T, err)
	mac := hmac.New(sha256.New, secret)
	fmt.Fprintf(mac, "msg_1.%d.%s", at.Unix(), body)
	return w.as("").Post("/hooks/acme/"+w.name+"/webhook", body, "webhook-id", "msg_1", "webhook-timestamp", strconv.FormatInt(at.Unix(), 10),
		"webhook-signature", "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil))).Want(http.StatusAccepted)
}

// doorScenarios are about the ways in and out of the host.
var doorScenarios = []scenario{
	{
		name: "idempotent", workflows: approvalGate("{}"), status: "completed",
		before: func(w world) { w.start(object{}, "Idempotency-Key", requestKey) },
		after: func(w world) {
			first := w.kept("run")
			w.equal("the repeat's run", w.start(object{}, "Idempotency-Key", requestKey).ID, first)
			acceptAsAna(w)
		},
	},
	{
		name: "scope", workflows: approvalGate("{}"), status: "completed",
		before: func(w world) { w.start(object{"scopeId": "order-1"}, "OpenWOP-Dedup", "enforce") },
		after: func(w world) {
			w.as("sam").Post("/runs", object{"workflowId": w.name, "scopeId": "order-1"}, "OpenWOP-Dedup", "enforce").Want(http.StatusConflict)
			acceptAsAna(w)
		},
	},
	{
		name: "hook", status: "completed",
		workflows: []string{"id: NAME\ntriggers: [webhook]\nvariables: [{name: order, type: string}]\nnodes: [{id: gate, type: core.approvalGate}]"},
		before: func(w world) {
			w.keep("secret", w.as("admin").Post("/admin/hooks/hook/webhook/rotate-secret", object{}).Want(http.StatusOK).Text("secret"))
			w.keep("run", w.postToHook(time.Now()).Text("runId"))
		},
		after: func(w world) {
			w.equal("the repeat's run", w.postToHook(w.StoppedAt).Text("runId"), w.kept("run"))
			acceptAsAna(w)
		},
	},
	{
		name: "pending-webhook", workflows: oneNode("core.noop", "{}"), status: "completed",
		before: func(w world) {
			for _, behaviour := range []string{"busy", "hang", "ok"} {
				w.as("admin").Post("/webhooks", object{
					"url": w.url(behaviour), "events": []string{"run.completed"}, "tags": []string{w.name}, "secret": webhookSecret,
				}).Want(http.StatusCreated)
			}
			w.start(object{"tags": []string{w.name}})
			w.received("ok")
			w.received("hang")
			w.keep("body", w.received("busy").String())
		},
		end: func(w world) {
			for _, behaviour := range []string{"busy", "hang"} {
				delivery := w.received(behaviour)
				w.equal("the body", delivery.String(), w.kept("body"))
				if !delivery.SignedWith(webhookSecret) {
					w.Error("the delivery is not signed with the subscription's secret")
				}
			}
			w.equal("the repeats of what was delivered", strconv.Itoa(len(w.outside.requestsTo(w.path("ok")))), "0")
		},
	},
	{
		name: "pending-callback", workflows: approvalGate("{}"),
		before: func(w world) {
			w.start(object{"callbackUrl": w.url("busy")})
			w.received("busy")
			w.keep("secret", w.as("admin").Get("/admin/callback-secret").Text("secret"))
		},
		end: func(w world) {
			callback := w.received("busy")
			if !callback.SignedWith(w.kept("secret")) {
				w.Error("the callback is not signed with the tenant's secret")
			}
			w.keep("token", callback.Text("token"))
			w.useToken("token").Want(http.StatusOK)
			w.run("admin").Await("completed")
		},
	},
}

func editTo650(w world) {
	w.answer("ana", "gate", object{"action": "edit-accept", "editedArtifactData": object{"amount": 650}})
}

func wantNoCall(w world) {
	w.Helper()
	w.equal("the number of calls", strconv.Itoa(len(w.outside.requestsTo(w.path("ok")))), "0")
}

var unsafeScenarios = []scenario{
	{
		name: "stale-read", unsafe: true, after: editTo650, status: "failed", end: wantNoCall,
		workflows: []string{`id: NAME
variables: [{name: price, type: number}]
nodes:
  - {id: gate, type: core.approvalGate, config: {artifactData: {amount: "${price * 2}"}, actions: [accept, edit-accept]}}
  - {id: pay, type: core.openwop.http.fetch, config: {method: POST, url: OUTSIDE/ok/NAME, body: {amount: "${price * 2}"}}}
edges: [gate -> pay]`},
		before: func(w world) { w.start(object{"inputs": object{"price": 360}}) },
	},
	{
		name: "written-back", unsafe: true, after: editTo650, status: "completed",
		end: func(w world) { w.equal("the amount paid", w.received("ok").Text("amount"), "650") },
		workflows: []string{`id: NAME
variables: [{name: amount, type: number}]
nodes:
  - {id: gate, type: core.approvalGate, config: {artifactData: {amount: "${amount}"}, actions: [accept, edit-accept]}}
  - {id: pay, type: core.openwop.http.fetch, config: {method: POST, url: OUTSIDE/ok/NAME, body: {amount: "${amount}"}}}
edges: [gate -> pay]`},
		before: func(w world) { w.start(object{"inputs": object{"amount": 720}}) },
	},
	{
		name: "no-artifact", unsafe: true, before: startAndWait, after: acceptAsAna, status: "failed",
		workflows: []string{`id: NAME
nodes: [{id: gate, type: core.approvalGate, config: {actions: [accept, edit-accept]}}, {id: next, type: core.noop}]
edges: [gate -> next]`},
	},
	{
		name: "default-threshold", unsafe: true, after: acceptAsAna, status: "completed",
		workflows: []string{`id: NAME
variables: [{name: amount, type: number}, {name: limit, type: number, default: 500}, {name: boss, type: string, default: ana}]
nodes:
  - {id: start, type: core.noop}
  - {id: gate, type: core.approvalGate, config: {approversList: ["${boss}"]}}
  - {id: pay, type: core.noop}
edges: [{from: start, to: gate, condition: amount > limit}, {from: start, to: pay, condition: amount <= limit}, gate -> pay]`},
		before: func(w world) { w.start(object{"inputs": object{"amount": 900}}) },
	},
	{
		name: "never-matches", unsafe: true, before: startAndWait, after: acceptAsAna, status: "failed",
		workflows: []string{`id: NAME
nodes:
  - {id: gate, type: core.approvalGate, config: {onTimeout: escalate}}
  - {id: who, type: core.setVariable, config: {name: who, value: "${nodes.gate.resumeValue.?decidedBy.orValue('nobody')}"}}
  - {id: never, type: core.noop}
edges: [gate -> who, {from: gate, to: never, condition: {type: equals, left: resumeValue.actoin, right: accepted}}]`},
	},
	{
		name: "failure-as-success", unsafe: true, before: startAndWait, after: acceptAsAna, status: "failed", end: wantNoCall,
		workflows: []string{`id: NAME
nodes:
  - {id: gate, type: core.approvalGate}
  - {id: pay, type: core.openwop.http.fetch, config: {method: POST, url: OUTSIDE/refuse/NAME}}
  - {id: ship, type: core.openwop.http.fetch, config: {method: POST, url: OUTSIDE/ok/NAME}}
  - {id: tell, type: core.noop}
edges: [gate -> pay -> ship, {from: pay, to: tell, condition: outputs.status == 422}]`},
	},
	{
		name: "asks-password", unsafe: true, before: startUntil("waiting-input"),
		workflows: oneNode("core.clarificationGate", `{questions: [{id: password, question: "Your password?", schema: {type: string, format: password}}]}`),
		after:     func(w world) { w.post("sam", "/cancel", object{}) },
	},
}

func (w world) fork(body object) {
	w.keep("run", w.as("admin").Post(w.run("admin").Path+":fork", body).Want(http.StatusCreated).Text("runId"))
}

var forkScenarios = []scenario{
	{
		name: "branch", workflows: approvalGate("{approversList: [ana]}"), status: "completed",
		before: func(w world) {
			startAndWait(w)
			acceptAsAna(w)
			w.fork(object{"mode": "branch", "fromSeq": 1})
			w.run("admin").Await("waiting-approval")
		},
		after: func(w world) {
			w.refused("eve", "gate")
			acceptAsAna(w)
		},
	},
	{
		// Its gate waits to take the source's answer until the delay has been waited out again.
		name: "replay", workflows: []string{strings.Replace(sleepThenBranch, "ms: 300", "ms: 4000", 1)}, status: "completed",
		before: func(w world) {
			startAndWait(w)
			w.awaitEvents("node.completed", 2)
			acceptAsAna(w)
			w.fork(object{"mode": "replay"})
		},
		end: func(w world) { w.equal("the divergences", fmt.Sprint(w.run("admin").Events("replay.diverged")), "[]") },
	},
}
