package nodes

import (
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/workflow"
)

// execution is one start of one node. It keeps the first failure, so that a
// node computes all its values in a row and its Outcome is dropped if one failed.
type execution struct {
	scope   expr.Scope
	inputs  expr.Values
	failure *Failure
}

func (x *execution) fail(code fault.Code, message string) {
	if x.failure == nil {
		x.failure = &Failure{Code: code, Message: message}
	}
}

// refuse fails the node because what is named came out wrong.
func (x *execution) refuse(name string, cause error) {
	x.fail(fault.Validation, name+": "+cause.Error())
}

// Source is an expression, a template, a text or a port.
type Source interface {
	Eval(scope expr.Scope, inputs expr.Values) (expr.Value, error)
}

func (x *execution) eval(name string, s Source) expr.Value {
	if x.failure != nil {
		return expr.Null
	}
	v, err := s.Eval(x.scope, x.inputs)
	if err != nil {
		x.refuse(name, err)
		return expr.Null
	}
	return v
}

// textOr evaluates a text that the protocol does not allow to be empty.
func (x *execution) textOr(name string, text *expr.Text, fallback string) expr.Value {
	if v := x.eval(name, text); string(v.Real) != `""` {
		return v
	}
	return expr.String(fallback)
}

// Port is the Source that reads one of the node's inputs.
type Port string

// Eval gives the input's value.
func (p Port) Eval(_ expr.Scope, inputs expr.Values) (expr.Value, error) {
	v, ok := inputs[string(p)]
	if !ok {
		return v, fmt.Errorf("the input %s has no value", string(p))
	}
	return v, nil
}

// param is a config value that may be computed. The zero param was not given,
// and evaluates to the zero T.
type param[T any] struct {
	name   string
	source Source
	// parse never quotes the value, which may be sensitive.
	parse func(jsontext.Value) (T, error)
	// constant is set when the value is known, and was checked, at load.
	constant *T
}

// configParam compiles the config value at path.
func configParam[T any](spec workflow.NodeSpec, raw jsontext.Value, parse func(jsontext.Value) (T, error), path ...string) param[T] {
	template := spec.Template(raw, path...)
	if template == nil {
		return param[T]{}
	}
	p := param[T]{name: strings.Join(path, "."), source: template, parse: parse}
	if constant, ok := template.Constant(); ok {
		p.settle(spec, constant, path...)
	}
	return p
}

// portOrConfig compiles a value that the config or an input may give, but not both.
func portOrConfig[T any](spec workflow.NodeSpec, input string, raw jsontext.Value, parse func(jsontext.Value) (T, error), key string) param[T] {
	if !spec.HasPort(input) {
		return configParam(spec, raw, parse, key)
	}
	if raw != nil {
		spec.Problem(fmt.Sprintf("give %s here or the input %s, not both", key, input), key)
	}
	p := param[T]{name: input, source: Port(input), parse: parse}
	if constant, ok := spec.StaticPort(input); ok {
		p.settle(spec, constant)
	}
	return p
}

func (p *param[T]) settle(spec workflow.NodeSpec, constant jsontext.Value, path ...string) {
	parsed, err := p.parse(constant)
	if err != nil {
		spec.Problem(p.name+" "+err.Error(), path...)
		return
	}
	p.constant = &parsed
}

func (p param[T]) given() bool { return p.source != nil }

// eval returns the parsed value, and the value itself with its masking.
func (p param[T]) eval(x *execution) (parsed T, v expr.Value) {
	if !p.given() {
		return parsed, v
	}
	v = x.eval(p.name, p.source)
	if p.constant != nil {
		return *p.constant, v
	}
	parsed, err := p.parse(v.Real)
	if err != nil {
		x.fail(fault.Validation, p.name+" "+err.Error())
	}
	return parsed, v
}

// require records a problem unless the key was given.
func require(spec workflow.NodeSpec, given bool, what string) {
	if !given {
		spec.Problem(spec.TypeID + " needs " + what)
	}
}
