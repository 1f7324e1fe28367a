package workflow

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/workflow/document"
)

// Format numbers the language of definitions. It is stored with each revision,
// and a host starts no run of a revision whose format is newer than its own.
const Format = 2

// Restore compiles the Document of a workflow that Parse once accepted, in this
// release or an earlier one. It fails only if the bytes are damaged.
func Restore(stored []byte, catalog Catalog) (*Workflow, error) {
	c := &compiler{catalog: catalog}
	if err := c.restore(stored); err != nil {
		return nil, err
	}
	return c.finish(stored), nil
}

func (c *compiler) restore(stored []byte) error {
	c.validation.Pacer = c
	defer c.work.Rest()
	root, err := document.ReadStored(stored)
	if err != nil {
		return err
	}
	type mistake struct {
		item   *document.Item
		reason string
	}
	var unsafe []mistake
	c.report.Stored = true
	c.report.OnUnsafe = func(item *document.Item, reason string) { unsafe = append(unsafe, mistake{item, reason}) }
	if !c.decode(root) {
		return errors.New("the definition has no nodes")
	}
	c.build()
	c.check()
	for _, m := range slices.Backward(unsafe) {
		c.guardAround(m.item).reason = m.reason
	}
	return nil
}

// guardAround finds the guard of the node or edge that an item is part of, or else the workflow's.
func (c *compiler) guardAround(item *document.Item) *guard {
	nodes, edges := c.def.Item.Get("nodes"), c.def.Item.Get("edges")
	for ; item.Parent() != nil; item = item.Parent() {
		switch item.Parent() {
		case nodes:
			if i, err := strconv.Atoi(item.Key); err == nil && i < len(c.wf.Nodes) {
				return &c.wf.Nodes[i].guard
			}
		case edges:
			if i := slices.Index(c.edgeItems, item); i >= 0 {
				return &c.wf.Edges[i].guard
			} else if gate := c.wf.nodes[item.Get("sourceNodeId").Text()]; gate != nil {
				return &gate.guard // a loopback
			}
		}
	}
	return &c.wf.guard
}

// guard keeps an unsafe part of a stored definition from being carried out. The zero guard allows it.
type guard struct {
	reason string
	// defaults are variables that the part may rely on only while they hold their defaults.
	defaults []*Variable
	// needs are for a step that is unsafe only in some runs.
	needs []permission
	// unread are answers that an edge must not pass over. Any definition may have these.
	unread []refusal
	// records are shown whole, and must hold nothing that would be ignored, nor differ from their rivals. The same goes for these.
	records []record
	rivals  []rival
}

// refusal is the value by which a member of an answer says no.
type refusal struct {
	member datum
	no     expr.Value
}

// permission is had by a run in which one of the gates was granted, or one of the edges taken.
type permission struct {
	reason string
	gates  []*Node
	edges  []*Edge
	// after, if set, is a node that must have ended for the permission to be needed.
	after *Node
	// In place of those, unless is a node that must not have completed, and same holds two outputs that must be equal.
	unless *Node
	same   []datum
}

func (p permission) isGiven(scope expr.Scope) bool {
	if p.unless != nil {
		outputs, ended := scope.Outputs(p.unless.ID)
		_, failed := outputs[errorOutput]
		return !ended || failed
	}
	if p.same != nil {
		valueOf := func(d datum) (expr.Value, bool) {
			outputs, _ := scope.Outputs(d.node.ID)
			return outputs.At(d.path...)
		}
		first, hasFirst := valueOf(p.same[0])
		second, hasSecond := valueOf(p.same[1])
		return !hasFirst || !hasSecond || expr.Equal(first.Real, second.Real)
	}
	if p.after != nil {
		if _, ended := scope.Outputs(p.after.ID); !ended {
			return true
		}
	}
	return slices.ContainsFunc(p.gates, func(gate *Node) bool {
		outputs, ended := scope.Outputs(gate.ID)
		_, failed := outputs[errorOutput]
		return ended && !failed && outputs[outcomeOutput].Text() != "sent-back"
	}) || slices.ContainsFunc(p.edges, func(edge *Edge) bool {
		outputs, ended := scope.Outputs(edge.Source.ID)
		holds, _ := edge.Holds(scope, outputs) // One that cannot be evaluated does not hold.
		return ended && holds
	})
}

func (g *guard) check(scope expr.Scope) error {
	if g.reason != "" {
		return unsafeError(g.reason)
	}
	for _, needed := range g.needs {
		if !needed.isGiven(scope) {
			return unsafeError(needed.reason)
		}
	}
	for _, r := range g.unread {
		outputs, _ := scope.Outputs(r.member.node.ID)
		if value, ok := outputs.At(r.member.path...); ok && expr.Equal(value.Real, r.no.Real) {
			return fmt.Errorf("%s says no, and the workflow would act all the same; test it in a condition, or give that action withoutApproval: [%s]", r.member, r.member.node.ID)
		}
	}
	for _, r := range g.records {
		if err := r.check(scope, r.valueIn(scope)); err != nil {
			return err
		}
	}
	for _, r := range g.rivals {
		if err := r.check(scope); err != nil {
			return err
		}
	}
	for _, variable := range g.defaults {
		if value, ok := scope.Variable(variable.Name); !ok || !expr.Equal(value.Real, variable.Default) {
			return unsafeError(fmt.Sprintf("the run's starter replaced the default of %s, on which a gate depends", document.Quote(variable.Name)))
		}
	}
	return nil
}

func unsafeError(reason string) error {
	return fault.New(fault.NodeConfigInvalid, "the stored definition is unsafe here; fix it and start a new run: "+reason)
}

// Refusal says why the node fails whenever a run reaches it. It is empty unless
// the node is an unsafe one of a stored definition.
func (n *Node) Refusal() string { return n.guard.reason }

// MayBeRefused reports whether the node fails in some runs, or all, as an unsafe one of a stored definition.
func (n *Node) MayBeRefused() bool { return n.guard.reason != "" || n.guard.needs != nil }

// Refusal is Node.Refusal for an edge.
func (e *Edge) Refusal() string { return e.guard.reason }

// unknownStep stands in for one that could not be built. Its node's guard keeps it from starting.
type unknownStep struct{}

func (unknownStep) Traits() Traits { return Traits{} }
