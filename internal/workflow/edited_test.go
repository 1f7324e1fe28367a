package workflow_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/workflow"
)

func TestAnEditIsTakenForAnApproval(t *testing.T) {
	const dropped, approved, edited = `as "edited"`, `outputs.outcome == "approved"`, `outputs.outcome == "edited"`
	l := func(lines ...string) []string { return append(lines, editAmount, "pay post amount") }
	byOutcome := func(cases string) []string {
		return l(`x node type: core.flow.switch, config: {value: "${nodes.g.outcome}", cases: {`+cases+"}}", "g -> x", when("x", "pay", `outputs.label == "pay"`))
	}
	checkLoads(t, payment, []loadCase{
		{"only a plain accept", dropped, l(when("g", "pay", approved))},
		{"by its action", dropped, l(when("g", "pay", `outputs.resumeValue.action == "accept" && amount > 0`))},
		{"anything else cancels", dropped, l("undo post topic", "g -> pay", when("g", "undo", `outputs.outcome != "approved"`))},
		{"in a node", dropped, l(`x if nodes.g.outcome == "approved"`, "g -> x", when("x", "pay", "outputs.matched"))},
		{"in a switch", dropped, byOutcome("approved: pay")},
		{"an edit that is only noted", dropped, l("x", when("g", "pay", approved), when("g", "x", edited))},
		{"both", "", l(when("g", "pay", `outputs.outcome in ["approved", "edited"]`))},
		{"both in a switch", "", byOutcome("approved: pay, edited: pay")},
		{"a second look at an edit", "", l("h gate", when("g", "pay", approved), when("g", "h", edited), "h -> pay")},
	})
}

// editOf is for a gate whose artifact is made of whole variables.
func editOf(t *testing.T, original, edited string, ended ...string) workflow.Edit {
	outputs := map[string]expr.Values{}
	for _, id := range ended {
		outputs[id] = expr.Values{}
	}
	before, after := values(t, original), values(t, edited)
	return workflow.Edit{Original: before.Object(), Edited: after.Object(), Before: scope{before, outputs}, After: scope{after, outputs}}
}

func TestAnEditKeepsItsApprovers(t *testing.T) {
	const gate = `g edit artifact: {amount: "${amount}", topic: "${topic}"}, editRule: 'edited.amount <= original.amount * 2 && edited.topic in ["prod", original.topic]'`
	quorum := []string{gate + `, requiredApprovals: "${amount > 1000 ? 2 : 1}"`}
	for _, c := range []struct {
		name          string
		lines         []string
		amount        int
		topic, missed string
	}{
		{"a text that chose the gate", []string{"s", gate, "h gate", when("s", "h", `topic == "prod"`), when("s", "g", `topic != "prod"`), "h -> pay"}, 720, "prod", "h"},
		{"a quorum", quorum, 1400, "test", "g"},
		{"the same quorum", quorum, 900, "prod", ""},
		{"a lower number", []string{gate + `, requiredApprovals: "${amount > 500 ? 2 : 1}"`}, 400, "prod", ""},
		{"a list of people", []string{gate + `, approversList: '${topic == "prod" ? "cfo" : "ana"}'`}, 720, "prod", "g"},
		{"an earlier rule", []string{gate, "h gate autoApprove: amount < 1000", "h -> g"}, 1400, "test", "h"},
	} {
		wf := mustParse(t, flowOf(payment, append(c.lines, "pay post [amount, topic]", "g -> pay")...))
		edit := editOf(t, `{"amount":720,"topic":"test"}`, fmt.Sprintf(`{"amount":%d,"topic":%q}`, c.amount, c.topic), "s")
		if got := wf.Node("g").MissedGate(edit); got != wf.Node(c.missed) {
			t.Errorf("%s: got %v, want %q", c.name, got, c.missed)
		}
	}
}

func TestRejectedItemsAreNotSentWithTheRest(t *testing.T) {
	const each = `c node type: wophost.forEach, config: {workflowId: child, items: "${order.lines}", onChildFailure: collect}`
	for _, c := range []struct{ condition, sent, want string }{
		{"outputs.completed > 0", "order.lines", "acts on the whole list"},
		{"amount > 0", "[order.lines, nodes.c.completed]", "acts on the whole list"},
		{"outputs.completed > 0", "amount", "acts on the whole list"},
		{`outputs.results.exists(r, r.status == "completed")`, "order.lines", "acts on the whole list"},
		{`outputs.results.all(r, r.status == "completed")`, "order.lines", "<nil>"},
		{"outputs.completed > 0", "nodes.c.results", "<nil>"},
		{"outputs.completed == size(order.lines)", "order.lines", "<nil>"},
	} {
		_, err := workflow.Load([]string{write(t, map[string]string{
			"w.yaml": flowOf(payment, each, "pay post "+c.sent, when("c", "pay", c.condition)), "child.yaml": flowOf("id: child\nvariables: [{name: item, type: object}]", "g gate"),
		})}, catalog)
		if !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s, %s: got %v, want %q", c.condition, c.sent, err, c.want)
		}
	}
}

func TestAMemoAmendsNothing(t *testing.T) {
	const send = `send node type: core.openwop.http.fetch, config: {method: POST, url: "https://a.example/${topic}", body: {to: "${topic}", memo: "For ${amount} EUR"}}`
	for draft, want := range map[string]bool{"draft post amount": true, "draft": true} {
		gate := mustParse(t, flowOf(payment, draft, editAmount, send, "draft -> g -> send")).Node("g")
		edit := editOf(t, `{"amount":720}`, `{"amount":650}`)
		if _, ignored := gate.IgnoredEdit(edit, workflow.EditReaders{}); (ignored != "") != want {
			t.Errorf("%s: got %v", draft, ignored)
		}
	}
}

func TestAnEditReachesANodeThatRunsForOneValueAlone(t *testing.T) {
	const head = "id: w\nvariables: [{name: amount, type: number}, {name: env, type: string}]"
	const gate = `g edit artifact: {amount: "${amount}", env: "${env}"}`
	for _, c := range []struct {
		edges     []string
		isIgnored bool
	}{
		{[]string{when("g", "a", `env == "prod"`), when("g", "b", `env == "test"`)}, false},
		{[]string{when("g", "a", `env == "prod"`), when("g", "b", `env != "prod"`)}, true},
		{[]string{when("g", "a", `env == "prod"`), "g -> b"}, true},
		{[]string{when("g", "a", `env == "prod" || amount < 5`), when("g", "b", `env == "test"`)}, true},
	} {
		wf := mustParse(t, flowOf(head, append(c.edges, gate, "a post amount", "b post amount * 2")...))
		edit := editOf(t, `{"amount":1,"env":"prod"}`, `{"amount":1,"env":"test"}`)
		if _, why := wf.Node("g").IgnoredEdit(edit, workflow.EditReaders{}); (why != "") != c.isIgnored {
			t.Errorf("%v: got %q", c.edges, why)
		}
	}
}
