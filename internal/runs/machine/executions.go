package machine

import (
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/runs/journal"
)

// Execution is a pass through a node that has ended, as a trace shows it.
type Execution struct {
	NodeID, TypeID string
	// Number counts the node's earlier executions, and Attempt this one's earlier attempts.
	Number, Attempt    int
	StartedAt, EndedAt int64
	Status             Status
	ErrorCode          fault.Code
}

// ExecutionNumber is the Number that a node's present execution will have.
func (s *State) ExecutionNumber(nodeID string) int {
	n := s.node(nodeID)
	return n.ordinal + n.cancellations
}

// noteEnd adds to Executions if the fact, which is not yet applied, ends one.
func (t *Turn) noteEnd(n *node, fact journal.Fact) {
	if n == nil || n.execution == nil {
		return
	}
	ended := Execution{NodeID: n.ID, TypeID: n.TypeID, Number: t.ExecutionNumber(n.ID), Attempt: n.starts - 1, StartedAt: n.startedAt, EndedAt: t.time()}
	switch f := fact.(type) {
	case *journal.NodeCompleted:
		ended.Status = Completed
	case *journal.NodeFailed:
		ended.Status, ended.ErrorCode = Failed, f.Error.Code
	case *journal.NodeCancelled:
		ended.Status = Cancelled
	default:
		return
	}
	t.Executions = append(t.Executions, ended)
}
