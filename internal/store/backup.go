package store

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"

	driver "modernc.org/sqlite"
)

const backupStepPages = 2048

// Backup copies the SQLite database of dataDir, as of one moment, into the
// folder dest. A server may be writing meanwhile. It does not migrate the
// source, so a newer build can take the backup that precedes an upgrade.
func Backup(ctx context.Context, dataDir, dest string, progress func(copiedPages, allPages int)) (err error) {
	source, err := filepath.Abs(filepath.Join(dataDir, SQLiteFile))
	if err != nil {
		return err
	}
	if _, err := os.Stat(source); err != nil {
		return fmt.Errorf("no database to back up (name its folder with --data-dir): %w", err)
	}
	if dest, err = filepath.Abs(dest); err != nil {
		return err
	}
	// The copy gets its real name only when it is whole.
	draft, err := os.CreateTemp(dest, SQLiteFile+".partial-*")
	if err != nil {
		return err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, os.Remove(draft.Name()))
		}
	}()
	if err := draft.Close(); err != nil {
		return err
	}
	if err := copyPages(ctx, source, draft.Name(), progress); err != nil {
		return fmt.Errorf("copy %s: %w", source, sqliteError(err))
	}
	// Pages are copied as they are, damage included.
	if err := checkFile(ctx, draft.Name(), "integrity_check"); err != nil {
		return fmt.Errorf("check the copy of %s: %w", source, err)
	}
	return os.Rename(draft.Name(), filepath.Join(dest, SQLiteFile))
}

func copyPages(ctx context.Context, source, dest string, progress func(copied, all int)) error {
	// As a bare name, the driver would cut it at a question mark.
	destURI := url.URL{Scheme: "file", Opaque: url.PathEscape(filepath.ToSlash(dest))}
	pool, err := openSQLitePool(source, 1, "query_only(1)")
	if err != nil {
		return err
	}
	defer pool.db.Close()
	conn, err := pool.db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	// Without a read transaction to pin one snapshot, SQLite would start over
	// at each write, and never finish on a busy host.
	if _, err := conn.ExecContext(ctx, `BEGIN; SELECT count(*) FROM settings`); err != nil {
		return err
	}
	return conn.Raw(func(raw any) error {
		backup, err := raw.(interface {
			NewBackup(string) (*driver.Backup, error)
		}).NewBackup(destURI.String())
		if err != nil {
			return err
		}
		for more := true; more && err == nil; {
			if more, err = backup.Step(backupStepPages); err == nil {
				progress(backup.PageCount()-backup.Remaining(), backup.PageCount())
				err = ctx.Err()
			}
		}
		return errors.Join(err, backup.Finish())
	})
}
