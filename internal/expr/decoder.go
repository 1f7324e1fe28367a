package expr

import (
	"bytes"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

// decoder reads JSON that is already in memory, without copying it.
type decoder struct {
	jsontext.Decoder
	source bytes.Buffer
}

var decoders = sync.Pool{New: func() any { return new(decoder) }}

func borrowDecoder(v jsontext.Value) *decoder {
	d := decoders.Get().(*decoder)
	d.source = *bytes.NewBuffer(v)
	d.Reset(&d.source, jsontext.AllowDuplicateNames(true))
	return d
}

func (d *decoder) release() {
	d.source = bytes.Buffer{}
	d.Reset(&d.source)
	decoders.Put(d)
}

// eachChild visits the members of an object or the elements of an array, as
// slices of parent, until visit returns false. It reports whether parent was a
// well-formed object or array as far as it read.
func eachChild(parent jsontext.Value, visit func(name string, child jsontext.Value) bool) bool {
	kind := parent.Kind()
	if kind != '{' && kind != '[' {
		return false
	}
	dec := borrowDecoder(parent)
	defer dec.release()
	if _, err := dec.ReadToken(); err != nil {
		return false
	}
	for !dec.atEnd() {
		var name string
		if kind == '{' {
			token, err := dec.ReadToken()
			if err != nil {
				return false
			}
			name = token.String()
		}
		child, err := dec.ReadValue()
		if err != nil {
			return false
		}
		end := int(dec.InputOffset())
		if !visit(name, parent[end-len(child):end:end]) {
			break
		}
	}
	return true
}

func (d *decoder) atEnd() bool {
	kind := d.PeekKind()
	return kind == '}' || kind == ']'
}
