package runs

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/fault"
)

// loopbackMark, on a gate's node.completed, says that a refine sent the run back.
type loopbackMark struct {
	EdgeID       string   `json:"edgeId"`
	TargetNodeID string   `json:"targetNodeId"`
	Round        int      `json:"round"`
	Rearmed      []string `json:"rearmed"`
}

// round is one finished round of a loopback.
type round struct {
	outputs     expr.Values
	resumeValue expr.Value
}

type loopbackLimit struct {
	NodeID     string `json:"nodeId"`
	Iterations int    `json:"iterations"`
	Limit      int    `json:"limit"`
}

func (*loopbackLimit) kind() string        { return "workflow.loopback-limit" }
func (*loopbackLimit) apply(*state, *node) {}

func (s *state) region(gate *node) []*node {
	region := make([]*node, len(gate.Loopback.Region))
	for i, member := range gate.Loopback.Region {
		region[i] = &s.nodes[member.Index]
	}
	return region
}

func (s *state) loopBack(gate *node) {
	target := &s.nodes[gate.Loopback.Target.Index]
	gate.history = append(gate.history, round{outputs: target.outputs, resumeValue: gate.outputs[resumeValuePort]})
	s.rearm(target, s.region(gate))
}

func (n *node) exhausted() bool { return len(n.history) >= n.Loopback.MaxIterations }

// sendBack completes a gate whose answer was refine.
func (r *run) sendBack(gate *node) {
	loop := gate.Loopback
	if gate.exhausted() {
		limit := loop.MaxIterations
		r.emit(gate, &loopbackLimit{NodeID: gate.ID, Iterations: limit + 1, Limit: limit})
		r.breach(gate, "loopback-iterations", int64(limit), int64(limit+1),
			failure(fault.LoopLimitExceeded, fmt.Sprintf("the work was sent back more than %d times", limit)))
		return
	}
	mark := &loopbackMark{EdgeID: loop.EdgeID, TargetNodeID: loop.Target.ID, Round: len(gate.history) + 1}
	for _, n := range r.region(gate) {
		mark.Rearmed = append(mark.Rearmed, n.ID)
		if n != gate && n.execution != nil {
			r.cancelNode(n, "sent-back")
		}
	}
	r.complete(gate, result{outputs: gate.pending, loopback: mark})
}

// historyValue is what a loopback's historyInput port receives.
func (n *node) historyValue() expr.Value {
	actual, shown, sensitive := []byte{'['}, []byte{'['}, false
	for i, past := range n.history {
		entry := expr.Values{"round": number(i), "outputs": bounded(past.outputs.Object())}
		if answer, err := past.resumeValue.Members(); err == nil && answer["refineFeedback"].Real != nil {
			entry["refineFeedback"] = answer["refineFeedback"]
		}
		if i > 0 {
			actual, shown = append(actual, ','), append(shown, ',')
		}
		value := entry.Object()
		actual, shown = append(actual, value.Real...), append(shown, value.Logged()...)
		sensitive = sensitive || value.IsSensitive()
	}
	history := expr.Plain(append(actual, ']'))
	if sensitive {
		history.Shown = append(shown, ']')
	}
	return history
}

// bounded replaces outputs that are too large, measured as RFC 8785 JSON, by their size.
func bounded(outputs expr.Value) expr.Value {
	canonical := slices.Clone(outputs.Real)
	if canonical.Canonicalize() == nil && len(canonical) <= MaxHistoryEntryBytes {
		return outputs
	}
	return expr.Values{"truncated": expr.Plain(jsontext.Value("true")), "bytes": number(len(canonical))}.Object()
}

func number(n int) expr.Value { return expr.Plain(strconv.AppendInt(nil, int64(n), 10)) }
