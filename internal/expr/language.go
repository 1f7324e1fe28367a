package expr

import (
	"math"
	"slices"
	"sync"

	"cel.dev/cel-go/cel"
	celenv "cel.dev/cel-go/common/env"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/ext"
)

const (
	maxSourceLength = 4096
	maxNesting      = 64
	maxRangeLength  = 100_000
)

// JSON has one kind of number, so these replace CEL's operators, which refuse
// to mix integers with fractions and round 7 / 2 down.
var arithmetic = map[string]func(a, b ref.Val) ref.Val{
	operators.Add:      add,
	operators.Subtract: mixed("-", traits.Subtractor.Subtract),
	operators.Multiply: mixed("*", traits.Multiplier.Multiply),
	operators.Divide:   divide,
	operators.Modulo:   modulo,
}

var language = sync.OnceValues(func() (*cel.Env, error) {
	standard := celenv.NewLibrarySubset()
	var operatorDeclarations []cel.EnvOption
	for name, apply := range arithmetic {
		standard.AddExcludedFunctions(celenv.NewFunction(name))
		operatorDeclarations = append(operatorDeclarations, cel.Function(name,
			cel.Overload("any"+name, []*cel.Type{cel.DynType, cel.DynType}, cel.DynType, cel.BinaryBinding(apply))))
	}
	anyType := cel.TypeParamType("T")
	options := append([]cel.EnvOption{cel.StdLib(cel.StdLibSubset(standard))}, operatorDeclarations...)
	options = append(options,
		cel.OptionalTypes(),
		ext.Strings(), ext.Math(), ext.Encoders(ext.EncodersVersion(0)),
		ext.Lists(ext.ListsVersion(2), ext.ListsMaxRangeSize(maxRangeLength)),
		cel.Function("sum", cel.MemberOverload("list_sum", []*cel.Type{cel.ListType(cel.DynType)}, cel.DynType, cel.UnaryBinding(sum))),
		cel.Function("string", cel.Overload("huge_number_to_string", []*cel.Type{hugeNumberType}, cel.StringType,
			cel.UnaryBinding(func(v ref.Val) ref.Val { return v.ConvertToType(types.StringType) }))),
		cel.Function(weighFunction, cel.Overload("weigh", []*cel.Type{anyType}, anyType,
			cel.UnaryBinding(func(v ref.Val) ref.Val { return v }))),
		cel.Function(alignFunction, cel.Overload("align", []*cel.Type{anyType}, anyType, cel.UnaryBinding(align))),
		cel.CrossTypeNumericComparisons(true),
		cel.ParserExpressionSizeLimit(maxSourceLength),
		cel.ParserRecursionLimit(maxNesting),
		cel.ASTValidators(cel.ValidateDurationLiterals(), cel.ValidateTimestampLiterals()),
	)
	for _, root := range roots {
		options = append(options, cel.Variable(string(root), cel.DynType))
	}
	return cel.NewCustomEnv(options...)
})

var (
	add      = mixed("+", traits.Adder.Add)
	quotient = mixed("/", traits.Divider.Divide)
)

func mixed[Operand any](symbol string, apply func(Operand, ref.Val) ref.Val) func(a, b ref.Val) ref.Val {
	return func(a, b ref.Val) ref.Val {
		if a.Type() != b.Type() && isNumber(a) && isNumber(b) {
			a, b = a.ConvertToType(types.DoubleType), b.ConvertToType(types.DoubleType)
		}
		left, ok := a.(Operand)
		if !ok || a.Type() != b.Type() && (!isTime(a) || !isTime(b)) {
			return types.NewErr("cannot compute %s %s %s", a.Type().TypeName(), symbol, b.Type().TypeName())
		}
		return apply(left, b)
	}
}

func divide(a, b ref.Val) ref.Val {
	if isNumber(a) && isNumber(b) {
		if sameValue(b, types.IntZero) {
			return types.NewErr("division by zero")
		}
		if !sameValue(modulo(a, b), types.IntZero) {
			a = a.ConvertToType(types.DoubleType)
		}
	}
	return quotient(a, b)
}

func modulo(a, b ref.Val) ref.Val {
	if !isNumber(a) || !isNumber(b) {
		return types.NewErr("cannot compute %s %% %s", a.Type().TypeName(), b.Type().TypeName())
	}
	if whole, ok := a.(traits.Modder); ok && a.Type() == b.Type() {
		return whole.Modulo(b)
	}
	x, y := a.ConvertToType(types.DoubleType).(types.Double), b.ConvertToType(types.DoubleType).(types.Double)
	return types.Double(math.Mod(float64(x), float64(y)))
}

func sum(list ref.Val) ref.Val {
	var total ref.Val = types.IntZero
	for _, item := range elements(list.(traits.Lister)) {
		if total = add(total, item); types.IsError(total) {
			break
		}
	}
	return total
}

// CEL sorts only lists of one type, so their keys pass through this function.
const alignFunction = "@align"

// align makes every number of a list a fraction if one of them is.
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
		if isNumber(item) {
			items[i] = item.ConvertToType(types.DoubleType)
		}
	}
	return types.NewRefValList(types.DefaultTypeAdapter, items)
}

func isNumber(v ref.Val) bool {
	return v.Type() == types.IntType || v.Type() == types.DoubleType || v.Type() == types.UintType
}

func isTime(v ref.Val) bool {
	return v.Type() == types.TimestampType || v.Type() == types.DurationType
}
