package workflow

import (
	"cmp"
	"slices"
	"strings"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/workflow/document"
)

// The rules here find graphs in which a step acts without the approval that it
// seems to follow, or does not act on one that was given. A notice looks just like
// a payment, so where the shape may be meant, "condition: true" on the edge says so.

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

func (e *Edge) isMeant() bool { return strings.TrimSpace(e.condition.text) == "true" }

// isChoice reports whether the edge has a condition that can be false.
func (e *Edge) isChoice() bool { return e.condition.holds != nil && !e.isMeant() }

func (e *Edge) takesFailure() bool { return e.Target.Rule == AnyFailed || e.Target.Rule == AllComplete }

func (a *analysis) refuseEdge(edge *Edge, format string, nodes ...*Node) {
	names := make([]any, len(nodes))
	for i, node := range nodes {
		names[i] = document.Quote(node.ID)
	}
	// Once the analysis has given up, what it could not rule out means nothing.
	if !a.exhausted() {
		a.report.Add(a.edgeItems[edge.Index].At(), format, names...)
	}
}

func (a *analysis) checkBypasses() {
	a.wf.gates.sends = slices.ContainsFunc(a.wf.Nodes, a.sendsChange)
	if !slices.ContainsFunc(a.wf.Nodes, a.acts) || !slices.ContainsFunc(a.wf.Nodes, a.asksApproval) {
		return
	}
	races := slices.DeleteFunc(slices.Clone(a.wf.Nodes), func(n *Node) bool {
		return n.Rule != AnySuccess || len(n.In) < 2 || a.actions[n.Index] == nil
	})
	twins := a.findTwins()
	outlivesFailure := a.behind(func(n *Node) bool {
		return slices.ContainsFunc(n.Out, func(e *Edge) bool { return e.takesFailure() || e.TestsStatus() })
	})
	enabled := a.mayRun(func(e *Edge) bool { return e.Source.Disabled })
	for _, node := range a.wf.Nodes {
		if a.exhausted() || a.report.Full() {
			return
		}
		a.checkFallback(node)
		a.checkSecondTry(node)
		a.checkTiers(node)
		if !a.asksApproval(node) {
			continue
		}
		a.checkAfterRefusal(node, slices.ContainsFunc(node.In, func(e *Edge) bool { return outlivesFailure[e.Source.Index] }))
		a.checkOvertaking(node, races)
		a.checkConditionsBind(node)
		a.checkLeadsSomewhere(node)
		a.checkSkips(node)
		a.checkTwins(node, twins)
		a.checkAbsorbed(node)
		if action := a.actionWithout(node, enabled); action != nil {
			a.report.Add(a.def.Nodes[node.Index].Item.At(), "a disabled node before %s skips it, and %s would run unapproved; remove that node and join its edges",
				document.Quote(node.ID), document.Quote(action.ID))
		}
	}
	a.checkCycleExits()
}

// actionWithout finds an action after the gate that is among the nodes that run, although the gate is not.
func (a *analysis) actionWithout(gate *Node, runs []bool) *Node {
	if runs[gate.Index] {
		return nil
	}
	for i, follows := range a.walk(gate, forwardTargets) {
		if follows && runs[i] && a.actions[i] == a.wf.Nodes[i] && !a.wf.Nodes[i].Disabled {
			return a.wf.Nodes[i]
		}
	}
	return nil
}

func outcomeIs(outcome string) expr.Claim {
	return expr.ClaimEqual(outputReference(outcomeOutput), expr.String(outcome).Real)
}

