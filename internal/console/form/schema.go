package form

import (
	"cmp"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// schema is the part of a JSON Schema that decides how a field looks.
type schema struct {
	Type        jsontext.Value   `json:"type"`
	Title       string           `json:"title"`
	Description string           `json:"description"`
	Format      string           `json:"format"`
	Pattern     string           `json:"pattern"`
	Default     jsontext.Value   `json:"default"`
	Enum        []jsontext.Value `json:"enum"`
	OneOf       []jsontext.Value `json:"oneOf"`
	Items       jsontext.Value   `json:"items"`
	Properties  jsontext.Value   `json:"properties"`
	Required    []string         `json:"required"`
	// Others has every other keyword.
	Others map[string]jsontext.Value `json:",embed"`

	raw jsontext.Value
}

// readSchema takes what it cannot read for a schema that admits anything.
func readSchema(raw jsontext.Value) (s schema) {
	if json.Unmarshal(raw, &s) != nil {
		s = schema{}
	}
	s.raw = raw
	return s
}

func (s schema) options() (options []Option) {
	add := func(title string, value jsontext.Value) {
		value = value.Clone()
		_ = value.Compact() // it was read as JSON
		options = append(options, Option{Label: cmp.Or(title, Words(value)), Value: string(value)})
	}
	for _, value := range s.Enum {
		add("", value)
	}
	for _, raw := range s.OneOf {
		choice := readSchema(raw)
		if choice.Others["const"] == nil {
			return nil
		}
		add(choice.Title, choice.Others["const"])
	}
	if options == nil && Plain(s.Type) == "boolean" {
		add("", jsontext.Value("true"))
		add("", jsontext.Value("false"))
	}
	return options
}

// formats are those whose text is one line.
var formats = map[string]string{
	"email":     "an email address",
	"uri":       "a web address, such as https://example.com",
	"date-time": "a date and time, such as 2027-03-31T17:00:00Z",
	"time":      "a time, such as 17:00:00Z",
	"duration":  "a length of time, such as P3D",
	"hostname":  "a host name",
	"ipv4":      "an IPv4 address",
	"ipv6":      "an IPv6 address",
	"uuid":      "a UUID",
}

var bounds = []struct{ keyword, before, after string }{
	{"minimum", "at least ", ""},
	{"exclusiveMinimum", "more than ", ""},
	{"maximum", "at most ", ""},
	{"exclusiveMaximum", "less than ", ""},
	{"multipleOf", "in steps of ", ""},
	{"minLength", "at least ", " characters"},
	{"maxLength", "at most ", " characters"},
	{"minItems", "at least ", " of them"},
	{"maxItems", "at most ", " of them"},
}

func (s schema) limits() string {
	var limits []string
	if Plain(s.Type) == "integer" && s.options() == nil {
		limits = append(limits, "a whole number")
	}
	if format := formats[s.Format]; format != "" {
		limits = append(limits, format)
	}
	for _, bound := range bounds {
		if number := s.Others[bound.keyword]; number.Kind() == '0' {
			limits = append(limits, bound.before+string(number)+bound.after)
		}
	}
	if s.Pattern != "" {
		limits = append(limits, "in the pattern "+s.Pattern)
	}
	return strings.Join(limits, ", ")
}
