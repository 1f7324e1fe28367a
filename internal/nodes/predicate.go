package nodes

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/workflow"
)

var errNotBoolean = errors.New("it must give true or false")

// predicateConfig is the flow pack's test of one value.
type predicateConfig struct {
	Path  string         `json:"path" doc:"A dot path into the input value."`
	Op    string         `json:"op"`
	Value jsontext.Value `json:"value" doc:"What to compare with."`
}

// predicate is a Source that gives true or false.
type predicate struct {
	// path begins with the input's name.
	path       []string
	test       expr.Test
	needsValue bool
}

func exists(_ expr.Scope, v expr.Value) (bool, error) { return v.Real != nil, nil }

// presenceTests are those that have an answer for a missing value.
var presenceTests = map[string]expr.Test{
	"exists": exists, "not-exists": expr.Not(exists), "truthy": expr.Truthy, "falsy": expr.Not(expr.Truthy),
}

func compilePredicate(spec workflow.NodeSpec, config predicateConfig) predicate {
	p := predicate{path: []string{"value"}}
	if config.Path != "" {
		p.path = append(p.path, strings.Split(config.Path, ".")...)
	}
	if slices.Contains(p.path, "") || strings.Contains(config.Path, "[") || slices.Contains(p.path, "$") {
		spec.Problem("a path is names and indexes with dots between, as in items.0.price", "predicate", "path")
	}
	ops := slices.Concat(slices.Sorted(maps.Keys(expr.Comparisons)), []string{"regex"}, slices.Sorted(maps.Keys(presenceTests)))
	if p.test = presenceTests[config.Op]; p.test != nil {
		if !slices.Contains([]string{"", "true", "null"}, string(config.Value)) {
			spec.Problem("the op "+config.Op+" takes no value; to compare with one, use eq", "predicate", "value")
		}
		return p
	}
	if !spec.OneOf(config.Op, ops, "predicate", "op") {
		return p
	}
	operand := configParam(spec, config.Value, anyJSON, "predicate", "value")
	if operand.constant == nil {
		spec.Problem("this op needs a constant value; to compare with the run's data, write a condition", "predicate")
		return p
	}
	p.needsValue = true
	if config.Op != "regex" {
		p.test = expr.Comparisons[config.Op](*operand.constant)
		return p
	}
	p.test = expr.Matches(spec.Pattern(expr.Plain(*operand.constant).Text(), "predicate", "value"))
	return p
}

func (p predicate) Eval(scope expr.Scope, inputs expr.Values) (expr.Value, error) {
	v, err := inputs.Find(p.path...)
	if err != nil {
		return v, err
	}
	from := v
	if v.Real == nil {
		if from = inputs["value"]; p.needsValue {
			return v, fmt.Errorf("%s is missing, so it cannot be compared; test for that first with the op exists", strings.Join(p.path, "."))
		}
	}
	holds, err := p.test(scope, v)
	if err != nil {
		return v, fmt.Errorf("%s: %w", strings.Join(p.path, "."), err)
	}
	return expr.Derived(expr.Bool(holds), from), nil
}
