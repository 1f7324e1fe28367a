package machine

import (
	"slices"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/workflow"
)

// TakenEdges lists the edges that a node's latest execution took.
func (s *State) TakenEdges(nodeID string) []*workflow.Edge {
	return slices.DeleteFunc(slices.Clone(s.node(nodeID).Out), func(e *workflow.Edge) bool { return !taken(e, s.edges[e.Index].signal) })
}

// IsActive reports whether a node has started and not settled.
func (s *State) IsActive(nodeID string) bool { return s.node(nodeID).execution != nil }

// FinalOutputs are those of a run that has completed, with their sensitive parts.
func (s *State) FinalOutputs() expr.Values { return s.finalOutputs() }
