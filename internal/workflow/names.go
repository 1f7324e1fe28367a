package workflow

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/workflow/document"
)

// nameChecker judges uses against the finished graph.
type nameChecker struct {
	*compiler
	variables map[string]bool
	// assumed may or may not be variables.
	assumed map[string]bool
	// earlier holds, for each node asked about, the nodes that can finish before it.
	earlier map[*Node][]bool
	// loopsInto maps the target of a loopback to its gate.
	loopsInto map[*Node]*Node
}

func (c *compiler) checkUses() {
	n := nameChecker{
		compiler: c, variables: map[string]bool{}, assumed: map[string]bool{},
		earlier: map[*Node][]bool{}, loopsInto: map[*Node]*Node{},
	}
	for name := range c.wf.variables {
		n.variables[name] = true
	}
	for name := range c.wf.constants {
		n.variables[name] = true
	}
	for i, node := range c.wf.Nodes {
		for _, name := range c.traits[i].Sets {
			n.variables[name] = true
		}
		if node.Loopback != nil {
			n.loopsInto[node.Loopback.Target] = node
		}
		if node.Step == nil {
			n.assumeSet(c.def.Nodes[i].Item.Get("config"))
		}
	}
	for _, u := range c.uses {
		if c.report.Full() {
			return
		}
		n.check(u)
	}
	n.warnOfOtherTemplates(c.def.Item.Get("nodes"))
}

// otherTemplate is a placeholder as other tools spell it: {{name}}, $name or, alone, {name}.
var otherTemplate = regexp.MustCompile(`\{\{\s*([\pL_]\w*)[\w.]*\s*\}\}|^\$([\pL_]\w*)$|^\{([\pL_]\w*)\}$`)

func (n nameChecker) warnOfOtherTemplates(item *document.Item) {
	for _, child := range item.Children {
		n.warnOfOtherTemplates(child)
	}
	if !strings.ContainsAny(item.Text(), "{$") {
		return
	}
	if match := otherTemplate.FindStringSubmatch(item.Text()); match != nil {
		if name := cmp.Or(match[1:]...); n.variables[name] {
			n.report.Warn(item.At(), "%s is taken as written; for the variable's value, write ${%s}", document.Quote(match[0]), name)
		}
	}
}

func (n nameChecker) check(u use) {
	path := u.reference.Path
	switch u.reference.Root {
	case expr.Variables:
		n.checkVariable(u, path[0])
	case expr.Nodes:
		n.checkNode(u, path)
	case expr.RunFacts:
		n.checkName(u, "run field", path, expr.RunFields)
		if len(path) > 0 && slices.Contains(cleanupRunFields, path[0]) && (u.node == nil || !u.node.IsFinally) {
			n.report.Add(u.at, "run.%s has a value only in a node that finally lists", path[0])
		}
	case expr.Outputs:
		if !u.onEdge {
			n.report.Add(u.at, "outputs exists only in an edge's condition; write nodes.<id>.<port>")
		} else {
			n.checkOutput(u, u.node, path)
		}
	case expr.Inputs:
		if u.ports == nil {
			n.report.Add(u.at, "inputs exists only in a node's config; a run's inputs are variables, read by their bare names")
		} else if len(path) > 0 && n.variables[path[0]] && !contains(u.ports, path[0]) {
			n.report.Add(u.at, "this node has no input %s; the variable is read by its bare name", document.Quote(path[0]))
		} else if len(path) > 0 && !contains(u.ports, path[0]) && !n.incomplete {
			n.report.Unknown(u.at, "input", path[0], u.ports)
		}
	}
}

func contains(sorted []string, name string) bool {
	_, found := slices.BinarySearch(sorted, name)
	return found
}

func (n nameChecker) checkVariable(u use, name string) {
	switch {
	case n.variables[name] || n.assumed[name]:
	case name == "secrets":
		n.report.Add(u.at, misplacedSecret)
	case name == resumeURLName:
		n.report.Add(u.at, "the resume URL can be used only in the request of a fetch node that has await, written exactly as ${resumeUrl}")
	case n.wf.nodes[name] != nil:
		n.report.Add(u.at, "unknown variable %s; the outputs of that node are under nodes.%s", document.Quote(name), name)
	default:
		n.report.Unknown(u.at, "variable", name, namesFor(n.compiler, n.variables))
	}
}

// assumeSet takes whatever could name a variable, in the config of a node that
// did not compile, to be one that the node sets.
func (n nameChecker) assumeSet(config *document.Item) {
	for _, member := range config.Members() {
		n.assumed[member.Text()] = true
		for _, mapped := range member.Members() {
			n.assumed[mapped.Key] = true
		}
	}
}

func (n nameChecker) checkNode(u use, path []string) {
	other := n.wf.nodes[path[0]]
	if other == nil {
		// CEL reads nodes.check-refund.ok as a subtraction.
		for _, node := range n.wf.Nodes {
			if strings.HasPrefix(node.ID, path[0]+"-") {
				n.report.Add(u.at, "unknown node %s; an id with a hyphen is written nodes[%s]", document.Quote(path[0]), document.Quote(node.ID))
				return
			}
		}
		n.findNode(u.at, path[0])
		return
	}
	if !n.incomplete && (!u.onEdge || other != u.node) && !n.comesBefore(other, u.node) {
		n.report.Add(u.at, "no path of edges leads from %s to %s, so its outputs would not be ready",
			document.Quote(other.ID), document.Quote(u.node.ID))
	}
	n.checkOutput(u, other, path[1:])
}

func (n nameChecker) comesBefore(other, node *Node) bool {
	if node.IsFinally {
		return n.wf.precedesCleanup(other, node)
	}
	if len(node.In) == 1 && node.In[0].Source == other {
		return true
	}
	if n.earlier[node] == nil {
		n.earlier[node] = n.wf.reach(node, func(from *Node, visit func(*Node)) {
			sources(from, visit)
			if gate := n.loopsInto[from]; gate != nil {
				visit(gate)
			}
		})
	}
	return n.earlier[node][other.Index]
}

// errorOutput is the one output of a node that failed, whatever its type.
const errorOutput = "error"

func (n nameChecker) checkOutput(u use, of *Node, path []string) {
	if outputs := n.traits[of.Index].Outputs; outputs != nil {
		n.checkName(u, "output", path, append(slices.Clip(outputs), errorOutput))
	}
}

func (n nameChecker) checkName(u use, what string, path, valid []string) {
	if len(path) > 0 && !slices.Contains(valid, path[0]) {
		n.report.Unknown(u.at, what, path[0], valid)
	}
}
