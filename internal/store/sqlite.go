package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"github.com/pressly/goose/v3"
	modernc "modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/wophost/wophost/internal/fair"
)

// SQLiteFile is the database's name inside the data folder.
const SQLiteFile = "wophost.db"

// durably makes a commit survive a power cut. On macOS a plain fsync leaves it in the drive's cache.
var durably = []string{"synchronous(FULL)", "fullfsync(1)"}

// sqlite is one connection that writes, beside a pool that only reads.
type sqlite struct {
	file    string
	readers *sqlitePool
	writer  *sqlitePool
	// statements is used only by commit.
	statements   statementRunner
	serving      *flock.Flock
	checkpointer checkpointer
	// marks is nil but in a server.
	marks *commitMarks
}

func openSQLite(ctx context.Context, options Options) (_ *sqlite, err error) {
	dir, err := filepath.Abs(options.DataDir)
	if err != nil {
		return nil, err
	}
	if err := refuseMoved(dir); err != nil && !options.moving {
		return nil, err
	}
	if err := createPrivate(dir); err != nil {
		return nil, fmt.Errorf("the data folder %s is not writable (choose another with --data-dir): %w", dir, err)
	}
	s := &sqlite{file: filepath.Join(dir, SQLiteFile), serving: flock.New(filepath.Join(dir, "serve.lock"))}
	defer func() {
		if err != nil {
			err = errors.Join(err, s.close())
		}
	}()
	if options.Serve || options.Alone {
		locked, err := s.serving.TryLock()
		if err != nil {
			return nil, fmt.Errorf("lock the data folder %s: %w", dir, err)
		}
		if !locked && options.Alone {
			return nil, fmt.Errorf("a wophost is serving from %s; stop it first", dir)
		}
		if !locked {
			return nil, fmt.Errorf("another wophost is already serving from %s; several hosts need PostgreSQL (--database-url)", dir)
		}
	}

	// A larger page cache is slower: some commits sweep all of it, and readers take
	// its pages and free them, after which the allocator keeps only 4 MiB at hand.
	s.writer, err = openSQLitePool(s.file, 1, append([]string{"auto_vacuum(INCREMENTAL)", "journal_mode(WAL)", "temp_store(MEMORY)",
		"cache_size(-1536)", "wal_autocheckpoint(4096)", "journal_size_limit(67108864)"}, durably...)...)
	if err != nil {
		return nil, err
	}
	// Creating the schema is not atomic against another process that does the same.
	migrating := flock.New(filepath.Join(dir, "migrate.lock"))
	if err := migrating.Lock(); err != nil {
		return nil, fmt.Errorf("lock the data folder %s: %w", dir, err)
	}
	if err := errors.Join(migrate(ctx, s.writer.db, goose.DialectSQLite3, sqliteDialect), migrating.Close()); err != nil {
		return nil, fmt.Errorf("open %s: %w", s.file, sqliteError(err))
	}
	if err := s.checkpointer.open(s.file); err != nil {
		return nil, err
	}
	if options.Serve {
		s.makeShrinkable(ctx, options.Log)
	}
	// The one more is for the marks. Every commit empties the readers' caches, so large ones only cost memory.
	if s.readers, err = openSQLitePool(s.file, int(s.connections().Size)+1, "query_only(1)", "cache_size(-512)"); err == nil && options.Serve {
		s.marks, err = openCommitMarks(ctx, s.readers.db)
	}
	return s, err
}

// A read uses this process's processors, so one tenant gains nothing from more readers than that.
func (s *sqlite) connections() fair.Limits {
	processors := int64(max(3, runtime.GOMAXPROCS(0)))
	return fair.Limits{Size: 2*processors + 2, PerTenant: processors, Headroom: true}
}

