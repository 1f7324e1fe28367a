package workflow

import (
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/workflow/document"
)

// checkWhenUnasked refuses a step that follows the gate and still acts when the gate is skipped,
// unless the run came by a branch that was written for that case.
func (c *gateCheck) checkWhenUnasked() {
	c.steps += len(c.wf.Nodes) + len(c.wf.Edges)
	isBranch := map[*Edge]bool{}
	for _, edge := range c.wf.Edges {
		if c.isOtherCase(edge) {
			isBranch[edge], c.branches = true, append(c.branches, edge)
		}
	}
	hasDoubtfulLookup := slices.Contains(c.mayAct, true)
	// runs marks what can run with the gate skipped and no such branch taken.
	runs := make([]bool, len(c.wf.Nodes))
	comesBy := func(e *Edge) bool {
		return !e.Back && runs[e.Source.Index] && !isBranch[e] && !c.standsIn(e.Source) && !c.namesOutcomes(e)
	}
	for _, node := range c.order {
		isLenient := node.Rule == AllComplete || node.Rule == NoneFailed
		switch {
		case node == c.gate || node.Disabled || c.exhausted():
		case !c.onGrant[node.Index]:
			runs[node.Index] = len(node.In) == 0 || isLenient || slices.ContainsFunc(node.In, comesBy)
		case slices.ContainsFunc(node.In, func(e *Edge) bool { return c.onGrant[e.Source.Index] && comesBy(e) }):
			runs[node.Index] = true
		case (c.actions[node.Index] != nil || hasDoubtfulLookup) && (isLenient || slices.ContainsFunc(node.In, comesBy)):
			runs[node.Index] = c.hasWayRound(node, isBranch, comesBy)
		}
		if runs[node.Index] && c.onGrant[node.Index] && c.needsApproval(node) && !c.asksApproval(node) && (!isLenient || !c.reportsVerdict(node)) {
			c.found = append(c.found, unapprovedStep{node: node, isDoubtful: c.hasLoneThreshold() || c.looksLikeNotice(node), isLikelyMeant: c.asksOnlyForLargeAmounts() || c.isOneOfOptionalGates(node), why: fmt.Sprintf(
				"still runs when %s is skipped; lead its other edges into the gate, or give each case that needs no approval an edge with the opposite condition",
				document.Quote(c.gate.ID))})
		}
	}
}

func (c *gateCheck) leadsToGate(e *Edge) bool {
	return !e.Back && (e.Target == c.gate || c.before[e.Target.Index])
}

// isOtherCase reports whether an edge is the else of a way to the gate: its condition rules that way
// out, or stands next to that way's own condition and leads straight to what the gate would allow.
func (c *gateCheck) isOtherCase(edge *Edge) bool {
	if edge.Back || !c.before[edge.Source.Index] || c.leadsToGate(edge) {
		return false
	} else if c.handlesFailure(edge) {
		return edge.isChoice()
	}
	c.steps += len(edge.Source.Out)
	return !slices.ContainsFunc(edge.Source.Out, func(way *Edge) bool {
		isStraight := edge.isChoice() && way.isChoice() && c.onGrant[edge.Target.Index]
		return c.leadsToGate(way) && !isStraight && !c.handlesFailure(way) && !c.impossible(c.claim(edge), c.claim(way))
	})
}

// hasLoneThreshold reports whether all that can skip the gate is a condition on its own edge, with no
// other beside it. That often means "ask only when", and what follows is then meant to go on.
func (c *gateCheck) hasLoneThreshold() bool {
	return len(c.gate.In) == 1 && c.gate.In[0].isChoice() && !slices.ContainsFunc(c.wf.Edges, func(e *Edge) bool {
		return e != c.gate.In[0] && c.before[e.Source.Index] && (e.isChoice() || e.Source.Disabled)
	})
}

// asksOnlyForLargeAmounts reports whether that condition is one like amount > 500, and not one like eligible.
func (c *gateCheck) asksOnlyForLargeAmounts() bool {
	return c.hasLoneThreshold() && c.takesLargeAmounts(c.gate.In[0])
}

func (a *analysis) takesLargeAmounts(edge *Edge) bool {
	return a.capped(edge, true) == nil && slices.ContainsFunc(a.capped(edge, false), isMoney)
}

func isMoney(d datum) bool { return moneyWords.ends(d.name()) }

