package workflow

import (
	"reflect"
	"regexp"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/userschema"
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

	*nodeBuild
}

type nodeBuild struct {
	compiler *compiler
	node     *Node
	config   *document.Item
	resumes  bool
}

// Decode reads the config into a struct, as document.Decode does.
func (s NodeSpec) Decode(config any) bool {
	if probe := s.compiler.probe; probe != nil {
		probe.config = reflect.TypeOf(config).Elem()
	}
	return document.Decode(s.config, config, &s.compiler.report)
}

// Problem records a mistake in the config, for which a new definition is
// refused. A stored one runs as it did, so go on to build the same Step.
func (s NodeSpec) Problem(message string, path ...string) {
	s.compiler.report.Add(s.config.At(path...), "%s", message)
}

// Unsafe is Problem for a step that must not happen: in a stored definition the
// node fails when a run reaches it.
func (s NodeSpec) Unsafe(message string, path ...string) {
	s.compiler.report.Unsafe(s.config.At(path...), "%s", message)
}

// Warn records something in the config that loads, and is probably not meant.
func (s NodeSpec) Warn(message string, path ...string) {
	s.compiler.report.Warn(s.config.At(path...), "%s", message)
}

// OneOf records a Problem unless value is allowed, and reports whether to go on with it.
func (s NodeSpec) OneOf(value string, allowed []string, path ...string) bool {
	if probe := s.compiler.probe; probe != nil {
		probe.choices = append(probe.choices, choice{path, allowed})
	}
	ok := slices.Contains(allowed, value)
	if !ok {
		s.compiler.report.Unknown(s.config.At(path...), "value", value, allowed)
	}
	return ok || s.compiler.report.Stored
}

func (s NodeSpec) site(path []string) use {
	site := use{at: s.config.At(slices.Clone(path)...), node: s.node, ports: s.Ports, into: datum{configOf(s.node), slices.Clone(path)}}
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
	site := s.site(path)
	site.resumes = s.resumes
	return s.compiler.text(site, text, true)
}

// ResumeURL is the Secret of a part written as ${resumeUrl}. No stored secret can have this name.
const ResumeURL = "$" + resumeURLName

const resumeURLName = "resumeUrl"

// OfferResumeURL makes SecretText take ${resumeUrl} for the secret ResumeURL from here on.
func (s NodeSpec) OfferResumeURL() { s.resumes = true }

// HasResumeURL reports whether OfferResumeURL was called.
func (s NodeSpec) HasResumeURL() bool { return s.resumes }

// Program compiles a CEL expression. It returns nil for a mistake.
func (s NodeSpec) Program(source string, path ...string) *expr.Program {
	return s.compiler.program(s.site(path), source)
}

// Rule is Program with more bare names, which the caller gives through
// Scope.Variable when it evaluates the expression.
func (s NodeSpec) Rule(source string, names []string, path ...string) *expr.Program {
	site := s.site(path)
	site.given = names
	return s.compiler.program(site, source)
}

// Pattern compiles a regular expression. It returns nil for a mistake.
func (s NodeSpec) Pattern(source string, path ...string) *regexp.Regexp {
	return s.compiler.pattern(s.config.At(path...), source)
}

// Schema compiles a JSON Schema. It returns nil for a mistake.
func (s NodeSpec) Schema(source jsontext.Value, path ...string) *userschema.Schema {
	return s.compiler.schema(s.config.At(path...), source)
}

// Artifact lists the computed members of a gate's artifact, once that is compiled.
func (s NodeSpec) Artifact() []Binding { return s.compiler.bindArtifact(s.node) }

// RequireVariable says that the variable is passed on as it is. It records a mistake unless that is declared or some node sets it.
func (s NodeSpec) RequireVariable(name string, path ...string) {
	s.compiler.useWhole(s.site(path), expr.Reference{Root: expr.Variables, Path: []string{name}})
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
