package workflow

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/workflow/document"
)

// Branches that pick the approved action by a value, such as a refund's method, must have one for each value that it takes.

// selector is a value by which a node's edges pick the action, with nothing done for some values.
type selector struct {
	// path starts at a variable's name, and where names the node for a parent.
	path  []string
	where string
	// covered are the values that are dealt with. If enum is nil, any other may come.
	covered, enum []jsontext.Value
}

// anyOther stands for a text that no condition names.
var anyOther = jsontext.Value(`"\u0000"`)

// idleValues say themselves that nothing is to be done.
var idleValues = wordsOf("none no nothing noop off skip keep ignore dismiss")

// leavesOut reports whether the value can come, and has no branch.
func (c selector) leavesOut(value jsontext.Value) bool {
	is := func(other jsontext.Value) bool { return expr.Equal(value, other) }
	return (c.enum == nil || slices.ContainsFunc(c.enum, is)) && !slices.ContainsFunc(c.covered, is) && !slices.Contains(idleValues, phrase(string(value)))
}

const coverChoice = "add an edge for it, to core.noop if nothing is to be done or to core.fail if it must not come"

// checkChoiceIsCovered is for a node's own branches, and for those of its child.
func (s *sight) checkChoiceIsCovered(node *Node) {
	isApproved := func(action *Node) bool { return s.governing[action.Index] != nil }
	if c, edge := s.choiceAt(node, isApproved); edge != nil {
		if i := slices.IndexFunc(c.enum, c.leavesOut); i >= 0 {
			d := datum{owner: variable(c.path[0])}
			s.refuseUnlessMeant(s.edgeItems[edge.Index].At(), s.actions[edge.Target.Index], []datum{d},
				"no edge out of %s is taken when %s is %s, so what was approved is not done; %s", document.Quote(node.ID), d, c.enum[i], coverChoice)
		}
	}
	if isApproved(node) && !slices.Contains(node.excused, node) {
		for _, c := range s.choicesBelow(node, isApproved) {
			s.checkChoiceOfChild(node, c)
		}
	}
}

func (s *sight) checkChoiceOfChild(call *Node, c selector) {
	d, isInput := s.inputPassedAs(call, c.path)
	if !isInput || s.excuses(call, d) {
		return
	}
	values := c.enum
	if own := s.enumOf(d); own != nil {
		values = own
	}
	if i := slices.IndexFunc(values, func(v jsontext.Value) bool { return c.leavesOut(v) && s.runsWith(d, v)[call.Index] }); i >= 0 {
		s.refuseUnlessMeant(s.placeOf(call), call, []datum{d}, "no edge out of %s is taken when %s is %s, so what was approved is not done; %s", c.where, d, values[i], coverChoice)
	} else if values == nil && s.wf.variables[d.variable].Pattern == "" && s.runsWith(d, anyOther)[call.Index] {
		// Nothing says that another value is ever given, so it counts only where the child's end is taken for its work.
		if later := s.actionsRegardlessOf(call, []datum{{owner: outputsOf(call)}}); later != nil {
			s.refuseUnlessMeant(s.placeOf(call), call, []datum{d}, "no edge out of %s is taken when %s has a value that they do not name, and %s runs all the same; "+
				"give the variable an enum, or add an edge to core.fail for any other value", c.where, listOf([]datum{d}), document.Quote(later[0].ID))
		}
	}
}

// noteChoices keeps them for a parent, which knows what it passes.
func (s *sight) noteChoices() {
	facts, isUngated := &s.wf.gates, func(action *Node) bool { return s.governing[action.Index] == nil }
	for _, node := range s.wf.Nodes {
		if len(facts.choices) >= maxFigures || s.exhausted() {
			return
		} else if c, edge := s.choiceAt(node, isUngated); edge != nil && s.writers[c.path[0]] == nil {
			facts.choices = append(facts.choices, c)
		}
		for _, c := range s.choicesBelow(node, isUngated) {
			if d, isInput := s.inputPassedAs(node, c.path); isInput && isUngated(node) && !s.excuses(node, d) && s.runsWith(d, anyOther)[node.Index] {
				c.path = slices.Concat([]string{d.variable}, d.path)
				if own := s.enumOf(d); own != nil {
					c.enum = slices.DeleteFunc(slices.Clone(own), func(v jsontext.Value) bool { return !c.leavesOut(v) || !s.runsWith(d, v)[node.Index] })
				}
				facts.choices = append(facts.choices, c)
			}
		}
	}
}

// choicesBelow gives those of a child that does the work. One that only adds to another action may have nothing to add.
func (s *sight) choicesBelow(call *Node, counts func(action *Node) bool) []selector {
	child := s.children[s.traits[call.Index].Calls]
	if child == nil || child.gates.choices == nil || !s.isMain(call) {
		return nil
	}
	follows := s.walk(call, forwardTargets)
	if slices.ContainsFunc(s.wf.Nodes, func(n *Node) bool { return n != call && !follows[n.Index] && s.isMain(n) && counts(n) }) {
		return nil
	}
	return child.gates.choices
}

// inputPassedAs finds the input that becomes that path in the call's child, unchanged.
func (s *sight) inputPassedAs(call *Node, path []string) (datum, bool) {
	_, copies := s.sourcesOf(s.passedPaths(call, [][]string{path}), func(f flow) bool { return isInside(f) && f.whole })
	copies = slices.DeleteFunc(copies, func(d datum) bool { return !s.isInput(d) || s.writers[d.variable] != nil })
	if len(copies) != 1 {
		return datum{}, false
	}
	return copies[0], true
}

