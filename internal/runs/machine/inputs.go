package machine

import (
	"maps"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/nodes"
)

// Inputs works out again what a node that has just started was given: its input
// ports, and the variables and outputs that its config reads. No event holds them.
func (s *State) Inputs(nodeID string) expr.Values {
	definition := s.workflow.Node(nodeID)
	if definition == nil {
		return nil
	}
	n := &s.nodes[definition.Index]
	scope := noting{Scope: s, read: expr.Values{}}
	ports, err := n.Bind(scope, s.liveEdges(n))
	if err != nil {
		return scope.read // what it failed on
	}
	clear(scope.read)
	// Starting a step only computes its outcome, and the log already says what that was.
	_, _ = n.Step.(nodes.Runner).Start(scope, ports)
	maps.Copy(scope.read, ports)
	return scope.read
}

// noting is a scope that keeps what is read through it.
type noting struct {
	expr.Scope
	read expr.Values
}

func (n noting) Variable(name string) (expr.Value, bool) {
	value, ok := n.Scope.Variable(name)
	if ok {
		n.read[name] = value
	}
	return value, ok
}

func (n noting) Outputs(nodeID string) (expr.Values, bool) {
	outputs, ok := n.Scope.Outputs(nodeID)
	if ok {
		n.read["nodes."+nodeID] = outputs.Object()
	}
	return outputs, ok
}
