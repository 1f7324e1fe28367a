package interrupt

import (
	"bytes"
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/audit"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/webhooks"
)

const maxHeadingRunes = 200

// summary is the part of a row that never changes, kept small for lists.
type summary struct {
	gate.Rules
	ID         string        `json:"id"`
	RunID      string        `json:"run"`
	WorkflowID string        `json:"workflow"`
	NodeID     string        `json:"node"`
	Heading    string        `json:"heading"`
	RaisedAt   int64         `json:"raised"`
	Deadline   int64         `json:"deadline,omitzero"`
	Audience   gate.Audience `json:"audience,omitzero"`
	EventID    string        `json:"event"`
	Sequence   int64         `json:"sequence"`
}

func (s *summary) id() ids.Bound    { return ids.Bound{Tenant: s.Tenant, Opaque: s.ID} }
func (s *summary) runID() ids.Bound { return ids.Bound{Tenant: s.Tenant, Opaque: s.RunID} }

func (s *summary) deadline() time.Time {
	if s.Deadline == 0 {
		return time.Time{}
	}
	return time.UnixMilli(s.Deadline)
}

// result is what responses produced, which may be large.
type result struct {
	EditedArtifact jsontext.Value `json:"edited,omitzero"`
	RefineFeedback jsontext.Value `json:"refine,omitzero"`
	Answer         jsontext.Value `json:"answer,omitzero"`
}

// row is a stored interrupt. A list reads only its first three fields.
type row struct {
	summary
	Ballot
	outcome Outcome

	closedAt       int64
	result         result
	sealedCallback []byte
	// event is the logged interrupt.requested.
	event jsontext.Value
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
	var summary, ballot []byte
	if err := from.Scan(append([]any{&outcome, &summary, &ballot}, more...)...); err != nil {
		return err
	}
	r.outcome = Outcome(outcome)
	return errors.Join(json.Unmarshal(summary, &r.summary), unmarshalOptional(ballot, &r.Ballot))
}

func unmarshalOptional[T any](stored []byte, into *T) error {
	if len(stored) == 0 {
		return nil
	}
	return json.Unmarshal(stored, into)
}

func notFound() error {
	return fault.New(fault.NotFound, "there is no such interrupt; a run has none before it reaches a gate")
}

func (s *Service) loadRow(ctx context.Context, query string, key int64) (*row, error) {
	var r row
	var result, event []byte
	err := r.scan(s.db.QueryRow(ctx, query, key), &r.closedAt, &r.sealedCallback, &result, &event)
	if errors.Is(err, store.ErrNoRows) {
		return nil, notFound()
	} else if err != nil {
		return nil, err
	}
	r.event = event
	return &r, unmarshalOptional(result, &r.result)
}

func (s *Service) loadByKey(ctx context.Context, key int64) (*row, error) {
	return s.loadRow(ctx, `SELECT `+allColumns+` FROM interrupts WHERE id = $1`, key)
}

func (s *Service) load(ctx context.Context, id ids.Bound) (*row, error) {
	r, err := s.loadByKey(ctx, id.Key())
	if err == nil && r.id() != id {
		return nil, notFound()
	}
	return r, err
}

// loadOfRun returns the run's latest pending interrupt, or else the one that closed last.
func (s *Service) loadOfRun(ctx context.Context, run ids.Bound) (*row, error) {
	r, err := s.loadRow(ctx, `SELECT `+allColumns+` FROM interrupts WHERE id = (
		SELECT id FROM interrupts WHERE run = $1 ORDER BY outcome = 'pending' DESC, closed DESC, id DESC LIMIT 1)`, run.Key())
	if err == nil && r.runID() != run {
		return nil, notFound()
	}
	return r, err
}

// payload returns what was asked, with the artifact as it now stands.
func (r *row) payload() (gate.Payload, error) {
	var event struct {
		Payload gate.Payload `json:"payload"`
	}
	err := json.Unmarshal(r.event, &event)
	if err == nil && r.result.EditedArtifact != nil {
		event.Payload.Data, err = gate.EditMembers(event.Payload.Data, func(data map[string]jsontext.Value) {
			data[gate.ArtifactMember] = r.result.EditedArtifact
		})
	}
	return event.Payload, err
}

func callbackLabel(id ids.Bound) string { return "interrupt callback " + id.String() }

func closedTopic(key int64) string { return "interrupt:" + strconv.FormatInt(key, 36) }

