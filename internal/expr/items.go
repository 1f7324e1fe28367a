package expr

import (
	"slices"
	"strconv"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
)

// ItemReferences is References, followed into the items of lists. A path has anyItem for each
// index of a list, and ends in it twice where only the number of items is read.
// If the value is a list of the run that was only filtered, that list is given apart.
func (p *Program) ItemReferences(anyItem string) (read []Reference, filtered *Reference) {
	env, err := language()
	if err != nil || !p.hasLoop && !strings.Contains(p.source, overloads.Size) {
		return p.References(), nil
	}
	parsed, issues := env.Parse(p.source)
	if issues.Err() != nil {
		return p.References(), nil
	}
	r := itemReader{env: env, anyItem: anyItem}
	value := r.follow(parsed.NativeRep().Expr())
	if value != nil && value.filtered {
		return r.references, &value.Reference
	}
	r.note(value)
	return r.references, nil
}

type itemReader struct {
	env        *cel.Env
	anyItem    string
	loops      []loopVariable
	references []Reference
	// comparing is set inside a comparison of sizes. That picks items, and passes on nothing of them.
	comparing bool
}

type loopVariable struct {
	name string
	// item is nil unless the variable stands for the items of a list in the run.
	item *named
}

// named is data of the run that an expression stands for.
type named struct {
	Reference
	// filtered says that its items have other indexes than in the run.
	filtered bool
}

func (n *named) at(steps ...string) *named {
	if n == nil {
		return nil
	}
	return &named{Reference: Reference{Root: n.Root, Path: slices.Concat(n.Path, steps)}}
}

func (r *itemReader) note(n *named) {
	if n != nil && (!r.comparing || !slices.Contains(n.Path, r.anyItem)) {
		r.references = append(r.references, n.Reference)
	}
}

// read notes that all of an expression's value is used.
func (r *itemReader) read(e ast.Expr) { r.note(r.follow(e)) }

// follow returns the data that an expression stands for. If it computes a value instead, follow notes what that takes.
func (r *itemReader) follow(e ast.Expr) *named {
	if parent, step, ok := pathStep(e); ok {
		whole := r.follow(parent)
		if _, err := strconv.Atoi(step); err == nil && whole != nil && whole.filtered {
			step = r.anyItem
		}
		return whole.at(step)
	}
	switch e.Kind() {
	case ast.IdentKind:
		return r.lookUp(e.AsIdent())
	case ast.ComprehensionKind:
		return r.followLoop(e.AsComprehension())
	case ast.ListKind:
		for _, element := range e.AsList().Elements() {
			r.read(element)
		}
	case ast.MapKind:
		for _, entry := range e.AsMap().Entries() {
			r.read(entry.AsMapEntry().Key())
			r.read(entry.AsMapEntry().Value())
		}
	case ast.CallKind:
		r.readCall(e.AsCall())
	}
	return nil
}

func (r *itemReader) lookUp(name string) *named {
	for _, variable := range slices.Backward(r.loops) {
		if variable.name == name {
			return variable.item
		}
	}
	if slices.Contains(roots, Root(name)) {
		return &named{Reference: Reference{Root: Root(name)}}
	}
	return &named{Reference: Reference{Root: Variables, Path: []string{name}}}
}

func (r *itemReader) readCall(call ast.CallExpr) {
	operands := call.Args()
	if target := call.Target(); call.IsMemberFunction() && !r.env.HasFunction(target.AsIdent()+"."+call.FunctionName()) {
		operands = append([]ast.Expr{target}, operands...)
	}
	if shape, compares := comparisonClaims[call.FunctionName()]; compares && len(r.loops) > 0 && !r.comparing {
		r.comparing = shape.sign != 0 || slices.ContainsFunc(operands, isNumberLiteral)
		defer func() { r.comparing = false }()
	}
	for _, operand := range operands {
		if call.FunctionName() == overloads.Size {
			r.note(r.follow(operand).at(r.anyItem, r.anyItem))
		} else {
			r.read(operand)
		}
	}
}

func isNumberLiteral(e ast.Expr) bool {
	literal, ok := literalOf(e)
	return ok && literal.Kind() == '0'
}

func (r *itemReader) followLoop(loop ast.ComprehensionExpr) *named {
	list := r.follow(loop.IterRange())
	r.note(list.at(r.anyItem, r.anyItem))
	r.read(loop.AccuInit())
	r.loops = append(r.loops, loopVariable{loop.IterVar(), list.at(r.anyItem)}, loopVariable{name: loop.AccuVar()})
	defer func() { r.loops = r.loops[:len(r.loops)-2] }()
	if test, isFilter := filterTest(loop); isFilter && list != nil {
		r.read(test)
		return &named{Reference: list.Reference, filtered: true}
	}
	r.read(loop.LoopCondition())
	r.read(loop.LoopStep())
	r.read(loop.Result())
	return nil
}

// filterTest knows filter() by the step that it becomes: test ? result + [item] : result.
func filterTest(loop ast.ComprehensionExpr) (test ast.Expr, isFilter bool) {
	step := loop.LoopStep().AsCall()
	if step.FunctionName() != operators.Conditional {
		return nil, false
	}
	kept := step.Args()[1].AsCall()
	if kept.FunctionName() != operators.Add {
		return nil, false
	}
	added := kept.Args()[1].AsList().Elements()
	return step.Args()[0], len(added) == 1 && added[0].AsIdent() == loop.IterVar()
}
