package search

import (
	"context"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/wophost/wophost/internal/loop"
	"github.com/wophost/wophost/internal/store"
)

// BatchRows is the most rows that a Source reads at once.
const BatchRows = 1000

// settle is the longest that a write is taken to need from minting a key to its commit.
const settle = 2 * time.Minute

const (
	// The background rests this many times as long as it has worked.
	restRatio = 15
	// It stays this far behind, where few commits are still under way, and looks this often.
	backgroundLag = time.Second
	// maxCatchUp is how long a search waits for a backlog.
	maxCatchUp = 5 * time.Second
)

// Source is a table whose rows do not change in what is indexed of them.
type Source struct {
	// Name is stored. A source with a new name is read from its start.
	Name string
	// Tenants lists those that have rows. It is nil if another source names them all.
	Tenants func(ctx context.Context) ([]string, error)
	// Read adds the first of a tenant's rows in a span to the batch, and returns their keys in order.
	Read func(ctx context.Context, tenant string, span Span, batch *Batch) (keys []int64, more bool, err error)
	// Count counts a tenant's rows in a span. It is nil for rows that are numbered
	// as they commit, and needed for those with row keys, which commit in any order.
	Count func(ctx context.Context, tenant string, span Span) (int, error)
}

// Follow adds a source. Call it before the index is used.
func (x *Index) Follow(source Source) { x.sources = append(x.sources, source) }

// mark says how far a source has been read.
type mark struct {
	// Next is the least key that has not been passed.
	Next int64 `json:"next"`
	// Windows are the spans that were read while a row could still commit within
	// them, oldest first and without gaps. One whose count has changed is read again.
	Windows []window `json:"windows,omitempty"`
}

type window struct {
	Least int64 `json:"least"`
	Below int64 `json:"below"`
	Rows  int   `json:"rows"`
}

func (w window) span() Span { return Span{w.Least, w.Below} }

// step is one batch from each of a tenant's sources.
type step struct {
	tenant string
	batch  Batch
	now    time.Time
	// urgent is for a search, which must see every row that has been committed.
	urgent        bool
	changed, more bool
}

func (x *Index) advance(ctx context.Context, tenant string, urgent bool) (more bool, err error) {
	err = x.change(ctx, tenant, func(w *store.Write, m *manifest) (bool, error) {
		s := step{tenant: tenant, batch: Batch{keys: map[Collection]map[string][]int64{}, dates: map[Collection]Dates{}, RunWords: map[int64][]string{}},
			now: x.db.Now(), urgent: urgent}
		for _, source := range x.sources {
			if m.Marks[source.Name] == nil {
				m.Marks[source.Name] = &mark{}
			}
			if err := s.follow(ctx, source, m.Marks[source.Name]); err != nil {
				return false, err
			}
		}
		for collection, words := range s.batch.keys {
			if err := x.add(ctx, w, m, collection, x.postingsOf(tenant, words), s.batch.dates[collection]); err != nil {
				return false, err
			}
		}
		more = s.more
		return s.changed, nil
	})
	return more, err
}

func (s *step) follow(ctx context.Context, source Source, m *mark) error {
	ahead, settled := Span{m.Next, math.MaxInt64}, store.KeyAt(s.now.Add(-settle))
	if source.Count != nil {
		if oldest := append(slices.Clip(m.Windows), window{Least: m.Next})[0]; oldest.Least > store.KeyAt(s.now.Add(backgroundLag)) {
			// The clock has been set back, so new keys fall among those that were passed.
			*m, ahead.Least, s.changed = mark{Next: settled}, settled, true
		}
		if !s.urgent {
			ahead.Below = store.KeyAt(s.now.Add(-backgroundLag))
		}
	}
	keys, more, err := source.Read(ctx, s.tenant, ahead, &s.batch)
	// A search goes on while there is more, and need not count the same rows at each step.
	if err == nil && source.Count != nil && (!s.urgent || !more) {
		err = s.recount(ctx, source, m, settled)
	}
	if err != nil || len(keys) == 0 {
		return err
	}
	m.Next, s.changed, s.more = keys[len(keys)-1]+1, true, s.more || more
	if source.Count != nil && m.Next > settled {
		open := Span{max(ahead.Least, settled), m.Next}
		if len(m.Windows) > 0 {
			open.Least = ahead.Least
		}
		m.Windows = append(m.Windows, window{open.Least, open.Below, len(open.of(keys))})
	}
	return nil
}

