package store_test

import (
	"testing"
	"time"

	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/store/storetest"
)

func TestAWriteThatLosesADeadlockIsSentAgain(t *testing.T) {
	if !storetest.OnPostgres() {
		t.Skip("SQLite has one writer")
	}
	t.Parallel()
	db, ctx := storetest.Open(t), t.Context()
	const raise = `UPDATE counters SET value = value + 1 WHERE name = $1`
	check(t, db.Exec(ctx, `INSERT INTO counters (name, value) VALUES ('a', 0), ('b', 0)`))

	committed := make(chan error, 1)
	check(t, db.Transact(ctx, func(rival store.Tx) error {
		// Whoever looks for the deadlock first is the one to lose it.
		if _, err := rival.Exec(ctx, `SET LOCAL deadlock_timeout = '1min'`); err != nil {
			return err
		}
		if _, err := rival.Exec(ctx, raise, "b"); err != nil {
			return err
		}
		var w store.Write
		w.Exec(raise, "a")
		w.Exec(raise, "b")
		go func() { committed <- db.Commit(ctx, &w) }()
		for waiting := 0; waiting == 0; time.Sleep(time.Millisecond) {
			if err := rival.QueryRow(ctx, `SELECT count(*) FROM pg_locks
				WHERE NOT granted AND pg_backend_pid() = ANY (pg_blocking_pids(pid))`).Scan(&waiting); err != nil {
				return err
			}
		}
		_, err := rival.Exec(ctx, raise, "a")
		return err
	}))
	check(t, <-committed)
	total, err := store.Column[int](db.QueryRow(ctx, `SELECT count(*) FROM counters WHERE name IN ('a', 'b') AND value = 2`))
	if check(t, err); total != 2 {
		t.Errorf("%d of the two rows were raised by both", total)
	}
}
