package workflow

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/workflow/document"
)

// gateFacts are what a parent has to know of a workflow's gates. The lists name variables.
type gateFacts struct {
	// any is set when it has a gate, and restricted when not everyone may pass one.
	any, restricted bool
	// deciders are the inputs that decide whether a gate runs or who may pass it.
	deciders []string
	editFacts
	// last has the edits that end the run, and lastRefusal says why a parent may not take one of those back.
	last        editFacts
	lastRefusal string
	// used are the paths, each from a variable's name, that have a bearing on what it does.
	used [][]string
	// shown are those that its gates show.
	shown [][]string
	// takers are its actions, with the paths that each one gets.
	takers []reach
	// worked are those of used that go into more than a record.
	worked [][]string
	// payments are its calls that pay, with the amounts that each one gets.
	payments [][]paid
	// thresholds are the paths that decide whether anyone is asked, unless one of its gates always asks.
	thresholds [][]string
	// changes are its first requests that act.
	changes []change
	// slip names an undo that a cancel would stop, or a call that a cycle repeats, where only a parent's gate makes that a mistake.
	slip string
	// choices are the inputs that pick its action, and leave it none for some values.
	choices []selector
	// scalings are the inputs that its actions send, with what is done to them on the way.
	scalings []scaling
	// answers are those that people give in it.
	answers []handedUp
	// learnt are set from an answer, or by arithmetic, that no gate has seen. In voted, that answer is the vote at its only gate.
	learnt, voted []string
	// endsUnseen is set when the run's outputs hold one.
	endsUnseen bool
	// unseen says which action sends such an answer, if one does.
	unseen string
	// standsIn says the same of an answer that misleads only if the parent's gate shows an amount which nothing sends.
	standsIn string
	// shownLookups are the answers that its gates show, and sentLookups those that its actions send unseen.
	shownLookups, sentLookups []lookup
	// defaulted are the inputs that have a default.
	defaulted []string
	// showsData is set when one of its gates shows anything of the run.
	showsData bool
	// rank is that of its foremost action.
	rank rank
	// mayAct is set when it sends a GET that is not plainly a lookup.
	mayAct bool
	// mayNotAsk is set when its approvals are for a parent to act on, and it can complete without asking for any.
	mayNotAsk bool
	// nested is set when a child of its own has a gate.
	nested bool
	// sends is set when it, or a child, sends a request that a parent's gate could be there to allow.
	sends bool
}

// editFacts name the variables that a workflow's edits concern.
type editFacts struct {
	// edited went into an artifact that an approver may edit, and outdated keep a value from before the edit.
	edited, outdated []string
	// unbounded are those of edited that an edit may raise.
	unbounded []string
	// fixed are shown, but an editRule lets no edit change them.
	fixed []string
}

// offers reports whether the variable is shown where an approver may edit.
func (f editFacts) offers(name string) bool {
	return contains(f.edited, name) || contains(f.fixed, name)
}

// Link is a workflow as judged together with its children. It holds no nodes, so it is small.
type Link struct {
	// Problems are the workflow's own, and those between it and its children.
	Problems []fault.Problem
	// Warnings are the same, with the first of each child's.
	Warnings []fault.Problem

	// outline has only the names of the workflow's values, its gates and its guard.
	outline *Workflow
	// differs is set when the children change how a run of the workflow may start.
	differs bool
	// heeded holds, by the id of each editable gate, what is read after it now that the children are known.
	heeded map[string]*heeded
}

// Linker applies the rules that reach across calls, to one set of workflows.
type Linker struct {
	Catalog Catalog
	// Find gives a child, or nil if it is not loaded.
	Find func(id string) (*Workflow, error)
	// KnowsRules, if set, says that a workflow was stored in today's Format. Workflows are pushed in any
	// order, so a mistake between such a one and its parent or child keeps runs from starting.
	KnowsRules func(id string) bool

	links map[string]*Link
}

// Check refuses a definition from Parse that does not fit its children.
func (l *Linker) Check(wf *Workflow) error {
	link, err := l.Link(wf)
	if err == nil && len(link.Problems) > 0 {
		return &InvalidError{File: wf.File, Problems: link.Problems}
	}
	return err
}

