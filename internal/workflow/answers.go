package workflow

import "slices"

// Voted is the Step of a gate whose approvers may add members to their answer.
type Voted interface {
	// ReadingOnly returns the step for a workflow that reads no other members of the answer.
	ReadingOnly(members []string) Step
}

// noteAnswerReads tells a gate on which members of its answer a quorum has to agree.
func (a *analysis) noteAnswerReads(gate *Node) {
	step, is := gate.Step.(Voted)
	// The outputs of a last node are the run's, and anyone may read those.
	if !is || len(gate.Out) == 0 || a.def.Nodes[gate.Index].Item.Get("config").Get("resumeSchema") == nil {
		return
	}
	answer := datum{outputsOf(gate), []string{answerOutput}}
	var members []string
	a.steps += len(a.uses)
	for _, u := range a.uses {
		switch read := a.resolve(u.node, u.reference); {
		case u.namesOnly || !read.overlaps(answer):
		case read.holds(answer):
			return
		case !slices.Contains(members, read.path[1]):
			members = append(members, read.path[1])
		}
	}
	gate.Step = step.ReadingOnly(members)
}
