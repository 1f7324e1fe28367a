package workflow

import (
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
func (c *compiler) admit(site use, count int) bool {
	wasWithin := c.expressions <= maxExpressions
	if c.expressions += count; wasWithin && c.expressions > maxExpressions {
		c.report.Add(site.at, "a workflow may have at most %d expressions", maxExpressions)
	}
	return c.expressions <= maxExpressions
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
	if !c.admit(site, 1) {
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
	if !c.admit(site, strings.Count(source, "${")) {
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

// nameChecker judges uses against the finished graph.
type nameChecker struct {
	*compiler
	variables map[string]bool
	// allSteps is false when a node that did not compile might set any variable.
	allSteps bool
	// earlier holds, for each node asked about, the nodes that can finish before it.
	earlier map[*Node][]bool
	// loopsInto maps the target of a loopback to its gate.
	loopsInto map[*Node]*Node
}

func (c *compiler) checkUses() {
	n := nameChecker{compiler: c, variables: map[string]bool{}, allSteps: true, earlier: map[*Node][]bool{}, loopsInto: map[*Node]*Node{}}
	for name := range c.wf.variables {
		n.variables[name] = true
	}
	for i, node := range c.wf.Nodes {
		for _, name := range c.traits[i].Sets {
			n.variables[name] = true
		}
		if node.Loopback != nil {
			n.loopsInto[node.Loopback.Target] = node
		}
		n.allSteps = n.allSteps && node.Step != nil
	}
	for _, u := range c.uses {
		if c.report.Full() {
			return
		}
		n.check(u)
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
		n.checkName(u, "member of run", path, expr.RunFields)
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
	case n.variables[name]:
	case name == "secrets":
		n.report.Add(u.at, misplacedSecret)
	case n.wf.nodes[name] != nil:
		n.report.Add(u.at, "unknown variable %s; the outputs of that node are under nodes.%s", document.Quote(name), name)
	case n.allSteps || !n.mightBeSet(name):
		n.report.Unknown(u.at, "variable", name, namesFor(n.compiler, n.variables))
	}
}

// mightBeSet reports whether the config of a node that did not compile has the name as a key.
func (n nameChecker) mightBeSet(name string) bool {
	return slices.ContainsFunc(n.wf.Nodes, func(node *Node) bool {
		return node.Step == nil && slices.ContainsFunc(n.def.Nodes[node.Index].Item.Get("config").Members(),
			func(member *document.Item) bool { return member.Get(name) != nil })
	})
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

func (n nameChecker) checkOutput(u use, of *Node, path []string) {
	if outputs := n.traits[of.Index].Outputs; outputs != nil {
		n.checkName(u, "output of "+of.ID, path, outputs)
	}
}

func (n nameChecker) checkName(u use, what string, path, valid []string) {
	if len(path) > 0 && !slices.Contains(valid, path[0]) {
		n.report.Unknown(u.at, what+":", path[0], valid)
	}
}
