package runs

import (
	"context"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/stamp"
	"github.com/wophost/wophost/internal/workflow"
)

// Snapshot is a run as the protocol shows it. Only an event changes it.
type Snapshot struct {
	RunID                 ids.Bound      `json:"runId"`
	WorkflowID            string         `json:"workflowId"`
	Status                Status         `json:"status"`
	Owner                 Owner          `json:"owner"`
	EventLogSchemaVersion int            `json:"eventLogSchemaVersion"`
	EngineVersion         int            `json:"engineVersion"`
	CurrentNodeID         string         `json:"currentNodeId,omitempty"`
	Error                 *Failure       `json:"error,omitzero"`
	Inputs                jsontext.Value `json:"inputs"`
	Variables             jsontext.Value `json:"variables"`
	// NodeStates is an object that gives each node that has been reached one of
	// running, retrying, suspended, completed, failed, skipped and cancelled.
	NodeStates  jsontext.Value `json:"nodeStates"`
	StartedAt   string         `json:"startedAt"`
	CompletedAt string         `json:"completedAt,omitempty"`
	RunOptions
	// ParentRunID is the source of a fork.
	ParentRunID ids.Bound `json:"parentRunId,omitzero"`

	// LastSequence is that of the last event that the snapshot reflects.
	LastSequence int64 `json:"-"`
	// Workflow is the exact definition that the run started with.
	Workflow *workflow.Workflow `json:"-"`
	// CalledBy is the run that started this one as a child.
	CalledBy ids.Bound `json:"-"`
}

// Get returns a run's snapshot.
func (e *Engine) Get(ctx context.Context, id ids.Bound) (snapshot Snapshot, err error) {
	err = e.withFamily(ctx, id, func(held *entry) error {
		snapshot = held.state.snapshot()
		return nil
	})
	return snapshot, err
}

func (s *state) snapshot() Snapshot {
	snapshot := Snapshot{
		RunID: s.id, WorkflowID: s.workflow.ID, Status: s.status(), Owner: s.start.Owner,
		EventLogSchemaVersion: EventLogSchemaVersion, EngineVersion: s.start.EngineVersion, Error: s.failure,
		Inputs: expr.Values(s.start.Inputs).Object().Logged(), Variables: s.variables.Object().Logged(),
		NodeStates: s.nodeStates(), StartedAt: stamp.Millis(s.openedAt),
		RunOptions:   RunOptions{Configurable: s.header.Configurable, Tags: s.tags(), Metadata: s.metadata()},
		LastSequence: s.lastSequence, Workflow: s.workflow,
	}
	if n := s.waitingAt(); n != nil {
		snapshot.CurrentNodeID = n.ID
	}
	if s.ended() {
		snapshot.CompletedAt = stamp.Millis(s.now)
	}
	if s.header.Fork != nil {
		snapshot.ParentRunID = s.header.Fork.Source
	}
	if s.header.Parent != nil {
		snapshot.CalledBy = s.header.Parent.RunID
	}
	return snapshot
}

// nodeStates keeps the document's order. Node ids have nothing to escape.
func (s *state) nodeStates() jsontext.Value {
	object := []byte{'{'}
	for i := range s.nodes {
		if n := &s.nodes[i]; n.shown != "" {
			if len(object) > 1 {
				object = append(object, ',')
			}
			object = append(append(append(object, '"'), n.ID...), `":"`...)
			object = append(append(object, n.shown...), '"')
		}
	}
	return append(object, '}')
}
