package expr

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"github.com/go-json-experiment/json/jsontext"
)

// At follows a path of member names and array indexes. The result is sensitive
// only if that part of the value is.
func (v Value) At(path ...string) (Value, bool) {
	for _, step := range path {
		actual, ok := child(v.Real, step)
		if !ok {
			return Value{}, false
		}
		if !v.IsSensitive() {
			v = Plain(actual)
		} else if shown, ok := child(v.Shown, step); ok {
			v = masked(actual, shown)
		} else {
			v = Sensitive(actual)
		}
	}
	return v, true
}

// At follows a path whose first step names one of the values.
func (vs Values) At(path ...string) (Value, bool) {
	if len(path) == 0 {
		return vs.Object(), true
	}
	v, ok := vs[path[0]]
	if !ok {
		return Value{}, false
	}
	return v.At(path[1:]...)
}

func child(parent jsontext.Value, step string) (found jsontext.Value, ok bool) {
	index := 0
	eachChild(parent, func(name string, v jsontext.Value) bool {
		if parent.Kind() == '[' {
			name = strconv.Itoa(index)
			index++
		}
		if name == step {
			found, ok = v, true
		}
		return !ok
	})
	return found, ok
}

// Text is how the real value reads inside a string: a string is itself, and
// anything else is its JSON.
func (v Value) Text() string {
	if v.Real.Kind() == '"' {
		if text, err := jsontext.AppendUnquote(nil, v.Real); err == nil {
			return string(text)
		}
	}
	return string(v.Real)
}

// Truthy follows JavaScript: false, 0, "", null and a missing value are falsy.
func Truthy(v jsontext.Value) bool {
	switch v.Kind() {
	case '{', '[', 't':
		return true
	case '"':
		return len(v) > len(`""`)
	case '0':
		number, _ := strconv.ParseFloat(string(v), 64) // out of range gives an infinity
		return number != 0
	default:
		return false
	}
}

// Equal compares two values as JSON: member order does not matter, 1 equals
// 1.0, and large integers are compared exactly.
func Equal(a, b jsontext.Value) bool {
	return bytes.Equal(a, b) || a.Kind() == b.Kind() && sameValue(fromJSON(a), fromJSON(b))
}

// Contains reports whether a string has the substring, or an array the element.
func Contains(whole, part jsontext.Value) bool {
	switch whole.Kind() {
	case '"':
		return part.Kind() == '"' && strings.Contains(Plain(whole).Text(), Plain(part).Text())
	case '[':
		list, ok := fromJSON(whole).(traits.Lister)
		wanted := fromJSON(part)
		return ok && slices.ContainsFunc(elements(list), func(item ref.Val) bool { return sameValue(item, wanted) })
	default:
		return false
	}
}

func sameValue(a, b ref.Val) bool { return types.Equal(a, b) == types.True }

// Describe names a value's kind for a message: "a string", "an array", "null".
func Describe(v jsontext.Value) string {
	switch v.Kind() {
	case '"':
		return "a string"
	case '0':
		return "a number"
	case 't', 'f':
		return "a boolean"
	case '{':
		return "an object"
	case '[':
		return "an array"
	default:
		return "null"
	}
}
