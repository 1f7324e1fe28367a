package audit

import (
	"context"
	"crypto/ed25519"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/fair"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/store"
)

// Result is the protocol's audit-verify-result.
type Result struct {
	FromSeq          int64        `json:"fromSeq"`
	ToSeq            int64        `json:"toSeq"`
	ChainValid       bool         `json:"chainValid"`
	CheckpointsValid bool         `json:"checkpointsValid"`
	Checkpoints      []Checkpoint `json:"checkpoints"`
	Anomalies        []Anomaly    `json:"anomalies"`
}

// Checkpoint is a signed Merkle root over the entries since the one before.
type Checkpoint struct {
	ID         string `json:"checkpoint"`
	AtSequence int64  `json:"atSequence"`
	MerkleRoot string `json:"merkleRoot"`
	Signature  string `json:"signature"`
}

// Anomaly is one sign of tampering.
type Anomaly struct {
	AtSeq int64  `json:"atSeq"`
	Kind  string `json:"kind"`
	// The hashes are a JSON string or null, and present only on a ChainBreak.
	ExpectedPrevHash jsontext.Value `json:"expectedPrevHash,omitzero"`
	ActualPrevHash   jsontext.Value `json:"actualPrevHash,omitzero"`
	Checkpoint       string         `json:"checkpoint,omitempty"`
	Detail           string         `json:"detail,omitempty"`
}

// The kinds of Anomaly.
const (
	ChainBreak       = "chain-break"
	HashMismatch     = "hash-mismatch"
	MissingEntry     = "missing-entry"
	MerkleMismatch   = "merkle-mismatch"
	SignatureInvalid = "signature-invalid"
)

const maxAnomalies = 100

// Verify checks the tenant's entries numbered from..to; the first is 1. It
// reads on to the checkpoints on either side, because those are what vouch for
// the range. The result's ToSeq stops at the end of the chain.
func (l *Log) Verify(ctx context.Context, tenant string, from, to int64) (Result, error) {
	if from < 0 || to < from {
		return Result{}, fault.Invalid("toSeq", "fromSeq must be 0 or more, and toSeq no less than fromSeq")
	}
	if err := l.catchUp(ctx); err != nil {
		return Result{}, err
	}
	h, err := l.readHead(ctx, tenant)
	if err != nil {
		return Result{}, err
	}
	v := verifier{Log: l, tenant: tenant, result: Result{FromSeq: from, ToSeq: max(from, min(to, h.seq)), CheckpointsValid: true}}
	if err := v.walk(ctx, h); err != nil {
		return Result{}, err
	}
	if h.forged {
		v.report(Anomaly{AtSeq: h.seq, Kind: HashMismatch, Detail: "the end of the chain was altered"})
	}
	v.result.ChainValid = len(v.result.Anomalies) == 0
	return v.result, nil
}

type verifier struct {
	*Log
	tenant string
	result Result
	// seq and hash are those of the last entry read; hash is nil before the first.
	seq  int64
	hash *string
	// linked is false when the entry before the next one was not read.
	linked bool
	leaves []string
	// votes are those of the page being read that say what their voter saw.
	votes []Chained
}

func (v *verifier) report(anomaly Anomaly) {
	if len(v.result.Anomalies) < maxAnomalies {
		v.result.Anomalies = append(v.result.Anomalies, anomaly)
	}
}

func (v *verifier) walk(ctx context.Context, h *head) error {
	from, to := v.result.FromSeq, v.result.ToSeq
	err := v.db.QueryRow(ctx, `SELECT coalesce(max(seq), 0) FROM audit_checkpoints WHERE tenant = $1 AND seq < $2 AND seq <= $3`,
		v.tenant, from, h.anchored).Scan(&v.seq)
	if err != nil {
		return err
	}
	v.linked = v.seq == 0
	checkpoints, err := store.Collect(ctx, v.db, scanCheckpoint, `SELECT seq, root, signature FROM audit_checkpoints
		WHERE tenant = $1 AND seq > $2 AND seq <= $3
		AND seq <= coalesce((SELECT min(seq) FROM audit_checkpoints WHERE tenant = $1 AND seq >= $4), $3) ORDER BY seq`,
		v.tenant, v.seq, h.anchored, to)
	if err != nil {
		return err
	}
	for _, checkpoint := range checkpoints {
		if err := v.readThrough(ctx, checkpoint.AtSequence); err != nil {
			return err
		}
		v.checkCheckpoint(checkpoint)
	}
	if v.seq >= to {
		return nil
	}
	if v.seq < h.anchored {
		v.result.CheckpointsValid = false
		v.report(Anomaly{AtSeq: h.anchored, Kind: MissingEntry, Detail: "the checkpoint at this entry is missing"})
	}
	if err := v.readThrough(ctx, h.seq); err != nil {
		return err
	}
	if v.linked && v.hash != nil && *v.hash != h.hash {
		v.report(Anomaly{AtSeq: h.seq, Kind: HashMismatch, Detail: "the chain does not end where its head says"})
	}
	return nil
}

