package workflow

import (
	"slices"
	"strings"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/workflow/document"
)

// The host cannot tell a payment from its entry in a ledger. So an edit must reach every
// action after the gate that is no aside, itself or by way of an earlier call's answer, unless the member is another's share.

// taker is an action that must get an edit, with what it is given in this workflow.
type taker struct {
	action       string
	data, quoted []datum
	excused      [][]string
	settles      bool
	targets      []target
}

// maxTakers keeps calls of calls from multiplying them. Past it, a child counts as one action that gets nothing.
const maxTakers = 100

// takersAt lists the node, or the actions of its child.
func (a *analysis) takersAt(node, gate *Node) (takers []taker) {
	child := a.children[a.traits[node.Index].Calls]
	switch {
	case !a.isMain(node) || slices.Contains(node.excused, gate):
	case child == nil:
		return []taker{a.takerOf(node)}
	case len(child.gates.takers) > maxTakers:
		return []taker{{action: document.Quote(node.ID), excused: node.excusedEdits}}
	default:
		for _, t := range child.gates.takers {
			takers = append(takers, taker{
				t.action + " in " + child.ID, slices.Concat(a.passedPaths(node, t.paths), a.itemCount(node)), a.passedPaths(node, t.quoted), slices.Concat(t.excused, node.excusedEdits), t.settles,
				a.passedTargets(node, t.targets),
			})
		}
	}
	return takers
}

func (a *analysis) takerOf(node *Node) taker {
	t := taker{action: document.Quote(node.ID), excused: node.excusedEdits, settles: a.settles(node), targets: a.requests[node.Index].targets}
	data, sentences := a.requestOf(node)
	// A memo amends nothing but a remark, and an amount under metadata is not the one that is paid.
	isMemo := func(d datum) bool {
		return d.root == configRoot && slices.ContainsFunc(d.path, func(key string) bool { return remarkWords.ends(key) || key == "metadata" })
	}
	t.data = slices.DeleteFunc(slices.Clone(data), func(d datum) bool { return isMemo(d) && moneyWords.ends(d.name()) })
	t.quoted = slices.DeleteFunc(slices.Clone(sentences), isMemo)
	if a.isMessage(node) {
		t.data = append(t.data, sentences...)
	}
	for _, f := range a.into[configOf(node)] {
		if isMemo(f.to) && (remarkWords.ends(f.from.name()) || contentWords.ends(f.from.name())) {
			t.quoted = append(t.quoted, f.from)
		}
	}
	// A call goes on with the work of an earlier one if it is to the same thing, only stores its id, or takes nothing from the run and pays nothing.
	url, leads := a.urlOf(node), a.leadsTo(node)
	isBare := len(a.into[configOf(node)])+len(a.into[portsOf(node)]) == 0 && !a.hasPurpose(node, commits)
	for _, earlier := range a.wf.Nodes {
		if leads[earlier.Index] && a.hasPurpose(earlier, unknownPurpose, commits) && a.acts(earlier) &&
			(isBare || a.storesIDOf(node, earlier) || strings.HasSuffix(a.urlOf(earlier), "}") && strings.HasPrefix(url, a.urlOf(earlier)+"/")) {
			t.data = append(t.data, a.requests[earlier.Index].data...)
		}
	}
	return t
}

// storesIDOf reports whether all that a PATCH does is put a payment's id on a record that the payment named too.
func (a *analysis) storesIDOf(node, payment *Node) bool {
	config := a.def.Nodes[node.Index].Item.Get("config")
	members := config.Get("body").Members()
	if !strings.EqualFold(config.Get("method").Text(), "PATCH") || len(members) == 0 || !a.hasPurpose(payment, commits) || a.hasPurpose(node, commits) {
		return false
	}
	a.steps += len(a.sentBy(node)) * len(a.sentBy(payment))
	return !slices.ContainsFunc(members, func(member *document.Item) bool {
		return !handle.MatchString(member.Key) || !strings.HasPrefix(member.Text(), "${nodes."+payment.ID+".")
	}) && !slices.ContainsFunc(a.sentBy(node), func(d datum) bool {
		return !d.isHandle() || d.node != payment && !slices.ContainsFunc(a.sentBy(payment), d.overlaps)
	})
}

