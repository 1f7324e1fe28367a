package journal

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Writer makes the entries of one log, in which a large value is stored once however
// many facts hold it. It must Follow every entry of the log, in order. The zero value is for an empty log.
type Writer struct {
	events, facts int64
	recent        recent
}

// Follow takes the log's next entry, whether new or read back.
func (w *Writer) Follow(e *Entry) {
	if w.facts++; e.IsEvent() {
		w.events++
	}
	if e.sharing != nil {
		for _, h := range slices.Concat(e.sharing.payload.holes, e.sharing.private.holes) {
			w.recent.use(h.value)
		}
	}
}

// Bytes is the size of the values that the writer keeps in memory.
func (w *Writer) Bytes() int { return w.recent.bytes }

// NewEntry encodes the log's next fact, about a node, or about the whole run if nodeID is empty.
// It keeps the fact's JSON values, which must not change afterwards.
func (w *Writer) NewEntry(at int64, nodeID string, f Fact) (e Entry, err error) {
	e = Entry{Record: Record{Format: Format, At: at, Kind: f.kind(), NodeID: nodeID}, Fact: f}
	enc := w.encoderFor(&e)
	defer enc.release()
	var payload, private text
	if e.IsEvent() {
		payload, err = enc.encode(f, false)
	}
	// Most private parts are empty, and one that is left out is read back as that.
	if part := privatePart(f); part != nil && err == nil && !reflect.ValueOf(part).Elem().IsZero() {
		if private, err = enc.encode(part, true); string(private.outline) == "{}" {
			private = text{}
		}
	}
	if err != nil {
		return e, fmt.Errorf("encode %s: %w", e.Kind, err)
	}
	if len(payload.holes)+len(private.holes) > 0 {
		e.sharing = &sharing{payload: payload, private: private, added: enc.added}
	}
	e.Payload, e.unsealed = payload.whole(), private.stored()
	e.Size = sizeOf(len(e.Payload), private.size())
	return e, nil
}

// Copy makes an entry of another log the next of this one, which stores its own values.
func (w *Writer) Copy(e Entry) Entry {
	if e.sharing == nil {
		return e
	}
	enc := w.encoderFor(&e)
	defer enc.release()
	payload, private := enc.adopt(e.sharing.payload, false), enc.adopt(e.sharing.private, true)
	if e.sharing = (&sharing{payload: payload, private: private, added: enc.added}); len(private.holes) > 0 {
		e.Sealed, e.unsealed = nil, private.stored()
	}
	return e
}

// encoder encodes one entry.
type encoder struct {
	options json.Options

	writer   *Writer
	sequence int64
	added    []*value
	// sealed says which part of the entry is being encoded, and holes are that part's.
	sealed bool
	holes  []hole
}

var encoders = sync.Pool{New: func() any {
	enc := &encoder{}
	enc.options = json.JoinOptions(Exactly, json.WithMarshalers(json.MarshalToFunc(enc.writeLarge)))
	return enc
}}

func (w *Writer) encoderFor(e *Entry) *encoder {
	enc := encoders.Get().(*encoder)
	if enc.writer, enc.sequence = w, w.events; !e.IsEvent() {
		enc.sequence--
	}
	return enc
}

func (enc *encoder) release() {
	*enc = encoder{options: enc.options}
	encoders.Put(enc)
}

func (enc *encoder) encode(part any, sealed bool) (text, error) {
	enc.sealed, enc.holes = sealed, nil
	outline, err := json.Marshal(part, enc.options)
	return text{outline, enc.holes}, err
}

func (enc *encoder) adopt(t text, sealed bool) text {
	enc.sealed, t.holes = sealed, slices.Clone(t.holes)
	for i, h := range t.holes {
		t.holes[i].value = enc.share(h.value.json)
	}
	return t
}

// writeLarge writes the outline of users' JSON, unless that is small.
func (enc *encoder) writeLarge(out *jsontext.Encoder, given *jsontext.Value) error {
	if len(*given) < minValueBytes {
		return errors.ErrUnsupported
	}
	t := enc.outline(*given)
	// What is mostly new is a value itself, for the next node to pass on.
	if mostlyNew := len(t.outline) >= max(minValueBytes, len(*given)/4); mostlyNew || !isCompact(t.outline) {
		compact, err := jsontext.AppendFormat(make([]byte, 0, len(*given)), *given, Exactly)
		if err != nil {
			return err
		}
		if bytes.Equal(compact, *given) {
			compact = *given // which the run holds anyway
		}
		t = text{[]byte{placeholder}, []hole{{0, enc.share(compact)}}}
	}
	if err := out.WriteValue(t.outline); err != nil {
		return err
	}
	start := int(out.OutputOffset()) - len(t.outline)
	for _, h := range t.holes {
		enc.holes = append(enc.holes, hole{start + h.at, h.value})
	}
	return nil
}

func isCompact(json []byte) bool {
	compact, err := jsontext.AppendFormat(nil, json, Exactly)
	return err == nil && len(compact) == len(json)
}

// known yields the values that the part may refer to, the latest first. An event never refers to a sealed one.
func (enc *encoder) known(yield func(*value) bool) {
	for _, values := range [...][]*value{enc.added, enc.writer.recent.values} {
		for _, v := range slices.Backward(values) {
			if (enc.sealed || !v.sealed) && !yield(v) {
				return
			}
		}
	}
}

func (enc *encoder) find(json []byte) *value {
	for v := range enc.known {
		if bytes.Equal(v.json, json) {
			return v
		}
	}
	return nil
}

// share returns the value that is this JSON, which it adds if need be.
func (enc *encoder) share(json []byte) *value {
	v := enc.find(json)
	if v == nil {
		v = &value{name: fmt.Sprintf("%d.%d.%d", enc.sequence, enc.writer.facts, len(enc.added)), json: json, sealed: enc.sealed}
		if !v.sealed {
			v.name += checksum(json)
		}
		enc.added = append(enc.added, v)
	}
	return v
}

// outline takes known values out of JSON that may only wrap them, as a gate's request wraps its artifact.
// It looks for one of each, and gives up after a few passes over the JSON.
func (enc *encoder) outline(json []byte) text {
	if v := enc.find(json); v != nil {
		return text{[]byte{placeholder}, []hole{{0, v}}}
	}
	const passes = 8
	t, budget := text{outline: json}, passes*len(json)
	for v := range enc.known {
		if budget <= 0 || len(t.outline) < minValueBytes {
			break
		}
		at := indexWithin(t.outline, v.json, &budget)
		end := at + len(v.json)
		if at < 0 || len(t.part(at, end).holes) > 0 {
			continue
		}
		budget -= len(t.outline) - len(v.json)
		before, after := t.part(0, at), t.part(end, len(t.outline))
		t = text{slices.Concat(before.outline, []byte{placeholder}, after.outline), append(before.holes, hole{at, v})}
		for _, h := range after.holes {
			t.holes = append(t.holes, hole{at + 1 + h.at, h.value})
		}
	}
	return t
}

// indexWithin is bytes.Index that takes what it scans from a budget, and fails when that is spent.
// It looks for the needle's start, since bytes.Index is ten times slower with a long needle.
func indexWithin(haystack, needle []byte, budget *int) int {
	start := needle[:min(len(needle), 32)]
	for from, last := 0, len(haystack)-len(needle); from <= last && *budget > 0; {
		at := bytes.Index(haystack[from:last+len(start)], start)
		if at < 0 {
			*budget -= last - from
			break
		}
		if from += at; bytes.HasPrefix(haystack[from:], needle) {
			return from
		}
		from, *budget = from+1, *budget-at-len(needle)
	}
	return -1
}
