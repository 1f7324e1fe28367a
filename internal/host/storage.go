package host

import (
	"context"
	"errors"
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

func (s Storage) open(ctx context.Context, options store.Options) (Data, error) {
	if s.MasterKey != "" {
		if _, err := seal.Parse("WOPHOST_MASTER_KEY", s.MasterKey); err != nil {
			return Data{}, err
		}
	}
	options.DataDir, options.DatabaseURL = s.DataDir, s.DatabaseURL
	db, err := store.Open(ctx, options)
	if err != nil {
		return Data{}, err
	}
	key, err := seal.Load(ctx, db, s.DataDir, s.MasterKey)
	if err != nil {
		return Data{}, errors.Join(err, db.Close())
	}
	trail := audit.New(audit.Options{DB: db, Key: key, Log: options.Log})
	return Data{DB: db, Key: key, Audit: trail, Keys: auth.NewKeys(auth.KeysOptions{DB: db, Key: key, Audit: trail})}, nil
}
