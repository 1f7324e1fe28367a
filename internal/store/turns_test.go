package store_test

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/store/storetest"
)

const raiseCounter = `UPDATE counters SET value = value + 1 WHERE name = $1`

func raises(name string, times int) *store.Write {
	var w store.Write
	for range times {
		w.Exec(raiseCounter, name)
	}
	return &w
}

func TestANeighboursWriteGoesAheadOfABusyTenantsBacklog(t *testing.T) {
	const backlog, statements = 40, 200
	options := storetest.Options(t)
	var hold atomic.Bool
	held, release := make(chan struct{}), make(chan struct{})
	options.OnCommit = func(int, time.Duration) {
		if hold.CompareAndSwap(true, false) {
			close(held)
			<-release
		}
	}
	db := storetest.OpenWith(t, options)
	check(t, db.Exec(t.Context(), insertCounter, "busy", 0))

	hold.Store(true)
	var writers sync.WaitGroup
	commit := func(tenant string, w *store.Write) {
		writers.Go(func() {
			if err := db.Commit(store.ForTenant(t.Context(), tenant), w); err != nil {
				t.Error(err)
			}
		})
	}
	for range backlog {
		w := raises("busy", 1)
		w.AddRows(statements - 1)
		commit("busy", w)
	}
	<-held
	db.AwaitWriteCost(t, backlog*statements, statements)
	var w store.Write
	w.Exec(`INSERT INTO counters (name, value) SELECT 'ahead', value FROM counters WHERE name = 'busy'`)
	commit("neighbour", &w)
	db.AwaitWriteCost(t, backlog*statements+1, statements)
	close(release)
	writers.Wait()

	ahead, err := store.Column[int](db.QueryRow(t.Context(), `SELECT value FROM counters WHERE name = 'ahead'`))
	if check(t, err); ahead*statements > 1024 {
		t.Errorf("%d of the backlog's %d writes went first", ahead, backlog)
	}
}

func TestANeighbourReadsWhileATenantHoldsEveryReaderItMay(t *testing.T) {
	db := storetest.Open(t)
	const slowReads = 300
	release := make(chan struct{})
	var readers sync.WaitGroup
	for range slowReads {
		readers.Go(func() {
			_ = db.Query(store.ForTenant(t.Context(), "busy"), func(store.Row) error {
				<-release
				return nil
			}, `SELECT 1`)
		})
	}
	defer readers.Wait()
	defer close(release)
	db.AwaitReads(t, slowReads)
	neighbour := store.ForTenant(t.Context(), "neighbour")
	check(t, db.Refresh(neighbour))
	check(t, db.QueryRow(neighbour, `SELECT 1`).Scan(new(int)))
}

func TestAWriteIsWeighedByItsBytesAndRows(t *testing.T) {
	var small, large store.Write
	small.Exec(insertCounter, "name", 1)
	large.Exec(`INSERT INTO settings (name, value) VALUES ('large', $1)`, make([]byte, 1<<20))
	if small.Full() || !large.Full() {
		t.Errorf("full: small %v, large %v", small.Full(), large.Full())
	}
	db := storetest.Open(t)
	small.AddRows(768_000)
	if err := db.Commit(t.Context(), &small); !errors.Is(err, store.ErrTooLarge) {
		t.Errorf("got %v", err)
	}
	check(t, db.Check(t.Context()))
	large.AddRows(5000)
	check(t, db.Commit(t.Context(), &large))
}

func TestAWriteThatCannotGoOnHoldsUpNobodyElse(t *testing.T) {
	if !storetest.OnPostgres() {
		t.Skip("SQLite has one writer")
	}
	db, ctx := storetest.Open(t), t.Context()
	check(t, db.Exec(ctx, `INSERT INTO counters (name, value) VALUES ('stuck', 0), ('free', 0)`))
	stuck := make(chan error, 3)
	check(t, db.Transact(ctx, func(rival store.Tx) error {
		if _, err := rival.Exec(ctx, raiseCounter, "stuck"); err != nil {
			return err
		}
		for _, statements := range []int{1, 1, 2000} {
			go func() { stuck <- db.Commit(store.ForTenant(ctx, "unlucky"), raises("stuck", statements)) }()
		}
		db.AwaitSetAside(t, 3)
		neighbour := store.ForTenant(ctx, "neighbour")
		return errors.Join(db.Commit(neighbour, raises("free", 1)), db.Commit(neighbour, raises("free", 2000)), db.Check(ctx))
	}))
	check(t, errors.Join(<-stuck, <-stuck, <-stuck))
	total, err := store.Column[int](db.QueryRow(ctx, `SELECT value FROM counters WHERE name = 'stuck'`))
	if check(t, err); total != 2003 {
		t.Errorf("the row was raised %d times", total)
	}
}