// isOneOfOptionalGates reports whether the step joins the gate with another beside it, and each is asked for a reason
// of its own, which is all that can skip it. Conditions that exclude each other are tiers, and must cover every case.
func (c *gateCheck) isOneOfOptionalGates(step *Node) bool {
	isReason := func(e *Edge) bool {
		return e.isChoice() && len(e.Target.In) == 1 && c.asksApproval(e.Target) && c.leadsTo(step)[e.Target.Index] && !slices.ContainsFunc(c.capped(e, true), isMoney)
	}
	c.steps += 2 * len(c.wf.Edges)
	if !slices.ContainsFunc(c.gate.In, isReason) || slices.ContainsFunc(c.wf.Edges, func(e *Edge) bool {
		return c.before[e.Source.Index] && (e.Source.Disabled || e.isChoice() && (c.before[e.Target.Index] || !isReason(e)))
	}) {
		return false
	}
	own := c.gate.In[0]
	return slices.ContainsFunc(c.wf.Edges, func(e *Edge) bool {
		return e != own && isReason(e) && c.beside(e.Target) && !c.impossible(c.claim(e), c.claim(own)) &&
			(!slices.EqualFunc(c.tests[e], c.tests[own], datum.overlaps) || c.takesLargeAmounts(e) && c.takesLargeAmounts(own))
	})
}

// hasWayRound reports whether a node that joins the gate's way with others can run although
// no gate on the way to it was asked, and no branch to it was taken.
func (c *gateCheck) hasWayRound(join *Node, isBranch map[*Edge]bool, comesBy func(*Edge) bool) bool {
	c.steps += 3 * (len(c.wf.Nodes) + len(c.wf.Edges))
	leads := c.leadsTo(join)
	// After a node in settled has succeeded, one of those two happens. After one in arrives, that or the join.
	settled, arrives := make([]bool, len(c.wf.Nodes)), make([]bool, len(c.wf.Nodes))
	settles := func(e *Edge) bool {
		if e.Back {
			return c.before[e.Target.Index] || e.Target == c.gate // The next pass decides.
		}
		return settled[e.Target.Index] || isBranch[e] && arrives[e.Target.Index]
	}
	for _, node := range slices.Backward(c.order) {
		i := node.Index
		// An approver may pass on only the large cases, since the rest have an approval already.
		passesOn := c.asksApproval(node) && c.hasLoneThresholdAt(node)
		settled[i] = node == c.gate || passesOn || leads[i] && c.standsIn(node) || node != join && c.takesOne(node, settles)
		arrives[i] = node == join || settled[i] || leads[i] && c.takesOne(node, func(e *Edge) bool { return settles(e) || !e.Back && arrives[e.Target.Index] })
	}
	survivesFailure := slices.ContainsFunc(c.wf.Edges, func(e *Edge) bool { return c.before[e.Source.Index] && (e.takesFailure() || e.TestsStatus()) })
	isSure := slices.ContainsFunc(c.wf.Nodes, func(n *Node) bool { return len(n.In) == 0 && settled[n.Index] })
	switch {
	case join.Rule == AllComplete:
		return !isSure || survivesFailure
	case join.Rule == NoneFailed || join.Rule == AllSuccess && isSure:
		return !isSure
	}
	open := make([]bool, len(c.wf.Nodes))
	for _, node := range c.order {
		if !leads[node.Index] && node != join {
			continue
		}
		open[node.Index] = len(node.In) == 0 || node != join && (node.Rule == AllComplete || node.Rule == NoneFailed) && !isSure ||
			slices.ContainsFunc(node.In, func(e *Edge) bool {
				if !open[e.Source.Index] || !comesBy(e) {
					return false
				} else if c.handlesFailure(e) {
					return true
				}
				return !settled[e.Source.Index] && !c.impossible(append(c.noneOf(e.Source, settles), c.claim(e))...)
			})
	}
	return open[join.Index]
}

// hasLoneThresholdAt reports whether the node's only condition is on its edge to the gate.
func (c *gateCheck) hasLoneThresholdAt(node *Node) bool {
	return slices.ContainsFunc(node.Out, func(e *Edge) bool { return e.Target == c.gate && !e.takesFailure() }) &&
		!slices.ContainsFunc(node.Out, func(e *Edge) bool { return e.Target != c.gate && e.isChoice() && !e.takesFailure() })
}

// noneOf claims that none of the node's edges that count is taken.
func (a *analysis) noneOf(node *Node, counts func(*Edge) bool) (claims []expr.Claim) {
	for _, edge := range node.Out {
		if counts(edge) {
			claims = append(claims, a.claim(edge).Not())
		}
	}
	return claims
}

