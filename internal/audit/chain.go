package audit

import (
	"context"
	"crypto/ed25519"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/loop"
	"github.com/wophost/wophost/internal/store"
)

const (
	// batchSize keeps one pass from holding up the writer.
	batchSize = 200
	// anchorAfter leaves room for a slow pass inside the advertised interval.
	anchorAfter = CheckpointInterval - time.Minute
	// tampered is the action of an entry that records tampering.
	tampered = "audit.tampered"
)

var errOvertaken = errors.New("another host extended the audit chain first")

// Run chains and anchors entries until ctx ends. Nothing wakes it: a second's
// worth of entries shares one commit.
func (l *Log) Run(ctx context.Context) {
	loop.Run(store.ForJob(ctx, "audit"), l.log, "chain the audit log", nil, func(ctx context.Context) (time.Duration, error) {
		return time.Second, l.catchUp(ctx)
	})
}

// catchUp chains what was queued before the call and signs what is due.
func (l *Log) catchUp(ctx context.Context) error {
	began := l.db.NewKey()
	for {
		batch, err := l.link(ctx)
		if errors.Is(err, errOvertaken) {
			continue
		}
		if err != nil || len(batch) < batchSize || batch[len(batch)-1] > began {
			return err
		}
	}
}

// link moves one batch from the queue to the chains and returns its keys.
func (l *Log) link(ctx context.Context) ([]int64, error) {
	l.linking.Lock()
	defer l.linking.Unlock()
	keys, waiting, err := l.readQueue(ctx)
	if err != nil {
		return nil, err
	}
	due, err := store.Collect(ctx, l.db, store.Column[string],
		`SELECT tenant FROM audit_heads WHERE anchor_by > 0 AND anchor_by <= $1 ORDER BY anchor_by LIMIT $2`, l.db.Now().UnixMilli(), batchSize)
	if err != nil {
		return nil, err
	}
	// In order, so that two hosts cannot deadlock on each other's heads.
	tenants := slices.AppendSeq(due, maps.Keys(waiting))
	slices.Sort(tenants)
	var w store.Write
	for _, tenant := range slices.Compact(tenants) {
		if err := l.extend(ctx, &w, tenant, waiting[tenant]); err != nil {
			return nil, err
		}
	}
	if len(keys) > 0 {
		w.MustChange(errOvertaken, `DELETE FROM audit_queue WHERE id IN {keys}($1){/keys}
			AND (SELECT count(*) FROM audit_queue WHERE id IN {keys}($1){/keys}) = $2`, store.KeyList(keys), len(keys))
	}
	return keys, l.db.Commit(ctx, &w)
}

func (l *Log) readQueue(ctx context.Context) (keys []int64, waiting map[string][]string, err error) {
	waiting = map[string][]string{}
	err = l.db.Query(ctx, func(row store.Row) error {
		var (
			id                int64
			tenant, text, mac string
		)
		if err := row.Scan(&id, &tenant, &text, &mac); err != nil {
			return err
		}
		keys = append(keys, id)
		if sameMAC(mac, l.queueMAC(id, tenant, text)) {
			waiting[tenant] = append(waiting[tenant], text)
			return nil
		}
		var entry Chained
		_ = json.Unmarshal([]byte(text), &entry) // what it can read is enough
		// The row names its tenant twice, and either may be the part that was changed.
		for _, suspect := range slices.Compact([]string{tenant, entry.Tenant}) {
			if ids.CheckTenant(suspect) == nil {
				waiting[suspect] = append(waiting[suspect], l.alarm(suspect, "an entry was altered before it was chained"))
			}
		}
		return nil
	}, `SELECT id, tenant, entry, mac FROM audit_queue ORDER BY id LIMIT $1`, batchSize)
	return keys, waiting, err
}

func (l *Log) alarm(tenant, what string) string {
	l.log.Error("the audit log has been tampered with", "tenant", tenant, "found", what)
	return l.dated(Entry{Tenant: tenant, Actor: "wophost", Action: tampered, Detail: what}).canonical()
}

// extend adds to w the tenant's new entries, any checkpoint that is due, and the new head.
func (l *Log) extend(ctx context.Context, w *store.Write, tenant string, entries []string) error {
	h, err := l.readHead(ctx, tenant)
	if err != nil {
		return err
	}
	if h.forged {
		entries = slices.Insert(entries, 0, l.alarm(tenant, "the end of the chain was altered"))
	}
	now := l.db.Now()
	overdue := h.anchorBy > 0 && h.anchorBy <= now.UnixMilli()
	var leaves []string
	if overdue || h.seq-h.anchored+int64(len(entries)) >= CheckpointEntries {
		leaves, err = store.Collect(ctx, l.db, store.Column[string],
			`SELECT hash FROM audit_entries WHERE tenant = $1 AND seq > $2 AND seq <= $3 ORDER BY seq`, tenant, h.anchored, h.seq)
		if err != nil {
			return err
		}
	}

	// This claim on the head comes first, because it is what shuts out another host.
	w.MustChange(errOvertaken, `INSERT INTO audit_heads (tenant, seq, hash, anchored, anchor_by, mac) VALUES ($1, 0, '', 0, 0, '')
		ON CONFLICT (tenant) DO UPDATE SET seq = audit_heads.seq WHERE audit_heads.mac = $2`, tenant, h.storedMAC)
	for _, entry := range entries {
		text := placed(entry, h.seq+1, h.hash)
		h.seq, h.hash = h.seq+1, hashOf(text)
		w.Insert(`INSERT INTO audit_entries (tenant, seq, entry, hash) VALUES ($1, $2, $3, $4)`, tenant, h.seq, text, h.hash)
		leaves = append(leaves, h.hash)
		if h.anchorBy == 0 {
			h.anchorBy = now.Add(anchorAfter).UnixMilli()
		}
		if h.seq-h.anchored >= CheckpointEntries {
			l.anchor(w, h, leaves)
			leaves = nil
		}
	}
	if overdue && h.seq > h.anchored {
		l.anchor(w, h, leaves)
	}
	w.Exec(`UPDATE audit_heads SET seq = $2, hash = $3, anchored = $4, anchor_by = $5, mac = $6 WHERE tenant = $1`,
		tenant, h.seq, h.hash, h.anchored, h.anchorBy, l.headMAC(h))
	return nil
}

// anchor signs a checkpoint over the leaves, which end at the head.
func (l *Log) anchor(w *store.Write, h *head, leaves []string) {
	root := merkleRoot(leaves)
	// A stored hash that is not hex was tampered with, and Verify will say so.
	message, _ := hex.DecodeString(root)
	w.Exec(`INSERT INTO audit_checkpoints (tenant, seq, root, signature) VALUES ($1, $2, $3, $4)`,
		h.tenant, h.seq, root, base64.StdEncoding.EncodeToString(ed25519.Sign(l.signer(), message)))
	h.anchored, h.anchorBy = h.seq, 0
}
