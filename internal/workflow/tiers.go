package workflow

import (
	"slices"
	"strconv"

	"github.com/wophost/wophost/internal/expr"
)

// tier is a way to a gate that a value decided on, before an approver at another gate could edit that value.
type tier struct {
	way  *Edge
	gate *Node
	// isIndirect marks a condition on something that a node worked out from the value, which cannot be tried again.
	isIndirect bool
}

// Edit is an artifact before and after an approver changed it, with the run as it is and as it would then be.
type Edit struct {
	Original, Edited expr.Value
	Before, After    expr.Scope
}

// MissedGate finds a gate that was not asked, and could have been for a number as high as the edit has
// made it. An editRule may allow a tenth more, but that must not carry an amount over a threshold.
func (n *Node) MissedGate(edit Edit) *Node {
	holds := func(way *Edge, scope expr.Scope) bool {
		outputs, ended := scope.Outputs(way.Source.ID)
		holds, err := way.Holds(scope, outputs)
		return ended && (holds || err != nil)
	}
	for _, t := range n.tiers {
		if _, wasAsked := edit.Before.Outputs(t.gate.ID); !wasAsked && !holds(t.way, edit.Before) && (t.isIndirect || holds(t.way, edit.After)) && raises(edit.Original, edit.Edited) {
			return t.gate
		}
	}
	return nil
}

// raises reports whether a number or a list has grown.
func raises(original, edited expr.Value) bool {
	switch edited.Real.Kind() {
	case '0':
		before, err := strconv.ParseFloat(string(original.Real), 64)
		after, _ := strconv.ParseFloat(string(edited.Real), 64) // Past its range, that is an infinity.
		return err != nil || after > before
	case '[':
		before, after := original.Elements(), edited.Elements()
		return len(after) > len(before) || len(after) == len(before) && !slices.EqualFunc(before, after, func(a, b expr.Value) bool { return !raises(a, b) })
	}
	before, _ := original.Members() // Anything but an object has none.
	after, _ := edited.Members()
	for name, member := range after {
		if raises(before[name], member) {
			return true
		}
	}
	return false
}

// EditRefusal says why a gate of a stored definition takes no edit. It is empty for any other.
func (n *Node) EditRefusal() string { return n.editRefusal }
