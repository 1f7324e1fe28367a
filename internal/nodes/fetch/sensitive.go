package fetch

import (
	"bytes"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/expr"
)

// Searching a response for more would cost too much, so all of it is masked instead.
const (
	maxHiddenValues = 100
	maxHiddenBytes  = 16 << 10
)

// sensitiveTexts are the sensitive strings and numbers that went into a request.
type sensitiveTexts struct {
	Texts   []string `json:"texts,omitempty"`
	TooMany bool     `json:"tooMany,omitzero"`
}

// sensitiveReads gathers the sensitive values that a request is made from. It holds
// what was read as well as what was sent, because a service may echo by itself
// a card number that it got inside a longer text.
type sensitiveReads struct {
	sent      []expr.Value
	variables expr.Values
	outputs   map[string]expr.Values
}

func appendSensitive(values []expr.Value, v expr.Value) []expr.Value {
	if v.IsSensitive() {
		return append(values, v)
	}
	return values
}

func (e *sensitiveReads) isSensitive() bool { return len(e.sent) > 0 }

// hidden is the same for the same request, since a business key compares requests.
func (e *sensitiveReads) hidden(inputs expr.Values) sensitiveTexts {
	if !e.isSensitive() {
		return sensitiveTexts{}
	}
	texts, ok := maskedLeaves(slices.AppendSeq(e.sent, maps.Values(e.variables)))
	// Ports are read a whole set at a time, so only those that show in what was sent count.
	ports := slices.Collect(maps.Values(inputs))
	for _, outputs := range e.outputs {
		ports = slices.AppendSeq(ports, maps.Values(outputs))
	}
	nearby, nearbyOK := maskedLeaves(ports)
	if !ok || !nearbyOK {
		return sensitiveTexts{TooMany: true}
	}
	sent := strings.Join(texts, "\n")
	texts = append(texts, slices.DeleteFunc(nearby, func(text string) bool { return !strings.Contains(sent, text) })...)
	slices.Sort(texts)
	return sensitiveTexts{Texts: slices.Compact(texts)}
}

// maskedLeaves lists the strings and numbers that the values hide, unless they are too many.
func maskedLeaves(values []expr.Value) (texts []string, ok bool) {
	size := 0
	for _, v := range values {
		if !v.IsSensitive() {
			continue
		}
		shown := map[string]bool{"": true}
		for text := range leaves(v.Shown) {
			shown[text] = true
		}
		for text := range leaves(v.Real) {
			if shown[text] || slices.Contains(texts, text) {
				continue
			}
			if size += len(text); size > maxHiddenBytes || len(texts) == maxHiddenValues {
				return nil, false
			}
			texts = append(texts, text)
		}
	}
	return texts, true
}

// leaves yields the strings and numbers of v, without member names.
func leaves(v jsontext.Value) iter.Seq[string] {
	return func(yield func(string) bool) {
		dec := jsontext.NewDecoder(bytes.NewBuffer(v))
		for {
			token, err := dec.ReadToken()
			if err != nil || isScalar(token) && !expr.ReadName(dec) && !yield(token.String()) {
				return
			}
		}
	}
}

func isScalar(token jsontext.Token) bool { return token.Kind() == '"' || token.Kind() == '0' }

// watchedScope notes what expressions read.
type watchedScope struct {
	expr.Scope
	sensitiveReads *sensitiveReads
}

func (s watchedScope) Variable(name string) (expr.Value, bool) {
	v, ok := s.Scope.Variable(name)
	if v.IsSensitive() {
		note(&s.sensitiveReads.variables, name, v)
	}
	return v, ok
}

func (s watchedScope) Outputs(nodeID string) (expr.Values, bool) {
	outputs, ok := s.Scope.Outputs(nodeID)
	note(&s.sensitiveReads.outputs, nodeID, outputs)
	return outputs, ok
}

func note[M ~map[string]V, V any](notes *M, name string, value V) {
	if *notes == nil {
		*notes = M{}
	}
	(*notes)[name] = value
}
