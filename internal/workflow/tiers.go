package workflow

import (
	"slices"
	"strconv"

	"github.com/wophost/wophost/internal/expr"
)

// tier is a decision about who is asked that a value made, before an approver could edit that value.
type tier struct {
	gate *Node
	// way leads to the gate. If it is nil, policy says who may pass the gate, or whether anyone has to.
	way    *Edge
	policy *expr.Program
	// members are the parts of the artifact that the decision depends on.
	members [][]string
	// isIndirect marks a decision on something that a node worked out from them, which cannot be tried again.
	isIndirect bool
}

// addTier keeps a decision that read the data, if the edit outdates any of it.
func (a *analysis) addTier(e *edit, t tier, data []datum) {
	for _, d := range data {
		if _, _, stale := a.find(e.stale, d); !stale {
			continue
		}
		for _, member := range a.shownOf(e, d) {
			t.members = append(t.members, member.path[min(1, len(member.path)):])
		}
		t.isIndirect = t.isIndirect || d.root == expr.Inputs ||
			!slices.ContainsFunc(e.node.Artifact, func(b Binding) bool { return b.Source != nil && a.resolve(e.node, *b.Source).overlaps(d) })
	}
	if t.members != nil {
		e.node.tiers = append(e.node.tiers, t)
	}
}

// notePolicyTiers keeps the expressions by which the editable gate, and those before it, chose their approvers.
func (a *analysis) notePolicyTiers(e *edit) {
	a.steps += len(a.expressions)
	for _, x := range a.expressions {
		gate, path := x.site.into.node, x.site.into.path
		if x.site.into.root != configRoot || len(path) == 0 || gate != e.node && !e.before[gate.Index] || !slices.Contains(a.traits[gate.Index].PolicyKeys, path[0]) {
			continue
		} else if path[0] == "editRule" || path[0] == "autoApprove" && gate == e.node {
			continue
		}
		var data []datum
		for _, reference := range x.program.References() {
			data = append(data, a.resolve(gate, reference))
		}
		a.addTier(e, tier{gate: gate, policy: x.program}, data)
	}
}

// MissedGate finds a gate that was not asked, or not of the same people, as it could have been for the edited values.
// An editRule may allow a tenth more or another region, but that must not carry a request past its approvers.
func (n *Node) MissedGate(edit Edit) *Node {
	for _, t := range n.tiers {
		if t.mayDiffer(edit) && slices.ContainsFunc(t.members, edit.raises) {
			return t.gate
		}
	}
	return nil
}

func (t tier) mayDiffer(edit Edit) bool {
	_, wasAsked := edit.Before.Outputs(t.gate.ID)
	if t.way == nil {
		before, skipped := t.policy.Eval(edit.Before, nil)
		after, err := t.policy.Eval(edit.After, nil)
		return t.isIndirect || skipped == nil && (err != nil || !expr.Equal(before.Real, after.Real))
	}
	holds := func(scope expr.Scope) bool {
		outputs, ended := scope.Outputs(t.way.Source.ID)
		holds, err := t.way.Holds(scope, outputs)
		return ended && (holds || err != nil)
	}
	return !wasAsked && !holds(edit.Before) && (t.isIndirect || holds(edit.After))
}

// asksMore reports whether an edit of the named member does anything but lower sizes and drop items or members.
func asksMore(name string, original, edited expr.Value) bool {
	switch kind := edited.Real.Kind(); {
	case isSparing(name):
		return canonical(original) != canonical(edited)
	case kind == undefined:
		return false
	case kind != original.Real.Kind():
		return true
	case kind == '0':
		before, _ := strconv.ParseFloat(string(original.Real), 64) // Past its range, that is an infinity.
		after, _ := strconv.ParseFloat(string(edited.Real), 64)
		return after > before || after < before && !isSize(name)
	case kind == '[':
		before, after := original.Elements(), edited.Elements()
		if len(before) == len(after) {
			return !slices.EqualFunc(before, after, func(was, now expr.Value) bool { return !asksMore(name, was, now) })
		}
		left := map[string]int{}
		for _, item := range before {
			left[canonical(item)]++
		}
		return slices.ContainsFunc(after, func(item expr.Value) bool {
			spelt := canonical(item)
			left[spelt]--
			return left[spelt] < 0
		})
	case kind != '{':
		return !expr.Equal(original.Real, edited.Real)
	}
	before, _ := original.Members() // Both are objects.
	after, _ := edited.Members()
	for name, member := range after {
		if asksMore(name, before[name], member) {
			return true
		}
	}
	return false
}

// canonical spells equal values alike. A missing one is empty.
func canonical(value expr.Value) string {
	spelt := value.Real.Clone()
	_ = spelt.Canonicalize() // It is JSON, or empty.
	return string(spelt)
}

// EditRefusal says why a gate takes no edit that goes on. It is empty unless the gate ends its run, or its definition is a stored one.
func (n *Node) EditRefusal() string { return n.editRefusal }
