package expr

import (
	"slices"
	"strconv"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"

	"github.com/wophost/wophost/internal/pattern"
)

// Root is where a Reference starts.
type Root string

// The names that an expression may start from. Any other name is short for a
// member of Variables.
const (
	Variables Root = "vars"
	Nodes     Root = "nodes"
	Inputs    Root = "inputs"
	Outputs   Root = "outputs"
	RunFacts  Root = "run"
)

var roots = []Root{Variables, Nodes, Inputs, Outputs, RunFacts}

// Reference is data that an expression reads, as far as the path to it is
// written out: nodes.fetch.body[key] gives Nodes and [fetch, body].
type Reference struct {
	Root Root
	Path []string
}

func (r Reference) String() string {
	if r.Root == Variables && len(r.Path) > 0 {
		return strings.Join(r.Path, ".")
	}
	return strings.Join(append([]string{string(r.Root)}, r.Path...), ".")
}

// rewriter prepares a parsed expression for the one shared environment, in
// which no variable is declared, and notes what the expression reads.
type rewriter struct {
	env        *cel.Env
	factory    ast.ExprFactory
	lastID     int64
	bound      []string // the variables of enclosing comprehensions
	references []Reference
	err        error
}

func (r *rewriter) visit(e ast.Expr) {
	if reference, ok := r.reference(e); ok {
		r.references = append(r.references, reference)
		return
	}
	switch e.Kind() {
	case ast.SelectKind:
		r.visit(e.AsSelect().Operand())
	case ast.ListKind:
		for _, element := range e.AsList().Elements() {
			r.visit(element)
		}
	case ast.MapKind:
		for _, entry := range e.AsMap().Entries() {
			r.visit(entry.AsMapEntry().Key())
			r.visit(entry.AsMapEntry().Value())
		}
	case ast.ComprehensionKind:
		loop := e.AsComprehension()
		r.visit(loop.IterRange())
		r.visit(loop.AccuInit())
		// A variable's type could double with each loop in a chain, as in
		// optMap(x, {x: x}), and checking types has no budget. So variables have none.
		r.wrap(loop.IterRange(), overloads.TypeConvertDyn)
		if start := loop.AccuInit(); start.Kind() != ast.LiteralKind && (start.Kind() != ast.ListKind || start.AsList().Size() > 0) {
			r.wrap(start, overloads.TypeConvertDyn)
		}
		r.bound = append(r.bound, loop.IterVar(), loop.AccuVar())
		r.visit(loop.LoopCondition())
		r.visit(loop.LoopStep())
		r.visit(loop.Result())
		r.bound = r.bound[:len(r.bound)-2]
	case ast.CallKind:
		r.visitCall(e.AsCall())
	}
}

func (r *rewriter) visitCall(call ast.CallExpr) {
	operands := call.Args()
	if target := call.Target(); call.IsMemberFunction() {
		isNamespace := target.Kind() == ast.IdentKind && r.env.HasFunction(target.AsIdent()+"."+call.FunctionName())
		if !isNamespace {
			operands = append([]ast.Expr{target}, operands...)
		}
	}
	// Only in type(x) == list does "list" mean a type rather than a variable.
	comparesTypes := slices.ContainsFunc(operands, func(e ast.Expr) bool { return e.AsCall().FunctionName() == "type" })
	for _, operand := range operands {
		if comparesTypes && operand.Kind() == ast.IdentKind {
			if _, isType := r.env.CELTypeProvider().FindIdent(operand.AsIdent()); isType {
				continue
			}
		}
		r.visit(operand)
	}
	if len(operands) > 0 {
		r.guardOperands(call.FunctionName(), operands)
	}
}

func (r *rewriter) guardOperands(function string, operands []ast.Expr) {
	switch last := operands[len(operands)-1]; {
	case function == "matches" && r.err == nil:
		source, _ := last.AsLiteral().(types.String)
		_, r.err = pattern.Size(string(source))
	case function == "sort" || function == "@sortByAssociatedKeys":
		r.wrap(last, alignFunction)
	case function == "format" && last.Kind() == ast.ListKind:
		// The list stays a literal, which CEL checks against the format string.
		operands = last.AsList().Elements()
	}
	for _, operand := range operands {
		if operand.Kind() != ast.LiteralKind && walksArguments(function) {
			r.wrap(operand, weighFunction)
		}
	}
}

// wrap turns e into function(e).
func (r *rewriter) wrap(e ast.Expr, function string) {
	inner := r.factory.NewUnspecifiedExpr(r.nextID())
	inner.SetKindCase(e)
	e.SetKindCase(r.factory.NewCall(0, function, inner))
}

func (r *rewriter) nextID() int64 {
	r.lastID++
	return r.lastID
}

// reference reads e as a written-out path, turning a bare name into vars.name.
func (r *rewriter) reference(e ast.Expr) (Reference, bool) {
	var path []string
	for e.Kind() != ast.IdentKind {
		parent, step, ok := pathStep(e)
		if !ok {
			return Reference{}, false
		}
		e, path = parent, append(path, step)
	}
	name := e.AsIdent()
	if slices.Contains(r.bound, name) {
		return Reference{}, false
	}
	root := Root(name)
	if !slices.Contains(roots, root) {
		root, path = Variables, append(path, name)
		// The leading dot reaches past a loop variable that is itself called vars.
		e.SetKindCase(r.factory.NewSelect(0, r.factory.NewIdent(r.nextID(), "."+string(Variables)), name))
	}
	slices.Reverse(path)
	return Reference{Root: root, Path: path}, true
}

func pathStep(e ast.Expr) (parent ast.Expr, step string, ok bool) {
	if e.Kind() == ast.SelectKind {
		return e.AsSelect().Operand(), e.AsSelect().FieldName(), true
	}
	switch call := e.AsCall(); call.FunctionName() {
	case operators.Index, operators.OptIndex, operators.OptSelect:
		switch key := call.Args()[1].AsLiteral().(type) {
		case types.String:
			return call.Args()[0], string(key), true
		case types.Int:
			return call.Args()[0], strconv.FormatInt(int64(key), 10), true
		}
	}
	return nil, "", false
}

// isPlainPath reports whether e only names a value, with no test or default.
func isPlainPath(e ast.Expr) bool {
	for e.Kind() != ast.IdentKind {
		parent, _, ok := pathStep(e)
		if !ok || e.AsSelect().IsTestOnly() || e.Kind() == ast.CallKind && e.AsCall().FunctionName() != operators.Index {
			return false
		}
		e = parent
	}
	return true
}
