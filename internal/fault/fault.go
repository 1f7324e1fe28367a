// Package fault is the error that a client may see: a registered code, a safe
// message, and a private cause that only the operator's log gets.
package fault

import (
	"errors"
	"fmt"
	"time"
)

// Error marshals as the protocol's error envelope.
type Error struct {
	Code    Code    `json:"error"`
	Message string  `json:"message"`
	Details Details `json:"details,omitzero"`
	// RetryAfter travels as a header only; the protocol bans it from the body.
	RetryAfter time.Duration `json:"-"`
	Cause      error         `json:"-"`
}

// Details is the machine-readable context of an Error.
type Details struct {
	Field              string    `json:"field,omitempty"`
	Limit              int64     `json:"limit,omitzero"`
	MaxRunIDs          int       `json:"maxRunIds,omitzero"`
	RunID              string    `json:"runId,omitempty"`
	RunStatus          string    `json:"runStatus,omitempty"`
	Status             int       `json:"status,omitzero"`
	Supported          []string  `json:"supported,omitempty"`
	ProtocolVersions   []string  `json:"protocolVersions,omitempty"`
	RequiredCapability string    `json:"requiredCapability,omitempty"`
	RequiredScopes     []string  `json:"requiredScopes,omitempty"`
	CorrelationID      string    `json:"correlationId,omitempty"`
	Problems           []Problem `json:"problems,omitempty"`
}

// Problem is one mistake in a submitted document.
type Problem struct {
	Line    int    `json:"line,omitzero"`
	Column  int    `json:"column,omitzero"`
	Path    string `json:"path,omitempty"`
	Message string `json:"message"`
}

// New returns an error whose message is safe to show to a client.
func New(code Code, message string) *Error {
	return &Error{Code: code, Message: message}
}

// Invalid returns a validation error that names the field at fault.
func Invalid(field, message string) *Error {
	return &Error{Code: Validation, Message: message, Details: Details{Field: field}}
}

// With sets the details and returns e.
func (e *Error) With(details Details) *Error {
	e.Details = details
	return e
}

// Because sets the private cause and returns e.
func (e *Error) Because(cause error) *Error {
	e.Cause = cause
	return e
}

func (e *Error) Error() string {
	if e.Cause != nil {
		return fmt.Sprintf("%s: %v", e.Message, e.Cause)
	}
	return e.Message
}

func (e *Error) Unwrap() error { return e.Cause }

// From returns the Error inside err. Any other error becomes a bare internal
// one, so that its text cannot reach a client.
func From(err error) *Error {
	if known, ok := errors.AsType[*Error](err); ok {
		return known
	}
	return New(Internal, "internal error").Because(err)
}

// Is reports whether err is an Error with the given code.
func Is(err error, code Code) bool {
	known, ok := errors.AsType[*Error](err)
	return ok && known.Code == code
}
