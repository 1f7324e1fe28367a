package interrupt

import (
	"context"
	"errors"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/clip"
	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/gate/stored"
	"github.com/wophost/wophost/internal/identity"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/store"
)

const maxHeadingRunes = 200

func headingOf(data gate.Data) string { return clip.Runes(data.Heading(), maxHeadingRunes) }

// summary is the stored part of a row that lists read. Like result, it follows the rules of package stored.
type summary struct {
	Tenant         string           `json:"tenant"`
	Kind           string           `json:"kind"`
	Policy         stored.Policy    `json:"policy,omitzero"`
	Starters       []stored.Subject `json:"starters,omitempty"`
	ID             string           `json:"id"`
	RunID          string           `json:"run"`
	WorkflowID     string           `json:"workflow"`
	NodeID         string           `json:"node"`
	Heading        string           `json:"heading"`
	RaisedAt       int64            `json:"raised"`
	Deadline       int64            `json:"deadline,omitzero"`
	Audience       audience         `json:"audience,omitzero"`
	EventID        string           `json:"event"`
	Sequence       int64            `json:"sequence"`
	Previous       ids.Bound        `json:"previous,omitzero"`
	Optional       []string         `json:"optional,omitempty"`
	RequireComment []string         `json:"requireComment,omitempty"`
	AutoApproved   string           `json:"autoApproved,omitempty"`
	EditRule       string           `json:"editRule,omitempty"`
	InReplay       bool             `json:"inReplay,omitzero"`
	Crowded        bool             `json:"crowded,omitzero"`
}

type audience struct {
	People []string `json:"subjects,omitempty"`
	Groups []string `json:"groups,omitempty"`
	Roles  []string `json:"roles,omitempty"`
}

// result is what responses produced, which may be large.
type result struct {
	EditedArtifact jsontext.Value `json:"edited,omitzero"`
	// Title and Description are as worked out from the edited artifact.
	Title       string `json:"title,omitempty"`
	Description string `json:"description,omitempty"`
	// ArtifactSchema is here, and not in the summary, for its size.
	ArtifactSchema jsontext.Value `json:"artifactSchema,omitzero"`
	RefineFeedback jsontext.Value `json:"refine,omitzero"`
	Answer         jsontext.Value `json:"answer,omitzero"`
	Reason         string         `json:"reason,omitempty"`
}

func editsOf(g *gate.Gate) (edits result) {
	if edits.ArtifactSchema = g.Request.ArtifactSchema; g.Revision == 0 {
		return edits
	}
	shown := func(member string) expr.Value {
		value, _ := g.Request.Data.At(member)
		return expr.Plain(value.Logged())
	}
	edits.EditedArtifact, edits.Title = shown(gate.ArtifactMember).Real, shown("title").Text()
	if description := shown("description"); description.Real != nil {
		edits.Description = description.Text()
	}
	return edits
}

// shownBallot is the ballot for a row, which is not sealed.
func shownBallot(g *gate.Gate) []byte {
	ballot := g.Ballot
	if ballot.Answer.IsSensitive() {
		ballot.Answer = expr.Plain(ballot.Answer.Logged())
	}
	return marshalChecked(stored.FromBallot(ballot))
}

// row is a stored interrupt. Its Gate has no Data: what was asked is in the event, masked.
type row struct {
	gate.Gate
	heading  string
	audience identity.Names
	eventID  string
	sequence int64
	outcome  gate.Outcome
	// crowded says that the gate names more people than are sent a notice.
	crowded bool
	// size is that of the summary and the ballot, as stored.
	size int

	// A list does not read the rest.
	closedAt       int64
	result         result
	sealedCallback []byte
	// event is the logged interrupt.requested.
	event jsontext.Value
}

func (r *row) tenant() string { return r.RunID.Tenant }

func (r *row) summary() summary {
	request := r.Request
	s := summary{
		Tenant: r.tenant(), Kind: string(request.Kind), Policy: stored.FromPolicy(request.Policy), Starters: stored.FromSubjects(r.Starters),
		ID: r.ID.Opaque, RunID: r.RunID.Opaque, WorkflowID: r.WorkflowID, NodeID: r.NodeID, Heading: r.heading,
		RaisedAt: r.RaisedAt.UnixMilli(), Audience: audience(r.audience), EventID: r.eventID, Sequence: r.sequence, Previous: r.Previous,
		Optional: request.Optional, RequireComment: request.RequireComment, AutoApproved: request.AutoApproved, EditRule: request.EditRule,
		InReplay: r.InReplay, Crowded: r.crowded,
	}
	if deadline := r.Deadline(); !deadline.IsZero() {
		s.Deadline = deadline.UnixMilli()
	}
	return s
}

const (
	briefColumns = `outcome, summary, ballot`
	allColumns   = briefColumns + `, closed, callback, result, event`
)

func scanBrief(from store.Row) (*row, error) {
	var r row
	return &r, r.scan(from)
}

func (r *row) scan(from store.Row, more ...any) error {
	var outcome string
	var summaryJSON, ballotJSON []byte
	if err := from.Scan(append([]any{&outcome, &summaryJSON, &ballotJSON}, more...)...); err != nil {
		return err
	}
	return r.decode(gate.Outcome(outcome), summaryJSON, ballotJSON)
}

