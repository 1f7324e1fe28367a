package document

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v4"

	"github.com/wophost/wophost/internal/limits"
)

const (
	// maxExpandedBytes bounds a document once its aliases are written out.
	maxExpandedBytes = 2 << 20
	// The YAML scanner holds every token of a flow collection at once, at about
	// a kilobyte of allocation each.
	maxPunctuation = 100_000
)

func readYAML(source []byte, r *Report) *Item {
	if punctuation(source) > maxPunctuation {
		r.addAt(position{}, "a YAML document may have at most 100,000 commas, colons and brackets; write one this large as JSON")
		return nil
	}
	var root *yaml.Node
	for dec := yaml.NewDecoder(bytes.NewReader(source)); ; {
		var doc yaml.Node
		if err := dec.Decode(&doc); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			r.addAt(explainYAML(source, err))
			return nil
		}
		if len(doc.Content) == 0 || doc.Content[0].Kind == yaml.ScalarNode && doc.Content[0].Value == "" {
			continue
		}
		if root != nil {
			r.addAt(position{doc.Content[0].Line, doc.Content[0].Column}, "a second YAML document starts here; a file holds one workflow")
			return nil
		}
		root = doc.Content[0]
	}
	if root == nil {
		r.addAt(position{1, 1}, "the document is empty")
		return nil
	}
	c := yamlConverter{report: r}
	if it := c.convert(root, 1); !c.stopped {
		checkTyping(source, root, r)
		return it
	}
	return nil
}

func punctuation(source []byte) (count int) {
	for _, mark := range []byte(",:[{") {
		count += bytes.Count(source, []byte{mark})
	}
	return count
}

var noBreakSpace = []byte("\u00a0")

var unquotedTemplate = regexp.MustCompile(`[:,\[]\s*[^"'\s,\[{][^"',]*\$\{|[:,\[]\s*\$\{`)

func explainYAML(source []byte, err error) (position, string) {
	problem, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return position{}, "not valid YAML: " + err.Error()
	}
	at := position{problem.Mark.Line, problem.Mark.Column}
	if problem.Stage == yaml.ReaderStage {
		at = newLines(source).locate(problem.Mark.Index)
	}
	message := "not valid YAML: " + problem.Message
	if line := problem.ContextMark.Line; line > 0 && line != at.line {
		message += fmt.Sprintf(" (%s that starts on line %d)", problem.ContextMsg, line)
	}
	if all := bytes.Split(source, []byte("\n")); at.line > 0 && at.line <= len(all) {
		switch line := all[at.line-1]; {
		case bytes.HasPrefix(bytes.TrimLeft(line, " "), []byte("\t")):
			message += "; indent with spaces, not tabs"
		case bytes.HasPrefix(line, []byte("```")):
			message += "; remove the Markdown fence around the workflow"
		case bytes.Contains(source, noBreakSpace):
			first := newLines(source).locate(bytes.Index(source, noBreakSpace))
			message += fmt.Sprintf("; line %d has a no-break space, which YAML does not take for a space", first.line)
		case unquotedTemplate.Match(line):
			message += "; put quotes around a value that holds ${...}"
		}
	}
	return at, message
}

type yamlConverter struct {
	report  *Report
	size    int
	stopped bool
}

func (c *yamlConverter) stop(node *yaml.Node, message string) {
	if !c.stopped {
		c.stopped = true
		c.report.addAt(position{node.Line, node.Column}, message)
	}
}

// convert also ends an alias that contains itself, by way of the depth.
func (c *yamlConverter) convert(node *yaml.Node, depth int) *Item {
	it := &Item{kind: 'n', line: node.Line, column: node.Column}
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	if c.size += len(node.Value) + len(", "); c.size > maxExpandedBytes {
		c.stop(node, "the document is larger than 2 MiB once its aliases are written out")
	}
	if depth > limits.JSONDepth && node.Kind != yaml.ScalarNode {
		c.stop(node, errTooDeep.Error())
	}
	// Dropping an unknown tag would silently turn "! approved" into "approved".
	if node.Tag == "!" || node.Style&yaml.TaggedStyle != 0 && !slices.Contains(standardTags, node.ShortTag()) {
		c.stop(node, fmt.Sprintf("the YAML tag %s is not supported; put quotes around a value that starts with !", Quote(node.Tag)))
	}
	switch {
	case c.stopped:
	case node.Kind == yaml.SequenceNode:
		it.kind = '['
		for _, element := range node.Content {
			it.Append(c.convert(element, depth+1))
		}
	case node.Kind == yaml.MappingNode:
		it.kind = '{'
		c.convertMembers(it, node, depth)
	default:
		it.kind, it.spelling = scalarKind(node), node.Value
	}
	return it
}

func (c *yamlConverter) convertMembers(object *Item, node *yaml.Node, depth int) {
	taken := make(map[string]int, len(node.Content)/2)
	var merged []*Item
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := c.convert(pair[0], depth+1), c.convert(pair[1], depth+1)
		switch line, repeated := taken[key.spelling]; {
		case c.stopped:
			return
		case key.kind == '{' || key.kind == '[':
			c.stop(pair[0], "a key must be text; put quotes around a value that starts with { or [")
		case key.spelling == "<<" && pair[0].Style&quotedStyles == 0:
			if value.kind != '[' {
				value = Array(value)
			}
			for _, other := range value.Children {
				if other.kind != '{' {
					c.stop(pair[1], "<< merges a mapping, or a list of mappings")
				}
				merged = append(merged, other.Members()...)
			}
		case repeated:
			c.report.addAt(position{key.line, key.column}, fmt.Sprintf("the key %s is already on line %d", Quote(key.spelling), line))
		default:
			taken[key.spelling], value.line, value.column = key.line, key.line, key.column
			object.Append(value.Named(key.spelling))
		}
	}
	for _, member := range merged {
		if _, overridden := taken[member.Key]; !overridden {
			taken[member.Key] = member.line
			object.Append(member)
		}
	}
}

const quotedStyles = yaml.SingleQuotedStyle | yaml.DoubleQuotedStyle | yaml.LiteralStyle | yaml.FoldedStyle

var (
	standardTags = []string{"!!str", "!!int", "!!float", "!!bool", "!!null", "!!map", "!!seq"}
	// A plus sign or a leading zero marks text, such as a phone number or a postcode.
	yamlNumber = regexp.MustCompile(`^-?((0|[1-9][0-9]*)(\.[0-9]+)?|\.[0-9]+)([eE][+-]?[0-9]+)?$`)
)

// scalarKind reads less into a bare word than YAML does: no, on, dates and
// 12:30 stay text.
func scalarKind(node *yaml.Node) jsontext.Kind {
	if tagged := node.Style&yaml.TaggedStyle != 0; tagged && node.ShortTag() == "!!str" || !tagged && node.Style&quotedStyles != 0 {
		return '"'
	}
	switch node.Value {
	case "", "~", "null", "Null", "NULL":
		return 'n'
	case "true", "True", "TRUE":
		return 't'
	case "false", "False", "FALSE":
		return 'f'
	}
	if yamlNumber.MatchString(node.Value) {
		return '0'
	}
	return '"'
}
