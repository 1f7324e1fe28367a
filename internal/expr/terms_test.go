package expr_test

import (
	"fmt"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/expr"
)

func TestTermsFollowFactorsAndRoundings(t *testing.T) {
	constant := func(r expr.Reference) jsontext.Value {
		return map[string]jsontext.Value{"sixty": []byte("60")}[r.String()]
	}
	for source, want := range map[string]string{
		"a * 60 * sixty":          "a*3600 ",
		"a / 4 - b.?c.orValue(1)": "a*0.25 b.c*-1 ",
		"int(a) * 100":            "a*100 down at 1 ",
		"math.round(a * 100)":     "a*100 off at 100 ",
		"int(a * b)":              "a*1 down at 0 b*1 down at 0 ",
		"a > 1 ? b : size(c)":     "b*1 ",
		"a.map(i, i.b * 2).sum()": "a.*.b*2 ",
	} {
		program, err := expr.Compile(source)
		if err != nil {
			t.Fatal(err)
		}
		got := ""
		for _, term := range program.Terms("*", constant) {
			if got += fmt.Sprintf("%s*%v ", term.Of, term.Factor); term.Rounding != "" {
				got += fmt.Sprintf("%s at %v ", term.Rounding, term.RoundedAt)
			}
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", source, got, want)
		}
	}
}
