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