// Link judges wf with its children, and each of those with its own.
func (l *Linker) Link(wf *Workflow) (*Link, error) {
	if link := l.links[wf.ID]; link != nil {
		return link, nil
	} else if l.links == nil {
		l.links = map[string]*Link{}
	}
	// Entering it now ends a circle of calls, which is refused elsewhere.
	link := &Link{Problems: wf.Problems, Warnings: wf.Warnings, outline: outlineOf(wf)}
	l.links[wf.ID] = link
	children := map[string]*Workflow{}
	for _, id := range wf.Calls {
		if l.links[id] == nil {
			child, err := l.Find(id)
			if err == nil && child != nil {
				_, err = l.Link(child)
			}
			if err != nil {
				return nil, err
			}
		}
		if child := l.links[id]; child != nil {
			children[id] = child.outline
		}
	}
	if len(children) == 0 {
		return link, nil
	}
	c := &compiler{catalog: l.Catalog, children: children}
	if err := c.restore(wf.Document); err != nil {
		return nil, err
	}
	outline := outlineOf(c.wf)
	outline.guard.reason = cmp.Or(wf.guard.reason, newRefusal(wf, c.wf))
	if l.KnowsRules != nil && (l.KnowsRules(wf.ID) || slices.ContainsFunc(wf.Calls, l.KnowsRules)) {
		for _, problem := range c.report.Problems() {
			if !slices.ContainsFunc(wf.Problems, func(own fault.Problem) bool { return own.Path == problem.Path }) {
				outline.guard.reason = cmp.Or(outline.guard.reason, problem.Message)
			}
		}
	}
	warnings := c.report.Warnings()
	for _, id := range wf.Calls {
		if child := children[id]; child != nil {
			if below := l.links[id].Warnings; len(below) > 0 {
				warnings = append(warnings, fault.Problem{Message: fmt.Sprintf("in its child %s, %s", id, cause(below[0]))})
			}
			outline.gates.restricted = outline.gates.restricted || child.gates.restricted
			if child.guard.reason != "" {
				outline.guard.reason = cmp.Or(outline.guard.reason, fmt.Sprintf("in its child %s, %s", id, child.guard.reason))
			}
		}
	}
	warnings = slices.DeleteFunc(warnings, func(w fault.Problem) bool {
		return slices.ContainsFunc(wf.Warnings, func(own fault.Problem) bool { return own.Message == w.Message })
	})
	*link = Link{
		Problems: c.report.Problems(), Warnings: slices.Concat(wf.Warnings, warnings), outline: outline,
		differs: outline.gates.restricted != wf.gates.restricted || outline.guard.reason != wf.guard.reason || len(outline.Inputs()) != len(wf.Inputs()),
		heeded:  map[string]*heeded{},
	}
	for _, node := range c.wf.Nodes {
		if node.heeded != nil {
			link.heeded[node.ID] = node.heeded
		}
	}
	return link, nil
}

func outlineOf(wf *Workflow) *Workflow {
	outline := &Workflow{
		ID: wf.ID, OnlyDeclared: wf.OnlyDeclared, undeclared: wf.undeclared, gates: wf.gates, guard: wf.guard,
		Variables: make([]Variable, len(wf.Variables)), constants: expr.Values{},
	}
	for i, v := range wf.Variables {
		outline.Variables[i] = Variable{Name: v.Name, Input: v.Input, closedBecause: v.closedBecause}
	}
	for name := range wf.constants {
		outline.constants[name] = expr.Value{}
	}
	outline.indexVariables()
	return outline
}

func (wf *Workflow) indexVariables() {
	wf.variables = make(map[string]*Variable, len(wf.Variables))
	for i := range wf.Variables {
		wf.variables[wf.Variables[i].Name] = &wf.Variables[i]
	}
}

// newRefusal finds a step that is unsafe only because of a child.
func newRefusal(alone, linked *Workflow) string {
	for i, node := range linked.Nodes {
		if node.Refusal() != "" && alone.Nodes[i].Refusal() == "" {
			return node.Refusal()
		} else if len(node.guard.needs) > len(alone.Nodes[i].guard.needs) {
			return node.guard.needs[len(node.guard.needs)-1].reason
		}
	}
	for i, edge := range linked.Edges {
		if edge.Refusal() != "" && alone.Edges[i].Refusal() == "" {
			return edge.Refusal()
		}
	}
	return ""
}

// Apply returns the workflow that was linked, as a run that starts now must see it:
// its Seed and CheckConfigurable know of its children's gates. The nodes are the same.
func (l *Link) Apply(wf *Workflow) *Workflow {
	if !l.differs {
		return wf
	}
	linked := *wf
	linked.unlinked, linked.gates, linked.guard, linked.Variables = wf, l.outline.gates, l.outline.guard, slices.Clone(wf.Variables)
	for i, v := range l.outline.Variables {
		linked.Variables[i].Input, linked.Variables[i].closedBecause = v.Input, v.closedBecause
	}
	linked.indexVariables()
	return &linked
}

// Unlinked undoes Link.Apply, giving the workflow that its Document alone compiles to.
func (wf *Workflow) Unlinked() *Workflow { return cmp.Or(wf.unlinked, wf) }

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
		if c.traits[call.Index].ForEach {
			delete(passed, ItemsKey)
			passed[ItemVariable] = expr.Value{}
			for _, member := range item.Get("config").Get("inputs").Members() {
				passed[member.Key] = expr.Value{}
			}
		}
		for _, problem := range child.judgeUndeclared(passed, child.OnlyDeclared) {
			c.report.Add(item.At(), "for %s, %s %s", child.ID, problem.Path, problem.Message)
		}
		for _, v := range child.Variables {
			if _, isPassed := passed[v.Name]; isPassed && !v.Input {
				c.report.Add(item.At(), "%s is not an input of %s", document.Quote(v.Name), child.ID)
			}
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
