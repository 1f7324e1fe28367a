package pattern

import (
	"regexp"
	"strings"
)

// workPerPace is some hundreds of microseconds, counted in instructions tried on one character.
const workPerPace = 1 << 16

// Match is MatchString for a pattern of some weight. A long match can take
// seconds, so it calls pace as it goes, which may wait.
func Match(compiled *regexp.Regexp, weight int, text string, pace func()) bool {
	if weight*len(text) <= workPerPace {
		return compiled.MatchString(text)
	}
	return compiled.MatchReader(&pacedText{text: strings.NewReader(text), weight: weight, pace: pace})
}

type pacedText struct {
	text            *strings.Reader
	weight, unpaced int
	pace            func()
}

func (p *pacedText) ReadRune() (rune, int, error) {
	if p.unpaced += p.weight; p.unpaced >= workPerPace {
		p.unpaced = 0
		p.pace()
	}
	return p.text.ReadRune()
}
