package nodes

import (
	"errors"
	"maps"
	"math/big"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/pattern"
	"github.com/wophost/wophost/internal/workflow"
)

var errNotBoolean = errors.New("it must give true or false")

// predicateConfig is the flow pack's test of one value.
type predicateConfig struct {
	Path  string         `json:"path"`
	Op    string         `json:"op"`
	Value jsontext.Value `json:"value"`
}

// predicate is a source that gives true or false.
type predicate struct {
	path []string
	// holds gets nil when nothing is at the path.
	holds func(jsontext.Value) bool
}

var unaryOps = map[string]func(jsontext.Value) bool{
	"exists":     func(v jsontext.Value) bool { return v != nil },
	"not-exists": func(v jsontext.Value) bool { return v == nil },
	"truthy":     func(v jsontext.Value) bool { return v != nil && expr.Truthy(v) },
	"falsy":      func(v jsontext.Value) bool { return v == nil || !expr.Truthy(v) },
}

var binaryOps = map[string]func(v, operand jsontext.Value) bool{
	"eq":          expr.Equal,
	"neq":         func(v, operand jsontext.Value) bool { return !expr.Equal(v, operand) },
	"lt":          ordered(-1),
	"lte":         ordered(-1, 0),
	"gt":          ordered(1),
	"gte":         ordered(0, 1),
	"in":          func(v, operand jsontext.Value) bool { return expr.Contains(operand, v) },
	"contains":    expr.Contains,
	"starts-with": onStrings(strings.HasPrefix),
	"ends-with":   onStrings(strings.HasSuffix),
}

func compilePredicate(spec workflow.NodeSpec, config predicateConfig) predicate {
	var p predicate
	if config.Path != "" {
		p.path = strings.Split(config.Path, ".")
	}
	ops := slices.Concat(slices.Sorted(maps.Keys(binaryOps)), []string{"regex"}, slices.Sorted(maps.Keys(unaryOps)))
	if p.holds = unaryOps[config.Op]; p.holds != nil || !spec.OneOf(config.Op, ops, "predicate", "op") {
		return p
	}
	operand := configParam(spec, config.Value, anyJSON, "predicate", "value")
	if operand.constant == nil {
		spec.Problem("this op needs a constant value; to compare with the run's data, write a condition", "predicate")
		return p
	}
	compare := binaryOps[config.Op]
	if compare == nil {
		compiled, _, err := pattern.Compile(expr.Plain(*operand.constant).Text())
		if err != nil {
			spec.Problem(err.Error(), "predicate", "value")
		}
		compare = onStrings(func(text, _ string) bool { return compiled.MatchString(text) })
	}
	p.holds = func(v jsontext.Value) bool {
		if v == nil {
			return config.Op == "neq"
		}
		return compare(v, *operand.constant)
	}
	return p
}

func (p predicate) Eval(_ expr.Scope, inputs expr.Values) (expr.Value, error) {
	v, found := inputs.At(append([]string{"value"}, p.path...)...)
	if !found {
		return derived(boolean(p.holds(nil)), inputs["value"]), nil
	}
	return derived(boolean(p.holds(v.Real)), v), nil
}

// ordered compares two numbers or two strings. Anything else is in no order.
func ordered(wanted ...int) func(v, operand jsontext.Value) bool {
	asStrings := onStrings(func(a, b string) bool { return slices.Contains(wanted, strings.Compare(a, b)) })
	return func(v, operand jsontext.Value) bool {
		a, b := exactNumber(v), exactNumber(operand)
		if a == nil || b == nil {
			return asStrings(v, operand)
		}
		return slices.Contains(wanted, a.Cmp(b))
	}
}

// exactNumber tells apart integers that a float64 would not.
func exactNumber(v jsontext.Value) *big.Float {
	const longest, precision = 400, 256
	if v.Kind() != '0' || len(v) > longest {
		return nil
	}
	n, _ := new(big.Float).SetPrec(precision).SetString(string(v))
	return n
}

func onStrings(test func(text, operand string) bool) func(v, operand jsontext.Value) bool {
	return func(v, operand jsontext.Value) bool {
		return v.Kind() == '"' && operand.Kind() == '"' && test(expr.Plain(v).Text(), expr.Plain(operand).Text())
	}
}
