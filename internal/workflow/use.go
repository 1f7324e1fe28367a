package workflow

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/workflow/document"
)

// use is a place where a definition names a variable, a node or a port. Names
// are judged last, since any node may create a variable.
type use struct {
	at document.Place
	// node is the one that reads, or on an edge the source.
	node   *Node
	onEdge bool
	edge   *Edge
	// ports is what inputs holds, in order. It is nil outside a node's config.
	ports []string
	// given are bare names that are no variables here.
	given     []string
	reference expr.Reference
	// into is the port or config value that is computed. It is zero for an edge's condition.
	into datum
	// whole is set when into becomes the very value that is read.
	whole bool
	// computes is set when the value is an operand of an expression.
	computes bool
	// program is that expression.
	program *expr.Program
	// namesOnly is set when nothing is read.
	namesOnly bool
	// resumes is set where ${resumeUrl} is a secret, and no variable.
	resumes bool
}

// reader is the node that gets the value, or whose edge's condition does.
func (u use) reader() *Node { return cmp.Or(u.into.node, u.node) }

// expression is a compiled program and where it stands.
type expression struct {
	site    use
	program *expr.Program
	// terms caches termsOf.
	terms []expr.Term
}

// hole is a string of a template that is computed.
type hole struct {
	path []string
	text *expr.Text
	// source is set when the string is exactly one plain path.
	source *expr.Reference
}

func (c *compiler) use(site use, references ...expr.Reference) {
	for _, site.reference = range references {
		if site.reference.Root != expr.Variables || !slices.Contains(site.given, site.reference.Path[0]) {
			c.uses = append(c.uses, site)
		}
	}
}

func (c *compiler) useWhole(site use, reference expr.Reference) {
	site.whole = true
	c.use(site, reference)
	c.holes[site.into.owner] = append(c.holes[site.into.owner], hole{path: site.into.path, source: &reference})
}

// noteHole records the text that was compiled last.
func (c *compiler) noteHole(site use, text *expr.Text) {
	if _, isConstant := text.Constant(); isConstant {
		return
	}
	h := hole{path: site.into.path, text: text}
	if program := text.Parts[0].Program; len(text.Parts) == 1 && program != nil && program.IsPath() {
		h.source = &program.References()[0]
		c.uses[len(c.uses)-1].whole = true
	}
	c.holes[site.into.owner] = append(c.holes[site.into.owner], h)
}

// admit counts expressions before the work of compiling them, and reports whether to do it.
func (c *compiler) admit(site use, count, bytes int) bool {
	c.Pace()
	within := func() bool { return c.expressionCount <= maxExpressions && c.expressionBytes <= maxExpressionBytes }
	wasWithin := within()
	c.expressionCount, c.expressionBytes = c.expressionCount+count, c.expressionBytes+bytes
	if wasWithin && !within() {
		c.report.Add(site.at, "a workflow may have at most %d expressions, of 256 KiB together", maxExpressions)
	}
	return within() || c.report.Stored
}

func (c *compiler) noteProgram(site use, program *expr.Program) {
	if site.computes = !program.IsPath(); site.computes {
		site.program = program
	}
	c.use(site, program.References()...)
	c.expressions = append(c.expressions, expression{site: site, program: program})
}

// program compiles CEL, which may be written inside ${...} out of habit.
func (c *compiler) program(site use, source string) *expr.Program {
	if strings.HasPrefix(strings.TrimSpace(source), "${") {
		text := c.text(site, strings.TrimSpace(source), false)
		if text != nil && len(text.Parts) == 1 {
			return text.Parts[0].Program
		} else if text != nil {
			c.report.Unsafe(site.at, "this is one expression; leave out the ${ and }")
		}
		return nil
	}
	if !c.admit(site, 1, len(source)) {
		return nil
	}
	program, err := expr.Compile(source)
	if err != nil {
		c.report.Unsafe(site.at, "%v", err)
		return nil
	}
	c.noteProgram(site, program)
	return program
}

func (c *compiler) text(site use, source string, allowSecrets bool) *expr.Text {
	count, bytes := expr.Measure(source)
	if !c.admit(site, count, bytes) {
		return nil
	}
	text, err := expr.CompileText(source)
	if err != nil {
		c.report.Unsafe(site.at, "%v", err)
		return nil
	}
	for i, part := range text.Parts {
		if site.resumes && part.Program != nil && isResumeURL(part.Program) {
			text.Parts[i] = expr.Part{Secret: ResumeURL}
		} else if part.Program != nil {
			c.noteProgram(site, part.Program)
		} else if part.Secret != "" && !allowSecrets {
			c.report.Unsafe(site.at, misplacedSecret)
			return nil
		}
	}
	return text
}

const misplacedSecret = "a secret can be used only in the config of a fetch node, written exactly as ${secrets.NAME}"

func (c *compiler) template(site use, value jsontext.Value) *expr.Template {
	sound := true
	template, err := expr.CompileTemplate(value, func(source string, path []string) (*expr.Text, error) {
		inner := site
		inner.at, inner.into = site.at.At(path...), site.into.at(path...)
		if text := c.text(inner, source, false); text != nil {
			c.noteHole(inner, text)
			return text, nil
		}
		sound = false
		return &expr.Text{}, nil
	})
	if err != nil {
		c.report.Unsafe(site.at, "%v", err)
	}
	if !sound {
		return nil
	}
	return template
}

func isResumeURL(program *expr.Program) bool {
	if !program.IsPath() {
		return false
	}
	read := program.References()[0]
	return read.Root == expr.Variables && slices.Equal(read.Path, []string{resumeURLName})
}
