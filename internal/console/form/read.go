package form

import (
	"bytes"
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/limits"
)

// A browser sends every line break as CRLF, and cannot show NUL.
var asTyped = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\x00", "\uFFFD")

// Typed returns the text of one control, with plain line breaks.
func Typed(sent url.Values, name string) string { return asTyped.Replace(sent.Get(name)) }

// Read returns the field's answer, or nil if it was left blank. The field then
// holds what was sent, so that it can be drawn again beside an error.
func (f *Field) Read(sent url.Values) (jsontext.Value, error) {
	switch f.Control {
	case Group:
		members, err := ReadAll(f.Fields, sent)
		if err != nil || members == nil {
			return nil, err
		}
		return Object(members...), nil
	case One, Several:
		return f.readOptions(sent[f.Name]), nil
	}
	typed := Typed(sent, f.Name)
	if f.original != nil && typed == asTyped.Replace(f.Typed) {
		return f.original, nil
	}
	if f.Typed = typed; f.Control == Password {
		f.Typed = ""
	}
	value := jsontext.Value(strings.TrimSpace(typed))
	switch {
	case typed == "" && f.original == nil:
		return nil, nil
	case f.Control == Number && (value.Kind() != '0' || !value.IsValid()):
		return nil, fault.Invalid(f.Name, fmt.Sprintf("“%s” must be a number, such as 12 or 0.5", f.Label))
	case f.Control == JSON && value.Compact(jsontext.AllowDuplicateNames(false), jsontext.AllowInvalidUTF8(false)) != nil:
		return nil, fault.Invalid(f.Name, fmt.Sprintf(`“%s” must be JSON, such as {"a": 1}, [1, 2] or "text"`, f.Label))
	case f.Control == JSON && depthOf(value) > maxTypedDepth:
		return nil, fault.Invalid(f.Name, fmt.Sprintf("“%s” is nested more than %d levels deep", f.Label, maxTypedDepth))
	case f.Control == Number || f.Control == JSON:
		return value, nil
	}
	return Quote(typed), nil
}

// maxTypedDepth leaves room, within the API's limit, for what an answer is wrapped in.
const maxTypedDepth = limits.JSONDepth - 8

func depthOf(value jsontext.Value) (deepest int) {
	for decoder := jsontext.NewDecoder(bytes.NewReader(value)); ; deepest = max(deepest, decoder.StackDepth()) {
		if _, err := decoder.ReadToken(); err != nil {
			return deepest
		}
	}
}

// ReadAll returns the answers that are not blank, each under its field's key.
// It reads every field, and reports the first mistake.
func ReadAll(fields []*Field, sent url.Values) (answers []Member, err error) {
	for _, field := range fields {
		value, mistake := field.Read(sent)
		if err = cmp.Or(err, mistake); value != nil {
			answers = append(answers, Member{field.Key, value})
		}
	}
	return answers, err
}

func (f *Field) readOptions(indexes []string) jsontext.Value {
	sent := map[string]bool{}
	for _, index := range indexes {
		sent[index] = true
	}
	var chosen [][]byte
	for i := range f.Options {
		option := &f.Options[i]
		if option.Chosen = sent[strconv.Itoa(i)]; option.Chosen {
			chosen = append(chosen, option.value)
		}
	}
	switch {
	case f.Control == Several && (chosen != nil || f.Required):
		return slices.Concat([]byte("["), bytes.Join(chosen, []byte(",")), []byte("]"))
	case chosen != nil:
		return chosen[0]
	}
	return f.original
}
