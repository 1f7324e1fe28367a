package nodes

import (
	"bytes"
	"iter"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/expr"
)

// Searching a response for more would cost too much, so all of it is masked instead.
const (
	maxHiddenValues = 100
	maxHiddenBytes  = 16 << 10
)

// hiddenValues are the sensitive strings and numbers that went into a request.
type hiddenValues struct {
	Texts   []string `json:"texts,omitempty"`
	TooMany bool     `json:"tooMany,omitzero"`
	bytes   int
}

func (h *hiddenValues) add(v expr.Value) {
	if !v.IsSensitive() || h.TooMany {
		return
	}
	shown := map[string]bool{"": true}
	for text := range leaves(v.Shown) {
		shown[text] = true
	}
	for text := range leaves(v.Real) {
		if shown[text] || slices.Contains(h.Texts, text) {
			continue
		}
		if h.bytes += len(text); h.bytes > maxHiddenBytes || len(h.Texts) == maxHiddenValues {
			*h = hiddenValues{TooMany: true}
			return
		}
		h.Texts = append(h.Texts, text)
		slices.Sort(h.Texts)
	}
}

func (h *hiddenValues) addAll(values expr.Values) {
	for _, v := range values {
		h.add(v)
	}
}

// leaves yields the strings and numbers of v, without member names.
func leaves(v jsontext.Value) iter.Seq[string] {
	return func(yield func(string) bool) {
		dec := jsontext.NewDecoder(bytes.NewBuffer(v))
		for {
			token, err := dec.ReadToken()
			if err != nil || isScalar(token) && !readName(dec) && !yield(token.String()) {
				return
			}
		}
	}
}

func isScalar(token jsontext.Token) bool { return token.Kind() == '"' || token.Kind() == '0' }

// readName reports whether the string just read was a member's name.
func readName(dec *jsontext.Decoder) bool {
	parent, length := dec.StackIndex(dec.StackDepth())
	return parent == '{' && length%2 == 1
}

// watchedScope notes the sensitive values that expressions read, because a
// service may echo a card number that was sent inside a longer text.
type watchedScope struct {
	expr.Scope
	hidden *hiddenValues
}

func (s watchedScope) Variable(name string) (expr.Value, bool) {
	v, ok := s.Scope.Variable(name)
	s.hidden.add(v)
	return v, ok
}

func (s watchedScope) Outputs(nodeID string) (expr.Values, bool) {
	outputs, ok := s.Scope.Outputs(nodeID)
	s.hidden.addAll(outputs)
	return outputs, ok
}
