package api

import (
	"maps"
	"reflect"
	"slices"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/wophost/wophost/internal/must"
)

func TestRequestsKeepsEveryRule(t *testing.T) {
	whole := map[string]*openapi3.Operation{}
	parametersOf := map[string]openapi3.Parameters{}
	eachOperation(must.Get(Load()), func(_ string, parameters openapi3.Parameters, op *openapi3.Operation) {
		whole[op.OperationID], parametersOf[op.OperationID] = op, parameters
	})
	eachOperation(must.Get(Requests()), func(_ string, parameters openapi3.Parameters, op *openapi3.Operation) {
		want := whole[op.OperationID]
		delete(whole, op.OperationID)
		if !reflect.DeepEqual(op.Security, want.Security) || !slices.Equal(slices.Sorted(maps.Keys(op.Responses.Map())), slices.Sorted(maps.Keys(want.Responses.Map()))) {
			t.Errorf("%s has other scopes or statuses", op.OperationID)
		}
		for i, parameter := range parametersOf[op.OperationID] {
			sameRules(t, op.OperationID+" "+parameter.Value.Name, parameters[i].Value.Schema, parameter.Value.Schema)
		}
		if want.RequestBody != nil {
			for mediaType, media := range want.RequestBody.Value.Content {
				sameRules(t, op.OperationID+" body", op.RequestBody.Value.Content[mediaType].Schema, media.Schema)
			}
		}
	})
	if len(whole) > 0 {
		t.Errorf("these are missing: %v", slices.Sorted(maps.Keys(whole)))
	}
}

func sameRules(t *testing.T, place string, got, want *openapi3.SchemaRef) {
	if got == nil || want == nil {
		if got != want {
			t.Errorf("%s is in only one of the documents", place)
		}
		return
	}
	rulesOf := func(s *openapi3.Schema) []any {
		return []any{s.Type, s.Format, s.Enum, s.Default, s.Min, s.Max, s.MinLength, s.MaxLength, s.Pattern,
			s.MinItems, s.MaxItems, s.UniqueItems, s.AdditionalProperties.Has, len(s.Properties)}
	}
	isLeftToHandler := want.Value.Extensions[leftToHandler] != nil
	if !reflect.DeepEqual(rulesOf(got.Value), rulesOf(want.Value)) || !isLeftToHandler && !slices.Equal(got.Value.Required, want.Value.Required) {
		t.Errorf("%s has other rules:\n%s\n%s", place, must.Get(got.Value.MarshalJSON()), must.Get(want.Value.MarshalJSON()))
	}
	sameRules(t, place+"[]", got.Value.Items, want.Value.Items)
	sameRules(t, place+".*", got.Value.AdditionalProperties.Schema, want.Value.AdditionalProperties.Schema)
	for name, property := range want.Value.Properties {
		sameRules(t, place+"."+name, got.Value.Properties[name], property)
	}
}
