package interrupt

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/audit"
	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/store"
)

// Run is what Decide needs from the run of a gate.
type Run struct {
	Revise gate.Reviser
	// EventsDigest is that of its first Events events.
	Events       int64
	EventsDigest string
	// MasksAnswer says that the gate's node keeps what people answer out of every record.
	MasksAnswer bool
}

func (s *Service) recordVote(w *store.Write, before *gate.Gate, verdict gate.Verdict, run Run) {
	vote, outcome := verdict.Vote, gate.Pending
	if verdict.Resolution != nil {
		outcome = verdict.Resolution.Outcome()
	}
	detail := vote.Action + ": " + string(outcome)
	if vote.For != "" {
		detail += ", standing in for " + vote.For
	}
	if after := verdict.Gate; after.Revision == before.Revision && len(after.Superseded) > len(before.Superseded) {
		detail += ", with another answer, which sets earlier approvals aside"
	}
	seen := audit.Seen{Revision: new(before.Revision), Digest: digestOfGate(before), Events: run.Events, EventsDigest: run.EventsDigest}
	if after := verdict.Gate; after.Revision != before.Revision && !run.MasksAnswer {
		seen.EditedTitle, seen.EditedDigest = titleOf(after), digestOfGate(after)
	}
	s.record(w, before, audit.Entry{Actor: actorOf(vote), Action: audit.ActionVote, Surface: vote.Surface, Detail: detail, Seen: seen})
}

func (s *Service) record(w *store.Write, g *gate.Gate, entry audit.Entry) {
	entry.Tenant, entry.Target, entry.Title = g.RunID.Tenant, g.ID.String(), titleOf(g)
	entry.Detail += audit.RunSuffix + g.RunID.String()
	s.audit.Record(w, entry)
}

// titleOf is the gate's heading as lists show it.
func titleOf(g *gate.Gate) string {
	data, _ := gate.ReadData(g.Request.Data.Logged()) // Opened has read it
	return headingOf(data)
}

// Digests are of the masked form, which is what people see, and which gives nothing to guess a sensitive value from.
func digestOfGate(g *gate.Gate) string {
	if g.Revision == 0 {
		return digestOf(g.Request.Data.Logged())
	}
	return editsOf(g).digest()
}

func (r result) digest() string {
	return digestOf(expr.Values{
		gate.ArtifactMember: expr.Plain(r.EditedArtifact), "title": expr.String(r.Title), "description": expr.String(r.Description),
	}.Object().Real)
}

// digestOf hashes JSON as RFC 8785 writes it, but for numbers, which keep every digit.
func digestOf(data jsontext.Value) string {
	data = data.Clone()
	_ = data.Format(jsontext.ReorderRawObjects(true)) // what is not JSON stays as it is, and matches nothing
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// CheckVotes says, by entry number, how the stored requests differ from what was voted on. It also
// returns the votes whose request is gone, which is as it should be only if its run is gone too.
func (s *Service) CheckVotes(ctx context.Context, votes []audit.Chained) (differences map[int64]string, gone map[int64]bool, err error) {
	differences, gone = map[int64]string{}, map[int64]bool{}
	of := map[int64][]audit.Chained{}
	var keys []int64
	for _, vote := range votes {
		id, _ := ids.Parse(vote.Target) // a key of 0 finds no row
		of[id.Key()], keys, gone[vote.Seq] = append(of[id.Key()], vote), append(keys, id.Key()), true
	}
	err = s.db.Query(ctx, func(from store.Row) error {
		var r row
		var key int64
		var produced, event []byte
		unreadable := errors.Join(r.scan(from, &key, &produced, &event), unmarshalStored(produced, &r.result))
		if r.event = event; key == 0 {
			return unreadable
		}
		for _, vote := range of[key] {
			if delete(gone, vote.Seq); unreadable != nil {
				differences[vote.Seq] = "the stored request " + vote.Target + " cannot be read"
			} else if !r.agreesWith(vote) {
				differences[vote.Seq] = "the stored request " + vote.Target + " is not what was voted on"
			}
		}
		return nil
	}, `SELECT `+briefColumns+`, id, result, event FROM interrupts WHERE id IN {keys}($1){/keys}`, store.KeyList(keys))
	return differences, gone, err
}

// agreesWith compares what a row keeps: the request as first asked, and as last edited.
func (r *row) agreesWith(vote audit.Chained) bool {
	revision := *vote.Revision
	if asked, err := r.asked(); err != nil || r.RunID != vote.Run() || r.Revision < revision || revision == 0 && digestOf(asked.Data) != vote.Digest {
		return false
	}
	switch masked := expr.Equal(r.result.EditedArtifact, expr.String(expr.Redacted).Real); {
	case vote.EditedDigest != "":
		return r.Revision > revision+1 || r.Revision == revision+1 && r.result.digest() == vote.EditedDigest
	case r.Revision > revision:
		return true
	case revision == 0:
		return r.heading == vote.Title && r.result.EditedArtifact == nil && r.result.Title == "" && r.result.Description == ""
	default:
		return masked || r.result.digest() == vote.Digest
	}
}
