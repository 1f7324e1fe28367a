package expr

import (
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"github.com/cockroachdb/apd/v3"
)

// arithmetic replaces CEL's operators, which refuse to mix integers with
// fractions and round 7 / 2 down.
var arithmetic = map[string]func(a, b ref.Val) ref.Val{
	operators.Add:      add,
	operators.Subtract: operator("-", exact.Sub, traits.Subtractor.Subtract),
	operators.Multiply: operator("*", exact.Mul, traits.Multiplier.Multiply),
	operators.Divide:   division("/", quotient),
	operators.Modulo:   division("%", exact.Rem),
}

var add = operator("+", exact.Add, traits.Adder.Add)

type decimalOperation = func(result, x, y *apd.Decimal) (apd.Condition, error)

// operator leaves to CEL's own what is no number: text, lists and times.
func operator[Operand any](symbol string, onNumbers decimalOperation, native func(Operand, ref.Val) ref.Val) func(a, b ref.Val) ref.Val {
	return func(a, b ref.Val) ref.Val {
		left, ok := a.(Operand)
		if a.Type() == types.IntType && b.Type() == types.IntType {
			// This is far quicker, and fails only by overflowing.
			if result := native(left, b); !types.IsError(result) {
				return result
			}
		}
		switch {
		case isNumber(a) && isNumber(b):
			return calculate(onNumbers, a, b)
		case ok && (a.Type() == b.Type() || isTime(a) && isTime(b)):
			return native(left, b)
		default:
			return cannotCompute(a, symbol, b)
		}
	}
}

func division(symbol string, onNumbers decimalOperation) func(a, b ref.Val) ref.Val {
	return func(a, b ref.Val) ref.Val {
		switch {
		case !isNumber(a) || !isNumber(b):
			return cannotCompute(a, symbol, b)
		case sign(b) == types.IntZero:
			return types.NewErr("division by zero")
		default:
			return calculate(onNumbers, a, b)
		}
	}
}

func cannotCompute(a ref.Val, symbol string, b ref.Val) ref.Val {
	return types.WrapErr(mistake("cannot compute " + describe(a) + " " + symbol + " " + describe(b) + conversionHint(a, b)))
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

func isTime(v ref.Val) bool {
	return v.Type() == types.TimestampType || v.Type() == types.DurationType
}
