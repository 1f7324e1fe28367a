package store_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/store/storetest"
)

const insertCounter = `INSERT INTO counters (name, value) VALUES ($1, $2)`

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestOneBadWriteFailsOnlyItsCaller(t *testing.T) {
	db := storetest.Open(t)
	errStale := errors.New("stale")
	results := make([]error, 90)
	var callers sync.WaitGroup
	for i := range results {
		callers.Go(func() {
			var w store.Write
			w.Exec(insertCounter, "caller"+strconv.Itoa(i), 1000+i)
			switch i % 3 {
			case 1:
				w.MustChange(errStale, `UPDATE counters SET value = 0 WHERE name = 'absent'`)
			case 2:
				w.Exec(insertCounter, "revision", 0)
			}
			results[i] = db.Commit(t.Context(), &w)
		})
	}
	callers.Wait()

	kept, err := store.Collect(t.Context(), db, store.Column[int], `SELECT value - 1000 FROM counters WHERE value >= 1000`)
	check(t, err)
	for i, err := range results {
		good := i%3 == 0
		if (err == nil) != good || slices.Contains(kept, i) != good || errors.Is(err, errStale) != (i%3 == 1) {
			t.Errorf("caller %d: error %v, kept %v", i, err, slices.Contains(kept, i))
		}
	}
}

func TestFailedTransactionKeepsNothing(t *testing.T) {
	db, ctx := storetest.Open(t), t.Context()
	errGaveUp := errors.New("gave up")
	err := db.Transact(ctx, func(tx store.Tx) error {
		if _, err := tx.Exec(ctx, insertCounter, "draft", 7); err != nil {
			return err
		}
		var name string
		if err := tx.QueryRow(ctx, `SELECT name FROM counters WHERE value IN {keys}($1){/keys}
			AND value NOT IN {keys}($2){/keys} {skip locked}`, store.KeyList([]int64{7, 1 << 62}), store.KeyList([]int64{1, 2})).Scan(&name); err != nil {
			return err
		}
		return errGaveUp
	})
	if !errors.Is(err, errGaveUp) {
		t.Fatal(err)
	}
	if err := db.QueryRow(ctx, `SELECT value FROM counters WHERE name = 'draft'`).Scan(new(int)); !errors.Is(err, store.ErrNoRows) {
		t.Fatalf("the draft was kept: %v", err)
	}
}

func TestNoRefreshMissesAChangeAmongOtherCommits(t *testing.T) {
	options, ctx := storetest.Options(t), t.Context()
	server := storetest.OpenWith(t, options)
	options.Serve = false
	tool := storetest.OpenWith(t, options)
	check(t, tool.Exec(ctx, insertCounter, "shared", 0))
	check(t, tool.Exec(ctx, insertCounter, "noise", 0))
	cache := store.NewCache(server, 8, store.KeyIsTenant, func(ctx context.Context, name string) (int, error) {
		return store.Column[int](server.QueryRow(ctx, `SELECT value FROM counters WHERE name = $1`, name))
	})
	busy, stop := context.WithCancel(ctx)
	var others sync.WaitGroup
	defer others.Wait()
	defer stop()
	others.Go(func() {
		for busy.Err() == nil {
			_ = server.Refresh(busy)
		}
	})
	for want := 1; want <= 40; want++ {
		if want%2 == 0 {
			others.Go(func() { _ = server.Exec(busy, `UPDATE counters SET value = value + 1 WHERE name = 'noise'`) })
		}
		var w store.Write
		w.Exec(`UPDATE counters SET value = $1 WHERE name = 'shared'`, want)
		w.Invalidate("shared")
		check(t, tool.Commit(ctx, &w))
		check(t, server.Refresh(ctx))
		if got, err := cache.Get(ctx, "shared"); err != nil || got != want {
			t.Fatalf("got %d, want %d: %v", got, want, err)
		}
	}
}

func TestCacheSeesAnotherProcessOnItsNextRefresh(t *testing.T) {
	options, ctx := storetest.Options(t), t.Context()
	server := storetest.OpenWith(t, options)
	options.Serve = false
	tool := storetest.OpenWith(t, options)
	check(t, tool.Exec(ctx, insertCounter, "shared", 1))
	loads := 0
	cache := store.NewCache(server, 8, store.KeyIsTenant, func(ctx context.Context, name string) (int, error) {
		loads++
		return store.Column[int](server.QueryRow(ctx, `SELECT value FROM counters WHERE name = $1`, name))
	})
	expect := func(want, wantLoads int) {
		t.Helper()
		check(t, server.Refresh(ctx))
		if got, err := cache.Get(ctx, "shared"); err != nil || got != want || loads != wantLoads {
			t.Fatalf("got %d after %d loads, %v", got, loads, err)
		}
	}
	expect(1, 1)
	expect(1, 1)
	var w store.Write
	w.Exec(`UPDATE counters SET value = 2 WHERE name = 'shared'`)
	w.Invalidate("shared")
	check(t, tool.Commit(ctx, &w))
	expect(2, 2)
}

