package workflow

import (
	"fmt"
	"slices"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/workflow/document"
)

// The one rule about graphs: for every gate, a step that acts has a place that its author wrote down.
// It leads to the gate, waits for the gate's grant, lies on a branch that is taken instead, or says
// withoutApproval. One that is plainly not what the gate is there for gets only a warning.
//
// Two questions cover every run: what can act once the gate is asked and until it is granted (this
// file), and what that follows the gate can act when it is not asked at all (unasked.go).

// gateCheck holds what is known while those questions are put about one gate.
type gateCheck struct {
	*analysis
	timing
	gate *Node
	// onGrant marks the nodes that its grant leads to.
	onGrant []bool
	// branches are the edges by which the author chose to go on without its grant.
	branches []*Edge
	// found lists the steps that break the rule, each once.
	found []unapprovedStep
}

type unapprovedStep struct {
	node *Node
	// why completes a sentence that starts with the node's name.
	why string
	// isDoubtful marks a shape that is also a common way to write something harmless.
	isDoubtful bool
	// isLikelyMeant marks one that is only warned of.
	isLikelyMeant bool
}

func (a *analysis) onGrantOf(gate *Node) []bool {
	dead := a.timingOf(gate).dead
	return remember(a.onGrants, gate, func() []bool {
		return a.walk(gate, func(from *Node, visit func(*Node)) {
			for _, edge := range from.Out {
				if !edge.Back && edge.Target.Rule != AnyFailed && (from != gate || !dead[edge]) {
					visit(edge.Target)
				}
			}
		})
	})
}

func (a *analysis) checkUnapproved(gate *Node) {
	a.Pace()
	c := &gateCheck{analysis: a, timing: a.timingOf(gate), gate: gate, onGrant: a.onGrantOf(gate)}
	c.checkWhileUngranted()
	c.checkWhenUnasked()
	// Once the analysis has given up, what it could not rule out means nothing.
	if a.exhausted() {
		return
	}
	for _, step := range c.found {
		refusal := waivable{at: a.placeOf(step.node), node: step.node, message: document.Quote(step.node.ID) + " " + step.why}
		if !a.sendsChange(step.node) {
			refusal.message += ". A GET counts as acting if it is sent an amount, or if nothing later uses its answer"
		}
		// A step that another gate approves is not told to do without that one too.
		if c.followsAnotherGrant(step.node) {
			refusal.message, refusal.names = refusal.message+". If it need not wait for that gate", []string{gate.ID}
		} else {
			refusal.message += ". If it needs no approval"
		}
		message := refusal.message + ", " + a.waiver(step.node, refusal.names...)
		if step.isLikelyMeant || c.isNotice(step.node) {
			a.report.Warn(refusal.at, "%s", message)
			continue
		}
		// One mistake is often a mistake for several gates.
		if i, isRefused := a.unapproved[step.node]; isRefused {
			a.waivables[i].names = append(a.waivables[i].names, refusal.names...)
		} else {
			a.unapproved[step.node], a.waivables = len(a.waivables), append(a.waivables, refusal)
		}
		if a.report.Stored && !step.isDoubtful && a.sendsChange(step.node) {
			c.guardAgainst(step.node, message)
		}
	}
}

func (c *gateCheck) followsAnotherGrant(step *Node) bool {
	c.steps += len(c.wf.Nodes)
	return slices.ContainsFunc(c.wf.Nodes, func(n *Node) bool { return n != c.gate && c.asksApproval(n) && c.leadsTo(step)[n.Index] })
}

// isNotice reports whether the step is plainly not what the gate is there for: another call acts on the grant,
// and this one is a message, or housekeeping that sends nothing of what is shown.
func (c *gateCheck) isNotice(step *Node) bool {
	c.steps += len(c.wf.Nodes)
	return c.isAside(step) && (c.isMessage(step) && !c.hasPurpose(step, commits) || !c.sendsShown(step)) && slices.ContainsFunc(c.wf.Nodes, func(n *Node) bool {
		return c.onGrant[n.Index] && c.isMain(n) && c.sendsShown(n)
	})
}

