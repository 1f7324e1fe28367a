package pattern

import (
	"regexp"
	"strings"
	"testing"
)

func TestOnlyALongMatchIsPacedAndItsAnswerIsTheSame(t *testing.T) {
	for _, source := range []string{`^é+z$`, `\bz`, `z$`, `(?m)^z`, `y`} {
		compiled := regexp.MustCompile(source)
		for repeats, paced := range map[int]bool{10: false, 2000: true} {
			text, paces := strings.Repeat("é", repeats)+"z", 0
			if got := Match(compiled, 100, text, func() { paces++ }); got != compiled.MatchString(text) || paces > 0 != paced {
				t.Errorf("%s on %d characters: %t, after %d paces", source, repeats, got, paces)
			}
		}
	}
}
