package idempotency

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"slices"

	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/store"
)

// lookup is short because its index is written in random order.
type lookup [16]byte

// record is the row of one request. The row holds nothing readable: its lookup
// is a keyed hash, and the digest, status and body are sealed together.
type record struct {
	store  *Store
	lookup lookup
	digest [sha256.Size]byte
}

var errRecorded = errors.New("another request recorded its answer under this Idempotency-Key")

func (s *Store) recordOf(request Request) record {
	name := hash(s.lookupKey, request.Tenant, request.Endpoint, request.Key)
	return record{store: s, lookup: lookup(name[:]), digest: hash(request.Body, request.Subject, request.Target)}
}

// hash puts each part's length before it, so that no two lists of parts agree.
func hash(last []byte, parts ...string) [sha256.Size]byte {
	text := make([]byte, 0, 512)
	for _, part := range parts {
		text = append(binary.AppendUvarint(text, uint64(len(part))), part...)
	}
	return sha256.Sum256(append(text, last...))
}

func (r record) label() string { return "idempotency " + hex.EncodeToString(r.lookup[:]) }

func (r record) write(w *store.Write, answer Answer) {
	plain := slices.Concat(r.digest[:], binary.BigEndian.AppendUint16(nil, uint16(answer.Status)), answer.Body)
	w.MustChange(errRecorded, `INSERT INTO idempotency (id, lookup, answer) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`,
		r.store.db.NewKey(), r.lookup[:], r.store.key.Seal(r.label(), plain))
}

// read returns store.ErrNoRows if nothing is recorded.
func (r record) read(ctx context.Context) (Answer, error) {
	var sealed []byte
	if err := r.store.db.QueryRow(ctx, `SELECT answer FROM idempotency WHERE lookup = $1`, r.lookup[:]).Scan(&sealed); err != nil {
		return Answer{}, err
	}
	r.store.firsts.Store(0)
	plain, err := r.store.key.Open(r.label(), sealed)
	if err != nil {
		return Answer{}, err
	}
	rest, same := bytes.CutPrefix(plain, r.digest[:])
	if !same {
		return Answer{}, fault.New(fault.IdempotencyKeyMismatch,
			"this Idempotency-Key was used for a different request, or by a different caller; send a new key")
	}
	return Answer{Status: int(binary.BigEndian.Uint16(rest)), Body: rest[2:], Replayed: true}, nil
}
