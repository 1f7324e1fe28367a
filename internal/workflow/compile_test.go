package workflow_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/workflow"
)

func TestEveryProblemIsListedWithItsLine(t *testing.T) {
	broken := strings.NewReplacer(
		"sensitive:", "sensitiv:", "amount > 500", "amout > 500", "core.openwop.http.fetch", "fetch",
		"requiredApprovals", "requiredApproval", "finance -> pay", "finanse -> pay",
	).Replace(refund)
	_, err := parse(broken)
	want := `w.yaml:8:32: variables[3].sensitiv: unknown key "sensitiv"; did you mean "sensitive"?
w.yaml:12:14: nodes[0].inputs.large: unknown variable "amout"; did you mean "amount"?
w.yaml:21:7: nodes[1].config.requiredApproval: unknown key "requiredApproval"; did you mean "requiredApprovals"?
w.yaml:23:5: nodes[2].typeId: unknown node type "fetch"; did you mean "core.openwop.http.fetch"?
w.yaml:31:5: edges[2].sourceNodeId: unknown node "finanse"; did you mean "finance"?`
	if err == nil || err.Error() != want {
		t.Fatalf("got\n%v\nwant\n%s", err, want)
	}
	if sent := fault.From(err); sent.Code != fault.Validation || len(sent.Details.Problems) != 5 || sent.Details.Problems[4].Line != 31 {
		t.Errorf("a client gets %+v", sent)
	}
}

func loopback(from, to string) string {
	return "{from: " + from + ", to: " + to + ", loopback: {on: refine, maxIterations: 2, historyInput: rounds}}"
}

