package workflow_test

import (
	"strings"
	"testing"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/userschema"
)

func TestSeed(t *testing.T) {
	wf := mustParse(t, refund)
	variables, err := wf.Seed(values(t, `{"refundId":"r1","amount":9007199254740993,"card":"4242","country":null,"extra":[1]}`))
	want := `{"amount":9007199254740993,"card":"[REDACTED]","country":"no","extra":[1],"refundId":"r1"}`
	if got := string(variables.Object().Logged()); err != nil || got != want {
		t.Errorf("%s, %v", got, err)
	}
	_, err = wf.Seed(values(t, `{"amount":"750","card":4242}`))
	want = "inputs.refundId is required; inputs.amount must be a number, not a string; inputs.card must be a string, not a number"
	if sent := fault.From(err); sent.Message != want || sent.Details.Field != "inputs.refundId" {
		t.Errorf("%+v", sent)
	}
	if card, err := wf.CheckVariable(new(userschema.Budget), "card", expr.String("1")); err != nil || !card.IsSensitive() {
		t.Errorf("%+v, %v", card, err)
	}
	if _, err := wf.CheckVariable(new(userschema.Budget), "amount", expr.Plain([]byte("null"))); err == nil {
		t.Error("a required number took null")
	}
}

func TestConfigurableSchema(t *testing.T) {
	wf := mustParse(t, graph("a")+"configurableSchema: {required: [run], properties: {run: {properties: {recursionLimit: {maximum: 5}}}}}")
	for configurable, fits := range map[string]bool{`{"run":{"recursionLimit":5}}`: true, `{"run":{"recursionLimit":6}}`: false, ``: false} {
		if err := wf.CheckConfigurable("acme", []byte(configurable)); (err == nil) != fits {
			t.Errorf("%s: %v", configurable, err)
		}
	}
}

func TestBind(t *testing.T) {
	wf := mustParse(t, `id: w
variables: [{name: v, type: string, sensitive: true}, {name: unset, type: string}]
nodes:
  - {id: a, type: core.noop, outputSensitivity: {y: true, x: false}}
  - id: b
    type: core.identity
    inputs:
      literal: {type: static, value: "${v}"}
      variable: {type: variable, variableName: v}
      absent: {type: variable, variableName: unset, optional: true}
      connection: {type: connection, nodeId: a, outputKey: x}
      gone: {type: connection, nodeId: a, outputKey: z, optional: true}
      expression: {type: expression, expression: nodes.a.x + 1}
      object: {x: "${nodes.a.x}", y: "is ${nodes.a.y}"}
      json: '{"x":"${nodes.a.x}"}'
      escaped: \${v}
edges:
  - {from: a, to: b, sourceOutput: x, targetInput: carried}
  - {from: a, to: b, sourceOutput: output}
  - {from: a, to: b, sourceOutput: y, targetInput: connection}
  - a -> b
`)
	run := scope{
		variables: expr.Values{"v": expr.Sensitive([]byte(`"s"`))},
		outputs:   map[string]expr.Values{"a": wf.Node("a").MaskOutputs(values(t, `{"x":1,"y":2}`))},
	}
	inputs, err := wf.Node("b").Bind(run, wf.Edges)
	want := `{"carried":1,"connection":1,"escaped":"${v}","expression":2,"input":{"x":1,"y":"[REDACTED]"},"json":"{\"x\":\"1\"}",` +
		`"literal":"${v}","object":{"x":1,"y":"is [REDACTED]"},"variable":"[REDACTED]"}`
	if got := string(inputs.Object().Logged()); err != nil || got != want {
		t.Errorf("%s, %v", got, err)
	}
	if _, err := wf.Node("b").Bind(scope{}, nil); err == nil || !strings.Contains(err.Error(), "input variable: the variable v has no value") {
		t.Errorf("with nothing set: %v", err)
	}
}

func TestAnEdgeCarriesNothingInPlaceOfAnOutputThatWasNotGiven(t *testing.T) {
	wf := mustParse(t, flowOf("id: w", "g gate", "b", "{from: g, to: b, sourceOutput: feedback}"))
	inputs, err := wf.Node("b").Bind(scope{outputs: map[string]expr.Values{"g": values(t, `{"outcome":"approved"}`)}}, wf.Edges)
	if err != nil || len(inputs) != 0 {
		t.Errorf("%v, %v", inputs, err)
	}
}

