package expr

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"github.com/go-json-experiment/json/jsontext"
)

// Term is a number of the run as it goes into a result. Its factors serve to compare units, and are not exact.
type Term struct {
	Of Reference
	// Member is the key under which it is put in an object, if it is.
	Member string
	// Factor is the product of the fixed numbers that it is multiplied by.
	Factor float64
	// IsMixed says that it is multiplied by another value of the run too, and IsRemainder that it is an operand of %.
	IsMixed, IsRemainder bool
	// Rounding is "down", "up" or "off" if it is made a whole number. RoundedAt is its Factor by then, or 0 if it was mixed.
	Rounding  string
	RoundedAt float64
	// Since is what it is multiplied by after that.
	Since float64
}

var roundings = map[string]string{"int": "down", "uint": "down", "floor": "down", "trunc": "down", "ceil": "up", "round": "off"}

// Terms lists the values of which the result is a multiple, a sum or a choice. It leaves out any that are used in another way.
// A path has anyItem for each index of a list, and constant gives the value of a name that stands for one.
func (p *Program) Terms(anyItem string, constant func(Reference) jsontext.Value) []Term {
	return termReader{itemReader{anyItem: anyItem}, constant}.terms(p.parse())
}

type termReader struct {
	itemReader
	constant func(Reference) jsontext.Value
}

// path gives the data that e names, or nil.
func (r termReader) path(e ast.Expr) *named {
	if parent, step, isStep := pathStep(e); isStep {
		return r.path(parent).at(step)
	} else if e.Kind() == ast.IdentKind {
		return r.lookUp(e.AsIdent())
	}
	return nil
}

// mapped gives the terms of each item of list.map(item, ...), whose step is result + [...].
func (r termReader) mapped(loop ast.ComprehensionExpr) []Term {
	step := loop.LoopStep().AsCall()
	if step.FunctionName() != operators.Add {
		return nil
	}
	list := loop.IterRange()
	if list.Kind() == ast.ComprehensionKind {
		if _, isFilter := filterTest(list.AsComprehension()); isFilter {
			list = list.AsComprehension().IterRange()
		}
	}
	r.loops = append(slices.Clip(r.loops), loopVariable{loop.IterVar(), r.path(list).at(r.anyItem)})
	return r.terms(step.Args()[1])
}

func (r termReader) members(object ast.MapExpr) (terms []Term) {
	for _, entry := range object.Entries() {
		key, _ := entry.AsMapEntry().Key().AsLiteral().(types.String)
		terms = append(terms, each(r.terms(entry.AsMapEntry().Value()), func(t *Term) { t.Member = cmp.Or(t.Member, string(key)) })...)
	}
	return terms
}

func (r termReader) terms(e ast.Expr) []Term {
	if _, isFixed := r.fixed(e); isFixed {
		return nil
	} else if value := r.path(e); value != nil {
		return []Term{{Of: value.Reference, Factor: 1}}
	}
	switch e.Kind() {
	case ast.ListKind:
		return r.all(e.AsList().Elements()...)
	case ast.MapKind:
		return r.members(e.AsMap())
	case ast.ComprehensionKind:
		return r.mapped(e.AsComprehension())
	}
	call := e.AsCall()
	switch name, args := call.FunctionName(), call.Args(); name {
	case operators.Add, "double", "string", "dyn", "math.@min", "math.@max":
		return r.all(args...)
	case "orValue", "sum":
		return slices.Concat(r.terms(call.Target()), r.all(args...))
	case operators.Conditional:
		return r.all(args[1:]...)
	case operators.Subtract:
		return slices.Concat(r.terms(args[0]), each(r.terms(args[1]), func(t *Term) { t.Factor = -t.Factor }))
	case operators.Modulo:
		return each(r.terms(args[0]), func(t *Term) { t.IsMixed, t.IsRemainder = true, true })
	case operators.Multiply:
		return slices.Concat(r.times(args[0], args[1], false), r.times(args[1], args[0], false))
	case operators.Divide:
		return r.times(args[0], args[1], true)
	case "format":
		if layout, _ := literalOf(call.Target()); string(layout) == `"%.0f"` {
			return madeWhole(r.all(args...), roundings["round"])
		} else if strings.HasPrefix(string(layout), `"%.`) && strings.HasSuffix(string(layout), `f"`) && strings.Count(string(layout), "%") == 1 {
			return r.all(args...)
		}
	default:
		if roundings[name] != "" {
			return madeWhole(r.all(args...), roundings[name])
		}
	}
	return nil
}

func (r termReader) all(operands ...ast.Expr) (terms []Term) {
	for _, operand := range operands {
		terms = append(terms, r.terms(operand)...)
	}
	return terms
}

func (r termReader) times(e, by ast.Expr, divides bool) []Term {
	factor, isFixed := r.fixed(by)
	return each(r.terms(e), func(t *Term) {
		switch {
		case !isFixed || factor == 0:
			t.IsMixed = true
		case divides:
			t.Factor, t.Since = t.Factor/factor, t.Since/factor
		default:
			t.Factor, t.Since = t.Factor*factor, t.Since*factor
		}
	})
}

// fixed gives the value of a literal, a constant, or a product such as 60 * 60.
func (r termReader) fixed(e ast.Expr) (float64, bool) {
	if call := e.AsCall(); call.FunctionName() == operators.Multiply {
		right, isFixed := r.fixed(call.Args()[1])
		if !isFixed {
			return 0, false
		}
		left, isFixed := r.fixed(call.Args()[0])
		return left * right, isFixed
	}
	literal, _ := literalOf(e)
	if value := r.path(e); value != nil {
		literal = r.constant(value.Reference)
	}
	number, err := strconv.ParseFloat(string(literal), 64)
	return number, err == nil
}

func madeWhole(terms []Term, how string) []Term {
	return each(terms, func(t *Term) {
		if t.Rounding != "" {
			return
		} else if t.Rounding, t.Since = how, 1; !t.IsMixed {
			t.RoundedAt = max(t.Factor, -t.Factor)
		}
	})
}

func each(terms []Term, change func(*Term)) []Term {
	for i := range terms {
		change(&terms[i])
	}
	return terms
}
