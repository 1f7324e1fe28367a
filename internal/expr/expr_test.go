package expr_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"pgregory.net/rapid"

	"github.com/wophost/wophost/internal/expr"
)

type scope struct{ variables expr.Values }

func (s scope) Variable(name string) (expr.Value, bool) {
	v, ok := s.variables[name]
	return v, ok
}

func (scope) Outputs(nodeID string) (expr.Values, bool) {
	return expr.Values{"status": plain(`200`), "body": expr.Sensitive([]byte(`{"pin":"hunter2"}`))}, nodeID == "pay" || nodeID == "check-refund"
}

func (scope) Run() expr.Run { return expr.Run{ID: "acme/1", Tenant: "acme"} }

func plain(text string) expr.Value { return expr.Plain(jsontext.Value(text)) }

var run = scope{expr.Values{
	"amount": plain(`750`), "rate": plain(`1.10`), "big": plain(`9007199254740993`), "huge": plain(`123456789012345678901234567890`),
	"name": plain(`"Zoë \"Z\""`), "type": plain(`"refund"`), "list": plain(`[3,1,2]`), "order-id": plain(`"o-1"`),
	"order":    plain(`{"z":1,"a":{"items":[{"price":2.5},{"price":4}]},"note":null}`),
	"card":     expr.Sensitive([]byte(`"hunter2"`)),
	"customer": {Real: []byte(`{"name":"Al","ssn":"hunter2"}`), Shown: []byte(`{"name":"Al","ssn":"[REDACTED]"}`)},
	"long":     expr.String(strings.Repeat("a", 500_000)),
}}

func evaluate(source string) (expr.Value, error) {
	program, err := expr.Compile(source)
	if err != nil {
		return expr.Value{}, err
	}
	return program.Eval(run, expr.Values{"n": plain(`2`)})
}

