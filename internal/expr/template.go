package expr

import (
	"bytes"
	"slices"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"github.com/go-json-experiment/json/jsontext"
)

// Template is any JSON whose strings may hold ${...}. A string that is exactly
// one expression gives that expression's value, whatever its type. Member
// names are never templates.
type Template struct {
	holes []hole
	// tail is the JSON after the last hole.
	tail jsontext.Value
}

// hole is a string to compute, and the JSON that comes before it.
type hole struct {
	before []byte
	text   *Text
}

// CompileTemplate finds the strings of v that hold ${...} and has compile make
// each a Text, so that the caller can check and place it. The path leads from v
// to the string.
func CompileTemplate(v jsontext.Value, compile func(text string, path []string) (*Text, error)) (*Template, error) {
	v = orNull(v).Clone()
	if err := v.Compact(); err != nil {
		return nil, err
	}
	dec := borrowDecoder(v)
	defer dec.release()
	t := &Template{}
	for copied := 0; ; {
		start := int(dec.InputOffset())
		if start == len(v) {
			t.tail = append(t.tail, v[copied:]...)
			return t, nil
		}
		token, err := dec.ReadToken()
		if err != nil {
			return nil, err
		}
		if token.Kind() != '"' || ReadName(&dec.Decoder) || !strings.Contains(token.String(), opening) {
			continue
		}
		text, err := compile(token.String(), slices.Collect(dec.StackPointer().Tokens()))
		if err != nil {
			return nil, err
		}
		t.tail = append(t.tail, v[copied:start+bytes.IndexByte(v[start:], '"')]...)
		copied = int(dec.InputOffset())
		if constant, ok := text.Constant(); ok {
			t.tail = appendQuoted(t.tail, constant)
		} else {
			t.holes, t.tail = append(t.holes, hole{before: t.tail, text: text}), nil
		}
	}
}

// Constant returns the value if it has no expression.
func (t *Template) Constant() (jsontext.Value, bool) {
	if len(t.holes) > 0 {
		return nil, false
	}
	return slices.Clip(t.tail), true
}

// Eval fills the template in. Only its sensitive parts are masked.
func (t *Template) Eval(scope Scope, locals Values) (Value, error) {
	if constant, ok := t.Constant(); ok {
		return Plain(constant), nil
	}
	e := evaluation{scope: scope, locals: locals}
	var result Value
	for _, h := range t.holes {
		v, err := e.fill(h.text)
		if err != nil {
			return Value{}, err
		}
		result.append(Plain(h.before))
		result.append(v)
		if len(result.Real) > MaxResultBytes {
			return Value{}, errTooLarge
		}
	}
	result.append(Plain(t.tail))
	return result, nil
}

func (e *evaluation) fill(t *Text) (Value, error) {
	if len(t.Parts) == 1 && t.Parts[0].Program != nil {
		return e.run(t.Parts[0].Program)
	}
	return e.interpolate(t)
}

// append adds a fragment of JSON, starting Shown at the first sensitive one.
func (v *Value) append(fragment Value) {
	if fragment.IsSensitive() && !v.IsSensitive() {
		v.Shown = append(jsontext.Value{}, v.Real...)
	}
	v.Real = append(v.Real, fragment.Real...)
	if v.IsSensitive() {
		v.Shown = append(v.Shown, fragment.Logged()...)
	}
}

// WritesNull reports whether the template's own text says null, as in ${all ? null : id}. Any other null comes from a run's data.
func (t *Template) WritesNull() bool {
	return len(t.holes) == 0 || slices.ContainsFunc(t.holes, func(h hole) bool {
		parts := h.text.Parts
		return len(parts) == 1 && parts[0].Program != nil && !parts[0].Program.IsPath() && givesNull(parts[0].Program.parse())
	})
}

func givesNull(e ast.Expr) bool {
	switch call := e.AsCall(); call.FunctionName() {
	case operators.Conditional:
		return slices.ContainsFunc(call.Args()[1:], givesNull)
	case "orValue":
		return slices.ContainsFunc(call.Args(), givesNull)
	}
	return e.AsLiteral() == types.NullValue
}
