package expr

import (
	"errors"
	"slices"

	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"github.com/wophost/wophost/internal/pattern"
)

const (
	// MaxResultBytes bounds the JSON that one expression or template gives.
	MaxResultBytes = 1 << 20
	// costLimit is in steps: one operation, one element or bytesPerStep of text.
	costLimit    = 1_000_000
	bytesPerStep = 16
	// decimalSteps is added for each operation that gives a fraction.
	decimalSteps = 4
)

var (
	errTooLarge  = errors.New("the result is larger than 1 MiB")
	errTooCostly = errors.New("it exceeds the limit of 1,000,000 steps")
)

// CEL charges for a call after making it, which is too late when the call walks
// a list that holds itself a billion times over. So arguments pass through this
// identity function, whose charge is their full size.
const weighFunction = "@weigh"

// walksArguments reports whether a function's work grows with its arguments.
func walksArguments(function string) bool {
	switch function {
	case operators.Equals, operators.NotEquals, operators.In:
		return true
	case "size", "type", "dyn", "or", "orValue", "hasValue", "value", "of", "first", "last":
		return false
	}
	_, isOperator := operators.FindReverse(function)
	return !isOperator && !slices.Contains([]string{
		operators.Conditional, operators.NotStrictlyFalse, operators.Index, operators.OptIndex, operators.OptSelect,
	}, function)
}

// weight counts the steps of a walk over v, giving up once it passes limit.
func weight(v ref.Val, limit uint64) uint64 {
	total := 1 + textLength(v)/bytesPerStep
	switch v := v.(type) {
	case *types.Optional:
		if v.HasValue() {
			total += weight(v.GetValue(), limit)
		}
	case traits.Iterable:
		members, isMap := v.(traits.Mapper)
		for it := v.Iterator(); total <= limit && it.HasNext() == types.True; {
			item := it.Next()
			total += weight(item, limit-total)
			if isMap && total <= limit {
				total += weight(members.Get(item), limit-total)
			}
		}
	}
	return total
}

func textLength(v ref.Val) uint64 {
	switch v := v.(type) {
	case types.String:
		return uint64(len(v))
	case types.Bytes:
		return uint64(len(v))
	case decimal:
		return uint64(len(v))
	default:
		return 0
	}
}

func listLength(v ref.Val) uint64 {
	if list, ok := v.(traits.Lister); ok {
		return uint64(list.Size().(types.Int))
	}
	return 0
}

// products give the steps of functions whose work is one size times another.
var products = map[string]func(args []ref.Val) uint64{
	"indexOf":     searchSteps,
	"lastIndexOf": searchSteps,
	"matches":     matchSteps,
	"math.sqrt":   func([]ref.Val) uint64 { return 100 },
	"replace": func(args []ref.Val) uint64 {
		return (textLength(args[0]) + 1) / max(textLength(args[1]), 1) * textLength(args[2]) / bytesPerStep
	},
	"join": func(args []ref.Val) uint64 {
		return listLength(args[0]) * textLength(args[len(args)-1]) / bytesPerStep
	},
	"distinct": func(args []ref.Val) uint64 {
		return listLength(args[0]) * weight(args[0], costLimit) / bytesPerStep
	},
}

func searchSteps(args []ref.Val) uint64 {
	return textLength(args[0]) * textLength(args[1]) / bytesPerStep
}

// matchSteps counts compiling the pattern, which CEL does on every call.
func matchSteps(args []ref.Val) uint64 {
	source, _ := args[1].(types.String)
	size, err := pattern.Size(string(source))
	if errors.Is(err, pattern.ErrTooLarge) {
		return costLimit + 1
	}
	const compileSteps = 50
	return compileSteps + stepsToMatch(size, textLength(args[0]))
}

func stepsToMatch(patternSize int, textBytes uint64) uint64 {
	return uint64(patternSize) * (1 + textBytes/bytesPerStep)
}

type meter struct{}

// CallCost implements CEL's runtime cost estimator.
func (meter) CallCost(function, _ string, args []ref.Val, result ref.Val) *uint64 {
	return new(callSteps(function, args, result))
}

func callSteps(function string, args []ref.Val, result ref.Val) uint64 {
	steps := 1 + textLength(result)/bytesPerStep
	switch function {
	case weighFunction:
		steps = weight(result, costLimit)
	case operators.Add:
		// Only the right-hand list counts, or map() would be quadratic.
		steps += listLength(args[1])
	default:
		steps += listLength(result)
		for _, arg := range args {
			steps += textLength(arg) / bytesPerStep
		}
	}
	if result != nil && result.Type() == types.DoubleType && function != weighFunction {
		steps += decimalSteps
	}
	if product := products[function]; product != nil {
		steps += product(args)
	}
	return steps
}
