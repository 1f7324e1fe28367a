package workflow

import (
	"slices"

	"github.com/wophost/wophost/internal/expr"
)

// What was worked out before a gate may rest on a value that an approver then edits. Nodes that
// only compute are run again to follow the edit. What a service or a person said cannot be had again.

// basis lists, as paths in a gate's artifact, what a value from before the gate rests on.
type basis struct {
	// members went into the value, by way of the nodes in steps.
	members [][]string
	steps   []*Node
	// lost are those that a service, a child or a person had a hand in on the way.
	lost [][]string
	// siblings were made from the same data, which an edit of them leaves as it was.
	siblings [][]string
}

// textRead is something that a gate's title or description reads.
type textRead struct {
	reference expr.Reference
	basis
}

// maxRedone bounds the work of one edit. What further nodes compute is lost.
const maxRedone = 50

// Edit is an artifact before and after an approver changed it, with the run as it is and as it would then be.
type Edit struct {
	Original, Edited expr.Value
	Before, After    expr.Scope
	// NotRedone are those of the gate's Redone whose results in After are still the old ones.
	NotRedone []*Node
	// Reworked holds what each of the gate's Derived members comes to after the edit. One that cannot be told is empty.
	Reworked []expr.Value
	// Taken reports whether the run went along an edge.
	Taken func(*Edge) bool
}

func (e Edit) changes(path []string) bool {
	before, _ := e.Original.At(path...)
	after, _ := e.Edited.At(path...)
	return canonical(before) != canonical(after) && (before.Real == nil || after.Real == nil || !expr.Equal(before.Real, after.Real))
}

func (e Edit) raises(path []string) bool {
	before, _ := e.Original.At(path...)
	after, _ := e.Edited.At(path...)
	return asksMore(memberName(path), before, after)
}

// Redone lists, in order, the nodes before a gate that only compute, and from data that an edit may change.
func (n *Node) Redone() []*Node { return n.redone }

// unfollowed lists the edited members to which the value cannot be made to fit.
func (n *Node) unfollowed(b basis, edit Edit) [][]string {
	lost := b.lost
	if slices.ContainsFunc(b.steps, func(step *Node) bool { return slices.Contains(edit.NotRedone, step) }) {
		lost = b.members
	}
	followed := withFollowed(nil, n.FollowedMembers(edit))
	siblings := slices.DeleteFunc(slices.Clone(b.siblings), func(path []string) bool { return overlapsAny(followed, path) })
	return slices.DeleteFunc(slices.Concat(lost, siblings), func(path []string) bool { return !edit.changes(path) })
}

// OutdatedReads lists what the gate's title and description read that no longer fits the edited artifact.
func (n *Node) OutdatedReads(edit Edit) (outdated []expr.Reference) {
	for _, read := range n.textReads {
		if len(n.unfollowed(read.basis, edit)) > 0 {
			outdated = append(outdated, read.reference)
		}
	}
	return outdated
}

func overlapsAny(paths [][]string, path []string) bool {
	return slices.ContainsFunc(paths, func(other []string) bool { return datum{path: other}.overlaps(datum{path: path}) })
}

// noteBases keeps what an editable gate's texts, its members and the conditions before it rest on.
func (a *analysis) noteBases(e *edit) {
	gate := e.node
	if !a.traits[gate.Index].IsGate || e.shown == nil {
		return
	}
	// This has its own share of the work: running out of it costs a gate its edits, not a workflow its runs.
	a.steps, a.basisSteps = a.basisSteps, a.steps
	defer func() { a.steps, a.basisSteps = a.basisSteps, a.steps }()
	a.findStale(e)
	a.steps += len(a.order) + len(a.uses)
	for _, node := range a.order {
		traits := a.traits[node.Index]
		onlyComputes := !traits.SideEffect && !traits.IsGate && traits.Calls == "" && !slices.Contains(traits.Outputs, answerOutput)
		if e.before[node.Index] && onlyComputes && len(e.stale[portsOf(node)])+len(e.stale[configOf(node)]) > 0 && len(gate.redone) < maxRedone {
			gate.redone = append(gate.redone, node)
		}
	}
	for _, u := range a.uses {
		if u.into.owner != configOf(gate) || len(u.into.path) == 0 || u.into.path[0] != "title" && u.into.path[0] != "description" {
			continue
		}
		read := a.resolve(gate, u.reference)
		b := a.basisOf(e, isInside, read)
		if a.isMember(e, read) {
			// Its edited value is known, but one that was made from it may have been edited alone.
			b = basis{siblings: b.siblings}
		}
		gate.textReads = append(gate.textReads, textRead{u.reference, b})
	}
	a.noteDerived(e)
	a.noteCompanions(e)
	a.noteChecks(e)
	if a.exhausted() {
		gate.editRefusal = tooIntricate
		a.report.Warn(a.def.Nodes[gate.Index].Item.At(), "every edit will be refused, since %s", tooIntricate)
	}
}

// isMember reports whether the artifact shows the datum itself.
func (a *analysis) isMember(e *edit, d datum) bool {
	return e.shown[0].holds(d) || slices.ContainsFunc(e.node.Artifact, func(b Binding) bool { return b.Source != nil && a.resolve(e.node, *b.Source).holds(d) })
}

// basisOf takes for siblings the members that the data's sources reach along the flows that pass.
func (a *analysis) basisOf(e *edit, passes func(flow) bool, data ...datum) (b basis) {
	isEarlier := func(f flow) bool {
		return f.by != e.node && e.before[f.by.Index] || f.by == e.node && f.to.root != expr.Nodes
	}
	for _, d := range data {
		var beyond []datum
		_, sources := a.sourcesOf([]datum{d}, func(f flow) bool {
			switch {
			case !isEarlier(f) || f.by == e.node:
			case !slices.Contains(e.node.redone, f.by):
				beyond = append(beyond, f.from)
			case !slices.Contains(b.steps, f.by):
				b.steps = append(b.steps, f.by)
			}
			return isEarlier(f)
		})
		_, beyond = a.sourcesOf(beyond, isEarlier)
		members := a.membersAmong(e, sources)
		b.members, b.lost = append(b.members, members...), append(b.lost, a.membersAmong(e, beyond)...)
		// What the gate alone is given for this value is no source of another.
		sources = slices.DeleteFunc(sources, e.shown[0].holds)
		_, results := a.resultsOf(sources, func(f flow) bool { return isEarlier(f) && passes(f) })
		for _, result := range results {
			if path := result.path[min(1, len(result.path)):]; result.overlaps(e.shown[0]) && !overlapsAny(members, path) {
				b.siblings = append(b.siblings, path)
			}
		}
	}
	return b
}

// membersAmong gives the paths at which the artifact shows any of the data as they are.
func (a *analysis) membersAmong(e *edit, data []datum) (paths [][]string) {
	a.steps += len(data) * len(e.node.Artifact)
	for _, binding := range e.node.Artifact {
		if binding.Source == nil {
			continue
		}
		source := a.resolve(e.node, *binding.Source)
		for _, d := range data {
			if source.overlaps(d) {
				paths = append(paths, slices.Concat(binding.Path, d.path[min(len(source.path), len(d.path)):]))
			}
		}
	}
	return paths
}
