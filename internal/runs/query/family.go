package query

import (
	"context"

	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/store"
)

// Family gives the keys of a run and of its descendants, the nearest first, up to limit.
func (q *Reader) Family(ctx context.Context, id ids.Bound, limit int) ([]int64, error) {
	family := []int64{id.Key()}
	for parents := family; len(parents) > 0 && len(family) < limit; family = append(family, parents...) {
		var err error
		if parents, err = store.Collect(ctx, q.db, store.Column[int64], `SELECT id FROM runs WHERE parent_id IN {keys}($1){/keys} LIMIT $2`,
			store.KeyList(parents), limit-len(family)); err != nil {
			return nil, err
		}
	}
	return family, nil
}
