package workflow

import (
	"github.com/wophost/wophost/internal/workflow/document"
)

func (c *compiler) buildGraph() {
	if c.incomplete {
		return
	}
	firstBack := c.markBackEdges()
	regions := make([]*Loopback, len(c.wf.Nodes))
	for _, def := range c.def.Edges {
		if def.Loopback == nil {
			continue
		}
		if firstBack != nil {
			c.report.Add(c.edgeItems[firstBack.Index].At(), "this edge closes a cycle, which a workflow with a loopback cannot have")
			c.incomplete = true
			return
		}
		if c.report.Full() {
			return
		}
		c.buildLoopback(def, regions)
	}
}

// markBackEdges searches depth first from the entry nodes, and returns the first
// edge that closes a cycle.
func (c *compiler) markBackEdges() (first *Edge) {
	seen, open := make([]bool, len(c.wf.Nodes)), make([]bool, len(c.wf.Nodes))
	var visit func(*Node)
	visit = func(node *Node) {
		seen[node.Index], open[node.Index] = true, true
		for _, edge := range node.Out {
			if edge.Back = open[edge.Target.Index]; edge.Back && first == nil {
				first = edge
			}
			if !seen[edge.Target.Index] {
				visit(edge.Target)
			}
		}
		open[node.Index] = false
	}
	for _, node := range c.wf.Nodes {
		if len(node.In) == 0 {
			visit(node)
		}
	}
	for _, node := range c.wf.Nodes {
		if !seen[node.Index] {
			c.report.Add(c.def.Nodes[node.Index].Item.At(),
				"%s can never run: it is in or after a cycle that no edge leads into", document.Quote(node.ID))
			visit(node)
		}
	}
	return first
}

// reach marks, by index, the nodes that one or more steps lead to from start.
func (wf *Workflow) reach(start *Node, step func(from *Node, visit func(*Node))) []bool {
	reached := make([]bool, len(wf.Nodes))
	var visit func(*Node)
	visit = func(node *Node) {
		if !reached[node.Index] {
			reached[node.Index] = true
			step(node, visit)
		}
	}
	step(start, visit)
	return reached
}

func sources(node *Node, visit func(*Node)) {
	for _, edge := range node.In {
		visit(edge.Source)
	}
}

func targets(node *Node, visit func(*Node)) {
	for _, edge := range node.Out {
		visit(edge.Target)
	}
}

// buildLoopback claims the loopback's nodes in regions.
func (c *compiler) buildLoopback(def edgeDefinition, regions []*Loopback) {
	at := def.Item.At()
	gate, target := c.wf.nodes[def.SourceNodeID], c.wf.nodes[def.TargetNodeID]
	for _, key := range []string{"condition", "triggerRule", "sourceOutput", "targetInput"} {
		if def.Item.Get(key) != nil {
			c.report.Add(at.At(key), "a loopback edge takes no %s", key)
		}
	}
	if written := def.Item.Get("loopback"); written.Get("maxIterations").Kind() == '0' {
		c.inRange(written.At("maxIterations"), &def.Loopback.MaxIterations, 1, MaxLoopbackIterations)
	}
	if hint := c.def.Settings.MaxLoopbackIterations; hint != nil && *hint < def.Loopback.MaxIterations {
		c.report.Warn(c.def.Item.At("settings", "maxLoopbackIterations"), "this binds nothing, and a loopback's own maxIterations is higher")
	}
	if history := def.Item.Get("loopback").Get("historyInput"); history != nil && history.Text() == "" {
		c.report.Add(history.At(), "cannot be empty")
	}
	if gate.Step != nil && !c.traits[gate.Index].OffersRefine {
		c.report.Add(at, "a loopback starts at an approval gate that has refine among its actions, and %s is not one", document.Quote(gate.ID))
	}
	loopback := &Loopback{
		EdgeID: def.ID, Target: target, MaxIterations: int(def.Loopback.MaxIterations),
		FailWhenExhausted: def.Loopback.OnExhausted == "fail", HistoryInput: def.Loopback.HistoryInput,
	}
	gate.Loopback = loopback
	before, after := c.wf.reach(gate, sources), c.wf.reach(target, targets)
	if !before[target.Index] {
		c.report.Add(at, "a loopback leads to a node before its gate, and no path leads from %s to %s",
			document.Quote(target.ID), document.Quote(gate.ID))
		return
	}
	for _, node := range c.wf.Nodes {
		if node != gate && node != target && (!before[node.Index] || !after[node.Index]) {
			continue
		}
		if other := regions[node.Index]; other != nil {
			c.report.Add(at, "this loopback and %s would both repeat %s", document.Quote(other.EdgeID), document.Quote(node.ID))
			return
		}
		regions[node.Index], loopback.Region = loopback, append(loopback.Region, node)
	}
	for _, node := range loopback.Region {
		for _, edge := range node.Out {
			if node != gate && regions[edge.Target.Index] != loopback {
				c.report.Add(c.edgeItems[edge.Index].At(), "this edge leaves the nodes that the loopback %s repeats; only the gate %s may lead out",
					document.Quote(def.ID), document.Quote(gate.ID))
			}
		}
	}
}
