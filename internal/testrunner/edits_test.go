package testrunner_test

import (
	"strings"
	"testing"
)

// order is a workflow whose gate g comes after those nodes and edges, and leads to a call that sends qty and sku.
func order(nodes, gate, edges string) string {
	return `id: w
variables: [{name: qty, type: number, default: 2, input: true}, {name: price, type: number, default: 100, input: true}, {name: sku, type: string, default: a, input: true}]
nodes: [` + nodes + `,
  {id: g, type: core.approvalGate, config: {actions: [accept, edit-accept, reject], ` + gate + `}},
  {id: buy, type: core.openwop.http.fetch, config: {method: POST, url: "https://a.example/buy", body: {qty: "${qty}", sku: "${sku}"}}}]
edges: [` + edges + `, g -> buy]`
}

const (
	members = `artifactData: {qty: "${qty}", sku: "${sku}"`
	calc    = `{id: s, type: core.identity, inputs: {total: "${price * qty}"}}`
	set     = `{id: s, type: core.setVariable, config: {name: total, value: "${price * qty}"}}`
	lookup  = `{id: s, type: core.openwop.http.fetch, config: {url: "https://a.example/items/${sku}"}}`
)

// wantEdit makes the edit, which must be refused with those words if there are any.
func wantEdit(t *testing.T, workflow, artifact, refused, expect string) {
	t.Helper()
	test := "people: {ada: {}}\nresponses: {buy: {}"
	if strings.Contains(workflow, "a.example/items/") {
		test += ", s: {body: {id: i1, name: Nails, ok: true}}"
	}
	test += "}\ncases: [{name: c, steps: [{edit: g, by: ada, artifact: {" + artifact + "}"
	if refused != "" {
		wantPass(t, test+", refused: '"+refused+"'}], expect: {outcome: waiting}}]", workflow)
	} else {
		wantPass(t, test+"}], expect: {outcome: completed, "+expect+"}}]", workflow)
	}
}

func TestATitleFollowsAnEditOrSaysThatItDoesNot(t *testing.T) {
	for _, c := range []struct{ nodes, title, edit, want string }{
		{calc, "${qty} for ${nodes.s.total}", "qty: 50, sku: a", "50 for 5000"},
		{set, "${qty} for ${total}", "qty: 50, sku: a", "50 for 5000"},
		{lookup, "${qty} ${nodes.s.body.name}", "qty: 50, sku: a", "50 Nails"},
		{lookup, "${qty} ${nodes.s.body.name}", "qty: 50, sku: b", "Before the edit: 2 Nails"},
		{`{id: s, type: core.setVariable, config: {name: price, value: "${price * qty}"}}`, "${price}", "qty: 50, sku: a", "Before the edit: 200"},
		{`{id: s, type: core.identity, inputs: {total: "${price * qty}"}, outputSensitivity: {total: true}}`, "For ${nodes.s.total}", "qty: 50, sku: a", "For [REDACTED]"},
	} {
		wantEdit(t, order(c.nodes, members+`}, title: "`+c.title+`"`, "s -> g"), c.edit, "", `gates: [{title: "`+c.want+`"}]`)
	}
}

func TestAnEditLeavesNoMemberBehind(t *testing.T) {
	for _, c := range []struct{ nodes, shown, edit, refused string }{
		{calc, "nodes.s.total", "qty: 3, sku: a, x: 200", "change it too, to 300"},
		{set, "total", "qty: 3, sku: a, x: 200", "change it too, to 300"},
		{calc, "price * qty", "qty: 3, sku: a, x: 200", "change it too, to 300"},
		{calc, "nodes.s.total", "qty: 3, sku: a, x: 300", ""},
		{calc, "nodes.s.total", "qty: 3, sku: a, x: 1", "no later node acts on x"},
		{calc, "nodes.s.total", "qty: 2, sku: b, x: 200", ""},
		{lookup, "nodes.s.body.name", "qty: 2, sku: b, x: Nails", "x came of the old value of sku"},
		{lookup, "nodes.s.body.name", "qty: 3, sku: a, x: Nails", ""},
	} {
		wantEdit(t, order(c.nodes, members+`, x: "${`+c.shown+`}"}`, "s -> g"), c.edit, c.refused, "")
	}
	wantEdit(t, order(lookup, members+`, draft: "${nodes.s.body.name}"}`, "s -> g"), "qty: 2, sku: b, draft: Nails", "", "")
}

