// Package form draws JSON as form fields and reads the answers back as JSON.
// It holds each answer against its own part of the schema, so that a page can
// show every mistake at once. The service that gets the whole has the last word.
package form

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/rawjson"
)

// Control is how a field is drawn and read.
type Control string

// The controls. Text is a text area however short its content, because a
// one-line box drops the line breaks of what is pasted. Line is for text that
// cannot have any, and JSON takes whatever the others cannot express.
const (
	Line    Control = "line"
	Text    Control = "text"
	Date    Control = "date"
	Number  Control = "number"
	One     Control = "one"
	Several Control = "several"
	Group   Control = "group"
	JSON    Control = "json"
)

// Past these, an object is one JSON field.
const (
	maxDepth   = 3
	maxMembers = 40
)

// Field is one control, or a group of them that reads as an object.
type Field struct {
	// Name is the control's name in the form, and Key its member in the parent's object.
	Name, Key   string
	Label, Hint string
	// Limits says in words what the schema demands.
	Limits   string
	Control  Control
	Required bool
	// Typed is the control's content: a default at first, then what was sent.
	Typed   string
	Options []Option
	Fields  []*Field
	// Problem says what is wrong with what was sent, without naming the field.
	Problem string
	// Secret content is never drawn. Kept stands for it, sealed, after a mistake.
	Secret bool
	Kept   string

	schema  jsontext.Value
	checker *checker
	// initial is what the control was first filled with, and is kept byte for byte unless it is changed.
	initial jsontext.Value
	// edits is set when a blank control is an answer, and not the lack of one.
	edits bool
}

// Option is one choice. The form sends its value, which means the same if the choices are reordered.
type Option struct {
	Label, Value string
	Chosen       bool
}

// Choice is the option whose value is a string.
func Choice(label, value string) Option { return Option{Label: label, Value: string(Quote(value))} }

// FromSchema draws the field for a JSON Schema. With no schema it asks for text.
func FromSchema(name, label string, raw jsontext.Value) *Field {
	if raw == nil {
		return &Field{Name: name, Label: label, Control: Text}
	}
	return readSchema(raw).field(name, label, 0)
}

func (s schema) field(name, label string, depth int) *Field {
	f := &Field{Name: name, Label: label, Hint: s.Description, Limits: s.limits(), Control: JSON, schema: s.raw}
	if depth > 0 {
		f.Label = cmp.Or(s.Title, label)
	}
	kind, properties := Plain(s.Type), Members(s.Properties)
	switch {
	case s.options() != nil:
		f.Control, f.Options = One, s.options()
	case kind == "array" && readSchema(s.Items).options() != nil:
		f.Control, f.Options = Several, readSchema(s.Items).options()
	case kind == "number" || kind == "integer":
		f.Control = Number
	case s.Format == "date":
		f.Control = Date
	case formats[s.Format] != "":
		f.Control = Line
	case kind == "string":
		f.Control = Text
	case len(properties) > 0 && len(properties) <= maxMembers && depth < maxDepth:
		f.Control = Group
		for i, property := range properties {
			member := readSchema(property.Value).field(name+"."+strconv.Itoa(i), property.Name, depth+1)
			member.Key, member.Required = property.Name, slices.Contains(s.Required, property.Name)
			f.Fields = append(f.Fields, member)
		}
	}
	f.Fill(s.Default)
	return f
}

// Fill gives the control its first content.
func (f *Field) Fill(value jsontext.Value) {
	f.initial = value
	values := []jsontext.Value{value}
	if f.Control == Several && json.Unmarshal(value, &values) != nil {
		values = nil
	}
	for i, option := range f.Options {
		f.Options[i].Chosen = slices.ContainsFunc(values, func(v jsontext.Value) bool { return string(v) == option.Value })
	}
	f.Typed = f.initialText()
	if f.Control == Line && strings.ContainsAny(f.Typed, "\r\n") {
		f.Control = Text
	}
}

func (f *Field) initialText() string {
	switch {
	case f.initial.Kind() == 'n':
		return ""
	case f.Control == JSON:
		return Indent(f.initial)
	}
	return Plain(f.initial)
}

// FromValue draws fields that edit a value. Each keeps its type, and takes its
// label and limits from the value's schema, which may be nil.
func FromValue(name, label string, value, schema jsontext.Value) *Field {
	return readSchema(schema).editor(name, label, value, 0)
}

var typeOfKind = map[jsontext.Kind]string{'"': "string", '0': "number", 't': "boolean", 'f': "boolean", 'n': "string"}

func (s schema) editor(name, label string, value jsontext.Value, depth int) *Field {
	if members := Members(value); len(members) > 0 && len(members) <= maxMembers && depth < maxDepth-1 {
		group := &Field{Name: name, Label: cmp.Or(s.Title, label), Hint: s.Description, Control: Group, edits: true}
		for i, member := range members {
			field := readSchema(rawjson.At(s.Properties, member.Name)).editor(name+"."+strconv.Itoa(i), member.Name, member.Value, depth+1)
			field.Key = member.Name
			group.Fields = append(group.Fields, field)
		}
		return group
	}
	if s.Type.Kind() != '"' {
		s.Type = Quote(typeOfKind[value.Kind()])
	}
	s.Default, s.Properties = value, nil
	f := s.field(name, label, depth)
	f.edits = true
	return f
}

// Rows is the height of a text area that suits the content.
func (f *Field) Rows() int {
	const lineLength = 60
	return min(strings.Count(f.Typed, "\n")+1+len(f.Typed)/lineLength, 16)
}

// Member returns the innermost field on a path of keys.
func (f *Field) Member(path []string) *Field {
	for _, member := range f.Fields {
		if len(path) > 0 && member.Key == path[0] {
			return member.Member(path[1:])
		}
	}
	return f
}
