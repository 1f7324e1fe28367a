package expr

import (
	"slices"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
)

// Bounded lists the members of a variable that the condition, when it is true, keeps from growing or changing at will:
// by an upper limit, an equality, a list or a pattern. Neither amount > 0 nor note != "" bounds anything.
func (p *Program) Bounded(variable string) [][]string {
	return boundsOn{variable: variable}.of(p.parse(), true)
}

// BoundedBelow is Bounded with lower limits in place of upper ones.
func (p *Program) BoundedBelow(variable string) [][]string {
	return boundsOn{variable: variable, below: true}.of(p.parse(), true)
}

// Capped is Bounded where the limit is the same member of another variable, with no margin.
func (p *Program) Capped(variable, by string) [][]string {
	return boundsOn{variable: variable, by: by}.of(p.parse(), true)
}

// Fixed is Capped where the two must be equal.
func (p *Program) Fixed(variable, by string) [][]string {
	return boundsOn{variable: variable, by: by, exact: true}.of(p.parse(), true)
}

// boundsOn names the variable and, if only one may be its limit, that one.
type boundsOn struct {
	variable, by string
	below, exact bool
}

var exactOperators = []string{operators.LogicalNot, operators.LogicalAnd, operators.LogicalOr, operators.Conditional, operators.Equals, operators.NotEquals}

func mentions(e ast.Expr, variable string) (found bool) {
	ast.PreOrderVisit(e, ast.NewExprVisitor(func(e ast.Expr) { found = found || e.AsIdent() == variable }))
	return found
}

// of gives what is bounded when e comes out as holds says.
func (b boundsOn) of(e ast.Expr, holds bool) [][]string {
	if b.exact && !slices.Contains(exactOperators, e.AsCall().FunctionName()) {
		return nil
	} else if e.Kind() == ast.ComprehensionKind {
		// Only all() starts from true.
		if start, _ := literalOf(e.AsComprehension().AccuInit()); holds && start.Kind() == 't' && (b.by == "" || mentions(e, b.by)) {
			return b.member(e.AsComprehension().IterRange())
		}
		return nil
	} else if e.Kind() != ast.CallKind || b.member(e) != nil {
		return b.member(e)
	}
	name, args := e.AsCall().FunctionName(), e.AsCall().Args()
	switch name {
	case operators.LogicalNot:
		return b.of(args[0], !holds)
	case operators.LogicalAnd, operators.LogicalOr:
		left, right := b.of(args[0], holds), b.of(args[1], holds)
		if holds == (name == operators.LogicalAnd) {
			return slices.Concat(left, right)
		}
		return inBoth(left, right)
	case operators.Conditional:
		return inBoth(b.of(args[1], holds), b.of(args[2], holds))
	case operators.Less, operators.LessEquals, operators.Greater, operators.GreaterEquals:
		if isUpper := holds == (name == operators.Less || name == operators.LessEquals); isUpper != b.below {
			return b.limited(args[0], args[1])
		}
		return b.limited(args[1], args[0])
	case operators.Equals, operators.NotEquals:
		if holds == (name == operators.Equals) {
			return slices.Concat(b.limited(args[0], args[1]), b.limited(args[1], args[0]))
		}
	case operators.In:
		if holds {
			return b.limited(args[0], args[1])
		}
	case "startsWith", "endsWith", "matches":
		if holds && e.AsCall().IsMemberFunction() {
			return b.limited(e.AsCall().Target(), args[0])
		}
	}
	return nil
}

func inBoth(left, right [][]string) [][]string {
	return slices.DeleteFunc(left, func(path []string) bool {
		return !slices.ContainsFunc(right, func(other []string) bool { return slices.Equal(path, other) })
	})
}

// limited gives the members with which value grows, unless the limit is made of the variable too.
func (b boundsOn) limited(value, limit ast.Expr) [][]string {
	if b.by != "" {
		return inBoth(b.member(value), boundsOn{variable: b.by}.member(limit))
	} else if mentions(limit, b.variable) {
		return nil
	} else if member := b.member(value); member != nil || value.Kind() != ast.CallKind {
		return member
	}
	switch args := value.AsCall().Args(); value.AsCall().FunctionName() {
	case operators.Add, operators.Multiply:
		return slices.Concat(b.limited(args[0], limit), b.limited(args[1], limit))
	case operators.Subtract, operators.Divide, "double", "int":
		return b.limited(args[0], limit)
	}
	return nil
}

// member gives the one path that e is, if it starts at the variable.
func (b boundsOn) member(e ast.Expr) [][]string {
	if reference, ok := pathOf(e, nil); ok && reference.Root == Variables && reference.Path[0] == b.variable {
		return [][]string{reference.Path[1:]}
	}
	return nil
}
