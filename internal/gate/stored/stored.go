// Package stored is the form in which gates are kept, in a run's journal and in the interrupt tables.
//
// Every name and type here is a promise to the databases that exist. To store
// something new, add a member whose absence keeps the old meaning. Always decode
// with Strict: a member that a build does not know may be a restriction.
package stored

import (
	"errors"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/identity"
	"github.com/wophost/wophost/internal/ids"
)

// Strict is the option to decode with.
var Strict = json.RejectUnknownMembers(true)

// Gate is a stored gate.Gate.
type Gate struct {
	ID          ids.Bound `json:"id,omitzero"`
	RunID       ids.Bound `json:"runId,omitzero"`
	WorkflowID  string    `json:"workflowId,omitzero"`
	NodeID      string    `json:"nodeId,omitzero"`
	Key         string    `json:"key,omitzero"`
	Request     Request   `json:"request"`
	RaisedAt    time.Time `json:"raisedAt"`
	Starters    []Subject `json:"starters,omitempty"`
	HasCallback bool      `json:"hasCallback,omitzero"`
	Previous    ids.Bound `json:"previous,omitzero"`
	InReplay    bool      `json:"inReplay,omitzero"`
	Ballot
}

// FromGate returns the stored form.
func FromGate(g gate.Gate) Gate {
	return Gate{
		ID: g.ID, RunID: g.RunID, WorkflowID: g.WorkflowID, NodeID: g.NodeID, Key: g.Key, Request: FromRequest(g.Request),
		RaisedAt: g.RaisedAt, Starters: FromSubjects(g.Starters), HasCallback: g.HasCallback, Previous: g.Previous, InReplay: g.InReplay, Ballot: FromBallot(g.Ballot),
	}
}

// Live returns the gate.
func (g Gate) Live() (gate.Gate, error) {
	request, err := g.Request.Live()
	return gate.Gate{
		ID: g.ID, RunID: g.RunID, WorkflowID: g.WorkflowID, NodeID: g.NodeID, Key: g.Key, Request: request,
		RaisedAt: g.RaisedAt, Starters: LiveSubjects(g.Starters), HasCallback: g.HasCallback, Previous: g.Previous, InReplay: g.InReplay, Ballot: g.Ballot.Live(),
	}, err
}

// Subject is a stored identity.Subject.
type Subject struct {
	Issuer string `json:"issuer"`
	ID     string `json:"subjectId"`
	Tenant string `json:"tenant"`
	Lane   string `json:"lane"`
	Kind   string `json:"kind"`
}

// FromSubjects returns the stored forms.
func FromSubjects(subjects []identity.Subject) []Subject {
	return each(subjects, func(s identity.Subject) Subject { return Subject(s) })
}

// LiveSubjects returns the subjects.
func LiveSubjects(subjects []Subject) []identity.Subject {
	return each(subjects, func(s Subject) identity.Subject { return identity.Subject(s) })
}

type value struct {
	Real  jsontext.Value `json:"real"`
	Shown jsontext.Value `json:"shown,omitzero"`
}

// Request is a stored gate.Request. Durations are in nanoseconds.
type Request struct {
	Kind           string         `json:"kind"`
	Data           value          `json:"data"`
	ResumeSchema   jsontext.Value `json:"resumeSchema,omitzero"`
	Timeout        int64          `json:"timeout,omitzero"`
	Policy         Policy         `json:"policy,omitzero"`
	Reminders      []int64        `json:"reminders,omitempty"`
	Optional       []string       `json:"optional,omitempty"`
	RequireComment []string       `json:"requireComment,omitempty"`
	SlackChannel   string         `json:"slackChannel,omitempty"`
	AutoApproved   string         `json:"autoApproved,omitempty"`
	EditRule       string         `json:"editRule,omitempty"`
	ArtifactSchema jsontext.Value `json:"artifactSchema,omitzero"`
	Read           []string       `json:"read,omitempty"`
	Original       value          `json:"original,omitzero"`
}

// FromRequest returns the stored form.
func FromRequest(r gate.Request) Request {
	return Request{
		Kind: string(r.Kind), Data: value(r.Data), ResumeSchema: r.ResumeSchema, Timeout: int64(r.Timeout), Policy: FromPolicy(r.Policy),
		Reminders: each(r.Reminders, time.Duration.Nanoseconds), Optional: r.Optional, SlackChannel: r.SlackChannel, RequireComment: r.RequireComment,
		AutoApproved: r.AutoApproved, EditRule: r.EditRule, ArtifactSchema: r.ArtifactSchema, Original: value(r.Original), Read: r.Read,
	}
}

// Live returns the request.
func (r Request) Live() (gate.Request, error) {
	policy, err := r.Policy.Live()
	return gate.Request{
		Kind: gate.Kind(r.Kind), Data: expr.Value(r.Data), ResumeSchema: r.ResumeSchema, Timeout: time.Duration(r.Timeout), Policy: policy,
		Reminders: each(r.Reminders, func(n int64) time.Duration { return time.Duration(n) }), Optional: r.Optional, SlackChannel: r.SlackChannel,
		RequireComment: r.RequireComment, AutoApproved: r.AutoApproved, EditRule: r.EditRule, ArtifactSchema: r.ArtifactSchema, Original: expr.Value(r.Original),
		Read: r.Read,
	}, err
}