// waysTo gives the flows by which an edit can reach the data. A call that takes nothing from the run but
// earlier calls' answers goes on with their work, so it gets what they got.
func (a *analysis) waysTo(data []datum, within func(flow) bool) func(flow) bool {
	_, sources := a.sourcesOf(data, isInside)
	hasOwnData := slices.ContainsFunc(sources, func(d datum) bool {
		_, isConstant := a.wf.constants[d.variable]
		return d.root == expr.Variables && !isConstant && (a.wf.variables[d.variable] != nil || a.writers[d.variable] == nil) ||
			d.root == expr.Nodes && !a.acts(d.node) && !a.traits[d.node.Index].Echoes
	})
	return func(f flow) bool { return within(f) && (!f.outside || !hasOwnData) && !a.onlyMentions(f) }
}

// onlyMentions reports whether the flow boils a value down to a yes or no, or writes it into a sentence for a later node.
func (a *analysis) onlyMentions(f flow) bool {
	if f.whole || f.outside {
		return false
	}
	if a.mentions == nil {
		a.mentions = map[owner][]datum{}
		for o, holes := range a.holes {
			for _, h := range holes {
				if h.source == nil && (isTest(h.text) || !a.sendsRequest(o.node) && slices.ContainsFunc(h.text.Parts, func(p expr.Part) bool { return strings.Contains(p.Literal, " ") })) {
					a.mentions[o] = append(a.mentions[o], datum{o, h.path})
				}
			}
		}
	}
	a.steps += len(a.mentions[f.to.owner])
	return slices.ContainsFunc(a.mentions[f.to.owner], f.to.overlaps)
}

func isTest(text *expr.Text) bool {
	if len(text.Parts) != 1 || text.Parts[0].Program == nil {
		return false
	}
	result, _ := text.Parts[0].Program.Check(func(expr.Reference) expr.Type { return expr.Type{} }) // checkTypes reports a mistake.
	return result.Kind == expr.BoolType.Kind
}

func isWait(node *Node) bool { return node.TypeID == "core.flow.wait" || node.TypeID == "core.delay" }

// waitedFor lists what the workflow's waits go by.
func (a *analysis) waitedFor() (data []datum) {
	for _, node := range a.wf.Nodes {
		if isWait(node) {
			data = append(data, givenTo(node)...)
		}
	}
	return data
}

func (a *analysis) noteSteps(h *heeded, e *edit, later []bool) {
	isLater := func(f flow) bool { return later[f.by.Index] || f.by.IsFinally }
	pinned := a.pinnedMembers(e.node)
	for _, binding := range e.node.Artifact {
		if len(binding.Path) == 1 && remarkWords.ends(binding.Path[0]) {
			h.remarks = append(h.remarks, binding.Path)
		}
	}
	for _, node := range a.wf.Nodes {
		if later[node.Index] && isWait(node) {
			h.waits = append(h.waits, a.stepOf(e, later, node, givenTo(node), isLater))
		}
		// What a cycle leads back to is asked about again.
		if !later[node.Index] && !node.IsFinally || e.before[node.Index] || a.exhausted() {
			continue
		}
		for _, t := range a.takersAt(node, e.node) {
			ways := a.waysTo(t.data, isLater)
			s := a.stepOf(e, later, node, t.data, ways)
			s.reach = reach{t.action, slices.Concat(s.paths, pinned[node]), a.partsOfArtifact(e, t.quoted, ways), t.excused, t.settles, nil}
			h.takers = append(h.takers, s)
		}
	}
}