func TestConditions(t *testing.T) {
	outputs := values(t, `{"p":{"ok":true,"zero":0.0,"list":[{"id":7},"x"],"empty":[],"text":"héllo","big":9007199254740993}}`)
	holds := func(condition string) (bool, error) {
		return mustParse(t, graph("a b", "{from: a, to: b, condition: "+condition+"}")).Edges[0].Holds(scope{}, outputs)
	}
	for condition, want := range map[string]bool{
		`{type: truthy, left: p.ok}`:                           true,
		`{type: truthy, left: p.empty}`:                        true,
		`{type: truthy, left: p.zero}`:                         false,
		`{type: falsy, left: p.no.such.path}`:                  true,
		`{type: equals, left: p.list.0.id, right: 7.0}`:        true,
		`{type: equals, left: p.big, right: 9007199254740992}`: false,
		`{type: equals, left: p.missing, right: null}`:         false,
		`{type: notEquals, left: p.missing, right: 1}`:         true,
		`{type: contains, left: p.text, right: éll}`:           true,
		`{type: contains, left: p.list, right: {id: 7}}`:       true,
		`{type: regex, left: p.text, right: ^h.llo$}`:          true,
		`{type: regex, left: p.missing, right: ".*"}`:          false,
		`{type: expression, expression: outputs.p.big > 5}`:    true,
		`"${!outputs.p.ok}"`:                                   false,
	} {
		if got, err := holds(condition); err != nil || got != want {
			t.Errorf("%s: %v, %v", condition, got, err)
		}
	}
	for condition, want := range map[string]string{
		`{type: contains, left: p.ok, right: true}`:        "p.ok: only a string or an array",
		`{type: notEquals, left: p.list.0.id, right: "7"}`: "cannot compare a number with a string",
		`{type: regex, left: p.list, right: "7"}`:          "not an array",
		`{type: falsy, left: p.text.flagged}`:              "p.text is a string",
		`{type: falsy, left: p.list.id}`:                   "must be an index",
		`{type: falsy, left: p.OK}`:                        "p has no OK, but has ok",
	} {
		if got, err := holds(condition); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, %v", condition, got, err)
		}
	}
	if _, err := holds("outputs.p.text"); err == nil || !strings.Contains(err.Error(), "must give true or false, not a string") {
		t.Errorf("a condition that gives text: %v", err)
	}
}

const constrained = `id: constrained
constants: {limit: 500}
variables:
  - {name: amount, type: number, minimum: 0.01, maximum: 1000}
  - {name: zip, type: string, enum: [01067, 10115], default: 10115}
  - {name: iban, type: string, pattern: '^[A-Z]{2}\d+$', sensitive: true}
  - {name: dryRun, type: boolean, default: true}
  - {name: item1, type: string}
  - {name: tries, type: number, default: 0, input: false}
nodes:
  - {id: gate, type: core.approvalGate, config: {approversList: [ana], actions: [edit-accept], artifact: {amount: "${amount}"}}}
  - {id: pay, type: core.identity, inputs: {over: "${amount > limit}"}}
edges: [gate -> pay]
metadata: {team: payments}
`

func TestInputsAreJudged(t *testing.T) {
	wf := mustParse(t, constrained)
	for inputs, want := range map[string]string{
		`{"amount":null,"dryRun":null,"tries":null}`:          `{"dryRun":true,"limit":500,"tries":0,"zip":"10115"}`,
		`{"amount":0.01,"zip":"01067","item1":"a","item2":1}`: `{"amount":0.01,"dryRun":true,"item1":"a","item2":1,"limit":500,`,
		`{"amount":1000.0000000000000001}`:                    "inputs.amount must be at most 1000",
		`{"amount":0}`:                                        "inputs.amount must be at least 0.01",
		`{"zip":"1"}`:                                         "inputs.zip must be one of '01067', '10115'",
		`{"iban":"secret"}`:                                   "inputs.iban must match the pattern",
		`{"dry_run":false}`:                                   `did you mean "dryRun"`,
		`{"dryRun":true,"DRYRUN":false}`:                      `did you mean "dryRun"`,
		`{"amuont":1}`:                                        `did you mean "amount"`,
		`{"amounts":1}`:                                       `did you mean "amount"`,
		`{"zap":1}`:                                           `"zap":1`,
		`{"limit":1}`:                                         "is a constant",
		`{"tries":1}`:                                         "only the workflow sets it",
	} {
		variables, err := wf.Seed(values(t, inputs))
		got := string(variables.Object().Real)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) || strings.Contains(got, "secret") {
			t.Errorf("%s: got %s, want %s", inputs, got, want)
		}
	}
	if err := wf.RefuseUndeclared(values(t, `{"zap":1}`)); err == nil || !strings.Contains(err.Error(), "takes amount, dryRun, iban, item1, zip") {
		t.Error(err)
	}
	if _, err := wf.Node("gate").Artifact[0].Variable.Check(new(userschema.Budget), expr.Int(1001)); err == nil {
		t.Error("an edit may leave the variable's bounds")
	}
}

func TestARestrictedGateKeepsLimitsFromItsStarter(t *testing.T) {
	const admits = "configurableSchema: {properties: {run: {properties: {recursionLimit: {minimum: 10}}}}}"
	for _, c := range []struct {
		source, run string
		allowed     bool
	}{
		{graph("gate"), `{"recursionLimit":3}`, true},
		{constrained, `{}`, true},
		{constrained, `{"recursionLimit":3}`, false},
		{constrained + "configurableSchema: {type: object}", `{"runTimeoutMs":3}`, false},
		{constrained + admits, `{"recursionLimit":10}`, true},
		{constrained + admits, `{"recursionLimit":3}`, false},
		{constrained + admits, `{"runTimeoutMs":3}`, false},
	} {
		if err := mustParse(t, c.source).CheckConfigurable("acme", []byte(`{"run":`+c.run+`}`)); (err == nil) != c.allowed {
			t.Errorf("%s: %v", c.run, err)
		}
	}
}
