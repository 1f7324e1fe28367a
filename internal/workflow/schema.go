package workflow

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/workflow/document"
)

// keywords is a JSON Schema.
type keywords = map[string]any

// EditorSchema describes workflow files in JSON Schema, short forms included,
// from the structs that they are decoded into. It is for completion: Parse has many more rules.
func EditorSchema(catalog Catalog) (jsontext.Value, error) {
	defs := keywords{}
	root := describeStruct(reflect.TypeFor[definition]())
	root["$schema"], root["title"], root["$defs"] = "https://json-schema.org/draft/2020-12/schema", "wophost workflow", defs
	top := properties(root)
	top["$schema"] = keywords{"type": "string"}
	delete(top["metadata"].(keywords), "additionalProperties")

	node, edge, trigger := items(top["nodes"]), items(top["edges"]), items(top["triggers"])
	properties(trigger)["type"] = keywords{"enum": triggerTypes}
	properties(trigger)["config"] = anyOf(describeStruct(reflect.TypeFor[webhookConfig]()), describeStruct(reflect.TypeFor[scheduleConfig]()))
	top["triggers"].(keywords)["items"] = anyOf(keywords{"enum": triggerTypes}, trigger)
	top["edges"].(keywords)["items"] = anyOf(keywords{"type": "string", "description": "A chain such as a -> b -> c.", "pattern": arrow}, edge)
	properties(edge)["condition"] = anyOf(keywords{"type": []string{"string", "boolean"}, "description": "A CEL expression."}, properties(edge)["condition"])
	properties(node)["typeId"] = anyOf(keywords{"enum": catalog.Types()}, keywords{"type": "string", "pattern": pinnedType.String()})
	properties(node)["config"] = keywords{"type": []string{"object", "null"}}
	properties(node)["inputs"].(keywords)["additionalProperties"] = describePort()
	addAliases(node, nodeAliases)
	addAliases(edge, edgeAliases)
	addAliases(items(top["variables"]), variableAliases)

	for _, typeID := range catalog.Types() {
		config, err := describeConfig(typeID, catalog)
		if err != nil {
			return nil, err
		}
		defs[typeID] = config
		named := keywords{"pattern": "^" + strings.ReplaceAll(typeID, ".", `\.`) + "(@|$)"}
		node["allOf"] = append(node["allOf"].([]any), keywords{
			"if":   keywords{"properties": keywords{"type": named, "typeId": named}},
			"then": keywords{"properties": keywords{"config": keywords{"$ref": "#/$defs/" + typeID}}},
		})
	}
	return json.Marshal(root, json.Deterministic(true), jsontext.WithIndent("  "))
}

// configProbe overhears what a node type asks of its NodeSpec.
type configProbe struct {
	config  reflect.Type
	choices []choice
}

// choice is one call of OneOf.
type choice struct{ path, allowed []string }

// describeConfig compiles a node with no config to learn the struct that it is
// decoded into, and then one with each key to learn which words that key takes.
func describeConfig(typeID string, catalog Catalog) (keywords, error) {
	probe := &configProbe{}
	compile := func(config keywords) error {
		stored, err := json.Marshal(keywords{"id": "w", "nodes": []keywords{{"id": "n", "typeId": typeID, "config": config}}})
		if err != nil {
			return err
		}
		return (&compiler{catalog: catalog, probe: probe}).restore(stored)
	}
	if err := compile(keywords{}); err != nil || probe.config == nil {
		return nil, errors.Join(fmt.Errorf("the node type %s does not decode its config", typeID), err)
	}
	config := describeStruct(probe.config)
	for key, member := range properties(config) {
		if err := compile(keywords{key: sample(member.(keywords))}); err != nil {
			return nil, err
		}
	}
	for _, choice := range probe.choices {
		member := config
		for _, key := range choice.path {
			if member["items"] != nil {
				member = items(member)
			} else if members, ok := member["properties"].(keywords); ok && members[key] != nil {
				member = members[key].(keywords)
			} else {
				member = keywords{}
			}
		}
		member["enum"] = choice.allowed
		delete(member, "type")
	}
	config["type"] = []string{"object", "null"}
	return config, nil
}

