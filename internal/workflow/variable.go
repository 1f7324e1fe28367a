package workflow

import (
	"fmt"
	"maps"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/userschema"
	"github.com/wophost/wophost/internal/workflow/document"
)

// Variable is a value of a run.
type Variable struct {
	Name, Description string
	// Type is string, number, boolean, object or array. It is empty for a variable that is not declared.
	Type string
	// Format is a hint for forms.
	Format              string
	Required, Sensitive bool
	// Input is whether a run's starter may set it.
	Input bool
	// Each of these is nil or empty when it is not given.
	Default, Minimum, Maximum jsontext.Value
	Enum                      []jsontext.Value
	Pattern                   string

	// constraints is nil unless there is an enum, a bound or a pattern.
	constraints *userschema.Schema
	// closedBecause explains an Input that is false though the definition does not say so.
	closedBecause string
}

func (c *compiler) buildVariables() {
	wf := c.wf
	wf.Variables = make([]Variable, len(c.def.Variables))
	wf.variables = make(map[string]*Variable, len(wf.Variables))
	for i, def := range c.def.Variables {
		if def.Type == "string" {
			for _, value := range append([]*document.Item{def.DefaultValue}, def.Enum...) {
				value.MakeText()
			}
		}
		v := &wf.Variables[i]
		*v = Variable{
			Name: def.Name, Description: def.Description, Type: def.Type, Format: def.Format,
			Required: def.Required, Sensitive: def.Sensitive, Input: def.Input == nil || *def.Input, Default: def.DefaultValue.JSON(),
			Minimum: def.Item.Get("minimum").JSON(), Maximum: def.Item.Get("maximum").JSON(), Pattern: def.Pattern,
		}
		for _, value := range def.Enum {
			v.Enum = append(v.Enum, value.JSON())
		}
		if wf.variables[def.Name] != nil {
			c.report.Add(def.Item.At("name"), "another variable has the name %s", document.Quote(def.Name))
		}
		wf.variables[def.Name] = v
		if variableKinds[def.Type] != "" {
			if keywords := v.constraintKeywords(); len(keywords) > 0 && (v.Pattern == "" || c.pattern(def.Item.At("pattern"), v.Pattern) != nil) {
				v.constraints = c.schema(def.Item.At(), keywords.Object().Real)
			}
			c.checkVariable(v, def)
		}
	}
}

func (c *compiler) checkVariable(v *Variable, def variableDefinition) {
	at := def.Item.At()
	for _, key := range []string{"format", "pattern", "enum"} {
		if given := def.Item.Get(key); given != nil && given.Text() == "" && len(given.Children) == 0 {
			c.report.Add(given.At(), "cannot be empty")
		}
	}
	for key, needs := range map[string]string{"minimum": "number", "maximum": "number", "pattern": "string"} {
		if def.Item.Get(key) != nil && v.Type != needs {
			c.report.Add(at.At(key), "only a %s takes a %s", needs, key)
		}
	}
	if def.Minimum != nil && def.Maximum != nil && *def.Minimum > *def.Maximum {
		c.report.Add(at.At("maximum"), "is less than the minimum")
	}
	for i, value := range v.Enum {
		if !v.hasType(value) {
			c.report.Add(at.At("enum", strconv.Itoa(i)), "%s", v.misfit(value, &c.validation))
		}
	}
	if v.Default != nil {
		if misfit := v.misfit(v.Default, &c.validation); misfit != "" {
			c.report.Add(def.DefaultValue.At(), "%s", misfit)
		}
	}
	if strings.Contains(string(v.Default), "${") {
		c.report.Warn(def.DefaultValue.At(), "a default is taken as written, so its ${...} is not filled in")
	}
	if v.Sensitive && v.Default != nil && string(v.Default) != `""` {
		c.report.Warn(def.DefaultValue.At(), "anyone who can read the workflow can read this default; keep a credential in a secret")
	}
	if v.Required && !v.Input && v.Default == nil {
		c.report.Add(at.At("required"), "a variable that is no input can be required only if it has a default")
	}
}

// variableKinds maps each type to the first bytes of its JSON kinds.
var variableKinds = map[string]string{"string": `"`, "number": "0", "boolean": "tf", "object": "{", "array": "["}

