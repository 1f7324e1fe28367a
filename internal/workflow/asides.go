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
