package interrupt

import (
	"cmp"
	"context"
	"errors"
	"iter"

	"github.com/wophost/wophost/internal/fair"
	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/store"
)

// A row that lists hundreds of names or votes is larger than this, and takes a millisecond or so to read and judge.
const smallRowBytes = 8 << 10

const isSmallRow = `length(summary) + coalesce(length(ballot), 0) <= $2`

// listed yields the brief rows with the keys, newest first. Large ones are read one at a time, and
// the caller's work on each takes the tenant's turn. A row that cannot be read is left out, so that it spoils no list.
func (s *Service) listed(ctx context.Context, tenant string, keys []int64) iter.Seq2[*row, error] {
	type encoded struct {
		key, closedAt   int64
		outcome         string
		summary, ballot []byte
	}
	return func(yield func(*row, error) bool) {
		all, err := store.Collect(ctx, s.db, func(from store.Row) (e encoded, err error) {
			err = from.Scan(&e.key, &e.closedAt, &e.outcome, &e.summary, &e.ballot)
			return e, err
		}, `SELECT id, closed, outcome, CASE WHEN `+isSmallRow+` THEN summary END, CASE WHEN `+isSmallRow+` THEN ballot END
			FROM interrupts WHERE id IN {keys}($1){/keys} ORDER BY id DESC`, store.KeyList(keys), smallRowBytes)
		if err != nil {
			yield(nil, err)
			return
		}
		work := fair.Computation{Tenant: tenant}
		defer work.Rest()
		read := func(e encoded) (*row, error) {
			r := &row{closedAt: e.closedAt}
			if err := cmp.Or(ctx.Err(), work.Pace(ctx)); err != nil {
				return nil, err
			}
			if len(e.summary) > 0 {
				return r, r.decode(gate.Outcome(e.outcome), e.summary, e.ballot)
			}
			return r, r.scan(s.db.QueryRow(ctx, `SELECT `+briefColumns+`, closed FROM interrupts WHERE id = $1`, e.key), &r.closedAt)
		}
		for _, e := range all {
			r, err := read(e)
			if errors.Is(err, errUnreadable) || errors.Is(err, store.ErrNoRows) || err == nil && r.tenant() != tenant {
				continue
			}
			if !yield(r, err) || err != nil {
				return
			}
		}
	}
}
