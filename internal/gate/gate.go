package gate

import (
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/identity"
	"github.com/wophost/wophost/internal/ids"
)

// Gate is one raising of one interrupt. It survives a round trip through JSON.
type Gate struct {
	ID         ids.Bound `json:"id"`
	RunID      ids.Bound `json:"runId"`
	WorkflowID string    `json:"workflowId"`
	NodeID     string    `json:"nodeId"`
	Key        string    `json:"key"`
	Request    Request   `json:"request"`
	RaisedAt   time.Time `json:"raisedAt"`
	// Starters started this run or one in its lineage.
	Starters []identity.Subject `json:"starters,omitempty"`
	// HasCallback says that the run's callback was told, so there is a notice to withdraw.
	HasCallback bool `json:"hasCallback,omitzero"`
	Ballot
}

// Ballot is what people have said at a gate so far.
type Ballot struct {
	// Votes holds each person's latest vote on the artifact as it now stands.
	Votes []Vote `json:"votes,omitempty"`
	// Asks holds the questions and the replies to them, oldest first.
	Asks []Vote `json:"asks,omitempty"`
	// Superseded holds the votes that an edit set aside.
	Superseded []Vote `json:"superseded,omitempty"`
	// Reassignments are oldest first.
	Reassignments []Reassignment `json:"reassignments,omitempty"`
	// Revision counts the edits of the artifact.
	Revision int `json:"revision,omitzero"`
	// Turns counts each person's responses that left the gate open.
	Turns map[string]int `json:"turns,omitempty"`
}

// Vote is one response. The voter is nobody when a bare token was used.
type Vote struct {
	Voter   identity.Identity `json:"voter,omitzero"`
	Name    string            `json:"name,omitempty"`
	Action  string            `json:"action"`
	Comment string            `json:"comment,omitempty"`
	Surface string            `json:"surface,omitempty"`
	// At is in Unix milliseconds.
	At int64 `json:"at"`
	// For is the id of the absent person whose seat a stand-in fills, and ForName their name.
	For     string `json:"for,omitempty"`
	ForName string `json:"forName,omitempty"`
	// Covers holds the refs of the groups and roles that the vote may count for under Policy.Each.
	Covers []string `json:"covers,omitempty"`
	// Revision is that of the artifact voted on.
	Revision int `json:"revision,omitzero"`
}

// Reassignment is an admin's handing of an open gate to other people.
type Reassignment struct {
	// From is the id of the one person who is replaced. When empty, everyone is.
	From string
	// To holds ids.
	To []string
	// Covers is what they may count for, as in Vote.
	Covers     []string
	By, Reason string
	// At is in Unix milliseconds.
	At int64
}

// Deadline is when the gate times out, and the zero time if it never does.
func (g *Gate) Deadline() time.Time {
	if g.Request.Timeout == 0 {
		return time.Time{}
	}
	return g.RaisedAt.Add(g.Request.Timeout)
}

// Payload is the body of interrupt.requested and of a token inspection.
type Payload struct {
	Kind         Kind           `json:"kind"`
	Key          string         `json:"key"`
	Data         jsontext.Value `json:"data"`
	ResumeSchema jsontext.Value `json:"resumeSchema,omitzero"`
	TimeoutMs    int64          `json:"timeoutMs,omitzero"`
}

// Payload is the payload of interrupt.requested, with sensitive parts masked.
func (g *Gate) Payload() (jsontext.Value, error) {
	return json.Marshal(Payload{
		Kind:         g.Request.Kind,
		Key:          g.Key,
		Data:         g.Request.Data.Logged(),
		ResumeSchema: g.Request.ResumeSchema,
		TimeoutMs:    g.Request.Timeout.Milliseconds(),
	})
}

// Verdict is the result of one response. It is empty when nothing changed.
type Verdict struct {
	// Gate is a changed copy. It is always set along with Resolution.
	Gate *Gate
	// Resolution is nil while the gate stays open.
	Resolution *Resolution
	// ResumeValue is the Resolution's, with its sensitive parts.
	ResumeValue expr.Value
	// Vote is the response as it was counted.
	Vote Vote
}

// Outputs are the resolved node's: resumeValue, and artifact as it stands after any edit.
func (v Verdict) Outputs() (expr.Values, error) {
	outputs := expr.Values{"resumeValue": v.ResumeValue}
	data, err := v.Gate.Request.Data.Members()
	if artifact, ok := data[ArtifactMember]; ok {
		outputs["artifact"] = artifact
	}
	return outputs, err
}

// The decisions of an approval.
const (
	DecisionGranted  = "granted"
	DecisionRejected = "rejected"
)

// Resolution is how a gate ended, as interrupt.resolved records it. It holds nothing sensitive.
type Resolution struct {
	Action             string            `json:"action,omitempty"`
	Decision           string            `json:"decision,omitempty"`
	Reason             string            `json:"reason,omitempty"`
	ResumeValue        jsontext.Value    `json:"resumeValue,omitzero"`
	RefineFeedback     jsontext.Value    `json:"refineFeedback,omitzero"`
	EditedArtifactData jsontext.Value    `json:"editedArtifactData,omitzero"`
	ResolvedBy         *identity.Subject `json:"resolvedBy,omitzero"`
}

const (
	ReasonTimeout      = "timeout"
	reasonQuorumReject = "quorum-reject"
)

// TimedOut is the resolution of a gate whose deadline passed. It never grants.
func TimedOut(kind Kind) Resolution {
	resolution := Resolution{Decision: DecisionRejected, Reason: ReasonTimeout}
	if kind == Approval {
		resolution.Action = ActionTimeout
	}
	return resolution
}

// Rejected reports whether the gate's node fails.
func (r Resolution) Rejected() bool { return r.Decision == DecisionRejected }

// Granted reports whether the gate was passed. A refine is neither granted nor rejected.
func (r Resolution) Granted() bool { return !r.Rejected() && r.Action != ActionRefine }
