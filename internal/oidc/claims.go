package oidc

import (
	"encoding/json"
	"strconv"
	"strings"
)

// claims are what a token says of its bearer. A name that no claim has is read
// as a path, such as realm_access.roles.
type claims map[string]any

func (c claims) find(name string) any {
	if value, found := c[name]; found || name == "" {
		return value
	}
	outer, rest, _ := strings.Cut(name, ".")
	inner, _ := c[outer].(map[string]any)
	return claims(inner).find(rest)
}

func (c claims) has(name string) bool { return name != "" && c.find(name) != nil }

// values gives a claim, which is one value or a list, as text.
func (c claims) values(name string) []string {
	if name == "" {
		return nil
	}
	items, isList := c.find(name).([]any)
	if !isList {
		items = []any{c.find(name)}
	}
	var texts []string
	for _, item := range items {
		switch item := item.(type) {
		case string:
			texts = append(texts, item)
		case bool:
			texts = append(texts, strconv.FormatBool(item))
		case json.Number: // from a token
			texts = append(texts, item.String())
		case float64: // from UserInfo
			texts = append(texts, strconv.FormatFloat(item, 'f', -1, 64))
		}
	}
	return texts
}

// text gives a claim that has exactly one value.
func (c claims) text(name string) string {
	if values := c.values(name); len(values) == 1 {
		return values[0]
	}
	return ""
}
