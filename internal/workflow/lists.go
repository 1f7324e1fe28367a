package workflow

import (
	"slices"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/workflow/document"
)

// A for-each takes its list from the config key or the port ItemsKey. Each child
// gets ItemVariable, and IndexVariable if it takes one.
const (
	ItemsKey      = "items"
	ItemVariable  = "item"
	IndexVariable = "index"
)

// passedToEach is passedAs for a for-each.
func passedToEach(call *Node, name string) []datum {
	if name == ItemVariable || name == IndexVariable {
		return []datum{{portsOf(call), []string{ItemsKey}}, {configOf(call), []string{ItemsKey}}}
	}
	return []datum{{portsOf(call), []string{name}}, {configOf(call), []string{"inputs", name}}}
}

// checkCollectedRejections is about a list that collects, and so completes although
// approvers rejected its items. What acts after it must depend on what they decided.
func (a *analysis) checkCollectedRejections() {
	for _, list := range a.wf.Nodes {
		if !a.traits[list.Index].Collects || !a.asksApproval(list) || a.exhausted() {
			continue
		}
		outputs := datum{owner: outputsOf(list)}
		// The count of failures says nothing of rejections.
		informed, _ := a.resultsOf([]datum{outputs.at("results"), outputs.at("completed"), outputs.at("rejected")}, func(flow) bool { return true })
		isInformed := func(d datum) bool { _, _, found := a.find(informed, d); return found }
		// Nor does "none was rejected" cover an item that failed or was cancelled before its gate was decided.
		complete, _ := a.resultsOf([]datum{outputs.at("results"), outputs.at("completed"), outputs.at("failed")}, func(flow) bool { return true })
		noneRejected := expr.All(expr.ClaimEqual(outputReference("rejected"), expr.Int(0).Real),
			expr.ClaimEqual(expr.Reference{Root: expr.Nodes, Path: []string{list.ID, "rejected"}}, expr.Int(0).Real))
		heeds := func(edge *Edge) bool {
			return slices.ContainsFunc(a.tests[edge], isInformed) && (a.impossible(a.claim(edge), noneRejected) ||
				slices.ContainsFunc(a.tests[edge], func(d datum) bool { _, _, found := a.find(complete, d); return found }))
		}
		unconditional := a.walk(list, func(from *Node, visit func(*Node)) {
			for _, edge := range from.Out {
				handlesFailure := from == list && edge.Target.Rule == AnyFailed
				if !handlesFailure && !heeds(edge) && (from == list || !a.asksApproval(from)) {
					visit(edge.Target)
				}
			}
		})
		for _, node := range a.wf.Nodes {
			traits := a.traits[node.Index]
			acts := traits.SideEffect && !traits.OnlyTells || traits.Calls != ""
			if node != list && unconditional[node.Index] && acts && !isInformed(datum{owner: configOf(node)}) && !isInformed(datum{owner: portsOf(node)}) {
				a.report.Unsafe(a.def.Nodes[node.Index].Item.At(),
					"%s collects, so %s would run even if every item was rejected or failed unapproved; have it read %s, or give its edge a condition such as %s == 0 && %s == 0",
					document.Quote(list.ID), document.Quote(node.ID), outputs.at("results"), outputs.at("rejected"), outputs.at("failed"))
			}
		}
	}
}
