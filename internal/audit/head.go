package audit

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
)

// head is the end of one tenant's chain.
type head struct {
	tenant string
	seq    int64
	hash   string
	// anchored is the last checkpoint's sequence number.
	anchored int64
	// anchorBy is when the next checkpoint is due, or 0 when no entry awaits one.
	anchorBy int64
	// storedMAC is what a writer compares and swaps.
	storedMAC string
	// forged says that the stored head could not be trusted, so this one
	// describes whatever rows are there.
	forged bool
}

func (l *Log) headMAC(h *head) string {
	return l.mac(fmt.Sprintf("head %s %d %s %d %d", h.tenant, h.seq, h.hash, h.anchored, h.anchorBy))
}

func (l *Log) readHead(ctx context.Context, tenant string) (*head, error) {
	h, found := &head{tenant: tenant}, head{tenant: tenant, forged: true}
	// One statement, so that another host's commit cannot fall between the parts.
	err := l.db.QueryRow(ctx, `SELECT coalesce(h.seq, 0), coalesce(h.hash, ''), coalesce(h.anchored, 0), coalesce(h.anchor_by, 0), coalesce(h.mac, ''),
			coalesce((SELECT max(seq) FROM audit_entries WHERE tenant = $1), 0),
			coalesce((SELECT hash FROM audit_entries WHERE tenant = $1 ORDER BY seq DESC LIMIT 1), ''),
			coalesce((SELECT max(seq) FROM audit_checkpoints WHERE tenant = $1), 0)
		FROM (SELECT 1) AS one LEFT JOIN audit_heads h ON h.tenant = $1`, tenant).
		Scan(&h.seq, &h.hash, &h.anchored, &h.anchorBy, &h.storedMAC, &found.seq, &found.hash, &found.anchored)
	if err != nil {
		return nil, err
	}
	genuine := sameMAC(h.storedMAC, l.headMAC(h)) || h.storedMAC == "" && h.seq == 0
	if genuine && found.seq <= h.seq && found.anchored <= h.anchored {
		return h, nil
	}
	found.seq, found.storedMAC = max(found.seq, found.anchored), h.storedMAC
	return &found, nil
}

func hashOf(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])
}

// merkleRoot hashes neighbours as hex text and promotes an odd one out, as the
// protocol fixes it. It overwrites level.
func merkleRoot(level []string) string {
	if len(level) == 0 {
		return hashOf("")
	}
	for len(level) > 1 {
		parents := level[:0]
		for i := 0; i < len(level); i += 2 {
			if i+1 == len(level) {
				parents = append(parents, level[i])
			} else {
				parents = append(parents, hashOf(level[i]+level[i+1]))
			}
		}
		level = parents
	}
	return level[0]
}
