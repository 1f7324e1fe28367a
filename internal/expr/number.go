package expr

import (
	"cmp"
	"errors"
	"math"
	"reflect"
	"strconv"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"github.com/cockroachdb/apd/v3"
)

// JSON has one kind of number, and people write it in decimal. CEL has three,
// and its fractions are binary. So every operation on numbers is done here, in
// decimal, whichever of CEL's types carries the operands.

const (
	maxNumberLength = 400
	maxExponent     = 308
)

var (
	exact = apd.Context{Precision: 100, MaxExponent: maxExponent, MinExponent: -maxExponent, Traps: apd.DefaultTraps, Rounding: apd.RoundHalfUp}
	// A quotient or a root may never end.
	rounded = exact.WithPrecision(34)

	errOutOfRange = mistake("a number is too long, too large or too small to compute with")
)

// decimal is a number that is not spelt as a 64-bit integer. It is its JSON
// text, so one that is only passed along keeps its form: 10.50 stays 10.50.
type decimal string

func (d decimal) Type() ref.Type { return types.DoubleType }

func (d decimal) Value() any { return approximate(d) }

func (d decimal) Equal(other ref.Val) ref.Val {
	return types.Bool(d == other || d.Compare(other) == types.IntZero)
}

func (d decimal) Compare(other ref.Val) ref.Val { return compareNumbers(d, other) }

func (d decimal) IsZeroValue() bool { return d.Compare(types.IntZero) == types.IntZero }

func (d decimal) ConvertToNative(reflect.Type) (any, error) {
	return nil, errors.New("a decimal has no native form")
}

func (d decimal) ConvertToType(to ref.Type) ref.Val {
	return types.Double(approximate(d)).ConvertToType(to)
}

func fromNumber(literal string) ref.Val {
	if whole, err := strconv.ParseInt(literal, 10, 64); err == nil {
		return types.Int(whole)
	}
	return decimal(literal)
}

func isNumber(v ref.Val) bool {
	return v.Type() == types.IntType || v.Type() == types.DoubleType || v.Type() == types.UintType
}

func approximate(number ref.Val) float64 {
	if spelt, ok := number.(decimal); ok {
		nearest, _ := strconv.ParseFloat(string(spelt), 64) // Out of range gives an infinity.
		return nearest
	}
	return float64(number.ConvertToType(types.DoubleType).(types.Double))
}

func parseDecimal(text string) (*apd.Decimal, error) {
	if len(text) > maxNumberLength {
		return nil, errOutOfRange
	}
	d, _, err := apd.NewFromString(text)
	if err != nil || d.Form != apd.Finite || d.Exponent > maxExponent || d.Exponent < -maxNumberLength {
		return nil, errOutOfRange
	}
	return d, nil
}

func toDecimal(v ref.Val) (*apd.Decimal, error) {
	switch v := v.(type) {
	case types.Int:
		return apd.New(int64(v), 0), nil
	case types.Uint:
		return parseDecimal(strconv.FormatUint(uint64(v), 10))
	case types.Double:
		// Only a literal is a Double, and its shortest form is what its author wrote.
		return parseDecimal(strconv.FormatFloat(float64(v), 'g', -1, 64))
	case decimal:
		return parseDecimal(string(v))
	default:
		return nil, mistake("a number is needed, not " + describe(v))
	}
}

// shortest spells a number with no trailing zeros and no exponent.
func shortest(d *apd.Decimal) string {
	if d.IsZero() {
		return "0"
	}
	d.Reduce(d)
	return d.Text('f')
}

// ShortestNumber gives all spellings of a JSON number the same one: 1.50 and
// 15e-1 are 1.5. A number that is too long to compute with is left as it is.
func ShortestNumber(literal string) string {
	if d, err := parseDecimal(literal); err == nil {
		return shortest(d)
	}
	return literal
}

// numberText is a number as JSON: as it was spelt if it came from data.
func numberText(v ref.Val) (string, error) {
	if spelt, ok := v.(decimal); ok {
		return string(spelt), nil
	}
	d, err := toDecimal(v)
	if err != nil {
		return "", err
	}
	return shortest(d), nil
}

func compareNumbers(a, b ref.Val) ref.Val {
	if x, ok := a.(types.Int); ok && b.Type() == types.IntType {
		return x.Compare(b)
	}
	// Rounding keeps order, so most pairs are told apart without the cost of reading them exactly.
	if isNumber(a) && isNumber(b) {
		if sign := cmp.Compare(approximate(a), approximate(b)); sign != 0 {
			return types.Int(sign)
		}
	}
	x, errA := toDecimal(a)
	y, errB := toDecimal(b)
	if errA != nil || errB != nil {
		return types.WrapErr(cmp.Or(errA, errB))
	}
	return types.Int(x.Cmp(y))
}

// calculate applies one of apd's operations to two numbers.
func calculate(operation decimalOperation, a, b ref.Val) ref.Val {
	x, errA := toDecimal(a)
	y, errB := toDecimal(b)
	if errA != nil || errB != nil {
		return types.WrapErr(cmp.Or(errA, errB))
	}
	var result apd.Decimal
	if _, err := operation(&result, x, y); err != nil {
		return types.WrapErr(errOutOfRange)
	}
	return fromNumber(shortest(&result))
}

// unary makes a function of one number out of one of apd's operations.
func unary(operation func(result, x *apd.Decimal) (apd.Condition, error)) func(ref.Val) ref.Val {
	return func(v ref.Val) ref.Val {
		return calculate(func(result, x, _ *apd.Decimal) (apd.Condition, error) { return operation(result, x) }, v, v)
	}
}

func roundToWhole(rounding apd.Rounder) func(ref.Val) ref.Val {
	context := exact
	context.Rounding = rounding
	return unary(context.RoundToIntegralValue)
}

var truncate = roundToWhole(apd.RoundDown)

func sign(v ref.Val) ref.Val { return compareNumbers(v, types.IntZero) }

// squareRoot refuses a negative number, which apd reports as an invalid operation.
func squareRoot(v ref.Val) ref.Val {
	if sign(v) == types.IntNegOne {
		return types.WrapErr(mistake("a negative number has no square root"))
	}
	return unary(rounded.Sqrt)(v)
}

// quotient is exact where the division ends, however many digits that takes.
func quotient(result, x, y *apd.Decimal) (apd.Condition, error) {
	if condition, err := exact.Quo(result, x, y); err != nil || !condition.Inexact() {
		return condition, err
	}
	return rounded.Quo(result, x, y)
}

// fixed spells a number with that many decimal places. A half goes away from zero.
func fixed(v ref.Val, places int) (string, error) {
	d, err := toDecimal(v)
	if err != nil {
		return "", err
	}
	if _, err := exact.Quantize(d, d, -int32(min(places, math.MaxInt16))); err != nil {
		return "", errOutOfRange
	}
	d.Negative = d.Negative && !d.IsZero()
	return d.Text('f'), nil
}
