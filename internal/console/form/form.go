// Package form draws JSON as form fields and reads the answers back as JSON.
// It only converts: whether an answer is acceptable is for a service to say.
package form

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Control is how a field is drawn and read.
type Control string

// The controls. JSON takes whatever the others cannot express.
const (
	Line     Control = "line"
	Text     Control = "text"
	Password Control = "password"
	Date     Control = "date"
	Number   Control = "number"
	One      Control = "one"
	Several  Control = "several"
	Group    Control = "group"
	JSON     Control = "json"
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
	Control     Control
	Required    bool
	// Typed is the control's content: a default at first, then what was sent.
	Typed   string
	Options []Option
	Fields  []*Field

	// original is the value being edited, kept byte for byte unless it is changed.
	original jsontext.Value
}

// Option is one choice. The form sends its index.
type Option struct {
	Label  string
	Chosen bool
	value  jsontext.Value
}

// Member is one member of a JSON object.
type Member struct {
	Name  string
	Value jsontext.Value
}

// Members returns an object's members in the order written, and none for any other value.
func Members(object jsontext.Value) (members []Member) {
	decoder := jsontext.NewDecoder(bytes.NewReader(object))
	if token, err := decoder.ReadToken(); err != nil || token.Kind() != '{' {
		return nil
	}
	for decoder.PeekKind() == '"' {
		name, _ := decoder.ReadToken()
		member := Member{Name: name.String()}
		value, err := decoder.ReadValue()
		if err != nil {
			return nil
		}
		member.Value = value.Clone()
		members = append(members, member)
	}
	return members
}

// Object is the reverse of Members.
func Object(members ...Member) jsontext.Value {
	object := []byte{'{'}
	for i, member := range members {
		if i > 0 {
			object = append(object, ',')
		}
		object = append(append(append(object, Quote(member.Name)...), ':'), member.Value...)
	}
	return append(object, '}')
}

// Quote returns text as a JSON string, with U+FFFD for bytes that are not UTF-8.
func Quote(text string) jsontext.Value {
	quoted, _ := jsontext.AppendQuote(nil, text)
	return quoted
}

// Plain returns a string's text, and any other value as indented JSON.
func Plain(value jsontext.Value) string {
	var text string
	if value.Kind() == '"' && json.Unmarshal(value, &text) == nil {
		return text
	}
	return Indent(value)
}

// Indent lays JSON out for reading and leaves its numbers as written.
func Indent(value jsontext.Value) string {
	// Indenting deep nesting multiplies the size, so a large value stays compact.
	const largest = 128 << 10
	indented := value.Clone()
	if len(value) > largest || indented.Indent(jsontext.WithIndent("  ")) != nil {
		return string(value)
	}
	return string(indented)
}

type schema struct {
	Type        jsontext.Value   `json:"type"`
	Title       string           `json:"title"`
	Description string           `json:"description"`
	Format      string           `json:"format"`
	MaxLength   float64          `json:"maxLength"`
	Default     jsontext.Value   `json:"default"`
	Const       jsontext.Value   `json:"const"`
	Enum        []jsontext.Value `json:"enum"`
	OneOf       []schema         `json:"oneOf"`
	Items       *schema          `json:"items"`
	Properties  jsontext.Value   `json:"properties"`
	Required    []string         `json:"required"`
}

// FromSchema draws the field for a JSON Schema. With no schema it asks for text.
func FromSchema(name, label string, raw jsontext.Value) *Field {
	if raw == nil {
		return &Field{Name: name, Label: label, Control: Text}
	}
	return fromSchema(name, label, raw, 0)
}

// FromType draws the field for a value of one JSON type, filled with initial if there is one.
func FromType(name, label, jsonType, format string, initial jsontext.Value) *Field {
	return schema{Type: Quote(jsonType), Format: format, MaxLength: 1, Default: initial}.field(name, label, 0)
}

