// Package seal keeps secrets under the master key, so that a copy of the
// database alone reveals none of them.
//
// The master key seals one thing, the keyring, which is a row of the database.
// The keyring's data keys seal everything else, and its root is what Derive
// starts from. So a new master key needs no list of what is sealed where, and
// changes nothing that was derived: a new sealed column needs only Seal and Open.
//
// The first release had no keyring, and used the master key itself. format1.go
// deals with what it wrote.
package seal

import (
	"crypto/cipher"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"math"

	"golang.org/x/crypto/chacha20poly1305"

	"github.com/wophost/wophost/internal/fault"
)

// KeyBytes is the length of a master key.
const KeyBytes = 32

// Key seals, opens and derives. It is safe for concurrent use.
type Key struct {
	root []byte
	// data holds the data keys, the newest first. It seals, and any of them opens.
	data []cipher.AEAD
	// format1 is nil unless the first release wrote to the database.
	format1 *format1Key
}

// NewKey returns a key that has no keyring, and works from the given bytes alone.
func NewKey(root [KeyBytes]byte) *Key {
	key := &Key{root: root[:]}
	key.data = []cipher.AEAD{newCipher(key.Derive("seal"))}
	return key
}

// The 192-bit nonces of XChaCha20 can be random however many values are sealed.
func newCipher(key []byte) cipher.AEAD {
	aead, err := chacha20poly1305.NewX(key)
	if err != nil {
		panic(err) // only for a key of another length
	}
	return aead
}

// Derive returns 32 bytes that depend only on the database's root and the purpose.
func (k *Key) Derive(purpose string) []byte {
	mac := hmac.New(sha256.New, k.root)
	mac.Write([]byte(purpose))
	return mac.Sum(nil)
}

// Seal encrypts plain. The label says what it is and whose, such as
// "webhook-secret acme", so that a value moved to another row does not open.
func (k *Key) Seal(label string, plain []byte) []byte {
	aead := k.data[0]
	if k.format1.seals(label) {
		aead = k.format1.aead
	}
	nonce := make([]byte, aead.NonceSize(), aead.NonceSize()+len(plain)+aead.Overhead())
	rand.Read(nonce)
	return aead.Seal(nonce, nonce, plain, []byte(label))
}

// Open decrypts what Seal made under the same label.
func (k *Key) Open(label string, sealed []byte) ([]byte, error) {
	for _, aead := range k.data {
		if plain, ok := open(aead, label, sealed); ok {
			return plain, nil
		}
	}
	if plain, ok := k.format1.open(label, sealed); ok {
		return plain, nil
	}
	return nil, fmt.Errorf("open %s: the value is damaged, or was sealed under another key", label)
}

func open(aead cipher.AEAD, label string, sealed []byte) (plain []byte, ok bool) {
	size := aead.NonceSize()
	if len(sealed) < size {
		return nil, false
	}
	plain, err := aead.Open(nil, sealed[:size], sealed[size:], []byte(label))
	return plain, err == nil
}

// Cursor hides a position in a list. The list names what is paged and for whom.
func (k *Key) Cursor(list string, position int64) string {
	return base64.RawURLEncoding.EncodeToString(k.Seal("cursor "+list, binary.BigEndian.AppendUint64(nil, uint64(position))))
}

// Position reads a cursor that this host minted for the same list. Lists run
// from the highest key down, so no cursor gives a position above every key.
func (k *Key) Position(list, cursor string) (int64, error) {
	if cursor == "" {
		return math.MaxInt64, nil
	}
	sealed, err := base64.RawURLEncoding.DecodeString(cursor)
	if err == nil {
		var plain []byte
		if plain, err = k.Open("cursor "+list, sealed); err == nil {
			return int64(binary.BigEndian.Uint64(plain)), nil
		}
	}
	return 0, fault.Invalid("cursor", "this cursor was not issued for this list; start again without it")
}
