package workflow

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/workflow/document"
)

// An approver who edits an artifact outdates whatever it was made from, and
// whatever else was made from that. The rules here keep a later step from acting on those.

// edit is a node at which an approver may change data: a gate, or a call of a child that has one.
type edit struct {
	node *Node
	// shown is what the approver may change.
	shown []datum
	// bounded is the part of that which an editRule bounds, and anchored the part that it bounds by its original value.
	bounded, anchored []datum
	// capped is the part that cannot rise at all. Nothing less will do across a call, where no threshold can be tried again.
	capped []datum
	// fixed is the part that cannot change, and so outdates nothing.
	fixed []datum
	// fresh holds the variables that get the edited value, and outdated those that the node sets to an old one.
	fresh    map[string]bool
	outdated []datum
	// advice says what to read instead.
	advice string

	timing
	// stale is what the edit outdates.
	stale traced
	// madeFrom is the part of stale that went into what is shown.
	madeFrom traced
	// unrefreshed caches, for a node that sets a variable, what the edit's node leads to by other ways.
	unrefreshed map[*Node][]bool
}

// checkEdits returns the edits that end the run.
func (a *analysis) checkEdits() (last []*edit) {
	byItem := sync.OnceValue(a.flowsByItem)
	for _, node := range a.wf.Nodes {
		a.noteAnswerReads(node)
		e := a.editAt(node)
		if e == nil || a.report.Full() {
			continue
		}
		e.timing = a.timingOf(node)
		a.noteBases(e)
		if len(a.wf.Finally) == 0 && !slices.ContainsFunc(node.Out, func(edge *Edge) bool { return !e.dead[edge] }) && !slices.ContainsFunc(a.wf.Nodes, e.beside) {
			if node.editEndsRun = true; e.shown != nil {
				last = append(last, e)
			}
			continue
		}
		if e.shown == nil {
			a.refuseAfter(e, "%s offers edit-accept and has no artifact, so an edit would change nothing that follows; give it artifactData", document.Quote(node.ID))
			continue
		}
		a.findStale(e)
		sound := a.report.Count() + len(a.waivables)
		a.checkStaleReads(e)
		// A stale read has its own message, and in a stored definition fails its own step.
		if a.report.Count()+len(a.waivables) == sound {
			a.following(byItem(), func() { a.noteHeeded(e) })
		}
		a.checkEarlierDecisions(e)
		a.notePolicyTiers(e)
		a.checkEditIsRouted(node)
		a.noteEdit(e, &a.wf.gates.editFacts)
		if a.exhausted() {
			a.refuseAfter(e, tooIntricate)
		}
	}
	return last
}

const tooIntricate = "the workflow has too many gates and branches to check that what is approved is what happens; move some into child workflows"

func (a *analysis) refuseAfter(e *edit, format string, args ...any) {
	for _, edge := range e.node.Out {
		if !e.dead[edge] {
			a.report.Unsafe(a.edgeItems[edge.Index].At(), format, args...)
		}
	}
}

func (a *analysis) editAt(node *Node) *edit {
	traits := a.traits[node.Index]
	if child := a.children[traits.Calls]; child != nil {
		return a.editInChild(node, child)
	} else if !traits.Editable {
		return nil
	}
	approved := datum{outputsOf(node), []string{artifactName}}
	e := &edit{node: node, fresh: map[string]bool{}, advice: "read " + approved.String() + " instead, which holds what was approved"}
	if artifact, given := a.artifactOf(node); given {
		e.shown = []datum{artifact}
		a.noteEditRule(e, artifact)
	}
	for _, binding := range node.Artifact {
		if binding.Variable != nil {
			e.fresh[binding.Variable.Name] = true
		}
	}
	return e
}

// noteEditRule finds the members of the artifact that a gate's editRule bounds.
func (a *analysis) noteEditRule(e *edit, artifact datum) {
	a.steps += len(a.expressions)
	for _, x := range a.expressions {
		if x.site.node != e.node || !slices.Contains(x.site.given, "edited") {
			continue
		}
		for _, path := range x.program.Capped("edited", "original") {
			e.capped = append(e.capped, artifact.at(path...))
		}
		for _, path := range x.program.Fixed("edited", "original") {
			e.fixed = append(e.fixed, artifact.at(path...))
		}
		floored := slices.DeleteFunc(x.program.BoundedBelow("edited"), func(path []string) bool { return !hasFloor(memberName(path)) })
		for _, path := range slices.Concat(x.program.Bounded("edited"), floored) {
			e.bounded = append(e.bounded, artifact.at(path...))
			original := datum{variable("original"), path}
			if slices.ContainsFunc(x.program.References(), func(r expr.Reference) bool { return a.resolve(e.node, r).overlaps(original) }) {
				e.anchored = append(e.anchored, artifact.at(path...))
			}
		}
	}
}

