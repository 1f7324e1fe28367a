package main

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

type writes []string

func (w *writes) Write(text []byte) (int, error) {
	*w = append(*w, string(text))
	return len(text), nil
}

func TestLogLinesThatComeTogetherShareAWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var got writes
		lines := &logBuffer{out: &got}
		expect := func(want ...string) {
			t.Helper()
			synctest.Wait()
			lines.mu.Lock()
			defer lines.mu.Unlock()
			if !slices.Equal(got, want) {
				t.Fatalf("wrote %.20q, want %.20q", got, want)
			}
			got = nil
		}
		for _, line := range []string{"a", "b", "c"} {
			fmt.Fprintln(lines, line)
		}
		expect("a\n")
		time.Sleep(logPause)
		expect("b\nc\n")

		long := strings.Repeat("x", logBufferBytes)
		for _, line := range []string{"d", long, "e"} {
			fmt.Fprint(lines, line)
		}
		expect("d", long)
		lines.flush()
		expect("e")
	})
}
