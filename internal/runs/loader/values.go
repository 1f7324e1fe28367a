package loader

import (
	"context"
	"errors"

	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/runs/journal"
	"github.com/wophost/wophost/internal/store"
)

// Reader returns a reader for any part of a run's log. It may query the store, so it is not for use inside a query.
func (l *Loader) Reader(id ids.Bound) journal.Reader {
	return journal.Reader{Run: id, Sealer: l.sealer, Store: l}
}

// RowsAt implements journal.Store. It asks for a row at a time, since the first is nearly always the one.
func (l *Loader) RowsAt(ctx context.Context, run ids.Bound, sequence int64, take func(lines []byte) bool) error {
	for last, version := sequence, int64(0); last == sequence; {
		var lines []byte
		err := l.db.QueryRow(ctx, `SELECT l.version, l.last_sequence, l.records`+rowsAfter+` LIMIT 1`,
			run.Key(), run.Tenant, run.Opaque, sequence, version).Scan(&version, &last, &lines)
		if errors.Is(err, store.ErrNoRows) {
			// That is damage, unless the run has just been pruned.
			_, err = l.Row(ctx, run)
			return err
		}
		if err != nil || take(lines) {
			return err
		}
	}
	return nil
}
