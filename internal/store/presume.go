package store

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/wophost/wophost/internal/fault"
)

// A Refresh costs PostgreSQL a round trip, and nearly always finds nothing. Work that
// ends in a commit can presume as much, and have the commit itself check it.

// calmReads is how many reads in a row must have found nothing. A wrong presumption
// has its whole group sent again, so a tenant that keeps changing things must not cause many.
const calmReads = 16

var errPresumedWrongly = errors.New("something that is cached changed while the write was being made")

// presumption is that the revision is still what this process last read.
type presumption struct {
	revision int64
	settled  atomic.Bool
}

type presumptionKey struct{}

// presumptionIn returns nil unless ctx has one that is still to be checked.
func presumptionIn(ctx context.Context) *presumption {
	if p, _ := ctx.Value(presumptionKey{}).(*presumption); p != nil && !p.settled.Load() {
		return p
	}
	return nil
}

func (p *presumption) settle() {
	if p != nil {
		p.settled.Store(true)
	}
}

// RefreshLazily is Refresh for work that will most likely commit under the context
// that it returns. That commit fails if a Cache was stale. The caller must ask
// WasStale before it answers anyone, whatever came of the work.
func (db *DB) RefreshLazily(ctx context.Context) (context.Context, error) {
	r := &db.revision
	if !db.Shared() || r.calm.Load() < calmReads {
		return ctx, db.Refresh(ctx)
	}
	return context.WithValue(ctx, presumptionKey{}, &presumption{revision: r.value.Load()}), nil
}

// WasStale reports whether work begun with RefreshLazily went by a stale Cache. If so it
// has committed nothing, the caches are now fresh, and it must be done again under the same context.
// Work whose outcome is that the store is away is not worth a second wait, and may have committed.
func (db *DB) WasStale(ctx context.Context, outcome error) (bool, error) {
	p := presumptionIn(ctx)
	if p == nil || fault.Is(outcome, fault.Unavailable) {
		return false, nil
	}
	p.settle()
	err := db.Refresh(ctx)
	return err == nil && db.revision.value.Load() != p.revision, err
}

// WithFreshCaches calls work that ends in a commit, and again if it went by a stale Cache.
func (db *DB) WithFreshCaches(ctx context.Context, work func(context.Context) error) error {
	ctx, err := db.RefreshLazily(ctx)
	if err != nil {
		return err
	}
	failure := work(ctx)
	if stale, err := db.WasStale(ctx, failure); err != nil {
		return err
	} else if stale {
		return work(ctx)
	}
	return failure
}
