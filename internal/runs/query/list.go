package query

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/limits"
	"github.com/wophost/wophost/internal/runs/journal"
	"github.com/wophost/wophost/internal/runs/loader"
	"github.com/wophost/wophost/internal/runs/machine"
	"github.com/wophost/wophost/internal/search"
	"github.com/wophost/wophost/internal/stamp"
	"github.com/wophost/wophost/internal/store"
)

// Filter picks a page of a tenant's runs. Empty fields match all.
type Filter struct {
	WorkflowID string
	Status     machine.Status
	Tag        string
	Search     search.Query
	Limit      int
	Cursor     string
}

// Summary is what a list can say of a run without reading its log.
type Summary struct {
	RunID      ids.Bound      `json:"runId"`
	WorkflowID string         `json:"workflowId"`
	Title      string         `json:"title,omitempty"`
	Status     machine.Status `json:"status"`
	StartedAt  string         `json:"startedAt"`
	// CompletedAt and Took are zero while the run goes on.
	CompletedAt string        `json:"completedAt,omitempty"`
	Took        time.Duration `json:"-"`
	// RetriedAs is the run that goes on from this one.
	RetriedAs ids.Bound `json:"retriedAs,omitzero"`
	// Quarantined says that the host cannot read the run's log.
	Quarantined bool `json:"quarantined,omitzero"`

	started time.Time
}

// SummaryPage is a page of summaries, newest first.
type SummaryPage struct {
	Runs       []Summary `json:"runs"`
	NextCursor string    `json:"nextCursor,omitempty"`
	// Indexing says that the search has not seen every run yet.
	Indexing bool `json:"indexing,omitzero"`
}

// Page is a page of snapshots, newest first.
type Page struct {
	Runs       []machine.Snapshot `json:"runs"`
	NextCursor string             `json:"nextCursor,omitempty"`
}

const (
	// MaxPageSize is the most runs in one page.
	MaxPageSize     = 100
	defaultPageSize = 50
	// listPageBytes ends a page of snapshots early when its runs have large logs.
	listPageBytes = 2 << 20
)

// Summaries lists a tenant's runs.
func (q *Reader) Summaries(ctx context.Context, tenant string, filter Filter) (page SummaryPage, err error) {
	below, err := q.key.Position(listName(tenant), filter.Cursor)
	if err != nil {
		return page, err
	}
	// No run has such a status or workflow, and PostgreSQL refuses some text outright.
	if filter.Status != "" && !slices.Contains(machine.Statuses, filter.Status) || strings.ContainsFunc(filter.WorkflowID, outsideIDs) {
		return page, nil
	}
	limit := limits.PageSize(filter.Limit, defaultPageSize, MaxPageSize)
	if len(filter.Search.Words) > 0 {
		if page.Indexing, err = q.audit.PrepareSearch(ctx, tenant); err != nil {
			return page, err
		}
	}
	if !filter.Search.IsZero() || filter.Tag != "" && (filter.Status != "" || filter.WorkflowID != "") {
		if page.Runs, below, err = q.find(ctx, tenant, filter, below, limit); below != 0 {
			page.NextCursor = q.key.Cursor(listName(tenant), below)
		}
		return page, err
	}
	query, args := filter.query(tenant, below, limit+1)
	page.Runs, err = q.summaries(ctx, tenant, query, args)
	if len(page.Runs) > limit {
		page.Runs = page.Runs[:limit]
		page.NextCursor = q.cursorAfter(page.Runs[limit-1].RunID)
	}
	return page, err
}

const summaryColumns = `SELECT r.opaque, r.workflow_id, r.title, r.status, r.started_at, r.ended_at, r.quarantined = 1, r.retried_as`

func (q *Reader) summaries(ctx context.Context, tenant, query string, args []any) ([]Summary, error) {
	return store.Collect(ctx, q.db, func(row store.Row) (Summary, error) {
		summary := Summary{RunID: ids.Bound{Tenant: tenant}}
		var startedAt int64
		var endedAt *int64
		var retriedAs *string
		err := row.Scan(&summary.RunID.Opaque, &summary.WorkflowID, &summary.Title, &summary.Status, &startedAt, &endedAt, &summary.Quarantined, &retriedAs)
		summary.started = time.UnixMilli(startedAt)
		if summary.StartedAt = stamp.Millis(startedAt); endedAt != nil {
			summary.CompletedAt, summary.Took = stamp.Millis(*endedAt), time.Duration(*endedAt-startedAt)*time.Millisecond
		}
		if retriedAs != nil {
			summary.RetriedAs = ids.Bound{Tenant: tenant, Opaque: *retriedAs}
		}
		return summary, err
	}, query, args...)
}

func outsideIDs(r rune) bool { return r <= ' ' || r > '~' }

func listName(tenant string) string { return "runs " + tenant }

func (q *Reader) cursorAfter(id ids.Bound) string { return q.key.Cursor(listName(id.Tenant), id.Key()) }

