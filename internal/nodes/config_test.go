package nodes_test

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"github.com/wophost/wophost/internal/nodes"
	"github.com/wophost/wophost/internal/workflow"
)

func TestEveryTypeRefusesUnknownKeys(t *testing.T) {
	for _, typeID := range nodes.NewCatalog(nodes.Options{}).Types() {
		if _, err := parse(nodes.Options{}, "type: "+typeID+", config: {colour: red}", ""); err == nil || !strings.Contains(err.Error(), "colour") {
			t.Errorf("%s: %v", typeID, err)
		}
	}
}

func TestMistakesAreFoundAtLoad(t *testing.T) {
	const post = `method: POST, url: "https://example.com", `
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
		"core.openwop.http.fetch": {
			``: "needs a url", `url: example.com/x`: "must begin with https://", `url: "ftp://example.com"`: "must begin with https://",
			`url: "https://example.com/a b"`: "%20", `url: "https://me:pw@example.com"`: "credentials", `url: "https://example.com/#${a}"`: "fragment",
			`url: "https://example.com${a}"`: "extend the host", `url: "${a}${b}"`: "extend the host", `url: "${a}.example.com"`: "followed by / or ?",
			`url: "http${a}://example.com"`: "must begin with", `url: "https://example.com/{{id}}"`: "write ${name}",
			`url: "${secrets.URL}"`: "not in its host", `url: "https://${secrets.HOST}/x"`: "not in its host",
			`url: "${a}/x", headers: {A: "${secrets.KEY}"}`:                              "must spell out",
			`url: "https://${a}.example.com/${secrets.KEY}"`:                             "must spell out",
			`url: "https://example.com:${a}/", query: {key: "${secrets.KEY}"}`:           "must spell out",
			`method: POST, url: "${a}", body: {login: [{password: "${secrets.KEY}"}]}`:   "must spell out",
			`url: "https://example.com", body: {}`:                                       "has no body",
			`url: "https://example.com", method: TRACE`:                                  "TRACE",
			post + `body: '{"name": "${a}"}'`:                                            "as an object or a list",
			post + `headers: {content-type: text/plain}, body: {}`:                       "must be text",
			post + `headers: {content-type: application/x-www-form-urlencoded}, body: x`: "a member for each field",
			post + `headers: {content-type: "${a}"}`:                                     "cannot be computed",
			post + `headers: {host: example.net}`:                                        "sets this header itself",
			post + `headers: {idempotency-key: k}`:                                       "set businessKey",
			post + `headers: {A: x, a: z}`:                                               "twice",
			post + `headers: {"a b": x}`:                                                 "valid header name",
			post + `headers: {A: "x\r\nB: z"}`:                                           "line break",
			post + `businessKey: "refund-{{a}}"`:                                         "tells one call from another",
			post + `businessKey: null`:                                                   "tells one call from another",
			post + `businessKey: "${secrets.KEY}"`:                                       "only in the config of a fetch",
			post + `timeoutMs: 120001`:                                                   "from 100 to 120000",
			post + `retry: {maxAttempts: 0}`:                                             "from 1 to 100",
			post + `retry: {initialDelayMs: 9, maxDelayMs: 8}`:                           "at least initialDelayMs",
		},
	} {
		for config, want := range cases {
			_, err := parse(nodes.Options{}, "type: "+typeID+", config: {"+config+"}", "")
			if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "test.yaml:5") {
				t.Errorf("%s {%s}: got %v, want %q on line 5", typeID, config, err, want)
			}
		}
	}
}

func TestExamplesLoad(t *testing.T) {
	const folder = "../../examples/workflows"
	loaded, err := workflow.Load([]string{folder}, nodes.NewCatalog(nodes.Options{}))
	if err != nil || len(loaded) < 3 {
		t.Fatalf("loaded %d: %v", len(loaded), err)
	}
	refund, err := os.ReadFile(folder + "/refund.yaml")
	if lines := bytes.Count(refund, []byte("\n")); err != nil || lines > 40 {
		t.Errorf("the refund takes %d lines: %v", lines, err)
	}
}