// shownOf lists the parts of what is shown that have a source in common with the data.
func (a *analysis) shownOf(e *edit, data ...datum) []datum {
	_, sources := a.sourcesOf(data, func(f flow) bool { return e.before[f.by.Index] })
	_, results := a.resultsOf(sources, func(f flow) bool { return !f.outside && (e.before[f.by.Index] || f.by == e.node) })
	return slices.DeleteFunc(results, func(result datum) bool { return !slices.ContainsFunc(e.shown, result.overlaps) })
}

// unbounded finds one of those that is not among the bounds.
func (a *analysis) unbounded(e *edit, bounds []datum, data ...datum) (member datum, found bool) {
	for _, member := range a.shownOf(e, data...) {
		if !slices.ContainsFunc(bounds, member.overlaps) {
			return member, true
		}
	}
	return datum{}, false
}

func (a *analysis) findStale(e *edit) {
	var sources []datum
	// What a service was asked is not what its answer is made from: editing a draft leaves its topic as it was.
	e.madeFrom, sources = a.sourcesOf(e.shown, func(f flow) bool { return !f.outside && (e.before[f.by.Index] || f.by == e.node) })
	e.stale, _ = a.resultsOf(slices.Concat(sources, e.outdated), func(f flow) bool { return e.before[f.by.Index] })
}

func (a *analysis) checkStaleReads(e *edit) {
	gate := document.Quote(e.node.ID)
	repeated, alsoComputed := a.repeatedAfter(e), a.computedMembers(e)
	a.steps += len(a.uses)
	for _, u := range a.uses {
		reader, read := u.reader(), a.resolve(u.node, u.reference)
		switch {
		case u.namesOnly || read.root == expr.Inputs || e.dead[u.edge] || !e.runs[reader.Index] || reader == e.node && u.edge == nil:
			continue
		case reader == e.node && u.edge.Target == e.node:
			continue
		case e.before[reader.Index]:
			// In a cycle, a call before the gate also comes after it, where only what the pass works out again is new.
			traits := a.traits[reader.Index]
			if !repeated[reader.Index] || !traits.SideEffect && traits.Calls == "" || a.isRepeated(read, repeated) {
				continue
			}
		}
		later := !e.beside(reader)
		member, origin, isStale := a.find(e.stale, read)
		_, _, wentIn := a.find(e.madeFrom, read)
		_, _, isComputedToo := a.find(alsoComputed, read)
		switch {
		case !isStale || a.isFixed(e, read) || later && a.isRefreshed(e, read, reader) || u.edge == nil && a.mayReadOld(e, read, reader, repeated):
		case !later:
			a.refuseStaleRead(e, u, repeated, "%s can run while %s waits, and would read %s from before the approver's edit; put it before the gate, or after it and %s",
				document.Quote(reader.ID), gate, read, e.advice)
		case e.fresh[read.variable] && isComputedToo && u.computes:
			a.refuseStaleRead(e, u, repeated, "the artifact of %s also has a member that is computed from %s, and an approver may edit that alone; %s", gate, read, e.advice)
		case e.fresh[read.variable]:
		case wentIn || member.overlaps(origin):
			a.refuseStaleRead(e, u, repeated, "%s keeps its old value when an approver edits at %s; %s", read, gate, e.advice)
		default:
			a.refuseStaleRead(e, u, repeated, "%s was worked out from %s before an approver could edit at %s; work it out after the gate, or show it in the artifact and %s",
				read, origin, gate, e.advice)
		}
	}
}

// isFixed reports whether the editRule lets nothing change that the datum rests on.
func (a *analysis) isFixed(e *edit, d datum) bool {
	if e.fixed == nil {
		return false
	}
	shown := a.shownOf(e, d)
	a.steps += len(shown) * len(e.fixed)
	return len(shown) > 0 && !slices.ContainsFunc(shown, func(member datum) bool {
		return !slices.ContainsFunc(e.fixed, func(fixed datum) bool { return fixed.holds(member) })
	})
}

