package gate

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/identity"
)

// Kind says what an interrupt waits for.
type Kind string

// The kinds of interrupt that this host raises.
const (
	Approval      Kind = "approval"
	Clarification Kind = "clarification"
	ExternalEvent Kind = "external-event"
	Custom        Kind = "custom"
)

// The actions that an approval may offer, and the one that only the host takes.
const (
	ActionAccept     = "accept"
	ActionReject     = "reject"
	ActionRefine     = "refine"
	ActionEditAccept = "edit-accept"
	ActionAsk        = "ask"
	ActionTimeout    = "timeout"
)

// What a Vote that is no response to an approval has as its action.
const (
	ActionAnswer = "answer"
	ActionReply  = "reply"
)

// Request is what a node asks for.
type Request struct {
	Kind Kind
	// Data is the protocol's closed data for the kind.
	Data         expr.Value
	ResumeSchema jsontext.Value
	Timeout      time.Duration
	Policy       Policy
	// Reminders count from the raising, in ascending order.
	Reminders []time.Duration
	// Optional holds the ids of the questions that may go unanswered.
	Optional []string
	// RequireComment holds the actions that must come with a comment.
	RequireComment []string
	// SlackChannel is where the request is posted, besides being sent to its approvers.
	SlackChannel string
	// AutoApproved is the autoApprove condition, when it held.
	AutoApproved string
	// EditRule is the editRule condition, for people to read. The node applies it.
	EditRule string
	// ArtifactSchema, if set, is what an edited artifact must fit, in place of keeping its members and their types.
	ArtifactSchema jsontext.Value
	// Read lists the members of a response that the run reads, action among them. It is nil if any may be read.
	Read []string
	// Original is the artifact as first asked. It is set by the first edit.
	Original expr.Value
}

// ArtifactMember is the member of an approval's data that holds the artifact.
const ArtifactMember = "artifactData"

// Artifact returns the artifact as it now stands, if there is one.
func (r Request) Artifact() (expr.Value, bool) { return r.Data.At(ArtifactMember) }

// Alarms are the times after the raising at which someone is to be told, in ascending order:
// the reminders and the escalations.
func (r Request) Alarms() []time.Duration {
	if len(r.Policy.Escalations) == 0 {
		return r.Reminders
	}
	alarms := slices.Clone(r.Reminders)
	for _, step := range r.Policy.Escalations {
		alarms = append(alarms, step.After)
	}
	slices.Sort(alarms)
	return slices.Compact(alarms)
}

func (r Request) needsComment(action string) bool {
	return slices.Contains(r.RequireComment, action) || action == ActionEditAccept && slices.Contains(r.RequireComment, ActionAccept)
}

// Round is a gate's place in a bounded loopback.
type Round struct {
	Round         int  `json:"round"`
	MaxIterations int  `json:"maxIterations"`
	Exhausted     bool `json:"exhausted"`
}

// InLoop returns the approval request for one round of a loopback.
func (r Request) InLoop(round, maxIterations int, withdrawRefine bool) (Request, error) {
	members, err := r.Data.Members()
	if err != nil {
		return Request{}, fmt.Errorf("read the gate's data: %w", err)
	}
	place, err := json.Marshal(Round{Round: round, MaxIterations: maxIterations, Exhausted: round >= maxIterations})
	if err != nil {
		return Request{}, err
	}
	members["loopback"] = expr.Plain(place)
	if withdrawRefine {
		data, err := ReadData(r.Data.Real)
		if err != nil {
			return Request{}, err
		}
		actions, err := json.Marshal(slices.DeleteFunc(data.Actions, func(action string) bool { return action == ActionRefine }))
		if err != nil {
			return Request{}, err
		}
		members["actions"] = expr.Plain(actions)
	}
	r.Data = members.Object()
	return r, nil
}

// Question is one question of a clarification.
type Question struct {
	ID       string         `json:"id"`
	Question string         `json:"question"`
	Schema   jsontext.Value `json:"schema,omitzero"`
	// Optional is no part of the protocol's data, which is closed. See Request.Optional.
	Optional bool `json:"optional,omitzero" doc:"The question may go unanswered."`
}

// Data is what this package reads of any kind's data, the artifact aside.
type Data struct {
	Title        string     `json:"title"`
	Description  string     `json:"description"`
	ArtifactType string     `json:"artifactType"`
	Actions      []string   `json:"actions"`
	Audience     Audience   `json:"audience"`
	Loopback     *Round     `json:"loopback"`
	Questions    []Question `json:"questions"`
	EventType    string     `json:"eventType"`
	CustomKind   string     `json:"customKind"`
}

// Audience is whom to notify besides the approvers. It grants nothing.
type Audience struct {
	Subjects []string `json:"subjects,omitempty"`
	Groups   []string `json:"groups,omitempty"`
	Roles    []string `json:"roles,omitempty"`
}

// ReadData reads the data of a request of any kind.
func ReadData(raw jsontext.Value) (data Data, err error) {
	// Repeated names were refused when it arrived, and looking again would double the cost.
	if err := json.Unmarshal(raw, &data, jsontext.AllowDuplicateNames(true)); err != nil {
		return data, fmt.Errorf("read the gate's data: %w", err)
	}
	return data, nil
}

// Heading names an interrupt of any kind in a list, a page or a subject line.
func (d Data) Heading() string {
	if len(d.Questions) > 0 {
		return d.Questions[0].Question
	}
	return cmp.Or(d.Title, d.EventType, d.CustomKind)
}

// Names returns who is in the audience.
func (a Audience) Names() identity.Names {
	return identity.Names{People: a.Subjects, Groups: a.Groups, Roles: a.Roles}
}
