package machine

import (
	"fmt"
	"slices"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/runs/journal"
)

// round is one finished round of a loopback.
type round struct {
	outputs     expr.Values
	resumeValue expr.Value
}

func (s *State) region(gate *node) []*node {
	region := make([]*node, len(gate.Loopback.Region))
	for i, member := range gate.Loopback.Region {
		region[i] = &s.nodes[member.Index]
	}
	return region
}

func (s *State) loopBack(gate *node) {
	target := &s.nodes[gate.Loopback.Target.Index]
	gate.history = append(gate.history, round{outputs: target.outputs, resumeValue: gate.outputs["resumeValue"]})
	s.rearm(target, s.region(gate))
}

// isRearmed reports whether a loopback has sent the run back through the node.
func (s *State) isRearmed(n *node) bool {
	for i := range s.nodes {
		if gate := &s.nodes[i]; len(gate.history) > 0 && slices.Contains(gate.Loopback.Region, n.Node) {
			return true
		}
	}
	return false
}

func (n *node) exhausted() bool { return len(n.history) >= n.Loopback.MaxIterations }

// sendsBack reports whether the node is a gate that has been answered with refine, and has yet to act on it.
func (n *node) sendsBack() bool {
	w, answered := n.wait.(*answer)
	return answered && n.Loopback != nil && w.resolution.Action == gate.ActionRefine && !w.resolution.Rejected() && !n.exhausted()
}

// releaseSentBack cancels one child of a list that the gate is sending back, since
// a list may have thousands. It reports false once sendBack has few enough left.
// The gate stays first on the agenda meanwhile, so the list starts no others.
func (t *Turn) releaseSentBack(answered *node) bool {
	if !answered.sendsBack() {
		return false
	}
	for _, member := range answered.Loopback.Region {
		n := &t.nodes[member.Index]
		if w, is := n.wait.(*children); is && len(w.running) > 1 {
			w.cancel(t, n)
			return true
		}
	}
	return false
}

// IsSendingBack reports whether s is about to cancel a run that it started, for a loopback.
func (s *State) IsSendingBack(run *State) bool {
	if len(s.agenda) == 0 || !s.agenda[0].sendsBack() {
		return false
	}
	caller := s.node(run.header.Parent.NodeID)
	return caller != nil && slices.Contains(s.agenda[0].Loopback.Region, caller.Node)
}

// sendBack completes a gate whose answer was refine.
func (t *Turn) sendBack(gate *node, outputs expr.Values) {
	loop := gate.Loopback
	if gate.exhausted() {
		limit := loop.MaxIterations
		t.emit(gate, &journal.LoopbackLimit{NodeID: gate.ID, Iterations: limit, Limit: limit})
		t.breach(gate, "loopback-iterations", int64(limit), int64(limit+1),
			failure(fault.LoopLimitExceeded, fmt.Sprintf("the work was sent back more than %d times", limit)))
		return
	}
	mark := &journal.LoopbackMark{EdgeID: loop.EdgeID, TargetNodeID: loop.Target.ID, Round: len(gate.history) + 1}
	for _, n := range t.region(gate) {
		mark.Rearmed = append(mark.Rearmed, n.ID)
		for n != gate && n.execution != nil {
			t.cancelNode(n, "sent-back")
		}
	}
	t.complete(gate, result{outputs: outputs, loopback: mark})
}

// historyValue is what a loopback's historyInput port receives.
func (n *node) historyValue() expr.Value {
	rounds := make([]expr.Value, len(n.history))
	for i, past := range n.history {
		entry := expr.Values{"round": expr.Int(int64(i + 1)), "outputs": bounded(past.outputs.Object())}
		if answer, err := past.resumeValue.Members(); err == nil && answer["refineFeedback"].Real != nil {
			entry["refineFeedback"] = answer["refineFeedback"]
		}
		rounds[i] = entry.Object()
	}
	return expr.Array(rounds)
}

// bounded replaces outputs that are too large, measured as RFC 8785 JSON, by their size.
func bounded(outputs expr.Value) expr.Value {
	canonical := slices.Clone(outputs.Real)
	if canonical.Canonicalize() == nil && len(canonical) <= MaxHistoryEntryBytes {
		return outputs
	}
	return expr.Values{"truncated": expr.Bool(true), "bytes": expr.Int(int64(len(canonical)))}.Object()
}
