package journal

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/ids"
)

// Store has the rows of logs, for a reader that meets a value from before it began or that it has forgotten.
type Store interface {
	// RowsAt shows take each row that ends at a sequence, and the next one, until it returns true.
	RowsAt(ctx context.Context, run ids.Bound, sequence int64, take func(lines []byte) bool) error
}

// Reader turns the records of one log back into events and facts. It may start anywhere.
// Its errors are an ErrDamaged, an ErrNewer or the Store's.
type Reader struct {
	Run    ids.Bound
	Sealer Sealer
	Store  Store

	recent recent
	// fetched holds the lines of values in the row that was fetched last.
	fetched []Record
}

// Fill gives a record its Payload, if that refers to values.
func (rd *Reader) Fill(ctx context.Context, r *Record) (err error) {
	if s := r.sharing; s != nil && s.unfilled != nil && r.Payload == nil {
		if s.payload, err = rd.resolve(ctx, s.unfilled, s.lines, false); err == nil {
			r.Payload = s.payload.whole()
		}
	}
	return err
}

// Skip takes a record whose payload is not wanted, in case a later one refers to its values.
func (rd *Reader) Skip(r Record) {
	if r.sharing != nil {
		rd.fetched = append(rd.fetched, r.sharing.lines...)
	}
}

// Decode reads a record's fact.
func (rd *Reader) Decode(ctx context.Context, r Record) (Entry, error) {
	if r.Format > Format {
		return Entry{}, fmt.Errorf("%w: it has format %d, and this host reads up to %d", ErrNewer, r.Format, Format)
	}
	kind, known := facts[r.Kind]
	if !known {
		return Entry{}, fmt.Errorf("%w: unknown kind %q", ErrDamaged, r.Kind)
	}
	unsealed, err := rd.unseal(r.Sealed)
	if err != nil {
		return Entry{}, fmt.Errorf("%w: %s: %w", ErrDamaged, r.Kind, err)
	}
	if err := rd.Fill(ctx, &r); err != nil {
		return Entry{}, err
	}
	payload, private := r.payloadText(), text{outline: unsealed}
	if bytes.IndexByte(unsealed, nameMark) >= 0 {
		if r.sharing == nil {
			r.sharing = &sharing{}
		}
		if private, err = rd.resolve(ctx, unsealed, r.sharing.lines, true); err != nil {
			return Entry{}, err
		}
		r.sharing.private = private
	}
	e := Entry{Record: r, Fact: reflect.New(kind).Interface().(Fact), Size: sizeOf(len(r.Payload), private.size())}
	if r.IsEvent() {
		err = payload.decode(e.Fact, Exactly)
	}
	if err == nil && unsealed != nil {
		err = private.decode(privatePart(e.Fact), strictly)
	}
	if err != nil {
		return Entry{}, fmt.Errorf("%w: %s: %w", ErrDamaged, r.Kind, err)
	}
	return e, nil
}

func (t text) decode(into any, options json.Options) error {
	if len(t.holes) == 0 {
		return json.Unmarshal(t.outline, into, options)
	}
	fill := json.UnmarshalFromFunc(func(in *jsontext.Decoder, v *jsontext.Value) error {
		outline, err := in.ReadValue()
		end := int(in.InputOffset())
		if part := t.part(end-len(outline), end); len(part.holes) > 0 {
			*v = part.whole()
		} else {
			*v = outline.Clone()
		}
		return err
	})
	return json.Unmarshal(t.outline, into, options, json.WithUnmarshalers(fill))
}

// resolve finds the values that stored JSON names. Those that its own record added are in lines.
func (rd *Reader) resolve(ctx context.Context, stored []byte, lines []Record, sealed bool) (t text, err error) {
	for {
		before, rest, found := bytes.Cut(stored, []byte{nameMark})
		if t.outline = append(t.outline, before...); !found {
			break
		}
		name, rest, _ := bytes.Cut(rest, []byte{nameMark})
		v, err := rd.value(ctx, string(name), lines)
		if err != nil {
			return t, err
		}
		if v.sealed && !sealed {
			return t, fmt.Errorf("%w: an event refers to a sealed value", ErrDamaged)
		}
		t.holes, t.outline, stored = append(t.holes, hole{len(t.outline), v}), append(t.outline, placeholder), rest
	}
	for _, h := range t.holes {
		rd.recent.use(h.value)
	}
	return t, nil
}

func (rd *Reader) value(ctx context.Context, name string, lines []Record) (*value, error) {
	if i := rd.recent.index(name); i >= 0 {
		return rd.recent.values[i], nil
	}
	line, err := rd.line(ctx, name, lines)
	if err != nil {
		return nil, err
	}
	// The clone lets go of the rest of the row.
	v := &value{name: name, json: bytes.Clone(line.Payload), sealed: len(line.Sealed) > 0}
	if v.sealed {
		v.json, err = rd.unseal(line.Sealed)
	} else if !strings.HasSuffix(name, checksum(v.json)) {
		err = errors.New("its checksum is wrong")
	}
	if err != nil {
		return nil, fmt.Errorf("%w: the value %s: %w", ErrDamaged, name, err)
	}
	return v, nil
}

// line finds a value's line, in the store if it is not at hand.
func (rd *Reader) line(ctx context.Context, name string, atHand []Record) (line Record, err error) {
	isAmong := func(lines []Record) bool {
		for _, r := range lines {
			if r.NodeID == name {
				line = r
				return true
			}
		}
		return false
	}
	if isAmong(atHand) || isAmong(rd.fetched) {
		return line, nil
	}
	if sequence, malformed := sequenceIn(name); malformed == nil && rd.Store != nil {
		err = rd.Store.RowsAt(ctx, rd.Run, sequence, func(lines []byte) bool {
			records, _ := Parse(lines) // a damaged row has no values
			rd.fetched = nil
			for _, r := range records {
				rd.Skip(r)
			}
			return isAmong(rd.fetched)
		})
	}
	if err == nil && line.Kind == "" {
		err = fmt.Errorf("%w: the value %q is missing", ErrDamaged, name)
	}
	return line, err
}

func (rd *Reader) unseal(encoded []byte) ([]byte, error) {
	if len(encoded) == 0 {
		return nil, nil
	}
	sealed, err := base64.RawStdEncoding.AppendDecode(nil, encoded)
	if err != nil {
		return nil, err
	}
	return rd.Sealer.Open(sealLabel(rd.Run.Tenant), sealed)
}
