package runs

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/store"
)

// One write deletes at most this many runs, and stops at the one whose log passes this size.
const (
	pruneBatch = 200
	pruneBytes = 4 << 20
)

// Prune deletes the runs that ended before a time, a few at a time so that
// other writes go on. A child stays as long as its parent is running, and a
// failed run as long as its retry, whose resume URLs name it.
func (e *Engine) Prune(ctx context.Context, before time.Time) error {
	for after := int64(0); ; {
		var old, retried []ids.Bound
		var total int64
		// A run ends after it starts, so only keys from before that time can qualify.
		err := e.db.Query(ctx, func(row store.Row) error {
			var id ids.Bound
			var bytes int64
			var retry *string
			err := row.Scan(&id.Tenant, &id.Opaque, &retry, &bytes)
			if total < pruneBytes {
				if old, total = append(old, id), total+bytes; retry != nil {
					retried = append(retried, id)
				}
			}
			return err
		}, `SELECT tenant, opaque, retried_as, (SELECT coalesce(sum(length(records)), 0) FROM run_log WHERE run_id = r.id) FROM runs r
			WHERE id > $1 AND id < $2 AND ended_at < $3
			AND NOT EXISTS (SELECT 1 FROM runs parent WHERE parent.id = r.parent_id AND parent.ended_at IS NULL)
			ORDER BY id LIMIT $4`, after, store.KeyAt(before), before.UnixMilli(), pruneBatch)
		if err != nil {
			return err
		} else if len(old) == 0 {
			return e.pruneSearch(ctx, before)
		}
		after = old[len(old)-1].Key()
		for _, id := range retried {
			if open, err := e.StillOpen(ctx, id); err != nil {
				return err
			} else if !open.IsZero() {
				old = slices.DeleteFunc(old, func(other ids.Bound) bool { return other == id })
			}
		}
		if err := e.remove(ctx, old); err != nil {
			return err
		}
	}
}

func (e *Engine) remove(ctx context.Context, old []ids.Bound) error {
	var w store.Write
	keys := make([]int64, len(old))
	for i, id := range old {
		keys[i] = id.Key()
		e.interrupts.Forget(&w, id)
	}
	w.AfterCommit(func() { e.loader.Pruned(old) })
	list := store.KeyList(keys)
	w.Exec(`DELETE FROM runs WHERE id IN {keys}($1){/keys}`, list)
	w.Exec(`DELETE FROM run_log WHERE run_id IN {keys}($1){/keys}`, list)
	w.Exec(`DELETE FROM run_tags WHERE run_id IN {keys}($1){/keys}`, list)
	w.Exec(`DELETE FROM run_annotations WHERE run_id IN {keys}($1){/keys}`, list)
	w.Exec(`DELETE FROM run_families WHERE root IN {keys}($1){/keys}`, list)
	w.AddRows(3 * len(old))
	return e.db.Commit(ctx, &w)
}

// PruneEffects forgets business keys whose time is up, and the copies of forks that
// a crash cut short. It is due with or without a retention for runs.
func (e *Engine) PruneEffects(ctx context.Context) error {
	return errors.Join(e.effects.Prune(ctx), e.pruneDrafts(ctx))
}
