package expr

import (
	"bytes"
	"maps"
)

// WithOldMaskScrubbed is for a value stored by the first release, which put Redacted
// where a response repeated a secret, as if it were data. It is shown as before.
func (v Value) WithOldMaskScrubbed() Value {
	if !bytes.Contains(v.Real, []byte(Redacted)) {
		return v
	}
	return Value{Real: bytes.ReplaceAll(v.Real, []byte(Redacted), []byte(Scrubbed)), Shown: v.Logged()}
}

// WithOldMasksScrubbed is WithOldMaskScrubbed for each of the values, which it leaves as they are.
func (vs Values) WithOldMasksScrubbed() Values {
	scrubbed := maps.Clone(vs)
	for name, v := range vs {
		scrubbed[name] = v.WithOldMaskScrubbed()
	}
	return scrubbed
}
