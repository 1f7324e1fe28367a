package seal

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/textfile"
)

// KeyFile is the master key's name inside the data folder.
const KeyFile = "master.key"

const checkSetting = "master-key-check"

// Load returns the master key of a database: given, which is the text of
// WOPHOST_MASTER_KEY, or else the key in the data folder, made on first use.
// It refuses a key other than the one that the database was first used with.
func Load(ctx context.Context, db *store.DB, dataDir, given string) (*Key, error) {
	source := "WOPHOST_MASTER_KEY"
	if given == "" {
		if db.Shared() {
			return nil, errors.New("PostgreSQL needs WOPHOST_MASTER_KEY, the same on every host; make one with: openssl rand -base64 32")
		}
		source = filepath.Join(dataDir, KeyFile)
		var err error
		if given, err = readOrCreate(ctx, db, source); err != nil {
			return nil, err
		}
	}
	key, err := Parse(source, given)
	if err != nil {
		return nil, err
	}
	check := key.Derive(checkSetting)
	stored, err := db.Setting(ctx, checkSetting, check)
	if err != nil {
		return nil, err
	}
	if !hmac.Equal(stored, check) {
		return nil, fmt.Errorf("%s is not the master key that this database was sealed with", source)
	}
	return key, nil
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
		var master [KeyBytes]byte
		rand.Read(master[:])
		return NewKey(master).Save(path)
	})
}

// Save writes the key durably, for its owner's eyes only.
func (k *Key) Save(path string) error {
	draft, err := os.CreateTemp(filepath.Dir(path), KeyFile+".*")
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(draft, base64.StdEncoding.EncodeToString(k.master))
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return errors.Join(err, os.Remove(draft.Name()))
	}
	if err := os.Rename(draft.Name(), path); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	_ = dir.Sync() // Windows cannot sync a folder
	return dir.Close()
}
