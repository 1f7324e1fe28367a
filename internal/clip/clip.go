// Package clip shortens text for people to read, and marks the cut with an ellipsis.
package clip

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// Bytes keeps the whole characters in the first most bytes. The ellipsis is extra.
func Bytes(text string, most int) string {
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most], "") + "…"
}

// Runes returns no more than most characters, the ellipsis included.
func Runes(text string, most int) string {
	if utf8.RuneCountInString(text) <= most {
		return text
	}
	return fmt.Sprintf("%.*s…", most-1, text)
}
