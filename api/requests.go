package api

import (
	"slices"
	"strings"
	"sync"

	"github.com/getkin/kin-openapi/openapi3"
	"go.yaml.in/yaml/v4"
)

// Requests is the part of the document that routes and validates requests. It
// has no prose or examples, and of the responses only their statuses. The whole
// would slow a host's start, and hold three times the memory.
// Callers share it and must not change it.
var Requests = sync.OnceValues(parseRequests)

func parseRequests() (*openapi3.T, error) {
	var file yaml.Node
	if err := yaml.Unmarshal(source, &file); err != nil {
		return nil, err
	}
	root := file.Content[0]
	trim := trimmer{components: member(root, "components"), used: map[*yaml.Node]bool{}}
	trim.node(member(root, "paths"))
	keepMembers(root, func(name string, _ *yaml.Node) bool { return name != "webhooks" })
	for i := 1; i < len(trim.components.Content); i += 2 {
		keepMembers(trim.components.Content[i], func(_ string, component *yaml.Node) bool { return trim.used[component] })
	}
	var document openapi3.T
	if err := root.Decode(&document); err != nil {
		return nil, err
	}
	return &document, openapi3.NewLoader().ResolveRefsIn(&document, nil)
}

// leftToHandler lists the keywords of a schema that the validator must not enforce.
const leftToHandler = "x-left-to-handler"

var forReaders = []string{"summary", "description", "example", "examples", "callbacks", "deprecated", "x-deprecated-reason", "x-omitempty"}

// trimmer cuts YAML down to what Requests keeps, and notes the components that this refers to.
type trimmer struct {
	components *yaml.Node
	used       map[*yaml.Node]bool
}

func (t trimmer) node(node *yaml.Node) {
	if node.Kind != yaml.MappingNode {
		t.children(node)
		return
	}
	keepMembers(node, func(name string, _ *yaml.Node) bool { return !slices.Contains(forReaders, name) })
	if keywords := member(node, leftToHandler); keywords != nil {
		leaveOut(node, keywords)
	}
	for i := 0; i < len(node.Content); i += 2 {
		switch name, value := node.Content[i].Value, node.Content[i+1]; name {
		case "$ref":
			t.follow(value.Value)
		case "properties":
			// Its keys are names, of which "description" may be one.
			t.children(value)
		case "responses":
			for _, response := range value.Content {
				response.Content = nil
			}
		default:
			t.node(value)
		}
	}
}

func (t trimmer) children(node *yaml.Node) {
	for _, child := range node.Content {
		t.node(child)
	}
}

// follow leaves a broken reference for the loader to report.
func (t trimmer) follow(ref string) {
	section, name, _ := strings.Cut(strings.TrimPrefix(ref, "#/components/"), "/")
	if component := member(member(t.components, section), name); component != nil && !t.used[component] {
		t.used[component] = true
		t.node(component)
	}
}

func leaveOut(schema, keywords *yaml.Node) {
	keepMembers(schema, func(name string, value *yaml.Node) bool {
		return value != keywords && !slices.ContainsFunc(keywords.Content, func(keyword *yaml.Node) bool { return keyword.Value == name })
	})
	if len(schema.Content) == 0 {
		// The built-in validator takes an empty schema to mean anything but null.
		schema.Content = []*yaml.Node{{Kind: yaml.ScalarNode, Value: "nullable"}, {Kind: yaml.ScalarNode, Value: "true"}}
	}
}

func member(mapping *yaml.Node, name string) *yaml.Node {
	for i := 0; mapping != nil && i < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == name {
			return mapping.Content[i+1]
		}
	}
	return nil
}

func keepMembers(mapping *yaml.Node, keep func(name string, value *yaml.Node) bool) {
	kept := mapping.Content[:0]
	for pair := range slices.Chunk(mapping.Content, 2) {
		if keep(pair[0].Value, pair[1]) {
			kept = append(kept, pair...)
		}
	}
	mapping.Content = kept
}