func fromSchema(name, label string, raw jsontext.Value, depth int) *Field {
	var s schema
	if json.Unmarshal(raw, &s) != nil {
		s = schema{}
	}
	return s.field(name, label, depth)
}

func (s schema) field(name, label string, depth int) *Field {
	const longestLine = 200
	f := &Field{Name: name, Label: label, Hint: s.Description, Control: JSON}
	if depth > 0 {
		f.Label = cmp.Or(s.Title, label)
	}
	kind, properties := Plain(s.Type), Members(s.Properties)
	switch {
	case s.options() != nil:
		f.Control, f.Options = One, s.options()
	case kind == "array" && s.Items != nil && s.Items.options() != nil:
		f.Control, f.Options = Several, s.Items.options()
	case kind == "number" || kind == "integer":
		f.Control = Number
	case kind == "string" && s.Format == "date":
		f.Control = Date
	case kind == "string" && (s.Format != "" || 0 < s.MaxLength && s.MaxLength <= longestLine):
		f.Control = Line
	case kind == "string":
		f.Control = Text
	case len(properties) > 0 && len(properties) <= maxMembers && depth < maxDepth:
		f.Control = Group
		for i, property := range properties {
			member := fromSchema(name+"."+strconv.Itoa(i), property.Name, property.Value, depth+1)
			member.Key, member.Required = property.Name, slices.Contains(s.Required, property.Name)
			f.Fields = append(f.Fields, member)
		}
	}
	f.fill(s.Default)
	return f
}

func (s schema) options() (options []Option) {
	for _, value := range s.Enum {
		options = append(options, Option{Label: Plain(value), value: value})
	}
	for _, choice := range s.OneOf {
		if choice.Const == nil {
			return nil
		}
		options = append(options, Option{Label: cmp.Or(choice.Title, Plain(choice.Const)), value: choice.Const})
	}
	if options == nil && Plain(s.Type) == "boolean" {
		return []Option{{Label: "Yes", value: jsontext.Value("true")}, {Label: "No", value: jsontext.Value("false")}}
	}
	return options
}

func (f *Field) fill(value jsontext.Value) {
	values := []jsontext.Value{value}
	if f.Control == Several && json.Unmarshal(value, &values) != nil {
		values = nil
	}
	chosen := map[string]bool{}
	for _, v := range values {
		chosen[string(v)] = true
	}
	for i, option := range f.Options {
		f.Options[i].Chosen = chosen[string(option.value)]
	}
	if f.Typed = Plain(value); f.Control == JSON {
		f.Typed = Indent(value)
	}
	if f.Control == Line && strings.ContainsAny(f.Typed, "\r\n") {
		f.Control = Text
	}
}

// FromValue draws fields that edit a value. Each keeps its type.
func FromValue(name, label string, value jsontext.Value) *Field {
	return fromValue(name, label, value, 0)
}

func fromValue(name, label string, value jsontext.Value, depth int) *Field {
	const longestLine = 40
	if members := Members(value); len(members) > 0 && len(members) <= maxMembers && depth < maxDepth-1 {
		group := &Field{Name: name, Label: label, Control: Group}
		for i, member := range members {
			field := fromValue(name+"."+strconv.Itoa(i), member.Name, member.Value, depth+1)
			field.Key = member.Name
			group.Fields = append(group.Fields, field)
		}
		return group
	}
	jsonType := map[jsontext.Kind]string{'"': "string", '0': "number", 't': "boolean", 'f': "boolean"}[value.Kind()]
	f := FromType(name, label, jsonType, "", value)
	f.original, f.Required = value, jsonType != "string"
	if f.Control == Line && (depth == 0 || len(f.Typed) > longestLine) {
		f.Control = Text
	}
	return f
}

// Rows is the height of a text area that suits the content.
func (f *Field) Rows() int {
	const lineLength = 60
	return min(max(strings.Count(f.Typed, "\n")+1+len(f.Typed)/lineLength, 2), 16)
}