func (v *Variable) hasType(value jsontext.Value) bool {
	return v.Type == "" || strings.IndexByte(variableKinds[v.Type], byte(value.Kind())) >= 0
}

// misfit says why the variable cannot take the value, without quoting it, or is empty.
func (v *Variable) misfit(value jsontext.Value, budget *userschema.Budget) string {
	if !v.hasType(value) {
		return fmt.Sprintf("must be %s, not %s", expr.Describe(jsontext.Value(variableKinds[v.Type])), expr.Describe(value))
	}
	if v.constraints != nil {
		if err := v.constraints.ValidateWithin(budget, value); err != nil {
			return strings.TrimPrefix(err.Error(), "value ")
		}
	}
	return ""
}

func (v *Variable) constraintKeywords() expr.Values {
	keywords := expr.Values{"minimum": expr.Plain(v.Minimum), "maximum": expr.Plain(v.Maximum)}
	if v.Pattern != "" {
		keywords["pattern"] = expr.String(v.Pattern)
	}
	if len(v.Enum) > 0 {
		choices := make([]expr.Value, len(v.Enum))
		for i, choice := range v.Enum {
			choices[i] = expr.Plain(choice)
		}
		keywords["enum"] = expr.Array(choices)
	}
	maps.DeleteFunc(keywords, func(_ string, value expr.Value) bool { return value.Real == nil })
	return keywords
}

// Schema describes a declared variable's values in JSON Schema, for a form or a tool.
func (v *Variable) Schema() jsontext.Value {
	keywords := v.constraintKeywords()
	for keyword, text := range map[string]string{"type": v.Type, "format": v.Format, "description": v.Description} {
		if text != "" {
			keywords[keyword] = expr.String(text)
		}
	}
	return keywords.Object().Real
}

// Check vets a value that is to be stored during a run, and masks it if the variable is sensitive.
// The values that one step stores share a budget.
func (v *Variable) Check(budget *userschema.Budget, value expr.Value) (expr.Value, error) {
	if misfit := v.misfit(value.Real, budget); misfit != "" && (v.Required || value.Real.Kind() != 'n') {
		return expr.Value{}, fault.Invalid(v.Name, "the variable "+v.Name+" "+misfit)
	}
	return v.mask(value), nil
}

func (v *Variable) mask(value expr.Value) expr.Value {
	if v.Sensitive {
		return expr.Sensitive(value.Real)
	}
	return value
}

// CheckVariable is Variable.Check by name. An undeclared variable takes any value.
func (wf *Workflow) CheckVariable(budget *userschema.Budget, name string, value expr.Value) (expr.Value, error) {
	if declared := wf.variables[name]; declared != nil {
		return declared.Check(budget, value)
	}
	return value, nil
}

func (c *compiler) buildConstants() {
	members := c.def.Item.Get("constants").Members()
	c.wf.constants = make(expr.Values, len(members))
	if len(members) > maxVariables {
		c.report.Add(c.def.Item.At("constants"), "a workflow may have at most %d constants", maxVariables)
	}
	for _, member := range members {
		value := member.JSON()
		c.wf.constants[member.Key] = expr.Plain(value)
		switch {
		case c.wf.variables[member.Key] != nil:
			c.report.Add(member.At(), "a variable has this name too")
		case member.Kind() == 'n':
			c.report.Add(member.At(), "a constant needs a value")
		case strings.Contains(string(value), "${"):
			c.report.Add(member.At(), "a constant is taken as written, so it cannot hold ${...}")
		}
	}
}

// noteUndeclared finds the variables that only nodes set.
func (c *compiler) noteUndeclared() {
	for i, traits := range c.traits {
		for _, name := range traits.Sets {
			if _, isConstant := c.wf.constants[name]; isConstant {
				c.report.Add(c.def.Nodes[i].Item.At("config"), "%s is a constant, so no node can set it", document.Quote(name))
			} else if c.wf.variables[name] == nil {
				c.wf.undeclared = append(c.wf.undeclared, name)
			}
		}
	}
	c.wf.undeclared = sortedSet(c.wf.undeclared)
}