// refuseStaleRead lets a call, or a last node that makes the run's output, say that it means the value from before the edit.
func (a *analysis) refuseStaleRead(e *edit, u use, later []bool, format string, args ...any) {
	reader := u.reader()
	if u.edge != nil || !a.sendsRequest(reader) && (!a.traits[reader.Index].Echoes || len(reader.Out) > 0) {
		a.report.Unsafe(u.at, format, args...)
		return
	}
	var names []string
	for _, path := range a.editedPaths(e, a.resolve(u.node, u.reference)) {
		if !slices.ContainsFunc(reader.excusedEdits, func(excused []string) bool { return datum{path: excused}.holds(datum{path: path}) }) {
			names = append(names, strings.Join(slices.Concat([]string{"edited"}, path[:min(len(path), 1)]), "."))
		}
	}
	switch {
	case names == nil:
	case a.isEditRead(e, later):
		a.waivables = append(a.waivables, waivable{at: u.at, node: reader, names: names, isUnsafe: true, message: fmt.Sprintf(format, args...) + ". If it means the value from before the edit"})
	default: // With the waiver, an edit would change nothing.
		a.report.Unsafe(u.at, format, args...)
	}
}

// editedPaths lists the parts of the artifact whose edit outdates the datum. An empty path is all of it.
func (a *analysis) editedPaths(e *edit, d datum) (paths [][]string) {
	if a.traits[e.node.Index].IsGate {
		for _, member := range a.shownOf(e, d) {
			paths = append(paths, member.path[min(len(member.path), len(e.shown[0].path)):])
		}
	}
	if paths == nil {
		return [][]string{nil}
	}
	return paths
}

func (a *analysis) isEditRead(e *edit, later []bool) bool {
	a.steps += len(a.wf.Nodes)
	used, quoted := a.bearing(func(n *Node) bool { return later[n.Index] && n != e.node })
	return !a.traits[e.node.Index].IsGate || len(e.fresh) > 0 || a.partsOfArtifact(e, slices.Concat(used, quoted), func(f flow) bool { return later[f.by.Index] }) != nil
}

// mayReadOld reports whether a call plainly means a value from before the edit: it needs no approval, records the
// old value beside the new, or amends or undoes by its id what an earlier call made.
func (a *analysis) mayReadOld(e *edit, read datum, call *Node, later []bool) bool {
	if !a.sendsRequest(call) || call.withoutApproval {
		return a.sendsRequest(call)
	}
	isID := read.isHandle() && read.root == expr.Nodes && a.sendsChange(read.node) && !a.hasPurpose(read.node, quotes)
	if !a.traits[e.node.Index].IsGate || e.beside(call) || !isID && !a.hasPurpose(call, records) {
		return false
	}
	method := strings.ToUpper(a.def.Nodes[call.Index].Item.Get("config").Get("method").Text())
	if !a.hasPurpose(call, records, undoes) && method != "PUT" && method != "PATCH" && !a.isHold(e, read) {
		return false
	}
	return isID && a.hasPurpose(call, records, undoes) || a.partsOfArtifact(e, a.takerOf(call).data, func(f flow) bool { return later[f.by.Index] && isInside(f) }) != nil
}

// isHold reports whether an id from a call before the gate names something that the edit may amend.
func (a *analysis) isHold(e *edit, id datum) bool {
	_, path, _ := strings.Cut(strings.Replace(addressOf(a.urlOf(id.node)), "//", "", 1), "/")
	isOtherMember := func(path []string) bool {
		name := memberName(path)
		return !moneyWords.ends(name) && !sizeWords.ends(name) && !contentWords.ends(name)
	}
	return slices.ContainsFunc(wordsOf(path), holdWords.ends) ||
		slices.ContainsFunc(wordsOf(id.node.ID), holdWords.ends) && !slices.ContainsFunc(a.editedPaths(e, id), isOtherMember)
}

// computedMembers finds what goes into the artifact other than as a whole variable.
func (a *analysis) computedMembers(e *edit) traced {
	var computed []datum
	for _, binding := range e.node.Artifact {
		if binding.Variable == nil {
			computed = append(computed, e.shown[0].at(binding.Path...))
		}
	}
	set, _ := a.sourcesOf(computed, func(f flow) bool { return !f.outside && (e.before[f.by.Index] || f.by == e.node) })
	return set
}

// repeatedAfter marks what can run after the edit, by way of cycles and later gates' loopbacks too.
func (a *analysis) repeatedAfter(e *edit) []bool {
	return a.walk(e.node, func(from *Node, visit func(*Node)) {
		for _, edge := range from.Out {
			if !e.dead[edge] {
				visit(edge.Target)
			}
		}
		if from.Loopback != nil && from != e.node {
			visit(from.Loopback.Target)
		}
	})
}

func (a *analysis) isRepeated(d datum, repeated []bool) bool {
	return d.node != nil && repeated[d.node.Index] ||
		slices.ContainsFunc(a.writers[d.variable], func(writer *Node) bool { return repeated[writer.Index] })
}

