package rawjson

import (
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

func randomJSON(random *rand.Rand, depth int) string {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	space := func() string { return pick("", "", " ", "\r\n\t") }
	if depth == 0 || random.IntN(4) == 0 {
		return space() + pick("0", "-1.10e+3", "9007199254740993", "true", "false", "null", `""`, `"]}"`, `"\\"`, `"\\\",{"`, `"é\u00e9"`) + space()
	}
	names := []string{`""`, `"a.b"`, `"\"}"`, `"\\"`, `"\ud83d\ude00"`, `"\u0000\/"`, `"*#@"`}
	isObject := random.IntN(2) == 0
	var parts []string
	for _, i := range random.Perm(len(names))[:random.IntN(4)] {
		part := randomJSON(random, depth-1)
		if isObject {
			part = space() + names[i] + space() + ":" + part
		}
		parts = append(parts, part)
	}
	inside := strings.Join(parts, ",") + space()
	if isObject {
		return space() + "{" + inside + "}" + space()
	}
	return space() + "[" + inside + "]" + space()
}

func TestItAgreesWithADecoder(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		value := jsontext.Value(randomJSON(random, 3))
		members, items := map[string]jsontext.Value{}, []jsontext.Value{}
		if value.Kind() == '{' && json.Unmarshal(value, &members) != nil || value.Kind() == '[' && json.Unmarshal(value, &items) != nil {
			t.Fatalf("%s is not JSON", value)
		}
		if got := maps.Collect(Members(value)); !reflect.DeepEqual(got, members) {
			t.Fatalf("the members of %s are %s, want %s", value, got, members)
		}
		if got := slices.AppendSeq([]jsontext.Value{}, Items(value)); !reflect.DeepEqual(got, items) {
			t.Fatalf("the items of %s are %s, want %s", value, got, items)
		}
		if got := At(value, "a.b"); !reflect.DeepEqual(got, members["a.b"]) {
			t.Fatalf("a.b of %s is %s", value, got)
		}
	}
}
