package expr

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"github.com/go-json-experiment/json/jsontext"
)

// Claim is what a condition asserts, in a form that can show two conditions to
// exclude each other, as amount > 500 and amount <= 500 do. It is either a test
// of one subject against a literal, or the conjunction of its parts, and may be
// negated. The zero Claim is true.
type Claim struct {
	negated bool
	parts   []Claim

	// subject spells an expression the same way wherever it is written.
	subject string
	literal string
	// sign is -1, 0 or 1 as the subject is claimed to be below, at or above the literal.
	sign int
}

// Not is the opposite claim.
func (c Claim) Not() Claim {
	c.negated = !c.negated
	return c
}

// All claims each of the parts.
func All(parts ...Claim) Claim { return Claim{parts: parts} }

// Any claims at least one of the parts.
func Any(parts ...Claim) Claim {
	opposites := make([]Claim, len(parts))
	for i, part := range parts {
		opposites[i] = part.Not()
	}
	return All(opposites...).Not()
}

// ClaimEqual claims that what the reference names equals the literal.
func ClaimEqual(reference Reference, literal jsontext.Value) Claim {
	return compared(spellReference(reference), literal, 0)
}

// ClaimNamed is a claim of which nothing is known but its name.
func ClaimNamed(name string) Claim { return Claim{subject: name, literal: "true"} }

func compared(subject string, literal jsontext.Value, sign int) Claim {
	if literal.Kind() == 'f' && sign == 0 {
		return ClaimNamed(subject).Not()
	}
	return Claim{subject: subject, literal: string(literal), sign: sign}
}

// OffBounds claims that no subject equals a literal which the claim has it above or below.
func (c Claim) OffBounds() Claim {
	if c.sign != 0 {
		return Claim{subject: c.subject, literal: c.literal, negated: true}
	}
	parts := make([]Claim, len(c.parts))
	for i, part := range c.parts {
		parts[i] = part.OffBounds()
	}
	return All(parts...)
}

// Claim is what the program asserts when it is used as a condition.
func (p *Program) Claim() Claim { return claimOf(p.parse()) }

var comparisonClaims = map[string]Claim{
	operators.Equals: {}, operators.NotEquals: {negated: true},
	operators.Less: {sign: -1}, operators.GreaterEquals: {sign: -1, negated: true},
	operators.Greater: {sign: 1}, operators.LessEquals: {sign: 1, negated: true},
}

func claimOf(e ast.Expr) Claim {
	name, args := e.AsCall().FunctionName(), e.AsCall().Args()
	if shape, ok := comparisonClaims[name]; ok {
		claim := claimComparison(args[0], args[1], shape.sign)
		claim.negated = claim.negated != shape.negated
		return claim
	}
	switch {
	case name == operators.LogicalNot:
		return claimOf(args[0]).Not()
	case name == operators.LogicalAnd:
		return All(claimOf(args[0]), claimOf(args[1]))
	case name == operators.LogicalOr:
		return Any(claimOf(args[0]), claimOf(args[1]))
	case name == operators.In && args[1].Kind() == ast.ListKind:
		var choices []Claim
		for _, element := range args[1].AsList().Elements() {
			choices = append(choices, claimComparison(args[0], element, 0))
		}
		return Any(choices...)
	default:
		return ClaimNamed(spell(e))
	}
}

func claimComparison(a, b ast.Expr, sign int) Claim {
	if literal, ok := literalOf(b); ok {
		return compared(spell(a), literal, sign)
	} else if literal, ok := literalOf(a); ok {
		return compared(spell(b), literal, -sign)
	}
	left, right := spell(a), spell(b)
	if left > right {
		left, right, sign = right, left, -sign
	}
	return Claim{subject: left + " - " + right, literal: "0", sign: sign}
}

func spellReference(r Reference) string { return fmt.Sprintf("%s%q", r.Root, r.Path) }

