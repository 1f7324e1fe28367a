package expr

import (
	"regexp"
	"slices"
	"strconv"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/functions"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/interpreter"
	"github.com/cockroachdb/apd/v3"
)

// replacement stands in for one of CEL's functions, and may call the original.
type replacement func(original functions.FunctionOp, args []ref.Val) ref.Val

// replacements are the functions that must know a decimal, or must not answer
// false where they cannot answer.
var replacements = map[string]replacement{
	operators.Equals:        comparison(equal),
	operators.NotEquals:     comparison(notEqual),
	operators.Less:          comparison(ordering(-1)),
	operators.LessEquals:    comparison(ordering(-1, 0)),
	operators.Greater:       comparison(ordering(1)),
	operators.GreaterEquals: comparison(ordering(0, 1)),
	operators.In:            comparison(within),
	operators.Negate:        onNumber(unary(exact.Neg)),
	"math.abs":              onNumber(unary(exact.Abs)),
	"math.ceil":             onNumber(unary(exact.Ceil)),
	"math.floor":            onNumber(unary(exact.Floor)),
	"math.round":            onNumber(roundToWhole(apd.RoundHalfUp)),
	"math.trunc":            onNumber(truncate),
	"math.sign":             onNumber(sign),
	"math.sqrt":             onNumber(squareRoot),
	"math.isNaN":            onNumber(func(ref.Val) ref.Val { return types.False }),
	"math.isInf":            onNumber(func(ref.Val) ref.Val { return types.False }),
	"math.isFinite":         onNumber(func(ref.Val) ref.Val { return types.True }),
	"math.@min":             extreme(-1),
	"math.@max":             extreme(1),
	"int":                   toWhole,
	"uint":                  toWhole,
	"double":                toNumber,
	"string":                toText,
	"format":                format,
	"distinct":              distinct,
}

// replaceCalls puts the replacements in, and refuses before it is made a call
// that would pass the cost limit by itself.
func replaceCalls(env *cel.Env) interpreter.InterpretableDecoratorV2 {
	return func(step interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
		call, ok := step.(interpreter.InterpretableCall)
		if !ok {
			return step, nil
		}
		name := call.Function()
		replace, product := replacements[name], products[name]
		if replace == nil && product == nil {
			return step, nil
		}
		original, err := dispatcher(env, name)
		if name == "matches" {
			return pacedMatch{call, original}, err
		}
		return interpreter.NewCall(call.ID(), name, call.OverloadID(), call.Args(), func(args ...ref.Val) ref.Val {
			switch {
			case product != nil && product(args) > costLimit:
				return types.WrapErr(errTooCostly)
			case replace != nil:
				return replace(original, args)
			default:
				return original(args...)
			}
		}), err
	}
}

// dispatcher calls whichever overload of CEL's function fits its arguments.
func dispatcher(env *cel.Env, name string) (functions.FunctionOp, error) {
	if _, isOperator := operators.FindReverseBinaryOperator(name); isOperator {
		return nil, nil
	}
	bindings, err := env.Functions()[name].Bindings()
	if err != nil {
		return nil, err
	}
	binding := bindings[slices.IndexFunc(bindings, func(o *functions.Overload) bool { return o.Operator == name })]
	return func(args ...ref.Val) ref.Val {
		switch {
		case binding.OperandTrait != 0 && !args[0].Type().HasTrait(binding.OperandTrait):
			return types.NewErr("no such overload: %s", name)
		case len(args) == 1 && binding.Unary != nil:
			return binding.Unary(args[0])
		case len(args) == 2 && binding.Binary != nil:
			return binding.Binary(args[0], args[1])
		default:
			return binding.Function(args...)
		}
	}, nil
}

func comparison(holds func(a, b ref.Val) (bool, error)) replacement {
	return func(_ functions.FunctionOp, args []ref.Val) ref.Val {
		result, err := holds(args[0], args[1])
		if err != nil {
			return types.WrapErr(err)
		}
		return types.Bool(result)
	}
}

func onNumber(apply func(ref.Val) ref.Val) replacement {
	return func(original functions.FunctionOp, args []ref.Val) ref.Val {
		if isNumber(args[0]) {
			return apply(args[0])
		}
		return original(args...)
	}
}

// extreme finds the least or the greatest of its arguments, or of its one list.
func extreme(wanted types.Int) replacement {
	return func(_ functions.FunctionOp, args []ref.Val) ref.Val {
		if list, ok := args[0].(traits.Lister); ok && len(args) == 1 {
			args = elements(list)
		}
		if len(args) == 0 {
			return types.WrapErr(mistake("an empty list has no least or greatest number"))
		}
		best := args[0]
		for _, candidate := range args {
			if sign := compareNumbers(candidate, best); types.IsError(sign) {
				return sign
			} else if sign == wanted {
				best = candidate
			}
		}
		return best
	}
}

func toWhole(original functions.FunctionOp, args []ref.Val) ref.Val {
	v := args[0]
	if v.Type() == types.DoubleType {
		v = truncate(v)
	}
	if digits, isLarge := v.(decimal); isLarge {
		// uint() has room for some of these. int() reports the overflow.
		v = types.String(digits)
	}
	if types.IsError(v) {
		return v
	}
	return original(v)
}