func TestHostsThatStartTogetherMigrateOnceAndMintDistinctKeys(t *testing.T) {
	options := storetest.Options(t)
	frozen := time.Now()
	options.Serve, options.Clock = false, func() time.Time { return frozen }
	keys := make([]int64, 3)
	var hosts sync.WaitGroup
	for i := range keys {
		hosts.Go(func() {
			db, err := store.Open(t.Context(), options)
			if err != nil {
				t.Error(err)
				return
			}
			keys[i] = db.NewKey()
			if next := db.NewKey(); next <= keys[i] || keys[i] < store.KeyAt(frozen) {
				t.Errorf("keys %d then %d", keys[i], next)
			}
			if err := db.Close(); err != nil {
				t.Error(err)
			}
		})
	}
	hosts.Wait()
	if slices.Sort(keys); len(slices.Compact(keys)) != 3 {
		t.Errorf("keys collide: %v", keys)
	}
}

func TestNewerSchemaIsRefused(t *testing.T) {
	options := storetest.Options(t)
	db := storetest.OpenWith(t, options)
	check(t, db.Exec(t.Context(), `INSERT INTO schema_versions (version_id, is_applied) VALUES (9999, TRUE)`))
	check(t, db.Close())
	if _, err := store.Open(t.Context(), options); err == nil || !strings.Contains(err.Error(), "newer wophost") {
		t.Fatal(err)
	}
}

func TestSQLiteFolderIsPrivateAndServedOnce(t *testing.T) {
	options := store.Options{DataDir: filepath.Join(t.TempDir(), "odd name?#%"), Serve: true}
	storetest.OpenWith(t, options)
	if _, err := store.Open(t.Context(), options); err == nil || !strings.Contains(err.Error(), "already serving") {
		t.Fatal(err)
	}
	for _, name := range []string{"", store.SQLiteFile, store.SQLiteFile + "-wal"} {
		info, err := os.Stat(filepath.Join(options.DataDir, name))
		check(t, err)
		if info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%q has mode %v", name, info.Mode())
		}
	}
}

func TestSignalReachesEveryHost(t *testing.T) {
	options := storetest.Options(t)
	sender := storetest.OpenWith(t, options)
	receiver := sender
	if sender.Shared() {
		receiver = storetest.OpenWith(t, options)
	}
	watch := receiver.Watch("news")
	defer watch.Close()
	// The first wake-up may be the one that a host gives itself when it starts listening.
	for range 3 {
		var w store.Write
		w.Signal("news")
		check(t, sender.Commit(t.Context(), &w))
		select {
		case <-watch.C:
		case <-time.After(30 * time.Second):
			t.Fatal("no wake-up")
		}
	}
}

func TestAHostThatWasAloneSignalsOneThatJoins(t *testing.T) {
	if !storetest.OnPostgres() {
		t.Skip("only PostgreSQL can be shared")
	}
	options := storetest.Options(t)
	first := storetest.OpenWith(t, options)
	for !first.SeemsAlone() {
		time.Sleep(10 * time.Millisecond)
	}
	watch := storetest.OpenWith(t, options).Watch("news")
	defer watch.Close()
	// Two wake-ups may come from the joining itself.
	for range 4 {
		first.Signal("news")
		select {
		case <-watch.C:
		case <-time.After(30 * time.Second):
			t.Fatal("no wake-up")
		}
	}
	if first.SeemsAlone() {
		t.Error("the first host still seems alone")
	}
}

func TestAServersOwnCommitHidesNoChangeFromOutside(t *testing.T) {
	options, ctx := storetest.Options(t), t.Context()
	server := storetest.OpenWith(t, options)
	options.Serve = false
	tool := storetest.OpenWith(t, options)
	check(t, server.Exec(ctx, insertCounter, "noise", 0))
	loads := 0
	cache := store.NewCache(server, 8, store.KeyIsTenant, func(context.Context, string) (int, error) {
		loads++
		return loads, nil
	})
	for i, own := range []string{
		`UPDATE counters SET value = value + 1 WHERE name = 'noise'`,
		`UPDATE counters SET value = value WHERE name = 'noise'`,
		`DELETE FROM counters WHERE name = 'absent'`,
	} {
		var w store.Write
		w.Invalidate("acme")
		check(t, tool.Commit(ctx, &w))
		check(t, server.Exec(ctx, own))
		check(t, server.Refresh(ctx))
		if got, err := cache.Get(ctx, "acme"); err != nil || got != i+1 {
			t.Errorf("after %s, the value is from load %d: %v", own, got, err)
		}
	}
}
