package workflow

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/workflow/document"
)

// gateFacts are what a parent has to know of a workflow's gates. The lists name variables.
type gateFacts struct {
	// any is set when it has a gate, and restricted when not everyone may pass one.
	any, restricted bool
	// deciders are the inputs that decide whether a gate runs or who may pass it.
	deciders []string
	// edited went into an artifact that an approver may edit, and outdated keep a value from before the edit.
	edited, outdated []string
}

// Linker applies the rules that reach across calls, to one set of workflows.
type Linker struct {
	Catalog Catalog
	// Find gives a child, or nil if it is not loaded.
	Find func(id string) (*Workflow, error)

	linked map[string]*Workflow
}

// Check refuses a definition from Parse that does not fit its children. Their
// mistakes are their own.
func (l *Linker) Check(wf *Workflow) error {
	linked, err := l.Link(wf)
	if err == nil && len(linked.Problems) > 0 {
		return &InvalidError{File: wf.File, Problems: linked.Problems}
	}
	return err
}

// Link returns wf as a run that starts now must see it. Its Problems include
// what is wrong between it and its children, and it refuses to start if any of
// that is unsafe.
func (l *Linker) Link(wf *Workflow) (*Workflow, error) {
	if linked := l.linked[wf.ID]; linked != nil {
		return linked, nil
	} else if l.linked == nil {
		l.linked = map[string]*Workflow{}
	}
	// This ends a circle of calls, which is refused elsewhere.
	l.linked[wf.ID] = wf
	children := map[string]*Workflow{}
	for _, id := range wf.Calls {
		child, err := l.Find(id)
		if err == nil && child != nil {
			children[id], err = l.Link(child)
		}
		if err != nil {
			return nil, err
		}
	}
	linked, err := wf.link(l.Catalog, children)
	l.linked[wf.ID] = linked
	return linked, err
}

func (wf *Workflow) link(catalog Catalog, children map[string]*Workflow) (*Workflow, error) {
	if len(children) == 0 {
		return wf, nil
	}
	c := &compiler{catalog: catalog, children: children}
	if err := c.restore(wf.Document); err != nil {
		return nil, err
	}
	// The new nodes are dropped, so that all runs of the definition share one set.
	linked := *wf
	linked.Variables, linked.variables, linked.gates = c.wf.Variables, c.wf.variables, c.wf.gates
	linked.Problems = c.report.Problems()
	for i, node := range c.wf.Nodes {
		if wf.Nodes[i].guard.reason == "" {
			linked.guard.reason = cmp.Or(linked.guard.reason, node.guard.reason)
		}
	}
	for i, edge := range c.wf.Edges {
		if wf.Edges[i].guard.reason == "" {
			linked.guard.reason = cmp.Or(linked.guard.reason, edge.guard.reason)
		}
	}
	for _, id := range wf.Calls {
		if child := children[id]; child != nil {
			linked.gates.restricted = linked.gates.restricted || child.gates.restricted
			if child.guard.reason != "" {
				linked.guard.reason = cmp.Or(linked.guard.reason, fmt.Sprintf("in its child %s, %s", id, child.guard.reason))
			}
		}
	}
	return &linked, nil
}

// checkCalls refuses a name that a call passes or takes and that its child does not have.
func (c *compiler) checkCalls() {
	for _, call := range c.wf.Nodes {
		child := c.children[c.traits[call.Index].Calls]
		if child == nil {
			continue
		}
		item := c.def.Nodes[call.Index].Item
		passed := expr.Values{}
		for _, member := range slices.Concat(item.Get("inputs").Members(), item.Get("config").Get("inputMapping").Members()) {
			passed[member.Key] = expr.Value{}
		}
		for _, problem := range child.judgeUndeclared(passed, child.OnlyDeclared) {
			c.report.Add(item.At(), "for %s, %s %s", child.ID, problem.Path, problem.Message)
		}
		for _, mapped := range item.Get("config").Get("outputMapping").Members() {
			name := mapped.Text()
			_, isPassed := passed[name]
			if _, isConstant := child.constants[name]; !isPassed && !isConstant && child.variables[name] == nil && !contains(child.undeclared, name) {
				c.report.Add(mapped.At(), "in %s, %s", child.ID, document.Unknown("variable", name, append(namesFor(c, child.variables), child.undeclared...)))
			}
		}
	}
}
