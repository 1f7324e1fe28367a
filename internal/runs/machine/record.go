package machine

import (
	"slices"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/runs/journal"
	"github.com/wophost/wophost/internal/workflow"
)

// newDigest is nil for a workflow without an approval gate, whose runs are spared the hashing.
func newDigest(wf *workflow.Workflow) *journal.Digest {
	if !slices.ContainsFunc(wf.Nodes, func(n *workflow.Node) bool { return n.Step != nil && n.Step.Traits().IsGate }) {
		return nil
	}
	return journal.NewDigest()
}

// DropDigest spares the hashing for a state that will take no vote.
func (s *State) DropDigest() { s.digest = nil }

// EventsDigest returns the number of events so far and their digest, if the run keeps one.
func (s *State) EventsDigest() (int64, string) {
	if s.digest == nil {
		return 0, ""
	}
	return s.digest.Events, s.digest.String()
}

// MasksAnswer reports whether a gate's outputSensitivity hides what people answer.
func (s *State) MasksAnswer(nodeID string) bool {
	return s.node(nodeID).MasksOutput(gate.OutputResumeValue)
}

// Title is what the definition computed for the run, if anything.
func (s *State) Title() string { return s.start.Private.Title }

// labelled returns a first event with the title and the tags that the definition computes.
func (t *Turn) labelled(given *journal.RunStarted) *journal.RunStarted {
	if !t.workflow.HasLabels() {
		return given
	}
	start := *given
	run := expr.Run{ID: t.id.String(), Tenant: t.id.Tenant, WorkflowID: t.workflow.ID, StartedBy: start.Owner.Subject.ID}
	start.Private.Title, start.Tags = t.workflow.Labels(start.Inputs.With(start.Private.Unlogged), run, start.Tags)
	return &start
}
