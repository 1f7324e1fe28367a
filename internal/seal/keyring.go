package seal

import (
	"context"
	"crypto/hmac"
	"errors"
	"fmt"
	"log/slog"

	"github.com/go-json-experiment/json"

	"github.com/wophost/wophost/internal/store"
)

// keyring is stored as JSON, sealed under the master key.
type keyring struct {
	Root [KeyBytes]byte `json:"root"`
	// Data holds the data keys, the newest first. Each rotation adds one.
	Data [][KeyBytes]byte `json:"data"`
	// Format1 is empty unless the first release wrote to the database. Root is then the master key that it had.
	Format1 format1State `json:"format1,omitempty"`
}

// openKeyring takes the master key as text, and source as its name in errors.
func openKeyring(ctx context.Context, db *store.DB, source, text string) (*keyring, error) {
	master, err := Parse(source, text)
	if err != nil {
		return nil, err
	}
	wrongKey := fmt.Errorf("%s %w", source, ErrWrongKey)
	first := keyring{Root: randomKey(), Data: [][KeyBytes]byte{randomKey()}}
	check, err := store.Column[[]byte](db.QueryRow(ctx, `SELECT value FROM settings WHERE name = $1`, checkSetting))
	switch {
	case errors.Is(err, store.ErrNoRows):
	case err != nil:
		return nil, err
	case !hmac.Equal(check, master.Derive(checkSetting)):
		return nil, wrongKey
	default:
		// Later releases store the keyring before the check, so if there is none, the first release was here.
		first.Root, first.Format1 = [KeyBytes]byte(master.root), format1Shared
	}
	sealed, err := first.seal(master)
	if err != nil {
		return nil, err
	}
	if sealed, err = db.Setting(ctx, keyringSetting, sealed); err != nil {
		return nil, err
	}
	plain, err := master.Open(keyringSetting, sealed)
	if err != nil {
		return nil, wrongKey
	}
	if _, err := db.Setting(ctx, checkSetting, master.Derive(checkSetting)); err != nil {
		return nil, err
	}
	var ring keyring
	return &ring, json.Unmarshal(plain, &ring, json.RejectUnknownMembers(true))
}

func (r *keyring) seal(master *Key) ([]byte, error) {
	plain, err := json.Marshal(r)
	return master.Seal(keyringSetting, plain), err
}

// save makes master the database's master key, in one commit.
func (r *keyring) save(ctx context.Context, db *store.DB, master *Key) error {
	sealed, err := r.seal(master)
	if err != nil {
		return err
	}
	const set = `UPDATE settings SET value = $2 WHERE name = $1`
	var w store.Write
	w.Exec(set, keyringSetting, sealed)
	w.Exec(set, checkSetting, master.Derive(checkSetting))
	return db.Commit(ctx, &w)
}

func (r *keyring) key(log *slog.Logger) *Key {
	key := &Key{root: r.Root[:]}
	for _, data := range r.Data {
		key.data = append(key.data, newCipher(data[:]))
	}
	if r.Format1 != "" {
		key.format1 = &format1Key{aead: NewKey(r.Root).data[0], state: r.Format1, log: log}
	}
	return key
}
