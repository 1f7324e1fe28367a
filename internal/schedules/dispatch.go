package schedules

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/wophost/wophost/internal/loop"
	"github.com/wophost/wophost/internal/store"
)

const (
	claimedAtOnce = 256
	// firedAtOnce lets the runs of a busy minute share their commits.
	firedAtOnce = 32
	// longestRest bounds the wait for what sends no signal, such as the end of a suspension.
	longestRest = 5 * time.Second
)

// Run fires schedules until ctx ends.
func (s *Service) Run(ctx context.Context) {
	ctx = store.ForJob(ctx, "schedules")
	changed := s.DB.Watch(changedTopic)
	defer changed.Close()
	setUp := func(ctx context.Context) error { return errors.Join(s.leases.Recover(ctx), s.FollowFolders(ctx)) }
	loop.Run(ctx, s.Log, "schedules", changed.C, loop.After(setUp, s.pass))
}

// pass deals with one batch of the rows that are due. While none is, it costs one read.
func (s *Service) pass(ctx context.Context) (rest time.Duration, err error) {
	var due int64
	err = s.DB.QueryRow(ctx, `SELECT due_at FROM schedules WHERE due_at IS NOT NULL AND `+mayFire+` ORDER BY due_at LIMIT 1`).Scan(&due)
	if errors.Is(err, store.ErrNoRows) {
		return longestRest, nil
	} else if wait := time.UnixMilli(due).Sub(s.DB.Now()); err != nil || wait > 0 {
		return min(wait, longestRest), err
	}
	claimed, err := s.claim(ctx)
	if err != nil || len(claimed) == 0 {
		// Another host is claiming them.
		return 20 * time.Millisecond, err
	}
	// After the claim, so that no definition is older than its row.
	if err := s.DB.Refresh(ctx); err != nil {
		return 0, err
	}
	var group errgroup.Group
	group.SetLimit(firedAtOnce)
	for _, r := range claimed {
		group.Go(func() error { return s.handle(store.ForTenant(ctx, r.tenant), r) })
	}
	return 0, group.Wait()
}

// claim takes each tenant's first row before any tenant's second.
func (s *Service) claim(ctx context.Context) (claimed []row, err error) {
	keys, err := store.Collect(ctx, s.DB, store.Column[int64], `SELECT id FROM schedules WHERE due_at <= $1 AND `+mayFire+`
		ORDER BY row_number() OVER (PARTITION BY tenant ORDER BY due_at), due_at LIMIT $2`, s.DB.Now().UnixMilli(), int64(claimedAtOnce))
	if err != nil || len(keys) == 0 {
		return nil, err
	}
	err = s.leases.Claim(ctx, keys, func(from store.Row) error {
		r, err := scanRow(from)
		claimed = append(claimed, r)
		return err
	})
	return claimed, err
}
