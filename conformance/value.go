package conformance

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A value is a part of some JSON that the host sent, and remembers where it
// came from. Reading what is not there gives zero values; only demands fail.
type value struct {
	raw  jsontext.Value
	path string
	from reply
}

func decode[T any](raw jsontext.Value) T {
	var out T
	_ = json.Unmarshal(raw, &out) // another type reads as absent
	return out
}

// encode writes a string or a list of strings as JSON.
func encode[T string | []string](v T) string {
	text, _ := json.Marshal(v, jsontext.AllowInvalidUTF8(true)) // cannot fail for these types
	return string(text)
}

// object joins members, each `"name":value` or empty, into a JSON object.
func object(members ...string) string {
	return "{" + strings.Join(slices.DeleteFunc(slices.Clone(members), func(m string) bool { return m == "" }), ",") + "}"
}

func (v value) members() map[string]jsontext.Value { return decode[map[string]jsontext.Value](v.raw) }

// at follows a dotted path of member names.
func (v value) at(path string) value {
	for name := range strings.SplitSeq(path, ".") {
		v = value{v.members()[name], strings.TrimPrefix(v.path+"."+name, "."), v.from}
	}
	return v
}

func (v value) list() []value {
	var items []value
	for i, raw := range decode[[]jsontext.Value](v.raw) {
		items = append(items, value{raw, fmt.Sprintf("%s[%d]", v.path, i), v.from})
	}
	return items
}

// pluck reads one string from each item of a list.
func (v value) pluck(path string) []string {
	var found []string
	for _, item := range v.list() {
		found = append(found, item.at(path).str())
	}
	return found
}

func (v value) exists() bool      { return len(v.raw) > 0 }
func (v value) str() string       { return decode[string](v.raw) }
func (v value) int() int          { return decode[int](v.raw) }
func (v value) time() time.Time   { return decode[time.Time](v.raw) }
func (v value) strings() []string { return decode[[]string](v.raw) }
func (v value) names() []string   { return slices.Sorted(maps.Keys(v.members())) }
func (v value) String() string    { return cmp.Or(string(v.raw), "absent") }

func (v value) require(ok bool, format string, args ...any) {
	if !ok {
		v.from.require(false, "%s %s", cmp.Or(v.path, "the body"), fmt.Sprintf(format, args...))
	}
}

func (v value) present() value {
	v.require(v.exists(), "is missing")
	return v
}

func (v value) lacks(paths ...string) {
	for _, path := range paths {
		member := v.at(path)
		member.require(!member.exists(), "must be absent")
	}
}

// is demands a match with a JSON pattern, in which an object names only the members that matter.
func (v value) is(format string, args ...any) value {
	v.require(v.matches(format, args...), "should match %s, but is %s", fmt.Sprintf(format, args...), v)
	return v
}

func (v value) matches(format string, args ...any) bool {
	return covers(v.raw, jsontext.Value(fmt.Sprintf(format, args...)))
}

// equals demands the same JSON, member order and white space aside.
func (v value) equals(want string) {
	v.require(sameJSON(v.raw, jsontext.Value(want)), "is %s, want %s", v, want)
}

func (v value) sameAs(other value) {
	v.require(sameJSON(v.raw, other.raw), "is %s, want %s", v, other)
}

func covers(got, pattern jsontext.Value) bool {
	switch {
	case got.Kind() != pattern.Kind():
		return false
	case got.Kind() == '[':
		return slices.EqualFunc(decode[[]jsontext.Value](got), decode[[]jsontext.Value](pattern), covers)
	case got.Kind() == '{':
		members := value{raw: got}.members()
		for name, want := range (value{raw: pattern}).members() {
			if !covers(members[name], want) {
				return false
			}
		}
		return pattern.IsValid()
	}
	return sameJSON(got, pattern)
}

// sameJSON leaves numbers as they are spelt, so a rounded integer shows.
func sameJSON(a, b jsontext.Value) bool {
	a, b = a.Clone(), b.Clone()
	for _, v := range []*jsontext.Value{&a, &b} {
		_ = v.Format(jsontext.ReorderRawObjects(true)) // what is not JSON is compared as it stands
	}
	return bytes.Equal(a, b)
}
