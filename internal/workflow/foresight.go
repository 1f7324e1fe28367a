package workflow

import (
	"slices"

	"github.com/wophost/wophost/internal/expr"
)

// An action may name a member and still not get an edit of it: its branch is not taken, or the
// member is on the other side of a choice such as full ? null : amount. An expression after a gate
// that reads only what is settled by then is tried with the edit, to see what this run would do.

// step is an action or a wait after an editable gate, with the part of the artifact that it gets in any run.
type step struct {
	reach
	node int
	// computed holds the parts that it gets only through an expression that can be tried.
	computed map[*expr.Program][][]string
}

// isSettled reports whether the datum will be as it is when the gate is granted.
func (a *analysis) isSettled(e *edit, later []bool, d datum) bool {
	isOver := func(n *Node) bool { return n != nil && e.before[n.Index] && !later[n.Index] }
	if d.root == expr.Variables {
		return !slices.ContainsFunc(a.writers[d.variable], func(writer *Node) bool { return writer != e.node && !isOver(writer) })
	}
	return d.root == expr.Nodes && (isOver(d.node) || d.node == e.node && len(d.path) > 0 && (d.path[0] == artifactName || d.path[0] == outcomeOutput))
}

func (a *analysis) canTry(e *edit, later []bool, by *Node, program *expr.Program) bool {
	a.steps++
	return program != nil && !slices.ContainsFunc(program.References(), func(r expr.Reference) bool { return !a.isSettled(e, later, a.resolve(by, r)) })
}

// settledEdges gives, by index, the edges after the gate whose conditions can be tried, and the parts of the artifact that each tests.
func (a *analysis) settledEdges(e *edit, later []bool) map[int][][]string {
	edges := map[int][][]string{}
	a.steps += len(a.wf.Edges)
	for _, edge := range a.wf.Edges {
		if (edge.Source == e.node || later[edge.Source.Index]) && a.canTry(e, later, edge.Source, edge.condition.program) {
			edges[edge.Index] = a.partsOfArtifact(e, a.tests[edge], func(flow) bool { return false })
		}
	}
	return edges
}

// stepOf traces the data along the ways, and sets apart what comes through an expression that can be tried.
func (a *analysis) stepOf(e *edit, later []bool, node *Node, data []datum, ways func(flow) bool) step {
	s := step{node: node.Index, computed: map[*expr.Program][][]string{}}
	s.paths = a.partsOfArtifact(e, data, func(f flow) bool {
		isComputed := ways(f) && a.canTry(e, later, f.by, f.program)
		if isComputed {
			s.computed[f.program] = nil
		}
		return ways(f) && !isComputed
	})
	for program := range s.computed {
		if a.exhausted() {
			break
		}
		s.computed[program] = a.partsOfArtifact(e, data, func(f flow) bool {
			_, isComputed := s.computed[f.program]
			return ways(f) && (!isComputed || f.program == program)
		})
	}
	return s
}

// pathsWhere lists what the step gets if those of its expressions pass the edit on.
func (s step) pathsWhere(passesOn func(*expr.Program) bool) [][]string {
	paths := slices.Clone(s.paths)
	for program, through := range s.computed {
		if passesOn(program) {
			paths = append(paths, through...)
		}
	}
	return paths
}

// skippedAfter marks, by index, the nodes after the gate that cannot run if those edges are not taken.
func skippedAfter(gate *Node, isUnmet func(*Edge) bool) map[int]bool {
	later, isLater := []*Node{gate}, map[*Node]bool{gate: true}
	var shut []*Edge
	for i := 0; i < len(later); i++ {
		for _, edge := range later[i].Out {
			if isUnmet(edge) {
				shut = append(shut, edge)
			}
			if !isLater[edge.Target] {
				later, isLater[edge.Target] = append(later, edge.Target), true
			}
		}
	}
	skipped, isShut, shutInto := map[int]bool{}, map[*Edge]bool{}, map[*Node]int{}
	for i := 0; i < len(shut); i++ {
		edge, target := shut[i], shut[i].Target
		if isShut[edge] || target == gate || target.Rule != AllSuccess && target.Rule != AnySuccess {
			continue
		}
		isShut[edge] = true
		if shutInto[target]++; shutInto[target] == len(target.In) {
			skipped[target.Index], shut = true, append(shut, target.Out...)
		}
	}
	return skipped
}

