package workflow_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/workflow"
)

// fetchNode is a line for flowOf. Its withoutApproval may be empty.
func fetchNode(id, withoutApproval, config string) string {
	if withoutApproval != "" {
		withoutApproval = "withoutApproval: " + withoutApproval + ", "
	}
	return id + " node type: core.openwop.http.fetch, " + withoutApproval + "config: {" + config + "}"
}

func postOf(body string) string { return `method: POST, url: "https://a.example", body: ` + body }

const showsAmount = "g gate title: '${amount}'"

func TestAnActionSendsNothingThatNobodySaw(t *testing.T) {
	const unseen, showsSum, paysSum = "no approver at", "g gate title: '${nodes.a.body.sum}'", "pay post nodes.b.body.sum"
	const ask = "b node type: core.clarificationGate, config: {questions: [{id: q, question: How much}]}"
	l := func(lines ...string) []string { return lines }
	checkLoads(t, strings.Replace(payment, "type: number", "type: number, required: true", 1), []loadCase{
		{"a later lookup", unseen, l("b get", showsAmount, paysSum, "g -> b -> pay")},
		{"a lookup beside the gate", unseen, l("b get", showsAmount, paysSum, "g -> pay", "b -> pay")},
		{"an earlier one that is not shown", unseen, l("b get", showsAmount, paysSum, "b -> g -> pay")},
		{"beside the approved value", unseen, l("b get", showsAmount, "pay post amount + nodes.b.body.fee", "g -> b -> pay")},
		{"looked up again", unseen, l("a get", "b get", showsSum, paysSum, "a -> g -> b -> pay")},
		{"quoted again", unseen, l("a post topic", "b post topic", showsSum, paysSum, "a -> g -> b -> pay")},
		{"the latest build", unseen, l("b get", showsAmount, "pay post nodes.b.body.id", "g -> b -> pay")},
		{"a later question", unseen, l(ask, showsAmount, "pay post nodes.b.resumeValue", "g -> b -> pay")},
		{"by way of a variable", unseen, l("b get", `x set name: sum, value: "${nodes.b.body.sum}"`, showsAmount, "pay post sum", "g -> b -> x -> pay")},
		{"text that is written afterwards", unseen, l("b post topic", showsAmount, fetchNode("pay", "", postOf(`{text: "Dear all, ${nodes.b.body.text}"}`)), "g -> b -> pay")},
		{"said to be meant", "", l("b get", showsAmount, fetchNode("pay", "[amount, b]", postOf(`"${nodes.b.body}"`)), "g -> b -> pay")},
		{"which excuses no gate", "does not wait", l("b get", showsAmount, fetchNode("pay", "[b]", postOf(`"${nodes.b.body}"`)), "b -> pay")},
		{"the payment's id", "", l("b post amount", showsAmount, "ship post [nodes.b.body.payment_id, nodes.b.status]", "g -> b -> ship")},
		{"what was paid is no id", unseen, l("b post amount", showsAmount, "ship post nodes.b.body.paid", "g -> b -> ship")},
		{"a draft's id", "", l("b post amount", showsAmount, "send post nodes.b.body.id", "b -> g -> send")},
		{"a token", "", l("b post topic", showsAmount, fetchNode("pay", "", postOf(`"${amount}", headers: {Authorization: "Bearer ${nodes.b.body.token}"}`)), "g -> b -> pay")},
		{"the rest of a shown answer", "", l("a get", showsSum, "pay post [nodes.a.body.sum, nodes.a.body.iban]", "ship post nodes.a.body.street", "a -> g -> pay -> ship")},
		{"in place of the shown part", unseen, l("a get", showsSum, "pay post nodes.a.body.gross", "a -> g -> pay")},
		{"in place of a shown input", unseen, l("a get", "g gate title: '${amount} to ${nodes.a.body.name}'", "pay post [nodes.a.body.name, nodes.a.body.sum]", "a -> g -> pay")},
		{"compared", "", l("a get", "b get", showsSum, paysSum, "a -> g -> b", when("b", "pay", "outputs.body.sum == nodes.a.body.sum"))},
		{"compared in a node", "", l("b get", "x if nodes.b.body.sum <= amount", showsAmount, paysSum, "g -> b -> x", when("x", "pay", "outputs.matched"))},
		{"with a margin", "", l("b get", showsAmount, paysSum, "g -> b", when("b", "pay", "!(outputs.body.sum > amount * 1.05) && topic != \"\""))},
		{"compared the wrong way", unseen, l("b get", showsAmount, paysSum, "g -> b", when("b", "pay", "outputs.body.sum >= amount"))},
		{"one member of all that is sent", unseen, l("b get", showsAmount, "pay post nodes.b.body", "g -> b", when("b", "pay", "outputs.body.sum == amount"))},
		{"a mismatch that goes on", unseen, l("b get", "x if nodes.b.body.sum <= amount", showsAmount, paysSum, "g -> b -> x", when("x", "pay", `outputs.branch == "else"`))},
		{"asked again if it has risen", "", l("b get", showsAmount, "h gate title: '${nodes.b.body.sum}'", paysSum, "g -> b", "h -> pay", when("b", "h", "outputs.body.sum > amount"), when("b", "pay", "amount >= outputs.body.sum"))},
		{"under a later gate's threshold", unseen, l("b get", showsAmount, "h gate title: '${nodes.b.body.sum}'", paysSum, "g -> b", "h -> pay", when("b", "h", "outputs.body.sum > 9"), when("b", "pay", "outputs.body.sum <= 9"))},
		{"or its rule", unseen, l("b get", showsAmount, "h gate title: '${nodes.b.body.sum}', autoApprove: nodes.b.body.sum < 9", paysSum, "g -> b -> h -> pay")},
		{"lines that are not shown", "requester chooses", l(showsAmount, "pay post order.lines", "g -> pay")},
		{"either of two gates, one of them blind", unseen, l("b get", showsAmount, "h gate title: '${nodes.b.body.sum}'", paysSum, "b -> g", "b -> h", under("any_success", "g", "pay", ""), under("any_success", "h", "pay", ""))},
		{"escalated to a blind one", unseen, l("b get", showsAmount, "h gate title: '${nodes.b.body.sum}'", paysSum, "b -> h", under("any_failed", "h", "g", `outputs.outcome == "timed-out"`), under("any_success", "g", "pay", ""), under("any_success", "h", "pay", ""))},
		{"after a timeout", unseen, l("b get", showsAmount, paysSum, under("any_failed", "g", "b", `outputs.outcome == "timed-out"`), "b -> pay")},
		{"a fallback", unseen, l("a post amount", "b get", showsAmount, paysSum, "g -> a", under("any_failed", "a", "b", ""), "b -> pay")},
		{"a margin of the requester's", unseen, l("b get", showsAmount, paysSum, "g -> b", when("b", "pay", "outputs.body.sum <= amount + price"))},
		{"amended and sent in again", "", l("r", "s", "b get", `x set name: amount, value: "${nodes.b.body.sum}"`, showsAmount, "pay post amount",
			"r -> s", when("s", "g", "amount > 5"), when("s", "pay", "amount <= 5"), "g -> pay", under("any_failed", "g", "b", ""), "b -> x -> s")},
		{"in a header", unseen, l("b get", showsAmount, fetchNode("pay", "", postOf(`{}, headers: {X-Account: "${nodes.b.body.account}"}`)), "g -> b -> pay")},
		{"only tested", unseen, l("b get", showsAmount, paysSum, "g -> b", when("b", "pay", "outputs.body.sum > 0"))},
		{"compared on another branch", unseen, l("b get", "x", showsAmount, paysSum, "g -> b -> pay", when("b", "x", "outputs.body.sum != amount"))},
		{"shown at a second gate", idle, l("b get", showsAmount, "h gate title: '${nodes.b.body.sum}'", paysSum, "g -> b -> h -> pay")},
		{"in place of the gate", unseen, l("s", "b get", showsAmount, paysSum, when("s", "g", "amount > 5"), when("s", "b", "amount <= 5"), "b -> pay")},
		{"a number that is not shown", "requester chooses", l(showsAmount, "pay post amount + price", "g -> pay")},
		{"and need not be", "", l(showsAmount, fetchNode("pay", "[price]", postOf(`"${amount + price}"`)), "g -> pay")},
		{"a tip on top of a threshold", "requester chooses", l("g gate title: '${amount + price}', autoApprove: amount < 5", "pay post amount + price", "g -> pay")},
		{"a threshold on the total", "", l("g gate title: '${amount + price}', autoApprove: amount + price < 5", "pay post amount + price", "g -> pay")},
		{"a threshold on the claim", unseen, l("a get", showsSum, "pay post nodes.a.body.sum", when("a", "g", "amount > 5"), when("a", "pay", "amount <= 5"), "g -> pay")},
		{"a threshold on the risk", "", l("a get", showsSum, "pay post nodes.a.body.sum", when("a", "g", "outputs.body.risky"), when("a", "pay", "!outputs.body.risky"), "g -> pay")},
		{"it only sets the quorum", unseen, l("b get", showsAmount+`, requiredApprovals: "${nodes.b.body.sum > 5 ? 2 : 1}"`, paysSum, "b -> g -> pay")},
		{"the approver's own addition", "", l("h gate resumeSchema: {properties: {sum: {}}}", "pay post nodes.h.resumeValue.sum", "h -> pay")},
		{"in place of what was asked", "", l(showsAmount+", resumeSchema: {properties: {amount: {}}}", "pay post nodes.g.resumeValue.?amount.orValue(amount)", "g -> pay")},
		{"which an earlier one did not see", unseen, l(showsAmount, "h gate resumeSchema: {properties: {sum: {}}}", "pay post nodes.h.resumeValue.sum", "g -> h -> pay")},
		{"shown as a total", "", l("g gate title: '${amount * price}'", "pay post [amount, price]", "g -> pay")},
	})
}

