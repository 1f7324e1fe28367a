package agents

import (
	"regexp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

var quotedTraceparent = regexp.MustCompile(`^"[0-9a-f-]{55}"$`)

// Traceparent gives the member of that name in a request's _meta as a header's value, or nothing if it is malformed.
func Traceparent(member jsontext.Value) string {
	return strings.Trim(string(quotedTraceparent.Find(member)), `"`)
}