func TestRefusals(t *testing.T) {
	node := func(rest string) string { return "id: w\nnodes: [{id: a, type: core.identity, " + rest + "}]\n" }
	with := func(rest string) string { return graph("a") + rest }
	condition := func(c string) string { return graph("a b", "{from: a, to: b, condition: "+c+"}") }
	for source, want := range map[string]string{
		"nodes: []":        `the key "id" is missing`,
		"id: w\nnodes: []": "at least one node",
		"id: My Flow\nnodes: [{id: a, type: core.noop}]": "an id starts with a lower-case letter",
		graph("a a"):                      `another node has the id "a"`,
		graph("a/b"):                      "a node's id has only",
		graph(strings.Repeat("a ", 1001)): "at most 1000 nodes",
		graph("a", strings.Repeat("a -> ", 10_001)+"a"): "at most 10000 edges",
		graph("a", "a"):                                               `an edge is "a -> b"`,
		node("typeId: core.noop"):                                     "give only one",
		node("disabled: maybe"):                                       `must be true or false, not the text "maybe"`,
		node("settings: {maxRetries: -1}"):                            "must be from 0 to 100",
		node("agent: {}"):                                             "does not support agents",
		node("inputs: {x: {type: varible, variableName: v}}"):         `did you mean "variable"`,
		node("inputs: {x: {type: variable, variableName: v}}"):        `unknown variable "v"`,
		node(`inputs: {x: {y: ["${1 +}"]}}`):                          "ends too early",
		node(`inputs: {x: "${secrets.KEY}"}`):                         "only in the config of a fetch node",
		node(`inputs: {x: "${inputs.y}"}`):                            "inputs exists only in a node's config",
		node(`inputs: {x: "${outputs.y}"}`):                           "outputs exists only in an edge's condition",
		node(`inputs: {x: "${run.workflowID}"}`):                      `did you mean "workflowId"`,
		node(`inputs: {x: "${nodes.a.y}"}`):                           "no path of edges",
		node(`inputs: {x: "` + strings.Repeat("${1}", 10_001) + `"}`): "at most 10000 expressions",
		node(`inputs: {x: "` + strings.Repeat("${'"+strings.Repeat("a", 4000)+"'}", 70) + `"}`): "of 256 KiB together",
		with("settings: {timeout: 1h}"):                                                                 `must be a whole number, not the text "1h"`,
		with("triggers: [schedule]"):                                                                    "a schedule needs its times",
		with("triggers: [webhook, webhook]"):                                                            "another trigger has the id",
		with("triggers: [{type: manual, config: {path: x}}]"):                                           "takes no config",
		with("channels: {c: {reducer: append}}"):                                                        "does not support channels",
		with("variables: [{name: v, type: number, default: ten}]"):                                      "must be a number, not a string",
		with("variables: [{name: v, type: bool}]"):                                                      `did you mean "boolean"`,
		with("configurableSchema: {type: 1}"):                                                           "not a valid JSON Schema",
		condition("{type: equals, left: x}"):                                                            "needs right",
		node("inputs: {x: " + strings.Repeat("[", 60) + strings.Repeat("]", 60) + "}"):                  "nested more than 64 deep",
		with("variables: [{name: v, type: string, minimum: 1}]"):                                        "only a number takes a minimum",
		with("variables: [{name: v, type: number, enum: [1, a]}]"):                                      "must be a number",
		with("variables: [{name: v, type: number, maximum: 1, default: 2}]"):                            "must be at most 1",
		with("variables: [{name: v, type: string, pattern: '('}]"):                                      "missing closing )",
		with("constants: {c: '${1}'}"):                                                                  "taken as written",
		condition("null"):                                                                               "the condition is empty",
		condition("{type: truthy}"):                                                                     "needs left",
		condition(`{type: regex, left: x, right: "("}`):                                                 "missing closing )",
		condition("a.ok"):                                                                               "under nodes.a",
		condition("nodes.b.ok"):                                                                         "no path of edges",
		graph("check-it b", "{from: check-it, to: b, condition: nodes.check-it.ok}"):                    `is written nodes["check-it"]`,
		graph("a b c", "a -> c", "{from: b, to: c, triggerRule: all_complete}"):                         "must agree on a triggerRule",
		graph("a b", "a -> b -> a"):                                                                     "can never run",
		graph("gate b", "gate -> b"):                                                                    "offers refine, which approves nothing",
		graph("gate b", "{from: gate, to: b, condition: 1 < 2}"):                                        "offers refine, which approves nothing",
		graph("gate b", "{from: gate, to: b, condition: outputs.resumValue.action == 'accept'}"):        `did you mean "resumeValue"`,
		graph("a b", "a -> b", loopback("b", "a")):                                                      "starts at an approval gate",
		graph("a gate", loopback("gate", "a")):                                                          "no path leads from",
		graph("a gate b", "a -> gate", "a -> b", loopback("gate", "a")):                                 "this edge leaves the nodes",
		graph("a gate1 gate2", "a -> gate1 -> gate2", loopback("gate1", "a"), loopback("gate2", "a")):   "would both repeat",
		graph("a gate b c", "a -> gate -> b -> c -> b", loopback("gate", "a")):                          "closes a cycle",
		graph("a gate", "a -> gate", "{from: gate, to: a, loopback: {on: refine, maxIterations: 101}}"): "must be from 1 to 100",
		"id: w\nnodes: [{id: a, type: core.approvalGate, disabled: true}]":                              "a gate cannot be disabled",
		"id: w\nnodes: [{id: a, type: core.subWorkflow, config: {workflowId: w}}]":                      "cannot call itself",
	} {
		if _, err := parse(source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.200s\ngot %v\nwant %q", source, err, want)
		}
	}
}

func TestAMissingCapabilityIsNamed(t *testing.T) {
	_, err := parse(graph("a") + "settings: {compensation: {}}")
	if sent := fault.From(err); sent.Code != fault.CapabilityRequired || sent.Details.RequiredCapability != "compensation" {
		t.Errorf("%+v", sent)
	}
}

func TestRefineMayBeRoutedByACondition(t *testing.T) {
	mustParse(t, graph("gate"))
	mustParse(t, graph("gate yes no",
		`{from: gate, to: yes, condition: {type: equals, left: resumeValue.action, right: accept}}`, "{from: gate, to: no, triggerRule: any_failed, condition: outputs.error.code != ''}"))
}