func scanCheckpoint(row store.Row) (c Checkpoint, err error) {
	err = row.Scan(&c.AtSequence, &c.MerkleRoot, &c.Signature)
	c.ID = "cp-" + strconv.FormatInt(c.AtSequence, 10)
	return c, err
}

// readThrough checks each entry up to last, a page at a time so that it holds no connection for long.
func (v *verifier) readThrough(ctx context.Context, last int64) error {
	work := fair.Computation{Tenant: v.tenant}
	defer work.Rest()
	for v.seq < last {
		if err := work.Pace(ctx); err != nil {
			return err
		}
		before := v.seq
		err := v.db.Query(ctx, v.checkEntry, `SELECT seq, entry, hash FROM audit_entries
			WHERE tenant = $1 AND seq > $2 AND seq <= $3 ORDER BY seq LIMIT $4`, v.tenant, v.seq, last, CheckpointEntries)
		if err == nil {
			err = v.checkPendingVotes(ctx)
		}
		if err != nil {
			return err
		}
		if v.seq == before {
			v.skipTo(last)
		}
	}
	return nil
}

func (v *verifier) skipTo(seq int64) {
	v.report(Anomaly{AtSeq: v.seq + 1, Kind: MissingEntry, Detail: fmt.Sprintf("entries %d to %d are missing", v.seq+1, seq)})
	v.seq, v.linked = seq, false
}

func (v *verifier) checkEntry(row store.Row) error {
	var (
		seq          int64
		text, stored string
		entry        Chained
	)
	if err := row.Scan(&seq, &text, &stored); err != nil {
		return err
	}
	if seq > v.seq+1 {
		v.skipTo(seq - 1)
	}
	hash := hashOf(text)
	switch unreadable := json.Unmarshal([]byte(text), &entry) != nil; {
	case unreadable || hash != stored || entry.Seq != seq || entry.Tenant != v.tenant:
		v.report(Anomaly{AtSeq: seq, Kind: HashMismatch, Detail: "this entry was altered"})
	case entry.Action == tampered:
		v.report(Anomaly{AtSeq: seq, Kind: HashMismatch, Detail: "the host recorded tampering here"})
	case entry.Revision != nil && seq >= v.result.FromSeq && seq <= v.result.ToSeq:
		v.votes = append(v.votes, entry)
	}
	if expected, actual := nullable(v.hash), nullable(entry.PrevHash); v.linked && string(expected) != string(actual) {
		v.report(Anomaly{AtSeq: seq, Kind: ChainBreak, ExpectedPrevHash: expected, ActualPrevHash: actual})
	}
	v.seq, v.hash, v.linked, v.leaves = seq, &hash, true, append(v.leaves, hash)
	return nil
}

func nullable(hash *string) jsontext.Value {
	text, _ := json.Marshal(hash) // it is hex, or came from valid JSON
	return text
}

func (v *verifier) checkCheckpoint(c Checkpoint) {
	fail := func(kind string) {
		v.result.CheckpointsValid = false
		v.report(Anomaly{AtSeq: c.AtSequence, Kind: kind, Checkpoint: c.ID})
	}
	if merkleRoot(v.leaves) != c.MerkleRoot {
		fail(MerkleMismatch)
	}
	v.leaves = v.leaves[:0]
	root, badRoot := hex.DecodeString(c.MerkleRoot)
	signature, badSignature := base64.StdEncoding.DecodeString(c.Signature)
	if badRoot != nil || badSignature != nil || !ed25519.Verify(v.signer().Public().(ed25519.PublicKey), root, signature) {
		fail(SignatureInvalid)
	}
	if c.AtSequence <= v.result.ToSeq {
		v.result.Checkpoints = append(v.result.Checkpoints, c)
	}
}