// checkAfterRefusal follows a rejection through the graph, to an action that all_complete lets run with nothing having looked at it.
// A gate is skippable if the run can outlive a failure before it.
func (a *analysis) checkAfterRefusal(gate *Node, skippable bool) {
	if !slices.ContainsFunc(gate.Out, (*Edge).takesFailure) && !skippable {
		return // A rejection ends the run, and so does any failure before it.
	}
	for _, edge := range gate.Out {
		if action := a.actions[edge.Target.Index]; action != nil && edge.takesFailure() &&
			a.impossible(a.claim(edge), outcomeIs("rejected")) && !a.impossible(a.claim(edge), outcomeIs("any other")) {
			a.refuseEdge(edge, `this also leads to %s when %s times out or cannot be asked; name the outcomes that it is for, as in outputs.outcome in ["approved", "timed-out"]`, action, gate)
		}
	}
	// stopped holds the gate and what its rejection skips. loose holds, for a node that runs regardless, the edge that let it.
	stopped, loose := map[*Node]bool{gate: true}, map[*Node]*Edge{}
	showsRefusal := func(d datum) bool {
		return d.root == expr.Nodes && stopped[d.node] && (len(d.path) == 0 || d.path[0] != artifactName) ||
			d.root == expr.Variables && slices.ContainsFunc(a.writers[d.variable], func(writer *Node) bool { return stopped[writer] })
	}
	a.steps += len(a.uses) + len(a.wf.Edges)
	for _, node := range a.order {
		var way *Edge
		skipped, meant := false, false
		for _, edge := range node.In {
			looks := slices.ContainsFunc(a.tests[edge], showsRefusal)
			switch {
			case edge.Back:
			case stopped[edge.Source] && node.Rule == AllComplete:
				// A condition stops such a node only if it is evaluated, and no other edge leads in.
				evaluated := !skippable && !slices.ContainsFunc(node.In, func(e *Edge) bool { return e.Source != gate || e.condition.holds == nil })
				way, meant = edge, meant || edge.isMeant() || looks && evaluated
			case stopped[edge.Source]:
				skipped = true
			case loose[edge.Source] != nil && !looks && node.Rule != AnyFailed:
				way = loose[edge.Source]
			}
		}
		reads := slices.ContainsFunc(slices.Concat(a.into[portsOf(node)], a.into[configOf(node)]), func(f flow) bool { return showsRefusal(f.from) })
		switch {
		case skipped && node.Rule != AnyFailed && (way == nil || node.Rule != AnySuccess):
			stopped[node] = true
		case way == nil || meant || reads || a.asksApproval(node):
		case a.acts(node):
			a.refuseEdge(way, "under all_complete, %s runs after %s is rejected or skipped too; leave the triggerRule out or, if that is meant, say so with condition: true", node, gate)
			return
		default:
			loose[node] = way
		}
	}
}

// behindOtherGate marks the nodes that wait for an approval which does not lead to the gate.
func (a *analysis) behindOtherGate(gate *Node, t timing) []bool {
	return a.behind(func(n *Node) bool { return n != gate && !t.before[n.Index] && a.asksApproval(n) })
}

// checkOvertaking refuses a way into an any_success node that does not wait for the gate. Another gate may stand in for it.
func (a *analysis) checkOvertaking(gate *Node, races []*Node) {
	if len(races) == 0 {
		return
	}
	t := a.timingOf(gate)
	approved := a.behindOtherGate(gate, t)
	onAnyFailure := a.behind(func(n *Node) bool {
		return n.Rule == AnyFailed && slices.ContainsFunc(n.In, func(e *Edge) bool { return e.condition.holds == nil })
	})
	for _, node := range races {
		a.steps += len(node.In)
		if !slices.ContainsFunc(node.In, func(e *Edge) bool { return !e.Back && t.after[e.Source.Index] && t.runs[e.Source.Index] && !t.dead[e] }) {
			continue
		}
		// Ways may join once the approval has been acted on, as for a closing notice.
		guards := slices.ContainsFunc(gate.Out, func(e *Edge) bool { return !t.dead[e] && a.actions[e.Target.Index] == a.actions[node.Index] })
		for _, edge := range node.In {
			switch i := edge.Source.Index; {
			case edge.Back || approved[i] || edge.isMeant():
			case !t.runs[i] && onAnyFailure[i] && guards:
				a.refuseEdge(edge, "this edge leads from a failure or a rejection to %s, round %s; end that way before it or, if that is meant, say so with condition: true", a.actions[node.Index], gate)
			case !t.after[i] && t.runs[i] && !t.dead[edge]:
				a.refuseEdge(edge, "under any_success, this edge lets %s run while %s still waits; leave the triggerRule out, and it waits for the gate unless that is skipped",
					a.actions[node.Index], gate)
			}
		}
	}
}

// checkConditionsBind refuses a condition on a gate's answer that holds nothing back, because another edge runs its target anyway.
func (a *analysis) checkConditionsBind(gate *Node) {
	approval := granted
	if !a.traits[gate.Index].Editable {
		approval = accepted
	}
	for _, edge := range gate.Out {
		target := edge.Target
		if edge.condition.holds == nil || edge.isMeant() || edge.Back || edge.takesFailure() || len(target.In) < 2 || a.actions[target.Index] == nil || a.exhausted() {
			continue
		}
		leads, noWay := a.walk(target, forwardSources), []expr.Claim{approval}
		for _, way := range gate.Out {
			if way.Target == target || leads[way.Target.Index] {
				noWay = append(noWay, a.claim(way).Not())
			}
		}
		if a.impossible(noWay...) {
			continue
		}
		if t := a.timingOf(gate); a.mayRun(func(e *Edge) bool { return e.Source == gate || t.dead[e] })[target.Index] {
			a.refuseEdge(edge, "%s runs even when this condition is false, since another edge leads into %s; lead that edge into %s instead, or test the condition after they have joined",
				a.actions[target.Index], target, gate)
		}
	}
}

