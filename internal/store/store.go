// Package store gives SQLite and PostgreSQL one face: reads, grouped commits,
// keys, a clock and wake-ups.
//
// Every query is written once, with $1 placeholders, in the SQL that both
// engines share; dialect.go lists the few {markers} that differ. Times are Unix
// milliseconds. Users' free text goes in {blob} columns, because PostgreSQL's
// TEXT refuses NUL. A hot query says LIMIT $1 + 0, because SQLite plans a
// statement again each time that a bare LIMIT parameter is bound.
package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"
)

// Options say which database to open.
type Options struct {
	// DataDir holds the SQLite file. It is unused when DatabaseURL is set.
	DataDir     string
	DatabaseURL string
	// Serve marks a process that does the work. SQLite admits only one.
	Serve bool
	// Clock replaces the database's clock.
	Clock func() time.Time
	Log   *slog.Logger
	// OnCommit hears of each transaction that the writer finishes.
	OnCommit func(writes int, took time.Duration)
}

// engine is what differs between SQLite and PostgreSQL.
type engine interface {
	Querier
	// commit makes the group durable in one transaction where it can, and sets
	// the err of each job that failed.
	commit(group []*job)
	now() time.Time
	close() error
}

// DB is an open store. It is safe for concurrent use.
type DB struct {
	engine   engine
	postgres *postgres // nil on SQLite
	options  Options

	queue      chan *job
	committing sync.Mutex
	// crowded is set while writes come close enough together to share commits.
	crowded atomic.Bool
	closing sync.RWMutex
	closed  bool
	stop    context.CancelFunc
	workers sync.WaitGroup
	// failing is set once a commit could not reach the disk. Only Check's probe
	// clears it: on a full disk, a small write or one that changes nothing still succeeds.
	failing atomic.Bool

	keys     keySource
	revision revision
	signals  signals
}

// Open connects, creates or migrates the schema, and starts the writer.
func Open(ctx context.Context, options Options) (*DB, error) {
	if options.Log == nil {
		options.Log = slog.New(slog.DiscardHandler)
	}
	db := &DB{options: options, queue: make(chan *job, queueLength)}
	var err error
	if options.DatabaseURL != "" {
		db.postgres, err = openPostgres(ctx, options.DatabaseURL)
		db.engine = db.postgres
	} else {
		db.engine, err = openSQLite(ctx, options)
	}
	if err != nil {
		return nil, err
	}

	background, stop := context.WithCancel(context.WithoutCancel(ctx))
	db.stop = stop
	db.workers.Go(db.write)
	if err := db.keys.claimHostNumber(ctx, db); err != nil {
		return nil, errors.Join(fmt.Errorf("write to the database: %w", err), db.Close())
	}
	if db.Shared() && options.Serve {
		db.startPeering(background)
	}
	return db, nil
}

// Close commits what is queued and disconnects. A second call does nothing.
func (db *DB) Close() error {
	db.closing.Lock()
	wasClosed := db.closed
	db.closed = true
	db.closing.Unlock()
	if wasClosed {
		return nil
	}
	close(db.queue)
	db.stop()
	db.workers.Wait()
	return db.engine.close()
}

// Shared reports whether other hosts may be working on the same data. When it
// is false, a claim found at start-up belongs to a process that is dead.
func (db *DB) Shared() bool { return db.postgres != nil }

// Now is the database's time. Every deadline and lease is measured with it, so
// hosts whose own clocks differ still agree.
func (db *DB) Now() time.Time {
	if db.options.Clock != nil {
		return db.options.Clock().UTC()
	}
	return db.engine.now().UTC()
}

// Check reports whether the store can take writes.
func (db *DB) Check(ctx context.Context) error {
	if !db.failing.Load() {
		return db.Refresh(ctx)
	}
	// Large enough that a disk with a few free pages does not pass.
	const probeBytes = 256 << 10
	// Random, because SQLite skips pages that are unchanged and PostgreSQL compresses.
	probe := make([]byte, probeBytes)
	rand.Read(probe)
	if err := db.Exec(ctx, `INSERT INTO settings (name, value) VALUES ('probe', $1)
		ON CONFLICT (name) DO UPDATE SET value = excluded.value`, probe); err != nil {
		return err
	}
	db.failing.Store(false)
	return db.Exec(ctx, `DELETE FROM settings WHERE name = 'probe'`)
}

// Setting returns a value that all hosts share, storing initial if it is the first to ask.
func (db *DB) Setting(ctx context.Context, name string, initial []byte) (value []byte, err error) {
	const read = `SELECT value FROM settings WHERE name = $1`
	if err = db.QueryRow(ctx, read, name).Scan(&value); !errors.Is(err, ErrNoRows) {
		return value, err
	}
	if err = db.Exec(ctx, `INSERT INTO settings (name, value) VALUES ($1, $2) ON CONFLICT DO NOTHING`, name, initial); err != nil {
		return nil, err
	}
	err = db.QueryRow(ctx, read, name).Scan(&value)
	return value, err
}
