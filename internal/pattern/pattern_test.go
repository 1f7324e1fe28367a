package pattern_test

import (
	"strings"
	"testing"

	"github.com/wophost/wophost/internal/pattern"
)

func TestOnlyModestPatternsCompile(t *testing.T) {
	for source, fits := range map[string]bool{
		`^[\pL ]{1,1000}$`:            true,
		`^(\d{1,3}\.){3}\d{1,3}$`:     true,
		`(`:                           false,
		`(abc){1000}`:                 false,
		strings.Repeat(`a{1000}`, 10): false,
		strings.Repeat(`a`, 1025):     false,
	} {
		if _, _, err := pattern.Compile(source); (err == nil) != fits {
			t.Errorf("%.30s: %v", source, err)
		}
	}
}
