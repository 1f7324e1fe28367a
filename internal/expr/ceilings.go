package expr

import (
	"slices"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
)

// Ceiling says that a value is at most, or equal to, one that is worked out from others.
type Ceiling struct {
	Of Reference
	By []Reference
}

// Ceilings lists those that are sure to hold when the condition comes out that way.
func (p *Program) Ceilings(outcome bool) []Ceiling { return ceilingsOf(p.parse(), outcome) }

func ceilingsOf(e ast.Expr, outcome bool) (ceilings []Ceiling) {
	name, args := e.AsCall().FunctionName(), e.AsCall().Args()
	if name == operators.LogicalNot {
		return ceilingsOf(args[0], !outcome)
	} else if name == operators.LogicalAnd && outcome || name == operators.LogicalOr && !outcome {
		return slices.Concat(ceilingsOf(args[0], outcome), ceilingsOf(args[1], outcome))
	}
	shape, compares := comparisonClaims[name]
	if !compares {
		return nil
	}
	holds := shape.negated != outcome
	for i, below := range []int{-1, 1} {
		of, isPath := pathOf(args[i], nil)
		if isPath && (shape.sign == 0 && holds || shape.sign != 0 && (shape.sign == below) == holds) {
			ceilings = append(ceilings, Ceiling{of, pathsIn(args[1-i])})
		}
	}
	return ceilings
}

func pathsIn(e ast.Expr) []Reference {
	if reference, isPath := pathOf(e, nil); isPath {
		return []Reference{reference}
	} else if e.Kind() != ast.CallKind {
		return nil
	}
	var paths []Reference
	for _, arg := range append([]ast.Expr{e.AsCall().Target()}, e.AsCall().Args()...) {
		paths = append(paths, pathsIn(arg)...)
	}
	return paths
}

// AtMost lists the values that the result cannot exceed, because it is the least of them and others.
func (p *Program) AtMost() (bounds []Reference) {
	if !strings.Contains(p.source, "least") {
		return nil
	}
	if call := p.parse().AsCall(); call.FunctionName() == "math.@min" {
		for _, arg := range call.Args() {
			for _, operand := range append([]ast.Expr{arg}, arg.AsList().Elements()...) {
				if reference, isPath := pathOf(operand, nil); isPath {
					bounds = append(bounds, reference)
				}
			}
		}
	}
	return bounds
}