func TestARequesterCannotPresetAnUnshownNumber(t *testing.T) {
	lines := []string{"s", "x set name: fee, value: 2", showsAmount, "pay post amount + fee", when("s", "x", "amount > 5"), "x -> g", "s -> g -> pay"}
	const head = "id: w\nvariables: [{name: amount, type: number}, {name: fee, type: number, default: 1"
	checkLoads(t, head+"}]", []loadCase{{"an input", "requester chooses", lines}})
	checkLoads(t, head+", input: false}]", []loadCase{{"no input", "", lines}})
}

func TestAGetThatMayActWaitsToo(t *testing.T) {
	const acts = "A GET counts as acting"
	get := func(query string) string { return fetchNode("b", "", `url: "https://a.example?`+query+`"`) }
	l := func(lines ...string) []string { return append(lines, showsAmount) }
	checkLoads(t, payment, []loadCase{
		{"a build hook", acts, l("b get")},
		{"whose answer is only shown", acts, l(get("t=${topic}"), `x copy id: "${nodes.b.body.id}"`, "b -> x")},
		{"one that the run returns, beside the approved call", "", l(get("t=${topic}"), "pay post amount", `x copy v: "${nodes.b.body}"`, "g -> pay -> x", "b -> x")},
		{"sent an amount", acts, l(get("a=${amount}"), "x", when("b", "x", "outputs.body.ok"))},
		{"after a rejection too", acts, l(get("t=${topic}"), under("all_complete", "g", "b", ""))},
		{"when the gate is skipped", acts, l("s", get("t=${topic}"), when("s", "g", "amount < 5"), "s -> b", "g -> b")},
		{"after the grant", "", l(get("a=${amount}"), "g -> b")},
		{"before the gate", "", l(get("a=${amount}"), "b -> g")},
		{"a lookup that a condition uses", "", l(get("t=${topic}"), "pay post amount", "g -> pay", when("b", "pay", "outputs.body.ok"))},
		{"one that only leads to a note", acts, l(get("t=${topic}"), "x", when("b", "x", "outputs.body.ok"))},
	})
}

