package workflow_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/wophost/wophost/internal/workflow"
)

// flowOf writes a workflow from lines. One with an arrow, or that starts with
// {from:, is an edge; any other is a node: its id, a kind and its config.
func flowOf(head string, lines ...string) string {
	var nodes, edges []string
	for _, line := range lines {
		if strings.Contains(line, "->") || strings.HasPrefix(line, "{from:") {
			edges = append(edges, line)
			continue
		}
		id, rest, _ := strings.Cut(line, " ")
		kind, rest, _ := strings.Cut(rest, " ")
		nodes = append(nodes, "{id: "+id+", "+map[string]string{
			"":     "type: core.noop",
			"gate": "type: core.approvalGate, config: {" + rest + "}",
			"edit": "type: core.approvalGate, config: {actions: [accept, reject, edit-accept], " + rest + "}",
			"post": `type: core.openwop.http.fetch, config: {method: POST, url: "https://a.example", body: {v: "${` + rest + `}"}}`,
			"free": `type: core.openwop.http.fetch, withoutApproval: true, config: {method: POST, url: "https://a.example", body: {v: "${` + rest + `}"}}`,
			"get":  `type: core.openwop.http.fetch, config: {url: "https://a.example"}`,
			"set":  "type: core.setVariable, config: {" + rest + "}",
			"copy": "type: core.identity, inputs: {" + rest + "}",
			"if":   "type: core.flow.if, config: {condition: '" + rest + "'}",
			"call": "type: core.subWorkflow, config: {" + rest + "}",
			"node": rest,
		}[kind]+"}")
	}
	return head + "\nnodes:\n- " + strings.Join(nodes, "\n- ") + "\nedges: [" + strings.Join(edges, ", ") + "]\n"
}

func when(from, to, condition string) string {
	return "{from: " + from + ", to: " + to + ", condition: '" + condition + "'}"
}

type loadCase struct {
	name string
	// want is part of the error or, after "warning: ", of a warning. It is empty for a workflow that loads clean.
	want  string
	lines []string
}

func checkLoads(t *testing.T, head string, cases []loadCase) {
	t.Helper()
	for _, c := range cases {
		wf, err := parse(flowOf(head, c.lines...))
		got := fmt.Sprint(err)
		if err == nil {
			got = strings.Join(wf.WarningLines(), "\n")
		}
		want, isWarning := strings.CutPrefix(c.want, "warning: ")
		if !strings.Contains(got, want) || c.want != "" && isWarning != (err == nil) || c.want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
		checkWaivers(t, c.name, flowOf(head, c.lines...), parseError)
	}
}

const (
	payment = `id: w
constants: {vat: 0.2}
variables: [{name: amount, type: number}, {name: price, type: number}, {name: topic, type: string}, {name: order, type: object}]`
	editAmount = `g edit artifact: {amount: "${amount}"}`
)