// guardAgainst fails a step of a stored definition in just those runs in which it lacks its approval.
func (c *gateCheck) guardAgainst(step *Node, message string) {
	leads, allowed := c.leadsTo(step), permission{reason: message, gates: []*Node{c.gate}}
	for _, other := range c.wf.Nodes {
		if leads[other.Index] && c.standsIn(other) && step.Rule != AllComplete {
			allowed.gates = append(allowed.gates, other)
		}
	}
	for _, edge := range c.branches {
		if edge.Target == step || leads[edge.Target.Index] {
			allowed.edges = append(allowed.edges, edge)
		}
	}
	step.guard.needs = append(step.guard.needs, allowed)
}

// needsApproval reports whether the rule applies to the node.
func (c *gateCheck) needsApproval(node *Node) bool {
	return node != c.gate && c.mayChange(node) && !node.withoutApproval && !slices.Contains(node.excused, c.gate) &&
		!slices.ContainsFunc(c.found, func(step unapprovedStep) bool { return step.node == node })
}

// standsIn reports whether the node's approval can take the place of the gate's. A child that is
// not at hand may have a gate, and is judged when the two are linked.
func (c *gateCheck) standsIn(node *Node) bool {
	calls := c.traits[node.Index].Calls
	return node != c.gate && !c.before[node.Index] && (c.asksApproval(node) || calls != "" && c.children[calls] == nil)
}

// isVerdict reports whether the datum says how the gate ended.
func (c *gateCheck) isVerdict(d datum) bool {
	if d.root == expr.RunFacts {
		return slices.Contains(d.path, "outcome")
	}
	return d.owner == outputsOf(c.gate) && len(d.path) > 0 && slices.Contains([]string{outcomeOutput, errorOutput, "childStatus", "childRejected"}, d.path[0])
}

// sendsVerdict reports whether the node tells its service how the gate ended.
func (c *gateCheck) sendsVerdict(node *Node) bool {
	_, sent := c.sourcesOf(givenTo(node), func(f flow) bool { return !f.outside && f.by != c.gate })
	return slices.ContainsFunc(sent, c.isVerdict)
}

// reportsVerdict reports whether the node sends the verdict because it is meant for a refusal too. A payment may
// carry one for the record, so a request made of what the gate shows is a report only if another step acts on the grant.
func (c *gateCheck) reportsVerdict(node *Node) bool {
	sendsData := func(n *Node) bool { return !c.isMessage(n) && c.sendsShown(n) }
	if !c.sendsVerdict(node) || !sendsData(node) {
		return c.sendsVerdict(node)
	}
	follows := c.walk(node, forwardTargets)
	return slices.ContainsFunc(c.wf.Nodes, func(n *Node) bool {
		return n != node && c.onGrant[n.Index] && !follows[n.Index] && n.Rule != AllComplete && c.actsOnApproval(n) && !c.isMessage(n)
	})
}

// endedAs claims an outcome of the gate, as an edge out of it or a later one would name it.
func (c *gateCheck) endedAs(outcome string) expr.Claim {
	later := expr.Reference{Root: expr.Nodes, Path: []string{c.gate.ID, outcomeOutput}}
	return expr.All(outcomeIs(outcome), expr.ClaimEqual(later, expr.String(outcome).Real))
}

// namesOutcomes reports whether the edge's condition picks the gate's outcomes that it is for.
// One that only rules some out also lets through a gate that could not be asked.
func (c *gateCheck) namesOutcomes(edge *Edge) bool {
	if !c.traits[c.gate.Index].IsGate {
		return slices.ContainsFunc(c.tests[edge], c.isVerdict)
	}
	return c.testsOutcome(edge) && c.impossible(c.claim(edge), c.endedAs("any other"))
}