// isRefreshed reports whether every way from the edit to the reader sets the variable anew.
func (a *analysis) isRefreshed(e *edit, d datum, reader *Node) bool {
	a.steps += len(a.writers[d.variable])
	// Cleanup may follow the edit at once.
	return !reader.IsFinally && slices.ContainsFunc(a.writers[d.variable], func(writer *Node) bool {
		if writer == e.node || writer == reader || !e.after[writer.Index] || writer.Disabled || a.exhausted() {
			return false
		}
		if e.unrefreshed == nil {
			e.unrefreshed = map[*Node][]bool{}
		}
		if e.unrefreshed[writer] == nil {
			e.unrefreshed[writer] = a.walk(e.node, func(from *Node, visit func(*Node)) {
				for _, edge := range from.Out {
					// A writer that fails sets nothing.
					if rule := edge.Target.Rule; !e.dead[edge] && (from != writer || rule != AllSuccess && rule != AnySuccess) {
						visit(edge.Target)
					}
				}
			})
		}
		return !e.unrefreshed[writer][reader.Index]
	})
}

// checkEarlierDecisions keeps an edit from outgrowing the approvals that the first value called for.
func (a *analysis) checkEarlierDecisions(e *edit) {
	at := a.def.Nodes[e.node.Index].Item.At("config", "actions")
	var advice string
	// A stored gate can still be accepted or rejected.
	refuse := func(format string, args ...any) {
		if e.node.editEndsRun {
			a.refuseLastEdit(e, fmt.Sprintf(format, args...))
		} else if a.traits[e.node.Index].IsGate {
			a.report.Add(at, format, args...)
			e.node.editRefusal = fmt.Sprintf(format, args...)
		} else {
			a.report.Unsafe(at, format, args...)
		}
	}
	firstStale := func(bounds, data []datum) (datum, bool) {
		for _, d := range data {
			if _, _, stale := a.find(e.stale, d); !stale {
				continue
			} else if member, found := a.unbounded(e, bounds, d); found {
				advice = a.boundAdvice(e, member)
				return d, true
			}
		}
		return datum{}, false
	}
	// Whoever edits was asked, so a rule that would have spared them has no say.
	who := slices.DeleteFunc(a.policyOf(e.node), func(d datum) bool { return d.path[0] == "autoApprove" })
	_, policy := a.sourcesOf(who, func(f flow) bool { return f.by == e.node })
	if d, stale := firstStale(e.bounded, slices.DeleteFunc(policy, func(d datum) bool { return d.node == e.node })); stale && a.traits[e.node.Index].IsGate {
		refuse("%s decides who may pass this gate, and an approver may then edit it; %s", d, advice)
	}
	for _, edge := range a.wf.Edges {
		if !e.before[edge.Source.Index] || edge.Target == e.node || a.exhausted() {
			continue
		}
		if !slices.ContainsFunc(a.tests[edge], func(d datum) bool { _, _, stale := a.find(e.stale, d); return stale }) {
			continue
		}
		reached := a.walk(edge.Target, func(from *Node, visit func(*Node)) {
			if from != e.node {
				forwardTargets(from, visit)
			}
		})
		other := slices.IndexFunc(a.wf.Nodes, func(n *Node) bool { return n != e.node && (n == edge.Target || reached[n.Index]) && a.asksApproval(n) })
		if other < 0 || !a.mayRun(func(e *Edge) bool { return e == edge })[e.node.Index] {
			continue
		}
		a.addTier(e, tier{gate: a.wf.Nodes[other], way: edge}, a.tests[edge])
		if d, stale := firstStale(e.bounded, a.tests[edge]); stale {
			refuse("%s decides whether %s is asked, and an approver here may then edit it; %s", d, document.Quote(a.wf.Nodes[other].ID), advice)
			return
		}
	}
	var approved []datum
	for _, earlier := range a.wf.Nodes {
		if e.before[earlier.Index] && a.traits[earlier.Index].Calls != "" {
			if _, stale := firstStale(e.capped, a.policyOf(earlier)); stale {
				refuse("an approver here may change what decided who was asked in %s; %s", document.Quote(earlier.ID), advice)
				return
			}
		}
		if e.before[earlier.Index] && a.asksApproval(earlier) {
			for _, t := range slices.Concat(e.stale[configOf(earlier)], e.stale[portsOf(earlier)]) {
				approved = append(approved, t.datum)
			}
		}
	}
	// One trace for them all spares a long chain of gates one for each.
	if _, found := a.unbounded(e, e.anchored, approved...); found {
		// A gate that leads here only by timing out has approved nothing.
		approved = slices.DeleteFunc(approved, func(d datum) bool { return a.traits[d.node.Index].IsGate && !a.onGrantOf(d.node)[e.node.Index] })
		if d, stale := firstStale(e.anchored, approved); stale {
			refuse("an approver here may change what %s has approved; %s", document.Quote(d.node.ID), advice)
		}
	}
}