// createPrivate makes the file before SQLite does, because SQLite would let
// others read it. The log and index files beside it inherit its mode.
func createPrivate(dir string) error {
	if err := MakePrivateDir(dir); err != nil {
		return err
	}
	// Closing a file drops this process's POSIX locks on it, so never open one that exists.
	file, err := os.OpenFile(filepath.Join(dir, SQLiteFile), os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, os.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return file.Close()
}

func (s *sqlite) now() time.Time { return time.Now() }

func (s *sqlite) close() error {
	disconnect := func() error {
		return errors.Join(s.readers.close(), s.checkpointer.pool.close(), s.statements.close(), s.writer.close())
	}
	return errors.Join(s.marks.close(disconnect), s.serving.Close())
}

func (s *sqlite) Query(ctx context.Context, each func(Row) error, query string, args ...any) error {
	return s.readers.Query(ctx, each, query, args...)
}

func (s *sqlite) commit(group []*job) {
	before := s.marks.lastKnown()
	defer func() {
		pages := s.writer.pagesWritten()
		// A commit that changed no page is not counted, and another process's would pass for it.
		if before != nil && pages > 0 {
			s.marks.passOwnCommit(before, group)
		}
		s.checkpointer.noteWritten(pages)
	}()
	// A savepoint copies each page that its job changes, and few jobs fail, so the
	// first try has none. Work cannot be run twice, so it always has them.
	if !slices.ContainsFunc(group, func(j *job) bool { return j.work != nil }) {
		err := s.transaction(group, s.applyStatements)
		if err == nil || len(group) == 1 || errors.Is(err, errUnavailable) {
			return
		}
	}
	_ = s.transaction(group, s.applyApart) // each job has its own error
}

// transaction commits the group, or gives every job the error that kept it from that.
func (s *sqlite) transaction(group []*job, apply func([]*job) error) error {
	err := s.writer.run("BEGIN IMMEDIATE")
	if err == nil {
		err = apply(group)
	}
	if err == nil {
		err = s.writer.run("COMMIT")
	}
	if err != nil {
		// SQLite may have rolled back by itself, and then this fails harmlessly.
		_ = s.writer.run("ROLLBACK")
		// Even a job that had failed already was judged against changes that are now gone.
		for _, j := range group {
			j.err = err
		}
	}
	return err
}

// applyApart lets each job fail alone.
func (s *sqlite) applyApart(group []*job) error {
	for _, j := range group {
		if err := s.writer.run("SAVEPOINT job"); err != nil {
			return err
		}
		if j.work != nil {
			j.err = j.work(Tx{s.writer})
		} else {
			j.err = s.applyStatements([]*job{j})
		}
		if errors.Is(j.err, errUnavailable) {
			return j.err
		} else if j.err != nil {
			if err := s.writer.run("ROLLBACK TO job"); err != nil {
				return err
			}
		}
		if err := s.writer.run("RELEASE job"); err != nil {
			return err
		}
	}
	return nil
}

func (s *sqlite) applyStatements(group []*job) error {
	return sqliteError(withDriver(s.writer.db, func(conn driver.Conn) error { return s.statements.run(conn, group) }))
}

// sqlitePool keeps each statement prepared. It ignores contexts: the driver
// spends a goroutine on each one, and an interrupt would roll back a whole group.
type sqlitePool struct {
	db       *sql.DB
	prepared sync.Map // query text to *sql.Stmt
}

func openSQLitePool(file string, size int, pragmas ...string) (*sqlitePool, error) {
	dsn := url.URL{
		Scheme:   "file",
		Path:     "/" + strings.TrimPrefix(filepath.ToSlash(file), "/"),
		RawQuery: url.Values{"_pragma": append([]string{"busy_timeout(5000)"}, pragmas...)}.Encode(),
	}
	db, err := sql.Open("sqlite", dsn.String())
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(size)
	db.SetMaxIdleConns(size)
	return &sqlitePool{db: db}, nil
}

func (p *sqlitePool) close() error {
	if p == nil {
		return nil
	}
	return p.db.Close()
}

func (p *sqlitePool) prepare(query string) (*sql.Stmt, error) {
	if statement, ok := p.prepared.Load(query); ok {
		return statement.(*sql.Stmt), nil
	}
	fresh, err := p.db.Prepare(sqliteDialect.Replace(query))
	if err != nil {
		return nil, sqliteError(err)
	}
	statement, raced := p.prepared.LoadOrStore(query, fresh)
	if raced {
		err = fresh.Close()
	}
	return statement.(*sql.Stmt), err
}

func (p *sqlitePool) Query(_ context.Context, each func(Row) error, query string, args ...any) error {
	statement, err := p.prepare(query)
	if err != nil {
		return err
	}
	rows, err := statement.Query(args...)
	if err != nil {
		return sqliteError(err)
	}
	defer rows.Close()
	return sqliteError(eachRow(rows, each))
}

func (p *sqlitePool) Exec(_ context.Context, query string, args ...any) (int64, error) {
	statement, err := p.prepare(query)
	if err != nil {
		return 0, err
	}
	result, err := statement.Exec(args...)
	if err != nil {
		return 0, sqliteError(err)
	}
	return result.RowsAffected()
}

func (p *sqlitePool) run(query string) error {
	_, err := p.Exec(context.Background(), query)
	return err
}

// sqliteError tells a disk that fails from a statement that is wrong.
func sqliteError(err error) error {
	if failure, ok := errors.AsType[*modernc.Error](err); ok {
		const primaryCode = 0xff
		switch failure.Code() & primaryCode {
		case sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_BUSY, sqlite3.SQLITE_NOMEM,
			sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY:
			return unavailable(err)
		case sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB:
			return damaged(err)
		}
	}
	return err
}
