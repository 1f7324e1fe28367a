// Package seal keeps secrets under the master key, so that a copy of the
// database alone reveals none of them.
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

// Key is the master key. It is safe for concurrent use.
type Key struct {
	master []byte
	aead   cipher.AEAD
}

// NewKey returns the key with the given bytes.
func NewKey(master [KeyBytes]byte) *Key {
	key := &Key{master: master[:]}
	// The 192-bit nonces of XChaCha20 can be random however many values are sealed.
	aead, err := chacha20poly1305.NewX(key.Derive("seal"))
	if err != nil {
		panic(err) // only for a key of another length
	}
	key.aead = aead
	return key
}

// Derive returns 32 bytes that depend only on the master key and the purpose.
func (k *Key) Derive(purpose string) []byte {
	mac := hmac.New(sha256.New, k.master)
	mac.Write([]byte(purpose))
	return mac.Sum(nil)
}

// Seal encrypts plain. The label says what it is and whose, such as
// "webhook-secret acme", so that a value moved to another row does not open.
func (k *Key) Seal(label string, plain []byte) []byte {
	nonce := make([]byte, k.aead.NonceSize(), k.aead.NonceSize()+len(plain)+k.aead.Overhead())
	rand.Read(nonce)
	return k.aead.Seal(nonce, nonce, plain, []byte(label))
}

// Open decrypts what Seal made under the same label.
func (k *Key) Open(label string, sealed []byte) ([]byte, error) {
	size := k.aead.NonceSize()
	if len(sealed) < size {
		return nil, fmt.Errorf("open %s: the sealed value is cut short", label)
	}
	plain, err := k.aead.Open(nil, sealed[:size], sealed[size:], []byte(label))
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", label, err)
	}
	return plain, nil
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
