package workflow

import (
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
	// ports is what inputs holds, in order. It is nil outside a node's config.
	ports     []string
	reference expr.Reference
}

func (c *compiler) use(site use, references ...expr.Reference) {
	for _, site.reference = range references {
		c.uses = append(c.uses, site)
	}
}

// admit counts expressions before the work of compiling them.
func (c *compiler) admit(site use, count, bytes int) bool {
	within := func() bool { return c.expressions <= maxExpressions && c.expressionBytes <= maxExpressionBytes }
	if !within() {
		return false
	}
	c.expressions, c.expressionBytes = c.expressions+count, c.expressionBytes+bytes
	if !within() {
		c.report.Add(site.at, "a workflow may have at most %d expressions, of 256 KiB together", maxExpressions)
	}
	return within()
}

// program compiles CEL, which may be written inside ${...} out of habit.
func (c *compiler) program(site use, source string) *expr.Program {
	if strings.HasPrefix(strings.TrimSpace(source), "${") {
		text := c.text(site, strings.TrimSpace(source), false)
		if text != nil && len(text.Parts) == 1 {
			return text.Parts[0].Program
		} else if text != nil {
			c.report.Add(site.at, "this is one expression; leave out the ${ and }")
		}
		return nil
	}
	if !c.admit(site, 1, len(source)) {
		return nil
	}
	program, err := expr.Compile(source)
	if err != nil {
		c.report.Add(site.at, "%v", err)
		return nil
	}
	c.use(site, program.References()...)
	return program
}

func (c *compiler) text(site use, source string, allowSecrets bool) *expr.Text {
	count, bytes := expr.Measure(source)
	if !c.admit(site, count, bytes) {
		return nil
	}
	text, err := expr.CompileText(source)
	if err != nil {
		c.report.Add(site.at, "%v", err)
		return nil
	}
	for _, part := range text.Parts {
		if part.Program != nil {
			c.use(site, part.Program.References()...)
		} else if part.Secret != "" && !allowSecrets {
			c.report.Add(site.at, misplacedSecret)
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
		inner.at = site.at.At(path...)
		if text := c.text(inner, source, false); text != nil {
			return text, nil
		}
		sound = false
		return &expr.Text{}, nil
	})
	if err != nil {
		c.report.Add(site.at, "%v", err)
	}
	if !sound {
		return nil
	}
	return template
}
