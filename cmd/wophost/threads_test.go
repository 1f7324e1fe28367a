package main

import (
	"runtime"
	"testing"
)

func TestAThreadIsAddedOnlyWhereNobodySetALimit(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	all := runtime.NumCPU()
	for _, c := range []struct {
		setting       string
		before, after int
	}{{"", all, all + 1}, {"", all + 2, all + 2}, {"2", all, all}} {
		t.Setenv("GOMAXPROCS", c.setting)
		runtime.GOMAXPROCS(c.before)
		if addSpareThread(); runtime.GOMAXPROCS(0) != c.after {
			t.Errorf("%+v: there are %d", c, runtime.GOMAXPROCS(0))
		}
	}
}