func (s *sight) enumOf(d datum) []jsontext.Value {
	if v := s.wf.variables[d.variable]; v != nil && len(d.path) == 0 {
		return v.Enum
	}
	return nil
}

// choiceAt finds a value by which the node's edges pick among two actions or more, and the first of those edges.
func (s *sight) choiceAt(node *Node, counts func(action *Node) bool) (selector, *Edge) {
	isWork := func(n *Node) bool { return n != nil && s.isMain(n) && counts(n) }
	ways := slices.DeleteFunc(choicesOf(node), func(e *Edge) bool {
		return e.takesFailure() || e.Back || !isWork(s.actions[e.Target.Index])
	})
	if len(ways) < 2 || !slices.ContainsFunc(ways, func(e *Edge) bool { return s.actions[e.Target.Index] != s.actions[ways[0].Target.Index] }) {
		return selector{}, nil
	}
	for _, d := range s.goesBy(ways[0]) {
		if s.wf.variables[d.variable] == nil || slices.ContainsFunc(ways, func(e *Edge) bool { return s.excuses(s.actions[e.Target.Index], d) }) {
			continue
		}
		c := selector{path: slices.Concat([]string{d.variable}, d.path), where: document.Quote(node.ID) + " in " + s.wf.ID, enum: s.enumOf(d)}
		values := c.enum
		if values == nil {
			values = append(s.textsComparedWith(d), anyOther)
		}
		for _, value := range values {
			if s.exhausted() {
				return selector{}, nil
			} else if s.isDealtWith(node, d, value, isWork) {
				c.covered = append(c.covered, value)
			}
		}
		if len(c.covered) > 0 && (slices.ContainsFunc(c.enum, c.leavesOut) || c.enum == nil && c.leavesOut(anyOther)) {
			return c, ways[0]
		}
	}
	return selector{}, nil
}

func (s *sight) textsComparedWith(d datum) (texts []jsontext.Value) {
	s.steps += len(s.wf.Edges)
	for _, edge := range s.wf.Edges {
		if slices.ContainsFunc(s.switchedOn(edge.Source), d.holds) {
			for _, named := range s.def.Nodes[edge.Source.Index].Item.Get("config").Get("cases").Members() {
				texts = append(texts, expr.String(named.Key).Real)
			}
		} else if edge.condition.program != nil && slices.ContainsFunc(s.tests[edge], d.holds) {
			for _, word := range edge.condition.program.Words() {
				if text := jsontext.Value(word); strings.HasPrefix(word, `"`) && text.IsValid() {
					texts = append(texts, text)
				}
			}
		}
	}
	return texts
}

// isDealtWith reports whether a run with that value stays away from the node, may do some work, or has an edge that is written for it.
func (s *sight) isDealtWith(node *Node, d datum, value jsontext.Value, isWork func(*Node) bool) bool {
	runs := s.runsWith(d, value)
	return !runs[node.Index] || slices.ContainsFunc(s.wf.Nodes, func(n *Node) bool { return runs[n.Index] && isWork(n) && !n.IsFinally }) ||
		slices.ContainsFunc(s.wf.Edges, func(e *Edge) bool {
			return runs[e.Source.Index] && (e.Source == node || isFail(e.Target)) && slices.ContainsFunc(s.goesBy(e), d.holds) && !s.rulesOut(e, d, value)
		})
}

func (s *sight) runsWith(d datum, value jsontext.Value) []bool {
	return s.mayRun(func(e *Edge) bool { return s.rulesOut(e, d, value) })
}

func (s *sight) rulesOut(edge *Edge, d datum, value jsontext.Value) bool {
	reference := expr.Reference{Root: expr.Variables, Path: slices.Concat([]string{d.variable}, d.path)}
	known := []expr.Claim{expr.ClaimEqual(reference, value)}
	if slices.ContainsFunc(s.switchedOn(edge.Source), d.holds) {
		config, outputs := s.def.Nodes[edge.Source.Index].Item.Get("config"), datum{owner: outputsOf(edge.Source)}
		named := config.Get("cases").Get(expr.Plain(value).Text())
		label := cmp.Or(named.Text(), config.Get("default").Text(), "default")
		known = append(known, claimOutput(outputs.at("label"), edge.Source, expr.String(label)))
	}
	return slices.ContainsFunc(s.goesBy(edge), d.holds) && s.impossible(append(known, s.claim(edge))...)
}

// goesBy lists what an edge tests, itself or by the label of a switch.
func (s *sight) goesBy(edge *Edge) []datum {
	if !edge.isChoice() {
		return nil
	}
	return slices.Concat(s.tests[edge], s.switchedOn(edge.Source))
}

// switchedOn gives the variable that a switch turns into a label, if it takes one unchanged.
func (s *sight) switchedOn(node *Node) (data []datum) {
	if node.TypeID != "core.flow.switch" {
		return nil
	}
	for _, f := range slices.Concat(s.into[configOf(node)], s.into[portsOf(node)]) {
		if f.whole && slices.Equal(f.to.path, []string{"value"}) {
			data = append(data, f.from)
		}
	}
	return data
}
