package slack

import (
	"context"
	"time"

	"github.com/wophost/wophost/internal/outbox"
	"github.com/wophost/wophost/internal/store"
)

// messageCopy is a message in Slack that shows a request.
type messageCopy struct {
	// id is the key of the delivery that posted it.
	id, subject int64
	channel, ts string
	// These are the notice's, from which it can be drawn again.
	address, recipient string
	// shown is the version of the request that it shows, or empty if that is not known.
	shown string
}

const selectCopy = `SELECT id, subject, channel, ts, address, recipient, shown FROM slack_copies `

func scanCopy(row store.Row) (c messageCopy, err error) {
	err = row.Scan(&c.id, &c.subject, &c.channel, &c.ts, &c.address, &c.recipient, &c.shown)
	return c, err
}

func (s *Service) copyByID(ctx context.Context, id int64) (messageCopy, error) {
	return scanCopy(s.DB.QueryRow(ctx, selectCopy+`WHERE id = $1`, id))
}

func (s *Service) copyAt(ctx context.Context, a *app, channel, ts string) (messageCopy, error) {
	return scanCopy(s.DB.QueryRow(ctx, selectCopy+`WHERE tenant = $1 AND channel = $2 AND ts = $3 AND team = $4`, a.tenant, channel, ts, a.team))
}

// staleCopy takes those in channels first, as most people see them.
func (s *Service) staleCopy(ctx context.Context, a *app, subject int64, version string) (messageCopy, error) {
	return scanCopy(s.DB.QueryRow(ctx, selectCopy+`WHERE subject = $1 AND team = $2 AND shown <> $3 ORDER BY recipient <> '', id LIMIT 1`, subject, a.team, version))
}

func (s *Service) saveCopy(ctx context.Context, a *app, c messageCopy) error {
	return s.DB.Exec(ctx, `INSERT INTO slack_copies (id, tenant, team, subject, channel, ts, address, recipient, shown)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) ON CONFLICT DO NOTHING`,
		c.id, a.tenant, a.team, c.subject, c.channel, c.ts, c.address, c.recipient, c.shown)
}

// markShown records an update. If another version was recorded meanwhile, nobody
// knows which reached Slack last, so the copy is left to be updated again.
func (s *Service) markShown(ctx context.Context, c messageCopy, version string) error {
	return s.DB.Exec(ctx, `UPDATE slack_copies SET shown = CASE WHEN shown IN ($2, $3) THEN $3 ELSE '' END WHERE id = $1`, c.id, c.shown, version)
}

// keptFor is how long after a request's end its copies are remembered, for updates that are retried or redelivered.
const keptFor = 14 * 24 * time.Hour

// Prune forgets the copies of requests that ended long ago.
func (s *Service) Prune(ctx context.Context) error {
	cutoff := s.DB.Now().Add(-keptFor)
	return s.DB.Drain(ctx, `DELETE FROM slack_copies WHERE id IN (SELECT id FROM slack_copies c WHERE id < $1 AND NOT EXISTS (
		SELECT 1 FROM interrupts i WHERE i.id = c.subject AND (i.outcome = 'pending' OR i.closed > $2)) LIMIT $3)`,
		store.KeyAt(cutoff), cutoff.UnixMilli(), outbox.WriteBatch)
}
