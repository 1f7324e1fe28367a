package workflow

import "slices"

// A message or a ledger entry is not what an approver is asked about, and is spared most rules.
// A name cannot prove that, so it holds only where another action does the work.

// rank says how likely an action is to be the one that an approval is for.
type rank int

const (
	noAction rank = iota
	bookkeeping
	// errand is a message, a mail, a login or an undo.
	errand
	mainAction
)

func (a *analysis) rankOf(node *Node) rank {
	switch child := a.children[a.traits[node.Index].Calls]; {
	case !a.acts(node) && !a.mayAct[node.Index] || node.Disabled || node.withoutApproval:
		return noAction
	case child != nil:
		return child.gates.rank
	case a.hasPurpose(node, records) && !a.requests[node.Index].hasText || a.hasPurpose(node, quotes) && a.from[outputsOf(node)] != nil:
		return bookkeeping
	case a.isMessage(node) || a.hasPurpose(node, records, undoes, assists) || node.IsFinally && !a.hasPurpose(node, commits):
		return errand
	}
	return mainAction
}

// findAsides marks the lesser actions for which another stands: one of their rank that comes first, or a higher one that does not come later.
func (a *analysis) findAsides() []bool {
	defer func(before int) { a.steps = before }(a.steps) // A workflow with no gate must not be refused over this.
	aside, approved := make([]bool, len(a.wf.Nodes)), a.behind(a.asksApproval)
	hasGate := slices.Contains(approved, true)
	var leading []*Node
	for _, node := range a.order {
		// A draft before the gate stands for nothing after it.
		if r := a.rankOf(node); r > noAction && (approved[node.Index] || node.IsFinally || !hasGate) {
			leading, a.wf.gates.rank = append(leading, node), max(a.wf.gates.rank, r)
		}
	}
	follows := func(later, earlier *Node) bool {
		return later.IsFinally && !earlier.IsFinally || a.leadsTo(later)[earlier.Index]
	}
	for _, node := range a.wf.Nodes {
		r := a.rankOf(node)
		aside[node.Index] = r > noAction && r < mainAction && (a.wf.gates.rank == mainAction || slices.ContainsFunc(leading, func(other *Node) bool {
			return a.rankOf(other) == r && follows(node, other) || a.rankOf(other) > r && !follows(other, node)
		}))
	}
	return aside
}

func (a *analysis) isAside(node *Node) bool { return a.aside[node.Index] }

// isMain reports whether the node is what an approval is for.
func (a *analysis) isMain(node *Node) bool { return a.rankOf(node) > noAction && !a.isAside(node) }

// onlyRecords reports whether the node writes down or reports what another does. That it gets a value does not mean that the work goes by it.
func (a *analysis) onlyRecords(node *Node) bool {
	if child := a.children[a.traits[node.Index].Calls]; child != nil {
		return a.isAside(node)
	}
	// The answer to a login or a lookup carries what it was asked on to the work.
	isRecord := a.isMessage(node) || a.hasPurpose(node, records) || a.hasPurpose(node, assists) && a.from[outputsOf(node)] == nil
	return isRecord && (a.isAside(node) || node.withoutApproval && a.wf.gates.rank == mainAction)
}

// workOf lists what the node's work goes by, which in a child leaves out what it only records.
func (a *analysis) workOf(node *Node) []datum {
	child := a.children[a.traits[node.Index].Calls]
	switch {
	case a.onlyRecords(node):
		return nil
	case child == nil:
		return a.requests[node.Index].data
	}
	return a.usedByChildAs(node, child.gates.worked)
}

// usedByChildAs gives the data of a call that become those paths in its child, or that it hands back.
func (a *analysis) usedByChildAs(call *Node, paths [][]string) []datum {
	paths = slices.Clone(paths)
	for _, mapped := range a.def.Nodes[call.Index].Item.Get("config").Get("outputMapping").Members() {
		paths = append(paths, []string{mapped.Text()})
	}
	return slices.Concat(a.passedPaths(call, paths), a.itemCount(call))
}

// work lists what the workflow acts on or decides by, other than in its records.
func (a *analysis) work() []datum {
	used, _ := a.bearing(func(n *Node) bool {
		// Nor do the run's outputs, or a variable that nothing reads, do any work.
		traits := a.traits[n.Index]
		return !a.onlyRecords(n) && !traits.Echoes && a.children[traits.Calls] == nil && (traits.Calls != "" || len(traits.Sets) == 0)
	})
	for _, node := range a.wf.Nodes {
		if a.children[a.traits[node.Index].Calls] != nil {
			used = append(append(used, a.workOf(node)...), a.policyOf(node)...)
		}
		for _, edge := range node.Out {
			used = append(used, a.tests[edge]...)
		}
	}
	return used
}