// sample is a value with some text wherever the schema takes text.
func sample(schema keywords) any {
	if members, ok := schema["properties"].(keywords); ok {
		object := keywords{}
		for key, member := range members {
			object[key] = sample(member.(keywords))
		}
		return object
	} else if schema["items"] != nil {
		return []any{sample(items(schema))}
	}
	return "text"
}

func properties(object keywords) keywords { return object["properties"].(keywords) }
func items(array any) keywords            { return array.(keywords)["items"].(keywords) }
func anyOf(choices ...any) keywords       { return keywords{"anyOf": choices} }

func describeType(t reflect.Type) keywords {
	_, decodesItself := reflect.New(t).Interface().(json.Unmarshaler)
	if decodesItself || t == reflect.TypeFor[document.Item]() {
		return keywords{}
	}
	switch t.Kind() {
	case reflect.Pointer:
		return describeType(t.Elem())
	case reflect.String:
		// Where text is needed, an unquoted 1.10 is taken as it was written.
		return keywords{"type": []string{"string", "number", "boolean"}}
	case reflect.Bool:
		return keywords{"type": "boolean"}
	case reflect.Int, reflect.Int32, reflect.Int64:
		return keywords{"type": "integer"}
	case reflect.Float64:
		return keywords{"type": "number"}
	case reflect.Slice:
		return keywords{"type": "array", "items": describeType(t.Elem())}
	case reflect.Map:
		return keywords{"type": "object", "additionalProperties": describeType(t.Elem())}
	case reflect.Struct:
		return describeStruct(t)
	default:
		return keywords{}
	}
}

// describeStruct leaves out the fields tagged doc:"-", which exist only to be refused by name.
func describeStruct(t reflect.Type) keywords {
	members := keywords{}
	object := keywords{"type": "object", "properties": members, "additionalProperties": false}
	var required []string
	shape := document.ShapeOf(t)
	for _, key := range shape.Keys {
		field := shape.Fields[key]
		member := describeType(field.Type)
		if enum := strings.Fields(field.Tag.Get("enum")); len(enum) > 0 && member["items"] != nil {
			member["items"] = keywords{"enum": enum}
		} else if len(enum) > 0 {
			member = keywords{"enum": enum}
		}
		if doc := field.Tag.Get("doc"); doc == "-" {
			continue
		} else if doc != "" {
			member["description"] = doc
		}
		if _, needed := field.Tag.Lookup("required"); needed {
			required = append(required, key)
		}
		members[key] = member
	}
	if required != nil {
		object["required"] = required
	}
	return object
}

func describePort() keywords {
	var kinds []any
	for i, t := range []reflect.Type{
		reflect.TypeFor[staticPort](), reflect.TypeFor[variablePort](), reflect.TypeFor[connectionPort](), reflect.TypeFor[expressionPort](),
	} {
		kinds = append(kinds, keywords{
			"if":   keywords{"type": "object", "required": []string{"type"}, "properties": keywords{"type": keywords{"const": portTypes[i]}}},
			"then": describeStruct(t),
		})
	}
	return keywords{"description": "Any value, whose strings may hold ${...}, or one of the protocol's four kinds of port.", "allOf": kinds}
}

// addAliases lets either spelling of a key stand, also where the key is required.
func addAliases(object keywords, aliases map[string]string) {
	for _, short := range slices.Sorted(maps.Keys(aliases)) {
		full := aliases[short]
		properties(object)[short] = properties(object)[full]
		if required, _ := object["required"].([]string); slices.Contains(required, full) {
			object["required"] = slices.DeleteFunc(required, func(key string) bool { return key == full })
			all, _ := object["allOf"].([]any)
			object["allOf"] = append(all, anyOf(keywords{"required": []string{short}}, keywords{"required": []string{full}}))
		}
	}
}
