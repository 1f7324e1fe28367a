package seal

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/textfile"
)

// KeyFile is the master key's name inside the data folder.
const KeyFile = "master.key"

// NextKeyFile holds a new master key from just before the database takes it
// until just after, so that whenever a rotation is killed, one of the two fits.
const NextKeyFile = KeyFile + ".next"

// The settings that hold a value derived from the master key, and the sealed keyring.
const (
	checkSetting   = "master-key-check"
	keyringSetting = "keyring"
)

// ErrWrongKey refuses a master key other than the database's.
var ErrWrongKey = errors.New("is not the master key that this database was sealed with")

// Source says where the master key is: Given, which is the text of
// WOPHOST_MASTER_KEY, or else a file in DataDir, which is made on first use.
type Source struct {
	DataDir string
	Given   string
}

// Load opens the database's keyring, and makes one if there is none.
func Load(ctx context.Context, db *store.DB, source Source, log *slog.Logger) (*Key, error) {
	ring, err := source.openKeyring(ctx, db)
	if err != nil {
		return nil, err
	}
	return ring.key(log), nil
}

func (s Source) openKeyring(ctx context.Context, db *store.DB) (*keyring, error) {
	if s.Given != "" {
		return openKeyring(ctx, db, "WOPHOST_MASTER_KEY", s.Given)
	}
	if db.Shared() {
		return nil, errors.New("PostgreSQL needs WOPHOST_MASTER_KEY, the same on every host; make one with: openssl rand -base64 32")
	}
	file, nextFile := filepath.Join(s.DataDir, KeyFile), filepath.Join(s.DataDir, NextKeyFile)
	text, err := readOrCreate(ctx, db, file)
	if err != nil {
		return nil, err
	}
	ring, err := openKeyring(ctx, db, file, text)
	if next, unread := os.ReadFile(nextFile); errors.Is(err, ErrWrongKey) && unread == nil {
		if ring, unfit := openKeyring(ctx, db, nextFile, string(next)); unfit == nil {
			return ring, renameDurably(nextFile, file)
		}
	}
	return ring, err
}

// Parse reads a key from its text. An error names source, and never quotes the text.
func Parse(source, text string) (*Key, error) {
	master, err := base64.StdEncoding.DecodeString(strings.TrimSpace(text))
	if err != nil || len(master) != KeyBytes {
		return nil, fmt.Errorf("%s must hold %d bytes in base64, as from: openssl rand -base64 32", source, KeyBytes)
	}
	return NewKey([KeyBytes]byte(master)), nil
}

func readOrCreate(ctx context.Context, db *store.DB, path string) (string, error) {
	text, err := textfile.Read(path)
	if errors.Is(err, os.ErrNotExist) {
		if err := createUnlessSealed(ctx, db, path); err != nil {
			return "", err
		}
		text, err = textfile.Read(path)
	}
	return string(text), err
}

// createUnlessSealed works inside a transaction, which shuts out every other
// process that starts on the same folder.
func createUnlessSealed(ctx context.Context, db *store.DB, path string) error {
	return db.Transact(ctx, func(tx store.Tx) error {
		if _, err := os.Stat(path); err == nil {
			return nil
		}
		sealed, err := store.Column[int](tx.QueryRow(ctx, `SELECT count(*) FROM settings WHERE name = $1`, checkSetting))
		if err != nil {
			return err
		}
		if sealed > 0 {
			return fmt.Errorf("the master key %s is missing: restore it, or set WOPHOST_MASTER_KEY", path)
		}
		return saveKey(path, randomKey())
	})
}

func randomKey() (key [KeyBytes]byte) {
	rand.Read(key[:])
	return key
}

// saveKey writes a master key durably, for its owner's eyes only.
func saveKey(path string, master [KeyBytes]byte) error {
	draft, err := os.CreateTemp(filepath.Dir(path), KeyFile+".*")
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(draft, base64.StdEncoding.EncodeToString(master[:]))
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return errors.Join(err, os.Remove(draft.Name()))
	}
	return renameDurably(draft.Name(), path)
}

func renameDurably(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(to))
	if err != nil {
		return err
	}
	_ = dir.Sync() // Windows cannot sync a folder
	return dir.Close()
}
