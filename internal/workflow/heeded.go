package workflow

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/workflow/document"
)

// An artifact often shows more than the next steps read, such as the amount of an
// invoice that is paid by its id. That is sound until someone edits such a member.

// heeded says which parts of a gate's artifact have a bearing on what follows it.
type heeded struct {
	paths [][]string
	// quoted are only written into a sentence. That uses a text, but merely mentions a number.
	quoted [][]string
	// acts says that something after the gate does.
	acts bool
}

// bearing lists what the chosen nodes decide by or act on. If one of them sends a request that is made
// of data, what the others only quote in a sentence is listed apart: those are messages about it.
// So are the sentences of any request if isDrafted, which says that a service holds the values from before.
func (a *analysis) bearing(chosen func(*Node) bool, isDrafted bool) (used, quoted []datum) {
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
		case a.sendsChange(node) && a.isMessage(node):
			quoted = append(quoted, givenTo(node)...)
		case isDrafted && a.sendsChange(node):
			data, sentences := a.splitSentences(node)
			used, quoted, sendsData = append(used, data...), append(quoted, sentences...), true
		default:
			used, sendsData = append(used, givenTo(node)...), sendsData || a.acts(node)
		}
	}
	if !sendsData {
		return append(used, quoted...), nil
	}
	return used, quoted
}

// isMessage reports whether all that a request takes from the run goes into sentences of its body.
func (a *analysis) isMessage(node *Node) bool {
	holes := a.holes[configOf(node)]
	return len(holes) > 0 && len(a.into[portsOf(node)]) == 0 && !slices.ContainsFunc(holes, func(h hole) bool {
		if h.text == nil || !slices.ContainsFunc(h.text.Parts, func(p expr.Part) bool { return p.Program != nil }) {
			return false
		}
		return !h.isSentence()
	})
}

func (h hole) isSentence() bool {
	return h.text != nil && len(h.path) > 1 && h.path[0] == "body" && slices.ContainsFunc(h.text.Parts, func(p expr.Part) bool { return strings.Contains(p.Literal, " ") })
}

// splitSentences divides what a request is given into its data, and the sentences of its body.
func (a *analysis) splitSentences(node *Node) (data, sentences []datum) {
	data = []datum{{owner: portsOf(node)}}
	flows, holes := a.into[configOf(node)], a.holes[configOf(node)]
	a.steps += len(flows) * len(holes)
	for _, f := range flows {
		if slices.ContainsFunc(holes, func(h hole) bool { return slices.Equal(h.path, f.to.path) && h.isSentence() }) {
			sentences = append(sentences, f.to)
		} else {
			data = append(data, f.to)
		}
	}
	return data, sentences
}

// usedByChild lists the parts of what a call passes that have a bearing in the child, or that it hands back.
func (a *analysis) usedByChild(call *Node, child *Workflow) (used []datum) {
	paths := slices.Clone(child.gates.used)
	for _, mapped := range a.def.Nodes[call.Index].Item.Get("config").Get("outputMapping").Members() {
		paths = append(paths, []string{mapped.Text()})
	}
	a.steps += len(paths)
	for _, path := range paths {
		for _, passed := range a.passedAs(call, path[0]) {
			if a.traits[call.Index].ForEach && (path[0] == ItemVariable || path[0] == IndexVariable) {
				passed = passed.at(anyItem)
			}
			used = append(used, passed.at(path[1:]...))
		}
	}
	if a.traits[call.Index].ForEach {
		// How many items there are matters, whatever is read of them.
		for _, items := range a.passedAs(call, ItemVariable) {
			used = append(used, items.at(anyItem, anyItem))
		}
	}
	return used
}

// notThroughChild is for a trace from what bearing lists, which has said what a child makes of its inputs.
func (a *analysis) notThroughChild(f flow) bool {
	return !f.outside || a.children[a.traits[f.by.Index].Calls] == nil
}

