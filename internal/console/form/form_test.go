package form_test

import (
	"net/url"
	"strconv"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/console/form"
	"github.com/wophost/wophost/internal/fault"
)

// submit adds what a browser sends for a field that nobody touched.
func submit(f *form.Field, sent url.Values) url.Values {
	for _, field := range f.Fields {
		submit(field, sent)
	}
	for i, option := range f.Options {
		if option.Chosen {
			sent.Add(f.Name, strconv.Itoa(i))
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
		field := form.FromValue("f", "", jsontext.Value(value))
		if got, err := field.Read(submit(field, url.Values{})); string(got) != value || err != nil {
			t.Errorf("%s came back as %s, %v", value, got, err)
		}
	}
}

func TestAnEditKeepsEachType(t *testing.T) {
	field := form.FromValue("f", "", jsontext.Value(`{"text":"a","number":1,"flag":true,"list":[1]}`))
	got, err := field.Read(url.Values{"f.0": {""}, "f.1": {" 2 "}, "f.2": {"1"}, "f.3": {"[ 2,\r\n3 ]"}})
	if string(got) != `{"text":"","number":2,"flag":false,"list":[2,3]}` || err != nil {
		t.Errorf("got %s, %v", got, err)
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
		{`{"enum":[1,"1",null]}`, `f=2`, `null`},
		{`{"enum":["a"]}`, `f=7`, ``},
		{`{"oneOf":[{"const":"a","title":"A"},{"const":"b"}]}`, `f=1`, `"b"`},
		{`{"type":"array","items":{"enum":["a","b","c"]}}`, `f=2&f=0`, `["a","c"]`},
		{`{"properties":{"a":{"type":"boolean"},"b":{"type":"string"}}}`, `f.0=0`, `{"a":true}`},
		{`{"properties":{"a":{"type":"string"}}}`, ``, ``},
		{`{"type":["string","null"]}`, `f=null`, `null`},
		{`true`, `f={"a":1,"a":2}`, invalid},
		{`true`, `f=1 2`, invalid},
		{`true`, "f=" + strings.Repeat("[", 57) + strings.Repeat("]", 57), invalid},
	} {
		sent, _ := url.ParseQuery(test.sent)
		got, err := form.FromSchema("f", "Question", jsontext.Value(test.schema)).Read(sent)
		if fault.Is(err, fault.Validation) {
			got = jsontext.Value(invalid)
		}
		if string(got) != test.want {
			t.Errorf("%s with %s: got %s, %v", test.schema, test.sent, got, err)
		}
	}
}