func (c *gateCheck) testsOutcome(edge *Edge) bool {
	return slices.ContainsFunc(c.tests[edge], datum{outputsOf(c.gate), []string{outcomeOutput}}.holds)
}

// handlesFailure reports whether the edge is taken only when its source has failed.
func (a *analysis) handlesFailure(edge *Edge) bool {
	return edge.Target.Rule == AnyFailed ||
		edge.TestsStatus() && a.sendsRequest(edge.Source) && (!slices.Contains(edge.condition.reads, statusOutput) ||
			a.impossible(a.claim(edge), expr.Any(statusIs(200), statusIs(201), statusIs(202), statusIs(204))))
}

// standing is where a node or an edge is while the gate has been asked and not granted. A later one outweighs an earlier.
type standing int

const (
	// notTaken is no part of a run that asks the gate.
	notTaken standing = iota
	// held waits for the grant.
	held
	// chosen lies on a branch that names its case, or behind another approval.
	chosen
	// afterFailure lies on a branch for failures of any kind, which may report one but not rejoin the approved way.
	afterFailure
	// loose runs regardless.
	loose
)

// way is a standing, with the edge that brought it about.
type way struct {
	standing
	cause *Edge
}

// checkWhileUngranted refuses a step that can act while the gate waits, or after it was refused.
func (c *gateCheck) checkWhileUngranted() {
	c.steps += len(c.wf.Nodes) + len(c.wf.Edges)
	ways := make([]way, len(c.wf.Nodes))
	approved := c.approvedElsewhere()
	for _, node := range c.order {
		w := c.wayInto(node, ways)
		switch {
		case node.IsFinally || node.Disabled:
			continue
		case c.before[node.Index] || node == c.gate:
			ways[node.Index] = way{standing: loose}
			continue
		case w.standing < afterFailure || w.standing == afterFailure && !c.onGrant[node.Index]:
		case w.cause == nil && approved[node.Index]:
			c.checkOwnApprovalIsEnough(node)
		case c.needsApproval(node) && !c.reportsVerdict(node) && (!c.asksApproval(node) || c.onGrant[node.Index] && node.Rule == AllComplete || w.cause == nil):
			c.refuseUngranted(node, w)
		}
		// Another approver overrules a rejection only where an edge names that outcome.
		if c.standsIn(node) && w.cause != nil && w.cause.Source != c.gate && w.cause.Target.Rule != AllComplete {
			w = way{standing: chosen}
		}
		ways[node.Index] = w
	}
	c.checkCleanup(ways)
}

// approvedElsewhere marks the nodes beside the gate that wait for an approval of their own.
// If the gate leads to no action, an edge was forgotten, and it marks none.
func (c *gateCheck) approvedElsewhere() []bool {
	child := c.children[c.traits[c.gate.Index].Calls]
	if (child == nil || !child.gates.sends) && !slices.ContainsFunc(c.wf.Nodes, func(n *Node) bool { return c.onGrant[n.Index] && c.acts(n) }) {
		return make([]bool, len(c.wf.Nodes))
	}
	return c.behindOnly(func(n *Node) bool { return n != c.gate && c.asksApproval(n) || c.standsIn(n) })
}

// checkOwnApprovalIsEnough reports a step that has another gate's grant, unless it says that this one is not its concern.
func (c *gateCheck) checkOwnApprovalIsEnough(node *Node) {
	if child := c.children[c.traits[c.gate.Index].Calls]; c.needsApproval(node) && (child == nil || !child.gates.sends) {
		// A gate that leads only to a message was probably meant for this step.
		hasOwnStep := slices.ContainsFunc(c.wf.Nodes, func(n *Node) bool { return c.onGrant[n.Index] && c.isMain(n) && !c.isMessage(n) })
		c.found = append(c.found, unapprovedStep{node: node, isDoubtful: true, isLikelyMeant: hasOwnStep, why: fmt.Sprintf(
			"has another gate's approval, and does not wait for %s; add an edge from that gate", document.Quote(c.gate.ID))})
	}
}

