package store

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/wophost/wophost/internal/fault"
)

// Write is a list of statements that commit together or not at all. It holds no
// reads, so many callers' writes can share one sync and one round trip. The
// zero value is ready to use.
type Write struct {
	statements    []statement
	afterCommit   []func()
	topics        []string
	invalidated   []string
	locks         []int64
	cost          int64
	lingers       bool
	checkedCaches bool
}

type statement struct {
	query string
	args  []any
	// ifUnchanged, when set, fails the write if the statement changes no row.
	ifUnchanged error
	// changed, when set, is told whether the statement changed a row.
	changed *bool
	// isRow marks what Insert added.
	isRow bool
}

// Exec adds a statement.
func (w *Write) Exec(query string, args ...any) {
	w.add(statement{query: query, args: args})
}

// Insert adds one new row: INSERT INTO table (columns) VALUES (…), with nothing after it.
// It may be stored together with other writes' rows, last in the commit. So no other write
// may count on seeing it because both hold a lock; the rest of this write sees it as usual.
func (w *Write) Insert(query string, args ...any) {
	w.add(statement{query: query, args: args, isRow: true})
}

// MustChange adds an INSERT, UPDATE or DELETE without RETURNING. If it changes
// no row, nothing of the write is kept and Commit returns otherwise.
func (w *Write) MustChange(otherwise error, query string, args ...any) {
	w.add(statement{query: query, args: args, ifUnchanged: otherwise})
}

// Try adds a statement that may change no row. If Commit succeeds, changed then says whether it did.
func (w *Write) Try(changed *bool, query string, args ...any) {
	w.add(statement{query: query, args: args, changed: changed})
}

func (s statement) report(rows int64) {
	if s.changed != nil {
		*s.changed = rows > 0
	}
}

func (w *Write) add(s statement) {
	bytes := 0
	for _, arg := range s.args {
		// Reflection also sees named types, such as raw JSON.
		if value := reflect.ValueOf(arg); value.Kind() == reflect.String || value.Kind() == reflect.Slice {
			bytes += value.Len()
		}
	}
	w.statements = append(w.statements, s)
	w.cost += 1 + int64(bytes/bytesPerCost)
}

// AfterCommit runs f on the committing goroutine once the write is durable.
func (w *Write) AfterCommit(f func()) { w.afterCommit = append(w.afterCommit, f) }

// CheckedCaches reports, from AfterCommit, whether the commit itself found every Cache up to date. See RefreshLazily.
func (w *Write) CheckedCaches() bool { return w.checkedCaches }

// Signal wakes the topic's watchers, on every host, once the write is durable.
// A topic has no spaces.
func (w *Write) Signal(topic string) { w.topics = append(w.topics, topic) }

// Lock names something that other hosts may be changing too, such as a family of
// runs by its root's key. A commit takes all its locks first, in ascending order,
// so writes that name what they share cannot deadlock, whatever their statements' order.
func (w *Write) Lock(key int64) { w.locks = append(w.locks, key) }

// Linger lets the write wait a moment for another to share a commit with. It is for one that no caller is waiting on.
func (w *Write) Linger() { w.lingers = true }

// AddRows counts the further rows that a statement changes, if it changes many.
func (w *Write) AddRows(rows int) { w.cost += int64(rows) }

// Full reports whether the write has used up a fair turn at the writer. Work
// that can be done in parts commits then, and goes on in a new write.
func (w *Write) Full() bool { return w.cost >= sliceCost }

// Large reports whether the write takes the database a millisecond or more.
func (w *Write) Large() bool { return w.cost >= sliceCost/4 }

// Ack adds the record of a caller's answer to the write that earns it, which is
// how an idempotency record commits with its mutation. It may be nil, and is
// called again if the mutation is tried again.
type Ack[T any] func(w *Write, result T) error

// Add calls the Ack if there is one.
func (ack Ack[T]) Add(w *Write, result T) error {
	if ack == nil {
		return nil
	}
	return ack(w, result)
}

// Commit commits w with its acknowledgement and returns result.
func (ack Ack[T]) Commit(ctx context.Context, db *DB, w *Write, result T) (T, error) {
	var none T
	if err := ack.Add(w, result); err != nil {
		return none, err
	}
	if err := db.Commit(ctx, w); err != nil {
		return none, err
	}
	return result, nil
}

// Commit returns once w is durable. A write that is queued is seen through even
// if ctx ends. After a fault.Unavailable it may or may not have been kept.
func (db *DB) Commit(ctx context.Context, w *Write) error {
	for _, s := range w.statements {
		db.noteUnnamed(ctx, s.query, s.args)
	}
	if len(w.statements) > 0 {
		presumed := presumptionIn(ctx)
		if err := db.submit(ctx, &job{statements: w.statements, locks: w.locks, cost: w.cost, lingers: w.lingers, presumed: presumed}); err != nil {
			return err
		}
		presumed.settle()
		w.checkedCaches = presumed != nil
	}
	for _, tenant := range w.invalidated {
		db.revision.invalidate(tenant)
	}
	for _, f := range w.afterCommit {
		f()
	}
	for _, topic := range w.topics {
		db.Signal(topic)
	}
	return nil
}

// Exec commits one statement.
func (db *DB) Exec(ctx context.Context, query string, args ...any) error {
	var w Write
	w.Exec(query, args...)
	return db.Commit(ctx, &w)
}

// Drain repeats a DELETE of one small batch until it finds no row.
func (db *DB) Drain(ctx context.Context, query string, args ...any) error {
	for {
		var deleted int64
		err := db.Transact(ctx, func(tx Tx) (err error) {
			deleted, err = tx.Exec(ctx, query, args...)
			return err
		})
		if err != nil || deleted == 0 {
			return err
		}
	}
}

// Tx is a transaction that can read what it writes.
type Tx struct {
	session
}

type session interface {
	Querier
	// Exec runs a statement and returns how many rows it changed.
	Exec(ctx context.Context, query string, args ...any) (int64, error)
}

// QueryRow runs a query for at most one row when Scan is called.
func (tx Tx) QueryRow(ctx context.Context, query string, args ...any) Row {
	return oneRow(ctx, tx, query, args)
}

// Transact runs work once, in a transaction that commits if it returns nil. It
// is for claims and the like; prefer a Write. On SQLite, work runs inside the
// one writer, so it must be quick and use the store only through tx. On
// PostgreSQL the isolation is READ COMMITTED.
func (db *DB) Transact(ctx context.Context, work func(tx Tx) error) error {
	if db.Shared() {
		return db.withConnection(ctx, func() error { return db.postgres.transact(ctx, work) })
	}
	return db.submit(ctx, &job{work: work, cost: transactionCost})
}

var errUnavailable = errors.New("storage is unavailable")

func unavailable(cause error) error {
	return &fault.Error{
		Code:       fault.Unavailable,
		Message:    "the host cannot use its database just now; try again",
		RetryAfter: time.Second,
		Cause:      fmt.Errorf("%w: %w", errUnavailable, cause),
	}
}
