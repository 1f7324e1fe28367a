package userschema_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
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