func TestExpressions(t *testing.T) {
	for source, want := range map[string]string{
		`amount > 500`:                                  `true`,
		`amount > 500.5 && rate < 2`:                    `true`,
		`amount == 750.0`:                               `true`,
		`amount * 1.2`:                                  `900`,
		`amount * 1.2 + 1 == 901`:                       `true`,
		`amount / 100`:                                  `7.5`,
		`big * 2 / 2`:                                   `9007199254740993`,
		`7.5 % 2`:                                       `1.5`,
		`-amount`:                                       `-750`,
		`big + 2`:                                       `9007199254740995`,
		`big == 9007199254740992`:                       `false`,
		`rate`:                                          `1.10`,
		`{"id": huge, "a": [big]}`:                      `{"a":[9007199254740993],"id":123456789012345678901234567890}`,
		`"#" + string(huge)`:                            `"#123456789012345678901234567890"`,
		`type + "!"`:                                    `"refund!"`,
		`type(list) == list`:                            `true`,
		`list.sort()[0] + size(list)`:                   `4`,
		`list.map(vars, vars + amount)`:                 `[753,751,752]`,
		`list.filter(amount, amount > 1)`:               `[3,2]`,
		`order.map(key, key)`:                           `["z","a","note"]`,
		`order.a.items.map(i, i.price).sum()`:           `6.5`,
		`order.a.items[1].price`:                        `4`,
		`order.note == null`:                            `true`,
		`vars["order-id"]`:                              `"o-1"`,
		`has(vars.unset) || has(order.nope)`:            `false`,
		`vars.?unset.orValue("none")`:                   `"none"`,
		`order.?nope`:                                   `null`,
		`has(nodes.skipped)`:                            `false`,
		`nodes["check-refund"].status`:                  `200`,
		`nodes.pay.status + inputs.n`:                   `202`,
		`inputs`:                                        `{"n":2}`,
		`run.id.split("/")[0] == run.tenant`:            `true`,
		`math.round(rate)`:                              `1`,
		`math.greatest(amount, 1000)`:                   `1000`,
		`"%.2f".format([rate])`:                         `"1.10"`,
		`base64.encode(bytes(type))`:                    `"cmVmdW5k"`,
		`type.matches("^re") && type.indexOf("f") == 2`: `true`,
		`[type, type.replace("re", "")].join("/") + ["!"].join()`:  `"refund/fund!"`,
		`order.?z.optMap(z, z + 1).orValue(0)`:                     `2`,
		`order.a.items.sortBy(i, -i.price)[0].price`:               `4`,
		`[amount, rate, 3].sort()`:                                 `[1.1,3,750]`,
		`[1, 1, 2].distinct()`:                                     `[1,2]`,
		`timestamp("2026-01-01T00:00:00Z") + duration("36h")`:      `"2026-01-02T12:00:00Z"`,
		`lists.range(20000).map(i, i * 2).filter(i, i > 5).size()`: `19997`,
		`customer.name + "!"`:                                      `"Al!"`,
	} {
		got, err := evaluate(source)
		if err != nil || string(got.Real) != want || got.IsSensitive() {
			t.Errorf("%s = %s (shown %s), %v; want %s", source, got.Real, got.Shown, err, want)
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for source, want := range map[string]string{
		``:                         "empty",
		`amount >`:                 "ends too early",
		`amount = 1`:               "unexpected",
		`count(list)`:              "there is no function count",
		`size(1, 2)`:               "no matching overload",
		`name.matches("(")`:        "missing closing )",
		`nodes[type]`:              "must be followed by a name",
		`unset + 1`:                "unset has no value",
		`order.a.nope`:             "order.a.nope has no value",
		`nodes.skipped.status > 1`: "nodes.skipped.status has no value",
		`name + amount`:            "cannot compute string + int",
		`name > 1`:                 "wrong type",
		`amount / 0.0`:             "division by zero",
		`big * big`:                "overflow",
		`huge + 1`:                 "beyond_64_bits",
		`1e308 * 10`:               "not a finite number",
		`{1: 2}`:                   "strings as its keys",
		`amount.matches("7")`:      "wrong type",
		`amount.indexOf("7")`:      "wrong type",
	} {
		if got, err := evaluate(source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s = %s, %v; want an error with %q", source, got.Real, err, want)
		}
	}
}

func TestWorkIsBounded(t *testing.T) {
	selfNested := `[1]` + strings.Repeat(`.map(x, [x, x, x, x])`, 20)
	for _, source := range []string{
		`lists.range(5000).map(a, lists.range(5000).map(b, a * b))`,
		`[lists.range(2000)].all(l, l.all(a, l.all(b, l.all(c, true))))`,
		`optional.of(1)` + strings.Repeat(`.optMap(x, {"a": x, "b": x, "c": {x == x: 1}.size()})`, 25),
		selfNested, selfNested + ` == [1]`, selfNested + `.flatten(20)`, `"%s".format([` + selfNested + `])`,
		`[long]` + strings.Repeat(`.map(x, x + x)`, 20),
		`[[1]]` + strings.Repeat(`.map(x, x + x)`, 25),
		`long.replace("a", long)`, `long.indexOf(long.substring(250000) + "b")`, `long.split("").join(long)`,
		`lists.range(90000).distinct()`, `long + long + long`,
		`long.matches("a{1,900}b")`, `"a".matches(lists.range(9).map(i, "a{1000}").join())`,
		`lists.range(90000).map(i, size(long))`,
	} {
		if _, err := evaluate(source); err == nil || !strings.Contains(err.Error(), "1,000,000 steps") && !strings.Contains(err.Error(), "1 MiB") {
			t.Errorf("%.60s: %v", source, err)
		}
	}
}

func TestSensitivityFollowsTheData(t *testing.T) {
	for _, source := range []string{
		`card`, `card.substring(3)`, `size(card)`, `[1].map(i, card)`, `customer.ssn + ""`, `[customer]`,
		`nodes.pay.body.pin`, `has(nodes.pay.body.other)`, `nodes.pay[type == "" ? "status" : "body"]`, `customer.?ssn`,
	} {
		if got, err := evaluate(source); err != nil || string(got.Logged()) != `"[REDACTED]"` {
			t.Errorf("%s is logged as %s, %v", source, got.Logged(), err)
		}
	}
	for _, source := range []string{`int(card)`, `order[card]`, `timestamp(card)`, `"a".matches(card + "(")`, `duration(customer.ssn)`} {
		if _, err := evaluate(source); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", source, err)
		}
	}
}

func compileTemplate(source string) (*expr.Template, error) {
	return expr.CompileTemplate(jsontext.Value(source), func(text string, _ []string) (*expr.Text, error) { return expr.CompileText(text) })
}

func TestTemplates(t *testing.T) {
	for _, c := range []struct{ source, want, shown string }{
		{`"${amount}"`, `750`, ``},
		{`"$${amount} for ${name}"`, `"$750 for Zoë \"Z\""`, ``},
		{`" ${list}"`, `" [3,1,2]"`, ``},
		{`{"${key}": ["\\${kept}", "${ {'a': '}'}.a }", 1.50], "b": "${big}"}`, `{"${key}":["${kept}","}",1.50],"b":9007199254740993}`, ``},
		{`"card ${card} of ${customer.name}"`, `"card hunter2 of Al"`, `"card [REDACTED] of Al"`},
		{`"${card}"`, `"hunter2"`, `"[REDACTED]"`},
		{`[1,"${customer}",2]`, `[1,{"name":"Al","ssn":"hunter2"},2]`, `[1,{"name":"Al","ssn":"[REDACTED]"},2]`},
		{`"${nodes.pay}"`, `{"body":{"pin":"hunter2"},"status":200}`, `{"body":"[REDACTED]","status":200}`},
	} {
		template, err := compileTemplate(c.source)
		if err != nil {
			t.Fatalf("%s: %v", c.source, err)
		}
		if got, err := template.Eval(run, nil); err != nil || string(got.Real) != c.want || string(got.Shown) != c.shown {
			t.Errorf("%s = %s shown as %s, %v", c.source, got.Real, got.Shown, err)
		}
	}
	if _, err := compileTemplate(`"a ${amount"`); err == nil || !strings.Contains(err.Error(), "never closed") {
		t.Errorf("an open template: %v", err)
	}
}

func TestATemplateSharesOneBudget(t *testing.T) {
	for _, each := range []string{`"${long}",`, `"${size(long)}",`} {
		template, err := compileTemplate(`[` + strings.Repeat(each, 100) + `0]`)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := template.Eval(run, nil); err == nil {
			t.Errorf("100 times %s passed", each)
		}
	}
}

func TestSecretsAreSeparateParts(t *testing.T) {
	text, err := expr.CompileText("Bearer ${ secrets.API_KEY }")
	if err != nil || len(text.Parts) != 2 || text.Parts[0].Literal != "Bearer " || text.Parts[1].Secret != "API_KEY" {
		t.Fatalf("%+v, %v", text, err)
	}
}

func TestDataIsNeverATemplate(t *testing.T) {
	template, err := compileTemplate(`{"whole":"${v}","inside":"<${v}>","computed":"${v + ''}","n":"${n + 0}"}`)
	if err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.String().Draw(t, "text") + rapid.SampledFrom([]string{"", `${card}`, `","x":"`, `\`}).Draw(t, "tail")
		number := rapid.Int64().Draw(t, "number")
		got, err := template.Eval(scope{expr.Values{"v": expr.String(text), "n": plain(strconv.FormatInt(number, 10))}}, nil)
		var read struct {
			Whole, Inside, Computed string
			N                       int64
		}
		if err == nil {
			err = json.Unmarshal(got.Real, &read, json.MatchCaseInsensitiveNames(true), json.RejectUnknownMembers(true))
		}
		if err != nil || read.Whole != text || read.Inside != "<"+text+">" || read.Computed != text || read.N != number {
			t.Fatalf("%s, %v", got.Real, err)
		}
	})
}

func TestMembersUndoObject(t *testing.T) {
	members, err := run.variables.Object().Members()
	if err != nil || len(members) != len(run.variables) {
		t.Fatal(len(members), err)
	}
	for name, want := range run.variables {
		if got := members[name]; string(got.Real) != string(want.Real) || string(got.Shown) != string(want.Shown) {
			t.Errorf("%s came back as %s shown as %s", name, got.Real, got.Shown)
		}
	}
	if members, _ := expr.Sensitive([]byte(`{"a":1}`)).Members(); !members["a"].IsSensitive() {
		t.Error("a member of a sensitive object is plain")
	}
}

func TestEqualityIsByValue(t *testing.T) {
	for _, c := range []struct {
		a, b string
		want bool
	}{
		{`{"a":1,"b":[2]}`, `{"b":[2.0],"a":1e0}`, true},
		{`"\u0061"`, `"a"`, true},
		{`9007199254740993`, `9007199254740992`, false},
		{`123456789012345678901234567890`, `123456789012345678901234567891`, false},
		{`1`, `"1"`, false},
		{``, `null`, false},
	} {
		if got := expr.Equal([]byte(c.a), []byte(c.b)); got != c.want {
			t.Errorf("%s equals %s: %v", c.a, c.b, got)
		}
	}
}
