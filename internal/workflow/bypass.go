package workflow

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/workflow/document"
)

// unapproved.go sees to it that an action has its approval. The rules here are about
// an approval that would be acted on twice, against its own terms, or not at all.

// acts reports whether a step may change something outside the run.
func (t Traits) acts() bool { return t.SideEffect && !t.ReadOnly && !t.OnlyTells || t.Calls != "" }

func (a *analysis) acts(node *Node) bool { return a.traits[node.Index].acts() }

// findActions gives, for each node, one that acts at or after it with no gate between them, or nil.
func (a *analysis) findActions() []*Node {
	actions := make([]*Node, len(a.wf.Nodes))
	for _, node := range slices.Backward(a.order) {
		if a.asksApproval(node) {
			continue
		} else if a.acts(node) {
			actions[node.Index] = node
		}
		forwardTargets(node, func(target *Node) {
			if actions[node.Index] == nil {
				actions[node.Index] = actions[target.Index]
			}
		})
	}
	return actions
}

// behind marks the nodes that are, or follow, one of those chosen.
func (a *analysis) behind(chosen func(*Node) bool) []bool {
	a.steps += len(a.wf.Nodes) + len(a.wf.Edges)
	marked := make([]bool, len(a.wf.Nodes))
	for _, node := range a.order {
		marked[node.Index] = chosen(node)
		forwardSources(node, func(source *Node) { marked[node.Index] = marked[node.Index] || marked[source.Index] })
	}
	return marked
}

func (e *Edge) isAlwaysTrue() bool { return strings.TrimSpace(e.condition.text) == "true" }

// isChoice reports whether the edge has a condition that can be false.
func (e *Edge) isChoice() bool { return e.condition.holds != nil && !e.isAlwaysTrue() }

func (e *Edge) takesFailure() bool { return e.Target.Rule == AnyFailed || e.Target.Rule == AllComplete }

func (a *analysis) refuseEdge(edge *Edge, format string, nodes ...*Node) {
	a.reportNodes(a.report.Add, a.edgeItems[edge.Index].At(), format, nodes...)
}

// refuseAction is for a step that must not be carried out, even in a stored definition.
func (a *analysis) refuseAction(action *Node, format string, nodes ...*Node) {
	a.reportNodes(a.report.Unsafe, a.def.Nodes[action.Index].Item.At(), format, nodes...)
}

func (a *analysis) reportNodes(report func(document.Place, string, ...any), at document.Place, format string, nodes ...*Node) {
	names := make([]any, len(nodes))
	for i, node := range nodes {
		names[i] = document.Quote(node.ID)
	}
	// Once the analysis has given up, what it could not rule out means nothing.
	if !a.exhausted() {
		report(at, format, names...)
	}
}

func (a *analysis) checkBypasses() {
	a.wf.gates.sends, a.wf.gates.mayNotAsk = slices.ContainsFunc(a.wf.Nodes, a.sendsChange), a.mayNotAsk()
	a.wf.gates.mayAct = slices.ContainsFunc(a.wf.Nodes, func(n *Node) bool { return a.mayAct[n.Index] && !n.withoutApproval })
	if !a.wf.gates.mayAct && !slices.ContainsFunc(a.wf.Nodes, a.acts) || !slices.ContainsFunc(a.wf.Nodes, a.asksApproval) {
		return
	}
	twins := a.findTwins()
	for _, node := range a.wf.Nodes {
		if a.exhausted() || a.report.Full() {
			return
		}
		a.checkFallback(node)
		a.checkSecondTry(node)
		if !a.asksApproval(node) {
			continue
		}
		a.checkUnapproved(node)
		a.checkConditionsBind(node)
		a.checkTwins(node, twins)
		a.checkAbsorbed(node)
		a.checkAbsorbedRejection(node)
		a.checkChildAsks(node)
	}
	a.checkCycleExits()
}

func outcomeIs(outcome string) expr.Claim {
	return expr.ClaimEqual(outputReference(outcomeOutput), expr.String(outcome).Real)
}