func spell(e ast.Expr) string {
	if reference, ok := pathOf(e, nil); ok {
		return spellReference(reference)
	}
	var name string
	var parts []ast.Expr
	switch e.Kind() {
	case ast.LiteralKind:
		return fmt.Sprintf("%#v", e.AsLiteral())
	case ast.IdentKind:
		return e.AsIdent()
	case ast.SelectKind:
		name, parts = fmt.Sprint(e.AsSelect().FieldName(), e.AsSelect().IsTestOnly()), []ast.Expr{e.AsSelect().Operand()}
	case ast.CallKind:
		name, parts = e.AsCall().FunctionName(), append([]ast.Expr{e.AsCall().Target()}, e.AsCall().Args()...)
	case ast.ListKind:
		name, parts = "list", e.AsList().Elements()
	case ast.MapKind:
		for _, entry := range e.AsMap().Entries() {
			parts = append(parts, entry.AsMapEntry().Key(), entry.AsMapEntry().Value())
		}
	case ast.ComprehensionKind:
		loop := e.AsComprehension()
		name, parts = loop.IterVar(), []ast.Expr{loop.IterRange(), loop.AccuInit(), loop.LoopStep(), loop.Result()}
	}
	spelt := make([]string, len(parts))
	for i, part := range parts {
		spelt[i] = spell(part)
	}
	return name + "(" + strings.Join(spelt, ",") + ")"
}

// maxClaimSteps bounds one search for a case in which a claim holds.
const maxClaimSteps = 20_000

// Impossible reports whether the claim is false for all values, and the work
// that it took to see. A claim that is too intricate to search counts as possible.
func (c Claim) Impossible() (impossible bool, steps int) {
	// Only a subject's place among its literals matters: below the first, at it, between it and the next...
	literals := map[string][]string{}
	size := c.collect(literals)
	subjects := slices.Collect(maps.Keys(literals))
	cases := 1
	for _, subject := range subjects {
		slices.SortFunc(literals[subject], compareLiterals)
		literals[subject] = slices.CompactFunc(literals[subject], func(a, b string) bool { return compareLiterals(a, b) == 0 })
		if cases *= 2*len(literals[subject]) + 1; cases*size > maxClaimSteps {
			return false, size
		}
	}
	places := make(map[string]int, len(subjects))
	for i := range cases {
		rest := i
		for _, subject := range subjects {
			count := 2*len(literals[subject]) + 1
			places[subject], rest = rest%count, rest/count
		}
		if c.holds(literals, places) {
			return false, (i + 1) * size
		}
	}
	return true, cases * size
}

// OptionalVariables lists those that the program can do without, as in has(vars.a) and vars.?a.
func (p *Program) OptionalVariables() (names []string) {
	if !strings.Contains(p.source, string(Variables)) {
		return nil
	}
	ast.PreOrderVisit(p.parse(), ast.NewExprVisitor(func(e ast.Expr) {
		function := e.AsCall().FunctionName()
		if parent, name, ok := pathStep(e); ok && parent.AsIdent() == string(Variables) &&
			(e.AsSelect().IsTestOnly() || function == operators.OptSelect || function == operators.OptIndex) {
			names = append(names, name)
		}
	}))
	return names
}

func (c Claim) collect(literals map[string][]string) (size int) {
	if c.subject != "" {
		literals[c.subject] = append(literals[c.subject], c.literal)
	}
	for _, part := range c.parts {
		size += part.collect(literals)
	}
	return size + 1
}

func (c Claim) holds(literals map[string][]string, places map[string]int) bool {
	if c.subject == "" {
		return !slices.ContainsFunc(c.parts, func(part Claim) bool { return !part.holds(literals, places) }) != c.negated
	}
	index, _ := slices.BinarySearchFunc(literals[c.subject], c.literal, compareLiterals)
	return (cmp.Compare(places[c.subject], 2*index+1) == c.sign) != c.negated
}

// compareLiterals puts numbers in their order, after everything else.
func compareLiterals(a, b string) int {
	x, _ := strconv.ParseFloat(a, 64)
	y, _ := strconv.ParseFloat(b, 64)
	switch aIsNumber, bIsNumber := jsontext.Value(a).Kind() == '0', jsontext.Value(b).Kind() == '0'; {
	case aIsNumber && bIsNumber:
		return cmp.Compare(x, y)
	case aIsNumber:
		return 1
	case bIsNumber:
		return -1
	default:
		return strings.Compare(a, b)
	}
}
