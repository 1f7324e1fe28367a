package expr

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/clip"
	"github.com/wophost/wophost/internal/suggest"
)

// This file judges expressions for their authors, before any run. Nothing here
// changes what an expression computes, so its rules may grow stricter.

// IsPath reports whether the expression only names a value, which is then its one reference.
func (p *Program) IsPath() bool { return p.compiled == nil }

// Words lists the members that the expression names, and its strings in quotes.
func (p *Program) Words() (words []string) {
	ast.PreOrderVisit(p.parse(), ast.NewExprVisitor(func(e ast.Expr) {
		if _, step, isStep := pathStep(e); isStep {
			words = append(words, step)
		} else if text, isText := e.AsLiteral().(types.String); isText {
			words = append(words, `"`+string(text)+`"`)
		}
	}))
	return words
}

// Type is what is known of a value when a workflow loads. The zero Type knows
// nothing, and a value of any Type may also be null or missing.
type Type struct {
	// Kind is that of the JSON value, with 't' for either boolean.
	Kind jsontext.Kind
	// Values lists all that it can be, if they are known.
	Values []jsontext.Value
	// Members describes some of an object's members or, if Closed, all of them.
	Members map[string]Type
	Closed  bool
	// LowerCase marks an object whose names have no capitals.
	LowerCase bool
}

// The types that say no more than a kind.
var (
	StringType = Type{Kind: '"'}
	NumberType = Type{Kind: '0'}
	BoolType   = Type{Kind: 't'}
	ArrayType  = Type{Kind: '['}
	ObjectType = Type{Kind: '{'}
)

// OneOf is the type of a string that is one of these.
func OneOf(words ...string) Type {
	t := StringType
	for _, word := range words {
		t.Values = append(t.Values, String(word).Real)
	}
	return t
}

// ObjectOf is the type of an object that has no other members.
func ObjectOf(members map[string]Type) Type { return Type{Kind: '{', Members: members, Closed: true} }

// KindOf is the type of the values of v's kind.
func KindOf(v jsontext.Value) Type {
	switch kind := v.Kind(); kind {
	case 'n':
		return Type{}
	case 'f':
		return BoolType
	default:
		return Type{Kind: kind}
	}
}

// Exactly is the type of v alone.
func Exactly(v jsontext.Value) Type {
	t := KindOf(v)
	if t.Kind != 0 {
		t.Values = []jsontext.Value{v}
	}
	return t
}

func (t Type) String() string { return Describe(jsontext.Value{byte(t.Kind)}) }

// At follows a path, and fails if no value of the type has it.
func (t Type) At(path ...string) (Type, error) {
	for _, step := range path {
		member, known := t.Members[step]
		_, notIndex := strconv.Atoi(step)
		switch quoted := strconv.Quote(clip.Bytes(step, 80)); {
		case known:
		case t.LowerCase && step != strings.ToLower(step):
			return Type{}, fmt.Errorf("these names are in lower case; write %s", strings.ToLower(quoted))
		case t.Closed:
			names := slices.Sorted(maps.Keys(t.Members))
			if meant := suggest.Nearest(step, names); meant != "" {
				return Type{}, fmt.Errorf("there is no member %s; did you mean %q?", quoted, meant)
			}
			return Type{}, fmt.Errorf("there is no member %s among [%s]", quoted, clip.Bytes(strings.Join(names, ", "), 400))
		case t.Kind != 0 && t.Kind != '{' && (t.Kind != '[' || notIndex != nil):
			hint := ""
			if step == "length" || step == "size" {
				hint = "; write size(...)"
			}
			return Type{}, fmt.Errorf("%s has no member %s%s", t, quoted, hint)
		}
		t = member
	}
	return t, nil
}

// CanEqual fails if no value of one type equals a value of the other.
func (t Type) CanEqual(other Type) error {
	if t.Kind != 0 && other.Kind != 0 && t.Kind != other.Kind {
		return fmt.Errorf("%s never equals %s%s", t, other, quotingHint(t, other))
	}
	if len(t.Values) == 1 {
		t, other = other, t
	}
	if len(t.Values) == 0 || len(other.Values) != 1 || slices.ContainsFunc(t.Values, func(v jsontext.Value) bool { return Equal(v, other.Values[0]) }) {
		return nil
	}
	var listed []string
	for _, v := range t.Values {
		listed = append(listed, string(v))
	}
	return fmt.Errorf("%s is none of the possible values: %s", clip.Bytes(string(other.Values[0]), 80), clip.Bytes(strings.Join(listed, ", "), 400))
}

func quotingHint(a, b Type) string {
	if a.Kind == '"' && (b.Kind == '0' || b.Kind == 't') || b.Kind == '"' && (a.Kind == '0' || a.Kind == 't') {
		return "; add or remove the quotes, or convert one side"
	}
	return ""
}

// Check finds a comparison that can never match, and gives the type of the result.
func (p *Program) Check(typeOf func(Reference) Type) (Type, error) {
	if p.IsPath() {
		return typeOf(p.references[0]), nil
	}
	c := checker{typeOf: typeOf}
	result := c.infer(p.parse())
	if c.err != nil {
		return Type{}, fmt.Errorf("in %s, %w", p, c.err)
	}
	return result, nil
}

