package workflow

import (
	"slices"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/workflow/document"
)

// The rules here keep a value that arrives later, from a service or a person, from
// taking the place of one that was approved or that was judged to need no approval.

func givenTo(node *Node) []datum { return []datum{{owner: portsOf(node)}, {owner: configOf(node)}} }

func isInside(f flow) bool { return !f.outside }

func (a *analysis) checkReplacedVariables() {
	for _, gate := range a.wf.Nodes {
		if len(a.writers) == 0 || !a.asksApproval(gate) || a.exhausted() || !slices.ContainsFunc(a.wf.Nodes, a.acts) {
			continue
		}
		for _, name := range a.setVariablesIn(givenTo(gate)) {
			// On a cycle's next pass, the test that leads to the gate judges the new value.
			judges := func(n *Node) bool {
				return a.asksApproval(n) || slices.ContainsFunc(a.decidingEdges(gate), func(e *Edge) bool {
					return e.Source == n && slices.ContainsFunc(a.tests[e], datum{owner: variable(name)}.holds)
				})
			}
			a.checkReplaced(name, gate, gate, judges, "%s replaces %s, which %s has approved, before %s reads it; keep the new value under another name, or ask after it is set")
		}
		var forks []*Node
		for _, edge := range a.decidingEdges(gate) {
			if slices.Contains(forks, edge.Source) {
				continue
			}
			forks = append(forks, edge.Source)
			for _, name := range a.setVariablesIn(a.tests[edge]) {
				testsAgain := func(n *Node) bool {
					return n == gate || n == edge.Source || slices.ContainsFunc(n.Out, func(e *Edge) bool {
						return slices.ContainsFunc(a.tests[e], datum{owner: variable(name)}.holds)
					})
				}
				a.checkReplaced(name, gate, edge.Source, testsAgain, "%s replaces %s after it has decided whether %s is asked, and %s reads the new value; set it before that test, or lead back to the test")
			}
		}
	}
}

// setVariablesIn lists the variables that the data are made from and that some node sets.
func (a *analysis) setVariablesIn(data []datum) (names []string) {
	_, all := a.sourcesOf(data, func(f flow) bool { return !f.outside && f.to.root != expr.Variables })
	for _, d := range all {
		if d.root == expr.Variables && len(a.writers[d.variable]) > 0 {
			names = append(names, d.variable)
		}
	}
	return sortedSet(names)
}

// checkReplaced looks for a way from a node, by one that sets the variable to something new, to an action
// that reads it. A way that passes a node which judges the variable again is sound.
func (a *analysis) checkReplaced(name string, gate, from *Node, judges func(*Node) bool, format string) {
	onward := func(start *Node) []bool {
		return a.walk(start, func(n *Node, visit func(*Node)) {
			for _, edge := range n.Out {
				// What follows the gate's failure has no approval to go by.
				if (n == start || !judges(n)) && (n != gate || edge.Target.Rule != AnyFailed) {
					visit(edge.Target)
				}
			}
		})
	}
	reached := onward(from)
	for _, writer := range a.writers[name] {
		if !reached[writer.Index] || judges(writer) || a.exhausted() || !a.bringsNews(writer, name) {
			continue
		}
		later := onward(writer)
		for _, f := range a.from[variable(name)] {
			if action := a.actions[f.by.Index]; action != nil && later[f.by.Index] {
				a.report.Unsafe(a.def.Nodes[writer.Index].Item.At(), format, document.Quote(writer.ID), name, document.Quote(gate.ID), document.Quote(f.by.ID))
				return
			}
		}
	}
}

// bringsNews reports whether the writer sets the variable from an answer that no gate has seen.
func (a *analysis) bringsNews(writer *Node, name string) bool {
	if calls := a.traits[writer.Index].Calls; calls != "" {
		return a.children[calls] != nil && !a.asksApproval(writer)
	}
	_, all := a.sourcesOf(givenTo(writer), func(f flow) bool { return !a.traits[f.by.Index].IsGate && f.to.owner != variable(name) })
	return slices.ContainsFunc(all, func(d datum) bool {
		if d.root != expr.Nodes {
			return false
		}
		traits := a.traits[d.node.Index]
		return traits.SideEffect || !traits.IsGate && slices.Contains(traits.Outputs, answerOutput)
	})
}
