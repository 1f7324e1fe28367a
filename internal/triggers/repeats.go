package triggers

import (
	"context"
	"errors"
	"math"
	"strconv"
	"time"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/webhooks"
)

const (
	// Senders give up retrying well within this. Stripe lets an admin resend an event for as long.
	idLifetime = 30 * 24 * time.Hour
	never      = math.MaxInt64
	pruneBatch = 500
)

var errSeen = errors.New("the message was received before")

// fingerprint recognises a message by what its signature covers, never by a
// header that whoever replays it could change.
//
// A message with a signed id is known by that id, across the sender's retries.
// Its time and body are recorded too, because the same request often carries a
// second signature without the id, and a replay could keep only that one.
//
// A signature with no time is good for ever, so its body is remembered for ever.
type fingerprint struct {
	id, content      []byte
	contentExpiresAt int64
}

func (s *Service) fingerprint(address Address, signed webhooks.Signed, body []byte) fingerprint {
	// Keyed, so that a copy of the database cannot confirm a guess at a sensitive input.
	key := s.options.Key.Derive("hook-message " + address.path())
	f := fingerprint{
		content:          digest(key, strconv.FormatInt(signed.At.Unix(), 10)+".", body),
		contentExpiresAt: signed.At.Add(2 * webhooks.Tolerance).UnixMilli(),
	}
	if signed.At.IsZero() {
		f.contentExpiresAt = never
	}
	if signed.MessageID != "" {
		f.id = digest(key, "id.", []byte(signed.MessageID))
	}
	return f
}

const insertMessage = `INSERT INTO hook_messages (digest, run_id, had_id, expires_at) VALUES ($1, $2, $3, $4) ON CONFLICT (digest) `

// claim fails the write with errSeen if the message has started a run already.
func (f fingerprint) claim(w *store.Write, run ids.Bound, now time.Time) {
	hadID := f.id != nil
	if hadID {
		w.MustChange(errSeen, insertMessage+`DO NOTHING`, f.id, run.String(), true, now.Add(idLifetime).UnixMilli())
	}
	w.MustChange(errSeen, insertMessage+`DO UPDATE SET had_id = excluded.had_id WHERE hook_messages.had_id AND excluded.had_id`,
		f.content, run.String(), hadID, f.contentExpiresAt)
}

// recall returns the run that the message started, or store.ErrNoRows.
func (s *Service) recall(ctx context.Context, f fingerprint) (ids.Bound, error) {
	var run string
	db := s.options.DB
	if f.id == nil {
		if err := db.QueryRow(ctx, `SELECT run_id FROM hook_messages WHERE digest = $1`, f.content).Scan(&run); err != nil {
			return ids.Bound{}, err
		}
		return ids.Parse(run)
	}
	err := db.QueryRow(ctx, `SELECT run_id FROM hook_messages WHERE digest = $1 OR (digest = $2 AND NOT had_id) ORDER BY had_id DESC LIMIT 1`,
		f.id, f.content).Scan(&run)
	if err != nil {
		return ids.Bound{}, err
	}
	// A retry is signed afresh, so it too could be replayed without its id.
	var w store.Write
	w.Exec(insertMessage+`DO NOTHING`, f.id, run, true, db.Now().Add(idLifetime).UnixMilli())
	w.Exec(insertMessage+`DO NOTHING`, f.content, run, true, f.contentExpiresAt)
	if err := db.Commit(ctx, &w); err != nil {
		return ids.Bound{}, err
	}
	return ids.Parse(run)
}

// keepLeftOut makes a verdict that rests on unsigned headers last. Otherwise a
// captured message that when left out could be sent again as another event. It
// holds only for that very when, so a message can be redelivered after a correction.
func (s *Service) keepLeftOut(ctx context.Context, f fingerprint, when *expr.Program, wanted bool) (bool, error) {
	db, mark := s.options.DB, digest(f.content, "left-out.", []byte(when.Source()))
	if !wanted {
		return false, db.Exec(ctx, insertMessage+`DO NOTHING`, mark, "", false, f.contentExpiresAt)
	}
	var count int64
	err := db.QueryRow(ctx, `SELECT count(*) FROM hook_messages WHERE digest = $1`, mark).Scan(&count)
	return count == 0, err
}

// Prune forgets the messages that can no longer be sent again, and trims the lists of recent ones.
func (s *Service) Prune(ctx context.Context) error {
	if err := s.pruneRecent(ctx); err != nil {
		return err
	}
	db := s.options.DB
	return db.Drain(ctx, `DELETE FROM hook_messages WHERE digest IN (SELECT digest FROM hook_messages WHERE expires_at < $1 LIMIT $2 {skip locked})`,
		db.Now().UnixMilli(), pruneBatch)
}
