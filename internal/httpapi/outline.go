package httpapi

import (
	"errors"
	"math"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/limits"
)

// outlineOf decodes as much of text as the schema describes. What the schema
// leaves open is checked for syntax, duplicate names and depth, and is
// represented by an empty value, so that large inputs are never built in memory.
// Decoding 1 MiB of small objects into any takes 55 MB, and seven times as long.
func outlineOf(text []byte, schema *openapi3.Schema) (any, error) {
	root := outlined{schema: schema}
	if err := json.Unmarshal(text, &root); err != nil {
		return nil, malformed(err)
	}
	return root.value, nil
}

type outlined struct {
	schema *openapi3.Schema
	value  any
}

func (o *outlined) UnmarshalJSONFrom(decoder *jsontext.Decoder) (err error) {
	o.value, err = outline(decoder, o.schema)
	return err
}

func outline(decoder *jsontext.Decoder, schema *openapi3.Schema) (any, error) {
	token, err := readToken(decoder)
	if err != nil {
		return nil, err
	}
	switch token.Kind() {
	case '{':
		return outlineObject(decoder, schema)
	case '[':
		return outlineArray(decoder, schema)
	case '"':
		return token.String(), nil
	case '0':
		// A number out of range becomes the largest one, and its schema judges that.
		number, _ := token.Float()
		return max(min(number, math.MaxFloat64), -math.MaxFloat64), nil
	case 'n':
		return nil, nil
	default:
		return token.Bool(), nil
	}
}

// anything stands for the schema of a member that has none.
var anything = &openapi3.Schema{}

func outlineObject(decoder *jsontext.Decoder, schema *openapi3.Schema) (any, error) {
	members := map[string]any{}
	others := schema.AdditionalProperties
	if len(schema.Properties) == 0 && others.Schema == nil && (others.Has == nil || *others.Has) {
		return members, skipRest(decoder)
	}
	for decoder.PeekKind() != '}' {
		token, err := decoder.ReadToken()
		if err != nil {
			return nil, err
		}
		name, member := token.String(), anything
		if declared := schema.Properties[name]; declared != nil {
			member = declared.Value
		} else if others.Schema != nil {
			member = others.Schema.Value
		}
		if members[name], err = outline(decoder, member); err != nil {
			return nil, err
		}
	}
	return members, skipRest(decoder)
}

func outlineArray(decoder *jsontext.Decoder, schema *openapi3.Schema) (any, error) {
	var items []any
	for schema.Items != nil && decoder.PeekKind() != ']' {
		item, err := outline(decoder, schema.Items.Value)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, skipRest(decoder)
}

// skipRest reads to the end of the open object or array.
func skipRest(decoder *jsontext.Decoder) error {
	for depth := decoder.StackDepth(); decoder.StackDepth() >= depth; {
		if _, err := readToken(decoder); err != nil {
			return err
		}
	}
	return nil
}

var errTooDeep = fault.New(fault.Validation, "the request body "+expr.ErrTooDeep.Error()).
	With(fault.Details{Limit: limits.JSONDepth})

func readToken(decoder *jsontext.Decoder) (jsontext.Token, error) {
	token, err := expr.ReadToken(decoder)
	if errors.Is(err, expr.ErrTooDeep) {
		err = errTooDeep
	}
	return token, err
}
