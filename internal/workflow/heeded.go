package workflow

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/workflow/document"
)

// An artifact often shows more than the next steps read, such as the amount of an
// invoice that is paid by its id. That is sound until someone edits such a member.

// reach is the part of an artifact, or of a child's variables, that something gets.
type reach struct {
	// action names the node that gets it.
	action string
	paths  [][]string
	// quoted are only written into a sentence. That uses a text, but merely mentions a number.
	quoted [][]string
	// excused are the paths in an artifact that the action says it need not get.
	excused [][]string
	// settles says that the action may pay or release more than it is sent.
	settles bool
	// targets are the variables that say which thing a child's action is about.
	targets []target
}

// in lists the paths that count as got, for an artifact with these values.
func (r reach) in(artifact expr.Value) [][]string {
	read := slices.Concat(r.paths, r.excused)
	for _, path := range r.quoted {
		if value, _ := artifact.At(path...); value.Real.Kind() != '0' {
			read = append(read, path)
		}
	}
	return read
}

// heeded says which parts of a gate's artifact have a bearing on what follows it.
type heeded struct {
	reach
	// acts says that something after the gate does.
	acts bool
	// takers has an entry for each action that must get an edit.
	takers, waits []step
	// remarks are members that may be for a message alone.
	remarks      [][]string
	settledEdges map[int][][]string
	// variables gives the parts that go into each variable which is worked out after the gate.
	variables map[string][][]string
}

// bearing lists what the chosen nodes decide by or act on. If one of them sends a request
// that is no message or aside, what any request only quotes in a sentence is listed apart.
func (a *analysis) bearing(chosen func(*Node) bool) (used, quoted []datum) {
	sendsData := false
	for _, node := range a.wf.Nodes {
		if !chosen(node) {
			continue
		}
		for _, edge := range node.Out {
			used = append(used, a.tests[edge]...)
		}
		traits := a.traits[node.Index]
		switch child := a.children[traits.Calls]; {
		case traits.IsGate:
			used = append(used, a.policyOf(node)...)
		case child != nil:
			used, sendsData = append(used, a.usedByChild(node, child)...), sendsData || child.gates.sends
		// A value that is only shown again or passed along counts where it ends up.
		case traits.OnlyTells || node.withoutApproval || traits.Echoes && len(node.Out) > 0:
		case traits.Calls == "" && len(traits.Sets) == 1 && len(a.from[variable(traits.Sets[0])]) > 0:
		case a.sendsChange(node) && node.excusedEdits == nil:
			data, sentences := a.requestOf(node)
			used, quoted, sendsData = append(used, data...), append(quoted, sentences...), sendsData || !a.isMessage(node) && !a.isAside(node)
		default:
			used, sendsData = append(used, givenTo(node)...), sendsData || a.acts(node)
		}
	}
	if !sendsData {
		return append(used, quoted...), nil
	}
	return used, quoted
}

// usedByChild lists the parts of what a call passes that have a bearing in the child, or that it hands back.
func (a *analysis) usedByChild(call *Node, child *Workflow) []datum {
	paths := slices.Clone(child.gates.used)
	for _, mapped := range a.def.Nodes[call.Index].Item.Get("config").Get("outputMapping").Members() {
		paths = append(paths, []string{mapped.Text()})
	}
	return slices.Concat(a.passedPaths(call, paths), a.itemCount(call))
}

// passedPaths gives the data of a call that become those paths of its child's variables.
func (a *analysis) passedPaths(call *Node, paths [][]string) (used []datum) {
	a.steps += len(paths)
	for _, path := range paths {
		for _, passed := range a.passedAs(call, path[0]) {
			if a.traits[call.Index].ForEach && (path[0] == ItemVariable || path[0] == IndexVariable) {
				passed = passed.at(anyItem)
			}
			used = append(used, passed.at(path[1:]...))
		}
	}
	return used
}

// itemCount stands for how many items a list has, which matters whatever is read of them.
func (a *analysis) itemCount(call *Node) (count []datum) {
	if a.traits[call.Index].ForEach {
		for _, items := range a.passedAs(call, ItemVariable) {
			count = append(count, items.at(anyItem, anyItem))
		}
	}
	return count
}

// variablePaths lists the parts of variables that the data are worked out from, each from the variable's name.
func (a *analysis) variablePaths(data []datum, passes func(flow) bool) (paths [][]string) {
	_, all := a.sourcesOf(data, passes)
	for _, d := range all {
		if d.root == expr.Variables {
			paths = append(paths, slices.Concat([]string{d.variable}, d.path))
		}
	}
	return paths
}

// notThroughChild is for a trace from what bearing lists, which has said what a child makes of its inputs.
func (a *analysis) notThroughChild(f flow) bool {
	return !f.outside || a.children[a.traits[f.by.Index].Calls] == nil
}

