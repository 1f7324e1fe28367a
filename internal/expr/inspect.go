package expr

import (
	"strconv"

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
