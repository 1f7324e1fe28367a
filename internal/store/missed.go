package store

import (
	"context"
	"maps"
	"slices"
	"time"
)

// Versions is a query that takes a KeyList, and gives the key of each row and a number
// that changes with the row. A row that it leaves out counts as changed.
type Versions string

type expectation struct {
	versions     Versions
	key, version int64
}

// Expect says what the watcher last saw of a row, so that WakeMissed can tell if it has missed a change.
func (w *Watch) Expect(versions Versions, key, version int64) {
	if w.db.Shared() {
		w.expected.Store(&expectation{versions, key, version})
	}
}

// Missed reports whether WakeMissed has woken the watch since it was last asked.
func (w *Watch) Missed() bool { return w.missed.Swap(false) }

// WakeMissed wakes the watchers whose rows have changed with no signal, as when a host
// died between its commit and that. It is a pass for loop.Run, and reads many rows at once.
func (db *DB) WakeMissed(ctx context.Context) (time.Duration, error) {
	const batch, lookEvery = 1000, 5 * time.Second
	for versions, byKey := range db.signals.expectations() {
		for keys := range slices.Chunk(slices.Collect(maps.Keys(byKey)), batch) {
			stored := make(map[int64]int64, len(keys))
			if err := db.Query(ctx, func(row Row) error {
				var key, version int64
				err := row.Scan(&key, &version)
				stored[key] = version
				return err
			}, string(versions), KeyList(keys)); err != nil {
				return 0, err
			}
			for _, key := range keys {
				version, exists := stored[key]
				db.wakeIfBehind(byKey[key], version, exists)
			}
		}
	}
	return lookEvery, nil
}

// wakeIfBehind takes the watchers of one row, who have one topic.
func (db *DB) wakeIfBehind(watches []*Watch, version int64, exists bool) {
	anyBehind := false
	for _, watch := range watches {
		// The expectation is spent, so that a watcher who is busy elsewhere does not wake the rest at every pass.
		if e := watch.expected.Load(); e != nil && (!exists || e.version != version) && watch.expected.CompareAndSwap(e, nil) {
			watch.missed.Store(true)
			anyBehind = true
		}
	}
	if anyBehind {
		db.signals.wake(watches[0].topic)
	}
}

// expectations lists the watchers of each row.
func (s *signals) expectations() map[Versions]map[int64][]*Watch {
	var all []*Watch
	s.mu.Lock()
	for _, watches := range s.watches {
		all = slices.AppendSeq(all, maps.Keys(watches))
	}
	s.mu.Unlock()
	rows := map[Versions]map[int64][]*Watch{}
	for _, watch := range all {
		if e := watch.expected.Load(); e != nil {
			if rows[e.versions] == nil {
				rows[e.versions] = map[int64][]*Watch{}
			}
			rows[e.versions][e.key] = append(rows[e.versions][e.key], watch)
		}
	}
	return rows
}
