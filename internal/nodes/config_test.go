package nodes_test

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"github.com/wophost/wophost/internal/nodes"
	"github.com/wophost/wophost/internal/nodes/fetch"
	"github.com/wophost/wophost/internal/nodes/nodetest"
	"github.com/wophost/wophost/internal/workflow"
)

func TestEveryTypeRefusesUnknownKeys(t *testing.T) {
	for _, typeID := range nodes.NewCatalog().Types() {
		if _, err := nodetest.Parse(fetch.Options{}, "type: "+typeID+", config: {colour: red}", ""); err == nil || !strings.Contains(err.Error(), "colour") {
			t.Errorf("%s: %v", typeID, err)
		}
	}
}

func TestMistakesAreFoundAtLoad(t *testing.T) {
	for typeID, cases := range map[string]map[string]string{
		"core.delay":       {``: "needs the input delayMs", `ms: -1`: "from zero to 366 days", `ms: soon`: "must be a number"},
		"core.fail":        {`code: WORKFLOW_STOPPED`: "WORKFLOW_STOPPED", `message: "${c}"`: "unknown variable"},
		"core.setVariable": {`name: c`: "needs a value", `value: 1`: "needs the name", `name: c, value: "${secrets.KEY}"`: "only in the config of a fetch"},
		"core.flow.wait": {
			``: "exactly one of", `duration: 3d, seconds: 1`: "exactly one of", `duration: 30`: "with its unit", `duration: 367d`: "366 days",
			`duration: 1d-2h`: "with its unit", `mode: webhook`: "no webhook mode", `mode: until, seconds: 1`: "until", `timestamp: Friday`: "RFC 3339",
		},
		"core.flow.if": {
			``: "either a condition", `condition: "a >"`: "is not valid", `predicate: {op: eq, value: 1}`: "the input value",
			`predicate: {op: equals}`: "equals", `predicate: {op: gt}`: "constant value", `predicate: {op: regex, value: "("}`: "missing closing",
		},
		"core.flow.switch": {`value: 1`: "needs cases", `cases: {x: y}`: "needs a value"},
		"core.subWorkflow": {
			``: "needs a workflowId", `workflowId: w, waitForCompletion: false`: "always waits",
			`workflowId: w, onChildFailure: ignore`: "ignore", `workflowId: w, inputMapping: {x: c}`: "unknown variable",
		},
		"core.approvalGate": {
			`artifact: 1, artifactData: 2`: "only one of them",
			`approverList: [ada]`:          "approversList", `actions: [acept]`: "accept", `actions: [accept, accept]`: "twice", `actions: []`: "decides it",
			`actions: [ask]`: "decides it", `requiredApprovals: 0`: "whole number", `requiredApprovals: 2, approversList: [ada, ada]`: "can never pass",
			`approversList: [""]`: "must be a name", `approversList: null`: "must be a name", `timeout: 1h, timeoutMs: 5`: "not both",
			`timeout: 1h, reminders: [1h]`: "before it times out", `profile: other`: "other", `rejectionPolicy: all`: "all", `onTimeout: grant`: "grant",
			`resumeSchema: true`: "must be an object", `resumeSchema: {$ref: "other.json"}`: "resumeSchema", `overrideBypassesQuorum: true`: "overrideBypassesQuorum",
		},
		"core.clarificationGate": {
			``: "at least one question", `questions: [{id: q, question: x}, {id: q, question: z}]`: "id of its own",
			`questions: [{id: q, question: x}], form: {}`: "form", `questions: [{id: q, question: x, schema: {type: 5}}]`: "schema",
		},
		"core.interrupt": {
			`kind: approval`: "approval", `kind: custom`: "customKind", `kind: external-event, data: {eventType: e, payload: 1}`: "nothing else",
			`kind: external-event, data: {eventType: e, correlation: [1]}`: "must be an object",
		},
	} {
		for config, want := range cases {
			_, err := nodetest.Parse(fetch.Options{}, "type: "+typeID+", config: {"+config+"}", "")
			if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "test.yaml:5") {
				t.Errorf("%s {%s}: got %v, want %q on line 5", typeID, config, err, want)
			}
		}
	}
}

func TestExamplesLoad(t *testing.T) {
	const folder = "../../examples/workflows"
	loaded, err := workflow.Load([]string{folder}, nodes.NewCatalog(fetch.Type(fetch.Options{})))
	if err != nil || len(loaded) < 3 {
		t.Fatalf("loaded %d: %v", len(loaded), err)
	}
	refund, err := os.ReadFile(folder + "/refund.yaml")
	if lines := bytes.Count(refund, []byte("\n")); err != nil || lines > 40 {
		t.Errorf("the refund takes %d lines: %v", lines, err)
	}
}
