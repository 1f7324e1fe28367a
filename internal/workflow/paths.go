package workflow

import (
	"slices"
	"strings"

	"github.com/wophost/wophost/internal/expr"
)

// This file answers which nodes can run in the same run as another, and when.

func forwardSources(node *Node, visit func(*Node)) {
	for _, edge := range node.In {
		if !edge.Back {
			visit(edge.Source)
		}
	}
}

func forwardTargets(node *Node, visit func(*Node)) {
	for _, edge := range node.Out {
		if !edge.Back {
			visit(edge.Target)
		}
	}
}

// successTargets leaves out those that a failure runs too.
func successTargets(node *Node, visit func(*Node)) {
	for _, edge := range node.Out {
		if !edge.Back && !edge.takesFailure() {
			visit(edge.Target)
		}
	}
}

// walkAll is walk from several nodes at once.
func (a *analysis) walkAll(starts []*Node, step func(from *Node, visit func(*Node))) []bool {
	origin := &Node{}
	return a.walk(origin, func(from *Node, visit func(*Node)) {
		if from != origin {
			step(from, visit)
			return
		}
		for _, start := range starts {
			step(start, visit)
		}
	})
}

// walk is Workflow.reach, counted.
func (a *analysis) walk(start *Node, step func(from *Node, visit func(*Node))) []bool {
	a.steps += len(a.wf.Nodes)
	return a.wf.reach(start, func(from *Node, visit func(*Node)) {
		a.steps += len(from.In) + len(from.Out)
		step(from, visit)
	})
}

// leadsTo marks the nodes that come before the node.
func (a *analysis) leadsTo(node *Node) []bool {
	return remember(a.earlier, node, func() []bool { return a.walk(node, forwardSources) })
}

var sourceSucceeded = expr.ClaimNamed("the source succeeded")

// claim is what is true of a node's ending when the edge is taken.
func (a *analysis) claim(edge *Edge) expr.Claim {
	claim, known := a.claims[edge]
	if known {
		return claim
	}
	left := outputReference(strings.Split(edge.condition.left, ".")...)
	switch cond := edge.condition; {
	case edge.isAlwaysTrue():
	case cond.program != nil:
		claim = cond.program.Claim()
	case cond.kind == "equals":
		claim = expr.ClaimEqual(left, cond.right)
	case cond.kind == "notEquals":
		claim = expr.ClaimEqual(left, cond.right).Not()
	case cond.kind == "truthy":
		claim = expr.ClaimNamed("truthy " + cond.left)
	case cond.kind == "falsy":
		claim = expr.ClaimNamed("truthy " + cond.left).Not()
	case cond.kind != "":
		claim = expr.ClaimNamed(cond.text)
	}
	if rule := edge.Target.Rule; rule == AnyFailed {
		claim = expr.All(claim, sourceSucceeded.Not())
	} else if rule != AllComplete {
		claim = expr.All(claim, sourceSucceeded)
	}
	a.claims[edge] = claim
	return claim
}

func (a *analysis) impossible(claims ...expr.Claim) bool {
	// A step of that search costs about as much as this many here.
	const stepCost = 20
	if a.exhausted() {
		return false
	}
	impossible, steps := expr.All(claims...).Impossible()
	a.steps += steps * stepCost
	return impossible
}

// mayRun marks the nodes that can run although the dead edges are not taken.
func (a *analysis) mayRun(dead func(*Edge) bool) []bool {
	a.steps += len(a.wf.Nodes) + len(a.wf.Edges)
	runs := make([]bool, len(a.wf.Nodes))
	for _, node := range a.order {
		// These rules run a node after a source that was skipped.
		lenient := node.Rule == AllComplete || node.Rule == NoneFailed
		runs[node.Index] = len(node.In) == 0 || slices.ContainsFunc(node.In, func(e *Edge) bool {
			if !runs[e.Source.Index] {
				return !e.Back && lenient
			}
			return !e.Back && (!dead(e) || lenient && e.condition.holds == nil)
		})
	}
	return runs
}

