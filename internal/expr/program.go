package expr

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"

	"github.com/wophost/wophost/internal/clip"
)

// Program is a compiled CEL expression. It is safe for concurrent use.
type Program struct {
	source     string
	references []Reference
	reached    parts
	// compiled is nil when the expression only names a value. That value is then
	// cut straight out of its JSON, which keeps every digit and partial masking.
	compiled cel.Program
	hasLoop  bool
}

// Compile parses and type-checks an expression. Whether the names in it exist
// is for the caller to judge, from References.
func Compile(source string) (*Program, error) {
	p := &Program{source: strings.TrimSpace(source)}
	if err := p.compile(); err != nil {
		return nil, fmt.Errorf("the expression %s is not valid: %w", p, err)
	}
	return p, nil
}

func (p *Program) compile() error {
	if p.source == "" {
		return errors.New("it is empty")
	}
	env, err := language()
	if err != nil {
		return err
	}
	parsed, issues := env.Parse(p.source)
	if issues.Err() != nil {
		return firstIssue(issues)
	}
	tree := parsed.NativeRep()
	onlyNames := isPlainPath(tree.Expr())
	r := rewriter{env: env, factory: ast.NewExprFactory(), lastID: ast.MaxID(tree)}
	if r.visit(tree.Expr()); r.err != nil {
		return r.err
	}
	p.references = r.references
	for _, reference := range p.references {
		if len(reference.Path) == 0 && (reference.Root == Variables || reference.Root == Nodes) {
			return fmt.Errorf(`%[1]s must be followed by a name, as in %[1]s.name or %[1]s["some-name"]`, reference.Root)
		}
	}
	if onlyNames {
		return nil
	}
	r.applyDialect(tree, p.source)
	checked, issues := env.Check(parsed)
	if issues.Err() != nil {
		return firstIssue(issues)
	}
	p.hasLoop, p.reached = hasLoop(checked.NativeRep()), partsOf(p.references)
	p.compiled, err = env.Program(checked,
		cel.CustomDecoratorV2(replaceCalls(env)), cel.CostTracking(meter{}), cel.CostLimit(costLimit))
	return err
}

var (
	undeclaredName = regexp.MustCompile(`^undeclared reference to '([^']*)'.*`)
	expectedTokens = regexp.MustCompile(` expecting (\{.*\}|<EOF>)$`)
)

func firstIssue(issues *cel.Issues) error {
	message := strings.TrimPrefix(issues.Errors()[0].Message, "Syntax error: ")
	message = undeclaredName.ReplaceAllString(message, "there is no function $1")
	message = expectedTokens.ReplaceAllString(message, "")
	return errors.New(strings.NewReplacer(
		"mismatched input '<EOF>'", "it ends too early", "mismatched input", "unexpected", "extraneous input", "unexpected",
		"token recognition error at:", "unexpected", "'<EOF>'", "the end",
	).Replace(message))
}

// References lists what the expression reads.
func (p *Program) References() []Reference { return slices.Clone(p.references) }

// Source is the expression as it was written.
func (p *Program) Source() string { return p.source }

// String quotes the source for a message.
func (p *Program) String() string { return "`" + clip.Bytes(p.source, 80) + "`" }

// Eval computes the expression. Locals are what it sees as inputs or outputs.
// An error quotes no sensitive value.
func (p *Program) Eval(scope Scope, locals Values) (Value, error) {
	return (&evaluation{scope: scope, locals: locals}).run(p)
}

// Holds evaluates a condition, which must give true or false.
func (p *Program) Holds(scope Scope, locals Values) (bool, error) {
	v, err := p.Eval(scope, locals)
	if err != nil {
		return false, err
	}
	if kind := v.Real.Kind(); kind != 't' && kind != 'f' {
		return false, fmt.Errorf("the condition %s must give true or false, not %s", p, Describe(v.Real))
	}
	return v.Real.Kind() == 't', nil
}