// takesOne reports whether one of the node's edges that count is taken whenever it succeeds.
func (a *analysis) takesOne(node *Node, counts func(*Edge) bool) bool {
	if node.Disabled {
		return false
	} else if slices.ContainsFunc(node.Out, func(e *Edge) bool { return !e.isChoice() && e.Target.Rule != AnyFailed && counts(e) }) {
		return true
	}
	none := a.noneOf(node, counts)
	return none != nil && a.impossible(append(none, a.succeeded(node))...)
}

// mayNotAsk reports whether the workflow has gates that lead to no action of its own, and can complete with none of them asked.
func (a *analysis) mayNotAsk() bool {
	if !slices.ContainsFunc(a.wf.Nodes, a.asksApproval) {
		return false
	}
	// After a node in settled has succeeded, a gate is asked or the run fails.
	settled, leadsToAction := make([]bool, len(a.wf.Nodes)), make([]bool, len(a.wf.Nodes))
	for _, node := range slices.Backward(a.order) {
		child := a.children[a.traits[node.Index].Calls]
		leadsToAction[node.Index] = a.sendsChange(node) && !node.withoutApproval ||
			slices.ContainsFunc(node.Out, func(e *Edge) bool { return !e.Back && !e.takesFailure() && leadsToAction[e.Target.Index] })
		asks := a.asksApproval(node) && (child == nil || !child.gates.mayNotAsk)
		if asks && leadsToAction[node.Index] {
			return false
		}
		settled[node.Index] = asks || node.TypeID == failType || a.takesOne(node, func(e *Edge) bool { return e.Back || settled[e.Target.Index] })
	}
	return !slices.ContainsFunc(a.wf.Nodes, func(n *Node) bool { return len(n.In) == 0 && settled[n.Index] })
}

// checkChildAsks refuses to take the completion of a child that may have asked nobody for an approval.
func (a *analysis) checkChildAsks(call *Node) {
	if child := a.children[a.traits[call.Index].Calls]; child == nil || !child.gates.mayNotAsk {
		return
	}
	given := func(d datum) bool { return d.node == call || slices.Contains(a.traits[call.Index].Sets, d.variable) }
	untested := a.walk(call, func(from *Node, visit func(*Node)) {
		for _, edge := range from.Out {
			if edge.Target.Rule != AnyFailed && !slices.ContainsFunc(a.tests[edge], given) && !a.traits[edge.Target.Index].IsGate {
				visit(edge.Target)
			}
		}
	})
	for _, node := range a.wf.Nodes {
		if untested[node.Index] && a.mayChange(node) && !a.asksApproval(node) && !node.withoutApproval {
			a.reportNodes(a.report.Add, a.def.Nodes[node.Index].Item.At(), "%s runs even if the child of %s skips its gate; "+
				"there, give the gate autoApprove for the cases that need nobody, and end any other way in core.fail. If it needs no approval, give %[1]s withoutApproval: true", node, call)
		}
	}
}

// succeeded claims what is known of a node's outputs when it has succeeded.
func (a *analysis) succeeded(node *Node) expr.Claim {
	claims := []expr.Claim{sourceSucceeded}
	oneOf := func(reference expr.Reference, values []jsontext.Value) {
		choices := make([]expr.Claim, len(values))
		for i, value := range values {
			choices[i] = expr.ClaimEqual(reference, value)
		}
		if len(choices) > 0 {
			claims = append(claims, expr.Any(choices...))
		}
	}
	if a.traits[node.Index].IsGate {
		claims = append(claims, granted)
	}
	var known []datum
	for _, edge := range node.Out {
		for _, d := range a.tests[edge] {
			switch {
			case slices.ContainsFunc(known, d.holds):
			case d.root == expr.Variables && len(d.path) == 0 && a.wf.variables[d.variable] != nil:
				oneOf(expr.Reference{Root: expr.Variables, Path: []string{d.variable}}, a.wf.variables[d.variable].Enum)
			case d.root != expr.Nodes || len(d.path) != 1:
			case d.node == node && d.path[0] == statusOutput && a.sendsRequest(node):
				oneOf(outputReference(statusOutput), successStatuses)
			default:
				values := a.traits[d.node.Index].OutputTypes[d.path[0]].Values
				oneOf(expr.Reference{Root: expr.Nodes, Path: []string{d.node.ID, d.path[0]}}, values)
				if d.node == node {
					oneOf(outputReference(d.path[0]), values)
				}
			}
			known = append(known, d)
		}
	}
	return expr.All(claims...)
}

var successStatuses = []jsontext.Value{[]byte("200"), []byte("201"), []byte("202"), []byte("204")}
