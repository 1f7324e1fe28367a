package workflow

import (
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/wophost/wophost/internal/clip"
	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/workflow/document"
)

const (
	maxComputedTags = 20
	maxTitleRunes   = 200
	// These two are the protocol's.
	maxRunTags  = 100
	maxTagRunes = 256
)

// labels are what a definition computes for each run as it starts, so that people can find it.
type labels struct {
	title *expr.Text
	tags  []*expr.Text
}

func (c *compiler) buildLabels() {
	root := c.def.Item
	if c.def.Title != "" {
		c.wf.labels.title = c.label(root.At("title"), c.def.Title)
	}
	if len(c.def.Tags) > maxComputedTags {
		c.report.Add(root.At("tags"), "a workflow may give its runs at most %d tags", maxComputedTags)
		return
	}
	for i, tag := range c.def.Tags {
		if text := c.label(root.At("tags", strconv.Itoa(i)), tag); text != nil {
			c.wf.labels.tags = append(c.wf.labels.tags, text)
		}
	}
}

// label compiles text that is worked out before any node runs, and so is no part of the flow of data.
func (c *compiler) label(at document.Place, source string) *expr.Text {
	uses, expressions := len(c.uses), len(c.expressions)
	text := c.text(use{at: at}, source, false)
	for _, u := range c.uses[uses:] {
		switch path := u.reference.Path; u.reference.Root {
		case expr.RunFacts:
			nameChecker{compiler: c}.check(u)
		case expr.Variables:
			if _, isConstant := c.wf.constants[path[0]]; isConstant {
				continue
			}
			if declared := c.wf.variables[path[0]]; declared == nil {
				var names []string
				for _, v := range c.wf.Variables {
					names = append(names, v.Name)
				}
				c.report.Unknown(at, "variable", path[0], names)
			} else if declared.Sensitive {
				c.report.Add(at, "%s is sensitive, and a run's title and tags are shown to everyone who can list runs", document.Quote(path[0]))
			}
		default:
			c.report.Add(at, "a run's title and tags are worked out as it starts, so they can read only variables, constants and run")
		}
	}
	c.uses, c.expressions = c.uses[:uses], c.expressions[:expressions]
	return text
}

// HasLabels reports whether the definition computes a title or tags.
func (wf *Workflow) HasLabels() bool { return wf.labels.title != nil || wf.labels.tags != nil }

// Labels returns a run's title, and the tags that it was given with the computed ones after them.
// A label never stops a run: one that cannot be worked out, as when an optional input is absent, is left out.
func (wf *Workflow) Labels(variables expr.Values, run expr.Run, given []string) (title string, tags []string) {
	shown := func(text *expr.Text, most int) string {
		value, err := text.Eval(startScope{variables, run}, nil)
		if err != nil {
			return ""
		}
		blank := func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }
		return clip.Runes(strings.Join(strings.FieldsFunc(expr.Plain(value.Logged()).Text(), blank), " "), most)
	}
	if wf.labels.title != nil {
		title = shown(wf.labels.title, maxTitleRunes)
	}
	tags = slices.Clip(given)
	for _, text := range wf.labels.tags {
		if tag := shown(text, maxTagRunes); tag != "" && len(tags) < maxRunTags && !slices.Contains(tags, tag) {
			tags = append(tags, tag)
		}
	}
	return title, tags
}

// startScope is a run in which no node has run.
type startScope struct {
	variables expr.Values
	run       expr.Run
}

func (s startScope) Variable(name string) (expr.Value, bool) {
	value, ok := s.variables[name]
	return value, ok
}

func (startScope) Outputs(string) (expr.Values, bool) { return nil, false }
func (s startScope) Run() expr.Run                    { return s.run }