func TestAnEditMustPassTheConditionsBeforeItsGate(t *testing.T) {
	const stop, keptOut = `, {id: stop, type: core.fail}`, "would not have come this far"
	when := func(to, condition string) string { return "{from: s, to: " + to + ", condition: '" + condition + "'}" }
	for _, c := range []struct{ nodes, edges, edit, refused string }{
		{calc + stop, when("g", "qty <= 10") + ", " + when("stop", "qty > 10"), "qty: 50, sku: a", keptOut},
		{calc + stop, when("g", "qty <= 10") + ", " + when("stop", "qty > 10"), "qty: 10, sku: b", ""},
		{calc + stop, "s -> g, " + when("stop", "qty > 10"), "qty: 50, sku: a", keptOut},
		{calc, when("g", "outputs.total <= 1000"), "qty: 11, sku: a", keptOut},
		{calc, when("g", "outputs.total <= 1000"), "qty: 10, sku: a", ""},
		{calc, when("g", "qty >= 2"), "qty: 1, sku: a", keptOut},
		{`{id: s, type: core.flow.if, config: {condition: qty <= 10}}`, when("g", "outputs.matched"), "qty: 11, sku: a", keptOut},
		{`{id: s, type: core.flow.if, config: {condition: qty <= 10}}`, when("g", "outputs.matched"), "qty: 9, sku: a", ""},
		{calc, when("g", "qty > 1") + ", " + when("buy", "qty <= 1"), "qty: 1, sku: a", ""},
		{lookup, when("g", "outputs.body.ok"), "qty: 2, sku: b", "checked for the old value of sku"},
		{lookup, when("g", "outputs.body.ok"), "qty: 9, sku: a", ""},
	} {
		wantEdit(t, order(c.nodes, members+"}", c.edges), c.edit, c.refused, "")
	}
}

func TestAnEditedItemCountsWhereItsArtifactIsWhatIsSent(t *testing.T) {
	const child = `id: one
variables: [{name: item, type: object, required: true}]
nodes: [{id: g, type: core.approvalGate, config: {artifactData: "${item}", actions: [accept, edit-accept, reject]}}]`
	const approved = `nodes.e.results.filter(r, r.status == "completed")`
	for sent, want := range map[string]string{
		approved + ".map(r, r.outputs.artifact)":    "[{id: a, amount: 3}]",
		approved + ".map(r, r.outputs.artifact.id)": "[]",
	} {
		wantPass(t, `people: {ada: {}}
responses: {pay: {}}
cases:
- name: c
  inputs: {rows: [{id: a, amount: 5}]}
  steps: [{edit: g, by: ada, artifact: {id: a, amount: 3}}]
  expect: {outcome: completed, calls: [{body: {rows: `+want+`}}]}`, `id: w
variables: [{name: rows, type: array, required: true}]
nodes:
- {id: e, type: wophost.forEach, config: {workflowId: one, items: "${rows}", onChildFailure: collect}}
- {id: pay, type: core.openwop.http.fetch, config: {method: POST, url: "https://a.example/pay", body: {rows: '${`+sent+`}'}}}
edges: [e -> pay]`, child)
	}
}

func TestOnlyASmallerSizeAsksForLess(t *testing.T) {
	const workflow = `id: w
variables: [{name: NAME, type: TYPE, default: WAS, input: true}]
nodes:
- {id: s, type: core.openwop.http.fetch, config: {url: "https://a.example/items/${json.encode(NAME)}"}}
- {id: g, type: core.approvalGate, config: {actions: [accept, edit-accept, reject], artifactData: {NAME: "${NAME}"}}}
- {id: buy, type: core.openwop.http.fetch, config: {method: POST, url: "https://a.example/buy", body: {NAME: "${NAME}"}}}
edges: [{from: s, to: g, condition: outputs.body.ok}, g -> buy]`
	const unchecked = "was checked for the old value"
	for _, c := range []struct{ name, kind, was, now, refused string }{
		{"amount", "number", "900", "100", ""},
		{"price", "number", "900", "100", unchecked},
		{"olderThanDays", "number", "365", "30", unchecked},
		{"users", "array", "[a, b]", "[a]", ""},
		{"keepUsers", "array", "[a, b]", "[a]", unchecked},
	} {
		wantEdit(t, strings.NewReplacer("NAME", c.name, "TYPE", c.kind, "WAS", c.was).Replace(workflow), c.name+": "+c.now, c.refused, "")
	}
}