// checkLeadsSomewhere catches a forgotten edge: a request goes out beside the gate, and at most a notice waits for the approval.
func (a *analysis) checkLeadsSomewhere(gate *Node) {
	excused := a.behind(func(n *Node) bool { return a.asksApproval(n) || slices.ContainsFunc(n.In, (*Edge).isMeant) })
	before := a.walk(gate, forwardSources)
	beside := slices.DeleteFunc(slices.Clone(a.wf.Nodes), func(n *Node) bool {
		return excused[n.Index] || before[n.Index] || !a.sendsChange(n) || !a.timingOf(gate).beside(n)
	})
	if len(beside) == 0 {
		return
	}
	// Where requests go out on both sides, the one that the gate is about sends what it shows.
	if allowed := a.actionsOnApproval(gate); len(allowed) > 0 {
		shown, _ := a.sourcesOf(givenTo(gate), isInside)
		sendsShown := func(n *Node) bool {
			_, sent := a.sourcesOf(givenTo(n), func(flow) bool { return true })
			return slices.ContainsFunc(sent, func(d datum) bool { _, _, found := a.find(shown, d); return found })
		}
		beside = slices.DeleteFunc(beside, func(n *Node) bool { return !sendsShown(n) })
		if slices.ContainsFunc(allowed, sendsShown) {
			return
		}
	}
	if len(beside) > 0 && !a.exhausted() {
		a.report.Add(a.def.Nodes[gate.Index].Item.At(), "%[2]s does not wait for %[1]s, and so runs unapproved; add an edge from %[1]s to it or, if that is meant, put condition: true on the edge into it",
			document.Quote(gate.ID), document.Quote(beside[0].ID))
	}
}

// actionsOnApproval lists the actions that follow the gate, but for those that report a rejection or any outcome at all.
func (a *analysis) actionsOnApproval(gate *Node) []*Node {
	follows := a.walk(gate, func(from *Node, visit func(*Node)) {
		for _, edge := range from.Out {
			if !edge.Back && (from != gate || edge.Target.Rule != AnyFailed) {
				visit(edge.Target)
			}
		}
	})
	return slices.DeleteFunc(slices.Clone(a.wf.Nodes), func(n *Node) bool {
		return !follows[n.Index] || !a.acts(n) || n.Rule == AllComplete && !slices.ContainsFunc(n.In, (*Edge).isChoice)
	})
}

// sendsChange reports whether the node sends a request that acts, itself or in a child.
func (a *analysis) sendsChange(node *Node) bool {
	child := a.children[a.traits[node.Index].Calls]
	return a.sendsRequest(node) && a.acts(node) || child != nil && child.gates.sends && !node.Disabled
}

// checkSkips refuses a condition that skips the gate as a by-product, while a side path goes on to act: one on a step
// before the gate, or one whose other branch ends elsewhere. A lone condition on the gate's own edge says when to ask.
func (a *analysis) checkSkips(gate *Node) {
	before := a.walk(gate, forwardSources)
	for _, fork := range a.wf.Nodes {
		if !before[fork.Index] || a.exhausted() {
			continue
		}
		a.steps += len(fork.Out)
		var way *Edge
		for _, edge := range fork.Out {
			if edge.isChoice() && !edge.Back && (edge.Target == gate || way == nil && before[edge.Target.Index]) {
				way = edge
			}
		}
		if way == nil || way.Target == gate && !slices.ContainsFunc(fork.Out, func(e *Edge) bool { return e != way && e.isChoice() }) {
			continue
		}
		runs := a.mayRun(func(e *Edge) bool { return e.Source == fork && e.isChoice() })
		for i, excused := range a.behind(func(n *Node) bool {
			return n != gate && !before[n.Index] && (a.asksApproval(n) || slices.ContainsFunc(n.In, (*Edge).isMeant))
		}) {
			runs[i] = runs[i] && !excused
		}
		if action := a.actionWithout(gate, runs); action != nil {
			a.checkSkip(way, gate, action)
		}
	}
}

