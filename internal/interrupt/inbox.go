package interrupt

import (
	"context"
	"slices"
	"time"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/identity"
	"github.com/wophost/wophost/internal/limits"
	"github.com/wophost/wophost/internal/store"
)

// Limits of the inbox and of a long poll.
const (
	defaultPageSize = 50
	MaxPageSize     = 100
	MaxWait         = time.Minute

	// maxBatches bounds a page's cost when the caller may decide few of the gates that name them.
	maxBatches = 4
	batchSize  = MaxPageSize + 1
)

// Filter pages the inbox.
type Filter struct {
	Cursor string
	Limit  int
}

// Page is part of an inbox, newest first. It may be short or empty and still have a NextCursor.
type Page struct {
	Approvals  []Summary `json:"approvals"`
	NextCursor string    `json:"nextCursor,omitempty"`
}

// List returns what waits for the caller: open interrupts that they may decide
// and have not voted on. External events are listed only for those they name.
func (s *Service) List(ctx context.Context, caller auth.Principal, filter Filter) (Page, error) {
	list := "approvals " + caller.Tenant
	before, err := s.key.Position(list, filter.Cursor)
	if err != nil || caller.Kind == auth.KindWorkload {
		return Page{}, err
	}
	member, err := s.people.Identify(ctx, caller)
	if err != nil {
		return Page{}, err
	}
	refs := member.Refs()
	absent, err := s.people.StandsInFor(ctx, caller.Tenant, member.ID, s.db.Now())
	if err != nil {
		return Page{}, err
	}
	for _, person := range absent {
		refs = append(refs, person.Member().Refs()...)
	}
	slices.Sort(refs)
	refs = slices.Compact(refs)
	limit := limits.PageSize(filter.Limit, defaultPageSize, MaxPageSize)
	var page Page
	for range maxBatches {
		rows, more, err := s.candidates(ctx, caller.Tenant, refs, before)
		if err != nil {
			return Page{}, err
		}
		for _, r := range rows {
			viewer, err := s.standing(ctx, r, Actor{Principal: &caller})
			if err != nil {
				return Page{}, err
			}
			if r.outcome == Pending && viewer.refusal == "" && r.VoteOf(member) == nil {
				if len(page.Approvals) == limit {
					page.NextCursor = s.key.Cursor(list, before)
					return page, nil
				}
				summary, err := s.summarize(ctx, r)
				if err != nil {
					return Page{}, err
				}
				page.Approvals = append(page.Approvals, summary)
			}
			before = r.ID.Key()
		}
		if !more {
			return page, nil
		}
	}
	page.NextCursor = s.key.Cursor(list, before)
	return page, nil
}

// candidates returns the next batch of open interrupts that name one of the refs or nobody.
func (s *Service) candidates(ctx context.Context, tenant string, refs []identity.Ref, before int64) (rows []*row, more bool, err error) {
	keys, err := store.Collect(ctx, s.db, store.Column[int64], `SELECT id FROM interrupts
		WHERE outcome = 'pending' AND tenant = $1 AND everyone = 1 AND id < $2 ORDER BY id DESC LIMIT $3`, tenant, before, batchSize)
	if err != nil {
		return nil, false, err
	}
	named, err := s.naming(ctx, tenant, refs, before)
	if err != nil {
		return nil, false, err
	}
	keys = newest(append(keys, named...))
	rows, err = store.Collect(ctx, s.db, scanListed,
		`SELECT `+briefColumns+` FROM interrupts WHERE id IN {keys}($1){/keys} ORDER BY id DESC`, store.KeyList(keys))
	return slices.DeleteFunc(rows, func(r *row) bool { return r == nil }), len(keys) == batchSize, err
}

// naming returns, for each ref, a batch of the keys of the open interrupts that name it.
func (s *Service) naming(ctx context.Context, tenant string, refs []identity.Ref, before int64) (keys []int64, err error) {
	for _, ref := range refs {
		named, err := store.Collect(ctx, s.db, store.Column[int64], `SELECT interrupt FROM interrupt_refs
			WHERE tenant = $1 AND ref = $2 AND interrupt < $3 ORDER BY interrupt DESC LIMIT $4`, tenant, string(ref), before, batchSize)
		if err != nil {
			return nil, err
		}
		keys = append(keys, named...)
	}
	return keys, nil
}

// newest returns one batch of the keys, once each.
func newest(keys []int64) []int64 {
	slices.Sort(keys)
	keys = slices.Compact(keys)
	return keys[max(len(keys)-batchSize, 0):]
}
