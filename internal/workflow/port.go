package workflow

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/workflow/document"
)

// maxInputBytes bounds a node's inputs together, which may repeat one large value.
const maxInputBytes = 4 << 20

var portTypes = []string{"static", "variable", "connection", "expression"}

type (
	staticPort struct {
		Type  string         `json:"type"`
		Value jsontext.Value `json:"value"`
	}
	variablePort struct {
		Type         string `json:"type"`
		VariableName string `json:"variableName" required:""`
		Optional     bool   `json:"optional"`
	}
	connectionPort struct {
		Type      string `json:"type"`
		NodeID    string `json:"nodeId" required:""`
		OutputKey string `json:"outputKey" required:""`
		Optional  bool   `json:"optional"`
	}
	expressionPort struct {
		Type       string `json:"type"`
		Expression string `json:"expression" required:""`
	}
)

// port is an input that the node's definition binds.
type port struct {
	name string
	// static is set when the value is the same in every run.
	static jsontext.Value
	// read gives a zero Value for an optional port that has none.
	read func(expr.Scope) (expr.Value, error)
}

func (c *compiler) buildPort(node *Node, item *document.Item) port {
	p := port{name: item.Key}
	site := use{node: node, into: datum{portsOf(node), []string{item.Key}}}
	switch kind := item.Get("type"); kind.Text() {
	case "static":
		var def staticPort
		if document.Decode(item, &def, &c.report) && def.Value == nil {
			c.report.Add(item.At(), `the key "value" is missing`)
		}
		p.static = def.Value
	case "variable":
		var def variablePort
		if site.at = item.At("variableName"); document.Decode(item, &def, &c.report) {
			c.useWhole(site, expr.Reference{Root: expr.Variables, Path: []string{def.VariableName}})
		}
		p.read = func(scope expr.Scope) (expr.Value, error) {
			if value, ok := scope.Variable(def.VariableName); ok || def.Optional {
				return value, nil
			}
			return expr.Value{}, fmt.Errorf("the variable %s has no value", def.VariableName)
		}
	case "connection":
		var def connectionPort
		if site.at = item.At(); document.Decode(item, &def, &c.report) {
			c.useWhole(site, expr.Reference{Root: expr.Nodes, Path: []string{def.NodeID, def.OutputKey}})
		}
		p.read = func(scope expr.Scope) (expr.Value, error) {
			outputs, _ := scope.Outputs(def.NodeID)
			if value, ok := outputs[def.OutputKey]; ok || def.Optional {
				return value, nil
			}
			return expr.Value{}, fmt.Errorf("the node %s has given no output %s", def.NodeID, def.OutputKey)
		}
	case "expression":
		var def expressionPort
		if site.at = item.At(); document.Decode(item, &def, &c.report) {
			p.read = c.buildPortExpression(site, def.Expression)
		}
	default:
		c.report.Unsafe(item.At("type"), "%s", document.Unknown("port type", kind.Text(), portTypes))
	}
	return p
}

// buildPortExpression takes CEL, or a template if there is a ${: one in JSON if
// it is JSON, and otherwise text. Templates are how shorthand ports are stored.
func (c *compiler) buildPortExpression(site use, source string) func(expr.Scope) (expr.Value, error) {
	if !strings.Contains(source, "${") {
		program := c.program(site, source)
		c.noteHole(site, &expr.Text{Parts: []expr.Part{{Program: program}}})
		return func(scope expr.Scope) (expr.Value, error) { return program.Eval(scope, nil) }
	}
	value := jsontext.Value(source)
	if !value.IsValid() {
		value = expr.String(source).Real
	}
	template := c.template(site, value)
	return func(scope expr.Scope) (expr.Value, error) { return template.Eval(scope, nil) }
}

// Bind computes the node's inputs: what the live edges carry, under its own ports.
// It fails for a node that may not run, whose Step must then not be started.
func (n *Node) Bind(scope expr.Scope, live []*Edge) (expr.Values, error) {
	if err := n.guard.check(scope); err != nil {
		return nil, err
	}
	inputs := make(expr.Values, len(n.ports))
	size := 0
	for _, edge := range live {
		if edge.targetInput == "" {
			continue
		}
		outputs, _ := scope.Outputs(edge.Source.ID)
		value, ok := outputs[edge.sourceOutput]
		if !ok && slices.Contains(edge.Source.Step.Traits().Outputs, edge.sourceOutput) {
			continue // The source has such an output, but gave none this time.
		} else if !ok {
			value = outputs.Object()
		}
		inputs[edge.targetInput] = value
		if size += len(value.Real); size > maxInputBytes {
			return nil, errInputsTooLarge
		}
	}
	for _, p := range n.ports {
		value := expr.Plain(p.static)
		if p.static == nil {
			var err error
			if value, err = p.read(scope); err != nil {
				return nil, fmt.Errorf("input %s: %w", p.name, err)
			}
		}
		if value.Real != nil {
			inputs[p.name] = value
		}
		if size += len(value.Real); size > maxInputBytes {
			return nil, errInputsTooLarge
		}
	}
	return inputs, nil
}

var errInputsTooLarge = errors.New("the node's inputs are larger than 4 MiB together")