// query is for a filter that one index serves: a tag alone, or no tag.
func (f Filter) query(tenant string, below int64, limit int) (string, []any) {
	keys, args := f.newest(tenant, below, limit)
	return summaryColumns + ` FROM runs r WHERE r.id IN (` + keys + `) ORDER BY r.id DESC`, args
}

// newest selects the highest keys below a bound, by the filter's tag if it has
// one and otherwise by the rest. It has few texts: it embeds only known statuses.
func (f Filter) newest(tenant string, below int64, limit int) (string, []any) {
	args := []any{tenant, below, limit}
	if f.Tag != "" {
		return `SELECT run_id AS id FROM run_tags WHERE tenant = $1 AND tag = $4 AND run_id < $2 ORDER BY run_id DESC LIMIT $3 + 0`, append(args, []byte(f.Tag))
	}
	var ofWorkflow string
	if f.WorkflowID != "" {
		args, ofWorkflow = append(args, f.WorkflowID), ` AND workflow_id = $4`
	}
	statuses := machine.Statuses
	if f.Status != "" {
		statuses = []machine.Status{f.Status}
	}
	ranges := make([]string, len(statuses))
	for i, status := range statuses {
		ranges[i] = fmt.Sprintf(`SELECT id FROM (SELECT id FROM runs WHERE tenant = $1%s AND status = '%s' AND id < $2
			ORDER BY id DESC LIMIT $3 + 0) AS newest`, ofWorkflow, status)
	}
	return strings.Join(ranges, ` UNION ALL `) + ` ORDER BY id DESC LIMIT $3 + 0`, args
}

// List returns whole snapshots. A page may be shorter than the limit and still have a next cursor.
func (q *Reader) List(ctx context.Context, tenant string, filter Filter) (Page, error) {
	summaries, err := q.Summaries(ctx, tenant, filter)
	if err != nil || len(summaries.Runs) == 0 {
		return Page{NextCursor: summaries.NextCursor}, err
	}
	fitting, large, err := q.fitting(ctx, summaries.Runs)
	if err != nil {
		return Page{}, err
	}
	page := Page{NextCursor: summaries.NextCursor}
	if fitting < len(summaries.Runs) {
		summaries.Runs = summaries.Runs[:fitting]
		page.NextCursor = q.cursorAfter(summaries.Runs[fitting-1].RunID)
	}
	if large {
		snapshot, err := q.Get(ctx, summaries.Runs[0].RunID)
		page.Runs = []machine.Snapshot{snapshot}
		return page, err
	}
	logs := make(map[int64][]byte, fitting)
	err = q.db.Query(ctx, func(row store.Row) error {
		var key int64
		var records []byte
		err := row.Scan(&key, &records)
		logs[key] = append(logs[key], records...)
		return err
	}, `SELECT run_id, records FROM run_log WHERE run_id IN {keys}($1){/keys} ORDER BY run_id, last_sequence, version`, keyList(summaries.Runs))
	if err != nil {
		return Page{}, err
	}
	for _, summary := range summaries.Runs {
		lines, found := logs[summary.RunID.Key()]
		if !found {
			continue
		}
		snapshot, err := q.snapshotOf(ctx, summary.RunID, lines)
		if err != nil {
			return Page{}, err
		}
		// The run may have moved on since it was picked.
		if filter.Status == "" || snapshot.Status == filter.Status {
			page.Runs = append(page.Runs, snapshot)
		}
	}
	return page, nil
}

// snapshotOf lets no one run that this host cannot fold spoil a list.
func (q *Reader) snapshotOf(ctx context.Context, id ids.Bound, lines []byte) (machine.Snapshot, error) {
	s, err := q.loader.FoldLines(ctx, id, lines)
	if loader.IsQuarantined(err) || errors.Is(err, journal.ErrNewer) {
		return q.withoutFold(ctx, id, err)
	} else if err != nil {
		return machine.Snapshot{}, err
	}
	return s.Snapshot(), nil
}

// fitting returns how many of the runs, at least one, have logs that fit a page, and whether the first alone is too large.
func (q *Reader) fitting(ctx context.Context, summaries []Summary) (count int, large bool, err error) {
	sizes := make(map[int64]int64, len(summaries))
	err = q.db.Query(ctx, func(row store.Row) error {
		var key, size int64
		err := row.Scan(&key, &size)
		sizes[key] += size
		return err
	}, `SELECT run_id, length(records) + repeated FROM run_log WHERE run_id IN {keys}($1){/keys}`, keyList(summaries))
	var total int64
	for i, summary := range summaries {
		if total += sizes[summary.RunID.Key()]; total > listPageBytes {
			return max(i, 1), i == 0, err
		}
	}
	return len(summaries), false, err
}

func keyList(summaries []Summary) string {
	keys := make([]int64, len(summaries))
	for i, summary := range summaries {
		keys[i] = summary.RunID.Key()
	}
	return store.KeyList(keys)
}
