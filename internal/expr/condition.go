package expr

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/clip"
	"github.com/wophost/wophost/internal/pattern"
	"github.com/wophost/wophost/internal/suggest"
)

// Test is one of the protocol's tests of a value, as edge conditions and
// predicates write them. It fails where the same test in an expression would.
// The value is empty if it is missing.
type Test func(Scope, Value) (bool, error)

// Comparisons are the tests of a value against a constant, by their names in a predicate.
var Comparisons = map[string]func(constant jsontext.Value) Test{
	"eq":          against(equal),
	"neq":         against(notEqual),
	"lt":          against(ordering(-1)),
	"lte":         against(ordering(-1, 0)),
	"gt":          against(ordering(1)),
	"gte":         against(ordering(0, 1)),
	"in":          against(func(v, whole ref.Val) (bool, error) { return contains(whole, v) }),
	"contains":    against(contains),
	"starts-with": against(onStrings(strings.HasPrefix)),
	"ends-with":   against(onStrings(strings.HasSuffix)),
}

func against(holds func(v, constant ref.Val) (bool, error)) func(jsontext.Value) Test {
	return func(constant jsontext.Value) Test {
		operand := fromJSON(constant)
		return func(_ Scope, v Value) (bool, error) {
			left := fromValue(v, nil)
			if err, failed := left.(*types.Err); failed {
				return false, err
			}
			return holds(left, operand)
		}
	}
}

func contains(whole, part ref.Val) (bool, error) {
	switch whole.Type() {
	case types.ListType:
		return within(part, whole)
	case types.StringType:
		return onStrings(strings.Contains)(whole, part)
	default:
		return false, mistake("only a string or an array can contain something, not " + describe(whole))
	}
}

func onStrings(holds func(a, b string) bool) func(a, b ref.Val) (bool, error) {
	return func(a, b ref.Val) (bool, error) {
		x, okA := a.(types.String)
		y, okB := b.(types.String)
		if !okA || !okB {
			return false, mistake("this test needs two strings, not " + describe(a) + " and " + describe(b))
		}
		return holds(string(x), string(y)), nil
	}
}

// Matches tests a string, or a number as it is spelt, against a pattern.
func Matches(compiled *regexp.Regexp) Test {
	size := sync.OnceValue(func() int {
		size, _ := pattern.Size(compiled.String()) // it has compiled
		return size
	})
	return func(scope Scope, v Value) (bool, error) {
		if kind := v.Real.Kind(); kind != '"' && kind != '0' {
			return false, mistake("only a string or a number can match a pattern, not " + Describe(v.Real))
		}
		if v.HoldsScrubbed() {
			return false, ErrScrubbed
		}
		text := v.Text()
		if stepsToMatch(size(), uint64(len(text))) > costLimit {
			return false, fmt.Errorf("the text is too long to match against this pattern: %w", errTooCostly)
		}
		return pattern.Match(compiled, size(), text, func() { pace(scope.Run().Pacer) }), nil
	}
}

// Truthy follows JavaScript: false, 0, "", null and a missing value are falsy.
// There the text "false" is truthy, which no sender means, so here it is an error.
func Truthy(_ Scope, v Value) (bool, error) {
	switch v.Real.Kind() {
	case '{', '[', 't':
		return true, nil
	case '"':
		if strings.EqualFold(v.Text(), "false") {
			return false, mistake(`the value is a string that spells a boolean; compare it with "true" or "false"`)
		}
		return len(v.Real) > len(`""`), nil
	case '0':
		return ShortestNumber(string(v.Real)) != "0", nil
	default:
		return false, nil
	}
}

// Not turns a test round. An error stays an error.
func Not(test Test) Test {
	return func(scope Scope, v Value) (bool, error) {
		holds, err := test(scope, v)
		return !holds, err
	}
}

// Find is At for a test, which takes a missing value for an answer. It gives an
// empty Value for a member or an item that is absent, or that lies beneath null.
// It fails for a path that could never lead anywhere: into a string, by name
// into an array, or to a name that the object spells slightly differently.
func (vs Values) Find(path ...string) (Value, error) {
	v := vs[path[0]]
	for i, step := range path[1:] {
		next, ok := v.At(step)
		if !ok {
			if err := whyMissing(v, step); err != nil {
				return Value{}, fmt.Errorf("%s %w", strings.Join(path[:i+1], "."), err)
			}
			return Value{}, nil
		}
		v = next
	}
	return v, nil
}

func whyMissing(parent Value, step string) error {
	switch parent.Real.Kind() {
	case 0, 'n':
		return nil
	case '[':
		if _, err := strconv.ParseUint(step, 10, 31); err != nil {
			return fmt.Errorf("is an array, so %s must be an index, as in items.0", step)
		}
		return nil
	case '{':
		var names []string
		eachChild(parent.Real, func(name string, _ jsontext.Value) bool {
			names = append(names, name)
			return true
		})
		i := slices.IndexFunc(names, func(name string) bool { return suggest.IsSlip(step, name) })
		if i < 0 {
			return nil
		}
		_, isShown := child(parent.Logged(), names[i])
		if !isShown {
			names[i] = ""
		}
		return fmt.Errorf("has no %s, but has %s; correct the path, or test with has() in an expression", step, clip.Bytes(cmp.Or(names[i], "a name much like it"), 80))
	default:
		return fmt.Errorf("is %s, which has no %s", Describe(parent.Real), step)
	}
}