// parse gives the tree as it was written, which compiling does not keep.
func (p *Program) parse() ast.Expr {
	env, _ := language() // Neither can fail for a program that compiled.
	parsed, _ := env.Parse(p.source)
	return parsed.NativeRep().Expr()
}

type checker struct {
	typeOf func(Reference) Type
	// bound holds the variables of enclosing comprehensions.
	bound []string
	err   error
}

func (c *checker) fail(err error) {
	if c.err == nil {
		c.err = err
	}
}

// pathOf reads e as a written-out path to a value, with no test or default.
func pathOf(e ast.Expr, bound []string) (Reference, bool) {
	if !isPlainPath(e) {
		return Reference{}, false
	}
	r := rewriter{factory: ast.NewExprFactory(), bound: bound}
	reference, ok := r.reference(r.factory.CopyExpr(e))
	return reference, ok && (len(reference.Path) > 0 || reference.Root != Variables && reference.Root != Nodes)
}

func literalOf(e ast.Expr) (jsontext.Value, bool) {
	switch v := e.AsLiteral().(type) {
	case types.String:
		return String(string(v)).Real, true
	case types.Bool, types.Int, types.Uint, types.Double:
		return fmt.Append(nil, v.Value()), true
	default:
		return nil, false
	}
}

func (c *checker) infer(e ast.Expr) Type {
	if reference, ok := pathOf(e, c.bound); ok {
		return c.typeOf(reference)
	} else if literal, ok := literalOf(e); ok {
		return Exactly(literal)
	}
	switch e.Kind() {
	case ast.SelectKind:
		if c.infer(e.AsSelect().Operand()); e.AsSelect().IsTestOnly() {
			return BoolType
		}
	case ast.ListKind:
		c.inferAll(e.AsList().Elements())
		return ArrayType
	case ast.MapKind:
		for _, entry := range e.AsMap().Entries() {
			c.infer(entry.AsMapEntry().Value())
		}
		return ObjectType
	case ast.ComprehensionKind:
		loop := e.AsComprehension()
		c.infer(loop.IterRange())
		c.bound = append(c.bound, loop.IterVar(), loop.AccuVar())
		c.infer(loop.LoopStep())
		c.bound = c.bound[:len(c.bound)-2]
	case ast.CallKind:
		return c.inferCall(e.AsCall())
	}
	return Type{}
}

func (c *checker) inferAll(list []ast.Expr) []Type {
	all := make([]Type, len(list))
	for i, e := range list {
		all[i] = c.infer(e)
	}
	return all
}

func (c *checker) inferCall(call ast.CallExpr) Type {
	operands := call.Args()
	if call.FunctionName() == operators.In && operands[1].Kind() == ast.ListKind {
		item := c.infer(operands[0])
		for _, candidate := range c.inferAll(operands[1].AsList().Elements()) {
			c.compare(item, candidate)
		}
		return BoolType
	}
	if call.IsMemberFunction() {
		operands = append([]ast.Expr{call.Target()}, operands...)
	}
	given := c.inferAll(operands)
	switch call.FunctionName() {
	case operators.Equals, operators.NotEquals:
		// In type(x) == list, the name on the right is no variable.
		if operands[0].AsCall().FunctionName() != "type" && operands[1].AsCall().FunctionName() != "type" {
			c.compare(given[0], given[1])
		}
		return BoolType
	case operators.Less, operators.LessEquals, operators.Greater, operators.GreaterEquals:
		if a, b := given[0], given[1]; a.Kind != 0 && b.Kind != 0 && a.Kind != b.Kind {
			c.fail(fmt.Errorf("%s cannot be compared with %s%s", a, b, quotingHint(a, b)))
		}
		return BoolType
	case operators.In:
		if kind := given[1].Kind; kind != 0 && kind != '[' && kind != '{' {
			c.fail(errors.New("in looks into a list or an object, not " + given[1].String() + "; for text, write a.contains(b)"))
		}
		return BoolType
	case operators.LogicalAnd, operators.LogicalOr, operators.LogicalNot, "contains", "startsWith", "endsWith", "matches":
		return BoolType
	case "size", "int", "double", "sum", operators.Multiply, operators.Divide, operators.Modulo:
		return NumberType
	case "string", "format", "lowerAscii", "upperAscii", "trim", "join":
		return StringType
	case operators.Add, operators.Subtract:
		if given[0].Kind == given[1].Kind {
			return Type{Kind: given[0].Kind}
		}
	case operators.Conditional:
		if given[1].Kind == given[2].Kind {
			return Type{Kind: given[1].Kind}
		}
	}
	return Type{}
}

func (c *checker) compare(a, b Type) {
	if len(a.Values) == 1 && len(b.Values) == 1 && a.Kind == b.Kind {
		return // 1 == 2 switches a branch off on purpose.
	}
	c.fail(a.CanEqual(b))
}
