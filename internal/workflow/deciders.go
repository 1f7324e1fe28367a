package workflow

import (
	"maps"
	"slices"
	"strings"

	"github.com/wophost/wophost/internal/workflow/document"
)

// A default reads like a setting, but whoever starts a run can replace it. The
// rules here make an author say so wherever that would let the starter past a gate.

// asksApproval reports whether the node is a gate, or calls a child that has one.
func (a *analysis) asksApproval(node *Node) bool {
	traits := a.traits[node.Index]
	child := a.children[traits.Calls]
	return traits.IsGate || traits.Restricted || child != nil && child.gates.any
}

// policyOf lists the data by which a node decides who may pass.
func (a *analysis) policyOf(node *Node) (policy []datum) {
	traits := a.traits[node.Index]
	for _, key := range traits.PolicyKeys {
		policy = append(policy, datum{configOf(node), []string{key}})
	}
	if child := a.children[traits.Calls]; child != nil {
		for _, name := range child.gates.deciders {
			policy = append(policy, a.passedAs(node, name)...)
		}
	}
	return policy
}

func (a *analysis) checkDeciders() {
	var deciders []datum
	var guards []*guard
	// gateOf is for the message: a gate that depends on something that the owner holds.
	gateOf, counted := map[owner]*Node{}, map[*Edge]bool{}
	behindGate := make([]bool, len(a.wf.Nodes))
	for _, node := range a.order {
		forwardSources(node, func(source *Node) {
			behindGate[node.Index] = behindGate[node.Index] || behindGate[source.Index] || a.asksApproval(source)
		})
		if !a.asksApproval(node) {
			continue
		}
		a.wf.gates.any = true
		a.wf.gates.nested = a.wf.gates.nested || a.traits[node.Index].Calls != ""
		first := len(deciders)
		// Where a run goes on after a timeout, a short one is a way past the gate.
		if slices.ContainsFunc(node.Out, func(e *Edge) bool { return e.takesFailure() && !a.impossible(a.claim(e), outcomeIs("timed-out")) }) {
			deciders = append(deciders, datum{configOf(node), []string{"timeout"}}, datum{configOf(node), []string{"timeoutMs"}})
		}
		deciders, guards = append(deciders, a.policyOf(node)...), append(guards, &node.guard)
		for _, edge := range a.decidingEdges(node) {
			a.requireValue(edge, node)
			if !counted[edge] {
				counted[edge], deciders, guards = true, append(deciders, a.tests[edge]...), append(guards, &edge.guard)
			}
		}
		for _, d := range deciders[first:] {
			if gateOf[d.owner] == nil {
				gateOf[d.owner] = node
			}
		}
	}
	if !a.wf.gates.any {
		return
	}
	always := func(flow) bool { return true }
	deciding, _ := a.sourcesOf(deciders, always)
	tested, _ := a.sourcesOf(slices.Concat(slices.Collect(maps.Values(a.tests))...), always)
	var relied []*Variable
	optional := map[string]bool{}
	for _, x := range a.expressions {
		for _, name := range x.program.OptionalVariables() {
			optional[name] = true
		}
	}
	for i, def := range a.def.Variables {
		v := &a.wf.Variables[i]
		whole := datum{owner: variable(v.Name)}
		_, origin, decides := a.find(deciding, whole)
		_, _, isTested := a.find(tested, whole)
		writer := slices.IndexFunc(a.writers[v.Name], func(n *Node) bool { return behindGate[n.Index] || a.asksApproval(n) })
		switch {
		case def.Input != nil:
		case decides && (v.Default != nil || optional[v.Name] && !v.Required):
			a.report.Add(def.Item.At(), "%s decides whether the gate %s runs or who may pass it, and whoever starts a run could replace its default; "+
				"move it to constants, or say input: true if the starter may choose and input: false if only nodes set it", document.Quote(v.Name), document.Quote(gateOf[origin.owner].ID))
			v.Input, v.closedBecause = false, "cannot be given: a gate depends on its default, and the workflow does not say input: true"
			if v.Default != nil && len(a.writers[v.Name]) == 0 && !a.wf.gates.offers(v.Name) {
				relied = append(relied, v)
			}
		case isTested && writer >= 0 && (!v.Required || v.Default != nil) && !a.wf.gates.offers(v.Name):
			a.report.Add(def.Item.At(), "a condition tests %s, which %s sets after an approval, and whoever starts a run could set it without one; "+
				"say input: false, or input: true if the starter may", document.Quote(v.Name), document.Quote(a.writers[v.Name][writer].ID))
			v.Input, v.closedBecause = false, "cannot be given: it is set after an approval, and the workflow does not say input: true"
		}
		if decides && v.Input {
			a.wf.gates.deciders = append(a.wf.gates.deciders, v.Name)
		}
	}
	// Only a stored definition gets to run with these, and a run from before the rule may have replaced one.
	for _, g := range guards {
		g.defaults = relied
	}
}

// requireValue keeps a {type, left} condition, for which a missing member is no error, from skipping the gate over one.
func (a *analysis) requireValue(edge *Edge, gate *Node) {
	cond := &edge.condition
	// A node type leaves one of its own outputs out only by design.
	if cond.kind == "" || edge.takesFailure() || !strings.Contains(cond.left, ".") && a.traits[edge.Source.Index].Outputs != nil {
		return
	}
	if a.traits[gate.Index].Calls != "" {
		// A run's edges are built without its children, so there it could not be told.
		a.refuseEdge(edge, "a missing value would decide whether %s asks for its approval; write this condition as an expression", gate)
	} else if edge.Target == gate || a.walk(gate, sources)[edge.Target.Index] {
		cond.falseSkipsGate = true
	} else {
		cond.trueSkipsGate = true
	}
}

// passedAs lists where a call may get the child's variable from.
func (a *analysis) passedAs(call *Node, name string) []datum {
	if a.traits[call.Index].ForEach {
		return passedToEach(call, name)
	}
	return []datum{{portsOf(call), []string{name}}, {configOf(call), []string{"inputMapping", name}}}
}