// Policy is a stored gate.Policy.
type Policy struct {
	// Restricted repeats what the other members imply, so that losing them cannot
	// open the gate. Format 1 lacks it.
	Restricted   bool         `json:"restricted,omitzero"`
	Approvers    []string     `json:"approvers,omitempty"`
	Groups       []string     `json:"groups,omitempty"`
	Roles        []string     `json:"roles,omitempty"`
	Exclude      []string     `json:"exclude,omitempty"`
	Required     int          `json:"required,omitzero"`
	Majority     bool         `json:"majority,omitzero"`
	ForbidSelf   bool         `json:"forbidSelf,omitzero"`
	RequireAuth  bool         `json:"requireAuth,omitzero"`
	SelfIfListed bool         `json:"selfIfListed,omitzero"`
	Computed     []string     `json:"computed,omitempty"`
	Sensitive    bool         `json:"sensitive,omitzero"`
	Each         bool         `json:"each,omitzero"`
	Escalations  []escalation `json:"escalations,omitempty"`
	AnySpelling  bool         `json:"anySpelling,omitzero"`
	StandIns     bool         `json:"standIns,omitzero"`
}

type escalation struct {
	After     int64    `json:"after"`
	Approvers []string `json:"approvers,omitempty"`
	Groups    []string `json:"groups,omitempty"`
	Roles     []string `json:"roles,omitempty"`
}

// FromPolicy returns the stored form.
func FromPolicy(p gate.Policy) Policy {
	return Policy{
		Restricted: p.Restricted(), Approvers: p.Approvers, Groups: p.Groups, Roles: p.Roles, Exclude: p.Exclude, Required: p.Required,
		Majority: p.Majority, ForbidSelf: p.ForbidSelf, RequireAuth: p.RequireAuth, SelfIfListed: p.SelfIfListed, Computed: p.Computed,
		Sensitive: p.Sensitive, Each: p.Each, AnySpelling: p.AnySpelling, StandIns: p.StandIns,
		Escalations: each(p.Escalations, func(e gate.Escalation) escalation {
			return escalation{After: int64(e.After), Approvers: e.Approvers, Groups: e.Groups, Roles: e.Roles}
		}),
	}
}

// Live returns the policy. It refuses one that has lost its restriction.
func (p Policy) Live() (gate.Policy, error) {
	live := gate.Policy{
		Approvers: p.Approvers, Groups: p.Groups, Roles: p.Roles, Exclude: p.Exclude, Required: p.Required,
		Majority: p.Majority, ForbidSelf: p.ForbidSelf, RequireAuth: p.RequireAuth, SelfIfListed: p.SelfIfListed, Computed: p.Computed,
		Sensitive: p.Sensitive, Each: p.Each, AnySpelling: p.AnySpelling, StandIns: p.StandIns,
		Escalations: each(p.Escalations, func(e escalation) gate.Escalation {
			return gate.Escalation{After: time.Duration(e.After), Approvers: e.Approvers, Groups: e.Groups, Roles: e.Roles}
		}),
	}
	if p.Restricted && !live.Restricted() {
		return live, errors.New("a gate was stored as restricted, but its restrictions are missing")
	}
	return live, nil
}

// Ballot is a stored gate.Ballot.
type Ballot struct {
	Votes         []vote         `json:"votes,omitempty"`
	Asks          []vote         `json:"asks,omitempty"`
	Superseded    []vote         `json:"superseded,omitempty"`
	Answer        value          `json:"answer,omitzero"`
	Reassignments []reassignment `json:"reassignments,omitempty"`
	Revision      int            `json:"revision,omitzero"`
	Turns         map[string]int `json:"turns,omitempty"`
}

type vote struct {
	Voter    voter    `json:"voter,omitzero"`
	Name     string   `json:"name,omitempty"`
	Action   string   `json:"action"`
	Comment  string   `json:"comment,omitempty"`
	Surface  string   `json:"surface,omitempty"`
	At       int64    `json:"at"`
	For      string   `json:"for,omitempty"`
	ForName  string   `json:"forName,omitempty"`
	Covers   []string `json:"covers,omitempty"`
	Revision int      `json:"revision,omitzero"`
}

type voter struct {
	ID    string `json:"id,omitempty"`
	Login string `json:"login,omitempty"`
}

type reassignment struct {
	From   string   `json:"from,omitempty"`
	To     []string `json:"to"`
	Covers []string `json:"covers,omitempty"`
	By     string   `json:"by"`
	Reason string   `json:"reason"`
	At     int64    `json:"at"`
}

// FromBallot returns the stored form.
func FromBallot(b gate.Ballot) Ballot {
	return Ballot{
		Votes: each(b.Votes, fromVote), Asks: each(b.Asks, fromVote), Superseded: each(b.Superseded, fromVote),
		Reassignments: each(b.Reassignments, func(r gate.Reassignment) reassignment { return reassignment(r) }),
		Revision:      b.Revision, Turns: b.Turns, Answer: value(b.Answer),
	}
}

// Live returns the ballot.
func (b Ballot) Live() gate.Ballot {
	return gate.Ballot{
		Votes: each(b.Votes, vote.live), Asks: each(b.Asks, vote.live), Superseded: each(b.Superseded, vote.live),
		Reassignments: each(b.Reassignments, func(r reassignment) gate.Reassignment { return gate.Reassignment(r) }),
		Revision:      b.Revision, Turns: b.Turns, Answer: expr.Value(b.Answer),
	}
}

func fromVote(v gate.Vote) vote {
	return vote{
		Voter: voter(v.Voter), Name: v.Name, Action: v.Action, Comment: v.Comment, Surface: v.Surface, At: v.At,
		For: v.For, ForName: v.ForName, Covers: v.Covers, Revision: v.Revision,
	}
}

func (v vote) live() gate.Vote {
	return gate.Vote{
		Voter: identity.Identity(v.Voter), Name: v.Name, Action: v.Action, Comment: v.Comment, Surface: v.Surface, At: v.At,
		For: v.For, ForName: v.ForName, Covers: v.Covers, Revision: v.Revision,
	}
}

func each[From, To any](items []From, convert func(From) To) []To {
	if len(items) == 0 {
		return nil
	}
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}
