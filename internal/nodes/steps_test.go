package nodes_test

import (
	"fmt"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/nodes"
	"github.com/wophost/wophost/internal/nodes/nodetest"
)

func TestIdentityAndSetVariableKeepDigitsAndMasks(t *testing.T) {
	scope := nodetest.Variables{"a": nodetest.Plain("9007199254740993"), "b": nodetest.Sensitive(`"pin"`)}
	done := nodetest.Start[nodes.Done](t, `type: core.identity, inputs: {x: "${a}", z: "${b}"}`, scope)
	if got := string(done.Outputs.Object().Logged()); got != `{"x":9007199254740993,"z":"[REDACTED]"}` {
		t.Errorf("identity gave %s", got)
	}
	set := nodetest.Start[nodes.Done](t, `type: core.setVariable, config: {name: c, value: ["${a}", "${b}"]}`, scope).Variables["c"]
	if string(set.Real) != `[9007199254740993,"pin"]` || string(set.Shown) != `[9007199254740993,"[REDACTED]"]` {
		t.Errorf("set %s, shown as %s", set.Real, set.Shown)
	}
}

func TestFailMasksItsMessage(t *testing.T) {
	nodetest.StartFails(t, `type: core.fail`, nil, fault.Validation, "stopped at n")
	nodetest.StartFails(t, `type: core.fail, config: {code: forbidden, message: "${a} may not use ${b}"}`,
		nodetest.Variables{"a": nodetest.Plain(`"ada"`), "b": nodetest.Sensitive(`"4111"`)}, fault.Forbidden, "ada may not use [REDACTED]")
}

func TestWaits(t *testing.T) {
	for node, want := range map[string]time.Duration{
		`type: core.delay, config: {ms: 250}`:                         250 * time.Millisecond,
		`type: core.delay, inputs: {delayMs: "${a}"}`:                 3 * time.Millisecond,
		`type: core.conformance.hold, inputs: {delayMs: 7}`:           7 * time.Millisecond,
		`type: core.flow.wait, config: {duration: 3d12h}`:             84 * time.Hour,
		`type: core.flow.wait, config: {duration: "${a}d"}`:           60 * time.Hour,
		`type: core.flow.wait, config: {mode: duration, seconds: 90}`: 90 * time.Second,
	} {
		if got := nodetest.Start[nodes.Sleep](t, node, nodetest.Variables{"a": nodetest.Plain("2.5")}).For; got != want {
			t.Errorf("%s: waits %s, want %s", node, got, want)
		}
	}
	until := nodetest.Start[nodes.Sleep](t, `type: core.flow.wait, config: {timestamp: "${a}"}`, nodetest.Variables{"a": nodetest.Plain(`"2030-01-31T10:00:00+01:00"`)}).Until
	if !until.Equal(time.Date(2030, 1, 31, 9, 0, 0, 0, time.UTC)) {
		t.Errorf("waits until %s", until)
	}
	for _, bad := range []string{"-1", "1e300", "1e999", `"5"`, "null"} {
		nodetest.StartFails(t, `type: core.delay, inputs: {delayMs: "${a}"}`, nodetest.Variables{"a": nodetest.Plain(bad)}, fault.Validation, "delayMs must be")
	}
}

func TestPredicates(t *testing.T) {
	scope := nodetest.Variables{"a": nodetest.Plain(`{"n":9007199254740993,"s":"refund","list":[1,2],"zero":0}`)}
	for predicate, want := range map[string]bool{
		`path: n, op: gt, value: 9007199254740992`: true, `path: n, op: lte, value: 9007199254740992`: false,
		`path: zero, op: gte, value: 0.0`: true, `path: s, op: lt, value: z`: true,
		`path: list, op: eq, value: [1, 2]`:       true,
		`path: s, op: in, value: [order, refund]`: true, `path: list, op: contains, value: 3`: false,
		`path: s, op: starts-with, value: ref`: true, `path: s, op: ends-with, value: ref`: false, `path: s, op: regex, value: "^r.*d$"`: true,
		`path: zero, op: exists`: true, `path: gone.x, op: not-exists`: true, `path: zero, op: truthy`: false, `path: gone, op: falsy`: true, `op: truthy`: true,
	} {
		done := nodetest.Start[nodes.Done](t, `type: core.flow.if, inputs: {value: "${a}"}, config: {predicate: {`+predicate+`}}`, scope)
		if got := done.Outputs["matched"].Text(); got != fmt.Sprint(want) {
			t.Errorf("%s: %s", predicate, got)
		}
	}
}