func TestHostsThatChangeRowsInOppositeOrdersNeverDeadlock(t *testing.T) {
	if !storetest.OnPostgres() {
		t.Skip("SQLite has one host")
	}
	const rows, rounds = 8, 20
	options, ctx := storetest.Options(t), t.Context()
	hosts := []*store.DB{storetest.OpenWith(t, options), storetest.OpenWith(t, options)}
	for row := range rows {
		check(t, hosts[0].Exec(ctx, insertCounter, strconv.Itoa(row), 0))
	}
	// With no time-out to end it, a deadlock would fail the writes that are in it.
	for _, db := range hosts {
		check(t, db.Exec(ctx, `SELECT set_config('lock_timeout', '0', false), set_config('statement_timeout', '0', false), set_config('deadlock_timeout', '1h', false)`))
	}
	var writers sync.WaitGroup
	for host, db := range hosts {
		for first := range rows {
			writers.Go(func() {
				for range rounds {
					var w store.Write
					for i := range 2 {
						row := (first + (i ^ host)) % rows
						w.Lock(int64(1 + row))
						w.Exec(raiseCounter, strconv.Itoa(row))
					}
					if err := db.Commit(ctx, &w); err != nil {
						t.Error(err)
						return
					}
				}
			})
		}
	}
	writers.Wait()
}

func TestATenantsChangeEmptiesOnlyItsOwnCaches(t *testing.T) {
	options, ctx := storetest.Options(t), t.Context()
	server := storetest.OpenWith(t, options)
	options.Serve = false
	tool := storetest.OpenWith(t, options)
	var loaded string
	cache := store.NewCache(server, 8, store.KeyIsTenant, func(_ context.Context, tenant string) (struct{}, error) {
		loaded += tenant
		return struct{}{}, nil
	})
	invalidation := func(tenant string) *store.Write {
		var w store.Write
		w.Invalidate(tenant)
		return &w
	}
	for _, step := range []struct {
		what   string
		by     *store.DB
		write  *store.Write
		loaded string
	}{
		{"nothing", server, &store.Write{}, "ab"},
		{"the server's own change", server, invalidation("a"), "a"},
		{"another process's", tool, invalidation("b"), "b"},
		{"a third tenant's", tool, invalidation("c"), ""},
		{"the host's", tool, invalidation(store.EveryTenant), "ab"},
		{"an old host's, which names no tenant", tool, raises("revision", 1), "ab"},
	} {
		loaded = ""
		check(t, step.by.Commit(ctx, step.write))
		check(t, server.Refresh(ctx))
		for _, tenant := range []string{"a", "b"} {
			_, err := cache.Get(ctx, tenant)
			check(t, err)
		}
		if loaded != step.loaded {
			t.Errorf("after %s, %q were loaded, want %q", step.what, loaded, step.loaded)
		}
	}
}

func TestALiveHostsNumberIsNotGivenOutAgain(t *testing.T) {
	options, ctx := storetest.Options(t), t.Context()
	var clock storetest.Clock
	options.Clock = clock.Now
	server := storetest.OpenWith(t, options)
	options.Serve = false
	number := func(db *store.DB) int64 { return db.NewKey() % 4096 }
	comeFullCircle := func() *store.DB {
		check(t, server.Exec(ctx, `UPDATE counters SET value = $1 WHERE name = 'host'`, number(server)-1))
		return storetest.OpenWith(t, options)
	}
	for range 2 {
		clock.Advance(6 * time.Minute)
		check(t, server.RenewHostNumber(ctx))
	}
	if number(comeFullCircle()) == number(server) {
		t.Error("a command got the server's number")
	}

	// A server that was frozen for an hour has lost its number, and takes another.
	clock.Advance(time.Hour)
	successor := comeFullCircle()
	if check(t, server.RenewHostNumber(ctx)); number(successor) == number(server) {
		t.Error("two live processes have one number")
	}
}
