package form

import (
	"bytes"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/limits"
)

// A browser sends every line break as CRLF, and cannot show NUL.
var asTyped = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\x00", "\uFFFD")

// Typed returns the text of one control, with plain line breaks.
func Typed(sent url.Values, name string) string { return asTyped.Replace(sent.Get(name)) }

// Read returns the field's answer, or nil if it is blank or has a Problem. The
// field then holds what was sent, so that it can be drawn again.
func (f *Field) Read(sent url.Values) jsontext.Value {
	value, err := f.convert(sent)
	switch {
	case err != nil:
	case value == nil && f.Required && Mistakes(f.Fields...) == nil:
		err = errors.New("is required")
	case value != nil && f.Control != Group && (!f.edits || !bytes.Equal(value, f.initial)):
		err = f.check(value)
	}
	if f.Problem = ""; err != nil {
		f.Problem = err.Error()
		return nil
	}
	return value
}

// Text is Read for an answer that is wanted as text. It is empty where that is nil.
func (f *Field) Text(sent url.Values) string { return Plain(f.Read(sent)) }

// ReadAll returns the sound answers, each under its field's key.
func ReadAll(fields []*Field, sent url.Values) (answers []Member) {
	for _, field := range fields {
		if value := field.Read(sent); value != nil {
			answers = append(answers, Member{field.Key, value})
		}
	}
	return answers
}

// Restore puts back what was typed earlier, and finds no fault with it yet.
func Restore(sent url.Values, fields ...*Field) {
	ReadAll(fields, sent)
	Excuse(fields...)
}

func (f *Field) convert(sent url.Values) (jsontext.Value, error) {
	switch f.Control {
	case Group:
		return f.readGroup(sent), nil
	case One, Several:
		return f.readOptions(sent[f.Name])
	}
	typed := Typed(sent, f.Name)
	if !f.Secret {
		f.Typed = typed
	}
	trimmed := strings.TrimSpace(typed)
	switch {
	case f.initial != nil && typed == asTyped.Replace(f.initialText()):
		return f.initial, nil
	case trimmed == "" && !f.edits:
		return nil, nil
	case f.Control == Number:
		return readNumber(typed)
	case f.Control == JSON:
		return readJSON(trimmed)
	case f.Control != Text:
		return Quote(trimmed), nil
	case !strings.Contains(trimmed, "\n"):
		// A spreadsheet's cell is copied with a line break, and people press Enter to send.
		return Quote(strings.Trim(typed, "\n")), nil
	}
	return Quote(typed), nil
}

func (f *Field) readGroup(sent url.Values) jsontext.Value {
	members := ReadAll(f.Fields, sent)
	if !f.Required && !f.edits && isBlank(f, sent) {
		Excuse(f)
		return nil
	}
	if members == nil || Mistakes(f.Fields...) != nil {
		return nil
	}
	return Object(members...)
}

func isBlank(f *Field, sent url.Values) bool {
	return strings.TrimSpace(sent.Get(f.Name)) == "" && !slices.ContainsFunc(f.Fields, func(member *Field) bool { return !isBlank(member, sent) })
}

// maxTypedDepth leaves room, within the API's limit, for what an answer is wrapped in.
const maxTypedDepth = limits.JSONDepth - 8

func readJSON(text string) (jsontext.Value, error) {
	value := jsontext.Value(text)
	if value.Compact(jsontext.AllowDuplicateNames(false), jsontext.AllowInvalidUTF8(false)) != nil {
		return nil, errors.New(`must be JSON, such as {"a": 1}, [1, 2] or "text"`)
	}
	for decoder := jsontext.NewDecoder(bytes.NewReader(value)); decoder.StackDepth() <= maxTypedDepth; {
		if _, err := decoder.ReadToken(); err != nil {
			return value, nil
		}
	}
	return nil, fmt.Errorf("is nested more than %d levels deep", maxTypedDepth)
}

func (f *Field) readOptions(sent []string) (jsontext.Value, error) {
	unmatched := map[string]bool{}
	for _, value := range sent {
		unmatched[value] = true
	}
	var chosen []string
	for i := range f.Options {
		option := &f.Options[i]
		if option.Chosen = unmatched[option.Value]; option.Chosen {
			chosen = append(chosen, option.Value)
			delete(unmatched, option.Value)
		}
	}
	switch {
	case len(unmatched) > 0 || f.Control == One && len(chosen) > 1:
		return nil, errors.New("must be one of the choices shown")
	case f.Control == Several && (chosen != nil || f.Required || f.initial != nil):
		return jsontext.Value("[" + strings.Join(chosen, ",") + "]"), nil
	case chosen != nil:
		return jsontext.Value(chosen[0]), nil
	case f.edits:
		return f.initial, nil
	}
	return nil, nil
}
