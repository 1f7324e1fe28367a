package workflow

import (
	"maps"
	"slices"
	"strings"

	"github.com/wophost/wophost/internal/expr"
)

// The outputs by which an edge can take a call that failed. The status of no response is 0.
const (
	statusOutput       = "status"
	networkErrorOutput = "networkError"
	// InDoubtOutput is there if an earlier attempt may have gone through, whatever the last was answered.
	InDoubtOutput = "inDoubt"
)

// TestsStatus reports whether the edge's own condition could take a failed call.
// For any other edge, a failed call is a failure.
func (e *Edge) TestsStatus() bool {
	return e.Target.Rule != AnyFailed && (slices.Contains(e.condition.reads, statusOutput) || slices.Contains(e.condition.reads, networkErrorOutput))
}

// TakesFailedCall reports whether an edge that TestsStatus is meant for the
// failed call that has these outputs. One whose condition cannot be evaluated is not.
func (e *Edge) TakesFailedCall(scope expr.Scope, outputs expr.Values) bool {
	if holds, err := e.Holds(scope, outputs); err != nil || !holds || e.Target.Disabled {
		return false
	}
	if _, inDoubt := outputs[InDoubtOutput]; inDoubt && e.needsRefusal {
		return false
	}
	_, unanswered := outputs[networkErrorOutput]
	if !slices.Contains(e.condition.reads, statusOutput) {
		return unanswered
	}
	wouldTake := func(status int64) bool {
		answered := maps.Clone(outputs)
		answered[statusOutput] = expr.Int(status)
		delete(answered, networkErrorOutput)
		holds, err := e.Holds(supposing{scope, e.Source.ID, answered}, answered)
		// It may be for a success whose body is missing here.
		return holds || err != nil
	}
	successes := []int64{200, 201, 202, 204}
	if unanswered {
		return !slices.ContainsFunc(successes, wouldTake)
	}
	// An edge for every success does not get a failure by the way: any at all, as
	// with status != 402, or a redirect, as with status < 400. No service sends these two statuses.
	unnamed := int64(599)
	if status := outputs[statusOutput].Text(); strings.HasPrefix(status, "3") {
		unnamed = 399
	}
	return slices.ContainsFunc(append(successes, unnamed), func(status int64) bool { return !wouldTake(status) })
}

// supposing is a run in which one node had other outputs.
type supposing struct {
	expr.Scope
	nodeID  string
	outputs expr.Values
}

func (s supposing) Outputs(nodeID string) (expr.Values, bool) {
	if nodeID == s.nodeID {
		return s.outputs, true
	}
	return s.Scope.Outputs(nodeID)
}

// Alternatives lists the edges out of a failed call that are only the other
// side of those that took it, which are given by index in ascending order. They
// are skipped as by any false condition, so that the sides can join again.
//
// That holds only if nothing on the other side could start without the call.
// Otherwise the failure must spread there: with pay -> ship on status 200 beside
// pack -> ship, packing alone would ship the order.
func (n *Node) Alternatives(taken []int) (alternatives []int) {
	handled, otherSide := map[*Node]bool{}, map[*Node]bool{}
	var mark func(into map[*Node]bool, e *Edge)
	mark = func(into map[*Node]bool, e *Edge) {
		if e.Back || into[e.Target] || handled[e.Target] {
			return
		}
		into[e.Target] = true
		for _, next := range e.Target.Out {
			mark(into, next)
		}
	}
	var others []*Edge
	for _, e := range n.Out {
		if _, isTaken := slices.BinarySearch(taken, e.Index); isTaken {
			mark(handled, e)
		} else if e.TestsStatus() {
			others = append(others, e)
		}
	}
	for _, e := range others {
		mark(otherSide, e)
	}
	isClosed := true
	for node := range otherSide {
		if node.Rule == NoneFailed || slices.ContainsFunc(node.In, func(e *Edge) bool { return e.Source != n && !otherSide[e.Source] }) {
			isClosed = false
		}
	}
	for _, e := range others {
		if isClosed || handled[e.Target] {
			alternatives = append(alternatives, e.Index)
		}
	}
	slices.Sort(alternatives)
	return alternatives
}