func TestNothingActsOnAValueFromBeforeAnEdit(t *testing.T) {
	const instead = "read nodes.g.artifact instead"
	l := func(lines ...string) []string { return lines }
	checkLoads(t, payment, []loadCase{
		{"written back", "", l(editAmount, "pay post amount * 100", "g -> pay")},
		{"the whole artifact is written back", "", l(`g edit artifact: "${order}"`, "pay post order.total", "g -> pay")},
		{"written back through the port", "", l(`g node type: core.approvalGate, inputs: {artifact: {a: "${amount}"}}, config: {actions: [edit-accept]}`, "pay post amount", "g -> pay")},
		{"the artifact output", "", l(`g edit artifact: {cents: "${amount * 100}"}`, "pay post nodes.g.artifact.cents", "g -> pay")},
		{"no artifact", "has no artifact", l("g edit title: Go?", "next", "g -> next")},
		{"no artifact and nothing after", "", l("g edit title: Go?", "tell post amount", "{from: g, to: tell, triggerRule: any_failed}")},
		{"a computed member", instead, l(`g edit artifact: {cents: "${amount * 100}"}`, "pay post amount", "g -> pay")},
		{"a member of a variable", instead, l(`g edit artifact: {total: "${order.total}"}`, "pay post order", "g -> pay")},
		{"another member of it", "", l(`g edit artifact: {total: "${order.total}"}`, "pay post [order.id, nodes.g.artifact.total]", "g -> pay")},
		{"one variable in two members", instead, l(`g edit artifact: {a: "${amount}", b: "${amount}"}`, "pay post amount", "g -> pay")},
		{"a constant", instead, l(`g edit artifact: {vat: "${vat}"}`, "pay post vat", "g -> pay")},
		{"a member computed again", "may edit that alone", l(`g edit artifact: {a: "${amount}", fee: "${amount * vat}"}`, "pay post amount * 0.2", "g -> pay")},
		{"beside a computed member", "", l(`g edit artifact: {a: "${amount}", fee: "${amount * vat}"}`, "pay post amount", "g -> pay")},
		{"an earlier output", instead, l("get post topic", `g edit artifact: "${nodes.get.body}"`, "pay post nodes.get.body.amount", "get -> g -> pay")},
		{"what a service was asked", "", l("get post topic", `g edit artifact: "${nodes.get.body}"`, "pay post [topic, nodes.g.artifact]", "get -> g -> pay")},
		{"a derived variable", "cents was worked out from amount", l(`s set name: cents, value: "${amount * 100}"`, editAmount, "pay post cents", "s -> g -> pay")},
		{"derived after the gate", "", l(`s set name: cents, value: "${amount * 100}"`, editAmount, "pay post cents", "g -> s -> pay")},
		{"what the variable came from", instead, l(`s set name: amount, value: "${price * 2}"`, editAmount, "pay post price", "s -> g -> pay")},
		{"a service's answer about it", "nodes.quote.body.fee was worked out", l("quote post amount", editAmount, "pay post nodes.quote.body.fee", "quote -> g -> pay")},
		{"a copy", "nodes.c.a was worked out", l(`c copy a: "${amount}", t: "${topic}"`, editAmount, "pay post nodes.c.a", "c -> g -> pay")},
		{"a copy of something else", "", l(`c copy a: "${amount}", t: "${topic}"`, editAmount, "pay post [nodes.c.t, amount]", "c -> g -> pay")},
		{"an earlier test", "nodes.big.matched was worked out", l("big if amount > 9", editAmount, "pay", "big -> g", when("g", "pay", "nodes.big.matched"))},
		{"carried by an edge", "was worked out", l(`c copy a: "${amount}"`, editAmount, "pay", "c -> g -> pay", "{from: c, to: pay, sourceOutput: a}")},
		{"the artifact is carried by an edge", instead, l("get post topic", "g edit title: Go?", "pay post nodes.get.body", "{from: get, to: g, sourceOutput: body, targetInput: artifact}", "g -> pay")},
		{"a connection port", instead, l("get post topic", `g edit artifact: "${nodes.get.body}"`, "pay copy v: {type: connection, nodeId: get, outputKey: body}", "get -> g -> pay")},
		{"passed to a child", instead, l(`g edit artifact: {cents: "${amount * 100}"}`, "c call workflowId: c, inputMapping: {sum: amount}", "g -> c")},
		{"set anew after the gate", "", l(`g edit artifact: {c: "${amount * 1}"}`, `s set name: amount, value: "${nodes.g.artifact.c}"`, "pay post amount", "g -> s -> pay")},
		{"set anew on one way only", instead, l(`g edit artifact: {c: "${amount * 1}"}`, `s set name: amount, value: "${nodes.g.artifact.c}"`, "pay post amount", when("g", "s", `topic == "x"`), "s -> pay", "g -> pay")},
		{"after a rejection", "", l(`g edit artifact: {c: "${amount * 1}"}`, "tell post amount", "pay", "g -> pay", "{from: g, to: tell, triggerRule: any_failed}")},
		{"side by side", `"pay" can run while "g" waits`, l(editAmount, "pay post amount")},
		{"the first of two ways", "can run while", l("s", editAmount, "pay post amount", "s -> g", "{from: s, to: pay, triggerRule: any_success}", "{from: g, to: pay, triggerRule: any_success}")},
		{"round the gate", "", l("s", editAmount, "pay post amount", when("s", "g", "amount > 500"), when("s", "pay", "amount <= 500"), "g -> pay")},
		{"the other branch", "", l("s", editAmount, "now post amount", "pay post amount", when("s", "g", `amount > 500 || topic != "tea"`), when("s", "now", `400 >= amount && topic in ["tea"]`), "g -> pay")},
		{"branches that overlap", "can run while", l("s", editAmount, "now post amount", "pay post amount", when("s", "g", "amount >= 500"), when("s", "now", "amount <= 500"), "g -> pay")},
		{"a branch that runs regardless", "can run while", l("s", "x", editAmount, "now post amount", when("s", "g", "amount > 5"), when("s", "x", "amount <= 5"), "{from: x, to: now, triggerRule: all_complete}")},
		{"a second gate", "", l(editAmount, `h gate artifact: {amount: "${amount}"}`, "pay post amount", "g -> h -> pay")},
		{"a second gate edits the first one's artifact", "read nodes.h.artifact", l(editAmount, `h edit artifact: "${nodes.g.artifact}"`, "pay post amount", "g -> h -> pay")},
		{"the first gate's artifact", "read nodes.g.artifact", l(`h gate artifact: {amount: "${amount}"}`, editAmount, "pay post nodes.h.artifact.amount", "h -> g -> pay")},
		{"what an earlier gate approved", `an approver here may change what "h" has approved`, l(`h gate title: "${amount}?"`, editAmount, "pay post amount", "h -> g -> pay")},
		{"an edit past a higher tier", `decides whether "cfo" is asked`, l("s", "cfo gate", editAmount, "pay post amount", when("s", "cfo", "amount > 5000"), when("s", "g", "amount <= 5000"), "cfo -> pay", "g -> pay")},
		{"an edit past a quorum", "decides who may pass", l(editAmount+`, requiredApprovals: "${amount > 5 ? 2 : 1}"`, "pay post amount", "g -> pay")},
		{"a rule that approves small ones", "", l(editAmount+", autoApprove: amount < 5", "pay post amount", "g -> pay")},
		{"a bounded edit", "", l(editAmount+`, editRule: edited.amount <= original.amount, requiredApprovals: "${amount > 5 ? 2 : 1}"`, "pay post amount", "g -> pay")},
		{"the next pass of a cycle", instead, l("s", "pay post order.total", `g edit artifact: {t: "${order.total}"}`, "s -> pay -> g", when("g", "pay", "nodes.g.artifact.t > 0"))},
		{"a cycle that drafts anew", "", l("s", "draft post topic", "render post nodes.draft.body", `g edit artifact: "${nodes.draft.body}"`, "s -> draft -> render -> g", when("g", "draft", "nodes.g.artifact.more"))},
		{"an edit that nothing reads", "reads what was approved", l("g edit artifact: {amount: 720}", "pay post topic", "g -> pay")},
		{"a write while a gate waits", `"s" can change amount while`, l(`g gate title: "${amount}?"`, "s set name: amount, value: 1")},
	})
}

