// Package lease lets hosts divide the rows of a table between them.
//
// A row has a due column that says when it may next be worked on. To claim a row
// is to push that time back by Duration. A host that dies stops renewing, so its
// rows fall due again by themselves. A lease only saves hosts from doing the same
// work: one that has lapsed may still be worked under, so the write that ends the
// work must check the holder column or a version.
//
//	timers := lease.New(db, lease.Table{Name: "runs", Due: "wake_at", Returning: "tenant, opaque"})
//	err := timers.Claim(ctx, dueKeys, func(row store.Row) error { return row.Scan(&tenant, &opaque) })
//
// Work that may outlast Duration needs a Holder column, and Renew run as a loop.
package lease

import (
	"cmp"
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/wophost/wophost/internal/store"
)

const (
	// Duration is how long a claim or a renewal lasts.
	Duration = 10 * time.Second
	// RenewEvery lets two renewals fail before a lease lapses.
	RenewEvery = 3 * time.Second
)

// Table describes rows that can be leased. Their key is the integer column id.
type Table struct {
	Name string
	// Due is the column, in Unix milliseconds, from which a row may be claimed. NULL is never.
	Due string
	// Holder is an integer column that names the process with the lease, and is 0
	// for none. Without one, leases are not renewed.
	Holder string
	// Where is a further condition on the rows that may be claimed, if any.
	Where string
	// Returning lists the columns that a claim reads. The default is id.
	Returning string
	// NoSync spares a claim the wait for PostgreSQL's disk. Set it if losing a
	// claim in a crash does no more harm than a lapsed lease.
	NoSync bool
	// OnLost, if set, hears from Renew of each held row that is gone or has another holder.
	OnLost func(key int64)
}

// Leases is one process's leases on one table. It is safe for concurrent use.
type Leases struct {
	db     *store.DB
	table  Table
	holder int64

	claim string

	mu   sync.Mutex
	held map[int64]struct{}
}

// New returns the leases of a holder that has none yet.
func New(db *store.DB, table Table) *Leases {
	l := &Leases{db: db, table: table, holder: 1 + rand.Int64N(1<<62), held: map[int64]struct{}{}}
	// $1 is the lease's end, $2 is now, $3 lists the keys, and $4 is the holder.
	set, due := table.Due+` = $1`, table.Due+` <= $2`
	if table.Holder != "" {
		set += `, ` + table.Holder + ` = $4`
	}
	if table.Where != "" {
		due += ` AND (` + table.Where + `)`
	}
	head := `UPDATE ` + table.Name + ` SET ` + set + ` WHERE id IN (SELECT id FROM ` + table.Name + ` WHERE ` + due
	tail := ` {skip locked})`
	if table.NoSync && db.Shared() {
		tail += ` AND (SELECT set_config('synchronous_commit', 'off', true)) IS NOT NULL`
	}
	tail += ` RETURNING ` + cmp.Or(table.Returning, "id")
	l.claim = head + ` AND id IN {keys}($3){/keys}` + tail
	return l
}

// Holder is what this process writes in the holder column. To insert a row that
// is already claimed, write Holder and Until into it.
func (l *Leases) Holder() int64 { return l.holder }

// Until is when a lease taken now ends, in Unix milliseconds.
func (l *Leases) Until() int64 { return l.db.Now().Add(Duration).UnixMilli() }

// Claim claims those of the rows that are still due, and calls scan for each in
// no set order. After an error nothing that was scanned is held.
func (l *Leases) Claim(ctx context.Context, keys []int64, scan func(store.Row) error) error {
	now := l.db.Now()
	args := []any{now.Add(Duration).UnixMilli(), now.UnixMilli(), store.KeyList(keys)}
	if l.table.Holder != "" {
		args = append(args, l.holder)
	}
	// Seen through even at shutdown, so that no lease is taken and then forgotten.
	ctx = context.WithoutCancel(ctx)
	if l.db.Shared() {
		// One statement is a transaction by itself, and one round trip.
		return l.db.Query(ctx, scan, l.claim, args...)
	}
	return l.db.Transact(ctx, func(tx store.Tx) error { return tx.Query(ctx, scan, l.claim, args...) })
}

// Keep has Renew extend the leases on rows, from when their claim has committed until Drop.
func (l *Leases) Keep(keys ...int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, key := range keys {
		l.held[key] = struct{}{}
	}
}

// Drop stops renewing rows whose work has ended.
func (l *Leases) Drop(keys ...int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, key := range keys {
		delete(l.held, key)
	}
}

// Release adds to w the giving up of a row, which falls due again at due.
// It changes nothing if another has taken the row over.
func (l *Leases) Release(w *store.Write, key int64, due time.Time) {
	t := l.table
	w.Exec(`UPDATE `+t.Name+` SET `+t.Due+` = $1, `+t.Holder+` = 0 WHERE id = $2 AND `+t.Holder+` = $3`, due.UnixMilli(), key, l.holder)
	w.AfterCommit(func() { l.Drop(key) })
}

// Renew extends every kept lease in one write, and says when to call it again.
func (l *Leases) Renew(ctx context.Context) (time.Duration, error) {
	l.mu.Lock()
	keys := slices.Collect(maps.Keys(l.held))
	l.mu.Unlock()
	if len(keys) == 0 {
		return RenewEvery, nil
	}
	t := l.table
	ours := `SELECT id FROM ` + t.Name + ` WHERE id IN {keys}($1){/keys} AND ` + t.Holder + ` = $2`
	// A row that is locked is being finished, or will be renewed next time.
	err := l.db.Exec(ctx, `UPDATE `+t.Name+` SET `+t.Due+` = $3 WHERE id IN (`+ours+` {skip locked})`, store.KeyList(keys), l.holder, l.Until())
	if err != nil || t.OnLost == nil {
		return RenewEvery, err
	}
	kept, err := store.Collect(ctx, l.db, store.Column[int64], ours, store.KeyList(keys), l.holder)
	if err != nil {
		return RenewEvery, err
	}
	slices.Sort(kept)
	for _, key := range keys {
		if _, found := slices.BinarySearch(kept, key); !found {
			l.Drop(key)
			t.OnLost(key)
		}
	}
	return RenewEvery, nil
}

// Recover ends, at start-up, the leases of a process that had the database to
// itself before, which is dead. Where hosts share the database it does nothing.
// Without a holder column a lease looks like any time within Duration, so such
// rows fall due early, which the caller must not mind.
func (l *Leases) Recover(ctx context.Context) error {
	if l.db.Shared() {
		return nil
	}
	t, now := l.table, l.db.Now().UnixMilli()
	query := `UPDATE ` + t.Name + ` SET ` + t.Due + ` = $1 WHERE ` + t.Due + ` > $1 AND ` + t.Due + ` <= $2`
	if t.Where != "" {
		query += ` AND (` + t.Where + `)`
	}
	if t.Holder == "" {
		return l.db.Exec(ctx, query, now, l.Until())
	}
	return l.db.Exec(ctx, query+` AND `+t.Holder+` NOT IN (0, $3)`, now, l.Until(), l.holder)
}
