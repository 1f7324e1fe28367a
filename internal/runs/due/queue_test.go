package due_test

import (
	"context"
	"testing"
	"time"

	"github.com/wophost/wophost/internal/fair"
	"github.com/wophost/wophost/internal/lease"
	"github.com/wophost/wophost/internal/must"
	"github.com/wophost/wophost/internal/runs/due"
	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/store/storetest"
)

// backlog returns a queue of one tenant's due rows, whose work ends only when finish is called.
func backlog(t *testing.T, db *store.DB, rows int, workers int64) (queue *due.Queue, finish func(count int)) {
	for _, statement := range []string{
		`CREATE TABLE jobs (id BIGINT PRIMARY KEY, tenant TEXT NOT NULL, due BIGINT)`,
		`WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1000) INSERT INTO jobs SELECT i, 'acme', i FROM n`,
	} {
		if err := db.Exec(t.Context(), statement); err != nil {
			t.Fatal(err)
		}
	}
	if err := db.Exec(t.Context(), `DELETE FROM jobs WHERE id > $1`, rows); err != nil {
		t.Fatal(err)
	}
	end := make(chan struct{})
	queue = due.New(due.Options{
		DB:      db,
		Table:   lease.Table{Name: "jobs", Due: "due", Where: "id > 0", Returning: "tenant"},
		Workers: fair.Limits{Size: 2 * workers, PerTenant: workers},
		Claimed: func(row store.Row) (string, func(context.Context), error) {
			tenant, err := store.Column[string](row)
			return tenant, func(context.Context) { <-end }, err
		},
	})
	t.Cleanup(func() {
		close(end)
		queue.Wait()
	})
	return queue, func(count int) {
		for range count {
			end <- struct{}{}
		}
	}
}

func TestABacklogIsClaimedOnceHalfOfItsWorkersAreFree(t *testing.T) {
	queue, finish := backlog(t, storetest.Open(t), 1000, 32)
	rest := must.Get(queue.Pass(t.Context()))
	if queue.Busy() != 32 || rest == 0 || rest > 50*time.Millisecond {
		t.Fatalf("%d workers are busy, and the queue rests %s", queue.Busy(), rest)
	}
	finish(16)
	<-queue.Wake
	if queue.Busy() != 16 {
		t.Errorf("the queue woke with %d workers busy", queue.Busy())
	}
	if must.Get(queue.Pass(t.Context())); queue.Busy() != 32 {
		t.Errorf("%d workers are busy after the next pass", queue.Busy())
	}
}

func TestAFullBatchIsFollowedAtOnceWhileWorkersAreFree(t *testing.T) {
	queue, _ := backlog(t, storetest.Open(t), 300, 512)
	for must.Get(queue.Pass(t.Context())) == 0 {
		if queue.Busy() > 300 {
			t.Fatalf("%d workers for 300 rows", queue.Busy())
		}
	}
	if queue.Busy() != 300 {
		t.Errorf("the queue rested with %d of 300 rows started", queue.Busy())
	}
}

func TestAPassDoesNotWaitBehindATenantsOwnReads(t *testing.T) {
	db := storetest.Open(t)
	queue, _ := backlog(t, db, 1000, 32)
	must.Do(db.Exec(t.Context(), `INSERT INTO jobs VALUES (2000, 'neighbour', 2000)`))
	storetest.OccupyReads(t, db, "acme")
	if _, err := queue.Pass(t.Context()); err != nil || queue.Busy() != 32+1 {
		t.Errorf("%d rows were started, want 32 and the neighbour's: %v", queue.Busy(), err)
	}
}