func (r *row) decode(outcome gate.Outcome, summaryJSON, ballotJSON []byte) error {
	var s summary
	var ballot stored.Ballot
	if err := errors.Join(unmarshalStored(summaryJSON, &s), unmarshalStored(ballotJSON, &ballot)); err != nil {
		return err
	}
	policy, err := s.Policy.Live()
	r.Gate = gate.Gate{
		ID: ids.Bound{Tenant: s.Tenant, Opaque: s.ID}, RunID: ids.Bound{Tenant: s.Tenant, Opaque: s.RunID}, WorkflowID: s.WorkflowID, NodeID: s.NodeID,
		RaisedAt: time.UnixMilli(s.RaisedAt), Starters: stored.LiveSubjects(s.Starters), Previous: s.Previous, InReplay: s.InReplay, Ballot: ballot.Live(),
		Request: gate.Request{
			Kind: gate.Kind(s.Kind), Policy: policy, Optional: s.Optional, RequireComment: s.RequireComment, AutoApproved: s.AutoApproved, EditRule: s.EditRule,
		},
	}
	if s.Deadline != 0 {
		r.Request.Timeout = time.Duration(s.Deadline-s.RaisedAt) * time.Millisecond
	}
	r.crowded, r.size = s.Crowded, len(summaryJSON)+len(ballotJSON)
	r.outcome, r.heading, r.audience, r.eventID, r.sequence = outcome, s.Heading, identity.Names(s.Audience), s.EventID, s.Sequence
	return err
}

// errUnreadable marks a row that this build does not understand, as one that a newer host wrote.
var errUnreadable = errors.New("the stored interrupt cannot be read")

func unmarshalStored[T any](encoded []byte, into *T) error {
	if len(encoded) == 0 {
		return nil
	}
	if err := json.Unmarshal(encoded, into, stored.Strict); err != nil {
		return fault.New(fault.Unavailable, "this host cannot read this request, which a newer release may have stored; try again").Because(errors.Join(errUnreadable, err))
	}
	return nil
}

func notFound() error {
	return fault.New(fault.NotFound, "there is no such interrupt; a run has none before it reaches a gate")
}

func (s *Service) loadRow(ctx context.Context, query string, args ...any) (*row, error) {
	var r row
	var result, event []byte
	err := r.scan(s.db.QueryRow(ctx, query, args...), &r.closedAt, &r.sealedCallback, &result, &event)
	if errors.Is(err, store.ErrNoRows) {
		return nil, notFound()
	} else if err != nil {
		return nil, err
	}
	r.event = event
	return &r, unmarshalStored(result, &r.result)
}

func (s *Service) loadByKey(ctx context.Context, key int64) (*row, error) {
	return s.loadRow(ctx, `SELECT `+allColumns+` FROM interrupts WHERE id = $1`, key)
}

func (s *Service) load(ctx context.Context, id ids.Bound) (*row, error) {
	r, err := s.loadByKey(ctx, id.Key())
	if err == nil && r.ID != id {
		return nil, notFound()
	}
	return r, err
}

// loadLatest returns the latest pending interrupt of any of the runs, or else the one that closed last.
func (s *Service) loadLatest(ctx context.Context, passOver gate.Outcome, runKeys ...int64) (*row, error) {
	return s.loadRow(ctx, `SELECT `+allColumns+` FROM interrupts WHERE id = (SELECT id FROM interrupts WHERE run IN {keys}($1){/keys}
		ORDER BY outcome = 'pending' DESC, outcome = $2, closed DESC, id DESC LIMIT 1)`, store.KeyList(runKeys), string(passOver))
}

func (s *Service) loadOfRun(ctx context.Context, run ids.Bound) (*row, error) {
	r, err := s.loadLatest(ctx, "", run.Key())
	if err == nil && r.RunID != run {
		return nil, notFound()
	}
	return r, err
}

// asked returns what was first asked.
func (r *row) asked() (gate.Payload, error) {
	var event struct {
		Payload gate.Payload `json:"payload"`
	}
	err := json.Unmarshal(r.event, &event, jsontext.AllowDuplicateNames(true)) // they were refused when it arrived
	return event.Payload, err
}

// payload returns what is asked now, with every edit.
func (r *row) payload() (gate.Payload, error) {
	payload, err := r.asked()
	if err == nil && r.result.EditedArtifact != nil {
		payload.Data, err = gate.EditMembers(payload.Data, func(data map[string]jsontext.Value) {
			data[gate.ArtifactMember] = r.result.EditedArtifact
			for name, text := range map[string]string{"title": r.result.Title, "description": r.result.Description} {
				if text != "" {
					data[name] = expr.String(text).Real
				}
			}
		})
	}
	return payload, err
}

// marshalChecked marshals a value whose only failure would be invalid JSON or
// UTF-8: Decide has checked the one, and the other is replaced.
func marshalChecked[T stored.Ballot | result | summary](value T) []byte {
	encoded, _ := json.Marshal(&value, jsontext.AllowInvalidUTF8(true))
	return encoded
}
