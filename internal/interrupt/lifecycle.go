package interrupt

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/wophost/wophost/internal/audit"
	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/identity"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/outbox"
	"github.com/wophost/wophost/internal/store"
)

func callbackLabel(id ids.Bound) string { return "interrupt callback " + id.String() }

// changedTopic is signalled when a gate closes or its conversation grows.
func changedTopic(key int64) string { return "interrupt:" + strconv.FormatInt(key, 36) }

// Opened stores a gate that was just raised, and queues its callback and its
// personal notices. It reads nothing unless the gate names people.
func (s *Service) Opened(ctx context.Context, w *store.Write, g *gate.Gate, requested outbox.Event, callbackURL string) error {
	data, err := gate.ReadData(g.Request.Data.Logged())
	if err != nil {
		return err
	}
	r := &row{
		Gate: *g, heading: headingOf(data), audience: data.Audience.Names(), outcome: gate.Pending,
		eventID: requested.ID, sequence: requested.Sequence, event: requested.JSON,
	}
	if callbackURL != "" {
		r.sealedCallback = s.key.Seal(callbackLabel(g.ID), []byte(callbackURL))
	}
	summary := marshalChecked(r.summary())
	if g.Request.AutoApproved == "" {
		index(w, g, g.Refs())
		m := s.mailing(ctx, w, r)
		m.snapshot = summary
		complete, err := m.toEveryone(topicRequest)
		if err != nil {
			return err
		}
		if r.crowded = !complete; r.crowded {
			summary = marshalChecked(r.summary())
		}
	}
	var everyone int64
	if !g.Request.Policy.NamesPeople() && g.Request.Kind != gate.ExternalEvent {
		everyone = 1
	}
	w.Insert(`INSERT INTO interrupts (id, run, tenant, everyone, outcome, summary, callback, event) VALUES ($1, $2, $3, $4, 'pending', $5, $6, $7)`,
		g.ID.Key(), g.RunID.Key(), r.tenant(), everyone, summary, r.sealedCallback, requested.JSON)
	if g.Request.ArtifactSchema != nil {
		w.Exec(`UPDATE interrupts SET result = $2 WHERE id = $1`, g.ID.Key(), marshalChecked(editsOf(g)))
	}
	return nil
}

func index(w *store.Write, g *gate.Gate, refs []identity.Ref) {
	for _, ref := range refs {
		w.Insert(`INSERT INTO interrupt_refs (tenant, ref, interrupt) VALUES ($1, $2, $3)`, g.RunID.Tenant, string(ref), g.ID.Key())
	}
}

// progress stores a change that leaves the gate open, and tells those whom it concerns.
func (s *Service) progress(ctx context.Context, w *store.Write, before, after *gate.Gate) error {
	key := after.ID.Key()
	w.Exec(`UPDATE interrupts SET ballot = $2 WHERE id = $1`, key, shownBallot(after))
	edited, spoke := after.Revision != before.Revision, len(after.Asks) != len(before.Asks)
	if !spoke {
		if err := s.updateSlack(ctx, w, after); err != nil {
			return err
		}
	}
	setAside := after.Superseded[len(before.Superseded):]
	if !edited && !spoke && len(setAside) == 0 && len(after.Reassignments) == len(before.Reassignments) {
		return nil
	}
	m, err := s.mailingFor(ctx, w, after)
	switch {
	case err != nil:
		return err
	case edited:
		edits := editsOf(after)
		m.row.heading = headingOf(gate.Data{Title: edits.Title})
		w.Exec(`UPDATE interrupts SET summary = $2, result = $3 WHERE id = $1`, key, marshalChecked(m.row.summary()), marshalChecked(edits))
		return m.askAgain(setAside)
	case len(setAside) > 0:
		return m.askAgain(setAside)
	case spoke:
		w.Signal(changedTopic(key))
		return m.passOn()
	default:
		indexed := before.Refs()
		index(w, after, slices.DeleteFunc(after.Refs(), func(ref identity.Ref) bool { return slices.Contains(indexed, ref) }))
		_, err := m.toNamed(identity.Names{People: after.Reassignments[len(after.Reassignments)-1].To}, topicReassigned)
		return err
	}
}

// Closed records how a gate ended, withdraws its notices and tells the requester. A nil resolution
// means that it was cancelled. After a Decide, g is the Verdict's.
func (s *Service) Closed(ctx context.Context, w *store.Write, g *gate.Gate, r *gate.Resolution) error {
	key, outcome, produced := g.ID.Key(), r.Outcome(), editsOf(g)
	switch {
	case outcome == gate.Edited:
		// The node's outputSensitivity may have masked it.
		if !bytes.Equal(produced.EditedArtifact, r.EditedArtifactData) {
			produced = result{EditedArtifact: r.EditedArtifactData}
		}
	case outcome == gate.SentBack:
		produced.RefineFeedback = r.RefineFeedback
	case outcome == gate.Answered:
		produced.Answer = r.ResumeValue
	case outcome == gate.Lapsed:
		s.record(w, g, audit.Entry{Actor: "host", Action: "interrupt.timeout", Detail: string(outcome)})
	case outcome == gate.Approved && r.Reason == gate.ReasonRule:
		s.record(w, g, audit.Entry{Actor: "rule", Action: "approval.auto", Detail: fmt.Sprintf("approved by the rule %q", g.Request.AutoApproved)})
	case outcome == gate.Rejected:
		produced.Reason = r.Reason
	}
	var storedResult []byte
	if outcome != gate.Approved {
		storedResult = marshalChecked(produced)
	}
	w.Exec(`UPDATE interrupts SET outcome = $2, closed = $3, ballot = $4, result = $5, callback = NULL WHERE id = $1`,
		key, string(outcome), s.db.Now().UnixMilli(), shownBallot(g), storedResult)
	for _, ref := range g.Refs() {
		w.Exec(`DELETE FROM interrupt_refs WHERE tenant = $1 AND ref = $2 AND interrupt = $3`, g.RunID.Tenant, string(ref), key)
	}
	if tellsPeople(g) {
		s.outbox.WithdrawCrowd(w, key)
	} else if hasNotices(g) {
		s.outbox.Withdraw(w, key)
	}
	// A response closes one gate, but a cancel or the clock may close thousands.
	if (outcome == gate.Cancelled || outcome == gate.Lapsed) && tellsPeople(g) {
		if err := s.outbox.WeighWithdrawal(ctx, w, key); err != nil {
			return err
		}
	}
	w.Signal(changedTopic(key))
	if err := s.updateSlack(ctx, w, g); err != nil {
		return err
	}
	return s.tellRequester(ctx, w, g, outcome)
}

func hasNotices(g *gate.Gate) bool {
	return g.HasCallback || len(g.Asks) > 0 || g.Request.SlackChannel != "" || tellsPeople(g)
}

func tellsPeople(g *gate.Gate) bool {
	if g.Request.Policy.NamesPeople() {
		return true
	}
	_, hasAudience := g.Request.Data.At("audience")
	return hasAudience
}

// Forget deletes the interrupts of a run that has ended.
func (s *Service) Forget(w *store.Write, run ids.Bound) {
	w.Exec(`DELETE FROM interrupt_resends WHERE interrupt IN (SELECT id FROM interrupts WHERE run = $1)`, run.Key())
	w.Exec(`DELETE FROM held_notices WHERE interrupt IN (SELECT id FROM interrupts WHERE run = $1)`, run.Key())
	w.Exec(`DELETE FROM interrupts WHERE run = $1`, run.Key())
}