// Opened stores a gate that was just raised, and queues its callback and its
// personal notices. It reads nothing unless the gate names people.
func (s *Service) Opened(ctx context.Context, w *store.Write, g *Gate, requested webhooks.Event, callbackURL string) error {
	data, err := gate.ReadData(g.Request.Data.Logged())
	if err != nil {
		return err
	}
	r := row{summary: summary{
		Rules: g.Rules(), ID: g.ID.Opaque, RunID: g.RunID.Opaque, WorkflowID: g.WorkflowID, NodeID: g.NodeID,
		Heading: shorten(data.Heading(), maxHeadingRunes), RaisedAt: g.RaisedAt.UnixMilli(), Audience: data.Audience,
		EventID: requested.ID, Sequence: requested.Sequence,
	}, event: requested.JSON}
	if deadline := g.Deadline(); !deadline.IsZero() {
		r.Deadline = deadline.UnixMilli()
	}
	stored, err := json.Marshal(&r.summary)
	if err != nil {
		return err
	}
	if callbackURL != "" {
		r.sealedCallback = s.key.Seal(callbackLabel(g.ID), []byte(callbackURL))
	}
	var everyone int64
	if !r.Policy.NamesPeople() && r.Kind != ExternalEvent {
		everyone = 1
	}
	key := g.ID.Key()
	w.Exec(`INSERT INTO interrupts (id, run, tenant, everyone, outcome, summary, callback, event) VALUES ($1, $2, $3, $4, 'pending', $5, $6, $7)`,
		key, g.RunID.Key(), r.Tenant, everyone, stored, r.sealedCallback, requested.JSON)
	for _, ref := range r.Policy.Refs() {
		w.Exec(`INSERT INTO interrupt_refs (tenant, ref, interrupt) VALUES ($1, $2, $3)`, r.Tenant, string(ref), key)
	}
	return s.announce(ctx, w, &r, callbackURL)
}

func shorten(text string, runes int) string {
	for at := range text {
		if runes--; runes < 0 {
			return text[:at] + "…"
		}
	}
	return text
}

func saveProgress(w *store.Write, before, after *Gate) error {
	stored, err := json.Marshal(after.Ballot)
	if err != nil {
		return err
	}
	if after.Revision != before.Revision {
		data, err := after.Request.Data.Members()
		if err != nil {
			return err
		}
		edited, err := json.Marshal(result{EditedArtifact: data[gate.ArtifactMember].Logged()})
		if err != nil {
			return err
		}
		w.Exec(`UPDATE interrupts SET result = $2 WHERE id = $1`, after.ID.Key(), edited)
	}
	w.Exec(`UPDATE interrupts SET ballot = $2 WHERE id = $1`, after.ID.Key(), stored)
	return nil
}

// Closed records how a gate ended and withdraws its notices. A nil resolution
// means that it was cancelled. After a Decide, g is the Verdict's.
func (s *Service) Closed(w *store.Write, g *Gate, r *Resolution) {
	key, outcome := g.ID.Key(), outcomeOf(r)
	var produced result
	switch outcome {
	case Edited:
		produced.EditedArtifact = r.EditedArtifactData
	case SentBack:
		produced.RefineFeedback = r.RefineFeedback
		if data, err := g.Request.Data.Members(); err == nil && g.Revision > 0 {
			produced.EditedArtifact = data[gate.ArtifactMember].Logged()
		}
	case Answered:
		produced.Answer = r.ResumeValue
	case Lapsed:
		s.record(w, g, audit.Entry{Actor: "host", Action: "interrupt.timeout", Detail: string(outcome)})
	}
	var storedResult []byte
	if outcome == Edited || outcome == SentBack || outcome == Answered {
		storedResult = marshalChecked(produced)
	}
	w.Exec(`UPDATE interrupts SET outcome = $2, closed = $3, ballot = $4, result = coalesce($5, result), callback = NULL WHERE id = $1`,
		key, string(outcome), s.db.Now().UnixMilli(), marshalChecked(g.Ballot), storedResult)
	for _, ref := range g.Request.Policy.Refs() {
		w.Exec(`DELETE FROM interrupt_refs WHERE tenant = $1 AND ref = $2 AND interrupt = $3`, g.RunID.Tenant, string(ref), key)
	}
	if wasAnnounced(g) {
		s.outbox.Withdraw(w, key)
	}
	w.Signal(closedTopic(key))
}

// marshalChecked marshals a value whose only failure would be invalid JSON or
// UTF-8: Decide has checked the one, and the other is replaced.
func marshalChecked[T Ballot | result](value T) []byte {
	stored, _ := json.Marshal(value, jsontext.AllowInvalidUTF8(true))
	return stored
}

// wasAnnounced errs towards true, which costs only a statement that changes nothing.
func wasAnnounced(g *Gate) bool {
	return g.HasCallback || g.Request.Policy.NamesPeople() || bytes.Contains(g.Request.Data.Real, []byte(`"audience"`))
}

// Forget deletes the interrupts of a run that has ended.
func (s *Service) Forget(w *store.Write, run ids.Bound) {
	w.Exec(`DELETE FROM interrupt_resends WHERE interrupt IN (SELECT id FROM interrupts WHERE run = $1)`, run.Key())
	w.Exec(`DELETE FROM interrupts WHERE run = $1`, run.Key())
}
