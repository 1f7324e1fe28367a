package host

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/wophost/wophost/internal/audit"
	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/seal"
	"github.com/wophost/wophost/internal/store"
)

// Storage says where a host keeps its data.
type Storage struct {
	DataDir     string
	DatabaseURL string
	// MasterKey is 32 bytes in base64. On SQLite it may be left to a file in DataDir.
	MasterKey string
}

// Data is an open store with what every user of it needs. Close DB when done.
type Data struct {
	DB    *store.DB
	Key   *seal.Key
	Audit *audit.Log
	Keys  *auth.Keys
}

// IsNew reports whether opening would create a SQLite database.
func (s Storage) IsNew() bool {
	_, err := os.Stat(filepath.Join(s.DataDir, store.SQLiteFile))
	return s.DatabaseURL == "" && errors.Is(err, fs.ErrNotExist)
}

// Open opens the data for a command, whether or not a server has it open too.
func (s Storage) Open(ctx context.Context) (Data, error) {
	return s.open(ctx, store.Options{})
}

// Move takes a SQLite store to an empty PostgreSQL database.
func (s Storage) Move(ctx context.Context, databaseURL string, progress func(store.Moved)) error {
	// Opening proves that the master key is at hand, and finishes a rotation that was killed.
	data, err := s.open(ctx, store.Options{Alone: true})
	if err == nil {
		err = data.DB.Close()
	}
	// A move that was killed as it ended has marked the folder, and may not have committed.
	if err != nil && !errors.Is(err, store.ErrMoved) {
		return err
	}
	return store.Move(ctx, s.DataDir, databaseURL, progress)
}

// RotateMasterKey is seal.Rotate, on a store that no server has open.
func (s Storage) RotateMasterKey(ctx context.Context, next string, progress func(table string, rows int)) (seal.Rotation, error) {
	db, err := s.openDB(ctx, store.Options{Alone: true})
	if err != nil {
		return seal.Rotation{}, err
	}
	rotation, err := seal.Rotate(ctx, db, s.keySource(), next, progress)
	return rotation, errors.Join(err, db.Close())
}

func (s Storage) keySource() seal.Source { return seal.Source{DataDir: s.DataDir, Given: s.MasterKey} }

func (s Storage) openDB(ctx context.Context, options store.Options) (*store.DB, error) {
	if s.MasterKey != "" {
		if _, err := seal.Parse("WOPHOST_MASTER_KEY", s.MasterKey); err != nil {
			return nil, err
		}
	}
	if err := s.refuseEmptied(); err != nil {
		return nil, err
	}
	options.DataDir, options.DatabaseURL = s.DataDir, s.DatabaseURL
	return store.Open(ctx, options)
}

// refuseEmptied catches a restore or a copy that left an empty file. SQLite would
// take it for a new database, and the host would serve as if nothing had ever run.
func (s Storage) refuseEmptied() error {
	file := filepath.Join(s.DataDir, store.SQLiteFile)
	// The key comes first because it is made last: a first start by another process does not look like this.
	if _, err := os.Stat(filepath.Join(s.DataDir, seal.KeyFile)); err == nil && s.DatabaseURL == "" {
		if info, err := os.Stat(file); err == nil && info.Size() == 0 {
			return fmt.Errorf("%s is empty, but the master key beside it shows that it held a store: restore it from a backup, or delete it to start afresh", file)
		}
	}
	return nil
}

func (s Storage) open(ctx context.Context, options store.Options) (Data, error) {
	db, err := s.openDB(ctx, options)
	if err != nil {
		return Data{}, err
	}
	key, err := seal.Load(ctx, db, s.keySource(), options.Log)
	if err != nil {
		return Data{}, errors.Join(err, db.Close())
	}
	trail := audit.New(audit.Options{DB: db, Key: key, Log: options.Log})
	return Data{DB: db, Key: key, Audit: trail, Keys: auth.NewKeys(auth.KeysOptions{DB: db, Key: key, Audit: trail})}, nil
}
