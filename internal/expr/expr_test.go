package expr_test

import (
	"fmt"
	"math/big"
	"os"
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
	"price":    plain(`19.99`), "whole": plain(`1.0`), "vast": plain(`1e999999`),
	"long": expr.String(strings.Repeat("a", 500_000)),
}}

func evaluate(source string) (expr.Value, error) {
	program, err := expr.Compile(source)
	if err != nil {
		return expr.Value{}, err
	}
	return program.Eval(run, expr.Values{"n": plain(`2`)})
}

func TestTheDialectIsFrozen(t *testing.T) {
	vectors, err := os.ReadFile("testdata/dialect.txt")
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(vectors)) {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		if source, want, ok := strings.Cut(line, "  =>  "); ok {
			if got, err := evaluate(source); err != nil || string(got.Real) != want || got.IsSensitive() {
				t.Errorf("%s = %s (shown %s), %v; want %s", source, got.Real, got.Shown, err, want)
			}
			continue
		}
		source, want, ok := strings.Cut(line, "  !!  ")
		if got, err := evaluate(source); !ok || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s = %s, %v; want an error with %q", source, got.Real, err, want)
		}
	}
}

func TestArithmeticIsExact(t *testing.T) {
	program, err := expr.Compile(`[a + b, a - b, a * b, a * b / b, a < b]`)
	if err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, func(t *rapid.T) {
		number := rapid.StringMatching(`-?[1-9][0-9]{0,20}(\.[0-9]{1,20})?`)
		a, b := number.Draw(t, "a"), number.Draw(t, "b")
		x, _ := new(big.Rat).SetString(a)
		y, _ := new(big.Rat).SetString(b)
		want := fmt.Sprintf("[%s,%s,%s,%s,%t]", new(big.Rat).Add(x, y).FloatString(40), new(big.Rat).Sub(x, y).FloatString(40),
			new(big.Rat).Mul(x, y).FloatString(40), a, x.Cmp(y) < 0)
		if got, err := program.Eval(scope{expr.Values{"a": plain(a), "b": plain(b)}}, nil); err != nil || !expr.Equal(got.Real, []byte(want)) {
			t.Fatalf("got %s, %v; want %s", got.Real, err, want)
		}
	})
}

func TestNullIsNotWrittenIntoText(t *testing.T) {
	template, err := compileTemplate(`"Dear ${order.note}"`)
	if err != nil {
		t.Fatal(err)
	}
	if got, err := template.Eval(run, nil); err == nil || !strings.Contains(err.Error(), "`order.note`: null cannot be written") {
		t.Errorf("got %s, %v", got.Real, err)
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
		{`0.10000000000000000001`, `0.1`, false},
		{`[1e30]`, `[1000000000000000000000000000000]`, true},
		{``, `null`, false},
	} {
		if got := expr.Equal([]byte(c.a), []byte(c.b)); got != c.want {
			t.Errorf("%s equals %s: %v", c.a, c.b, got)
		}
	}
}