// sendsShown reports whether what the node sends and what the gate shows are worked out from anything in common.
func (c *gateCheck) sendsShown(node *Node) bool {
	always := func(flow) bool { return true }
	shown, _ := c.sourcesOf(givenTo(c.gate), always)
	_, sent := c.sourcesOf(givenTo(node), always)
	return slices.ContainsFunc(sent, func(d datum) bool { _, _, found := c.find(shown, d); return found })
}

// behindOnly marks the nodes that are, or follow, one of those other gates, and to which no branch leads round it.
func (c *gateCheck) behindOnly(isOther func(*Node) bool) []bool {
	approved := c.behind(isOther)
	skirts := make([]bool, len(c.wf.Nodes))
	for _, node := range c.order {
		skirts[node.Index] = !isOther(node) && slices.ContainsFunc(node.In, func(e *Edge) bool {
			return !e.Back && !c.dead[e] && (skirts[e.Source.Index] || e.isChoice() && !approved[e.Source.Index])
		})
	}
	for i := range approved {
		approved[i] = approved[i] && !skirts[i]
	}
	return approved
}

// wayInto joins the edges into a node by its trigger rule.
func (c *gateCheck) wayInto(node *Node, ways []way) (joined way) {
	if len(node.In) == 0 {
		return way{standing: loose}
	}
	var waitsFor *Edge
	for _, edge := range node.In {
		if edge.Back {
			continue
		}
		w := c.wayAlong(edge, ways[edge.Source.Index])
		if w.standing == held && (waitsFor == nil || waitsFor.Source != c.gate) {
			waitsFor = edge
		}
		if w.standing > joined.standing || w.standing == joined.standing && joined.cause == nil {
			joined = w
		}
	}
	follows := waitsFor != nil || slices.ContainsFunc(node.In, func(e *Edge) bool { return e.Source == c.gate })
	switch {
	case waitsFor == nil && !follows:
	case node.Rule == AllSuccess || node.Rule == NoneFailed:
		return way{standing: held}
	case node.Rule == AllComplete && !slices.ContainsFunc(c.gate.Out, (*Edge).takesFailure) && !c.mayBeCutOff(waitsFor.Source):
		return way{standing: held} // A refusal ends the run.
	case node.Rule == AllComplete && waitsFor != nil:
		return way{loose, waitsFor}
	case node.Rule == AnySuccess && joined.standing == loose && joined.cause == nil && !c.isOvertaken(node, ways):
		return way{standing: chosen}
	case joined.standing == loose && joined.cause == nil:
		joined.cause = node.In[0]
	}
	return joined
}

// mayBeCutOff reports whether a failure beside the gate, which the run outlives, can skip a node that waits for the gate.
func (c *gateCheck) mayBeCutOff(node *Node) bool {
	if node == c.gate {
		return false
	}
	leads := c.leadsTo(node)
	return slices.ContainsFunc(c.wf.Edges, func(e *Edge) bool {
		return leads[e.Source.Index] && c.beside(e.Source) && (e.takesFailure() || e.TestsStatus())
	})
}

// isOvertaken reports whether an edge into the node needs neither the gate nor one that stands in for it.
func (c *gateCheck) isOvertaken(node *Node, ways []way) bool {
	approved := c.behindOnly(c.standsIn)
	return slices.ContainsFunc(node.In, func(e *Edge) bool {
		return !e.Back && !approved[e.Source.Index] && c.wayAlong(e, ways[e.Source.Index]).standing == loose
	})
}

