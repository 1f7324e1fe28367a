package journal

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/fault"
)

// Masked is values in an event: they marshal with their sensitive parts masked.
// The fact keeps those in its private part, and With puts them back.
type Masked expr.Values

// MarshalJSONTo implements json.MarshalerTo. If any value is large, it hands on each by itself, for a Writer to see.
func (m Masked) MarshalJSONTo(out *jsontext.Encoder) error {
	large := false
	for _, v := range m {
		large = large || len(v.Logged()) >= minValueBytes
	}
	if !large {
		return out.WriteValue(expr.Values(m).AppendLogged(out.AvailableBuffer()))
	}
	names := slices.AppendSeq(make([]string, 0, len(m)), maps.Keys(m))
	slices.Sort(names)
	err := out.WriteToken(jsontext.BeginObject)
	for _, name := range names {
		logged := m[name].Logged()
		if len(logged) == 0 {
			logged = expr.Null.Real
		}
		err = cmp.Or(err, out.WriteValue(expr.String(name).Real), json.MarshalEncode(out, &logged))
	}
	return cmp.Or(err, out.WriteToken(jsontext.EndObject))
}

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (m *Masked) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	if in.PeekKind() != '{' {
		return errors.New("the value is not a JSON object")
	}
	*m = Masked{}
	_, err := in.ReadToken()
	for err == nil && in.PeekKind() == '"' {
		var name string
		var logged jsontext.Value
		err = cmp.Or(json.UnmarshalDecode(in, &name), json.UnmarshalDecode(in, &logged))
		(*m)[name] = expr.Plain(logged)
	}
	if err == nil {
		_, err = in.ReadToken()
	}
	return err
}

// With returns the values with their hidden ones restored.
func (m Masked) With(hidden expr.Values) expr.Values {
	if len(hidden) == 0 {
		return expr.Values(m)
	}
	values := maps.Clone(expr.Values(m))
	maps.Copy(values, hidden)
	return values
}

// Failure is why a node or a run failed.
type Failure struct {
	Code    fault.Code     `json:"code"`
	Message string         `json:"message"`
	Details jsontext.Value `json:"details,omitzero"`
}

// EventFailure is a Failure as events hold it. A snapshot has no room for Retryable.
type EventFailure struct {
	Failure
	Retryable bool `json:"retryable"`
}
