package identity

import (
	"strings"
	"testing"
	"unicode"
)

func TestCaselessAgreesWithEqualFold(t *testing.T) {
	for r := range unicode.MaxRune + 1 {
		for _, other := range []rune{unicode.SimpleFold(r), unicode.ToLower(r), unicode.ToUpper(r), r + 1} {
			if a, b := string(r), string(other); (caseless(a) == caseless(b)) != strings.EqualFold(a, b) {
				t.Fatalf("%q and %q", a, b)
			}
		}
	}
}

func TestWhomNamesMean(t *testing.T) {
	ana := Member{Identity: Identity{ID: "ana", Login: "Sub1"}, Email: "ana@example.com", Groups: []string{"finance"}, Aliases: []string{"old"}}
	people := func(name string) Names { return Names{People: []string{name}} }
	for _, c := range []struct {
		names                Names
		exactly, anySpelling bool
	}{
		{people("ana"), true, true},
		{people("ANA"), false, true},
		{people("Ana@example.com"), false, true},
		{people(LoginPrefix + "Sub1"), true, true},
		{people(LoginPrefix + "old"), true, true},
		{people(LoginPrefix + "sub1"), false, false},
		{people(strings.ToUpper(LoginPrefix) + "old"), false, false},
		{people("finance"), false, false},
		{people(""), false, false},
		{Names{Groups: []string{"Finance"}}, false, true},
		{Names{Roles: []string{"finance"}}, false, false},
	} {
		if exactly, anySpelling := c.names.Exactly().Has(ana), c.names.AnySpelling().Has(ana); exactly != c.exactly || anySpelling != c.anySpelling {
			t.Errorf("%v: exactly %v, in any spelling %v", c.names, exactly, anySpelling)
		}
		if unknown := c.names.FirstUnknown([]Member{ana}); (unknown == "") != c.anySpelling {
			t.Errorf("%v: %q is unknown", c.names, unknown)
		}
	}
}