func (c *gateCheck) wayAlong(edge *Edge, from way) way {
	isLenient := edge.Target.Rule == AllComplete || edge.Target.Rule == NoneFailed
	switch {
	case edge.Source == c.gate && !edge.takesFailure() || from.standing == held:
		return way{standing: held}
	case from.standing == notTaken || c.dead[edge] && edge.Source != c.gate:
		if isLenient && (from.standing == notTaken || edge.condition.holds == nil) {
			return way{standing: loose}
		}
		return way{}
	case c.namesOutcomes(edge):
		c.branches = append(c.branches, edge)
		return way{chosen, edge}
	case edge.Source == c.gate && (edge.Target.Rule == AllComplete || c.testsOutcome(edge)):
		return way{loose, edge}
	case edge.Source == c.gate || edge.Target.Rule == AnyFailed || c.before[edge.Source.Index] && c.handlesFailure(edge):
		return way{afterFailure, edge}
	}
	return from
}

func (c *gateCheck) refuseUngranted(node *Node, w way) {
	gate, step := document.Quote(c.gate.ID), unapprovedStep{node: node}
	switch {
	case w.cause == nil:
		step.why = fmt.Sprintf("does not wait for %s; add an edge from the gate to it, or make their conditions opposites", gate)
	case w.standing == afterFailure && w.cause.Source == c.gate:
		step.why = fmt.Sprintf(`also runs after %s is rejected, by way of %s; end that branch before it, or name the outcomes that it is for, as in outputs.outcome == "timed-out"`,
			gate, document.Quote(w.cause.Target.ID))
	case w.standing == afterFailure:
		step.why = fmt.Sprintf("also runs when %s fails, with no grant from %s; end that branch before it", document.Quote(w.cause.Source.ID), gate)
	case w.cause.Source == c.gate && c.testsOutcome(w.cause) && !c.namesOutcomes(w.cause):
		step.why = fmt.Sprintf(`also runs when %s times out or cannot be asked; name the outcomes that its edge is for, as in outputs.outcome in ["approved", "timed-out"]`, gate)
	case w.cause.Target.Rule == AllComplete:
		step.why = fmt.Sprintf("runs under all_complete after %s is rejected too; leave the triggerRule out, or test the gate's outcome on an edge before it", gate)
	default:
		step.why = fmt.Sprintf("can run under %s while %s still waits; leave the triggerRule out", w.cause.Target.Rule, gate)
	}
	step.isDoubtful = c.looksLikeNotice(node) || c.sendsVerdict(node)
	c.found = append(c.found, step)
}

// looksLikeNotice is for stored definitions, whose authors could not say withoutApproval. It holds
// for a step that sends nothing of what the gate shows, where another step waits for the grant and does.
func (c *gateCheck) looksLikeNotice(node *Node) bool {
	if !c.report.Stored {
		return false
	}
	showsNothing := len(c.into[portsOf(c.gate)])+len(c.into[configOf(c.gate)]) == 0
	return !c.sendsShown(node) && slices.ContainsFunc(c.wf.Nodes, func(n *Node) bool {
		return n != node && c.onGrant[n.Index] && c.acts(n) && (showsNothing || c.sendsShown(n))
	})
}

// checkCleanup applies the rule to finally, where a call runs once any that it undoes was sent.
func (c *gateCheck) checkCleanup(ways []way) {
	for _, node := range c.wf.Finally {
		if !c.needsApproval(node) || c.reportsVerdict(node) && node.Undoes == nil {
			continue
		}
		why := fmt.Sprintf("is in finally, and runs even if %s is rejected; put it after the gate, or add an edge from the approved call that it undoes", document.Quote(c.gate.ID))
		early := slices.IndexFunc(node.Undoes, func(call *Node) bool { return ways[call.Index].standing > chosen })
		if early >= 0 {
			why = fmt.Sprintf("is in finally, and runs once %s was sent, even if %s is then rejected; put it after the gate", document.Quote(node.Undoes[early].ID), document.Quote(c.gate.ID))
		}
		if early >= 0 || node.Undoes == nil {
			c.found = append(c.found, unapprovedStep{node: node, why: why})
		}
	}
}