func TestGraphShape(t *testing.T) {
	wf := mustParse(t, graph("start a b c gate end", "start -> a -> b -> gate -> end", "a -> c -> gate", loopback("gate", "a")))
	var region []string
	for _, node := range wf.Node("gate").Loopback.Region {
		region = append(region, node.ID)
	}
	if got := strings.Join(region, " "); got != "a b c gate" || len(wf.Node("a").In) != 1 || len(wf.Node("gate").Out) != 1 {
		t.Errorf("the region is %s", got)
	}
	for i, edge := range mustParse(t, graph("s a b", "s -> a -> b -> a", "s -> b", "s -> b")).Edges {
		if edge.Index != i || edge.Back != (edge.ID == "b-a") || i == 4 && edge.ID != "s-b-2" {
			t.Errorf("edge %d is %+v", i, edge)
		}
	}
}

func TestRetrySettings(t *testing.T) {
	wf := mustParse(t, `id: w
settings: {maxRetries: 4}
nodes:
  - {id: plain, type: core.noop}
  - {id: own, type: core.noop, settings: {maxRetries: 9, retryDelayMs: 1000, maxRetryDelayMs: 3000}}
  - {id: once, type: core.openwop.http.fetch, config: {url: "https://a.example", retry: {maxAttempts: 1}}}
`)
	own := wf.Node("own").Retry
	got := fmt.Sprint(wf.Node("plain").Retry.Max, wf.Node("once").Retry.Max, own.Max, own.Delay(1), own.Delay(2), own.Delay(100))
	if want := "4 0 9 1s 2s 3s"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if delay := (workflow.Retry{}).Delay(1 << 30); delay != 30*time.Second {
		t.Errorf("the longest default delay is %s", delay)
	}
}

func chain(length int) string {
	var nodes, edges strings.Builder
	for i := 1; i < length; i++ {
		fmt.Fprintf(&nodes, "- {id: n%d, type: core.identity, inputs: {v: \"${nodes.n%d.v + %[1]d}\"}}\n", i, i-1)
		fmt.Fprintf(&edges, "- {from: n%d, to: n%d, condition: outputs.v >= 0}\n", i-1, i)
	}
	return "id: w\nnodes:\n- {id: n0, type: core.identity, inputs: {v: 0}}\n" + nodes.String() + "edges:\n" + edges.String()
}

func TestCompilingIsLinear(t *testing.T) {
	perNode := func(length int) float64 {
		source := chain(length)
		return testing.AllocsPerRun(1, func() { mustParse(t, source) }) / float64(length)
	}
	if small, large := perNode(50), perNode(workflow.MaxNodes); large > small*1.5 {
		t.Errorf("allocations a node grew from %.0f to %.0f", small, large)
	}
}

func TestPatternsShareOneBudget(t *testing.T) {
	letters := strings.Repeat(`\pL`, 300)
	edges := slices.Repeat([]string{"{from: a, to: b, condition: {type: regex, left: x, right: '" + letters + "'}}"}, 250)
	if _, err := parse(graph("a b", edges...)); err == nil || !strings.Contains(err.Error(), "too large together") {
		t.Errorf("%.300v", err)
	}
}

func TestTheChecksOfGatesAreBounded(t *testing.T) {
	ladder := func(gates int) string {
		lines := []string{"g0"}
		for i := 1; i <= gates; i++ {
			from, to := fmt.Sprint("g", i-1), fmt.Sprint("g", i)
			lines = append(lines, to+` edit editRule: edited.a <= original.a, artifact: {a: "${amount}"}`, from+" -> "+to, "{from: "+from+", to: no"+to+", triggerRule: any_failed}", "no"+to)
		}
		return flowOf(payment, lines...)
	}
	mustParse(t, ladder(50))
	if _, err := parse(ladder(499)); err == nil || !strings.Contains(err.Error(), "too many gates and branches") {
		t.Errorf("%.300v", err)
	}
}
