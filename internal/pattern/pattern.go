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
	if len(source) > maxLength {
		return 0, ErrTooLarge
	}
	parsed, err := syntax.Parse(source, syntax.Perl)
	if err != nil {
		return 0, err
	}
	if size := measure(parsed); size <= maxSize {
		return size, nil
	}
	return 0, ErrTooLarge
}

// Compile returns a regular expression and its Size.
func Compile(source string) (*regexp.Regexp, int, error) {
	size, err := Size(source)
	if err != nil {
		return nil, 0, err
	}
	compiled, err := regexp.Compile(source)
	return compiled, size, err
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
