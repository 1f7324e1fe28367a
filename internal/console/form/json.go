package form

import (
	"bytes"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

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

// At returns the value at a path of members, or nil.
func At(value jsontext.Value, path ...string) jsontext.Value {
	for _, name := range path {
		var members map[string]jsontext.Value
		if json.Unmarshal(value, &members) != nil {
			return nil
		}
		value = members[name]
	}
	return value
}

// Words is Plain, but for the values that only a programmer would recognise.
func Words(value jsontext.Value) string {
	switch string(value) {
	case "true":
		return "Yes"
	case "false":
		return "No"
	case "null":
		return "Not set"
	case `""`:
		return "Blank"
	case "[]", "{}":
		return "None"
	}
	return Plain(value)
}

// Items returns an array's items, and none for any other value.
func Items(array jsontext.Value) (items []jsontext.Value) {
	if array.Kind() != '[' || json.Unmarshal(array, &items) != nil {
		return nil
	}
	return items
}
