package expr

import (
	"slices"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
)

// Amendment is a list with some items added or taken out, and the rest left as they are.
type Amendment struct {
	List Reference
	// Removed are the values that say which items go.
	Removed []Reference
}

// Amends reads an expression such as roles + [role] or roles.filter(r, r != role).
func (p *Program) Amends() (Amendment, bool) { return amendmentIn(p.parse()) }

func amendmentIn(e ast.Expr) (a Amendment, ok bool) {
	var list ast.Expr
	var added, removed []ast.Expr
	if call := e.AsCall(); call.FunctionName() == operators.Add && call.Args()[1].Kind() == ast.ListKind {
		list, added = call.Args()[0], call.Args()[1].AsList().Elements()
	} else if item, isFilter := droppedBy(e); isFilter {
		list, removed = e.AsComprehension().IterRange(), []ast.Expr{item}
	} else {
		return a, false
	}
	if a.List, ok = pathOf(list, nil); !ok {
		a, ok = amendmentIn(list)
	}
	for _, item := range removed {
		a.Removed = append(a.Removed, pathsIn(item)...)
	}
	return a, ok && !slices.ContainsFunc(slices.Concat(added, removed), func(item ast.Expr) bool {
		other, isPath := pathOf(item, nil)
		return !isPath && item.Kind() != ast.LiteralKind || isPath && other.Root == a.List.Root && other.Path[0] == a.List.Path[0]
	})
}

// droppedBy gives the x of list.filter(i, i != x), of i.name != x, or of !(i in x).
func droppedBy(e ast.Expr) (ast.Expr, bool) {
	if e.Kind() != ast.ComprehensionKind {
		return nil, false
	}
	loop := e.AsComprehension()
	step := loop.LoopStep().AsCall()
	if step.FunctionName() != operators.Conditional || step.Args()[1].AsCall().FunctionName() != operators.Add {
		return nil, false
	}
	// A map with three arguments has the same shape, but rewrites what it keeps.
	if kept := step.Args()[1].AsCall().Args()[1].AsList().Elements(); len(kept) != 1 || kept[0].AsIdent() != loop.IterVar() {
		return nil, false
	}
	isOfItem := func(e ast.Expr) bool {
		for e.Kind() == ast.SelectKind {
			e = e.AsSelect().Operand()
		}
		return e.AsIdent() == loop.IterVar()
	}
	switch test := step.Args()[0].AsCall(); {
	case test.FunctionName() == operators.LogicalNot && test.Args()[0].AsCall().FunctionName() == operators.In:
		args := test.Args()[0].AsCall().Args()
		return args[1], isOfItem(args[0]) && !isOfItem(args[1])
	case test.FunctionName() != operators.NotEquals:
		return nil, false
	case isOfItem(test.Args()[0]):
		return test.Args()[1], !isOfItem(test.Args()[1])
	default:
		return test.Args()[0], isOfItem(test.Args()[1])
	}
}