func TestALowerPriceDoesNotSkipThoseWhoApproveIt(t *testing.T) {
	const workflow = `id: w
variables: [{name: price, type: number, default: 900, input: true}]
nodes:
- {id: g, type: core.approvalGate, config: {actions: [accept, edit-accept, reject], artifactData: {price: "${price}"},
    requiredApprovals: "${price < 800 ? 2 : 1}", editRule: edited.price >= 500}}
- {id: buy, type: core.openwop.http.fetch, config: {method: POST, url: "https://a.example/sell", body: {price: "${price}"}}}
edges: [g -> buy]`
	wantEdit(t, workflow, "price: 700", "people who were not asked", "")
	wantEdit(t, workflow, "price: 850", "", "calls: [{body: {price: 850}}]")
}

func TestACallGetsTheNumbersInATotalThatItSends(t *testing.T) {
	const workflow = `id: w
variables: [{name: qty, type: number, default: 10, input: true}]
nodes:
- {id: g, type: core.approvalGate, config: {actions: [accept, edit-accept, reject], artifactData: {qty: "${qty}", total: "${qty * 5}"}}}
- {id: buy, type: core.openwop.http.fetch, config: {method: POST, url: "https://a.example/pay", body: {amount: "${nodes.g.artifact.total}"}}}
edges: [g -> buy]`
	wantEdit(t, workflow, "qty: 4, total: 20", "", "calls: [{body: {amount: 20}}]")
	wantEdit(t, workflow, "qty: 4, total: 50", "no later node acts on qty", "")
}

func TestAGateAskedOnATimeoutMayEditFreely(t *testing.T) {
	const gate = `actions: [accept, edit-accept, reject], artifactData: {amount: "${amount}"}`
	wantPass(t, `people: {ada: {}}
responses: {pay: {}}
cases: [{name: c, steps: [{pass: 2d}, {edit: cfo, by: ada, artifact: {amount: 120}}], expect: {outcome: completed, calls: [{body: {amount: 120}}]}}]`, `id: w
variables: [{name: amount, type: number, default: 100, input: true}]
nodes:
- {id: g, type: core.approvalGate, config: {`+gate+`, timeout: 1d}}
- {id: cfo, type: core.approvalGate, config: {`+gate+`}}
- {id: pay, type: core.openwop.http.fetch, config: {method: POST, url: "https://a.example/pay", body: {amount: "${amount}"}}}
edges:
- {from: g, to: cfo, condition: outputs.outcome == "timed-out", triggerRule: any_failed}
- {from: g, to: pay, triggerRule: any_success}
- {from: cfo, to: pay, triggerRule: any_success}`)
}

func TestAShownIDOutlivesAnEditOnlyIfItIsOfAHold(t *testing.T) {
	for path, refused := range map[string]string{"holds": "", "builds": "x came of the old value of qty"} {
		made := `{id: s, type: core.openwop.http.fetch, withoutApproval: true, config: {method: POST, url: "https://a.example/items/` + path + `", body: {qty: "${qty}"}}}`
		wantEdit(t, order(made, members+`, x: "${nodes.s.body.id}"}`, "s -> g"), "qty: 1, sku: a, x: i1", refused, "")
	}
}

func TestWhatAnEditRuleFixesMayBeReadFromItsSource(t *testing.T) {
	flow := func(rule string) string {
		return `id: w
variables: [{name: amount, type: number}]
nodes:
- {id: get, type: core.openwop.http.fetch, config: {url: "https://a.example/order"}}
- {id: g, type: core.approvalGate, config: {actions: [accept, edit-accept], editRule: '` + rule + `', artifactData: {amount: "${amount}", order: "${nodes.get.body}"}}}
- ` + posts("do", "refunds", `amount: "${amount}", charge: "${nodes.get.body.chargeId}"`) + "\nedges: [get -> g -> do]"
	}
	const test = `people: {ada: {}}
responses: {get: {body: {chargeId: c}}, do: {}}
cases:
- name: c
  inputs: {amount: 9}
  steps:
  - {edit: g, by: ada, artifact: {amount: 5, order: {chargeId: d}}, refused: breaks the gate}
  - {edit: g, by: ada, artifact: {amount: 5, order: {chargeId: c}}}
  expect: {outcome: completed, calls: [{node: get}, {node: do, body: {amount: 5, charge: c}}]}`
	wantPass(t, test, flow("edited.amount <= original.amount && edited.order == original.order"))
	for _, rule := range []string{"edited.amount < 5 || edited.order == original.order", "edited.order.chargeId <= original.order.chargeId", "edited.order.id == original.order.id"} {
		if _, err := load(t, test, flow(rule)); err == nil || !strings.Contains(err.Error(), "keeps its old value") {
			t.Errorf("with %s: %v", rule, err)
		}
	}
}
