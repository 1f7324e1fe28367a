package lease_test

import (
	"slices"
	"testing"
	"time"

	"github.com/wophost/wophost/internal/lease"
	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/store/storetest"
)

func TestLeases(t *testing.T) {
	ctx := t.Context()
	var clock storetest.Clock
	options := storetest.Migrated(t)
	options.Clock = clock.Now
	db := storetest.OpenWith(t, options)
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	must(db.Exec(ctx, `CREATE TABLE jobs (id BIGINT PRIMARY KEY, due BIGINT, holder BIGINT NOT NULL DEFAULT 0)`))
	must(db.Exec(ctx, `INSERT INTO jobs (id, due) VALUES (1, 30), (2, 20), (3, 10), (4, NULL), (5, 1)`))
	var lost []int64
	table := lease.Table{Name: "jobs", Due: "due", Holder: "holder", Where: "id <> 5", NoSync: true,
		OnLost: func(key int64) { lost = append(lost, key) }}
	first, second := lease.New(db, table), lease.New(db, table)

	var claimed []int64
	scan := func(row store.Row) error {
		key, err := store.Column[int64](row)
		claimed = append(claimed, key)
		return err
	}
	expect := func(what string, err error, want ...int64) {
		t.Helper()
		must(err)
		if slices.Sort(claimed); !slices.Equal(claimed, want) {
			t.Fatalf("%s: claimed %v, want %v", what, claimed, want)
		}
		claimed = nil
	}
	renew := func() {
		_, err := first.Renew(ctx)
		must(err)
	}

	all := []int64{1, 2, 3, 4, 5}
	expect("only what was asked for", first.Claim(ctx, []int64{2, 3}, scan), 2, 3)
	expect("only what is free", second.Claim(ctx, []int64{1, 2, 4, 5}, scan), 1)
	first.Keep(2, 3)
	clock.Advance(lease.Duration / 2)
	renew()
	clock.Advance(lease.Duration/2 + time.Millisecond)
	expect("only what was not renewed", second.Claim(ctx, all, scan), 1)

	var w store.Write
	first.Release(&w, 2, db.Now())
	first.Release(&w, 1, db.Now())
	must(db.Commit(ctx, &w))
	expect("only what its holder released", second.Claim(ctx, all, scan), 2)

	clock.Advance(lease.Duration + time.Millisecond)
	expect("a lapsed lease", second.Claim(ctx, []int64{3}, scan), 3)
	if renew(); !slices.Equal(lost, []int64{3}) {
		t.Errorf("lost %v", lost)
	}

	must(first.Recover(ctx))
	if db.Shared() {
		expect("a live host's lease", first.Claim(ctx, []int64{3}, scan))
	} else {
		expect("a dead process's lease", first.Claim(ctx, []int64{3}, scan), 3)
	}
}