func linked(t *testing.T, parent, child string) (*workflow.Workflow, *workflow.Workflow, *workflow.Link) {
	t.Helper()
	above, below := mustParse(t, parent), mustParse(t, child)
	link, err := (&workflow.Linker{
		Catalog: catalog, Find: func(string) (*workflow.Workflow, error) { return below, nil }, KnowsRules: func(string) bool { return true },
	}).Link(above)
	if err != nil {
		t.Fatal(err)
	}
	return above, below, link
}

func TestAChildThatIsPushedLaterIsJudgedBeforeARunStarts(t *testing.T) {
	const child, call = "id: child\nvariables: [{name: amount, type: number}, {name: item, type: number}]", "c call workflowId: child, inputMapping: {amount: amount}"
	for _, c := range []struct {
		want          string
		child, parent []string
	}{
		{"in child sends nodes.b.body.sum", []string{"b get", "pay post nodes.b.body.sum", "b -> pay"}, []string{call, "g -> c"}},
		{"<nil>", []string{"b get", "pay post nodes.b.body.sum", when("b", "pay", "outputs.body.sum == amount")}, []string{call, "g -> c"}},
		{"<nil>", []string{"pay post amount", "ship post nodes.pay.body.id", "pay -> ship"}, []string{call, "g -> c"}},
		{"sends sum", []string{"b get", `x set name: sum, value: "${nodes.b.body.sum}"`, "b -> x"}, []string{call + ", outputMapping: {sum: sum}", "pay post [amount, sum]", "g -> c -> pay"}},
		{"in child sends", []string{"b get", "h gate title: '${nodes.b.body.sum}', autoApprove: nodes.b.body.sum < 9", "pay post nodes.b.body.sum", "b -> h -> pay"}, []string{call, "g -> c"}},
		{"<nil>", []string{"b get", "h gate title: '${nodes.b.body.sum}'", "pay post nodes.b.body.sum", "b -> h -> pay"}, []string{call, "g -> c"}},
		{"sends nodes.c.results", []string{"h gate", "b get", "h -> b"}, []string{`c node type: wophost.forEach, config: {workflowId: child, items: [1]}`, "pay post nodes.c.results", "g -> c -> pay"}},
		{"A GET counts", []string{fetchNode("pay", "", `url: "https://a.example?a=${amount}"`)}, []string{call}},
	} {
		parent, _, link := linked(t, flowOf(payment, append(c.parent, showsAmount)...), flowOf(child, c.child...))
		if _, err := link.Apply(parent).Seed(nil); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

func TestAnEditReachesEveryAction(t *testing.T) {
	const gate = `g edit artifact: {amount: "${amount}", topic: "${topic}"}`
	edit := editOf(t, `{"amount":720,"topic":"a"}`, `{"amount":650,"topic":"a"}`)
	for _, c := range []struct {
		name, other string
		refused     bool
	}{
		{"paid by its id", "b post topic", true},
		{"with a memo", fetchNode("b", "", `method: POST, url: "https://a.example/${topic}", body: {memo: "For ${amount} EUR"}`), true},
		{"with no data at all", fetchNode("b", "", `method: POST, url: "https://a.example/payments/run"`), true},
		{"a reload", fetchNode("b", "", postOf("{mode: live}")), false},
		{"a ticket is closed", fetchNode("b", "", `method: PATCH, url: "https://a.example/tickets/${topic}", body: {status: solved}`), false},
		{"a mail from a template", fetchNode("b", "", `method: POST, url: "https://a.example/mail", body: {to: "${topic}", template: paid}`), false},
		{"only as metadata", fetchNode("b", "", postOf(`{invoice: "${topic}", metadata: {amount: "${amount}"}}`)), true},
		{"by a GET", fetchNode("b", "", `url: "https://a.example/${topic}/pay"`), true},
		{"by the first call's id", "b post nodes.a.body.id", false},
		{"by its own id, with the first call's", "b post [topic, nodes.a.body.id]", true},
		{"a flag", "b post amount > 500", true},
		{"a command", fetchNode("b", "", postOf(`{query: "mutation { pay(id: ${topic}) }"}`)), true},
		{"a message", fetchNode("b", "", postOf(`{to: "${order.email}", text: "We have paid ${topic}"}`)), false},
		{"said to be meant", fetchNode("b", "[edited.amount]", postOf(`"${topic}"`)), false},
		{"said of another member", fetchNode("b", "[edited.topic]", postOf(`"${topic}"`)), true},
	} {
		wf := mustParse(t, flowOf(payment, gate, "a post [amount, topic]", c.other, "g -> a -> b"))
		if _, why := wf.Node("g").IgnoredEdit(edit, workflow.EditReaders{}); strings.Contains(why, `"b" acts without amount`) != c.refused {
			t.Errorf("%s: got %q", c.name, why)
		}
	}
	checkLoads(t, payment, []loadCase{
		{"no edit is possible", "warning: nodes[0]: every edit will be refused", []string{editAmount, "a post amount", "b post topic", "g -> a -> b"}},
		{"how long access lasts", "", []string{editAmount, "a post topic", `w node type: core.flow.wait, config: {seconds: "${amount}"}`, fetchNode("b", "[w]", postOf(`"${topic}"`)), "g -> a -> w -> b"}},
	})

	const child = "id: child\nvariables: [{name: amount, type: number}, {name: topic, type: string}]"
	const call = "c call workflowId: child, inputMapping: {amount: amount, topic: topic}"
	for sent, refused := range map[string]bool{"topic": true, "[amount, topic]": false} {
		parent, _, link := linked(t, flowOf(payment, gate, call, "g -> c"), flowOf(child, "a post amount", "b post "+sent))
		if _, why := parent.Node("g").IgnoredEdit(edit, workflow.EditReaders{Link: link}); (why != "") != refused {
			t.Errorf("a child that sends %s: got %q", sent, why)
		}
		parent, asks, _ := linked(t, flowOf(payment, call+", outputMapping: {amount: amount, topic: topic}", "a post amount", "b post "+sent, "c -> a -> b"), flowOf(child, gate, "end", "g -> end"))
		readers := workflow.EditReaders{ParentActs: true, ParentTakes: []string{"amount", "topic"}, Parent: parent.Node("c").AfterChild(workflow.ParentReads{})}
		if _, why := asks.Node("g").IgnoredEdit(edit, readers); (why != "") != refused {
			t.Errorf("a parent that sends %s: got %q", sent, why)
		}
	}
}

func TestOnlyCompletedItemsCountAsApproved(t *testing.T) {
	const each = `c node type: wophost.forEach, config: {workflowId: child, items: "${order.lines}", onChildFailure: collect}`
	for sent, refused := range map[string]bool{
		`nodes.c.results.filter(r, r.status != 'failed')`:                   true,
		`nodes.c.results.filter(r, r.status != 'rejected')`:                 true,
		`nodes.c.results.filter(r, r.status != 'failed').map(r, r.outputs)`: true,
		`size(nodes.c.results)`:                                             true,
		`nodes.c.results.map(r, r.runId)`:                                   true,
		`10 - nodes.c.rejected`:                                             true,
		`nodes.c.results.filter(r, r.status == 'completed')`:                false,
		`nodes.c.results.filter(r, has(r.outputs))`:                         false,
		`nodes.c.completed`:                                                 false,
	} {
		_, _, link := linked(t, flowOf(payment, each, "pay post "+sent, "c -> pay"), flowOf("id: child\nvariables: [{name: item, type: object}]", "g gate"))
		if strings.Contains(fmt.Sprint(link.Problems), "may count items") != refused || !refused && len(link.Problems) > 0 {
			t.Errorf("%s: got %v", sent, link.Problems)
		}
	}
	_, _, link := linked(t, flowOf(payment, each, "pay post order", when("c", "pay", `outputs.results.all(r, r.status != "failed")`)), flowOf("id: child\nvariables: [{name: item, type: object}]", "g gate"))
	if len(link.Problems) == 0 {
		t.Error("a condition that takes a rejection for an approval loads")
	}
}

// stored writes a definition as an earlier release took it: a withoutApproval, which lets it be parsed today, is taken out again.
func stored(t *testing.T, lines ...string) *workflow.Workflow {
	t.Helper()
	document := string(mustParse(t, flowOf(payment, lines...)).Document)
	wf := restore(t, []byte(strings.ReplaceAll(document, `"withoutApproval":true,`, "")), catalog)
	if len(wf.Problems) == 0 {
		t.Errorf("%v is not marked", lines)
	}
	return wf
}

func TestAStoredDefinitionGoesOnUnlessItWouldDepartFromTheApproval(t *testing.T) {
	type ended = map[string]expr.Values
	sum := func(n string) expr.Values { return values(t, `{"body":{"sum":`+n+`}}`) }
	granted := values(t, `{"outcome":"approved"}`)
	again := []string{"a get", "b get", "g gate title: '${nodes.a.body.sum}'", "pay free nodes.b.body.sum", "a -> g -> b -> pay"}
	twins := []string{"s", showsAmount, "h gate", "pay free amount", "other free amount", when("s", "g", "amount <= 5"), when("s", "h", "amount > 5"), "g -> pay", "h -> other"}
	overlapping := restore(t, []byte(strings.NewReplacer(`"withoutApproval":true,`, "", `amount <= 5`, "amount <= 9").Replace(string(mustParse(t, flowOf(payment, twins...)).Document))), catalog)
	for _, c := range []struct {
		name  string
		wf    *workflow.Workflow
		ended ended
		fails bool
	}{
		{"a second lookup that agrees", stored(t, again...), ended{"a": sum("7"), "g": granted, "b": sum("7.0")}, false},
		{"one that differs", stored(t, again...), ended{"a": sum("7"), "g": granted, "b": sum("9")}, true},
		{"another unseen answer", stored(t, "b get", showsAmount, "pay free nodes.b.body.sum", "g -> b -> pay"), ended{"g": granted, "b": sum("9")}, false},
		{"an unseen number", stored(t, showsAmount, "pay free price", "g -> pay"), ended{"g": granted}, false},
		{"a GET beside the gate", stored(t, showsAmount, fetchNode("pay", "true", `url: "https://a.example"`)), nil, false},
		{"the first of two twins", overlapping, ended{"g": granted}, false},
		{"the second", overlapping, ended{"g": granted, "h": granted, "other": sum("7")}, true},
	} {
		if _, err := c.wf.Node("pay").Bind(scope{expr.Values{"amount": expr.Int(7)}, c.ended}, nil); (err != nil) != c.fails {
			t.Errorf("%s: got %v", c.name, err)
		}
	}
}