func TestAPredicateThatCannotBeAnsweredFailsItsNode(t *testing.T) {
	scope := nodetest.Variables{"a": nodetest.Plain(`{"total":"900.00","none":null,"flagged":true,"ok":"false","ids":[1,2],"n":5}`)}
	for predicate, want := range map[string]string{
		`path: total, op: gt, value: 500`:      "value.total: cannot compare a string with a number",
		`path: total, op: gt, value: "1000"`:   "numbers written as text",
		`path: total, op: neq, value: 900`:     "cannot compare a string with a number",
		`path: none, op: gt, value: 500`:       "cannot compare null with a number",
		`path: gone, op: gt, value: 500`:       "value.gone is missing",
		`path: gone, op: neq, value: 500`:      "value.gone is missing",
		`path: total, op: in, value: [900]`:    "cannot compare",
		`path: ids, op: contains, value: "1"`:  "cannot compare",
		`path: n, op: starts-with, value: "5"`: "two strings",
		`path: ids, op: regex, value: "1"`:     "not an array",
		`path: ok, op: truthy`:                 "spells a boolean",
		`path: flaged, op: falsy`:              "value has no flaged, but has flagged",
		`path: total.net, op: not-exists`:      "value.total is a string",
		`path: ids.first, op: falsy`:           "must be an index",
	} {
		nodetest.StartFails(t, `type: core.flow.if, inputs: {value: "${a}"}, config: {predicate: {`+predicate+`}}`, scope, fault.Validation, want)
	}
}

func TestBranches(t *testing.T) {
	const check, route = `type: core.flow.if, config: {condition: a > 500}`, `type: core.flow.switch, config: {value: "${a}", cases: {eu: europe, 7: seven}}`
	outputs := func(node string, a string) []byte {
		return nodetest.Start[nodes.Done](t, node, nodetest.Variables{"a": nodetest.Plain(a)}).Outputs.Object().Logged()
	}
	nodetest.WantJSON(t, outputs(check, "501"), `{"branch":"then","matched":true}`)
	nodetest.WantJSON(t, outputs(check, "500"), `{"branch":"else","matched":false}`)
	nodetest.WantJSON(t, outputs(route, `"eu"`), `{"label":"europe","matched":true,"value":"eu"}`)
	nodetest.WantJSON(t, outputs(route, `7`), `{"label":"seven","matched":true,"value":7}`)
	nodetest.WantJSON(t, outputs(route, `7.0`), `{"label":"seven","matched":true,"value":7}`)
	for _, unmatchable := range []string{`true`, `["eu"]`, `{"region":"eu"}`} {
		nodetest.StartFails(t, route, nodetest.Variables{"a": nodetest.Plain(unmatchable)}, fault.Validation, "no case is one")
	}
	nodetest.WantJSON(t, outputs(route, `"us"`), `{"label":"default","matched":false,"value":"us"}`)
	nodetest.StartFails(t, `type: core.flow.if, config: {condition: a}`, nodetest.Variables{"a": nodetest.Plain(`"no"`)}, fault.Validation, "true or false")

	for _, node := range []string{check, route} {
		for name, v := range nodetest.Start[nodes.Done](t, node, nodetest.Variables{"a": nodetest.Sensitive("7")}).Outputs {
			if !v.IsSensitive() {
				t.Errorf("%s: %s tells of a sensitive value", node, name)
			}
		}
	}
}

func TestSubWorkflowMapsInputs(t *testing.T) {
	call := nodetest.Start[nodes.Call](t, `type: core.subWorkflow, inputs: {fixed: 1}, config: {workflowId: w, inputMapping: {x: a, z: b}, onChildFailure: absorb}`,
		nodetest.Variables{"a": nodetest.Sensitive(`"pin"`)})
	nodetest.WantJSON(t, call.Inputs.Object().Logged(), `{"fixed":1,"x":"[REDACTED]"}`)
	if call.WorkflowID != "w" || !slices.Equal(call.Unset, []string{"z"}) || !call.AbsorbFailure || !call.PropagateCancel {
		t.Errorf("got %+v", call)
	}
}