func TestNoWayLeadsPastAGateUnnoticed(t *testing.T) {
	const refine = "g gate actions: [accept, reject, refine]"
	l := func(lines ...string) []string { return append(lines, "pay post amount") }
	checkLoads(t, payment, []loadCase{
		{"anything but a rejection", "offers refine", l(refine, when("g", "pay", `outputs.resumeValue.action != "reject"`))},
		{"only the feedback", "offers refine", l(refine, when("g", "pay", `has(outputs.resumeValue.feedback)`))},
		{"the outcome", "", l(refine, when("g", "pay", `outputs.outcome == "approved"`))},
		{"a refine goes its own way", "", l(`g gate actions: [edit-accept, refine], artifact: {a: "${amount + 1}"}`, "end", when("g", "end", `outputs.outcome == "edited"`), when("g", "pay", `outputs.outcome == "sent-back"`))},
		{"all_complete", "under all_complete", l("g gate", "{from: g, to: pay, triggerRule: all_complete}")},
		{"all_complete, meant", "", l("g gate", "undo free amount", "g -> pay", "{from: g, to: undo, triggerRule: all_complete}")},
		{"any_success", "under any_success", l("s", "g gate", "s -> g", "{from: s, to: pay, triggerRule: any_success}", "{from: g, to: pay, triggerRule: any_success}")},
		{"either gate", "", l("g gate", "h gate", "{from: h, to: pay, triggerRule: any_success}", "{from: g, to: pay, triggerRule: any_success}")},
	})
}

