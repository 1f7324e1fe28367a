package workflow

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/workflow/document"
)

// typeChecker refuses a path or a comparison that can never match, as far as types are known at load.
type typeChecker struct {
	*compiler
	known map[owner]expr.Type
}

func (c *compiler) checkTypes() {
	t := typeChecker{c, map[owner]expr.Type{}}
	for _, u := range c.uses {
		if c.report.Full() {
			return
		}
		read := c.resolve(u.node, u.reference)
		if _, err := t.ownerType(read.owner).At(read.path...); err != nil && u.edge != nil {
			// A condition may take a missing value for false; elsewhere it fails the node anyway.
			c.report.Unsafe(u.at, "%s can never have a value: %v", read, err)
		} else if err != nil {
			c.report.Add(u.at, "%s can never have a value: %v", read, err)
		}
	}
	for _, e := range c.expressions {
		c.Pace()
		result, err := e.program.Check(func(reference expr.Reference) expr.Type {
			if reference.Root == expr.Variables && slices.Contains(e.site.given, reference.Path[0]) {
				return expr.Type{}
			}
			return t.typeOf(c.resolve(e.site.node, reference))
		})
		if err != nil {
			c.report.Unsafe(e.site.at, "%v", err)
		} else if e.site.edge != nil && result.Kind != 0 && result.Kind != 't' {
			c.report.Add(e.site.at, "a condition must give true or false, and %s gives %s", e.program, result)
		}
	}
	for _, edge := range c.wf.Edges {
		if cond := edge.condition; cond.kind == "equals" || cond.kind == "notEquals" {
			left := datum{outputsOf(edge.Source), strings.Split(cond.left, ".")}
			if err := t.typeOf(left).CanEqual(expr.Exactly(cond.right)); err != nil {
				c.report.Unsafe(c.edgeItems[edge.Index].At("condition", "right"), "in %s, %v", cond.left, err)
			}
		}
	}
}

func (t typeChecker) typeOf(d datum) expr.Type {
	found, _ := t.ownerType(d.owner).At(d.path...) // A path that leads nowhere is reported on its own.
	return found
}

func (t typeChecker) ownerType(o owner) expr.Type {
	if known, ok := t.known[o]; ok {
		return known
	}
	// In a cycle a node's type may depend on itself, and is then unknown.
	t.known[o] = expr.Type{}
	var found expr.Type
	switch {
	case o.root == expr.Variables:
		found = t.variableType(o.variable)
	case o.root == expr.RunFacts:
		found.Members = map[string]expr.Type{}
		for _, name := range expr.RunFields {
			found.Members[name] = expr.StringType
		}
		found.Members["outcome"] = expr.OneOf("completed", "failed", "cancelled")
	case o.node == nil:
	case o.root == expr.Inputs:
		found = t.portsType(o.node)
	case o.root == expr.Nodes:
		found = t.outputsType(o.node)
	}
	t.known[o] = found
	return found
}

func (t typeChecker) variableType(name string) expr.Type {
	if constant, ok := t.wf.constants[name]; ok {
		return shapeOf(constant, nil)
	} else if declared := t.wf.variables[name]; declared != nil && variableKinds[declared.Type] != "" {
		return expr.Type{Kind: jsontext.Kind(variableKinds[declared.Type][0]), Values: declared.Enum}
	}
	return expr.Type{}
}

// shapeOf is the type of a value that an author wrote, and may change. Computed gives that of a string in it.
func shapeOf(v expr.Value, computed func(path []string, text string) expr.Type, path ...string) expr.Type {
	members, err := v.Members()
	if err != nil && v.Real.Kind() == '"' && computed != nil {
		return computed(path, v.Text())
	} else if err != nil || len(path) >= maxTracedPath {
		return expr.KindOf(v.Real)
	}
	shape := expr.ObjectOf(make(map[string]expr.Type, len(members)))
	for name, member := range members {
		shape.Members[name] = shapeOf(member, computed, append(slices.Clip(path), name)...)
	}
	return shape
}

// templateType is the type of what a template at d gives.
func (t typeChecker) templateType(d datum, template jsontext.Value) expr.Type {
	holes := map[string]hole{}
	for _, h := range t.holes[d.owner] {
		if d.holds(datum{d.owner, h.path}) {
			holes[strings.Join(h.path[len(d.path):], "\x00")] = h
		}
	}
	return shapeOf(expr.Plain(template), func(path []string, _ string) expr.Type {
		switch h := holes[strings.Join(path, "\x00")]; {
		case h.source != nil:
			return t.typeOf(t.resolve(d.node, *h.source))
		case h.text != nil && len(h.text.Parts) == 1:
			return expr.Type{}
		default:
			return expr.StringType
		}
	})
}

func (t typeChecker) portsType(node *Node) expr.Type {
	ports := expr.ObjectOf(map[string]expr.Type{})
	sources := map[string]*expr.Reference{}
	for _, h := range t.holes[portsOf(node)] {
		if len(h.path) == 1 {
			sources[h.path[0]] = h.source
		}
	}
	for _, p := range node.ports {
		if source := sources[p.name]; source != nil {
			ports.Members[p.name] = t.typeOf(t.resolve(node, *source))
		} else {
			ports.Members[p.name] = shapeOf(expr.Plain(p.static), nil)
		}
	}
	for _, edge := range node.In {
		ports.Members[edge.targetInput] = expr.Type{}
	}
	delete(ports.Members, "")
	// Whether a port exists is judged with the other names.
	ports.Closed = false
	return ports
}

func (t typeChecker) outputsType(node *Node) expr.Type {
	traits := t.traits[node.Index]
	outputs := expr.Type{Kind: '{', Members: map[string]expr.Type{
		errorOutput: {Kind: '{', Members: map[string]expr.Type{"code": expr.StringType, "message": expr.StringType}},
	}}
	for name, output := range traits.OutputTypes {
		outputs.Members[name] = output
	}
	if traits.Echoes {
		outputs.Closed = !slices.ContainsFunc(t.wf.Nodes, func(gate *Node) bool { return gate.Loopback != nil && gate.Loopback.Target == node })
		for name, port := range t.ownerType(portsOf(node)).Members {
			outputs.Members[name] = port
		}
	}
	config := t.def.Nodes[node.Index].Item.Get("config")
	if artifact, given := t.artifactOf(node); traits.IsGate && given && (!traits.Editable || config.Get("resumeSchema") == nil && config.Get("artifactSchema") == nil) {
		outputs.Members[artifactName] = t.artifactType(artifact, config)
	}
	return outputs
}

func (t typeChecker) artifactType(artifact datum, config *document.Item) expr.Type {
	if artifact.root == configRoot {
		return t.templateType(artifact, config.Get(artifact.path[0]).JSON())
	}
	return t.typeOf(artifact)
}
