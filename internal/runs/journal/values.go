package journal

import (
	"bytes"
	"maps"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/fault"
)

// Masked is values in an event: they marshal with their sensitive parts masked.
// The fact keeps those in its private part, and With puts them back.
type Masked expr.Values

// MarshalJSON implements json.Marshaler.
func (m Masked) MarshalJSON() ([]byte, error) { return expr.Values(m).Object().Logged(), nil }

// UnmarshalJSON implements json.Unmarshaler.
func (m *Masked) UnmarshalJSON(object []byte) error {
	members, err := expr.Plain(bytes.Clone(object)).Members()
	*m = Masked(members)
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
