package gate

import (
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/identity"
	"github.com/wophost/wophost/internal/ids"
)

// Gate is one raising of one interrupt. Package stored has the form in which it is kept.
type Gate struct {
	ID         ids.Bound
	RunID      ids.Bound
	WorkflowID string
	NodeID     string
	Key        string
	Request    Request
	RaisedAt   time.Time
	// Starters started this run or one in its lineage. The first is the requester.
	Starters []identity.Subject
	// HasCallback says that the run's callback was told, so there is a notice to withdraw.
	HasCallback bool
	// Previous is the id of the gate that this node raised last, if it has raised one.
	Previous ids.Bound
	// InReplay says that a replay raised it, so nobody is sent a notice.
	InReplay bool
	Ballot
}

// Ballot is what people have said at a gate so far.
type Ballot struct {
	// Votes holds each person's latest vote on the artifact as it now stands.
	Votes []Vote
	// Asks holds the questions and the replies to them, oldest first.
	Asks []Vote
	// Superseded holds the votes that an edit or another answer set aside.
	Superseded []Vote
	// Answer is what every approval among the Votes said besides yes, which may be {}.
	// It is absent if the gate takes no answer, or if format 1 stored the votes.
	Answer expr.Value
	// Reassignments are oldest first.
	Reassignments []Reassignment
	// Revision counts the edits of the artifact.
	Revision int
	// Turns counts each person's responses that left the gate open.
	Turns map[string]int
}

// Vote is one response. The voter is nobody when a bare token was used.
type Vote struct {
	Voter   identity.Identity
	Name    string
	Action  string
	Comment string
	Surface string
	// At is in Unix milliseconds.
	At int64
	// For is the id of the absent person whose seat a stand-in fills, and ForName their name.
	For     string
	ForName string
	// Covers holds the refs of the groups and roles that the vote may count for under Policy.Each.
	Covers []string
	// Revision is that of the artifact voted on.
	Revision int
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
	return json.Marshal(&Payload{
		Kind:         g.Request.Kind,
		Key:          g.Key,
		Data:         g.Request.Data.Logged(),
		ResumeSchema: g.Request.ResumeSchema,
		TimeoutMs:    g.Request.Timeout.Milliseconds(),
	})
}

// Approves reports whether the vote counts towards the quorum.
func (v Vote) Approves() bool { return v.Action == ActionAccept || v.Action == ActionEditAccept }