// noteUsed keeps, for a parent, the parts of the variables that have a bearing on anything.
func (a *analysis) noteUsed() {
	// This has its own share of the work, which a workflow that is nobody's child must not be refused over.
	a.steps = maxAnalysisSteps * 9 / 10
	used, _ := a.bearing(func(*Node) bool { return true }, false)
	_, all := a.sourcesOf(used, a.notThroughChild)
	for _, d := range all {
		if d.root == expr.Variables {
			a.wf.gates.used = append(a.wf.gates.used, slices.Concat([]string{d.variable}, d.path))
		}
	}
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
	isDrafted := slices.ContainsFunc(a.wf.Nodes, func(n *Node) bool {
		return e.before[n.Index] && a.sendsChange(n) && len(e.stale[configOf(n)])+len(e.stale[portsOf(n)]) > 0 && !a.isMessage(n)
	})
	used, quoted := a.bearing(func(n *Node) bool { return later[n.Index] && n != e.node }, isDrafted)
	for _, edge := range e.node.Out {
		used = append(used, a.tests[edge]...)
	}
	h := &heeded{
		paths: a.partsOfArtifact(e, used, later), quoted: a.partsOfArtifact(e, quoted, later),
		acts: slices.ContainsFunc(a.wf.Nodes, func(n *Node) bool { return later[n.Index] && a.acts(n) }),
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
	}
}

// partsOfArtifact gives the paths in the edited artifact from which the later nodes work out the data.
func (a *analysis) partsOfArtifact(e *edit, data []datum, later []bool) (paths [][]string) {
	_, read := a.sourcesOf(data, func(f flow) bool { return later[f.by.Index] && f.by != e.node && a.notThroughChild(f) })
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

// EditReaders is what reads a gate's artifact outside its own workflow.
type EditReaders struct {
	// Link is the workflow with its children, if it has any.
	Link *Link
	// ParentActs says that the parent of the run acts after it, and ParentTakes lists the variables that it takes.
	ParentActs  bool
	ParentTakes []string
}

// IgnoredEdit finds a member of a gate's artifact that was edited and that no later node reads, where one of them acts.
func (n *Node) IgnoredEdit(original, edited expr.Value, readers EditReaders) (path []string, found bool) {
	if read, acts := n.readParts(original, readers); acts {
		return ignoredChange(nil, read, original, edited)
	}
	return nil, false
}

// readParts lists the paths in a gate's artifact that later steps read, if one of them acts.
func (n *Node) readParts(original expr.Value, readers EditReaders) (read [][]string, acts bool) {
	h := n.heeded
	if readers.Link != nil && readers.Link.heeded[n.ID] != nil {
		h = readers.Link.heeded[n.ID]
	}
	if h == nil || !h.acts && !readers.ParentActs {
		return nil, false
	}
	read = slices.Clone(h.paths)
	for _, binding := range n.Artifact {
		if binding.Variable != nil && slices.Contains(readers.ParentTakes, binding.Variable.Name) {
			read = append(read, binding.Path)
		}
	}
	for _, path := range h.quoted {
		if value, _ := original.At(path...); value.Real.Kind() != '0' {
			read = append(read, path)
		}
	}
	return read, true
}

// ignoredChange compares the values at a path. The paths in read start there.
func ignoredChange(at []string, read [][]string, original, edited expr.Value) (path []string, found bool) {
	if slices.ContainsFunc(read, func(path []string) bool { return len(path) == 0 }) || original.Real != nil && edited.Real != nil && expr.Equal(original.Real, edited.Real) {
		return nil, false
	} else if len(read) == 0 {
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
// so an item that is new is compared with one that is gone and agrees with it in all that is read.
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
	for _, item := range original.Elements() {
		wasThere[spell(item, nil)], byRead[spell(item, read...)] = true, item
	}
	for i, item := range edited.Elements() {
		if before, same := byRead[spell(item, read...)]; same && !wasThere[spell(item, nil)] {
			if path, found = ignoredChange(append(slices.Clip(at), strconv.Itoa(i)), read, before, item); found {
				return path, true
			}
		}
	}
	return nil, false
}
