package workflow

import (
	"slices"

	"github.com/wophost/wophost/internal/expr"
)

// artifactName is that of a gate's input, and of its output, for what is approved.
const artifactName = "artifact"

// Binding is a computed member of a gate's artifact.
type Binding struct {
	// Path leads from the artifact to the member. It is empty for the whole artifact.
	Path []string
	// Text is nil when a port or an edge names the Source without an expression.
	Text *expr.Text
	// Source is set when the member is exactly one plain path.
	Source *expr.Reference
	// Variable is set when the member is exactly one variable, and no other member
	// is. An editable gate that is granted writes the member back to it.
	Variable *Variable
}

// artifactOf is where a gate is given its artifact.
func (c *compiler) artifactOf(gate *Node) (datum, bool) {
	config := c.def.Nodes[gate.Index].Item.Get("config")
	for _, key := range []string{"artifactData", artifactName} {
		if config.Get(key) != nil {
			return datum{configOf(gate), []string{key}}, true
		}
	}
	return datum{portsOf(gate), []string{artifactName}},
		slices.ContainsFunc(gate.ports, func(p port) bool { return p.name == artifactName }) ||
			slices.ContainsFunc(gate.In, func(e *Edge) bool { return e.targetInput == artifactName })
}

func (c *compiler) bindArtifact(gate *Node) (bindings []Binding) {
	artifact, _ := c.artifactOf(gate)
	members := map[string]int{}
	for _, h := range c.holes[artifact.owner] {
		if !artifact.holds(datum{artifact.owner, h.path}) {
			continue
		}
		binding := Binding{Path: h.path[1:], Text: h.text, Source: h.source}
		if h.source != nil && h.source.Root == expr.Outputs {
			// It is carried by one of perhaps several edges.
			binding.Source = nil
		}
		if name, ok := wholeVariable(binding.Source); ok {
			members[name]++
		}
		bindings = append(bindings, binding)
	}
	for i, binding := range bindings {
		name, ok := wholeVariable(binding.Source)
		if _, isConstant := c.wf.constants[name]; !ok || isConstant || members[name] > 1 {
			continue
		}
		if bindings[i].Variable = c.wf.variables[name]; bindings[i].Variable == nil {
			bindings[i].Variable = &Variable{Name: name}
		}
	}
	return bindings
}

func wholeVariable(reference *expr.Reference) (name string, ok bool) {
	if reference == nil || reference.Root != expr.Variables || len(reference.Path) != 1 {
		return "", false
	}
	return reference.Path[0], true
}
