package document

import (
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// YAML accepts many slips of typing, and reads them as something other than was
// meant. These checks refuse the ones that can be told from the text.

// typingChecker walks the tree as it was written, without following aliases.
type typingChecker struct {
	report *Report
	// lines is the source, split where YAML splits it.
	lines []string
	// anchors holds the scalars that have one, until an alias uses it.
	anchors map[*yaml.Node]bool
}

var lineBreak = regexp.MustCompile("\r\n|[\r\n\u0085\u2028\u2029]")

func checkTyping(source []byte, root *yaml.Node, r *Report) {
	c := typingChecker{report: r, lines: lineBreak.Split(string(source), -1), anchors: map[*yaml.Node]bool{}}
	c.visit(root)
	for node := range c.anchors {
		c.refuse(node, "YAML takes &"+shorten(node.Anchor)+" for an anchor and drops it; put quotes around the value, or remove the anchor, which nothing uses")
	}
}

func (c *typingChecker) refuse(node *yaml.Node, message string) {
	c.report.addAt(position{node.Line, node.Column}, message)
}

func (c *typingChecker) warn(node *yaml.Node, message string) {
	c.report.Warn((&Item{line: node.Line, column: node.Column}).At(), "%s", message)
}

func (c *typingChecker) line(number int) string {
	if number < 1 || number > len(c.lines) {
		return ""
	}
	return c.lines[number-1]
}

func isPlain(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.Style == 0 }
func isBlank(node *yaml.Node) bool { return isPlain(node) && node.Value == "" }

func (c *typingChecker) visit(node *yaml.Node) {
	switch flow := node.Style&yaml.FlowStyle != 0; {
	case node.Kind == yaml.AliasNode:
		delete(c.anchors, node.Alias)
	case node.Kind == yaml.ScalarNode:
		c.checkScalar(node)
	case node.Kind == yaml.MappingNode && flow:
		for pair := range slices.Chunk(node.Content, 2) {
			if isBlank(pair[1]) {
				c.refuse(pair[0], "YAML reads "+Quote(pair[0].Value)+" as a key with no value; inside { }, put quotes around a value that holds a comma, and a space after each colon")
			}
		}
	case flow:
		c.checkListedNumbers(node.Content)
	case node.Kind == yaml.MappingNode:
		for pair := range slices.Chunk(node.Content, 2) {
			c.checkBlockValue(pair[1], pair[1].Line > pair[0].Line)
		}
	default:
		for _, element := range node.Content {
			c.checkBlockValue(element, false)
		}
	}
	for _, child := range node.Content {
		c.visit(child)
	}
}

var (
	curlyQuoted   = regexp.MustCompile(`^[“”„‘’].*[“”‘’]$`)
	invisibleEdge = regexp.MustCompile(`^[\x{a0}\x{200b}\x{202f}\x{feff}]|[\x{a0}\x{200b}\x{202f}\x{feff}]$`)
	oneExpression = regexp.MustCompile(`^\$\{[^{}]*\}\n+$`)
)

func (c *typingChecker) checkScalar(node *yaml.Node) {
	if node.Anchor != "" {
		c.anchors[node] = true
	}
	switch {
	case node.Style&yaml.DoubleQuotedStyle != 0 && strings.ContainsAny(node.Value, "\a\b\f\v"):
		c.refuse(node, `between double quotes, \a, \b, \f and \v are control characters; use single quotes to keep the backslash`)
	case node.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 && oneExpression.MatchString(node.Value):
		c.warn(node, "a line break follows this ${...}, which makes its value text; write |- or >- to drop the break")
	case !isPlain(node):
	case curlyQuoted.MatchString(node.Value):
		c.refuse(node, "curly quotes would be part of the value; use straight ones")
	case invisibleEdge.MatchString(node.Value):
		c.refuse(node, Quote(node.Value)+" starts or ends with a no-break or invisible space, which would be part of it; retype it")
	}
}

var (
	commentAsValue = regexp.MustCompile(`(?:^\s*-|:)\s+(#\S.*)`)
	// A hash that runs straight into a number or a template is never the start of a comment.
	hashInValue    = regexp.MustCompile(`^#(\d|.*\$\{)`)
	jsonComma      = regexp.MustCompile(`^(-?[\d.]+|true|false|null|\$\{[^{}]*\}),$`)
	crampedMembers = regexp.MustCompile(`^(-[\pL"'$]|[\pL_][\w-]*:[^/])`)
)

// checkBlockValue judges a value outside { } and [ ]. OwnLine is set when it starts below its key.
func (c *typingChecker) checkBlockValue(node *yaml.Node, ownLine bool) {
	if !isPlain(node) {
		return
	}
	comment := node.LineComment
	if match := commentAsValue.FindStringSubmatch(c.line(node.Line)); isBlank(node) && match != nil {
		comment = match[1]
	}
	isText := scalarKind(node) == '"'
	cut := "YAML takes " + Quote(comment) + " for a comment and drops it; put quotes around the whole value, or a space after the # of a real comment"
	switch tight := len(comment) > 1 && !strings.ContainsAny(comment[1:2], " \t#"); {
	case tight && (isBlank(node) || isText && (strings.Contains(node.Value, " ") || hashInValue.MatchString(comment))):
		c.refuse(node, cut)
	case tight && isText:
		c.warn(node, cut)
	case isText && strings.HasPrefix(comment, "# ${"):
		c.refuse(node, "YAML takes "+Quote(comment)+" for a comment and drops it; put quotes around the whole value")
	case jsonComma.MatchString(node.Value):
		c.refuse(node, "the comma would be part of the value, and make it text; remove it")
	case ownLine && crampedMembers.MatchString(node.Value):
		c.refuse(node, "YAML reads "+Quote(node.Value)+" as one text; put a space after each - or :, or quotes around the text")
	case c.swallowsItem(node):
		c.refuse(node, "YAML joins the next line to this one, giving "+Quote(node.Value)+"; line the dashes of a list up, or put quotes around the text")
	}
}

// swallowsItem finds a list's item that was indented too far, and became the rest of the one before.
func (c *typingChecker) swallowsItem(node *yaml.Node) bool {
	if strings.Contains(c.line(node.Line), node.Value) {
		return false
	}
	next := strings.TrimSpace(c.line(node.Line + 1))
	return strings.HasPrefix(next, "- ") && strings.HasPrefix(strings.TrimSpace(c.line(node.Line)), "- ")
}

var digits = regexp.MustCompile(`^-?[\d.]+$`)

// checkListedNumbers finds [1,200.50, 300] and [1,000], where a comma is part of a number.
func (c *typingChecker) checkListedNumbers(elements []*yaml.Node) {
	var cramped *yaml.Node
	spaced := false
	for i := 1; i < len(elements); i++ {
		before, after := elements[i-1], elements[i]
		if !isPlain(before) || !isPlain(after) || !digits.MatchString(before.Value) || !digits.MatchString(after.Value) || before.Line != after.Line {
			continue
		}
		if after.Column > before.Column+len(before.Value)+len(",") {
			spaced = true
		} else if cramped = before; scalarKind(after) == '"' {
			spaced = true // It has a leading zero.
		}
		if spaced && cramped != nil {
			c.refuse(cramped, "inside [ ], a comma ends a number; write 1200.5 for 1,200.5, and a space after each comma between numbers")
			return
		}
	}
}