func (a *analysis) boundAdvice(e *edit, member datum) string {
	if child := a.traits[e.node.Index].Calls; child != "" {
		return "bound the edit with an editRule in " + child + " that lets nothing rise, such as edited.amount <= original.amount"
	}
	name := ".amount"
	if len(member.path) > 1 {
		name = "." + strings.Join(member.path[1:], ".")
	}
	if hasFloor(name) {
		return fmt.Sprintf("bound the edit with an editRule, on the side that needs more approval: edited%[1]s >= original%[1]s, or edited%[1]s <= original%[1]s", name)
	}
	return fmt.Sprintf("bound the edit with an editRule, such as edited%[1]s == original%[1]s, for a number edited%[1]s <= original%[1]s, or for a list edited%[1]s.all(x, x in original%[1]s)", name)
}

// checkRacingWrites refuses a node that can change what a gate shows while the gate waits.
func (a *analysis) checkRacingWrites() {
	for _, u := range a.uses {
		gate := u.into.node
		if gate == nil || !a.traits[gate.Index].IsGate || u.reference.Root != expr.Variables || a.exhausted() {
			continue
		}
		name := u.reference.Path[0]
		a.steps += len(a.writers[name])
		for _, writer := range a.writers[name] {
			if a.timingOf(gate).beside(writer) && !a.exhausted() {
				a.report.Unsafe(a.def.Nodes[writer.Index].Item.At(), "%s can change %s while %s waits for its approval; put it before the gate",
					document.Quote(writer.ID), name, document.Quote(gate.ID))
			}
		}
	}
}

// editInChild treats a call as a gate whose artifact is the inputs that an approver in the child may edit.
func (a *analysis) editInChild(call *Node, child *Workflow) *edit {
	e := &edit{node: call, fresh: map[string]bool{}, advice: fmt.Sprintf(
		"have %s keep what was approved in a variable, and take that with outputMapping", child.ID)}
	if a.traits[call.Index].ForEach {
		e.advice = fmt.Sprintf("act on it in %s, or read %s, which holds what each child ended with", child.ID, datum{outputsOf(call), []string{"results"}})
	}
	facts := a.editsIn(call, child)
	for _, name := range facts.edited {
		e.shown = append(e.shown, a.passedAs(call, name)...)
		if !contains(facts.unbounded, name) {
			e.bounded = append(e.bounded, a.passedAs(call, name)...)
		}
	}
	for _, mapped := range a.def.Nodes[call.Index].Item.Get("config").Get("outputMapping").Members() {
		if contains(facts.outdated, mapped.Text()) {
			e.outdated = append(e.outdated, datum{owner: variable(mapped.Key)})
		} else {
			e.fresh[mapped.Key] = true
		}
	}
	e.bounded = append(e.bounded, e.outdated...)
	e.anchored, e.capped = e.bounded, e.bounded
	if e.shown = append(e.shown, e.outdated...); e.shown == nil {
		return nil
	}
	return e
}

// noteEdit keeps what a parent has to know of the edit.
func (a *analysis) noteEdit(e *edit, facts *editFacts) {
	for o := range e.stale {
		if o.root != expr.Variables {
			continue
		} else if a.isFixed(e, datum{owner: o}) {
			facts.fixed = append(facts.fixed, o.variable)
			continue
		}
		if len(e.madeFrom[o]) > 0 {
			facts.edited = append(facts.edited, o.variable)
			if _, found := a.unbounded(e, e.capped, datum{owner: o}); found {
				facts.unbounded = append(facts.unbounded, o.variable)
			}
		}
		if !e.fresh[o.variable] && !slices.ContainsFunc(a.writers[o.variable], func(w *Node) bool { return w != e.node && e.after[w.Index] }) {
			facts.outdated = append(facts.outdated, o.variable)
		}
	}
	facts.edited, facts.unbounded, facts.outdated = sortedSet(facts.edited), sortedSet(facts.unbounded), sortedSet(facts.outdated)
	facts.fixed = sortedSet(facts.fixed)
}

func sortedSet(names []string) []string {
	slices.Sort(names)
	return slices.Compact(names)
}
