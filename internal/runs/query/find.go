package query

import (
	"context"
	"slices"

	"github.com/wophost/wophost/internal/search"
	"github.com/wophost/wophost/internal/store"
)

// find lists the runs that match a filter which no one index serves. It returns the key to go on below, or 0.
func (q *Reader) find(ctx context.Context, tenant string, filter Filter, below int64, limit int) ([]Summary, int64, error) {
	var conditions []search.Condition
	selecting := func(part Filter) {
		query, args := part.newest(tenant, below, limit)
		conditions = append(conditions, search.Selecting(q.db, tenant, query, args[3:]...))
	}
	rest := Filter{WorkflowID: filter.WorkflowID, Status: filter.Status}
	if clauses := filter.Search.Clauses(); len(clauses) > 0 {
		if filter.Tag != "" {
			clauses = append(clauses, search.Clause{tagTerm + filter.Tag})
		}
		if filter.WorkflowID != "" {
			clauses = append(clauses, search.Clause{workflowTerm + filter.WorkflowID})
		}
		conditions = append(conditions, q.audit.Index().Matching(tenant, search.Runs, clauses...))
		rest.WorkflowID = ""
	} else if filter.Tag != "" {
		selecting(Filter{Tag: filter.Tag})
	}
	if rest.WorkflowID != "" || rest.Status != "" || conditions == nil {
		selecting(Filter{WorkflowID: filter.WorkflowID, Status: filter.Status})
	}
	return search.Listing[Summary]{
		Span: filter.Search.Span(below), Limit: limit, Conditions: conditions,
		Key: func(s Summary) int64 { return s.RunID.Key() },
		Load: func(ctx context.Context, keys []int64) ([]Summary, error) {
			found, err := q.summaries(ctx, tenant, summaryColumns+` FROM runs r WHERE r.id IN {keys}($1){/keys} AND r.tenant || '' = $2 ORDER BY r.id DESC`,
				[]any{store.KeyList(keys), tenant})
			return slices.DeleteFunc(found, func(s Summary) bool {
				return !filter.Search.Covers(s.started) || filter.Status != "" && s.Status != filter.Status
			}), err
		},
	}.Page(ctx)
}
