package seal

import (
	"context"
	"errors"
	"path/filepath"
	"slices"

	"github.com/wophost/wophost/internal/store"
)

// Rotation says what Rotate found.
type Rotation struct {
	// KeyFile is where the new master key is, unless the environment holds it.
	KeyFile string
	// Format1 says that secrets were derived from the first master key, and still are.
	Format1 bool
}

// Rotate gives the database a new master key: next, which is the text of
// WOPHOST_NEW_MASTER_KEY, or a random one if the key is kept in a file. No server
// may be running. If it is killed, everything opens under one of the two keys,
// and calling it again in the same way finishes the work.
func Rotate(ctx context.Context, db *store.DB, source Source, next string, progress func(table string, rows int)) (Rotation, error) {
	master := NewKey(randomKey())
	if next != "" {
		var err error
		if master, err = Parse("WOPHOST_NEW_MASTER_KEY", next); err != nil {
			return Rotation{}, err
		}
	} else if source.Given != "" {
		return Rotation{}, errors.New("set WOPHOST_NEW_MASTER_KEY to the new key, and store it safely first; make one with: openssl rand -base64 32")
	}
	ring, err := source.openKeyring(ctx, db)
	if errors.Is(err, ErrWrongKey) && source.Given != "" {
		// An earlier try may have come as far as changing the key.
		if rotated, unfit := (Source{Given: next}).openKeyring(ctx, db); unfit == nil {
			ring, err = rotated, nil
		}
	}
	if err != nil {
		return Rotation{}, err
	}

	// Whoever has the old key and an old backup knows the old data keys.
	ring.Data = slices.Insert(ring.Data, 0, randomKey())
	if ring.Format1 == format1Shared {
		ring.Format1 = format1Resealing
	}
	rotation := Rotation{Format1: ring.Format1 != ""}
	if source.Given != "" {
		err = ring.save(ctx, db, master)
	} else {
		rotation.KeyFile = filepath.Join(source.DataDir, KeyFile)
		err = ring.saveWithKeyFile(ctx, db, master, source.DataDir)
	}
	if err != nil {
		return Rotation{}, err
	}
	if ring.Format1 == format1Resealing {
		if err := resealFormat1(ctx, db, ring.key(nil), progress); err != nil {
			return Rotation{}, err
		}
		ring.Format1 = format1Retired
		if err := ring.save(ctx, db, master); err != nil {
			return Rotation{}, err
		}
	}
	return rotation, db.Scrub(ctx)
}

func (r *keyring) saveWithKeyFile(ctx context.Context, db *store.DB, master *Key, dataDir string) error {
	nextFile := filepath.Join(dataDir, NextKeyFile)
	if err := saveKey(nextFile, [KeyBytes]byte(master.root)); err != nil {
		return err
	}
	if err := r.save(ctx, db, master); err != nil {
		return err
	}
	return renameDurably(nextFile, filepath.Join(dataDir, KeyFile))
}
