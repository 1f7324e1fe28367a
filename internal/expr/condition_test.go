package expr

import (
	"errors"
	"regexp"
	"strings"
	"testing"
)

func TestTheProductOfPatternAndTextIsBounded(t *testing.T) {
	long := String(strings.Repeat("a", 100_000))
	if _, err := Matches(regexp.MustCompile(`[ab]{1000}c`))(long); !errors.Is(err, errTooCostly) {
		t.Errorf("a large pattern on a long text gives %v", err)
	}
	if holds, err := Matches(regexp.MustCompile(`^a+$`))(long); !holds || err != nil {
		t.Errorf("a small one gives %t, %v", holds, err)
	}
}
