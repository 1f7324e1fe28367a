package workflow

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/wophost/wophost/internal/expr"
)

// owner is something that holds values during a run: a variable, the facts of
// the run, or one node's ports, config or outputs.
type owner struct {
	root     expr.Root
	node     *Node
	variable string
}

// configRoot is where a node's computed config lives. No expression can read it.
const configRoot expr.Root = "config"

func portsOf(node *Node) owner   { return owner{root: expr.Inputs, node: node} }
func configOf(node *Node) owner  { return owner{root: configRoot, node: node} }
func outputsOf(node *Node) owner { return owner{root: expr.Nodes, node: node} }
func variable(name string) owner { return owner{root: expr.Variables, variable: name} }

// datum is a value of a run, or the part of one that a path leads to.
type datum struct {
	owner
	path []string
}

// datumKey is a datum as the key of a map.
type datumKey struct {
	owner
	path string
}

func (d datum) key() datumKey { return datumKey{d.owner, strings.Join(d.path, "\x00")} }

func (d datum) at(path ...string) datum { return datum{d.owner, slices.Concat(d.path, path)} }

// holds reports whether other is d or a part of it.
func (d datum) holds(other datum) bool {
	return d.owner == other.owner && len(other.path) >= len(d.path) &&
		slices.EqualFunc(d.path, other.path[:len(d.path)], func(a, b string) bool { return a == b || a == anyItem || b == anyItem })
}

// anyItem stands in a path for each index of a list.
const anyItem = "\x01"

func (d datum) overlaps(other datum) bool { return d.holds(other) || other.holds(d) }

// isOfRun reports whether the datum is a variable or an output, and not a port or config on its way to one.
func (d datum) isOfRun() bool { return d.root == expr.Variables || d.root == expr.Nodes }

// name is the last word of the datum's path.
func (d datum) name() string {
	if len(d.path) == 0 {
		return cmp.Or(d.variable, string(d.root))
	}
	return d.path[len(d.path)-1]
}

// String is how an expression would name the datum.
func (d datum) String() string {
	reference := expr.Reference{Root: d.root, Path: d.path}
	switch d.root {
	case expr.Variables:
		reference.Path = slices.Concat([]string{d.variable}, d.path)
	case expr.Nodes:
		if strings.ContainsAny(d.node.ID, ".~:-") {
			return strings.Join(slices.Concat([]string{"nodes[" + strconv.Quote(d.node.ID) + "]"}, d.path), ".")
		}
		reference.Path = slices.Concat([]string{d.node.ID}, d.path)
	}
	return reference.String()
}

// resolve gives what a reference means when node reads it, or has it on an outgoing edge.
func (c *compiler) resolve(node *Node, reference expr.Reference) datum {
	switch path := reference.Path; reference.Root {
	case expr.Variables:
		return datum{variable(path[0]), path[1:]}
	case expr.Nodes:
		return datum{outputsOf(c.wf.nodes[path[0]]), path[1:]}
	case expr.Outputs:
		return datum{outputsOf(node), path}
	case expr.Inputs:
		return datum{portsOf(node), path}
	default:
		return datum{owner{root: reference.Root}, path}
	}
}
