package store_test

import (
	"bytes"
	"database/sql"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/store/storetest"
)

// filledStore is a closed SQLite store that holds some MiB of the letter x.
func filledStore(t *testing.T, mebibytes int) (options store.Options, file string) {
	options = store.Options{DataDir: t.TempDir(), Serve: true}
	db := storetest.OpenWith(t, options)
	var w store.Write
	for i := range mebibytes * 4 {
		w.Exec(`INSERT INTO settings (name, value) VALUES ($1, $2)`, strconv.Itoa(i), bytes.Repeat([]byte("x"), 256<<10))
	}
	check(t, db.Commit(t.Context(), &w))
	check(t, db.Close())
	return options, filepath.Join(options.DataDir, store.SQLiteFile)
}

func TestDamageThatNoRequestTouchesFailsReadinessAndBackups(t *testing.T) {
	options, file := filledStore(t, 1)
	content, err := os.ReadFile(file)
	check(t, err)
	const page = 4096
	clear(content[len(content)-20*page:][:page])
	check(t, os.WriteFile(file, content, 0o600))

	dest := t.TempDir()
	if err := store.Backup(t.Context(), options.DataDir, dest, func(int, int) {}); !errors.Is(err, store.ErrDamaged) {
		t.Errorf("the backup gave %v", err)
	}
	if left, _ := os.ReadDir(dest); len(left) > 0 {
		t.Errorf("the backup left %v", left)
	}
	db := storetest.OpenWith(t, options)
	for deadline := time.Now().Add(30 * time.Second); db.Check(t.Context()) == nil && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
	if err := db.Check(t.Context()); !fault.Is(err, fault.Unavailable) || !errors.Is(err, store.ErrDamaged) {
		t.Errorf("the check gave %v", err)
	}
}

func TestDeletedRowsGiveTheirSpaceBack(t *testing.T) {
	for name, prepare := range map[string]string{
		"a new file":          `SELECT 1`,
		"the first release's": `PRAGMA auto_vacuum = NONE; VACUUM`,
	} {
		t.Run(name, func(t *testing.T) {
			options, file := filledStore(t, 6)
			raw, err := sql.Open("sqlite", file)
			check(t, err)
			_, err = raw.Exec(prepare)
			check(t, errors.Join(err, raw.Close()))

			db := storetest.OpenWith(t, options)
			check(t, db.Exec(t.Context(), `DELETE FROM settings`))
			// The check for damage is reading as the store opens, and may hold the first checkpoint back.
			for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(10 * time.Millisecond) {
				check(t, db.Shrink(t.Context()))
				if size := folderSize(t, options.DataDir); size < 2<<20 {
					return
				} else if time.Now().After(deadline) {
					t.Fatalf("the folder still holds %d bytes", size)
				}
			}
		})
	}
}

func TestAServerMovesItsLogBeforeTheWriterMust(t *testing.T) {
	dir := t.TempDir()
	db := storetest.OpenWith(t, store.Options{DataDir: dir, Serve: true})
	const large = 5 << 20
	check(t, db.Exec(t.Context(), `INSERT INTO settings (name, value) VALUES ('large', $1)`, make([]byte, large)))
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(10 * time.Millisecond) {
		file, err := os.Stat(filepath.Join(dir, store.SQLiteFile))
		if check(t, err); file.Size() > large {
			return
		} else if time.Now().After(deadline) {
			t.Fatalf("the database has only %d bytes", file.Size())
		}
	}
}

func folderSize(t *testing.T, dir string) (size int64) {
	entries, err := os.ReadDir(dir)
	check(t, err)
	for _, entry := range entries {
		info, err := entry.Info()
		check(t, err)
		size += info.Size()
	}
	return size
}

func TestSQLiteCommitsAskForAFullSync(t *testing.T) {
	db := storetest.OpenWith(t, store.Options{DataDir: t.TempDir()})
	check(t, db.Transact(t.Context(), func(tx store.Tx) error {
		for pragma, want := range map[string]int{"synchronous": 2, "fullfsync": 1, "auto_vacuum": 2} {
			if got, err := store.Column[int](tx.QueryRow(t.Context(), `PRAGMA `+pragma)); err != nil || got != want {
				t.Errorf("%s is %d, want %d (%v)", pragma, got, want, err)
			}
		}
		return nil
	}))
}
