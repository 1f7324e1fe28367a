package clip

import "testing"

func TestCutsFallBetweenCharacters(t *testing.T) {
	for _, c := range []struct{ got, want string }{
		{Bytes("blå", 4), "blå"},
		{Bytes("blå", 3), "bl…"},
		{Runes("blåbær", 6), "blåbær"},
		{Runes("blåbær", 4), "blå…"},
	} {
		if c.got != c.want {
			t.Errorf("got %q, want %q", c.got, c.want)
		}
	}
}