// checkConditionsBind refuses a condition on a gate's answer that holds nothing back, because another edge runs its target anyway.
func (a *analysis) checkConditionsBind(gate *Node) {
	approval := granted
	if !a.traits[gate.Index].Editable {
		approval = accepted
	}
	for _, edge := range gate.Out {
		target := edge.Target
		if edge.condition.holds == nil || edge.isAlwaysTrue() || edge.Back || edge.takesFailure() || len(target.In) < 2 || a.actions[target.Index] == nil || a.exhausted() {
			continue
		}
		leads, noWay := a.leadsTo(target), []expr.Claim{approval}
		var ways []*Edge
		for _, way := range gate.Out {
			if way.Target == target || leads[way.Target.Index] {
				noWay, ways = append(noWay, a.claim(way).Not()), append(ways, way)
			}
		}
		if a.impossible(noWay...) {
			continue
		}
		if t := a.timingOf(gate); a.mayRun(func(e *Edge) bool { return e.Source == gate || t.dead[e] })[target.Index] {
			a.refuseEdge(edge, "%s runs even when this condition is false, since another edge leads into %s; lead that edge into %s instead, or test the condition after they have joined",
				a.actions[target.Index], target, gate)
			target.guard.needs = append(target.guard.needs, permission{after: gate, edges: ways,
				reason: fmt.Sprintf("the condition on the edge from %s is false, and another edge runs %s anyway", document.Quote(gate.ID), document.Quote(target.ID))})
		}
	}
}

// sendsChange reports whether the node sends a request that acts, itself or in a child.
func (a *analysis) sendsChange(node *Node) bool {
	child := a.children[a.traits[node.Index].Calls]
	return a.sendsRequest(node) && a.acts(node) || child != nil && child.gates.sends && !node.Disabled
}

// sendsRequest reports whether the node calls a service that its config names.
func (a *analysis) sendsRequest(node *Node) bool {
	return a.traits[node.Index].SideEffect && !node.Disabled && slices.Contains(a.traits[node.Index].Outputs, statusOutput)
}

// findTwins groups the nodes that make the very same request.
func (a *analysis) findTwins() (twins [][]*Node) {
	groups := map[string]int{}
	for _, node := range a.wf.Nodes {
		if !a.sendsRequest(node) || slices.ContainsFunc(node.In, func(e *Edge) bool { return e.targetInput != "" }) {
			continue
		}
		item := a.def.Nodes[node.Index].Item
		request := string(item.Get("config").JSON())
		for _, port := range item.Get("inputs").Members() {
			request += port.Key + string(port.JSON())
		}
		if _, known := groups[request]; !known {
			groups[request], twins = len(twins), append(twins, nil)
		}
		twins[groups[request]] = append(twins[groups[request]], node)
	}
	return slices.DeleteFunc(twins, func(group []*Node) bool { return len(group) < 2 })
}

// checkTwins refuses a request that is made after the gate and also beside it, as when two tiers overlap.
func (a *analysis) checkTwins(gate *Node, twins [][]*Node) {
	for _, group := range twins {
		t := a.timingOf(gate)
		after := slices.IndexFunc(group, func(n *Node) bool { return t.after[n.Index] && t.runs[n.Index] })
		if after < 0 || a.exhausted() || !a.acts(group[0]) {
			continue
		} else if i := slices.IndexFunc(group, func(n *Node) bool { return a.followsFailureBefore(n, t) }); i >= 0 {
			a.reportNodes(a.report.Add, a.placeOf(group[i]), "%s makes the request that waits for %s, unasked, whenever %s fails; lead that edge into a gate. If it needs no approval, give it withoutApproval: true",
				group[i], gate, group[i].In[0].Source)
		} else if i := slices.IndexFunc(group, t.beside); i >= 0 {
			a.report.Add(a.def.Nodes[group[i].Index].Item.At(), "%s can run in the same run as %s, which makes the same request after %s; make their conditions opposites, or lead both ways into one node",
				document.Quote(group[i].ID), document.Quote(group[after].ID), document.Quote(gate.ID))
			for _, pair := range [][2]*Node{{group[i], group[after]}, {group[after], group[i]}} {
				if !pair[0].withoutApproval && !a.isMessage(pair[0]) && len(a.into[configOf(pair[0])]) > 0 {
					pair[0].guard.needs = append(pair[0].guard.needs, permission{unless: pair[1], reason: document.Quote(pair[1].ID) + " has made the same request already"})
				}
			}
		}
	}
}

// followsFailureBefore reports whether the node acts on any failure of a step that leads to a gate.
func (a *analysis) followsFailureBefore(node *Node, gate timing) bool {
	return node.Rule == AnyFailed && a.rankOf(node) == mainAction && len(node.In) == 1 && !node.In[0].isChoice() && gate.before[node.In[0].Source.Index]
}