// toNumber is double(), which rounds nothing.
func toNumber(_ functions.FunctionOp, args []ref.Val) ref.Val {
	v := args[0]
	if isNumeral(v) {
		v = decimal(v.(types.String))
	} else if v.Type() == types.StringType {
		return types.WrapErr(mistake("double() needs digits with at most one point, such as 1200.50"))
	}
	d, err := toDecimal(v)
	if err != nil {
		return types.WrapErr(err)
	}
	return decimal(shortest(d))
}

var errNullText = mistake("null cannot be written into text; give it a default, as in order.?note.orValue(\"\")")

func toText(original functions.FunctionOp, args []ref.Val) ref.Val {
	if args[0].Type() == types.NullType {
		return types.WrapErr(errNullText)
	}
	if !isNumber(args[0]) {
		return original(args...)
	}
	text, err := numberText(args[0])
	if err != nil {
		return types.WrapErr(err)
	}
	return types.String(text)
}

var formatClause = regexp.MustCompile(`%(?:%|(?:\.(\d+))?([a-zA-Z]))`)

// format spells the numbers itself, and leaves all else to CEL.
func format(original functions.FunctionOp, args []ref.Val) ref.Val {
	layout, isText := args[0].(types.String)
	list, isList := args[1].(traits.Lister)
	if !isText || !isList {
		return original(args...)
	}
	values, next := elements(list), 0
	var failed error
	rewritten := formatClause.ReplaceAllStringFunc(string(layout), func(clause string) string {
		if clause == "%%" || next == len(values) || failed != nil {
			return clause
		}
		value := &values[next]
		next++
		clause, *value, failed = formatValue(clause, *value)
		return clause
	})
	if failed != nil {
		return types.WrapErr(failed)
	}
	return original(types.String(rewritten), types.NewRefValList(types.DefaultTypeAdapter, values))
}

// formatValue returns the clause and the value that CEL should be given in place of these.
func formatValue(clause string, v ref.Val) (string, ref.Val, error) {
	match := formatClause.FindStringSubmatch(clause)
	var text string
	var err error
	switch verb := match[2]; {
	case v.Type() == types.NullType:
		err = errNullText
	case !isNumber(v):
		return clause, v, nil
	case verb == "f":
		places := 6
		if match[1] != "" {
			places, _ = strconv.Atoi(match[1]) // Too many digits give the largest int, which fixed refuses.
		}
		text, err = fixed(v, places)
	case verb == "s":
		text, err = numberText(v)
	case verb == "d":
		text, err = numberText(v)
		text = ShortestNumber(text)
	default:
		return clause, v, nil
	}
	return "%s", types.String(text), err
}

func distinct(original functions.FunctionOp, args []ref.Val) ref.Val {
	list, ok := args[0].(traits.Lister)
	if !ok {
		return original(args...)
	}
	var kept []ref.Val
	for _, item := range elements(list) {
		if !slices.ContainsFunc(kept, func(other ref.Val) bool { return sameValue(item, other) }) {
			kept = append(kept, item)
		}
	}
	return types.NewRefValList(types.DefaultTypeAdapter, kept)
}

// CEL sorts only lists of one type, so their keys pass through this function.
const alignFunction = "@align"

// align makes every number of a list a decimal if one of them is no integer.
func align(v ref.Val) ref.Val {
	list, ok := v.(traits.Lister)
	if !ok {
		return v
	}
	items := elements(list)
	if !slices.ContainsFunc(items, func(item ref.Val) bool { return item.Type() == types.DoubleType }) {
		return v
	}
	for i, item := range items {
		if _, err := toDecimal(item); err != nil {
			return types.WrapErr(err)
		}
		text, _ := numberText(item) // It has just been read as a number.
		items[i] = decimal(text)
	}
	return types.NewRefValList(types.DefaultTypeAdapter, items)
}

// CEL indexes only with its own types, so a computed index passes through this function.
const indexFunction = "@index"

func asIndex(v ref.Val) ref.Val {
	if spelt, ok := v.(decimal); ok {
		return fromNumber(ShortestNumber(string(spelt)))
	}
	return v
}

// memberFunction takes the place of has(a.b), a.?b and a[?b]. CEL's own find a
// member that is null, and find nothing in a string without complaint.
const memberFunction = "@member"

func optionalMember(parent, key ref.Val) ref.Val {
	if optional, ok := parent.(*types.Optional); ok {
		parent = valueOrNull(optional)
	}
	var member ref.Val = types.NullValue
	switch parent := parent.(type) {
	case types.Null:
	case traits.Mapper:
		found, err := within(key, parent)
		if err != nil {
			return types.WrapErr(err)
		}
		if found {
			member = parent.Get(key)
		}
	case traits.Lister:
		index, ok := key.(types.Int)
		if !ok {
			return types.WrapErr(mistake("an array is indexed by a whole number, not by " + describe(key)))
		}
		if index >= 0 && index < parent.Size().(types.Int) {
			member = parent.Get(index)
		}
	default:
		return types.WrapErr(mistake(describe(parent) + " has no members"))
	}
	switch member.Type() {
	case types.ErrType:
		return member
	case types.NullType:
		return types.OptionalNone
	default:
		return types.OptionalOf(member)
	}
}

// decodeJSON is json.decode, for JSON that arrives inside a string.
func decodeJSON(text ref.Val) ref.Val {
	v, err := ReadJSON([]byte(text.(types.String)))
	if err != nil {
		return types.NewErr("json.decode: the text %v", err)
	}
	return fromJSON(v)
}

func encodeJSON(v ref.Val) ref.Val {
	encoded, err := appendJSON(nil, v)
	if err != nil {
		return types.WrapErr(err)
	}
	return types.String(encoded)
}