// granted is the run once the gate has been granted with that artifact.
func (n *Node) granted(scope expr.Scope, artifact expr.Value) supposing {
	return supposing{scope, n.ID, expr.Values{artifactName: artifact, outcomeOutput: expr.String("edited")}}
}

// skippedWith marks, by index, the nodes that will not run after this edit.
func (n *Node) skippedWith(edit Edit) map[int]bool {
	if n.heeded == nil {
		return nil
	}
	after := n.granted(edit.After, edit.Edited)
	return skippedAfter(n, func(edge *Edge) bool {
		if _, canTry := n.heeded.settledEdges[edge.Index]; !canTry {
			return false
		}
		holds, err := edge.Holds(after, after.outputs)
		return err == nil && !holds
	})
}

// takersFor lists the actions that may run once the gate is granted with this edit, and what each then gets.
func (n *Node) takersFor(h *heeded, edit Edit) (takers []reach) {
	before, after := n.granted(edit.Before, edit.Original), n.granted(edit.After, edit.Edited)
	exempt := slices.Clone(h.remarks)
	var switched [][]string
	var texts []string
	skipped := skippedAfter(n, func(edge *Edge) bool {
		tested, canTry := h.settledEdges[edge.Index]
		if !canTry {
			return false
		}
		holds, err := edge.Holds(after, after.outputs)
		// A yes or no that turns a branch on or off has done its work.
		if held, earlier := edge.Holds(before, before.outputs); err == nil && earlier == nil && held != holds {
			exempt = append(exempt, slices.DeleteFunc(slices.Clone(tested), func(path []string) bool { return !isYesOrNo(edit.Edited, path) })...)
			switched, texts = append(switched, tested...), append(texts, textsIn(edge)...)
		}
		return err == nil && !holds
	})
	// So has a list, if a branch is switched for each item that came or went.
	exempt = append(exempt, slices.DeleteFunc(switched, func(path []string) bool { return !edit.changesOnlyItems(path, texts) })...)
	sure := reachedAfter(n, func(edge *Edge) bool {
		if _, canTry := h.settledEdges[edge.Index]; !canTry {
			return edge.condition.holds == nil
		}
		holds, err := edge.Holds(after, after.outputs)
		return holds && err == nil
	})
	tried := map[*expr.Program]bool{}
	differs := func(program *expr.Program) bool {
		return remember(tried, program, func() bool {
			was, earlier := program.Eval(before, nil)
			now, err := program.Eval(after, nil)
			return earlier != nil || err != nil || canonical(was) != canonical(now) || !expr.Equal(was.Real, now.Real)
		})
	}
	// A wait changes when an action happens, though its time is sent to none.
	for _, wait := range h.waits {
		if !skipped[wait.node] {
			exempt = append(exempt, wait.pathsWhere(differs)...)
		}
	}
	for _, t := range h.takers {
		if !skipped[t.node] {
			// A yes or no, such as a dry run, may be meant for all.
			left := slices.DeleteFunc(h.leftBy(t, sure, differs), func(path []string) bool { return isYesOrNo(edit.Edited, path) })
			takers = append(takers, reach{action: t.action, paths: t.pathsWhere(differs), quoted: t.quoted, excused: slices.Concat(t.excused, exempt, left)})
		}
	}
	return takers
}

// changesOnlyItems reports whether the member is a list to which only some of those texts were added, or from which they were taken.
func (e Edit) changesOnlyItems(path, texts []string) bool {
	others := func(artifact expr.Value) (items []string, isList bool) {
		list, _ := artifact.At(path...)
		for _, item := range list.Elements() {
			if item.Real.Kind() != '"' || !slices.Contains(texts, item.Text()) {
				items = append(items, canonical(item))
			}
		}
		return items, list.Real.Kind() == '['
	}
	was, wasList := others(e.Original)
	now, isList := others(e.Edited)
	return wasList && isList && slices.Equal(was, now)
}

func isYesOrNo(artifact expr.Value, path []string) bool {
	value, _ := artifact.At(path...)
	return value.Real.Kind() == 't' || value.Real.Kind() == 'f'
}
