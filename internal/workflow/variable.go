package workflow

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/clip"
	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/workflow/document"
)

// Variable is a declared value of a run.
type Variable struct {
	Name, Description string
	// Type is string, number, boolean, object or array.
	Type string
	// Format is a hint for forms.
	Format              string
	Required, Sensitive bool
	// Default is nil when there is none.
	Default jsontext.Value
}

func (c *compiler) buildVariables() {
	wf := c.wf
	wf.Variables = make([]Variable, len(c.def.Variables))
	wf.variables = make(map[string]*Variable, len(wf.Variables))
	for i, def := range c.def.Variables {
		if def.Type == "string" {
			def.DefaultValue.MakeText()
		}
		if def.Item.Get("format") != nil && def.Format == "" {
			c.report.Add(def.Item.At("format"), "cannot be empty")
		}
		wf.Variables[i] = Variable{
			Name: def.Name, Description: def.Description, Type: def.Type, Format: def.Format,
			Required: def.Required, Sensitive: def.Sensitive, Default: def.DefaultValue.JSON(),
		}
		variable := &wf.Variables[i]
		if wf.variables[def.Name] != nil {
			c.report.Add(def.Item.At("name"), "another variable has the name %s", document.Quote(def.Name))
		}
		wf.variables[def.Name] = variable
		if variable.Default != nil && variableKinds[def.Type] != "" && !variable.fits(variable.Default) {
			c.report.Add(def.DefaultValue.At(), "%s", variable.mismatch(variable.Default))
		}
	}
}

// variableKinds maps each type to the first bytes of its JSON kinds.
var variableKinds = map[string]string{"string": `"`, "number": "0", "boolean": "tf", "object": "{", "array": "["}

func (v *Variable) fits(value jsontext.Value) bool {
	return strings.IndexByte(variableKinds[v.Type], byte(value.Kind())) >= 0
}

func (v *Variable) mismatch(value jsontext.Value) string {
	return fmt.Sprintf("must be %s, not %s", expr.Describe(jsontext.Value(variableKinds[v.Type])), expr.Describe(value))
}

func (v *Variable) check(value expr.Value) (expr.Value, bool) {
	if v.Sensitive {
		value = expr.Sensitive(value.Real)
	}
	return value, v.fits(value.Real) || value.Real.Kind() == 'n' && !v.Required
}

// Seed gives a new run its variables: the inputs, over the defaults. An input
// of null gives way to a default, and undeclared inputs pass through unless a node sets them
// or the workflow is built in.
func (wf *Workflow) Seed(inputs expr.Values) (expr.Values, error) {
	variables := make(expr.Values, len(inputs)+len(wf.Variables))
	maps.Copy(variables, inputs)
	var problems []fault.Problem
	for i := range wf.Variables {
		declared := &wf.Variables[i]
		value, given := inputs[declared.Name]
		if declared.Default != nil && (!given || value.Real.Kind() == 'n') {
			value, given = expr.Plain(declared.Default), true
		}
		checked, ok := declared.check(value)
		switch {
		case given && ok:
			variables[declared.Name] = checked
		case given:
			problems = append(problems, fault.Problem{Path: "inputs." + declared.Name, Message: declared.mismatch(value.Real)})
		case declared.Required:
			problems = append(problems, fault.Problem{Path: "inputs." + declared.Name, Message: "is required"})
		}
	}
	// Otherwise a caller could supply a flag that only a node behind a gate should set.
	for _, name := range wf.undeclared {
		if _, given := inputs[name]; given {
			problems = append(problems, fault.Problem{Path: "inputs." + name, Message: "is set by the workflow itself, and is not declared as an input"})
		}
	}
	if wf.OnlyDeclared {
		problems = append(problems, wf.unknownInput(inputs)...)
	}
	if len(problems) == 0 {
		return variables, nil
	}
	messages := make([]string, len(problems))
	for i, problem := range problems {
		messages[i] = problem.Path + " " + problem.Message
	}
	return nil, fault.New(fault.Validation, strings.Join(messages, "; ")).With(fault.Details{Field: problems[0].Path, Problems: problems})
}

// unknownInput reports only the first, so that the error stays small whatever was sent.
func (wf *Workflow) unknownInput(inputs expr.Values) []fault.Problem {
	const maxNameBytes = 80
	unknown := slices.DeleteFunc(slices.Collect(maps.Keys(inputs)), func(name string) bool { return wf.variables[name] != nil })
	if len(unknown) == 0 {
		return nil
	}
	return []fault.Problem{{
		Path:    "inputs." + clip.Bytes(slices.Min(unknown), maxNameBytes),
		Message: fmt.Sprintf("is not an input of %s, which takes %s", wf.ID, strings.Join(slices.Sorted(maps.Keys(wf.variables)), ", ")),
	}}
}

// CheckVariable vets a value that a node wants to store, and masks it if the
// variable is declared sensitive.
func (wf *Workflow) CheckVariable(name string, value expr.Value) (expr.Value, error) {
	declared := wf.variables[name]
	if declared == nil {
		return value, nil
	}
	checked, ok := declared.check(value)
	if !ok {
		return expr.Value{}, fault.Invalid(name, "the variable "+name+" "+declared.mismatch(value.Real))
	}
	return checked, nil
}

// CheckConfigurable applies the workflow's configurableSchema. Leaving
// configurable out is the same as sending the smallest valid one.
func (wf *Workflow) CheckConfigurable(configurable jsontext.Value) error {
	if wf.configurable == nil {
		return nil
	}
	if len(configurable) == 0 {
		configurable = jsontext.Value(`{"version":1}`)
	}
	if err := wf.configurable.Validate(configurable); err != nil {
		return fault.Invalid("configurable", "configurable does not fit the workflow's configurableSchema: "+err.Error())
	}
	return nil
}
