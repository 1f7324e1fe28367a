package console

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/clip"
	"github.com/wophost/wophost/internal/console/form"
	"github.com/wophost/wophost/internal/rawjson"
)

// shownValue is users' JSON arranged for reading. Exactly one field is set, besides Whole.
type shownValue struct {
	Members []shownMember
	Items   []shownValue
	// Text is a string or a number as written, Word stands for true, null and the like, and Code is indented JSON.
	Text, Word, Code string
	// Whole, if Text or Code has been cut short, is the address of the page that shows all of it.
	Whole string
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

// briefBytes is how much of one text a page shows if it is not about the value.
const briefBytes = 32 << 10

// describeValue leaves nothing out.
func describeValue(value jsontext.Value) shownValue { return describeBriefly(value, "") }

// describeBriefly cuts long texts short, unless the address of the whole is empty.
func describeBriefly(value jsontext.Value, whole string) shownValue {
	a := arranger{partsLeft: maxShownParts, whole: whole}
	return a.arrange(value, 0)
}

type arranger struct {
	partsLeft int
	whole     string
}

func (a *arranger) arrange(value jsontext.Value, depth int) (shown shownValue) {
	members := form.Members(value)
	var items []jsontext.Value
	for item := range rawjson.Items(value) {
		if items = append(items, item); len(items) > a.partsLeft {
			break
		}
	}
	switch parts := len(members) + len(items); {
	case value.Kind() == '0', value.Kind() == '"' && len(value) > len(`""`):
		shown.Text, shown.Whole = a.shorten(form.Plain(value))
		return shown
	case parts == 0:
		return shownValue{Word: form.Words(value)}
	case depth == maxShownDepth || parts > a.partsLeft:
		shown.Code, shown.Whole = a.shorten(form.Indent(value))
		return shown
	default:
		a.partsLeft -= parts
	}
	for _, member := range members {
		shown.Members = append(shown.Members, shownMember{member.Name, a.arrange(member.Value, depth+1)})
	}
	for _, item := range items {
		shown.Items = append(shown.Items, a.arrange(item, depth+1))
	}
	return shown
}

func (a *arranger) shorten(text string) (shown, whole string) {
	if a.whole == "" || len(text) <= briefBytes {
		return text, ""
	}
	return clip.Bytes(text, briefBytes), a.whole
}