func TestApprovalGate(t *testing.T) {
	bare := nodetest.Start[nodes.Ask](t, `type: core.approvalGate, config: {onTimeout: approve, approversList: []}`, nil).Request
	nodetest.WantJSON(t, bare.Data.Real, `{"title":"n","artifactId":"n","artifactType":"approval","actions":["accept","reject"],"approversList":[]}`)
	if bare.Policy.Restricted() || bare.Timeout != 0 {
		t.Errorf("got %+v", bare)
	}

	full := nodetest.Start[nodes.Ask](t, `type: core.approvalGate, config: {title: "Pay ${b}", artifact: {card: "${b}", by: "${a}"},
      approversList: [eve, "${a}"], approverGroupRefs: finance, excludeApprovers: "${a[0]}", requiredApprovals: "${size(a)}", rejectionPolicy: majority,
      forbidSelfApproval: true, audience: {groups: support}, profile: openwop-interrupt-auth-required, timeout: 1d, reminders: [12h, "${size(a)}h", "${size(a)}d"]}`,
		nodetest.Variables{"a": nodetest.Plain(`["bob","ada"]`), "b": nodetest.Sensitive(`"4111"`)}).Request
	nodetest.WantJSON(t, full.Data.Logged(), `{"title":"Pay [REDACTED]","artifactId":"n","artifactType":"approval","actions":["accept","reject"],
		"artifactData":{"card":"[REDACTED]","by":["bob","ada"]},"approversList":["ada","bob","eve"],"approverGroupRefs":["finance"],
		"audience":{"groups":["support"]},"requiredApprovals":2,"rejectionPolicy":"majority"}`)
	want := gate.Policy{
		Approvers: []string{"ada", "bob", "eve"}, Groups: []string{"finance"}, Exclude: []string{"bob"},
		Required: 2, Majority: true, ForbidSelf: true, RequireAuth: true, Computed: []string{"ada", "bob"}, AnySpelling: true, StandIns: true,
	}
	if !reflect.DeepEqual(full.Policy, want) || full.Timeout != 24*time.Hour || !slices.Equal(full.Reminders, []time.Duration{2 * time.Hour, 12 * time.Hour}) {
		t.Errorf("got %+v", full)
	}
}

func TestRunDataCannotOpenAGateToAnyone(t *testing.T) {
	for _, key := range []string{"approversList", "approverGroupRefs", "approverRoleRefs", "excludeApprovers"} {
		node := `type: core.approvalGate, config: {` + key + `: "${a}"}`
		for _, empty := range []string{`[]`, `[[]]`} {
			nodetest.StartFails(t, node, nodetest.Variables{"a": nodetest.Plain(empty)}, fault.Validation, key+" came out empty")
		}
		for _, bad := range []string{`""`, `" "`, `null`, `[null]`, `{}`, `7`} {
			nodetest.StartFails(t, node, nodetest.Variables{"a": nodetest.Plain(bad)}, fault.Validation, key+" must be a name")
		}
	}
	restricted := nodetest.Start[nodes.Ask](t, `type: core.approvalGate, config: {approversList: [ada], excludeApprovers: "${a}"}`, nodetest.Variables{"a": nodetest.Plain(`[]`)})
	if !restricted.Request.Policy.Restricted() {
		t.Error("the gate is open")
	}
	nodetest.StartFails(t, `type: core.approvalGate, config: {approversList: [ada], excludeApprovers: "${a}"}`,
		nodetest.Variables{"a": nodetest.Plain(`"ada"`)}, fault.Validation, "can never pass")
}

func TestOtherInterruptsKeepTheProtocolsShapeWhenMasked(t *testing.T) {
	scope := nodetest.Variables{"a": nodetest.Plain(`"order 7"`), "b": nodetest.Sensitive(`{"card":"4111"}`)}
	for node, want := range map[string]string{
		`type: core.clarificationGate, config: {questions: [{id: q, question: "Why ${a}?", schema: {type: string}}]}`: `{"questions":[{"id":"q","question":"Why order 7?","schema":{"type":"string"}}]}`,
		`type: core.interrupt, config: {kind: external-event, data: {eventType: paid}}`:                               `{"eventType":"paid","correlation":{}}`,
		`type: core.interrupt, config: {kind: external-event, data: {eventType: paid, correlation: "${b}"}}`:          `{"eventType":"paid","correlation":{"card":"[REDACTED]"}}`,
		`type: core.interrupt, config: {kind: custom, data: {customKind: sign, payload: ["${a}", "${b}"]}}`:           `{"customKind":"sign","payload":["order 7","[REDACTED]"]}`,
		`type: core.approvalGate, config: {title: t, approversList: "${b.card}"}`:                                     `{"title":"t","artifactId":"n","artifactType":"approval","actions":["accept","reject"],"approversList":["[REDACTED]"]}`,
	} {
		nodetest.WantJSON(t, nodetest.Start[nodes.Ask](t, node, scope).Request.Data.Logged(), want)
	}
}
