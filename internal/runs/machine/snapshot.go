package machine

import (
	"bytes"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/identity"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/runs/journal"
	"github.com/wophost/wophost/internal/stamp"
	"github.com/wophost/wophost/internal/workflow"
)

// RunOptions are what a create sets and a branch may replace.
type RunOptions struct {
	Configurable jsontext.Value `json:"configurable,omitzero"`
	Tags         []string       `json:"tags,omitzero"`
	Metadata     jsontext.Value `json:"metadata,omitzero"`
}

// Snapshot is a run as the protocol shows it. Only an event changes it.
type Snapshot struct {
	RunID                 ids.Bound        `json:"runId"`
	WorkflowID            string           `json:"workflowId"`
	Status                Status           `json:"status"`
	Owner                 journal.Owner    `json:"owner"`
	EventLogSchemaVersion int              `json:"eventLogSchemaVersion"`
	EngineVersion         int              `json:"engineVersion"`
	CurrentNodeID         string           `json:"currentNodeId,omitempty"`
	Error                 *journal.Failure `json:"error,omitzero"`
	StartedAt             string           `json:"startedAt"`
	CompletedAt           string           `json:"completedAt,omitempty"`
	RunOptions
	// ParentRunID is the source of a fork.
	ParentRunID ids.Bound `json:"parentRunId,omitzero"`
	// The members that can be large come last, for AppendSnapshot.
	Inputs    jsontext.Value `json:"inputs"`
	Variables jsontext.Value `json:"variables"`
	// NodeStates is an object that gives each node that has been reached one of
	// running, retrying, suspended, completed, failed, skipped and cancelled.
	NodeStates jsontext.Value `json:"nodeStates"`

	// LastSequence is that of the last event that the snapshot reflects.
	LastSequence int64 `json:"-"`
	// Workflow is the exact definition that the run started with.
	Workflow *workflow.Workflow `json:"-"`
	// CalledBy is the run that started this one as a child.
	CalledBy ids.Bound `json:"-"`
	// ForkMode and ForkedBy are set with ParentRunID.
	ForkMode journal.ForkMode `json:"-"`
	ForkedBy identity.Subject `json:"-"`
	// Lists may be ahead of LastSequence, since an item's end is no event.
	Lists []Progress `json:"-"`
	// CleansUp says that only the nodes of finally are left. CleanupFailures are those that have failed for good.
	CleansUp        bool             `json:"-"`
	CleanupFailures []CleanupFailure `json:"-"`
	// Quarantined says that the run's log cannot be read, so most of the rest is empty.
	Quarantined bool `json:"-"`
}

// Snapshot shows the run as of its latest event.
func (s *State) Snapshot() Snapshot {
	snapshot := s.smallSnapshot()
	snapshot.Inputs, snapshot.Variables = expr.Values(s.start.Inputs).Object().Logged(), s.variables.Object().Logged()
	snapshot.NodeStates, snapshot.Lists = s.appendNodeStates(nil), s.Lists()
	return snapshot
}

// AppendSnapshot appends the Snapshot's JSON. It copies the large members once and
// does not parse them again, as a stream sends them with every change.
func (s *State) AppendSnapshot(out []byte) ([]byte, error) {
	small, err := json.Marshal(s.smallSnapshot())
	if err != nil {
		return nil, err
	}
	out = append(out, bytes.TrimSuffix(small, []byte(`null,"variables":null,"nodeStates":null}`))...)
	out = expr.Values(s.start.Inputs).AppendLogged(out)
	out = s.variables.AppendLogged(append(out, `,"variables":`...))
	return append(s.appendNodeStates(append(out, `,"nodeStates":`...)), '}'), nil
}

func (s *State) smallSnapshot() Snapshot {
	snapshot := Snapshot{
		RunID: s.id, WorkflowID: s.workflow.ID, Status: s.Status(), Owner: s.start.Owner,
		EventLogSchemaVersion: EventLogSchemaVersion, EngineVersion: s.start.EngineVersion, Error: s.failure,
		StartedAt:    stamp.Millis(s.openedAt),
		RunOptions:   RunOptions{Configurable: s.header.Configurable, Tags: s.Tags(), Metadata: s.metadata()},
		LastSequence: s.lastSequence, CleansUp: s.CleansUp(), CleanupFailures: s.cleanupFailures,
		Workflow: s.workflow,
	}
	if open := s.oldestGate(); open != nil {
		snapshot.CurrentNodeID = open.NodeID
	}
	if s.Ended() {
		snapshot.CompletedAt = stamp.Millis(s.now)
	}
	if s.header.Fork != nil {
		snapshot.ParentRunID, snapshot.ForkMode = s.header.Fork.Source, s.header.Fork.Mode
		if s.IsRetry() {
			snapshot.ForkedBy = s.header.Fork.Retry.By
		} else if forkers := s.header.Forkers; len(forkers) > 0 {
			snapshot.ForkedBy = forkers[len(forkers)-1]
		}
	}
	if s.header.Parent != nil {
		snapshot.CalledBy = s.header.Parent.RunID
	}
	return snapshot
}

// appendNodeStates keeps the document's order. Node ids have nothing to escape.
func (s *State) appendNodeStates(object []byte) []byte {
	object = append(object, '{')
	empty := len(object)
	for i := range s.nodes {
		if n := &s.nodes[i]; n.shown != "" {
			if len(object) > empty {
				object = append(object, ',')
			}
			object = append(append(append(object, '"'), n.ID...), `":"`...)
			object = append(append(object, n.shown...), '"')
		}
	}
	return append(object, '}')
}
