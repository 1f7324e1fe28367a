package store_test

import (
	"testing"
	"time"

	"github.com/wophost/wophost/internal/must"
	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/store/storetest"
)

func TestTheWriterPlansAfreshAfterSlowCommits(t *testing.T) {
	if !storetest.OnPostgres() {
		t.Skip("SQLite keeps no plan that was made for a table's size")
	}
	db := storetest.Open(t)
	for _, statement := range []string{
		`CREATE SEQUENCE plans`,
		`CREATE TABLE writes (plan BIGINT)`,
		// The planner calls an immutable function once, as it makes the plan.
		`CREATE FUNCTION plan_number() RETURNS BIGINT IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN nextval(''plans''); END'`,
	} {
		must.Do(db.Exec(t.Context(), statement))
	}
	for began := time.Now(); must.Get(store.Column[int](db.QueryRow(t.Context(), `SELECT count(DISTINCT plan) FROM writes`))) < 3; {
		if time.Since(began) > 20*time.Second {
			t.Fatal("a slow statement has kept its plan")
		}
		must.Do(db.Exec(t.Context(), `INSERT INTO writes SELECT plan_number() FROM pg_sleep(0.03)`))
	}
}
