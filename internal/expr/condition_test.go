package expr

import (
	"errors"
	"regexp"
	"strings"
	"testing"
)

type unpaced struct{ Scope }

func (unpaced) Run() Run { return Run{} }

func TestTheProductOfPatternAndTextIsBounded(t *testing.T) {
	long := String(strings.Repeat("a", 100_000))
	if _, err := Matches(regexp.MustCompile(`[ab]{1000}c`))(unpaced{}, long); !errors.Is(err, errTooCostly) {
		t.Errorf("a large pattern on a long text gives %v", err)
	}
	if holds, err := Matches(regexp.MustCompile(`^a+$`))(unpaced{}, long); !holds || err != nil {
		t.Errorf("a small one gives %t, %v", holds, err)
	}
}
