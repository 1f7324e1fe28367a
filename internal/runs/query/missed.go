package query

import (
	"context"
	"slices"
	"time"

	"github.com/wophost/wophost/internal/store"
)

// lookEvery is how often WakeMissed looks.
const lookEvery = 5 * time.Second

// WakeMissed wakes the followers whose runs have changed with no signal, as when a host
// died between its commit and that. It is a pass for loop.Run, and reads many runs at once.
func (q *Reader) WakeMissed(ctx context.Context) (time.Duration, error) {
	const batch = 1000
	type waiter struct {
		*Follower
		seen int64
	}
	var waiters []waiter
	for f, seen := range q.waiting.Range {
		waiters = append(waiters, waiter{f.(*Follower), seen.(int64)})
	}
	for some := range slices.Chunk(waiters, batch) {
		keys, stored := make([]int64, len(some)), make(map[int64]int64, len(some))
		for i, w := range some {
			keys[i] = w.id.Key()
		}
		if err := q.db.Query(ctx, func(row store.Row) error {
			var key, sequence int64
			err := row.Scan(&key, &sequence)
			stored[key] = sequence
			return err
		}, `SELECT id, last_sequence FROM runs WHERE id IN {keys}($1){/keys}`, store.KeyList(keys)); err != nil {
			return 0, err
		}
		for _, w := range some {
			if sequence, exists := stored[w.id.Key()]; !exists || sequence != w.seen {
				w.missed.Store(true)
				w.watch.Wake()
			}
		}
	}
	return lookEvery, nil
}
