package expr

import (
	"slices"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
)

// Narrowed lists the values of which the result may hold only a part: a list that is filtered, and a number that is capped.
func (p *Program) Narrowed() (narrowed []Reference) {
	ast.PreOrderVisit(p.parse(), ast.NewExprVisitor(func(e ast.Expr) {
		switch call, loop := e.AsCall(), e.AsComprehension(); {
		case e.Kind() == ast.ComprehensionKind && loop.LoopStep().AsCall().FunctionName() == operators.Conditional:
			narrowed = append(narrowed, pathsIn(loop.IterRange())...)
		case call.FunctionName() == operators.Conditional:
			test := call.Args()[0]
			if _, compares := comparisonClaims[test.AsCall().FunctionName()]; compares && test.AsCall().FunctionName() != operators.Equals && test.AsCall().FunctionName() != operators.NotEquals {
				narrowed = append(narrowed, pathsIn(test)...)
			}
		case slices.Contains([]string{"math.@min", "math.@max"}, call.FunctionName()):
			narrowed = append(narrowed, pathsIn(e)...)
		}
	}))
	return narrowed
}

// IsCount reports whether the result is only the size of something.
func (p *Program) IsCount() bool { return p.parse().AsCall().FunctionName() == "size" }
