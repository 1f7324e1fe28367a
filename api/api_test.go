package api

import (
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/must"
)

func eachOperation(document *openapi3.T, visit func(method string, parameters openapi3.Parameters, op *openapi3.Operation)) {
	for _, item := range document.Paths.Map() {
		for method, op := range item.Operations() {
			visit(method, slices.Concat(item.Parameters, op.Parameters), op)
		}
	}
}

func TestTheServedDocumentIsValid(t *testing.T) {
	text, err := JSON()
	if err != nil {
		t.Fatal(err)
	}
	document, err := openapi3.NewLoader().LoadFromData(text)
	if err != nil {
		t.Fatal(err)
	}
	if err := document.Validate(t.Context()); err != nil {
		t.Fatal(err)
	}
}

func TestEveryOperationIsWhollyDeclared(t *testing.T) {
	eachOperation(must.Get(Load()), func(method string, parameters openapi3.Parameters, op *openapi3.Operation) {
		if op.Summary == "" || len(op.Tags) != 1 || op.Security == nil || op.Responses.Default() == nil {
			t.Errorf("%s needs a summary, one tag, its security and the error response", op.OperationID)
		}
		takes := func(header string) bool { return parameters.GetByInAndName("header", header) != nil }
		if isProtocol := slices.Contains(op.Tags, ProtocolTag); isProtocol != takes("OpenWOP-Version") {
			t.Errorf("%s: exactly the protocol's operations take OpenWOP-Version", op.OperationID)
		}
		// A hook is deduplicated on what its sender signed, and a tool call on its arguments.
		deduplicated := slices.Contains(op.Tags, "Hooks") || op.OperationID == "postMCP" || op.OperationID == "askForToolCall"
		// A comparison is a POST only because its question holds a secret.
		reads := method == http.MethodGet || strings.HasPrefix(op.OperationID, "compare")
		if mutates := !reads && !deduplicated; mutates != takes("Idempotency-Key") {
			t.Errorf("%s: exactly the mutations take Idempotency-Key", op.OperationID)
		}
	})
}

// The built-in validator silently ignores the keywords that OpenAPI 3.1 added.
func TestRequestSchemasUseOnlyEnforcedKeywords(t *testing.T) {
	eachOperation(must.Get(Requests()), func(_ string, parameters openapi3.Parameters, op *openapi3.Operation) {
		for _, parameter := range parameters {
			checkKeywords(t, op.OperationID+" "+parameter.Value.Name, parameter.Value.Schema.Value, "default")
		}
		if op.RequestBody != nil {
			for _, media := range op.RequestBody.Value.Content {
				checkKeywords(t, op.OperationID+" body", media.Schema.Value)
			}
		}
	})
}

func checkKeywords(t *testing.T, place string, schema *openapi3.Schema, also ...string) {
	enforced := append(strings.Fields(`type nullable enum minimum maximum minLength maxLength pattern format
		items minItems maxItems uniqueItems properties required additionalProperties`), also...)
	text, err := schema.MarshalJSON()
	if err != nil {
		t.Fatal(err)
	}
	var keywords map[string]jsontext.Value
	if err := json.Unmarshal(text, &keywords); err != nil {
		t.Fatal(err)
	}
	for keyword := range keywords {
		if !slices.Contains(enforced, keyword) {
			t.Errorf("%s uses %s", place, keyword)
		}
	}
	if schema.Type == nil && !schema.Nullable || !slices.Contains([]string{"", "date-time", "double"}, schema.Format) {
		t.Errorf("%s needs a type, and no format but date-time or double", place)
	}
	// The server does not build the members of an object or array that it has no rules for.
	hasArrayRules := schema.MinItems > 0 || schema.MaxItems != nil || schema.UniqueItems
	if hasArrayRules && schema.Items == nil || len(schema.Required) > 0 && len(schema.Properties) == 0 {
		t.Errorf("%s constrains members that it does not describe", place)
	}
	children := openapi3.Schemas{"[]": schema.Items, "*": schema.AdditionalProperties.Schema}
	maps.Copy(children, schema.Properties)
	for name, child := range children {
		if child != nil {
			checkKeywords(t, place+"."+name, child.Value)
		}
	}
}
