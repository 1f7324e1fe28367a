package form_test

import (
	"net/url"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/console/form"
)

// submit adds what a browser sends for a field that nobody touched.
func submit(f *form.Field, sent url.Values) url.Values {
	for _, field := range f.Fields {
		submit(field, sent)
	}
	for _, option := range f.Options {
		if option.Chosen {
			sent.Add(f.Name, option.Value)
		}
	}
	if f.Options == nil {
		sent.Set(f.Name, strings.NewReplacer("\r\n", "\r\n", "\r", "\r\n", "\n", "\r\n", "\x00", "\uFFFD").Replace(f.Typed))
	}
	return sent
}

func TestAnUntouchedValueComesBackExactly(t *testing.T) {
	for _, value := range []string{
		`"a\r\nb\rc\n\u0000"`, `""`, `9007199254740993`, `1.10`, `null`, `false`, `[]`, `{}`, `[1,{"a":2}]`,
		`{"z":"","a":{"b":{"c":1e400},"":null},"t":true," s ":" x "}`,
	} {
		field := form.FromValue("f", "", jsontext.Value(value), nil)
		if got, err := field.Read(submit(field, url.Values{})), form.Mistakes(field); string(got) != value || err != nil {
			t.Errorf("%s came back as %s, %v", value, got, err)
		}
	}
}

func TestAnEditKeepsEachType(t *testing.T) {
	field := form.FromValue("f", "", jsontext.Value(`{"text":"a","number":1,"flag":true,"list":[1]}`), nil)
	got := field.Read(url.Values{"f.0": {""}, "f.1": {" 2 "}, "f.2": {"false"}, "f.3": {"[ 2,\r\n3 ]"}})
	if string(got) != `{"text":"","number":2,"flag":false,"list":[2,3]}` {
		t.Errorf("got %s, %v", got, form.Mistakes(field))
	}
}

func TestAnswersFollowTheirSchema(t *testing.T) {
	const invalid = "invalid"
	for _, test := range []struct{ schema, sent, want string }{
		{`{"type":"string"}`, `f=12`, `"12"`},
		{`{"type":"string"}`, `f=`, ``},
		{`{"type":"integer"}`, `f=9007199254740993`, `9007199254740993`},
		{`{"type":"number"}`, `f=1,"admin":true`, invalid},
		{`{"type":"number"}`, `f=true`, invalid},
		{`{"enum":[1,"1",null]}`, `f=null`, `null`},
		{`{"enum":["a"]}`, `f=7`, invalid},
		{`{"oneOf":[{"const":"a","title":"A"},{"const":"b"}]}`, `f="b"`, `"b"`},
		{`{"type":"array","items":{"enum":["a","b","c"]}}`, `f="c"&f="a"`, `["a","c"]`},
		{`{"properties":{"a":{"type":"boolean"},"b":{"type":"string"}}}`, `f.0=true`, `{"a":true}`},
		{`{"properties":{"a":{"type":"string"}}}`, ``, ``},
		{`{"type":["string","null"]}`, `f=null`, `null`},
		{`true`, `f={"a":1,"a":2}`, invalid},
		{`{"type":"string","maxLength":80}`, "f=1 Main St%0D%0ALeeds", `"1 Main St\nLeeds"`},
		{`{"type":"string"}`, "f=A-1042%0D%0A", `"A-1042"`},
		{`{"type":"number","default":1.125}`, `f=1.125`, `1.125`},
		{`{"type":"number","maximum":5}`, `f=6`, invalid},
		{`{"required":["a"],"properties":{"a":{"type":"string"},"b":{"type":"string"}}}`, `f.1=x`, invalid},
		{`{"required":["a"],"properties":{"a":{"type":"string"}}}`, ``, ``},
		{`{"type":"string","format":"email"}`, `f=ana`, invalid},
		{`{"type":"string","format":"email"}`, `f=+ana@example.com+`, `"ana@example.com"`},
		{`true`, `f=1 2`, invalid},
		{`true`, "f=" + strings.Repeat("[", 57) + strings.Repeat("]", 57), invalid},
	} {
		sent, _ := url.ParseQuery(test.sent)
		field := form.FromSchema("f", "Question", jsontext.Value(test.schema))
		got, err := field.Read(sent), form.Mistakes(field)
		if err != nil {
			got = jsontext.Value(invalid)
		}
		if string(got) != test.want {
			t.Errorf("%s with %s: got %s, %v", test.schema, test.sent, got, err)
		}
	}
}

func TestNumbersAsPeopleTypeThem(t *testing.T) {
	const notANumber = "must be a number, such as 1200 or 0.5, with no unit"
	for typed, want := range map[string]string{
		"1200": "1200", " +12 ": "12", "007": "7", ".5": "0.5", "5.": "5", "12,5": "12.5", "19.90": "19.90", "−3": "-3", "１２": "12", "1e3": "1e3",
		"1,200.50": "1200.50", "1.200,50": "1200.50", "1 200,50": "1200.50", "1\u202f200": "1200", "1'200.5": "1200.5",
		"1,200,000": "1200000", "1.200.000": "1200000", "12,34,567": "1234567", "0.125": "0.125", "0,125": "0.125", "1234.567": "1234.567", "1.2340": "1.2340",
		"1.200":  "can be read in two ways; write 1200 or 1.2",
		"-1,000": "can be read in two ways; write -1000 or -1",
		"1.234":  "can be read in two ways; write 1234 or 1.2340",
		"1,2,3":  notANumber, "12 5": notANumber, "€12": notANumber, "12%": notANumber, "10²": notANumber, ".": notANumber, "-": notANumber, "--1": notANumber, "1.200.50": notANumber,
	} {
		field := form.FromSchema("f", "Amount", jsontext.Value(`{"type":"number"}`))
		if got := string(field.Read(url.Values{"f": {typed}})) + field.Problem; got != want {
			t.Errorf("%q: got %s, want %s", typed, got, want)
		}
	}
}

func TestTheFieldsOfAFormShareOneBudget(t *testing.T) {
	// The pattern is charged for its size and the text's, though it matches at once.
	const text = `{"type":"string","pattern":"^a|[ab]{900}c"}`
	for size, fits := range map[int]bool{10: true, 30_000: false} {
		group := form.FromSchema("f", "", jsontext.Value(`{"type":"object","properties":{"a":`+text+`,"b":`+text+`,"c":`+text+`,"d":`+text+`}}`))
		form.ShareBudget("acme", group)
		sent := url.Values{}
		for _, field := range group.Fields {
			sent.Set(field.Name, strings.Repeat("a", size))
		}
		group.Read(sent)
		if first, last := group.Fields[0].Problem, group.Fields[3].Problem; first != "" || (last == "") != fits {
			t.Errorf("at %d characters, the first has %q and the last %q", size, first, last)
		}
	}
}
