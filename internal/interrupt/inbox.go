package interrupt

import (
	"context"
	"slices"
	"time"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/identity"
	"github.com/wophost/wophost/internal/ids"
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
	for _, ref := range refs {
		named, err := store.Collect(ctx, s.db, store.Column[int64], `SELECT interrupt FROM interrupt_refs
			WHERE tenant = $1 AND ref = $2 AND interrupt < $3 ORDER BY interrupt DESC LIMIT $4`, tenant, string(ref), before, batchSize)
		if err != nil {
			return nil, false, err
		}
		keys = append(keys, named...)
	}
	slices.Sort(keys)
	keys = slices.Compact(keys)
	keys = keys[max(len(keys)-batchSize, 0):]
	rows, err = store.Collect(ctx, s.db, scanListed,
		`SELECT `+briefColumns+` FROM interrupts WHERE id IN {keys}($1){/keys} ORDER BY id DESC`, store.KeyList(keys))
	return slices.DeleteFunc(rows, func(r *row) bool { return r == nil }), len(keys) == batchSize, err
}

// Get returns one interrupt, waiting up to wait for it to close. A run's id
// stands for its latest open interrupt, or else the one that closed last.
// The caller needs runs:read, or must be someone who may decide it.
func (s *Service) Get(ctx context.Context, caller auth.Principal, id ids.Bound, wait time.Duration) (View, error) {
	if err := id.Within(caller.Tenant); err != nil {
		return View{}, err
	}
	r, err := s.load(ctx, id)
	if fault.Is(err, fault.NotFound) {
		r, err = s.loadOfRun(ctx, id)
	}
	if err != nil {
		return View{}, err
	}
	viewer, err := s.standing(ctx, r, Actor{Principal: &caller})
	if err != nil {
		return View{}, err
	}
	if viewer.refusal != "" {
		if err := caller.Require(auth.RunsRead); err != nil {
			return View{}, err
		}
	}
	if r.outcome != Pending || wait <= 0 {
		return s.viewFor(ctx, r, viewer)
	}
	// Only the id is kept, so that a waiting caller does not hold an artifact in memory.
	id = r.ID
	if err := s.awaitClosed(ctx, id.Key(), min(wait, MaxWait)); err != nil {
		return View{}, err
	}
	return s.Get(ctx, caller, id, 0)
}

func (s *Service) awaitClosed(ctx context.Context, key int64, wait time.Duration) error {
	// A wake-up from another host can be lost.
	const lookEvery = 2 * time.Second
	watch := s.db.Watch(changedTopic(key))
	defer watch.Close()
	timeout := time.After(wait)
	for {
		var pending int64
		err := s.db.QueryRow(ctx, `SELECT count(*) FROM interrupts WHERE id = $1 AND outcome = 'pending'`, key).Scan(&pending)
		if err != nil || pending == 0 {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-timeout:
			return nil
		case <-watch.C:
		case <-time.After(lookEvery):
		}
	}
}
