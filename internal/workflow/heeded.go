package workflow

import (
	"maps"
	"slices"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/workflow/document"
)

// An artifact often shows more than the next steps read, such as the amount of an
// invoice that is paid by its id. That is sound until someone edits such a member.

// heeded says which parts of a gate's artifact have a bearing on what follows it.
type heeded struct {
	paths [][]string
	// acts says that something after the gate does.
	acts bool
}

// noteHeeded finds them for an editable gate.
func (a *analysis) noteHeeded(e *edit) {
	if !a.traits[e.node.Index].IsGate {
		return
	}
	later := a.repeatedAfter(e)
	h := &heeded{acts: slices.ContainsFunc(a.wf.Nodes, func(n *Node) bool { return later[n.Index] && a.acts(n) })}
	var ends []datum
	for _, node := range a.wf.Nodes {
		if !later[node.Index] && node != e.node {
			continue
		}
		for _, edge := range node.Out {
			ends = append(ends, a.tests[edge]...)
		}
		traits := a.traits[node.Index]
		// A value that is only shown again or passed along counts where it ends up.
		passesOn := traits.OnlyTells || traits.Echoes && len(node.Out) > 0 || traits.Calls == "" && len(traits.Sets) == 1 && len(a.from[variable(traits.Sets[0])]) > 0
		if traits.IsGate && node != e.node {
			ends = append(ends, a.policyOf(node)...)
		} else if !traits.IsGate && !passesOn {
			ends = append(ends, givenTo(node)...)
		}
	}
	_, read := a.sourcesOf(ends, func(f flow) bool { return later[f.by.Index] && f.by != e.node })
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
				h.paths = append(h.paths, slices.Concat(path, d.path[min(len(whole.path), len(d.path)):]))
			}
		}
	}
	if a.exhausted() {
		return
	}
	if e.node.heeded = h; h.acts && h.paths == nil {
		report := a.report.Add
		if len(e.fresh) > 0 {
			report = a.report.Warn // A parent may take the variables.
		}
		report(a.def.Nodes[e.node.Index].Item.At(), "no step after %s reads what was approved, so it can take no edit; %s", document.Quote(e.node.ID), e.advice)
	}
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

// IgnoredEdit finds a member of a gate's artifact that was edited and that no later step reads, where
// one of them acts. In a child run, the parent may be the one to act, and reads the variables that it takes.
func (n *Node) IgnoredEdit(original, edited expr.Value, parentActs bool, taken []string) (path []string, found bool) {
	if n.heeded == nil || !n.heeded.acts && !parentActs {
		return nil, false
	}
	read := slices.Clone(n.heeded.paths)
	for _, binding := range n.Artifact {
		if binding.Variable != nil && slices.Contains(taken, binding.Variable.Name) {
			read = append(read, binding.Path)
		}
	}
	return ignoredChange(nil, read, original, edited)
}

// ignoredChange compares the values at a path. The paths in read start there.
func ignoredChange(at []string, read [][]string, original, edited expr.Value) (path []string, found bool) {
	if slices.ContainsFunc(read, func(path []string) bool { return len(path) == 0 }) || original.Real != nil && edited.Real != nil && expr.Equal(original.Real, edited.Real) {
		return nil, false
	} else if len(read) == 0 {
		return at, true
	} else if original.Real.Kind() != '{' || edited.Real.Kind() != '{' {
		return nil, false
	}
	before, _ := original.Members() // Both are objects.
	after, _ := edited.Members()
	for _, name := range sortedSet(slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))) {
		var below [][]string
		for _, path := range read {
			if path[0] == name {
				below = append(below, path[1:])
			}
		}
		if path, found = ignoredChange(append(slices.Clip(at), name), below, before[name], after[name]); found {
			return path, true
		}
	}
	return nil, false
}
