package machine

import (
	"cmp"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/nodes"
	"github.com/wophost/wophost/internal/runs/journal"
	"github.com/wophost/wophost/internal/workflow"
)

// Reviser returns a gate's node's part in an edit. It reads the state, so it must be used before that changes.
// It calls link only for an edit in a workflow that has children. The scope is the state, or a Turn of it.
func (s *State) Reviser(nodeID string, in expr.Scope, link func(*workflow.Workflow) (*workflow.Link, error)) gate.Reviser {
	n := s.node(nodeID)
	reviser, is := n.Step.(nodes.Reviser)
	if !is {
		return nil
	}
	return func(original, edited expr.Value) (expr.Values, error) {
		parent := cmp.Or(s.header.Parent, &journal.ParentLink{})
		goesOn := n.EditGoesOn(parent.Takes)
		if reason := n.EditRefusal(); reason != "" && goesOn {
			return nil, gate.InvalidEdit(nil, "accept or reject this request as it is, since its stored definition is unsafe to edit: "+reason)
		}
		scope := &expr.Shared{Scope: in}
		edit, err := s.suppose(scope, n, reviser, original, edited)
		if err != nil {
			return nil, err
		}
		revised, err := reviser.Revise(edit, s.inputsFor(n), n.OutdatedReads(edit))
		if err != nil {
			return nil, err
		}
		if missed := n.MissedGate(edit); missed != nil && goesOn {
			return nil, gate.InvalidEdit(nil, "with these values the request could have gone to people who were not asked, at "+cmp.Or(missed.Name, missed.ID)+
				"; reject it, so that it can be made again with them")
		}
		if path, why := n.FailedCheck(edit); why != "" {
			return nil, gate.InvalidEdit(path, why)
		}
		readers := workflow.EditReaders{ParentActs: parent.Acts, ParentTakes: parent.Takes, Parent: workflow.ParentReads{Action: parent.Action, Paths: parent.Reads}}
		readers.Followed = n.FollowedMembers(edit)
		if len(s.workflow.Calls) > 0 {
			if readers.Link, err = link(s.workflow); err != nil {
				return nil, err
			}
		}
		if path, why := n.IgnoredEdit(edit, readers); why != "" {
			return nil, gate.InvalidEdit(path, why+", so what happens would not match this edit; leave that as it was, or reject the request")
		}
		if path, why := n.OverlookedMember(edit); why != "" {
			return nil, gate.InvalidEdit(path, why)
		}
		// The checks above take an expression that fails for one that cannot be tried.
		if scope.Overspent() {
			return nil, gate.InvalidEdit(nil, "checking this edit against the workflow's expressions takes more than 10,000,000 steps; accept or reject the request as it is")
		}
		return revised, nil
	}
}
