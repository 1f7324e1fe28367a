// Package rawjson takes apart JSON that is known to be valid, such as what the host has stored or
// a decoder has just read. It checks nothing, which makes it several times faster than decoding.
// What it returns shares memory with what it was given.
package rawjson

import (
	"iter"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
)

// Members yields an object's members in the order written, and none for any other value.
func Members(object jsontext.Value) iter.Seq2[string, jsontext.Value] { return parts('{', object) }

// Items yields an array's items, and none for any other value.
func Items(array jsontext.Value) iter.Seq[jsontext.Value] {
	return func(yield func(jsontext.Value) bool) {
		parts('[', array)(func(_ string, item jsontext.Value) bool { return yield(item) })
	}
}

func parts(kind jsontext.Kind, value jsontext.Value) iter.Seq2[string, jsontext.Value] {
	return func(yield func(string, jsontext.Value) bool) {
		if value.Kind() != kind {
			return
		}
		gjson.ParseBytes(value).ForEach(func(name, part gjson.Result) bool {
			end := part.Index + len(part.Raw)
			return yield(name.Str, value[part.Index:end:end])
		})
	}
}

// At returns the value at a path of members, or nil.
func At(value jsontext.Value, path ...string) jsontext.Value {
	for _, wanted := range path {
		var found jsontext.Value
		for name, member := range Members(value) {
			if name == wanted {
				found = member
				break
			}
		}
		value = found
	}
	return value
}
