package workflow

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/workflow/document"
)

const (
	defaultSourceOutput = "output"
	defaultTargetInput  = "input"
)

type condition struct {
	// holds is nil for an edge that is always taken.
	holds func(expr.Scope, expr.Values) (bool, error)
	// reads lists the source's output ports that it looks at; "" is all of them.
	reads []string
	// text is for people. program is nil unless the condition is written as an expression.
	text    string
	program *expr.Program
	// These are the members of any other condition.
	kind, left string
	right      jsontext.Value
	// These mark a result that leads past a gate, and so must not come of a missing value.
	falseSkipsGate, trueSkipsGate bool
}

// Condition gives the edge's condition as text, or "" if it has none.
func (e *Edge) Condition() string { return e.condition.text }

// Holds evaluates the edge's condition on its source's outputs.
func (e *Edge) Holds(scope expr.Scope, outputs expr.Values) (bool, error) {
	if err := e.guard.check(scope); err != nil {
		return false, fmt.Errorf("edge %s: %w", e.ID, err)
	}
	if e.condition.holds == nil {
		return true, nil
	}
	holds, err := e.condition.holds(scope, outputs)
	if cond := &e.condition; err == nil && (holds && cond.trueSkipsGate || !holds && cond.falseSkipsGate) {
		left, _ := outputs.Find(strings.Split(cond.left, ".")...) // It has just been found.
		if kind := left.Real.Kind(); kind == undefined || kind == 'n' && cond.right.Kind() != 'n' {
			err = fmt.Errorf("%s has no value, and it decides whether a gate is asked; if that is expected, write an expression with has() or orValue()", cond.left)
		}
	}
	if err != nil {
		return false, fmt.Errorf("edge %s: %w", e.ID, err)
	}
	return holds, nil
}

func (c *compiler) buildEdges() {
	taken := make(map[string]bool, len(c.def.Edges))
	for _, def := range c.def.Edges {
		at := def.Item.At()
		if taken[def.ID] {
			c.report.Add(at.At("id"), "another edge has the id %s", document.Quote(def.ID))
		}
		taken[def.ID] = true
		source, target := c.findNode(at.At("sourceNodeId"), def.SourceNodeID), c.findNode(at.At("targetNodeId"), def.TargetNodeID)
		if source == nil || target == nil {
			c.incomplete = true
		} else if source.IsFinally || target.IsFinally {
			c.buildFinallyEdge(def, source, target)
		} else if def.Loopback == nil {
			c.buildEdge(def, source, target)
		}
	}
}

func (c *compiler) buildEdge(def edgeDefinition, source, target *Node) {
	at := def.Item.At()
	edge := &Edge{Index: len(c.wf.Edges), ID: def.ID, Label: def.Label, Source: source, Target: target}
	rule := cmp.Or(def.TriggerRule, AllSuccess)
	if len(target.In) == 0 {
		target.Rule = rule
	} else if rule != target.Rule {
		c.report.Add(at.At("triggerRule"), "the edges into %s must agree on a triggerRule: this one has %s and %s has %s",
			document.Quote(target.ID), rule, document.Quote(target.In[0].ID), target.Rule)
	}
	if def.SourceOutput != "" || def.TargetInput != "" {
		edge.sourceOutput, edge.targetInput = cmp.Or(def.SourceOutput, defaultSourceOutput), cmp.Or(def.TargetInput, defaultTargetInput)
		carried := use{at: at.At("sourceOutput"), node: source, onEdge: true, edge: edge, into: datum{portsOf(target), []string{edge.targetInput}}}
		if edge.sourceOutput != defaultSourceOutput {
			c.useWhole(carried, outputReference(edge.sourceOutput))
		} else {
			c.use(carried, outputReference())
		}
	}
	if def.Condition != nil && def.Condition.Item != nil {
		edge.condition = c.buildCondition(def.Condition, edge)
	}
	source.Out, target.In = append(source.Out, edge), append(target.In, edge)
	c.wf.Edges, c.edgeItems = append(c.wf.Edges, edge), append(c.edgeItems, def.Item)
}

func outputReference(path ...string) expr.Reference {
	return expr.Reference{Root: expr.Outputs, Path: path}
}

func (c *compiler) buildCondition(def *conditionDefinition, edge *Edge) condition {
	at := def.Item.At()
	site := use{node: edge.Source, onEdge: true, edge: edge}
	if def.Type == "expression" {
		if def.Left != "" || def.Right != nil {
			c.report.Add(at, "a condition of type expression takes no left or right")
		}
		site.at = at.At("expression")
		return c.buildExpressionCondition(site, def.Expression)
	}
	if def.Expression != "" && def.Type != "" {
		c.report.Add(at.At("expression"), "only a condition of type expression takes one")
	}
	test := c.buildTest(def)
	if def.Left == "" {
		if test != nil {
			c.report.Add(at, "a condition of type %s needs left, a path into the source's outputs", def.Type)
		}
		return condition{reads: []string{""}}
	}
	path := strings.Split(def.Left, ".")
	site.at = at.At("left")
	c.use(site, outputReference(path...))
	text := strings.TrimSpace(def.Left + " " + def.Type + " " + string(def.Right))
	return condition{reads: path[:1], text: text, kind: def.Type, left: def.Left, right: def.Right, holds: func(scope expr.Scope, outputs expr.Values) (bool, error) {
		left, err := outputs.Find(path...)
		if err != nil {
			return false, err
		}
		holds, err := test(scope, left)
		if err != nil {
			return false, fmt.Errorf("%s: %w", def.Left, err)
		}
		return holds, nil
	}}
}

// buildTest gives a test of the left value. The protocol calls a missing one
// undefined, which equals and holds nothing.
func (c *compiler) buildTest(def *conditionDefinition) expr.Test {
	at, right := def.Item.At(), def.Right
	if right == nil && slices.Contains([]string{"equals", "notEquals", "contains", "regex"}, def.Type) {
		c.report.Add(at, "a condition of type %s needs right", def.Type)
	}
	switch def.Type {
	case "truthy":
		return expr.Truthy
	case "falsy":
		return expr.Not(expr.Truthy)
	case "equals":
		return falseFor(expr.Comparisons["eq"](right), undefined)
	case "notEquals":
		return expr.Not(falseFor(expr.Comparisons["eq"](right), undefined))
	case "contains":
		return falseFor(expr.Comparisons["contains"](right), undefined, 'n')
	case "regex":
		return falseFor(expr.Matches(c.pattern(at.At("right"), expr.Plain(right).Text())), undefined, 'n')
	case "":
		return nil
	default:
		if c.report.Stored {
			c.report.Unsafe(at.At("type"), "this host has no condition of type %s", document.Quote(def.Type))
		}
		return nil
	}
}

const undefined jsontext.Kind = 0

func falseFor(test expr.Test, kinds ...jsontext.Kind) expr.Test {
	return func(scope expr.Scope, left expr.Value) (bool, error) {
		if slices.Contains(kinds, left.Real.Kind()) {
			return false, nil
		}
		return test(scope, left)
	}
}

func (c *compiler) buildExpressionCondition(site use, source string) condition {
	program := c.program(site, source)
	if program == nil {
		return condition{reads: []string{""}}
	}
	built := condition{holds: program.Holds, text: source, program: program}
	for _, reference := range program.References() {
		path := reference.Path
		if reference.Root == expr.Nodes && path[0] == site.node.ID {
			path = path[1:]
		} else if reference.Root != expr.Outputs {
			continue
		}
		built.reads = append(built.reads, append(slices.Clone(path), "")[0])
	}
	return built
}
