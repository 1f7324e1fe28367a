package store_test

import (
	"strconv"
	"sync"
	"testing"

	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/store/storetest"
)

func TestInsertedRowsAreAllKeptAndSeenByTheirOwnWrite(t *testing.T) {
	db := storetest.Open(t)
	const writes, bad = 40, 7
	var callers sync.WaitGroup
	for rows := range writes {
		callers.Go(func() {
			var w store.Write
			prefix := strconv.Itoa(rows) + "/"
			for row := range rows {
				w.Insert(insertCounter, prefix+strconv.Itoa(row), row)
			}
			switch {
			case rows == bad:
				w.Insert(insertCounter, "revision", 0)
			case rows%2 == 0:
				w.Exec(`UPDATE counters SET value = value + 1 WHERE name LIKE $1`, prefix+"%")
			}
			if err := db.Commit(t.Context(), &w); (err != nil) != (rows == bad) {
				t.Errorf("the write of %d rows: %v", rows, err)
			}
		})
	}
	callers.Wait()

	for rows := range writes {
		want := rows * (rows - 1) / 2
		if rows == bad {
			want = 0
		} else if rows%2 == 0 {
			want += rows
		}
		sum, err := store.Column[int](db.QueryRow(t.Context(), `SELECT CAST(coalesce(sum(value), 0) AS BIGINT) FROM counters WHERE name LIKE $1`, strconv.Itoa(rows)+"/%"))
		if check(t, err); sum != want {
			t.Errorf("the write of %d rows left a sum of %d, want %d", rows, sum, want)
		}
	}
}
