package journal

import (
	"crypto/sha256"
	"encoding/hex"
	"hash"
)

// Digest is the running hash of a log's events, which the audit log keeps with each vote.
type Digest struct {
	Events int64
	hash   hash.Hash
	head   []byte
}

// NewDigest returns the digest of no events.
func NewDigest() *Digest { return &Digest{hash: sha256.New()} }

// Add takes the log's next record.
func (d *Digest) Add(r Record) {
	if !r.IsEvent() {
		return
	}
	d.Events++
	d.head = append(append(append(append(d.head[:0], '\n'), r.Kind...), '\t'), r.NodeID...)
	d.head = append(d.head, '\t')
	d.hash.Write(d.head)
	d.hash.Write(r.Payload)
}

func (d *Digest) String() string { return hex.EncodeToString(d.hash.Sum(nil)) }
