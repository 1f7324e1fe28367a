package journal

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"slices"
	"strconv"
	"strings"
)

const (
	// valueKind is the kind of a line that holds a value. Its name stands where a node's id would.
	valueKind = ".value"
	// minValueBytes is the size from which a value gets a line of its own.
	minValueBytes = 1 << 10
	// nameMark stands on each side of a value's name in stored JSON, which can hold no such byte of its own.
	nameMark = '\x1a'
	// placeholder stands for a value in an outline.
	placeholder = '0'
)

// value is compact JSON that a log stores once, for any later fact to refer to. It never changes.
type value struct {
	// name is "sequence.fact.index". The first row that reaches the sequence holds the value, or a
	// later one that ends at the same sequence. A value that is not sealed has its checksum added.
	name   string
	json   []byte
	sealed bool
}

func checksum(json []byte) string { return fmt.Sprintf(".%08x", crc32.ChecksumIEEE(json)) }

func sequenceIn(name string) (int64, error) {
	sequence, _, _ := strings.Cut(name, ".")
	return strconv.ParseInt(sequence, 10, 64)
}

// text is JSON with its large values taken out, so that reading or writing it does not scan them.
type text struct {
	// outline is valid JSON, with a placeholder at each hole.
	outline []byte
	holes   []hole
}

type hole struct {
	at    int
	value *value
}

func (t text) size() int {
	size := len(t.outline)
	for _, h := range t.holes {
		size += len(h.value.json) - 1
	}
	return size
}

// appendWith appends the outline, with what fill appends for each hole.
func (t text) appendWith(out []byte, fill func([]byte, *value) []byte) []byte {
	done := 0
	for _, h := range t.holes {
		out, done = fill(append(out, t.outline[done:h.at]...), h.value), h.at+1
	}
	return append(out, t.outline[done:]...)
}

// whole returns the JSON. It may share memory with the outline or a value.
func (t text) whole() []byte {
	switch {
	case len(t.holes) == 0:
		return t.outline
	case len(t.outline) == 1:
		return slices.Clip(t.holes[0].value.json)
	}
	// Join does not clear the memory that it is about to fill.
	parts, done := make([][]byte, 0, 2*len(t.holes)+1), 0
	for _, h := range t.holes {
		parts, done = append(parts, t.outline[done:h.at], h.value.json), h.at+1
	}
	return bytes.Join(append(parts, t.outline[done:]), nil)
}

func (t text) stored() []byte {
	if len(t.holes) == 0 {
		return t.outline
	}
	return t.appendWith(nil, func(out []byte, v *value) []byte {
		return append(append(append(out, nameMark), v.name...), nameMark)
	})
}

// part returns the text between two places in the outline.
func (t text) part(from, to int) text {
	first, _ := slices.BinarySearchFunc(t.holes, from, func(h hole, at int) int { return h.at - at })
	part := text{outline: t.outline[from:to]}
	for _, h := range t.holes[first:] {
		if h.at >= to {
			break
		}
		part.holes = append(part.holes, hole{h.at - from, h.value})
	}
	return part
}

// sharing is the part of a record that has to do with values. Most records have none.
type sharing struct {
	payload, private text
	// added holds the values that a new record is the first to refer to.
	added []*value

	// lines holds the lines of such values, and unfilled the payload, of a record that was read back.
	lines    []Record
	unfilled []byte
}

// The bounds of recent. They are no part of the format: a writer stores again a value
// that it has forgotten, and a reader fetches it again.
const (
	recentValues = 256
	recentBytes  = 4 << 20
)

// recent holds the values that were used last, the latest at the end.
type recent struct {
	values []*value
	bytes  int
}

func (r *recent) index(name string) int {
	for i, v := range slices.Backward(r.values) {
		if v.name == name {
			return i
		}
	}
	return -1
}

func (r *recent) use(v *value) {
	if i := r.index(v.name); i >= 0 {
		v = r.values[i]
		r.values = append(slices.Delete(r.values, i, i+1), v)
		return
	}
	r.values, r.bytes = append(r.values, v), r.bytes+len(v.json)
	for len(r.values) > recentValues || r.bytes > recentBytes && len(r.values) > 1 {
		r.bytes -= len(r.values[0].json)
		r.values = slices.Delete(r.values, 0, 1)
	}
}
