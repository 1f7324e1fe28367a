package workflow

import (
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/workflow/document"
)

// NodeSpec is one node, as its type sees it while compiling. Its methods record
// mistakes with their lines, so a type carries on and returns its Step whatever
// they say. A path is a list of keys and indexes beneath config.
type NodeSpec struct {
	ID, TypeID, Name string
	Config           jsontext.Value
	// Ports names the node's inputs, sorted: those it binds and those that edges feed.
	Ports []string

	compiler *compiler
	node     *Node
	config   *document.Item
}

// Decode reads the config into a struct, as document.Decode does.
func (s NodeSpec) Decode(config any) bool {
	return document.Decode(s.config, config, &s.compiler.report)
}

// Problem records a mistake in the config.
func (s NodeSpec) Problem(message string, path ...string) {
	s.compiler.report.Add(s.config.At(path...), "%s", message)
}

// OneOf reports whether value is allowed, and records the nearest if it is not.
func (s NodeSpec) OneOf(value string, allowed []string, path ...string) bool {
	ok := slices.Contains(allowed, value)
	if !ok {
		s.compiler.report.Unknown(s.config.At(path...), "value", value, allowed)
	}
	return ok
}

func (s NodeSpec) site(path []string) use {
	site := use{at: s.config.At(slices.Clone(path)...), node: s.node, ports: s.Ports}
	if site.ports == nil {
		site.ports = []string{}
	}
	return site
}

// Template compiles JSON whose strings may hold ${...}. It returns nil for an
// absent value or a mistake.
func (s NodeSpec) Template(value jsontext.Value, path ...string) *expr.Template {
	if len(value) == 0 {
		return nil
	}
	return s.compiler.template(s.site(path), value)
}

// Text compiles a string that may hold ${...}. It returns nil for a mistake.
func (s NodeSpec) Text(text string, path ...string) *expr.Text {
	return s.compiler.text(s.site(path), text, false)
}

// SecretText is Text where ${secrets.NAME} is allowed too.
func (s NodeSpec) SecretText(text string, path ...string) *expr.Text {
	return s.compiler.text(s.site(path), text, true)
}

// Program compiles a CEL expression. It returns nil for a mistake.
func (s NodeSpec) Program(source string, path ...string) *expr.Program {
	return s.compiler.program(s.site(path), source)
}

// RequireVariable records a mistake unless the variable is declared or some node sets it.
func (s NodeSpec) RequireVariable(name string, path ...string) {
	s.compiler.use(s.site(path), expr.Reference{Root: expr.Variables, Path: []string{name}})
}

// IsSensitiveOutput reports whether the node's outputSensitivity masks that output.
func (s NodeSpec) IsSensitiveOutput(name string) bool { return contains(s.node.sensitiveOutputs, name) }

// HasPort reports whether the node has that input.
func (s NodeSpec) HasPort(name string) bool { return contains(s.Ports, name) }

// StaticPort returns an input whose value is the same in every run.
func (s NodeSpec) StaticPort(name string) (jsontext.Value, bool) {
	for _, bound := range s.node.ports {
		if bound.name == name {
			return bound.static, bound.static != nil
		}
	}
	return nil, false
}

// RoutesOn reports whether the condition of an edge that the node takes on
// completing names that output.
func (s NodeSpec) RoutesOn(output string) bool {
	return slices.ContainsFunc(s.node.Out, func(edge *Edge) bool {
		return edge.Target.Rule != AnyFailed && slices.Contains(edge.condition.reads, output)
	})
}
