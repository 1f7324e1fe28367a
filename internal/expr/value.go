// Package expr evaluates the CEL expressions and ${...} templates of a
// workflow over JSON values, and tracks which results are sensitive.
package expr

import (
	"bytes"
	"errors"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

// Redacted stands in for a sensitive value wherever people can read it.
const Redacted = "[REDACTED]"

// Scrubbed stands, in a real value, where a response repeated a secret. Such a
// value is shown with Redacted, and can be neither computed with nor sent.
const Scrubbed = "[REDACTED:secret]"

// ErrScrubbed says why a value that holds Scrubbed cannot be used.
var ErrScrubbed error = mistake("a response repeated one of its request's secrets in this value, and the secret was taken out; if it is an id and no credential, keep it out of the secrets")

// HoldsScrubbed reports whether a secret was taken out of some part of the value.
func (v Value) HoldsScrubbed() bool {
	return v.IsSensitive() && bytes.Contains(v.Real, []byte(Scrubbed))
}

var (
	redactedJSON = jsontext.Value(`"` + Redacted + `"`)
	nullJSON     = jsontext.Value("null")
)

// Value is a JSON value that knows which of its parts are sensitive.
type Value struct {
	// Real is compact JSON.
	Real jsontext.Value `json:"real"`
	// Shown is nil unless a part is sensitive. It is then the same value with
	// those parts replaced by Redacted.
	Shown jsontext.Value `json:"shown,omitzero"`
}

// Plain wraps JSON that anyone who can read the run may see.
func Plain(v jsontext.Value) Value { return Value{Real: v} }

// Sensitive wraps JSON that is masked as a whole.
func Sensitive(v jsontext.Value) Value { return Value{Real: v, Shown: redactedJSON} }

// String makes a plain JSON string. Invalid UTF-8 becomes U+FFFD.
func String(s string) Value { return Plain(appendQuoted(make([]byte, 0, len(s)+len(`""`)), s)) }

// Int makes a plain JSON number.
func Int(n int64) Value { return Plain(strconv.AppendInt(nil, n, 10)) }

// Bool makes a plain true or false.
func Bool(b bool) Value { return Plain(strconv.AppendBool(nil, b)) }

// Null is the plain null.
var Null = Plain(nullJSON)

// Array joins values, each with its own masking.
func Array(items []Value) Value {
	joined := Plain([]byte("["))
	for i, item := range items {
		if i > 0 {
			joined.append(Plain([]byte(",")))
		}
		joined.append(item)
	}
	joined.append(Plain([]byte("]")))
	return joined
}

// Derived masks a result if what it was computed from is sensitive.
func Derived(result, from Value) Value {
	if from.IsSensitive() {
		return Sensitive(result.Real)
	}
	return result
}

// IsSensitive reports whether any part of the value is masked.
func (v Value) IsSensitive() bool { return v.Shown != nil }

// Logged is the form that may be written to events, snapshots and messages.
func (v Value) Logged() jsontext.Value {
	if v.IsSensitive() {
		return v.Shown
	}
	return v.Real
}

var errNotObject = errors.New("the value is not a JSON object")

// Members splits an object into its members, each with its own masking.
func (v Value) Members() (Values, error) {
	if v.Real.Kind() != '{' {
		return nil, errNotObject
	}
	members, wrap := Values{}, Plain
	if v.IsSensitive() {
		wrap = Sensitive
	}
	if !eachChild(v.Real, func(name string, member jsontext.Value) bool {
		members[name] = wrap(member)
		return true
	}) {
		return nil, errNotObject
	}
	eachChild(v.Shown, func(name string, shown jsontext.Value) bool {
		if member, ok := members[name]; ok {
			members[name] = masked(member.Real, shown)
		}
		return true
	})
	return members, nil
}

// masked pairs a value with its shown form, which may turn out to hide nothing.
func masked(actual, shown jsontext.Value) Value {
	if bytes.Equal(actual, shown) {
		return Plain(actual)
	}
	return Value{Real: actual, Shown: shown}
}

// Values are named values: a run's variables, or a node's inputs or outputs.
type Values map[string]Value

// Object joins the values into one JSON object with sorted keys.
func (vs Values) Object() Value {
	size, sensitive := len("{}"), false
	for name, v := range vs {
		size += len(name) + len(`"":,`) + len(v.Real)
		sensitive = sensitive || v.IsSensitive()
	}
	object := Plain(vs.appendObject(make([]byte, 0, size), func(v Value) jsontext.Value { return v.Real }))
	if sensitive {
		object.Shown = vs.AppendLogged(nil)
	}
	return object
}

// AppendLogged appends the logged form of the Object.
func (vs Values) AppendLogged(out []byte) []byte { return vs.appendObject(out, Value.Logged) }

func (vs Values) appendObject(out []byte, form func(Value) jsontext.Value) []byte {
	names := make([]string, 0, 8)
	for name := range vs {
		names = append(names, name)
	}
	slices.Sort(names)
	out = append(out, '{')
	for i, name := range names {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(appendQuoted(out, name), ':')
		out = append(out, orNull(form(vs[name]))...)
	}
	return append(out, '}')
}

func orNull(v jsontext.Value) jsontext.Value {
	if len(v) == 0 {
		return nullJSON
	}
	return v
}

func appendQuoted(dst []byte, s string) []byte {
	// The only error reports invalid UTF-8, which has been replaced.
	dst, _ = jsontext.AppendQuote(dst, s)
	return dst
}

// Run is what an expression sees as run.id, run.tenant, run.workflowId and run.startedBy.
type Run struct {
	ID, Tenant, WorkflowID, StartedBy string
	// Outcome and ErrorCode are for cleanup. Neither exists while Outcome is empty.
	Outcome, ErrorCode string
	// BegunAt is for the host's own checks, in Unix milliseconds. No expression sees it.
	BegunAt int64
	// Pacer, which may be nil, is for the evaluation itself. No expression sees it.
	Pacer Pacer

	shared *Shared
}

// Scope is the state of a run at the moment an expression is evaluated.
type Scope interface {
	Variable(name string) (Value, bool)
	// Outputs are those of the node's latest completion.
	Outputs(nodeID string) (Values, bool)
	Run() Run
}
