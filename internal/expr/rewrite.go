package expr

import (
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
)

// applyDialect turns what CEL would do by itself into calls of our functions.
// It runs after the references have been noted, which it would hide.
func (r *rewriter) applyDialect(tree *ast.AST, source string) {
	var inOrder []ast.Expr
	ast.PostOrderVisit(tree.Expr(), ast.NewExprVisitor(func(e ast.Expr) { inOrder = append(inOrder, e) }))
	for _, e := range inOrder {
		switch e.Kind() {
		case ast.LiteralKind:
			r.keepDigits(e, tree.SourceInfo(), source)
		case ast.SelectKind:
			r.rewriteSelect(e)
		case ast.CallKind:
			r.rewriteCall(e)
		}
	}
}

// keepDigits rereads a literal that has more digits than the parser's float64 holds.
func (r *rewriter) keepDigits(e ast.Expr, info *ast.SourceInfo, source string) {
	parsed, isFraction := e.AsLiteral().(types.Double)
	span, ok := info.GetOffsetRange(e.ID())
	if !isFraction || !ok {
		return
	}
	characters := []rune(source)
	written := types.String(characters[span.Start:min(int(span.Stop), len(characters))])
	if isNumeral(written) && !sameValue(decimal(written), parsed) {
		e.SetKindCase(r.factory.NewCall(0, overloads.TypeConvertDouble, r.factory.NewLiteral(r.nextID(), written)))
	}
}

func (r *rewriter) rewriteSelect(e ast.Expr) {
	selection := e.AsSelect()
	if !selection.IsTestOnly() && !isOptionalMember(selection.Operand()) {
		return
	}
	member := r.factory.NewCall(r.nextID(), memberFunction, selection.Operand(), r.factory.NewLiteral(r.nextID(), types.String(selection.FieldName())))
	if selection.IsTestOnly() {
		member = r.factory.NewMemberCall(0, "hasValue", member)
	}
	e.SetKindCase(member)
}

func isOptionalMember(e ast.Expr) bool { return e.AsCall().FunctionName() == memberFunction }

func (r *rewriter) rewriteCall(e ast.Expr) {
	call := e.AsCall()
	switch name, args := call.FunctionName(), call.Args(); {
	case name == operators.Index || name == operators.OptIndex || name == operators.OptSelect:
		if args[1].Kind() != ast.LiteralKind {
			r.wrap(args[1], indexFunction)
		}
		if name != operators.Index || isOptionalMember(args[0]) {
			e.SetKindCase(r.factory.NewCall(0, memberFunction, args...))
		}
	case name == overloads.TypeConvertDouble:
		r.wrap(e, overloads.TypeConvertDyn)
	case call.IsMemberFunction() && call.Target().AsIdent() == "math" || strings.HasPrefix(name, "math."):
		// The type checker would tell integers from fractions, in what goes in and what comes out.
		for _, arg := range args {
			r.wrap(arg, overloads.TypeConvertDyn)
		}
		r.wrap(e, overloads.TypeConvertDyn)
	}
}
