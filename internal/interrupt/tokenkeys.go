package interrupt

import (
	"context"
	"crypto/rand"
	"errors"
	"strconv"
	"time"

	"github.com/wophost/wophost/internal/seal"
	"github.com/wophost/wophost/internal/store"
)

// tokenKey is one signing key. Keys are never deleted, so that an old link can
// still show its outcome or be sent afresh.
type tokenKey struct {
	id        string
	secret    []byte
	createdAt time.Time
	// retiredAt is zero for the key that signs.
	retiredAt time.Time
}

const insertTokenKey = `INSERT INTO token_keys (id, secret, created_at) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`

func tokenKeyLabel(id int64) string { return "token key " + strconv.FormatInt(id, 10) }

func newTokenKey(master *seal.Key, id int64) []byte {
	secret := make([]byte, 32)
	rand.Read(secret)
	return master.Seal(tokenKeyLabel(id), secret)
}

// loadTokenKeys returns every key, oldest first, and makes the first if there is none.
func loadTokenKeys(ctx context.Context, db *store.DB, master *seal.Key) ([]tokenKey, error) {
	keys, err := store.Collect(ctx, db, func(row store.Row) (tokenKey, error) {
		var id, createdAt int64
		var sealed []byte
		if err := row.Scan(&id, &sealed, &createdAt); err != nil {
			return tokenKey{}, err
		}
		secret, err := master.Open(tokenKeyLabel(id), sealed)
		return tokenKey{id: keyID(id), secret: secret, createdAt: time.UnixMilli(createdAt)}, err
	}, `SELECT id, secret, created_at FROM token_keys ORDER BY id`)
	if err != nil {
		return nil, err
	}
	if len(keys) == 0 {
		if err := db.Exec(ctx, insertTokenKey, int64(1), newTokenKey(master, 1), db.Now().UnixMilli()); err != nil {
			return nil, err
		}
		return loadTokenKeys(ctx, db, master)
	}
	for i, successor := range keys[1:] {
		keys[i].retiredAt = successor.createdAt
	}
	return keys, nil
}

func keyID(id int64) string { return "k" + strconv.FormatInt(id, 10) }

// RotateTokenKey makes every host sign with a new key, and returns its kid.
// Tokens signed before live out their time.
func RotateTokenKey(ctx context.Context, db *store.DB, master *seal.Key) (kid string, err error) {
	keys, err := loadTokenKeys(ctx, db, master)
	if err != nil {
		return "", err
	}
	next := int64(len(keys) + 1)
	var w store.Write
	w.MustChange(errors.New("the token key was rotated by someone else at the same moment"),
		insertTokenKey, next, newTokenKey(master, next), db.Now().UnixMilli())
	w.Invalidate(store.EveryTenant)
	return keyID(next), db.Commit(ctx, &w)
}
