// Package limits holds the bounds that more than one way into the host must agree on.
package limits

const (
	// JSONDepth is how deep users' JSON may nest, in a request, a definition or the answer to a call.
	JSONDepth = 64
	// Tags and TagLength bound the tags of a run, and those that a subscription selects runs by.
	Tags      = 100
	TagLength = 256
)

// PageSize is how many records a list returns to a caller who asked for that many, or for no number.
func PageSize(asked, usual, most int) int {
	if asked < 1 {
		return usual
	}
	return min(asked, most)
}
