// Package pattern compiles users' regular expressions within a bound. Length
// alone is none: a{1000} is seven characters and a thousand instructions.
package pattern

import (
	"errors"
	"regexp"
	"regexp/syntax"
)

const (
	maxLength = 1024
	maxSize   = 2500
)

// ErrTooLarge is the error for a pattern past the bound.
var ErrTooLarge = errors.New("the regular expression is too large: at most 1,024 characters, and 2,500 steps once its repeats are written out")

// Size checks a regular expression without compiling it, and returns roughly
// how many instructions it has.
func Size(source string) (int, error) {
	parsed, err := parse(source)
	if err != nil {
		return 0, err
	}
	return measure(parsed), nil
}

func parse(source string) (*syntax.Regexp, error) {
	if len(source) > maxLength {
		return nil, ErrTooLarge
	}
	parsed, err := syntax.Parse(source, syntax.Perl)
	if err == nil && measure(parsed) > maxSize {
		return nil, ErrTooLarge
	}
	return parsed, err
}

// Compile returns a regular expression and its weight: its Size, and as many
// more instructions as its character classes take in memory.
func Compile(source string) (compiled *regexp.Regexp, weight int, err error) {
	parsed, err := parse(source)
	if err != nil {
		return nil, 0, err
	}
	compiled, err = regexp.Compile(source)
	// The three characters \pL are a table of 1,300 runes.
	const runesPerInstruction = 10
	return compiled, measure(parsed) + classRunes(parsed)/runesPerInstruction, err
}

func classRunes(re *syntax.Regexp) (runes int) {
	if re.Op == syntax.OpCharClass {
		return len(re.Rune)
	}
	for _, part := range re.Sub {
		runes += classRunes(part)
	}
	return runes
}

func measure(re *syntax.Regexp) int {
	if re.Op == syntax.OpLiteral {
		return len(re.Rune)
	}
	size := 1
	for _, part := range re.Sub {
		size += measure(part)
	}
	if re.Op == syntax.OpRepeat {
		size *= max(re.Min, re.Max, 1)
	}
	return size
}
