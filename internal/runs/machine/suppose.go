package machine

import (
	"maps"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/nodes"
	"github.com/wophost/wophost/internal/workflow"
)

// supposed is the run with the results that some of its nodes would have had after an edit. None of it is recorded.
type supposed struct {
	expr.Scope
	variables expr.Values
	outputs   map[string]expr.Values
}

func (s supposed) Variable(name string) (expr.Value, bool) {
	if value, ok := s.variables[name]; ok {
		return value, true
	}
	return s.Scope.Variable(name)
}

func (s supposed) Outputs(nodeID string) (expr.Values, bool) {
	if outputs, ok := s.outputs[nodeID]; ok {
		return outputs, true
	}
	return s.Scope.Outputs(nodeID)
}

// suppose works out how the run would stand at a gate had it been asked about the edited values.
func (s *State) suppose(run expr.Scope, gate *node, reviser nodes.Reviser, original, edited expr.Value) (workflow.Edit, error) {
	redone := supposed{Scope: run, variables: expr.Values{}, outputs: map[string]expr.Values{}}
	after, err := reviser.Suppose(redone, edited)
	edit := workflow.Edit{Original: original, Edited: edited, Before: run, After: after, Taken: func(e *workflow.Edge) bool { return taken(e, s.edges[e.Index].signal) }}
	if err != nil {
		return edit, err
	}
	for _, step := range gate.Redone() {
		if n := &s.nodes[step.Index]; n.phase == completed && !s.redo(n, after, redone) {
			edit.NotRedone = append(edit.NotRedone, step)
		}
	}
	for _, member := range gate.Derived() {
		var follows expr.Value
		was, _ := original.At(member.Path...)
		// One that no longer gives what is shown, such as the time of day, says nothing of the edit.
		if before := reviser.Rework(run, s.inputsFor(gate), member, original); isSame(before, was) {
			follows = maskedLike(was, reviser.Rework(redone, s.inputsFor(gate), member, edited))
		}
		edit.Reworked = append(edit.Reworked, follows)
	}
	return edit, nil
}

func (s *State) inputsFor(n *node) func(expr.Scope) (expr.Values, error) {
	return func(scope expr.Scope) (expr.Values, error) { return s.inputsOf(n, scope) }
}

// redo puts into redone what a node computes in the scope. It fails unless the run, as it stands, still gives what the node gave.
func (s *State) redo(n *node, scope expr.Scope, redone supposed) bool {
	compute := func(scope expr.Scope) (done nodes.Done, ok bool) {
		inputs, err := s.inputsOf(n, scope)
		runner, isRunner := n.Step.(nodes.Runner)
		if err != nil || !isRunner {
			return done, false
		}
		outcome, err := runner.Start(scope, inputs)
		done, ok = outcome.(nodes.Done)
		return done, ok && err == nil
	}
	before, ok := compute(redone.Scope)
	if !ok || !maps.EqualFunc(before.Outputs, n.outputs, isSame) {
		return false
	}
	for name, value := range before.Variables {
		if !isSame(value, s.variables[name]) {
			return false
		}
	}
	after, ok := compute(scope)
	if !ok {
		return false
	}
	redone.outputs[n.ID] = expr.Values{}
	for name, value := range after.Outputs {
		redone.outputs[n.ID][name] = maskedLike(n.outputs[name], value)
	}
	for name, value := range after.Variables {
		redone.variables[name] = maskedLike(s.variables[name], value)
	}
	return true
}

func isSame(a, b expr.Value) bool {
	return a.Real != nil && b.Real != nil && expr.Equal(a.Real, b.Real)
}

// maskedLike keeps a value that was declared sensitive from showing once it is worked out again.
func maskedLike(was, now expr.Value) expr.Value {
	if isSame(was, now) {
		return was
	} else if was.IsSensitive() && now.Real != nil {
		return expr.Sensitive(now.Real)
	}
	return now
}
