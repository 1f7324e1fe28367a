package expr

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"github.com/go-json-experiment/json/jsontext"
)

// A comparison that could never be true is an error here, where CEL says false:
// a false answer would send a run down its other branch, past a gate.

// Equal reports whether two JSON texts spell the same value. The order of
// members does not matter, 1 equals 1.0, and numbers are compared exactly.
func Equal(a, b jsontext.Value) bool {
	if bytes.Equal(a, b) {
		return true
	}
	return a.Kind() == b.Kind() && sameValue(fromJSON(a), fromJSON(b))
}

func sameValue(a, b ref.Val) bool {
	same, _ := equal(a, b)
	return same
}

// equal fails for values of different kinds, at any depth. Null may stand for
// a value of any kind, and equals only itself.
func equal(a, b ref.Val) (bool, error) {
	switch {
	case types.IsError(a):
		return false, a.(*types.Err)
	case types.IsError(b):
		return false, b.(*types.Err)
	case a.Type() == types.NullType || b.Type() == types.NullType:
		return a.Type() == b.Type(), nil
	case isNumber(a) && isNumber(b):
		if a == b {
			return true, nil
		}
		sign, err := order(a, b)
		return sign == 0 && err == nil, err
	case describe(a) != describe(b):
		return false, cannotCompare(a, b)
	}
	switch a := a.(type) {
	case *types.Optional:
		return equal(valueOrNull(a), valueOrNull(b.(*types.Optional)))
	case traits.Mapper:
		return equalMembers(a, b.(traits.Mapper))
	case traits.Lister:
		return equalItems(elements(a), elements(b.(traits.Lister)))
	default:
		return a.Equal(b) == types.True, nil
	}
}

func valueOrNull(o *types.Optional) ref.Val {
	if o.HasValue() {
		return o.GetValue()
	}
	return types.NullValue
}

func equalMembers(a, b traits.Mapper) (bool, error) {
	if a.Size() != b.Size() {
		return false, nil
	}
	var left, right []ref.Val
	for _, name := range elements(a) {
		other, found := b.Find(name)
		if !found {
			return false, nil
		}
		left, right = append(left, a.Get(name)), append(right, other)
	}
	return equalItems(left, right)
}

// equalItems prefers a plain difference to an error, so the order of members cannot change the answer.
func equalItems(a, b []ref.Val) (bool, error) {
	if len(a) != len(b) {
		return false, nil
	}
	var failed error
	for i := range a {
		same, err := equal(a[i], b[i])
		if !same && err == nil {
			return false, nil
		}
		failed = cmp.Or(failed, err)
	}
	return failed == nil, failed
}

var numeral = regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$`)

var errNumbersAsText = mistake("both sides are numbers written as text, which is ordered by its letters; convert them with double()")

// order gives -1, 0 or 1 as a is before, level with or after b.
func order(a, b ref.Val) (int, error) {
	var result ref.Val
	if left, ok := a.(traits.Comparer); isNumber(a) && isNumber(b) {
		result = compareNumbers(a, b)
	} else if ok && a.Type() == b.Type() {
		result = left.Compare(b)
	} else {
		return 0, cannotCompare(a, b)
	}
	if err, failed := result.(*types.Err); failed {
		return 0, err
	}
	// "900" comes after "1000", which nobody means.
	if isNumeral(a) && isNumeral(b) && compareNumbers(decimal(a.(types.String)), decimal(b.(types.String))) != result {
		return 0, errNumbersAsText
	}
	return int(result.(types.Int)), nil
}

func isNumeral(v ref.Val) bool {
	text, ok := v.(types.String)
	return ok && len(text) <= maxNumberLength && numeral.MatchString(string(text))
}

// within reports whether a list has the item, or an object a member of that
// name. It fails if the item is of a kind that none of them has.
func within(item, collection ref.Val) (bool, error) {
	if members, ok := collection.(traits.Mapper); ok {
		if _, found := members.Find(item); found {
			return true, nil
		}
		if _, fromData := members.(*object); fromData && item.Type() == types.StringType {
			return false, nil
		}
	}
	candidates, ok := collection.(traits.Iterable)
	if !ok {
		return false, mistake("only a list or an object can be looked in, not " + describe(collection))
	}
	var failed error
	anyAlike := false
	for _, candidate := range elements(candidates) {
		same, err := equal(item, candidate)
		if same {
			return true, nil
		}
		if types.IsError(candidate) {
			return false, err
		}
		failed, anyAlike = cmp.Or(failed, err), anyAlike || err == nil && candidate.Type() != types.NullType
	}
	if anyAlike {
		return false, nil
	}
	return false, failed
}

func ordering(wanted ...int) func(a, b ref.Val) (bool, error) {
	return func(a, b ref.Val) (bool, error) {
		sign, err := order(a, b)
		return slices.Contains(wanted, sign), err
	}
}

func notEqual(a, b ref.Val) (bool, error) {
	same, err := equal(a, b)
	return !same, err
}

// mistake is an error that quotes no value, so it may be shown whatever was read.
type mistake string

func (m mistake) Error() string { return string(m) }

func cannotCompare(a, b ref.Val) error {
	return mistake("cannot compare " + describe(a) + " with " + describe(b) + conversionHint(a, b))
}

func conversionHint(a, b ref.Val) string {
	if isNumber(a) && b.Type() == types.StringType || a.Type() == types.StringType && isNumber(b) {
		return "; convert one with double() or string()"
	}
	return ""
}

// describe is Describe for a value inside an expression.
func describe(v ref.Val) string {
	switch v.Type() {
	case types.IntType, types.UintType, types.DoubleType:
		return "a number"
	case types.StringType:
		return "a string"
	case types.BoolType:
		return "a boolean"
	case types.NullType:
		return "null"
	case types.MapType:
		return "an object"
	case types.ListType:
		return "an array"
	case types.TimestampType:
		return "a timestamp"
	case types.DurationType:
		return "a duration"
	case types.OptionalType:
		return "an optional value"
	default:
		return "a value of type " + v.Type().TypeName()
	}
}