// checkAbsorbed is for a child whose gate is in a child of its own. When it is cut off, it cannot tell its parent that an approval was missed.
func (a *analysis) checkAbsorbed(call *Node) {
	child, config := a.children[a.traits[call.Index].Calls], a.def.Nodes[call.Index].Item.Get("config")
	if child == nil || !child.gates.nested || config.Get("onChildFailure").Text() != "absorb" || config.Get("onChildRejection").Text() == "absorb" {
		return
	}
	for _, edge := range call.Out {
		if action := a.actions[edge.Target.Index]; action != nil && edge.Target.Rule != AnyFailed && !slices.Contains(edge.condition.reads, "childStatus") {
			a.refuseAction(action, `%s would run when %s fails or is cancelled before its approval; add the condition outputs.childStatus == "completed"`, action, call)
		}
	}
}

// checkAbsorbedRejection refuses to act after a child whose rejection is absorbed, with no look at whether there was one.
func (a *analysis) checkAbsorbedRejection(call *Node) {
	if a.def.Nodes[call.Index].Item.Get("config").Get("onChildRejection").Text() != "absorb" {
		return
	}
	verdicts := []datum{{outputsOf(call), []string{"childRejected"}}}
	for _, name := range a.traits[call.Index].Sets {
		verdicts = append(verdicts, datum{owner: variable(name)})
	}
	tells := func(data []datum) func(datum) bool {
		informed, _ := a.resultsOf(data, isInside)
		return func(d datum) bool { _, _, found := a.find(informed, d); return found }
	}
	// A variable that the child hands back may be tested in its place, but sending one tells a service nothing.
	isTested, isSent := tells(verdicts), tells(verdicts[:1])
	reached := a.unheedingAfter(call, func(edge *Edge) bool { return slices.ContainsFunc(a.tests[edge], isTested) })
	for _, node := range a.wf.Nodes {
		if reached[node.Index] && a.mayChange(node) && !a.asksApproval(node) && !node.withoutApproval && !slices.Contains(node.excused, call) && !slices.ContainsFunc(givenTo(node), isSent) {
			a.refuseAction(node, "%s also runs when the approval in %s is refused; test childRejected on an edge before it. If it needs no approval, give it withoutApproval: true", node, call)
		}
	}
}

// checkFallback refuses a gate that is asked when a node has failed, and whose approval that same failure then blocks.
func (a *analysis) checkFallback(failed *Node) {
	if !slices.ContainsFunc(failed.Out, func(e *Edge) bool { return e.Target.Rule == AnyFailed && !e.Back }) {
		return
	}
	a.steps += len(a.wf.Edges)
	// approver holds, for a node that runs only on that failure, the gate on the way to it.
	blocked, handles, approver := map[*Node]bool{failed: true}, map[*Node]bool{}, map[*Node]*Node{}
	for _, node := range a.order {
		onlyThen := len(node.In) > 0
		for _, edge := range node.In {
			blocked[node] = blocked[node] || !edge.Back && blocked[edge.Source] && (node.Rule == AllSuccess || node.Rule == NoneFailed)
			onlyThen = onlyThen && (edge.Back || handles[edge.Source] || edge.Source == failed && node.Rule == AnyFailed)
		}
		for _, edge := range node.In {
			if gate := approver[edge.Source]; gate != nil && !edge.Back && blocked[node] && a.actions[node.Index] != nil {
				a.refuseEdge(edge, "%s is asked only when %s has failed, and that failure keeps %s from running; join the two ways in a node whose edges say triggerRule: any_success",
					gate, failed, a.actions[node.Index])
			} else if gate != nil && onlyThen && !blocked[node] {
				approver[node] = gate
			}
		}
		if handles[node] = onlyThen && !blocked[node]; handles[node] && a.asksApproval(node) {
			approver[node] = node
		}
	}
}

