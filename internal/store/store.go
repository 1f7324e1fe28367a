// Package store gives SQLite and PostgreSQL one face: reads, grouped commits,
// keys, a clock and wake-ups.
//
// Every query is written once, with $1 placeholders, in the SQL that both
// engines share; dialect.go lists the few {markers} that differ. Times are Unix
// milliseconds. Users' free text goes in {blob} columns, because PostgreSQL's
// TEXT refuses NUL. A hot query says LIMIT $1 + 0, because SQLite plans a
// statement again each time that a bare LIMIT parameter is bound.
//
// Tenants take turns at the readers and the writer. A context says whose turn
// its work takes: see ForTenant.
package store

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/wophost/wophost/internal/fair"
)

// Options say which database to open.
type Options struct {
	// DataDir holds the SQLite file. It is unused when DatabaseURL is set.
	DataDir     string
	DatabaseURL string
	// Serve marks a process that does the work. SQLite admits only one.
	Serve bool
	// Alone refuses to open a database that a server is working on.
	Alone bool
	// Clock replaces the database's clock.
	Clock func() time.Time
	Log   *slog.Logger
	// OnCommit hears of each transaction that the writer finishes.
	OnCommit func(writes int, took time.Duration)
	// OnUnnamed hears of each statement whose context names no tenant, so that a
	// test can find where ForTenant was forgotten.
	OnUnnamed func(query string, args []any)

	// moving lets a move that was killed as it ended be made again.
	moving bool
}

// engine is what differs between SQLite and PostgreSQL.
type engine interface {
	Querier
	// commit makes the group durable in one transaction where it can, and sets
	// the err of each job that failed.
	commit(group []*job)
	// connections says how many reads may run at once.
	connections() fair.Limits
	now() time.Time
	close() error
}

// DB is an open store. It is safe for concurrent use.
type DB struct {
	engine engine
	// One of these two is the engine, and the other is nil.
	sqlite   *sqlite
	postgres *postgres
	options  Options

	// Tenants take turns at the connections that read, at the writer's capacity,
	// and at committing outside the writer.
	connections, writerShares, asideShares *fair.Pool

	queue   chan *job
	closing sync.RWMutex
	closed  bool
	stop    context.CancelFunc
	workers sync.WaitGroup
	// failing is set once a commit could not reach the disk. Only Check's probe
	// clears it: on a full disk, a small write or one that changes nothing still succeeds.
	failing atomic.Bool
	damage  atomic.Pointer[damage]

	keys     keySource
	revision revision
	signals  signals
	company  company
}

// Open connects, creates or migrates the schema, and starts the writer.
func Open(ctx context.Context, options Options) (*DB, error) {
	if options.Log == nil {
		options.Log = slog.New(slog.DiscardHandler)
	}
	db := &DB{options: options, queue: make(chan *job, writerCapacity), keys: keySource{holder: rand.Int64()}}
	var err error
	if options.DatabaseURL != "" {
		db.postgres, err = openPostgres(ctx, options)
		db.engine = db.postgres
	} else {
		db.sqlite, err = openSQLite(ctx, options)
		db.engine = db.sqlite
	}
	if err != nil {
		return nil, err
	}
	connections := db.engine.connections()
	db.connections = fair.NewPool(connections)
	db.writerShares = fair.NewPool(fair.Limits{Size: writerCapacity, Headroom: true})
	db.asideShares = fair.NewPool(fair.Limits{Size: max(connections.Size/2, 1), PerTenant: 1})

	background, stop := context.WithCancel(context.WithoutCancel(ctx))
	db.stop = stop
	db.workers.Go(db.write)
	if err := db.reserveHostNumber(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("write to the database: %w", err), db.Close())
	}
	db.workers.Go(func() { db.keepHostNumber(background) })
	if options.Serve && db.Shared() {
		db.startPeering(background)
	} else if options.Serve {
		db.workers.Go(func() { db.watchForDamage(background, db.sqlite.file) })
		db.workers.Go(func() { db.checkpointBesideWriter(background) })
	}
	return db, nil
}

// Close commits what is queued and disconnects. A second call does nothing.
func (db *DB) Close() error {
	// A server's reservation is left to lapse, so that a silent database cannot delay its exit.
	if !db.options.Serve {
		db.releaseHostNumber()
	}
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
