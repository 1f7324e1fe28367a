package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/wophost/wophost/internal/loop"
)

// watchForDamage reads the whole file at start-up and daily, so that damage to
// rows that nobody asks for is found while a good backup still exists.
func (db *DB) watchForDamage(ctx context.Context, file string) {
	loop.Run(ctx, db.options.Log, "check the database", nil, func(ctx context.Context) (time.Duration, error) {
		err := db.noteDamage(checkFile(ctx, file, "quick_check"))
		if errors.Is(err, ErrDamaged) {
			err = nil
		}
		return 24 * time.Hour, err
	})
}

// checkFile runs quick_check or integrity_check, a table at a time, since the
// write-ahead log cannot be reused for as long as one read lasts.
func checkFile(ctx context.Context, file, pragma string) error {
	pool, err := openSQLitePool(file, 1, "query_only(1)")
	if err != nil {
		return err
	}
	defer pool.db.Close()
	tables, err := pool.tables(ctx)
	if err != nil {
		return err
	}
	// For the schema's own table, SQLite checks the list of free pages too.
	for _, table := range append(tables, "sqlite_schema") {
		var verdict string
		if err := pool.db.QueryRowContext(ctx, `PRAGMA `+pragma+`(`+quoteName(table)+`)`).Scan(&verdict); err != nil {
			return sqliteError(err)
		}
		if verdict != "ok" {
			return damaged(fmt.Errorf("table %s: %.300s", table, verdict))
		}
	}
	return nil
}

// tables lists the tables in the order in which they were created.
func (p *sqlitePool) tables(ctx context.Context) ([]string, error) {
	return Collect(ctx, p, Column[string], `SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT GLOB 'sqlite_*' ORDER BY rowid`)
}

// makeShrinkable rewrites, once, a file that was created without incremental vacuum.
func (s *sqlite) makeShrinkable(ctx context.Context, log *slog.Logger) {
	const incremental = 2
	if mode, err := Column[int](oneRow(ctx, s.writer, `PRAGMA auto_vacuum`, nil)); err != nil || mode == incremental {
		return
	}
	log.Info("rewriting the database once, so that pruning can give disk space back; this takes about ten seconds for each GB")
	if err := vacuum(ctx, s.writer.db); err != nil {
		log.Warn("the database is unchanged, and will reuse free space but not shrink; the next start tries again", "error", err)
	}
}

// vacuum rewrites the file with nothing in it but its rows. It is atomic.
func vacuum(ctx context.Context, writer *sql.DB) error {
	// The working copy is as large as the database, so it must not be kept in memory.
	_, err := writer.ExecContext(ctx, `PRAGMA temp_store = FILE; PRAGMA auto_vacuum = INCREMENTAL; VACUUM`)
	_, tidying := writer.ExecContext(context.WithoutCancel(ctx), `PRAGMA temp_store = MEMORY; PRAGMA wal_checkpoint(TRUNCATE)`)
	return sqliteError(errors.Join(err, tidying))
}

// Scrub removes every trace of deleted and replaced values from SQLite's files.
// It needs Options.Alone. On PostgreSQL it does nothing.
func (db *DB) Scrub(ctx context.Context) error {
	if db.Shared() {
		return nil
	}
	return vacuum(ctx, db.sqlite.writer.db)
}

// Shrink gives the space of deleted rows back to the file system, in steps
// between which other writes go on. PostgreSQL's autovacuum needs no help.
func (db *DB) Shrink(ctx context.Context) error {
	if db.Shared() {
		return nil
	}
	// Some free pages stay, or a busy host would give back what it needs a moment later.
	const sparePages = 256
	for before := int64(-1); ; {
		free, err := Column[int64](db.QueryRow(ctx, `PRAGMA freelist_count`))
		if err != nil {
			return err
		}
		// A file that could not be made shrinkable frees nothing.
		if free <= sparePages || free == before {
			break
		}
		before = free
		if err := db.Transact(ctx, func(tx Tx) error {
			return tx.Query(ctx, func(Row) error { return nil }, `PRAGMA incremental_vacuum(128)`)
		}); err != nil {
			return err
		}
	}
	// The file is cut when the log is next copied into it, which a quiet host might not do for days.
	needed, err := Column[int64](db.QueryRow(ctx, `SELECT page_count * page_size FROM pragma_page_count, pragma_page_size`))
	if err != nil {
		return err
	}
	if file, err := os.Stat(db.sqlite.file); err != nil || file.Size() <= needed {
		return err
	}
	return db.sqlite.checkpointer.checkpoint()
}