// noteUsed keeps, for a parent, the parts of the variables that have a bearing on anything.
func (a *analysis) noteUsed() {
	// This has its own share of the work, which a workflow that is nobody's child must not be refused over.
	a.steps = maxAnalysisSteps * 9 / 10
	used, quoted := a.bearing(func(*Node) bool { return true })
	a.wf.gates.used = a.variablePaths(slices.Concat(used, quoted), a.notThroughChild)
	if a.exhausted() {
		a.wf.gates.used = nil
		for _, v := range a.wf.Variables {
			a.wf.gates.used = append(a.wf.gates.used, []string{v.Name})
		}
	}
}

// noteHeeded finds them for an editable gate.
func (a *analysis) noteHeeded(e *edit) {
	if !a.traits[e.node.Index].IsGate {
		return
	}
	later := a.repeatedAfter(e)
	used, quoted := a.bearing(func(n *Node) bool { return later[n.Index] && n != e.node })
	for _, edge := range e.node.Out {
		used = append(used, a.tests[edge]...)
	}
	inside := func(f flow) bool { return later[f.by.Index] && a.notThroughChild(f) }
	h := &heeded{
		reach:        reach{paths: a.partsOfArtifact(e, used, inside), quoted: a.partsOfArtifact(e, quoted, inside)},
		acts:         slices.ContainsFunc(a.wf.Nodes, func(n *Node) bool { return later[n.Index] && a.acts(n) }),
		settledEdges: a.settledEdges(e, later), variables: map[string][][]string{},
	}
	a.noteSteps(h, e, later)
	for name, writers := range a.writers {
		if slices.ContainsFunc(writers, func(n *Node) bool { return later[n.Index] && n != e.node }) {
			h.variables[name] = a.partsOfArtifact(e, []datum{{owner: variable(name)}}, inside)
		}
	}
	if a.exhausted() {
		return
	}
	if e.node.heeded = h; h.acts && h.paths == nil && h.quoted == nil {
		report := a.report.Add
		if len(e.fresh) > 0 {
			report = a.report.Warn // A parent may take the variables.
		}
		report(a.def.Nodes[e.node.Index].Item.At(), "no node after %s reads what was approved, so it can take no edit; %s", document.Quote(e.node.ID), e.advice)
	} else {
		a.warnIfNoEditReaches(e.node)
	}
}

// partsOfArtifact gives the paths in the edited artifact from which the data are worked out, along the flows that pass.
func (a *analysis) partsOfArtifact(e *edit, data []datum, passes func(flow) bool) (paths [][]string) {
	_, read := a.sourcesOf(data, func(f flow) bool { return f.by != e.node && passes(f) })
	outputs := datum{owner: outputsOf(e.node)}
	copies := map[*datum][]string{new(outputs.at(artifactName)): nil, new(outputs.at(answerOutput, "editedArtifactData")): nil}
	for _, binding := range e.node.Artifact {
		if binding.Variable != nil {
			copies[&datum{owner: variable(binding.Variable.Name)}] = binding.Path
		}
	}
	a.steps += len(read) * len(copies)
	for _, d := range read {
		for whole, path := range copies {
			if whole.overlaps(d) {
				paths = append(paths, slices.Concat(path, d.path[min(len(whole.path), len(d.path)):]))
			}
		}
	}
	return paths
}

// LeadsToAction reports whether a node that changes something outside the run can follow this one.
func (n *Node) LeadsToAction() bool {
	seen := map[*Node]bool{}
	var leads func(*Edge) bool
	leads = func(e *Edge) bool {
		if seen[e.Target] {
			return false
		}
		seen[e.Target] = true
		return e.Target.Step.Traits().acts() || slices.ContainsFunc(e.Target.Out, leads)
	}
	return slices.ContainsFunc(n.Out, leads)
}

// NeedsApproval reports whether the node changes something outside the run, or calls a child, and does not say withoutApproval: true.
func (n *Node) NeedsApproval() bool {
	return n.Step.Traits().acts() && !n.withoutApproval && !n.Disabled
}

// EditReaders is what reads a gate's artifact outside its own workflow.
type EditReaders struct {
	// Link is the workflow with its children, if it has any.
	Link *Link
	// ParentActs says that the parent of the run acts after it, and ParentTakes lists the variables that it takes.
	ParentActs  bool
	ParentTakes []string
	Parent      ParentReads
	Followed    []Followed
}

// IgnoredEdit finds a member of a gate's artifact that was edited, and says why that would not change what happens.
func (n *Node) IgnoredEdit(edit Edit, readers EditReaders) (path []string, why string) {
	original, edited := edit.Original, edit.Edited
	read, acts := n.readParts(original, readers)
	if !acts {
		return nil, ""
	} else if path, found := ignoredChange(nil, withFollowed(read, readers.Followed), original, edited); found {
		return path, "no later node acts on " + memberName(path)
	}
	h := n.heededWith(readers)
	for _, taker := range slices.Concat(n.takersFor(h, edit), n.parentAsTaker(h, readers.Parent)) {
		if path, found := ignoredChange(nil, withFollowed(taker.in(original), readers.Followed), original, edited); found {
			return path, fmt.Sprintf("%s acts without %s (if that is meant, its author can give it withoutApproval: [%s])",
				taker.action, memberName(path), strings.Join(slices.Concat([]string{"edited"}, path[:min(len(path), 1)]), "."))
		}
	}
	return nil, ""
}