func TestADefaultDecidesNoGateUnlessItSaysSo(t *testing.T) {
	const head = `id: w
constants: {fixed: 500}
variables:
  - {name: amount, type: number}
  - {name: limit, type: number, default: 500}
  - {name: chosen, type: number, default: 500, input: true}
  - {name: boss, type: string, default: ana}
  - {name: done, type: boolean, default: false}
  - {name: own, type: boolean, default: false, input: false}`
	const limit = `"limit" decides whether the gate "g" runs`
	l := func(lines ...string) []string { return append(lines, "s", "pay") }
	checkLoads(t, head, []loadCase{
		{"a threshold", limit, l("g gate", when("s", "g", "amount > limit"))},
		{"a constant or an input", "", l("g gate", when("s", "g", "amount > fixed && amount > chosen"))},
		{"an approver", `"boss" decides`, l(`g gate approversList: ["${boss}"]`)},
		{"a title", "", l(`g gate title: "${boss}"`)},
		{"through a test", limit, l("big if amount > limit", "g gate", when("big", "g", "outputs.matched"))},
		{"through a service", limit, l("risk post limit", "g gate", when("risk", "g", "outputs.body.high"))},
		{"further up", limit, l("g gate", when("s", "pay", "amount > limit"), "pay -> g")},
		{"a way round", limit, l("g gate", "s -> g", "{from: g, to: pay, triggerRule: any_success}", "{from: s, to: pay, triggerRule: any_success, condition: limit > 0}")},
		{"branches that rejoin", "", l("g gate", "a", "b", when("s", "a", "amount > limit"), when("s", "b", "limit >= amount"), "a -> g", "b -> g")},
		{"a branch elsewhere", "", l("g gate", "s -> g", when("s", "pay", "amount > limit"))},
		{"after the gate", "", l("g gate", when("g", "pay", "amount > limit"))},
		{"a flag", `a condition tests "done"`, l("g gate", "ok set name: done, value: true", "g -> ok", "{from: ok, to: pay, triggerRule: all_complete, condition: done}")},
		{"a flag that is no input", "", l("g gate", "ok set name: own, value: true", "g -> ok", "{from: ok, to: pay, triggerRule: all_complete, condition: own}")},
		{"setting a constant", `"fixed" is a constant`, l("x set name: fixed, value: 1")},
	})
}

