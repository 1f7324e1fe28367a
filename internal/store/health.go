package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/wophost/wophost/internal/fault"
)

// ErrDamaged marks a failure that comes from corrupt data files.
var ErrDamaged = errors.New("the database is damaged; restore it from a backup")

func damaged(cause error) error { return fmt.Errorf("%w: %w", ErrDamaged, cause) }

type damage struct {
	err  error
	seen time.Time
}

// noteDamage remembers an error that shows corruption, and returns it as it is.
func (db *DB) noteDamage(err error) error {
	if err != nil && errors.Is(err, ErrDamaged) && db.damage.Swap(&damage{err: err, seen: time.Now()}) == nil {
		db.options.Log.Error("the host is no longer ready", "error", err)
	}
	return err
}

// Check reports whether the store is sound and can take writes.
func (db *DB) Check(ctx context.Context) error {
	// PostgreSQL can be repaired under a running host. A SQLite file cannot.
	if found := db.damage.Load(); found != nil && (!db.Shared() || time.Since(found.seen) < time.Minute) {
		return &fault.Error{Code: fault.Unavailable, Message: "the host's database is damaged", RetryAfter: time.Minute, Cause: found.err}
	}
	if !db.failing.Load() {
		return db.shareRevisionRead(ctx)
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
