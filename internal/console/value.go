package console

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/console/form"
)

// shownValue is users' JSON arranged for reading. Exactly one field is set, and nothing is left out.
type shownValue struct {
	Members []shownMember
	Items   []shownValue
	// Text is a string or a number as written, Word stands for true, null and the like, and Code is indented JSON.
	Text, Word, Code string
}

type shownMember struct {
	Name  string
	Value shownValue
}

// Past these, a list or an object is easier to read, and cheaper to draw, as JSON.
const (
	maxShownDepth = 4
	maxShownParts = 1000
)

func describeValue(value jsontext.Value) shownValue {
	budget := maxShownParts
	return arrange(value, 0, &budget)
}

func arrange(value jsontext.Value, depth int, budget *int) (shown shownValue) {
	members, items := form.Members(value), form.Items(value)
	switch parts := len(members) + len(items); {
	case value.Kind() == '0', value.Kind() == '"' && len(value) > len(`""`):
		return shownValue{Text: form.Plain(value)}
	case parts == 0:
		return shownValue{Word: form.Words(value)}
	case depth == maxShownDepth || parts > *budget:
		return shownValue{Code: form.Indent(value)}
	default:
		*budget -= parts
	}
	for _, member := range members {
		shown.Members = append(shown.Members, shownMember{member.Name, arrange(member.Value, depth+1, budget)})
	}
	for _, item := range items {
		shown.Items = append(shown.Items, arrange(item, depth+1, budget))
	}
	return shown
}