// timing places each node against one that succeeds, in the runs in which it does.
type timing struct {
	// before holds the nodes that lead to it, and after those that start only once it has ended.
	before, after []bool
	runs          []bool
	dead          map[*Edge]bool
}

// beside reports whether a node may run while the other waits.
func (t timing) beside(node *Node) bool {
	return t.runs[node.Index] && !t.before[node.Index] && !t.after[node.Index]
}

func (a *analysis) timingOf(node *Node) timing {
	if t, known := a.timings[node]; known {
		return t
	}
	t := timing{before: a.leadsTo(node), after: make([]bool, len(a.wf.Nodes)), dead: map[*Edge]bool{}}
	for _, edge := range node.Out {
		t.dead[edge] = edge.Target.Rule == AnyFailed || edge.isChoice() && a.impossible(a.claim(edge), granted)
	}
	for _, fork := range a.order {
		if !t.before[fork.Index] || len(fork.Out) < 2 || a.exhausted() || a.mayRun(func(e *Edge) bool { return e.Source == fork })[node.Index] {
			continue
		}
		// The node runs only by way of this fork, so one of these edges was taken.
		var taken []expr.Claim
		for _, edge := range fork.Out {
			if edge.Target == node || t.before[edge.Target.Index] {
				taken = append(taken, a.claim(edge))
			}
		}
		for _, edge := range fork.Out {
			t.dead[edge] = a.impossible(a.claim(edge), expr.Any(taken...))
		}
	}
	t.runs = a.mayRun(func(e *Edge) bool { return t.dead[e] })
	t.after[node.Index] = true
	for _, other := range a.order {
		waits, races := false, false
		for _, e := range other.In {
			if !e.Back && t.after[e.Source.Index] {
				waits = true
			} else if !e.Back && t.runs[e.Source.Index] && !t.dead[e] {
				races = other.Rule == AnySuccess || other.Rule == AnyFailed
			}
		}
		t.after[other.Index] = other == node || other.IsFinally || waits && !races
	}
	a.timings[node] = t
	return t
}

// decidingEdges lists the edges whose conditions decide whether the gate runs,
// or open a way round it to what follows it.
func (a *analysis) decidingEdges(gate *Node) []*Edge {
	return remember(a.deciding, gate, func() []*Edge { return a.findDecidingEdges(gate) })
}

func (a *analysis) findDecidingEdges(gate *Node) (deciding []*Edge) {
	if a.steps += len(a.wf.Edges); !slices.ContainsFunc(a.wf.Edges, func(e *Edge) bool { return e.condition.holds != nil }) {
		return nil
	}
	leads, follows := a.walk(gate, sources), a.walk(gate, forwardTargets)
	// sure holds the nodes after whose success the gate runs, whatever the data.
	sure := make([]bool, len(a.wf.Nodes))
	sure[gate.Index], leads[gate.Index] = true, true
	for _, node := range slices.Backward(a.order) {
		if node != gate && leads[node.Index] {
			sure[node.Index] = a.surelyLeadsTo(node, sure)
		}
		for _, edge := range node.Out {
			target := edge.Target
			choosesWay := leads[node.Index] && !sure[node.Index] && (leads[target.Index] || follows[target.Index])
			overtakes := target.Rule == AnySuccess && follows[target.Index] && !follows[node.Index] && node != gate
			if edge.condition.holds != nil && (choosesWay || overtakes) {
				deciding = append(deciding, edge)
			}
		}
	}
	return deciding
}

func (a *analysis) surelyLeadsTo(node *Node, sure []bool) bool {
	var ways []*Edge
	for _, edge := range node.Out {
		if edge.Back || !sure[edge.Target.Index] || edge.Target.Disabled || edge.Target.Rule == AnyFailed {
			continue
		} else if edge.condition.holds == nil {
			return true
		}
		ways = append(ways, edge)
	}
	if len(ways) < 2 {
		return false
	}
	noWay := []expr.Claim{sourceSucceeded}
	for _, edge := range ways {
		noWay = append(noWay, a.claim(edge).Not())
	}
	return a.impossible(noWay...)
}
