package secrets_test

import (
	"strings"
	"testing"

	"github.com/wophost/wophost/internal/secrets"
)

func TestInvisibleBytesAreNotKept(t *testing.T) {
	for _, typed := range []string{"tok_12345", "\ufefftok_12345\r\n", "tok_12345 \r\n", "tok_12345\n\n", "\u00a0tok_12345\u200b"} {
		if got, err := secrets.CleanValue("value", typed); got != "tok_12345" || err != nil {
			t.Errorf("%q: %q, %v", typed, got, err)
		}
	}
	const key = "-----BEGIN KEY-----\r\nab c\n-----END KEY-----"
	if got, err := secrets.CleanValue("value", key+"\n"); got != key || err != nil {
		t.Errorf("%q, %v", got, err)
	}
	for typed, want := range map[string]string{
		"tok\u200b_12345": "U+200B, at position 4", "t\x00o\x00k\x00": "U+0000", "tok\xe9123": "U+FFFD", "Bearer\u00a0tok": "U+00A0", " ab \n": "4 to 16384",
	} {
		if _, err := secrets.CleanValue("value", typed); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v", typed, err)
		}
	}
}
