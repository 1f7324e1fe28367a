package audit

import (
	"bytes"
	"context"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/limits"
	"github.com/wophost/wophost/internal/search"
	"github.com/wophost/wophost/internal/store"
)

// Filter picks a page of a tenant's trail. A Limit of 0 means MaxPageSize.
type Filter struct {
	Search search.Query
	Cursor string
	Limit  int
}

// Page is part of a tenant's trail, newest first.
type Page struct {
	Entries    []Chained `json:"entries"`
	NextCursor string    `json:"nextCursor,omitempty"`
	// Indexing says that the search has not seen every entry yet.
	Indexing bool `json:"indexing,omitzero"`
}

// List returns the entries that match.
func (l *Log) List(ctx context.Context, tenant string, filter Filter) (page Page, err error) {
	list := "audit " + tenant
	below, err := l.key.Position(list, filter.Cursor)
	if err != nil {
		return page, err
	}
	var periods []search.Period
	if filter.Search.IsZero() {
		periods, err = l.wholeChain(ctx, tenant)
	} else if page.Indexing, err = l.PrepareSearch(ctx, tenant); err == nil {
		periods, err = l.index.Periods(ctx, tenant, search.Audit, filter.Search)
	}
	if err != nil || len(periods) == 0 {
		return page, err
	}
	var conditions []search.Condition
	if len(filter.Search.Words) > 0 {
		conditions = append(conditions, l.index.Matching(tenant, search.Audit, filter.Search.Clauses()...))
	}
	if conditions == nil || len(periods) > 1 || !periods[0].Whole {
		conditions = append(conditions, l.datedWithin(tenant, filter.Search, periods))
	}
	span := search.Span{Least: periods[0].Least, Below: min(periods[len(periods)-1].Below, below)}
	var next int64
	page.Entries, next, err = search.Listing[Chained]{
		Span: span, Limit: limits.PageSize(filter.Limit, MaxPageSize, MaxPageSize),
		Conditions: conditions,
		Key:        func(entry Chained) int64 { return entry.Seq },
		Load: func(ctx context.Context, numbers []int64) ([]Chained, error) {
			return store.Collect(ctx, l.db, scanEntry(tenant),
				`SELECT seq, entry FROM audit_entries WHERE tenant = $1 AND seq IN {keys}($2){/keys} ORDER BY seq DESC`, tenant, store.KeyList(numbers))
		},
	}.Page(ctx)
	if next != 0 {
		page.NextCursor = l.key.Cursor(list, next)
	}
	return page, err
}

func scanEntry(tenant string) func(store.Row) (Chained, error) {
	return func(row store.Row) (entry Chained, err error) {
		var seq int64
		var text []byte
		if err := row.Scan(&seq, &text); err != nil {
			return entry, err
		}
		if json.Unmarshal(text, &entry) != nil {
			entry = Chained{Tenant: tenant, Action: tampered, Detail: fmt.Sprintf("entry %d is unreadable", seq)}
		}
		entry.Seq = seq
		return entry, nil
	}
}

// timeOf reads an entry's time without parsing the rest. No string can hold the bare quotes that it looks for.
func timeOf(entry []byte) time.Time {
	_, rest, _ := bytes.Cut(entry, []byte(`"at":"`))
	text, _, _ := bytes.Cut(rest, []byte(`"`))
	at, _ := time.Parse(time.RFC3339, string(text)) // an altered entry counts as the oldest
	return at
}

func (l *Log) wholeChain(ctx context.Context, tenant string) ([]search.Period, error) {
	if err := l.catchUp(ctx); err != nil {
		return nil, err
	}
	last, err := store.Column[int64](l.db.QueryRow(ctx, `SELECT coalesce(max(seq), 0) FROM audit_entries WHERE tenant = $1`, tenant))
	return []search.Period{{Span: search.Span{Least: 1, Below: last + 1}, Whole: true}}, err
}

// datedWithin is the condition that an entry is within a query's times. Entries are numbered as
// they commit, whatever the clocks said, so it reads those of a period that is not whole.
func (l *Log) datedWithin(tenant string, query search.Query, periods []search.Period) search.Condition {
	reach := int64(2 * MaxPageSize)
	return func(ctx context.Context, span search.Span) (found search.Found, err error) {
		const longestReach = 1 << 16
		for len(periods) > 1 && periods[len(periods)-1].Least >= span.Below {
			periods = periods[:len(periods)-1]
		}
		period := periods[len(periods)-1]
		span.Below = min(span.Below, period.Below)
		found.Least, reach = max(period.Least, span.Below-reach), min(4*reach, longestReach)
		if period.Whole {
			for seq := found.Least; seq < span.Below; seq++ {
				found.Keys = append(found.Keys, seq)
			}
			return found, nil
		}
		err = l.db.Query(ctx, func(row store.Row) error {
			var seq int64
			var entry []byte
			err := row.Scan(&seq, &entry)
			if query.Covers(timeOf(entry)) {
				found.Keys = append(found.Keys, seq)
			}
			return err
		}, `SELECT seq, entry FROM audit_entries WHERE tenant = $1 AND seq >= $2 AND seq < $3 ORDER BY seq`, tenant, found.Least, span.Below)
		return found, err
	}
}

// Index is the host's one search index. The log keeps it because every search
// depends on the log, which is where the index learns of votes and edits.
func (l *Log) Index() *search.Index { return l.index }

// PrepareSearch brings a tenant's index up to date, and reports whether it still has a backlog.
func (l *Log) PrepareSearch(ctx context.Context, tenant string) (indexing bool, err error) {
	if err := l.catchUp(ctx); err != nil {
		return false, err
	}
	complete, err := l.index.CatchUp(ctx, tenant)
	return !complete, err
}

func (l *Log) source() search.Source {
	return search.Source{Name: "audit", Read: l.readForSearch, Tenants: func(ctx context.Context) ([]string, error) {
		return store.Collect(ctx, l.db, store.Column[string], `SELECT tenant FROM audit_heads`)
	}}
}

func (l *Log) readForSearch(ctx context.Context, tenant string, span search.Span, batch *search.Batch) (numbers []int64, more bool, err error) {
	entries, err := store.Collect(ctx, l.db, scanEntry(tenant),
		`SELECT seq, entry FROM audit_entries WHERE tenant = $1 AND seq >= $2 ORDER BY seq LIMIT $3`, tenant, span.Least, search.BatchRows)
	for _, entry := range entries {
		numbers = append(numbers, entry.Seq)
		batch.Add(search.Audit, entry.Seq, search.Words(entry.Actor, entry.Action, entry.Target, entry.Detail, entry.Title, entry.EditedTitle)...)
		at, _ := time.Parse(time.RFC3339, entry.At) // as in timeOf
		batch.Date(search.Audit, at)
		if approval, err := ids.Parse(entry.Target); err == nil && entry.Action == ActionVote {
			retitled := search.Words(entry.EditedTitle)
			if len(retitled) > 0 {
				batch.Add(search.Runs, entry.Run().Key(), retitled...)
			}
			batch.Add(search.Approvals, approval.Key(), append(retitled, search.Party(entry.Actor))...)
		}
	}
	return numbers, len(entries) == search.BatchRows, err
}
