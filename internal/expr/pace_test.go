package expr_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/must"
)

type pacedScope struct {
	scope
	paces int
}

func (s *pacedScope) Run() expr.Run { return expr.Run{Pacer: s} }
func (s *pacedScope) Pace()         { s.paces++ }

func TestOnlyLongEvaluationsArePaced(t *testing.T) {
	for source, want := range map[string][2]int{
		`amount > 100 && list.all(n, n > 0)`:                           {0, 0},
		`long.contains("b")`:                                           {1, 1},
		`long.matches("a{3}b")`:                                        {5, 1000},
		`lists.range(100).all(a, lists.range(100).all(b, a + b >= 0))`: {100, 1000},
	} {
		s := &pacedScope{scope: run}
		must.Get(must.Get(expr.Compile(source)).Eval(s, nil))
		if s.paces < want[0] || s.paces > want[1] {
			t.Errorf("%s was paced %d times", source, s.paces)
		}
	}
}

func TestAPacedLoopKeepsTheLimitOnSteps(t *testing.T) {
	_, err := must.Get(expr.Compile(`lists.range(100).all(n, !long.contains("b"))`)).Eval(&pacedScope{scope: run}, nil)
	if err == nil || !strings.Contains(err.Error(), "1,000,000 steps") {
		t.Errorf("got %v", err)
	}
}

func TestALongMatchOfAConditionIsPaced(t *testing.T) {
	s := &pacedScope{scope: run}
	holds := must.Get(expr.Matches(regexp.MustCompile(`a{100}b`))(s, expr.String(strings.Repeat("a", 10_000)+"b")))
	if !holds || s.paces < 5 {
		t.Errorf("it gave %v, and was paced %d times", holds, s.paces)
	}
}