// checkSecondTry refuses to send a call's body elsewhere on any failure at all, since a call with no answer may have gone through.
func (a *analysis) checkSecondTry(call *Node) {
	bodyOf := func(n *Node) string {
		body := a.def.Nodes[n.Index].Item.Get("config").Get("body")
		if body == nil || !a.acts(n) {
			return ""
		}
		// Neither the order of the members nor the address for a result makes it another request.
		var members []string
		for _, member := range body.Members() {
			if member.Text() != "${resumeUrl}" {
				members = append(members, member.Key+string(member.JSON()))
			}
		}
		return cmp.Or(strings.Join(sortedSet(members), ","), string(body.JSON()))
	}
	// Another service has its own names for the same values.
	valuesOf := func(n *Node) (values []string) {
		for _, f := range a.into[configOf(n)] {
			if f.to.path[0] == "body" {
				values = append(values, f.from.String())
			}
		}
		return sortedSet(values)
	}
	const message = "%s may have gone through though it got no answer, and %s would then do the same again; name the refusals that its edge is for, as in condition: outputs.status == 422 with no triggerRule"
	const wayOut = ". If that is meant, give %[2]s withoutApproval: true"
	standsIn := func(action *Node) bool {
		if action == nil || action == call || action.withoutApproval || a.isMessage(action) || a.hasPurpose(action, undoes, records) {
			return false
		}
		return valuesOf(call) != nil && slices.Equal(valuesOf(call), valuesOf(action)) || a.hasPurpose(call, commits) && a.hasPurpose(action, commits)
	}
	for _, edge := range call.Out {
		action := a.actions[edge.Target.Index]
		edge.needsRefusal = edge.TestsStatus() && a.handlesFailure(edge) && !a.takesUnknownOutcome(edge) && standsIn(action)
		switch {
		case !a.takesUnknownOutcome(edge) || edge.Back || action == nil || bodyOf(call) == "":
		case action.withoutApproval && a.urlOf(action) != a.urlOf(call) || a.hasPurpose(action, undoes, records) && !a.hasPurpose(call, undoes, records):
		case edge.condition.holds != nil && (action == call || action.withoutApproval): // A retry keeps its key.
		case bodyOf(call) == bodyOf(action) && edge.condition.holds == nil && a.urlOf(action) == a.urlOf(call):
			a.refuseAction(action, message, call, action)
		case bodyOf(call) == bodyOf(action) && edge.condition.holds == nil:
			a.refuseAction(action, message+wayOut, call, action)
		case a.handlesFailure(edge) && action != call && a.actsOnApproval(action) && !a.isMessage(action) && valuesOf(call) != nil && slices.Equal(valuesOf(call), valuesOf(action)):
			a.reportNodes(a.report.Add, a.def.Nodes[action.Index].Item.At(), message+wayOut, call, action)
		}
	}
}

// takesUnknownOutcome reports whether the edge is taken when its source got no answer, or only a gateway's timeout.
func (a *analysis) takesUnknownOutcome(edge *Edge) bool {
	if edge.condition.holds == nil {
		return edge.takesFailure()
	}
	return edge.TestsStatus() && a.handlesFailure(edge) && !a.impossible(a.claim(edge), expr.Any(statusIs(0), statusIs(504)))
}

func statusIs(code int64) expr.Claim {
	return expr.ClaimEqual(outputReference(statusOutput), expr.Int(code).Real)
}

// checkCycleExits refuses a plain edge by which one approval acts on every pass of a cycle.
func (a *analysis) checkCycleExits() {
	approved := a.behind(a.asksApproval)
	for _, head := range a.wf.Nodes {
		if !approved[head.Index] || !head.headsCycle() || a.exhausted() {
			continue
		}
		inCycle := a.cycleThrough(head)
		if slices.ContainsFunc(a.wf.Nodes, func(n *Node) bool { return inCycle(n) && a.asksApproval(n) }) {
			continue
		}
		for _, node := range a.wf.Nodes {
			if !inCycle(node) || a.exhausted() {
				continue
			} else if why := a.whyRepeated(node, inCycle); why != "" {
				a.reportNodes(a.report.Add, a.placeOf(node), "%s "+why, node)
			}
		}
		for _, edge := range a.wf.Edges {
			action := a.actions[edge.Target.Index]
			// A node that leads back only when it fails succeeds on the last pass alone.
			goesOn := func(e *Edge) bool {
				return inCycle(e.Target) && !a.impossible(a.claim(e), sourceSucceeded) && !e.TestsStatus()
			}
			if action != nil && !action.withoutApproval && edge.condition.holds == nil && edge.Target.Rule != AnyFailed && inCycle(edge.Source) && !inCycle(edge.Target) && slices.ContainsFunc(edge.Source.Out, goesOn) {
				a.refuseAction(action, "%s runs on every pass of the cycle through %s, on one approval; give its edge the condition that ends the cycle. If it needs no approval, give it withoutApproval: true", action, edge.Source)
			}
		}
	}
}