// recount looks for rows that committed late: in every window for a search, and
// otherwise only in those that have settled, which it then forgets.
func (s *step) recount(ctx context.Context, source Source, m *mark, settled int64) error {
	final := 0
	for final < len(m.Windows) && m.Windows[final].Below <= settled {
		final++
	}
	due := m.Windows[:final]
	if s.urgent {
		due = m.Windows
	}
	i, err := s.changedWindow(ctx, source, due)
	if err != nil {
		return err
	}
	if i < 0 {
		m.Windows, s.changed = m.Windows[final:], s.changed || final > 0
		return nil
	}
	stale := m.Windows[i]
	keys, more, err := source.Read(ctx, s.tenant, stale.span(), &s.batch)
	if m.Windows[i].Rows = len(keys); err == nil && more {
		m.Windows[i].Below = keys[len(keys)-1] + 1
		m.Windows = slices.Insert(m.Windows, i+1, window{Least: m.Windows[i].Below, Below: stale.Below})
	}
	s.changed, s.more = true, true
	return err
}

// changedWindow returns the index of a window whose count has changed, or -1.
func (s *step) changedWindow(ctx context.Context, source Source, windows []window) (int, error) {
	if len(windows) == 0 {
		return -1, nil
	}
	unread, err := source.Count(ctx, s.tenant, Span{windows[0].Least, windows[len(windows)-1].Below})
	for _, w := range windows {
		unread -= w.Rows
	}
	for i := len(windows) - 1; i >= 0 && unread != 0 && err == nil; i-- {
		var rows int
		if rows, err = source.Count(ctx, s.tenant, windows[i].span()); err == nil && rows != windows[i].Rows {
			return i, nil
		}
	}
	return -1, err
}

// CatchUp indexes what a tenant has committed. If that takes too long, as it may
// after an upgrade, it leaves the rest to the background and reports false.
func (x *Index) CatchUp(ctx context.Context, tenant string) (complete bool, err error) {
	for began := time.Now(); time.Since(began) < maxCatchUp; {
		if more, err := x.advance(ctx, tenant, true); err != nil || !more {
			return true, err
		}
	}
	x.hurry.Store(true)
	return false, nil
}

// Run follows the sources until ctx ends, a batch for each tenant in turn. It takes every tenant
// once, and then those that write through this host. A search itself reads what that misses.
func (x *Index) Run(ctx context.Context) {
	var turns []string
	var behind map[string]bool
	lastWrote := map[string]time.Time{}
	loop.Run(store.ForJob(ctx, "search"), x.log, "index for search", nil, func(ctx context.Context) (rest time.Duration, err error) {
		began := time.Now()
		if behind == nil {
			if behind, err = x.everyTenant(ctx); err != nil {
				return 0, err
			}
		}
		if len(turns) == 0 {
			x.noteWriters(lastWrote, behind)
			turns = slices.Collect(maps.Keys(behind))
		}
		if len(turns) > 0 {
			tenant := turns[0]
			turns = turns[1:]
			more, err := x.advance(store.OnBehalfOf(ctx, tenant), tenant, false)
			if err != nil {
				return 0, err
			} else if !more {
				delete(behind, tenant)
			}
		}
		rest = restRatio * time.Since(began)
		if len(behind) == 0 {
			x.hurry.Store(false)
			return max(rest, backgroundLag), nil
		} else if x.hurry.Load() {
			return 0, nil
		}
		return min(rest, maxCatchUp), nil
	})
}

// noteWriters counts a tenant as behind until its last write is old enough for the background to have read it.
func (x *Index) noteWriters(lastWrote map[string]time.Time, behind map[string]bool) {
	now := x.db.Now()
	for _, tenant := range x.db.TakeWriters() {
		lastWrote[tenant] = now
	}
	for tenant, at := range lastWrote {
		if behind[tenant] = true; now.Sub(at) > 2*backgroundLag {
			delete(lastWrote, tenant)
		}
	}
}

func (x *Index) everyTenant(ctx context.Context) (map[string]bool, error) {
	all := map[string]bool{}
	for _, source := range x.sources {
		if source.Tenants == nil {
			continue
		}
		tenants, err := source.Tenants(ctx)
		if err != nil {
			return nil, err
		}
		for _, tenant := range tenants {
			all[tenant] = true
		}
	}
	return all, nil
}
