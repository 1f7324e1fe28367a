package mcpwrap

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/pattern"
	"github.com/wophost/wophost/internal/userschema"
)

// checkable leaves out of a tool's schema the patterns that the host cannot match, such as the
// lookahead in Zod's for an email address. One of those would make it set the whole schema aside.
func checkable(schema jsontext.Value) jsontext.Value {
	if _, err := userschema.Compile(schema); err == nil {
		return schema
	}
	return withoutForeignPatterns(schema)
}

func withoutForeignPatterns(part jsontext.Value) jsontext.Value {
	var (
		object  members
		list    []jsontext.Value
		rebuilt any
	)
	switch {
	case part.Kind() == '{' && json.Unmarshal(part, &object) == nil:
		var source string
		if json.Unmarshal(object["pattern"], &source) == nil {
			if _, _, err := pattern.Compile(source); err != nil {
				delete(object, "pattern")
			}
		}
		for name, member := range object {
			object[name] = withoutForeignPatterns(member)
		}
		rebuilt = object
	case part.Kind() == '[' && json.Unmarshal(part, &list) == nil:
		for i, item := range list {
			list[i] = withoutForeignPatterns(item)
		}
		rebuilt = list
	default:
		return part
	}
	encoded, _ := json.Marshal(rebuilt, json.Deterministic(true)) // it was read as JSON above
	return encoded
}
