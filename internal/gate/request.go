package gate

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"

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

// Request is what a node asks for.
type Request struct {
	Kind Kind `json:"kind"`
	// Data is the protocol's closed data for the kind.
	Data         expr.Value     `json:"data"`
	ResumeSchema jsontext.Value `json:"resumeSchema,omitzero"`
	Timeout      time.Duration  `json:"timeout,omitzero"`
	Policy       Policy         `json:"policy,omitzero"`
	// Reminders count from the raising, in ascending order.
	Reminders []time.Duration `json:"reminders,omitempty"`
	// Optional holds the ids of the questions that may go unanswered.
	Optional []string `json:"optional,omitempty"`
	// RequireComment holds the actions that must come with a comment.
	RequireComment []string `json:"requireComment,omitempty"`
	// AutoApproved is the autoApprove condition, when it held.
	AutoApproved string `json:"autoApproved,omitempty"`
	// EditRule is the editRule condition, for people to read. The node applies it.
	EditRule string `json:"editRule,omitempty"`
	// Original is the artifact as first asked. It is set by the first edit.
	Original expr.Value `json:"original,omitzero"`
}

// Policy says who may decide. The zero value admits anyone, a bare token included.
type Policy struct {
	Approvers []string `json:"approvers,omitempty"`
	Groups    []string `json:"groups,omitempty"`
	Roles     []string `json:"roles,omitempty"`
	// Exclude holds ids, email addresses or OIDC subjects.
	Exclude []string `json:"exclude,omitempty"`
	// Required is the quorum. Zero means one.
	Required    int  `json:"required,omitzero"`
	Majority    bool `json:"majority,omitzero"`
	ForbidSelf  bool `json:"forbidSelf,omitzero"`
	RequireAuth bool `json:"requireAuth,omitzero"`
	// SelfIfListed lifts ForbidSelf for someone whom Approvers names. At an approval the name must be literal.
	SelfIfListed bool `json:"selfIfListed,omitzero"`
	// Computed holds the names of people that came from the run's data. The others are literal.
	Computed []string `json:"computed,omitempty"`
	// Each asks for a different person from each of Groups and Roles.
	Each bool `json:"each,omitzero"`
	// Escalations are in ascending order.
	Escalations []Escalation `json:"escalations,omitempty"`
	// AnySpelling matches names by address too, and in any case. StandIns lets a
	// delegate vote for someone who is away. A gate stored without them keeps its narrower meaning.
	AnySpelling bool `json:"anySpelling,omitzero"`
	StandIns    bool `json:"standIns,omitzero"`
}

// Escalation names more people, who are told and may decide from After the raising.
type Escalation struct {
	After                    time.Duration
	Approvers, Groups, Roles []string
}

// Restricted reports whether only an identified person may decide.
func (p Policy) Restricted() bool {
	return p.NamesPeople() || p.Required > 1 || p.ForbidSelf || len(p.Exclude) > 0 || p.RequireAuth
}

// NamesPeople reports whether only those named may decide.
func (p Policy) NamesPeople() bool {
	return len(p.Approvers)+len(p.Groups)+len(p.Roles) > 0
}

// Refs spells the people, groups and roles that the policy names.
func (p Policy) Refs() []identity.Ref { return identity.Refs(p.Approvers, p.Groups, p.Roles) }

// Quorum is how many people must approve.
func (p Policy) Quorum() int { return max(p.Required, 1) }

// plainRequest has the fields of Request without its methods.
type plainRequest Request

// MarshalJSONTo chooses a form for durations, which have none by default.
func (r Request) MarshalJSONTo(enc *jsontext.Encoder) error {
	return json.MarshalEncode(enc, plainRequest(r), jsonv1.FormatDurationAsNano(true))
}

// UnmarshalJSONFrom reads what MarshalJSONTo wrote.
func (r *Request) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	return json.UnmarshalDecode(dec, (*plainRequest)(r), jsonv1.FormatDurationAsNano(true))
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
	if err := json.Unmarshal(raw, &data); err != nil {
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