// checkSkip is for an action that runs without the gate when no condition out of the way's source holds.
func (a *analysis) checkSkip(way *Edge, gate, action *Node) {
	leads := a.walk(action, forwardSources)
	noWay, endsElsewhere := []expr.Claim{sourceSucceeded}, false
	for _, edge := range way.Source.Out {
		switch {
		case !edge.isChoice():
		case edge.Back || edge.Target == action || leads[edge.Target.Index]:
			noWay = append(noWay, a.claim(edge).Not())
		case !edge.takesFailure() && a.impossible(a.claim(edge), a.claim(way)):
			endsElsewhere = true
		}
	}
	if (way.Target != gate || endsElsewhere) && !a.impossible(noWay...) {
		a.refuseEdge(way, "when this condition is false, %[1]s is skipped and %[2]s still runs, by another edge; lead that edge into %[1]s instead or, if that is meant, put condition: true on it", gate, action)
	}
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
		if after < 0 || a.exhausted() {
			continue
		} else if !a.acts(group[0]) {
			a.checkSecondLookup(gate, group)
		} else if i := slices.IndexFunc(group, t.beside); i >= 0 {
			a.report.Add(a.def.Nodes[group[i].Index].Item.At(), "%s can run in the same run as %s, which makes the same request after %s; make their conditions opposites, or lead both ways into one node",
				document.Quote(group[i].ID), document.Quote(group[after].ID), document.Quote(gate.ID))
		}
	}
}

// checkAbsorbed is for a child whose gate is in a child of its own. When it is cut off, it cannot tell its parent that an approval was missed.
func (a *analysis) checkAbsorbed(call *Node) {
	child, config := a.children[a.traits[call.Index].Calls], a.def.Nodes[call.Index].Item.Get("config")
	if child == nil || !child.gates.nested || config.Get("onChildFailure").Text() != "absorb" || config.Get("onChildRejection").Text() == "absorb" {
		return
	}
	for _, edge := range call.Out {
		if action := a.actions[edge.Target.Index]; action != nil && edge.Target.Rule != AnyFailed && !slices.Contains(edge.condition.reads, "childStatus") {
			a.refuseEdge(edge, `%s would run when %s fails or is cancelled before its approval; add the condition outputs.childStatus == "completed"`, action, call)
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
	for _, edge := range call.Out {
		if action := a.actions[edge.Target.Index]; edge.takesFailure() && edge.condition.holds == nil && !edge.Back && action != nil && bodyOf(call) != "" && bodyOf(call) == bodyOf(action) {
			a.refuseEdge(edge, "%s may have gone through though it got no answer, and %s would then do the same again; name the refusals that this edge is for, as in condition: outputs.status == 422 with no triggerRule", call, action)
		}
	}
}

// checkTiers refuses ranges that leave a value out, where a side path then acts on it with no gate at all.
func (a *analysis) checkTiers(fork *Node) {
	var noWay []expr.Claim
	isTier := func(e *Edge) bool { return e.Source == fork && e.condition.program != nil && !e.takesFailure() }
	for _, edge := range fork.Out {
		if isTier(edge) {
			noWay = append(noWay, edge.condition.program.Claim().Not())
		}
	}
	if len(noWay) < 2 || !expr.All(noWay...).IsGap() {
		return
	}
	runs := a.mayRun(isTier)
	for _, gate := range a.wf.Nodes {
		if !a.asksApproval(gate) || a.exhausted() {
			continue
		}
		if action := a.actionWithout(gate, runs); action != nil {
			a.refuseEdge(fork.Out[slices.IndexFunc(fork.Out, isTier)],
				"the conditions out of %s leave a gap, in which %s is skipped and %s still runs; cover every value, as with > 500 and <= 500", fork, gate, action)
			return
		}
	}
}

// checkCycleExits refuses a plain edge by which one approval acts on every pass of a cycle.
func (a *analysis) checkCycleExits() {
	approved := a.behind(a.asksApproval)
	for _, head := range a.wf.Nodes {
		if !approved[head.Index] || !slices.ContainsFunc(head.In, func(e *Edge) bool { return e.Back }) || a.exhausted() {
			continue
		}
		leads, follows := a.walk(head, sources), a.walk(head, targets)
		inCycle := func(n *Node) bool { return leads[n.Index] && follows[n.Index] }
		if slices.ContainsFunc(a.wf.Nodes, func(n *Node) bool { return inCycle(n) && a.asksApproval(n) }) {
			continue
		}
		for _, edge := range a.wf.Edges {
			action := a.actions[edge.Target.Index]
			// A node that leads back only when it fails succeeds on the last pass alone.
			goesOn := func(e *Edge) bool {
				return inCycle(e.Target) && !a.impossible(a.claim(e), sourceSucceeded) && !e.TestsStatus()
			}
			if action != nil && edge.condition.holds == nil && edge.Target.Rule != AnyFailed && inCycle(edge.Source) && !inCycle(edge.Target) && slices.ContainsFunc(edge.Source.Out, goesOn) {
				a.refuseEdge(edge, "this edge is taken on every pass of the cycle, so one approval runs %s again and again; give it the condition that ends the cycle or, if that is meant, condition: true", action)
			}
		}
	}
}
