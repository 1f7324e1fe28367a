package webhooks

import (
	"context"
	"time"
)

// Stats describe the outbox.
type Stats struct {
	// Pending counts every host's deliveries that have not ended.
	Pending int64
	// OldestDue is how long the delivery that is most overdue has waited for its attempt.
	OldestDue time.Duration
	// InFlight counts this host's attempts.
	InFlight int
}

// Stats reads the index of pending deliveries once.
func (s *Service) Stats(ctx context.Context) (Stats, error) {
	stats, now := Stats{InFlight: s.schedule.inFlight()}, s.now()
	var due int64
	err := s.db.QueryRow(ctx, `SELECT count(*), coalesce(min(due_at), $1) FROM deliveries WHERE state = 'pending'`, now).Scan(&stats.Pending, &due)
	stats.OldestDue = time.Duration(max(now-due, 0)) * time.Millisecond
	return stats, err
}
