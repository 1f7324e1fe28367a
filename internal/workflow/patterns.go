package workflow

import (
	"regexp"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/pattern"
	"github.com/wophost/wophost/internal/userschema"
	"github.com/wophost/wophost/internal/workflow/document"
)

// A few characters of a pattern, in a schema or not, can compile to a megabyte,
// so all those of a definition share one budget.

// weigh counts what was compiled, and reports whether to compile more.
func (c *compiler) weigh(at document.Place, weight int) bool {
	wasWithin := c.patternWeight <= maxPatternWeight
	if c.patternWeight += weight; wasWithin && c.patternWeight > maxPatternWeight {
		c.report.Add(at, "the workflow's regular expressions and schemas are too large together: at most 1,000,000 steps once their repeats and classes are written out")
	}
	return c.patternWeight <= maxPatternWeight || c.report.Stored
}

// pattern returns nil for a mistake.
func (c *compiler) pattern(at document.Place, source string) *regexp.Regexp {
	if !c.admit(use{at: at}, 1, len(source)) || !c.weigh(at, 0) {
		return nil
	}
	compiled, weight, err := pattern.Compile(source)
	if err != nil {
		c.report.Unsafe(at, "%v", err)
	}
	c.weigh(at, weight)
	return compiled
}

// schema returns nil for a mistake.
func (c *compiler) schema(at document.Place, source jsontext.Value) *userschema.Schema {
	if !c.weigh(at, 0) {
		return nil
	}
	compiled, err := userschema.Compile(source)
	if err != nil {
		c.report.Unsafe(at, "%v", err)
		c.weigh(at, userschema.MaxPatternWeight)
		return nil
	}
	c.weigh(at, compiled.Weight)
	return compiled
}
