package runs

import (
	"bytes"
	"maps"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/fault"
)

// logged is values in an event: they marshal with their sensitive parts masked.
// The fact keeps those in its private part, and unmasked puts them back.
type logged expr.Values

func (l logged) MarshalJSON() ([]byte, error) {
	return expr.Values(l).Object().Logged(), nil
}

func (l *logged) UnmarshalJSON(object []byte) error {
	members, err := expr.Plain(bytes.Clone(object)).Members()
	*l = logged(members)
	return err
}

func (l logged) unmasked(hidden expr.Values) expr.Values {
	if len(hidden) == 0 {
		return expr.Values(l)
	}
	values := maps.Clone(expr.Values(l))
	maps.Copy(values, hidden)
	return values
}

func sensitiveOf(values expr.Values) (hidden expr.Values) {
	for name, value := range values {
		if value.IsSensitive() {
			if hidden == nil {
				hidden = expr.Values{}
			}
			hidden[name] = value
		}
	}
	return hidden
}

func sizeOf(values expr.Values) (size int) {
	for name, value := range values {
		size += len(name) + len(value.Real)
	}
	return size
}

// Failure is why a node or a run failed.
type Failure struct {
	Code    fault.Code     `json:"code"`
	Message string         `json:"message"`
	Details jsontext.Value `json:"details,omitzero"`
}

// eventFailure is a Failure as events hold it. A snapshot has no room for Retryable.
type eventFailure struct {
	Failure
	Retryable bool `json:"retryable"`
}

func failure(code fault.Code, message string) eventFailure {
	return eventFailure{Failure: Failure{Code: code, Message: message}}
}

// outputs is what a failure edge's condition and a handler can read of the failed node.
func (f Failure) outputs() expr.Values {
	fields := expr.Values{"code": expr.String(string(f.Code)), "message": expr.String(f.Message)}
	if f.Details != nil {
		fields["details"] = expr.Plain(f.Details)
	}
	return expr.Values{"error": fields.Object()}
}
