package expr

import (
	"slices"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"github.com/go-json-experiment/json/jsontext"
)

// Cut says that a result may hold only a part of a value.
type Cut struct {
	Of Reference
	// How spells the operation the same way wherever it is written.
	How string
}

var cutting = []string{"math.@min", "math.@max", "size", "slice", "substring", "split", "first", "last"}

// Cuts lists the values that the program filters, caps, counts, rounds off or shortens, and the lists of whose items it gives one member alone.
func (p *Program) Cuts() (cuts []Cut) {
	isSummed := strings.Contains(p.source, "sum(")
	ast.PreOrderVisit(p.parse(), ast.NewExprVisitor(func(e ast.Expr) {
		var cut []Reference
		switch call, loop := e.AsCall(), e.AsComprehension(); {
		case e.Kind() == ast.ComprehensionKind && (loop.LoopStep().AsCall().FunctionName() == operators.Conditional || !isSummed && picksMember(loop)):
			cut = pathsIn(loop.IterRange())
		case call.FunctionName() == operators.Conditional && comparisonClaims[call.Args()[0].AsCall().FunctionName()].sign != 0:
			cut = pathsIn(call.Args()[0])
		case slices.Contains(cutting, call.FunctionName()), call.FunctionName() == "int" && call.Args()[0].Kind() != ast.CallKind:
			cut = pathsIn(e)
		case roundings[call.FunctionName()] != "" && call.FunctionName() != "ceil" && len(call.Args()) == 1 && call.Args()[0].Kind() != ast.CallKind:
			cut = pathsIn(call.Args()[0])
		}
		for _, of := range cut {
			cuts = append(cuts, Cut{of, spell(e)})
		}
	}))
	return cuts
}

// picksMember reports whether the loop is one like list.map(item, item.name).
func picksMember(loop ast.ComprehensionExpr) bool {
	args := loop.LoopStep().AsCall().Args()
	return len(args) == 2 && slices.ContainsFunc(args[1].AsList().Elements(), func(e ast.Expr) bool { return e.Kind() == ast.SelectKind })
}

// Factors lists the fixed numbers that the program does arithmetic with, other than the powers of ten that change a unit.
// constant gives the value of a name that stands for one.
func (p *Program) Factors(constant func(Reference) jsontext.Value) (factors []string) {
	ast.PreOrderVisit(p.parse(), ast.NewExprVisitor(func(e ast.Expr) {
		name := e.AsCall().FunctionName()
		scales := name == operators.Multiply || name == operators.Divide
		for _, arg := range e.AsCall().Args() {
			literal, _ := literalOf(arg)
			if reference, isPath := pathOf(arg, nil); isPath {
				literal = constant(reference)
			}
			if literal.Kind() == '0' && (scales && strings.Trim(string(literal), "0.") != "1" || name == operators.Add || name == operators.Subtract) {
				factors = append(factors, string(literal))
			}
		}
	}))
	return factors
}
