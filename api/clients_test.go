package api_test

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/wophost/wophost/api"
	"github.com/wophost/wophost/internal/httpapi/apitest"
	"github.com/wophost/wophost/internal/must"
)

type object = map[string]any

// served is the document as a generator reads it.
func served(t *testing.T) (document object) {
	if err := json.Unmarshal(must.Get(api.JSON()), &document); err != nil {
		t.Fatal(err)
	}
	return document
}

// walk visits every object of the document, but for examples and what is in them.
func walk(path []string, value any, visit func(path []string, node object)) {
	switch value := value.(type) {
	case object:
		visit(path, value)
		for name, child := range value {
			if name != "example" && name != "examples" {
				walk(append(slices.Clip(path), name), child, visit)
			}
		}
	case []any:
		for i, child := range value {
			walk(append(slices.Clip(path), fmt.Sprint(i)), child, visit)
		}
	}
}

func pointer(path []string) string {
	text := "#"
	for _, name := range path {
		text += "/" + url.PathEscape(strings.ReplaceAll(name, "/", "~1"))
	}
	return text
}

func examplesOf(node object) (examples []any) {
	if example, has := node["example"]; has {
		examples = append(examples, example)
	}
	switch listed := node["examples"].(type) {
	case []any:
		examples = append(examples, listed...)
	case object:
		for named := range maps.Values(listed) {
			examples = append(examples, named.(object)["value"])
		}
	}
	return examples
}

func TestEveryExampleFitsItsSchema(t *testing.T) {
	walk(nil, served(t), func(path []string, node object) {
		schema := pointer(path)
		if node["schema"] != nil {
			schema += "/schema"
		}
		for _, example := range examplesOf(node) {
			if err := apitest.FitsAt(schema, must.Get(json.Marshal(example))); err != nil {
				t.Errorf("%s: %v", strings.Join(path, " "), err)
			}
		}
	})
}

func TestEveryBodyHasAnExample(t *testing.T) {
	document := served(t)
	schemas := document["components"].(object)["schemas"].(object)
	walk(nil, document, func(path []string, node object) {
		if len(path) == 0 || path[len(path)-1] != "content" {
			return
		}
		for _, media := range node {
			ref, _ := media.(object)["schema"].(object)["$ref"].(string)
			named, _ := schemas[strings.TrimPrefix(ref, "#/components/schemas/")].(object)
			if len(examplesOf(media.(object)))+len(examplesOf(named)) > 0 {
				return
			}
		}
		t.Errorf("%s has no example", strings.Join(path, " "))
	})
}

func TestSchemasGenerateUsableTypes(t *testing.T) {
	walk(nil, served(t), func(path []string, node object) {
		if len(path) == 0 || path[len(path)-1] == "properties" {
			return
		}
		place, isNamed := strings.Join(path, " "), len(path) == 3 && path[1] == "schemas"
		types := fmt.Sprint(node["type"])
		// CustomValue counts on this, so that a mistaken response to an approval does not compile.
		if strings.Contains(types, "object") && node["properties"] == nil && node["additionalProperties"] == nil && !slices.Contains(path, "CustomValue") {
			t.Errorf("%s needs additionalProperties, or TypeScript takes only {}", place)
		}
		if node["type"] == nil && (node["enum"] != nil || node["const"] != nil) {
			t.Errorf("%s needs a type, or Go takes anything", place)
		}
		if node["properties"] != nil && !isNamed {
			t.Errorf("%s needs a name, or Go gets an anonymous struct", place)
		}
	})
}

func TestAGoClientLeavesOutWhatANullWouldClear(t *testing.T) {
	for name, schema := range must.Get(api.Requests()).Components.Schemas {
		for member, property := range schema.Value.Properties {
			if !property.Value.Type.Includes("null") || slices.Contains(schema.Value.Required, member) {
				continue
			}
			declared := served(t)["components"].(object)["schemas"].(object)[name].(object)["properties"].(object)[member].(object)
			if declared["x-omitempty"] != true {
				t.Errorf("%s.%s needs x-omitempty, or a Go client sends null when it is unset", name, member)
			}
		}
	}
}
