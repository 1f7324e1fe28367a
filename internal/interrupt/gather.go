package interrupt

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/wophost/wophost/internal/mail"
	"github.com/wophost/wophost/internal/outbox"
	"github.com/wophost/wophost/internal/store"
)

// A person who is sent many requests gets the first few at once, and the rest gathered into
// fewer and fewer mails. Each notice stays in the outbox until a mail has covered it, so none can be lost.
const (
	ungatheredMails = 3
	firstGap        = 5 * time.Second
	longestGap      = 30 * time.Minute
	// highestLevel has reached longestGap. A level falls by one for each hour without a mail.
	highestLevel = ungatheredMails + 9
	maxGathered  = 100
)

// gathers reports whether the notice only says that a request waits, and so can share a mail.
func (in invitation) gathers() bool {
	return slices.Contains([]topic{topicRequest, topicReminder, topicEscalation, topicStandIn}, in.topic)
}

// pace is how much mail a destination has had lately. A destination is the fingerprint of a person and their address.
type pace struct {
	level, sentAt int64
	// lastOpen says that they have yet to deal with the request of their latest mail.
	lastOpen bool
}

func (s *Service) paceOf(ctx context.Context, tenant, destination string) (p pace, err error) {
	var open int64
	err = s.db.QueryRow(ctx, `SELECT level, sent_at, (SELECT count(*) FROM interrupts WHERE id = p.interrupt AND outcome = 'pending')
		FROM mail_paces p WHERE tenant = $1 AND destination = $2`, tenant, destination).Scan(&p.level, &p.sentAt, &open)
	if errors.Is(err, store.ErrNoRows) {
		return pace{}, nil
	}
	p.lastOpen = open > 0
	return p, err
}

func (p pace) nextAt() time.Time {
	if p.level < ungatheredMails || !p.lastOpen {
		return time.Time{}
	}
	return time.UnixMilli(p.sentAt).Add(min(firstGap<<(p.level-ungatheredMails), longestGap))
}

func (p pace) levelAfterMail(now time.Time) int64 {
	return min(max(p.level-int64(now.Sub(time.UnixMilli(p.sentAt))/time.Hour), 0)+1, highestLevel)
}

// Prune forgets the paces that have fallen to nothing, which is the same as having none.
func (s *Service) Prune(ctx context.Context) error {
	return s.db.Drain(ctx, `DELETE FROM mail_paces WHERE sent_at < $1 AND (tenant, destination) IN (
		SELECT tenant, destination FROM mail_paces WHERE sent_at < $1 LIMIT $2)`, s.db.Now().Add(-highestLevel*time.Hour).UnixMilli(), outbox.WriteBatch)
}

var errPaceChanged = errors.New("another mail to this person went first")

// mailPaced sends an invitation with the others that wait for the same person, or puts it off.
func (s *Service) mailPaced(ctx context.Context, in invitation, address string) error {
	tenant, destination, key := in.row.tenant(), in.claims.address, in.row.ID.Key()
	for {
		if covered, err := s.takeCovered(ctx, key, destination); covered || err != nil {
			return err
		}
		p, err := s.paceOf(ctx, tenant, destination)
		if err != nil {
			return err
		}
		var w store.Write
		now := s.db.Now()
		// Gathering never costs a request more than a tenth of the time that it has left.
		if wait := p.nextAt().Sub(now); wait > 0 && !in.row.Overdue(now.Add(10*wait)) {
			w.Exec(`INSERT INTO held_notices (interrupt, destination, tenant, covered) VALUES ($1, $2, $3, 0) ON CONFLICT DO NOTHING`, key, destination, tenant)
			return cmp.Or[error](s.db.Commit(ctx, &w), outbox.Postpone(wait))
		}
		w.MustChange(errPaceChanged, `INSERT INTO mail_paces (tenant, destination, level, sent_at, interrupt) VALUES ($1, $2, $3, $4, $5)
			ON CONFLICT (tenant, destination) DO UPDATE SET level = excluded.level, sent_at = excluded.sent_at, interrupt = excluded.interrupt
			WHERE mail_paces.sent_at = $6`, tenant, destination, p.levelAfterMail(now), max(now.UnixMilli(), p.sentAt+1), key, p.sentAt)
		if err := s.db.Commit(ctx, &w); errors.Is(err, errPaceChanged) {
			continue
		} else if err != nil {
			return err
		}
		return s.mailGathered(ctx, in, address, p)
	}
}

// takeCovered reports whether another mail has told the person of the interrupt since its notice was put off.
func (s *Service) takeCovered(ctx context.Context, key int64, destination string) (bool, error) {
	var covered int64
	err := s.db.QueryRow(ctx, `SELECT count(*) FROM held_notices WHERE interrupt = $1 AND destination = $2 AND covered = 1`, key, destination).Scan(&covered)
	if covered == 0 || err != nil {
		return false, err
	}
	var w store.Write
	w.Exec(`DELETE FROM held_notices WHERE interrupt = $1 AND destination = $2`, key, destination)
	return true, s.db.Commit(ctx, &w)
}

func (s *Service) mailGathered(ctx context.Context, in invitation, address string, before pace) error {
	tenant, destination := in.row.tenant(), in.claims.address
	held, more, err := s.heldWith(ctx, in, address)
	if err == nil {
		err = s.send(ctx, in, more)
	}
	var w store.Write
	if err != nil {
		// An attempt that failed must not slow the next.
		w.Exec(`UPDATE mail_paces SET level = $3, sent_at = $4 WHERE tenant = $1 AND destination = $2`, tenant, destination, before.level, before.sentAt)
	} else {
		w.Exec(`UPDATE held_notices SET covered = 1 WHERE destination = $1 AND interrupt IN {keys}($2){/keys}`, destination, store.KeyList(held))
		w.Exec(`DELETE FROM held_notices WHERE interrupt = $1 AND destination = $2`, in.row.ID.Key(), destination)
	}
	// If this is lost, the worst is that a request is mentioned twice.
	_ = s.db.Commit(context.WithoutCancel(ctx), &w)
	return err
}

// heldWith returns the other open requests whose notices to the same person were put off, each with its link.
func (s *Service) heldWith(ctx context.Context, in invitation, address string) (keys []int64, more []mail.Item, err error) {
	held, err := store.Collect(ctx, s.db, store.Column[int64], `SELECT h.interrupt FROM held_notices h JOIN interrupts i ON i.id = h.interrupt
		WHERE h.tenant = $1 AND h.destination = $2 AND h.covered = 0 AND h.interrupt <> $3 AND i.outcome = 'pending' ORDER BY h.interrupt LIMIT $4`,
		in.row.tenant(), in.claims.address, in.row.ID.Key(), maxGathered)
	if err != nil {
		return nil, nil, err
	}
	for _, key := range held {
		other, err := s.invite(ctx, outbox.Notice{Subject: key, Recipient: in.person.ID, Address: address})
		if errors.Is(err, outbox.ErrWithdrawn) {
			continue
		} else if err != nil {
			return nil, nil, err
		}
		requester, err := s.requester(ctx, &other.row.Gate)
		if err != nil {
			return nil, nil, err
		}
		item := mail.Item{Title: other.row.heading, Note: "From " + cmp.Or(personOf(requester).String(), other.row.WorkflowID), Link: s.approvalURL(other.token)}
		if deadline := other.row.Deadline(); !deadline.IsZero() {
			item.Note += ", by " + deadline.UTC().Format(emailTime)
		}
		keys, more = append(keys, key), append(more, item)
	}
	return keys, more, nil
}
