package form

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/rawjson"
)

// Member is one member of a JSON object.
type Member struct {
	Name  string
	Value jsontext.Value
}

// Members returns an object's members in the order written, and none for any other value.
func Members(object jsontext.Value) (members []Member) {
	for name, value := range rawjson.Members(object) {
		members = append(members, Member{name, value})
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
	if len(value) <= largest {
		if indented := value.Clone(); indented.Indent(jsontext.WithIndent("  ")) == nil {
			return string(indented)
		}
	}
	return string(value)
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
