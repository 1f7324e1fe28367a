package query

import (
	"context"
	"fmt"

	"github.com/wophost/wophost/internal/store"
)

// widestWindow is the most index entries that one query of an intersection reads on each side.
const widestWindow = 2048

// intersect lists the runs that have a tag and match the rest of a filter.
//
// No index has both, and either may match nearly every run. So it goes back in
// windows: it sees how far the next few keys of each side reach, and tests the
// sparser side's against the other. The work is then in proportion to the rarer
// of the two, and no query holds a reader for long.
func (q *Reader) intersect(ctx context.Context, tenant string, filter Filter, below int64, limit int) (found []Summary, err error) {
	tag, rest := Filter{Tag: filter.Tag}, filter
	rest.Tag = ""
	for window := 2 * limit; below > 0 && len(found) < limit; window = min(4*window, widestWindow) {
		byTag, err := q.reach(ctx, tenant, tag, below, window)
		if err != nil {
			return nil, err
		}
		byRest, err := q.reach(ctx, tenant, rest, below, window)
		if err != nil {
			return nil, err
		}
		query, args := windowOfTag(tenant, tag, rest, below, window)
		if byRest < byTag {
			query, args = windowOfRest(tenant, tag, rest, below, window)
		}
		// Runs may have changed since the reach was measured, so the window is closed by key.
		below = min(byTag, byRest)
		query += fmt.Sprintf(` AND r.id >= $%d ORDER BY r.id DESC LIMIT $%d + 0`, len(args)+1, len(args)+2)
		more, err := q.summaries(ctx, tenant, query, append(args, below, limit-len(found)))
		if err != nil {
			return nil, err
		}
		found = append(found, more...)
	}
	return found, nil
}

// reach returns the lowest of a side's next keys, or 0 if it has fewer than a window.
func (q *Reader) reach(ctx context.Context, tenant string, side Filter, below int64, window int) (int64, error) {
	keys, args := side.newest(tenant, below, window)
	return store.Column[int64](q.db.QueryRow(ctx, `SELECT CASE WHEN count(*) < $3 THEN 0 ELSE min(id) END FROM (`+keys+`) AS side`, args...))
}

// Both tests are written so that no planner can use an index for them, and start from the other side.

func windowOfTag(tenant string, tag, rest Filter, below int64, window int) (string, []any) {
	keys, args := tag.newest(tenant, below, 2*window)
	return summaryColumns + ` FROM runs r WHERE r.id IN (` + keys + `) AND $5 IN ('', r.workflow_id) AND $6 IN ('', r.status)`,
		append(args, rest.WorkflowID, string(rest.Status))
}

func windowOfRest(tenant string, tag, rest Filter, below int64, window int) (string, []any) {
	keys, args := rest.newest(tenant, below, 2*window)
	return summaryColumns + ` FROM runs r WHERE r.id IN (` + keys + `)` +
			fmt.Sprintf(` AND (SELECT count(*) FROM run_tags t WHERE t.tenant = $1 AND t.tag = $%d AND t.run_id = r.id) > 0`, len(args)+1),
		append(args, []byte(tag.Tag))
}
