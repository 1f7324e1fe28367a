package httpapi

import (
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/go-json-experiment/json"
	"github.com/labstack/echo/v4"

	"github.com/wophost/wophost/api"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/httpapi/apitest"
	"github.com/wophost/wophost/internal/must"
	"github.com/wophost/wophost/internal/store"
)

// The server validates an outline with kin-openapi's built-in validator. Its
// verdict must be that of a full JSON Schema validator on the whole body.
func TestValidationAgreesWithJSONSchema(t *testing.T) {
	document, err := api.Load()
	if err != nil {
		t.Fatal(err)
	}
	random := rand.New(rand.NewPCG(1, 2))
	for _, name := range []string{"CreateRun", "Fork", "Pause", "BulkCancel", "CreateAnnotation", "RegisterWebhook", "UpdateWebhook", "PutApprover"} {
		schema, verdicts := document.Components.Schemas[name].Value, map[bool]int{}
		for range 400 {
			text, err := json.Marshal(nearly(random, schema), json.Deterministic(true))
			if err != nil {
				t.Fatal(err)
			}
			value, ours := outlineOf(text, schema)
			if ours == nil {
				ours = validate(schema, value, "")
			}
			if theirs := apitest.Fits(name, text); (ours == nil) != (theirs == nil) || ours != nil && !fault.Is(ours, fault.Validation) {
				t.Fatalf("%s %s: the server says %v, and JSON Schema %v", name, text, ours, theirs)
			}
			verdicts[ours == nil]++
		}
		if verdicts[true] == 0 || verdicts[false] == 0 {
			t.Errorf("%s: every body had the same verdict: %v", name, verdicts)
		}
	}
}

// nearly makes a value that follows the schema most of the time.
func nearly(random *rand.Rand, schema *openapi3.Schema) any {
	pick := func(values ...any) any { return values[random.IntN(len(values))] }
	switch {
	case random.IntN(20) == 0:
		return pick(nil, true, -1, 0.5, "", "a b", []any{}, []any{nil}, map[string]any{}, map[string]any{"stray": []any{1}})
	case len(schema.Enum) > 0:
		return pick(schema.Enum...)
	case schema.Type.Is("string"):
		return pick("name", "acme/0123456789abcdef", "0123456789abcdef", strings.Repeat("😀", 256), strings.Repeat("a", 257))
	case schema.Items != nil:
		return []any{nearly(random, schema.Items.Value), nearly(random, schema.Items.Value)}[:random.IntN(3)]
	case !schema.Type.Is("object"):
		return pick(0, 1, 2, 6)
	}
	members := map[string]any{}
	for _, name := range slices.Sorted(maps.Keys(schema.Properties)) {
		if slices.Contains(schema.Required, name) || random.IntN(4) == 0 {
			members[name] = nearly(random, schema.Properties[name].Value)
		}
	}
	if others := schema.AdditionalProperties.Schema; others != nil {
		members["other"] = nearly(random, others.Value)
	}
	return members
}

func TestLargeBodiesShareABudget(t *testing.T) {
	limits, err := newCapacity(DefaultMaxInFlight, 0)
	if err != nil {
		t.Fatal(err)
	}
	s := &Server{capacity: limits, Options: Options{DB: new(store.DB)}}
	op := &operation{body: openapi3.NewRequestBody().WithJSONSchema(anything)}
	send := func(tenant string, size int) (*call, error) {
		request := httptest.NewRequest(http.MethodPost, "/", io.NopCloser(strings.NewReader(strings.Repeat(" ", size))))
		request.Header.Set("Content-Type", jsonType)
		c := &call{server: s, op: op, tenant: tenant, request: request, response: echo.NewResponse(httptest.NewRecorder(), nil)}
		if err := limits.enterShare(c); err != nil {
			return c, err
		}
		return c, s.readBody(c)
	}
	first, err := send("greedy", maxBodyBytes)
	for held := 1; err == nil; held++ {
		if held*maxBodyBytes > largeBodyBudget {
			t.Fatalf("%d large bodies are held", held)
		}
		_, err = send("greedy", maxBodyBytes)
	}
	if !fault.Is(err, fault.Unavailable) {
		t.Fatalf("past the budget: %v", err)
	}
	if _, err := send("greedy", smallBodyBytes); err != nil {
		t.Errorf("a small body: %v", err)
	}
	limits.leave(first)
	if _, err := send("greedy", maxBodyBytes/2); err != nil {
		t.Errorf("after a request has left: %v", err)
	}
	if _, err := send("acme", maxBodyBytes); err != nil {
		t.Errorf("another tenant's large body: %v", err)
	}
}

func TestUsersOwnJSONIsNotBuiltToBeValidated(t *testing.T) {
	schemas := must.Get(api.Requests()).Components.Schemas
	for name, member := range map[string]string{"CreateRun": "inputs", "ResolveInterrupt": "resumeValue", "AskForToolCall": "arguments"} {
		value := must.Get(outlineOf([]byte(`{"`+member+`":{"action":"opened","rows":[1,2]}}`), schemas[name].Value))
		if built := value.(map[string]any)[member].(map[string]any); len(built) > 0 {
			t.Errorf("%s.%s was built: %v", name, member, built)
		}
	}
}

func TestAResumeValueIsLeftToItsInterrupt(t *testing.T) {
	contract := must.Get(NewContract())
	for _, value := range []string{`null`, `1`, `"yes"`, `[null]`, `{}`, `{"action":"opened"}`, `{"answers":1}`} {
		if err := contract.CheckBody("resolveInterruptByToken", resolveBody{ResumeValue: []byte(value)}); err != nil {
			t.Errorf("%s: %v", value, err)
		}
	}
}
