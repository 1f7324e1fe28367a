package mail

import (
	netmail "net/mail"
	"strings"
	"unicode"

	"golang.org/x/net/idna"
)

// IsAddress reports whether text is one bare address, such as ana@example.com. Only its domain may go beyond ASCII.
func IsAddress(text string) bool {
	_, ok := asciiAddress(text)
	return ok
}

// asciiAddress spells an address so that any relay takes it.
func asciiAddress(text string) (string, bool) {
	const maxBytes = 254
	if at := strings.LastIndex(text, "@"); at >= 0 && !isASCII(text[at:]) {
		domain, err := idna.Lookup.ToASCII(text[at+1:])
		if err != nil {
			return "", false
		}
		text = text[:at+1] + domain
	}
	if len(text) > maxBytes || !isASCII(text) {
		return "", false
	}
	address, err := netmail.ParseAddress(text)
	return text, err == nil && address.Address == text
}

func isASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII })
}

func domainOf(address string) string { return address[strings.LastIndex(address, "@")+1:] }
