package userschema_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/wophost/wophost/internal/userschema"
)

func TestValidateNamesThePlaceAndNeverTheValue(t *testing.T) {
	schema, err := userschema.Compile([]byte(`{"required":["id"],"$defs":{"pin":{"pattern":"^[0-9]+$"}},
		"properties":{"id":{"maximum":9007199254740992},"pin":{"$ref":"#/$defs/pin"}}}`))
	if err != nil {
		t.Fatal(err)
	}
	for value, want := range map[string]string{
		`{"id":9007199254740992}`:  "<nil>",
		`{"id":9007199254740993}`:  "id: must be at most 9007199254740992",
		`{"id":1,"pin":"hunter2"}`: "pin: must match the pattern ^[0-9]+$",
		`{}`:                       "missing property 'id'",
		`{"id":1e999999}`:          "a number is too long or too large to check",
	} {
		if got := fmt.Sprint(schema.Validate([]byte(value))); got != want {
			t.Errorf("%s: %s", value, got)
		}
	}
}

func TestCompileRefuses(t *testing.T) {
	file := filepath.Join(t.TempDir(), "other.json")
	if err := os.WriteFile(file, []byte(`{}`), 0o600); err != nil {
		t.Fatal(err)
	}
	fanOut := `"d0":{}`
	for i := 1; i <= 40; i++ {
		fanOut += fmt.Sprintf(`,"d%d":{"allOf":[{"$ref":"#/$defs/d%[2]d"},{"$ref":"#/$defs/d%[2]d"}]}`, i, i-1)
	}
	for schema, want := range map[string]string{
		`{"$ref":"file://` + filepath.ToSlash(file) + `"}`:    "same schema",
		`{"$schema":"file://` + filepath.ToSlash(file) + `"}`: "same schema",
		`{"$ref":"other.json"}`:                               "same schema",
		`{"pattern":"(abc){1000}"}`:                           "too large",
		`{"type":"text"}`:                                     "not a valid JSON Schema: type",
		`{"items":{"$ref":"#"}}`:                              "refers to itself",
		`{"$ref":"#/$defs/d40","$defs":{` + fanOut + `}}`:     "10,000 parts",
		`{"title":"` + strings.Repeat("a", 70_000) + `"}`:     "64 KiB",
	} {
		if _, err := userschema.Compile([]byte(schema)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60s: %v", schema, err)
		}
	}
}

func alternatives(count int) string {
	choices := make([]string, count)
	for i := range choices {
		choices[i] = fmt.Sprintf(`{"const":"c%d"}`, i)
	}
	return `{"items":{"anyOf":[` + strings.Join(choices, ",") + `]}}`
}

func list(count int, item string) string { return "[" + strings.Repeat(item+",", count-1) + item + "]" }

func TestTheProductOfSchemaAndValueIsBounded(t *testing.T) {
	const tooLarge = "too large to check"
	rows := `{"properties":{"rows":{"items":{"required":["id"],"properties":{"id":{"type":"string"}}}}}}`
	for name, c := range map[string]struct{ schema, value, want string }{
		"alternatives":            {alternatives(200), list(100_000, "0"), tooLarge},
		"a few alternatives":      {alternatives(3), list(20_000, `"c2"`), "<nil>"},
		"one row of many":         {rows, `{"rows":` + strings.TrimSuffix(list(40_000, `{"id":"a"}`), "]") + `,{"id":1}]}`, "rows.40000.id: got number, want string"},
		"every item":              {`{"items":{"type":"string"}}`, list(100_000, "0"), "0: got number, want string"},
		"a long enum":             {`{"items":{"enum":` + list(5000, "1") + `}}`, list(100_000, "2"), tooLarge},
		"patterns on long text":   {`{"allOf":` + list(9, `{"pattern":"[ab]{1000}c"}`) + `}`, `"` + strings.Repeat("a", 500_000) + `"`, tooLarge},
		"unique, again and again": {`{"allOf":` + list(2000, `{"uniqueItems":true}`) + `}`, list(100_000, "0"), tooLarge},
	} {
		schema, err := userschema.Compile([]byte(c.schema))
		if err != nil {
			t.Fatal(name, err)
		}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		got := fmt.Sprint(schema.Validate([]byte(c.value)))
		runtime.ReadMemStats(&after)
		// This counts garbage too; what is held at one time is far less.
		if allocated := (after.TotalAlloc - before.TotalAlloc) >> 20; !strings.Contains(got, c.want) || allocated > 200 {
			t.Errorf("%s: %s, after allocating %d MiB", name, got, allocated)
		}
	}
}

func TestValidationStopsWithItsContext(t *testing.T) {
	schema, err := userschema.Compile([]byte(alternatives(3)))
	if err != nil {
		t.Fatal(err)
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	var callers sync.WaitGroup
	for range 4 {
		callers.Go(func() {
			if err := schema.ValidateWithin(&userschema.Budget{Cancelled: ended.Err}, []byte(`["c1"]`)); !errors.Is(err, context.Canceled) {
				t.Errorf("after a cancel: %v", err)
			}
			if err := schema.Validate([]byte(list(1000, `"c1"`))); err != nil {
				t.Errorf("beside a caller that was cancelled: %v", err)
			}
		})
	}
	callers.Wait()
}
