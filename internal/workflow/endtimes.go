package workflow

import (
	"slices"
	"time"

	"github.com/wophost/wophost/internal/expr"
)

// Access "until 17:00" cannot be approved at 18:00. So the time at which what a gate allows is to end is a deadline of that gate.

var (
	endWords   = wordsOf("until expires expiry expiration")
	grantWords = wordsOf("grant access role permission privilege")
)

func (a *analysis) noteEndTimes() {
	a.steps = maxAnalysisSteps * 9 / 10 // As in noteUsed.
	for _, gate := range a.wf.Nodes {
		if !a.traits[gate.Index].IsGate || a.exhausted() {
			continue
		}
		a.steps += len(a.wf.Nodes) + len(a.wf.Edges)
		sure := reachedAfter(gate, func(e *Edge) bool { return e.condition.holds == nil })
		for _, node := range a.wf.Nodes {
			if !sure[node.Index] {
				continue
			}
			a.steps += len(a.holes[configOf(node)])
			for _, h := range a.holes[configOf(node)] {
				if !a.exhausted() && a.isEndTime(node, h, sure) && !a.actsAfterFailureOf(gate) {
					if text := a.knownAt(gate, node, h); text != nil {
						gate.endTimes = append(gate.endTimes, text)
					}
				}
			}
		}
	}
}

// isEndTime reports whether the value is the expiry that a grant is sent, or the end of a wait after which an approved call is undone.
func (a *analysis) isEndTime(node *Node, h hole, approved map[int]bool) bool {
	if h.text == nil || len(h.path) == 0 {
		return false
	} else if !isWait(node) {
		return slices.ContainsFunc(wordsOf(h.path[len(h.path)-1]), endWords.ends) && a.isMain(node) && a.isNamed(node, grantWords)
	} else if h.path[0] != "timestamp" {
		return false
	}
	a.steps += len(a.wf.Finally)
	after := a.walk(node, forwardTargets)
	return slices.ContainsFunc(a.wf.Finally, func(cleanup *Node) bool {
		return !slices.Contains(cleanup.excused, node) && slices.ContainsFunc(cleanup.Undoes, func(call *Node) bool { return approved[call.Index] && !after[call.Index] })
	})
}

// actsAfterFailureOf reports whether a timeout could lead to an action. A requester must not be able to bring that about with an early end.
func (a *analysis) actsAfterFailureOf(gate *Node) bool {
	after := a.walk(gate, func(from *Node, visit func(*Node)) {
		for _, edge := range from.Out {
			if from != gate || edge.takesFailure() {
				visit(edge.Target)
			}
		}
	})
	a.steps += len(a.wf.Nodes)
	return slices.ContainsFunc(a.wf.Nodes, func(n *Node) bool { return after[n.Index] && a.isMain(n) })
}

// knownAt gives a later node's value as it can be worked out when the gate opens, or nil.
func (a *analysis) knownAt(gate, node *Node, h hole) *expr.Text {
	for _, binding := range gate.Artifact {
		if h.source != nil && h.source.Root == expr.Nodes && slices.Equal(h.source.Path, slices.Concat([]string{gate.ID, artifactName}, binding.Path)) {
			return binding.Text
		}
	}
	before := a.leadsTo(gate)
	isLater := func(n *Node) bool { return n == nil || n != gate && !before[n.Index] }
	for _, part := range h.text.Parts {
		if part.Program != nil && slices.ContainsFunc(part.Program.References(), func(r expr.Reference) bool {
			d := a.resolve(node, r)
			return d.root == expr.Nodes && (d.node == gate || isLater(d.node)) || slices.ContainsFunc(a.writers[d.variable], isLater)
		}) {
			return nil
		}
	}
	return h.text
}

// EndTime is the earliest time at which something that the gate allows is to end, or zero.
// A value that is no time is for its own node to refuse, and a sensitive one would show in the deadline.
func (n *Node) EndTime(scope expr.Scope) (earliest time.Time) {
	for _, text := range n.endTimes {
		value, err := text.Eval(scope, nil)
		if err != nil || value.IsSensitive() {
			continue
		}
		if end, err := time.Parse(time.RFC3339, value.Text()); err == nil && (earliest.IsZero() || end.Before(earliest)) {
			earliest = end
		}
	}
	return earliest
}