func memberName(path []string) string { return cmp.Or(strings.Join(path, "."), "the artifact") }

func (n *Node) heededWith(readers EditReaders) *heeded {
	if readers.Link != nil && readers.Link.heeded[n.ID] != nil {
		return readers.Link.heeded[n.ID]
	} else if n.editEndsRun && n.HandsEditBack(readers.ParentTakes) {
		return &heeded{} // Only the parent reads it.
	}
	return n.heeded
}

// readParts lists the paths in a gate's artifact that later steps read, if one of them acts.
func (n *Node) readParts(original expr.Value, readers EditReaders) (read [][]string, acts bool) {
	h := n.heededWith(readers)
	if h == nil || !h.acts && !readers.ParentActs {
		return nil, false
	}
	read = h.in(original)
	for _, binding := range n.Artifact {
		if binding.Variable != nil && slices.Contains(readers.ParentTakes, binding.Variable.Name) {
			read = append(read, binding.Path)
		}
	}
	return read, true
}

// ignoredChange compares the values at a path. The paths in read start there.
func ignoredChange(at []string, read [][]string, original, edited expr.Value) (path []string, found bool) {
	if slices.ContainsFunc(read, func(path []string) bool { return len(path) == 0 }) || original.Real != nil && edited.Real != nil && expr.Equal(original.Real, edited.Real) {
		return nil, false
	} else if len(read) == 0 && (original.Real.Kind() != '{' || edited.Real.Kind() != '{') {
		return at, true
	}
	below := func(name string) (paths [][]string) {
		for _, path := range read {
			if path[0] == name {
				paths = append(paths, path[1:])
			}
		}
		return paths
	}
	switch kind := original.Real.Kind(); {
	case kind == '[' && edited.Real.Kind() == '[' && len(below(anyItem)) == len(read):
		return ignoredItemChange(at, below(anyItem), original, edited)
	// Where some index is read, an item counts by its place. If all are read besides, items may still come and go.
	case kind == '[' && edited.Real.Kind() == '[':
		before, after := original.Elements(), edited.Elements()
		if len(before) != len(after) && below(anyItem) != nil {
			return nil, false
		}
		longest := max(len(before), len(after))
		before, after = append(before, make([]expr.Value, longest-len(before))...), append(after, make([]expr.Value, longest-len(after))...)
		for i := 0; i < longest && !found; i++ {
			index := strconv.Itoa(i)
			path, found = ignoredChange(append(slices.Clip(at), index), slices.Concat(below(index), below(anyItem)), before[i], after[i])
		}
		return path, found
	// It is an item of a list that is only counted.
	case kind != '{' && kind == edited.Real.Kind() && !slices.ContainsFunc(read, func(path []string) bool { return !slices.Equal(path, []string{anyItem}) }):
		return at, true
	case kind != '{' || edited.Real.Kind() != '{':
		return nil, false
	}
	before, _ := original.Members() // Both are objects.
	after, _ := edited.Members()
	for _, name := range sortedSet(slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))) {
		if path, found = ignoredChange(append(slices.Clip(at), name), below(name), before[name], after[name]); found {
			return path, true
		}
	}
	return nil, false
}

// ignoredItemChange is for a list of whose items those paths are read. Items may come, go and move,
// so an item that is new is compared with the one whose place it took, or else with one that agrees with it in all that is read.
func ignoredItemChange(at []string, read [][]string, original, edited expr.Value) (path []string, found bool) {
	spell := func(item expr.Value, paths ...[]string) string {
		var spelt strings.Builder
		for _, path := range paths {
			part, _ := item.At(path...)
			spelt.WriteString(canonical(part) + "\n")
		}
		return spelt.String()
	}
	wasThere, byRead := map[string]bool{}, map[string]expr.Value{}
	was, now, isThere := original.Elements(), edited.Elements(), map[string]bool{}
	for _, item := range now {
		isThere[spell(item, nil)] = true
	}
	for _, item := range was {
		wasThere[spell(item, nil)], byRead[spell(item, read...)] = true, item
	}
	for i, item := range now {
		before, same := byRead[spell(item, read...)]
		if len(was) == len(now) && !isThere[spell(was[i], nil)] {
			before, same = was[i], true
		}
		switch at := append(slices.Clip(at), strconv.Itoa(i)); {
		case wasThere[spell(item, nil)]:
		case same:
			path, found = ignoredChange(at, read, before, item)
		default:
			path, found = ignoredAmount(at, read, item)
		}
		if found {
			return path, true
		}
	}
	return nil, false
}

// ignoredAmount finds, in an item that an approver added, an amount or a quantity that nothing reads.
func ignoredAmount(at []string, read [][]string, item expr.Value) (path []string, found bool) {
	members, _ := item.Members() // Only an object has any.
	for _, name := range slices.Sorted(maps.Keys(members)) {
		isRead := slices.ContainsFunc(read, func(path []string) bool { return len(path) == 0 || path[0] == name })
		if !isRead && members[name].Real.Kind() == '0' && (moneyWords.ends(name) || extentWords.ends(name)) {
			return append(at, name), true
		}
	}
	return nil, false
}
