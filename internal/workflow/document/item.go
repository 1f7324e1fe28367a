// Package document reads JSON and YAML into one tree that remembers where each
// value was written, so that every mistake can be given a line.
package document

import (
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// Item is one value of a document. A nil Item is a value that is absent; its
// reading methods are safe to call.
type Item struct {
	// Key is the member's name, or the element's index.
	Key      string
	Children []*Item

	kind jsontext.Kind
	// spelling is a scalar as it was written, without quotes or escapes.
	spelling     string
	parent       *Item
	line, column int
}

// Object makes an object of members that Named has given their keys.
func Object(members ...*Item) *Item { return container('{', members) }

// Array makes an array.
func Array(elements ...*Item) *Item { return container('[', elements) }

// String makes a string.
func String(text string) *Item { return &Item{kind: '"', spelling: text} }

// Int makes a number.
func Int(n int) *Item { return &Item{kind: '0', spelling: strconv.Itoa(n)} }

func container(kind jsontext.Kind, children []*Item) *Item {
	it := &Item{kind: kind}
	for _, child := range children {
		it.Append(child)
	}
	return it
}

// Named sets the key and returns the item.
func (it *Item) Named(key string) *Item {
	it.Key = key
	return it
}

// Append adds a member or an element.
func (it *Item) Append(child *Item) {
	if it.kind == '[' && child.Key == "" {
		child.Key = strconv.Itoa(len(it.Children))
	}
	child.parent = it
	it.Children = append(it.Children, child)
}

// Default adds the member unless there is one, and returns the one in place.
func (it *Item) Default(key string, value *Item) *Item {
	if existing := it.Get(key); existing != nil {
		return existing
	}
	it.Append(value.Named(key))
	return value
}

// Become gives the item another value while it keeps its key and its place.
func (it *Item) Become(value *Item) {
	it.kind, it.spelling, it.Children = value.kind, value.spelling, value.Children
	for _, child := range it.Children {
		child.parent = it
	}
}

// Detach returns the item's value as a new item, ready to be put elsewhere.
func (it *Item) Detach() *Item {
	moved := &Item{line: it.line, column: it.column}
	moved.Become(it)
	return moved
}

// Parent is the object or array that holds the item, or nil.
func (it *Item) Parent() *Item { return it.parent }

// Kind is that of the JSON value, or 0 if it is absent.
func (it *Item) Kind() jsontext.Kind {
	if it == nil {
		return 0
	}
	return it.kind
}

// Text is a scalar as it was written.
func (it *Item) Text() string {
	if it == nil {
		return ""
	}
	return it.spelling
}

// Elements are the children of an array, and nothing for any other value.
func (it *Item) Elements() []*Item {
	if it.Kind() != '[' {
		return nil
	}
	return it.Children
}

// Members are the children of an object, and nothing for any other value.
func (it *Item) Members() []*Item {
	if it.Kind() != '{' {
		return nil
	}
	return it.Children
}

// Get returns a member or an element, or nil.
func (it *Item) Get(key string) *Item {
	if it != nil {
		if i := slices.IndexFunc(it.Children, func(child *Item) bool { return child.Key == key }); i >= 0 {
			return it.Children[i]
		}
	}
	return nil
}

// MakeText turns a number or a boolean into the string it was written as, so
// that an unquoted 1.10 stays "1.10". It reports whether the item is a string.
func (it *Item) MakeText() bool {
	if kind := it.Kind(); kind == '0' || kind == 't' || kind == 'f' {
		it.kind = '"'
	}
	return it.Kind() == '"'
}

// JSON is the value as compact JSON, or nil if it is absent.
func (it *Item) JSON() jsontext.Value {
	if it == nil {
		return nil
	}
	return slices.Clip(it.appendJSON(nil))
}

func (it *Item) appendJSON(out []byte) []byte {
	switch it.kind {
	case '"':
		return appendQuoted(out, it.spelling)
	case '0':
		return append(out, jsonNumber(it.spelling)...)
	case 't', 'f', 'n':
		return append(out, it.kind.String()...)
	}
	out = append(out, byte(it.kind))
	for i, child := range it.Children {
		if i > 0 {
			out = append(out, ',')
		}
		if it.kind == '{' {
			out = append(appendQuoted(out, child.Key), ':')
		}
		out = child.appendJSON(out)
	}
	if it.kind == '{' {
		return append(out, '}')
	}
	return append(out, ']')
}

func appendQuoted(out []byte, text string) []byte {
	// The only error reports invalid UTF-8, which Read has refused.
	out, _ = jsontext.AppendQuote(out, text)
	return out
}

// jsonNumber adds the zero that YAML lets .5 go without.
func jsonNumber(spelling string) string {
	if sign, fraction, _ := strings.Cut(spelling, "."); sign == "" || sign == "-" {
		return sign + "0." + fraction
	}
	return spelling
}

// path names the item for a person: nodes[2].config.title.
func (it *Item) path() string {
	switch {
	case it.parent == nil:
		return ""
	case it.parent.kind == '[':
		return it.parent.path() + "[" + it.Key + "]"
	default:
		return strings.TrimPrefix(it.parent.path()+"."+shorten(it.Key), ".")
	}
}