func TestWhatCanNeverMatchIsRefused(t *testing.T) {
	const head = `id: w
constants: {limits: {low: 5}, mode: test}
variables: [{name: account, type: string}, {name: tier, type: string, enum: [gold, basic]}, {name: items, type: array}, {name: order, type: object}]`
	var cases []loadCase
	for condition, want := range map[string]string{
		`account == 4711`:                                   "a string never equals a number",
		`items.exists(i, account != 1)`:                     "a string never equals a number",
		`items.exists(account, account != 1)`:               "",
		`account in ["a", 1]`:                               "a string never equals a number",
		`account > 5`:                                       "cannot be compared",
		`"a" in account`:                                    "a.contains(b)",
		`account + "" == 0`:                                 "a string never equals a number",
		`tier == "Gold"`:                                    `"Gold" is none of the possible values: "gold", "basic"`,
		`tier == "gold" && mode == "live"`:                  "",
		`account == null || order.n == 1 || items[0] == ""`: "",
		`type(account) == string && 1 == 2`:                 "",
		`items.length > 0`:                                  "write size(...)",
		`has(limits.lo)`:                                    `did you mean "low"`,
		`account`:                                           "must give true or false",
		`run.tenant == 1`:                                   "never equals",
		`nodes.get.status == "200"`:                         "a number never equals a string",
		`has(nodes.get.headers.ETag)`:                       `write "etag"`,
		`nodes.c.nn == 1`:                                   `did you mean "n"`,
		`nodes.c.who == 1`:                                  "a string never equals a number",
		`outputs.resumeValue.action == "approve"`:           "none of the possible values",
		`outputs.artifact.acount == "x"`:                    `did you mean "account"`,
		`outputs.artifact.account == 1`:                     "a string never equals a number",
	} {
		cases = append(cases, loadCase{condition, want, []string{
			"get post 1", `c copy n: 1, who: "${account}"`, `g gate artifact: {account: "${account}"}`, "b", "get -> c -> g", when("g", "b", condition),
		}})
	}
	for condition, want := range map[string]string{
		`{type: equals, left: matched, right: "true"}`: "a boolean never equals a string",
		`{type: equals, left: branch, right: yes}`:     "none of the possible values",
		`{type: truthy, left: matched.ok}`:             "can never have a value",
		`{type: equals, left: branch, right: then}`:    "",
	} {
		cases = append(cases, loadCase{condition, want, []string{"a if 1 < 2", "b", "{from: a, to: b, condition: " + condition + "}"}})
	}
	checkLoads(t, head, cases)
}

func TestRulesReachAcrossCalls(t *testing.T) {
	const child = "id: child\nvariables: [{name: sum, type: number}, {name: bound, type: number, default: 1, input: true}, {name: own, type: number, input: false}]"
	children := map[string]string{
		"edits":   flowOf(child, `g edit artifact: {sum: "${sum}"}`, `s set name: cents, value: "${sum * 100}"`, "end", "g -> s -> end"),
		"derives": flowOf(child, `g edit artifact: {sum: "${sum}"}`, `s set name: cents, value: "${sum * 100}"`, "end", "s -> g -> end"),
		"decides": flowOf(child, "s", "g gate approversList: [ana]", when("s", "g", "sum > bound")),
	}
	const parent = "id: w\nvariables: [{name: amount, type: number}, {name: limit, type: number, default: 5}]"
	for _, c := range []struct{ child, config, reads, want string }{
		{"edits", "inputMapping: {sum: amount}", "amount", "take that with outputMapping"},
		{"edits", "inputMapping: {sum: amount}, outputMapping: {amount: sum, c: cents}", "[amount, c]", "<nil>"},
		{"derives", "inputMapping: {sum: amount}, outputMapping: {c: cents}", "c", "c keeps its old value"},
		{"decides", "inputMapping: {sum: amount, bound: limit}", "amount", `"limit" decides whether the gate "c" runs`},
		{"decides", "inputMapping: {Sum: amount}", "amount", `did you mean "sum"`},
		{"decides", "inputMapping: {own: amount}", "amount", `"own" is not an input`},
		{"decides", "outputMapping: {amount: summ}", "amount", `did you mean "sum"`},
	} {
		source := flowOf(parent, "c call workflowId: child, "+c.config, "pay post "+c.reads, "c -> pay")
		_, err := workflow.Load([]string{write(t, map[string]string{"w.yaml": source, "child.yaml": children[c.child]})}, catalog)
		if !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s, %s: got %v, want %q", c.child, c.config, err, c.want)
		}
	}
}