// pinnedMembers lists, for each node, the members that can have only one text when it runs, as behind the gate's edge env == "prod".
// The node is written for that value, so it need not be sent it.
func (a *analysis) pinnedMembers(gate *Node) map[*Node][][]string {
	pinned := map[*Node][][]string{}
	for _, edge := range gate.Out {
		if edge.condition.program == nil {
			continue
		}
		for _, word := range edge.condition.program.Words() {
			text, isText := strings.CutPrefix(word, `"`)
			for _, binding := range gate.Artifact {
				if !isText || binding.Variable == nil || a.exhausted() {
					continue
				}
				differs := expr.ClaimEqual(*binding.Source, expr.String(strings.TrimSuffix(text, `"`)).Real).Not()
				if !a.impossible(a.claim(edge), differs) {
					continue
				}
				otherwise := a.mayRun(func(e *Edge) bool { return e == edge })
				for _, node := range a.wf.Nodes {
					if !otherwise[node.Index] {
						pinned[node] = append(pinned[node], binding.Path)
					}
				}
			}
		}
	}
	return pinned
}

// common lists the parts that both lists of paths hold.
func common(first, second [][]string) (both [][]string) {
	holds := func(paths [][]string, path []string) bool {
		return slices.ContainsFunc(paths, func(other []string) bool { return datum{path: other}.holds(datum{path: path}) })
	}
	for _, path := range slices.Concat(first, second) {
		if holds(first, path) && holds(second, path) && !holds(both, path) {
			both = append(both, path)
		}
	}
	return both
}

// warnIfNoEditReaches tells the author now what an approver would otherwise be the first to learn.
func (a *analysis) warnIfNoEditReaches(gate *Node) {
	h, always := gate.heeded, func(*expr.Program) bool { return true }
	editable, exempt := slices.Concat(h.paths, h.quoted), slices.Clone(h.remarks)
	for _, wait := range h.waits {
		exempt = append(exempt, wait.pathsWhere(always)...)
	}
	optional := skippedAfter(gate, func(edge *Edge) bool { _, canTry := h.settledEdges[edge.Index]; return canTry })
	maySurelyRun := reachedAfter(gate, func(edge *Edge) bool {
		_, canTry := h.settledEdges[edge.Index]
		return canTry || edge.condition.holds == nil
	})
	for _, t := range h.takers {
		got := slices.Concat(t.pathsWhere(always), t.quoted, t.excused, exempt, h.leftBy(t, maySurelyRun, always))
		a.steps += (len(editable) + len(got)) * (len(editable) + len(got))
		if a.exhausted() {
			return
		} else if optional[t.node] {
			continue
		}
		if editable = common(editable, got); editable == nil {
			a.report.Warn(a.def.Nodes[gate.Index].Item.At(), "every edit will be refused, since an edit must reach each node that acts after the gate, and %s would not get it; "+
				"have it send the edited value or, if it need not, give it withoutApproval: [edited] or [edited.MEMBER]", t.action)
			return
		}
	}
}

// ParentReads is what the actions after a call get of its child's variables.
type ParentReads struct {
	// Action names one of them. It is empty if none has to get an edit.
	Action string
	// Paths are those that they all get, each from the name of a variable.
	Paths [][]string
}

// AfterChild is for a node that calls a child. It takes what the actions above the node's own run get of that run.
func (n *Node) AfterChild(above ParentReads) ParentReads {
	if above.Action == "" || n.madeOfChild == nil {
		return n.afterChild
	}
	var paths [][]string
	for _, path := range above.Paths {
		paths = append(paths, n.madeOfChild[path[0]]...)
	}
	return n.afterChild.and(above.Action, paths)
}

// and adds an action that gets those paths.
func (r ParentReads) and(action string, paths [][]string) ParentReads {
	if r.Action == "" {
		return ParentReads{action, paths}
	}
	both := common(r.Paths, paths)
	if len(both) < len(r.Paths) {
		return ParentReads{action, both}
	}
	return ParentReads{r.Action, both}
}

