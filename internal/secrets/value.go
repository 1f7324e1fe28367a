package secrets

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/wophost/wophost/internal/fault"
)

const (
	// A shorter value would be scrubbed out of ordinary words in every response.
	minValueBytes = 4
	maxValueBytes = 16 << 10
)

// CleanValue drops the blanks, line endings and byte-order mark that shells and
// editors put round a credential, and refuses an invisible character inside it.
// A credential is never shown again, so nobody could find them later.
func CleanValue(field, value string) (string, error) {
	value = strings.TrimFunc(value, func(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) })
	if len(value) < minValueBytes || len(value) > maxValueBytes {
		return "", fault.Invalid(field, fmt.Sprintf("%s must be %d to %d bytes long, without the blanks round it", field, minValueBytes, maxValueBytes))
	}
	for i, r := range []rune(value) {
		// Line breaks and tabs belong in a PEM key or a JSON credential.
		if r == utf8.RuneError || !unicode.IsPrint(r) && !strings.ContainsRune("\t\r\n", r) {
			return "", fault.Invalid(field, fmt.Sprintf("%s has an invisible or unreadable character, %U, at position %d; copy it again as plain text", field, r, i+1))
		}
	}
	return value, nil
}