func (n *Node) parentAsTaker(h *heeded, parent ParentReads) []reach {
	if parent.Action == "" {
		return nil
	}
	taker := reach{action: parent.Action + " in the parent"}
	for _, path := range parent.Paths {
		taker.paths = append(taker.paths, h.variables[path[0]]...)
		for _, binding := range n.Artifact {
			if binding.Variable != nil && binding.Variable.Name == path[0] {
				taker.paths = append(taker.paths, slices.Concat(binding.Path, path[1:]))
			}
		}
	}
	return []reach{taker}
}

// noteTakers keeps what a parent, and each child, has to know of the workflow's actions.
func (a *analysis) noteTakers() {
	a.steps = maxAnalysisSteps * 9 / 10 // As in noteUsed.
	always, facts := func(flow) bool { return true }, &a.wf.gates
	waits := a.waitedFor()
	for _, node := range a.wf.Nodes {
		if len(facts.takers) <= maxTakers {
			for _, t := range a.takersAt(node, nil) {
				ways := a.waysTo(t.data, always)
				facts.takers = append(facts.takers, reach{
					t.action, a.variablePaths(slices.Concat(t.data, waits), ways), a.variablePaths(t.quoted, ways), t.excused, t.settles, a.inputTargets(node, t.targets),
				})
			}
		}
		if a.traits[node.Index].Calls != "" {
			a.noteAfterChild(node)
		}
	}
}

// picksOnlyIDs reports whether the data take nothing of a list's results but the ids of its items or their runs.
func (a *analysis) picksOnlyIDs(list *Node, data []datum) bool {
	results, only := datum{outputsOf(list), []string{"results"}}, true
	a.sourcesOf(data, func(f flow) bool {
		if f.from.overlaps(results) && f.by != list {
			var picked []string
			if f.program != nil {
				picked = pickedOfResults(list, f.program)
			}
			only = only && len(picked) > 0 && !slices.ContainsFunc(picked, func(word string) bool { return !handle.MatchString(word) })
		}
		return isInside(f)
	})
	return only
}

func (a *analysis) noteAfterChild(call *Node) {
	later := a.walk(call, func(from *Node, visit func(*Node)) {
		for _, edge := range from.Out {
			if from != call || edge.Target.Rule != AnyFailed {
				visit(edge.Target)
			}
		}
	})
	call.takesArtifacts = a.traits[call.Index].ForEach && a.takesArtifacts(call, later)
	mapping, reads := a.def.Nodes[call.Index].Item.Get("config").Get("outputMapping"), &call.afterChild
	isLater := func(f flow) bool { return later[f.by.Index] && f.by != call }
	inChild := func(got []datum) (paths [][]string) {
		for _, d := range got {
			if theirs := mapping.Get(d.variable); d.root == expr.Variables && theirs != nil {
				paths = append(paths, slices.Concat([]string{theirs.Text()}, d.path))
			}
		}
		return paths
	}
	if mapping != nil {
		call.madeOfChild = map[string][][]string{}
		for name := range a.writers {
			_, got := a.sourcesOf([]datum{{owner: variable(name)}}, isLater)
			if paths := inChild(got); paths != nil {
				call.madeOfChild[name] = paths
			}
		}
	}
	for _, node := range a.wf.Nodes {
		if !later[node.Index] || node == call {
			continue
		}
		for _, t := range a.takersAt(node, call) {
			_, got := a.sourcesOf(t.data, a.waysTo(t.data, isLater))
			if t.excused == nil && (!slices.ContainsFunc(got, datum{outputsOf(call), []string{"results"}}.overlaps) || a.picksOnlyIDs(call, t.data)) {
				*reads = reads.and(t.action, inChild(got))
			}
		}
		if a.exhausted() {
			*reads = ParentReads{Action: document.Quote(node.ID)}
			return
		}
	}
}
