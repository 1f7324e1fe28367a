package audit_test

import (
	"crypto/ed25519"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"math"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/audit"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/seal"
	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/store/storetest"
)

type trail struct {
	*audit.Log
	t     *testing.T
	db    *store.DB
	clock *storetest.Clock
}

var masterKey = seal.NewKey([32]byte{7})

func open(t *testing.T) trail {
	clock, options := new(storetest.Clock), storetest.Migrated(t)
	options.Clock = clock.Now
	db := storetest.OpenWith(t, options)
	return trail{audit.New(audit.Options{DB: db, Key: masterKey}), t, db, clock}
}

func (tr trail) record(tenant string, count int) {
	var w store.Write
	for i := range count {
		tr.Record(&w, audit.Entry{Tenant: tenant, Actor: "alice", Action: "vote", Target: strconv.Itoa(i), Surface: "api"})
	}
	if err := tr.db.Commit(tr.t.Context(), &w); err != nil {
		tr.t.Error(err)
	}
}

func (tr trail) verify(tenant string, from, to int64) audit.Result {
	result, err := tr.Verify(tr.t.Context(), tenant, from, to)
	if err != nil {
		tr.t.Error(err)
	}
	return result
}

func (tr trail) verifyAll() audit.Result { return tr.verify("acme", 0, math.MaxInt64) }

// anchor chains what is queued and lets its checkpoint fall due.
func (tr trail) anchor() {
	tr.verifyAll()
	tr.clock.Advance(audit.CheckpointInterval)
	tr.verifyAll()
}

func (tr trail) exec(query string, args ...any) {
	tr.t.Helper()
	if err := tr.db.Exec(tr.t.Context(), query, args...); err != nil {
		tr.t.Fatal(err)
	}
}

func hexHash(text []byte) string {
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:])
}

func TestAnOutsiderCanCheckTheListAgainstACheckpoint(t *testing.T) {
	tr := open(t)
	var w store.Write
	for _, detail := range []string{"", "<b>ü\u2028\x00\"</b>", "cut \xff"} {
		tr.Record(&w, audit.Entry{Tenant: "acme", Actor: "alice", Action: "vote", Detail: detail})
	}
	if err := tr.db.Commit(t.Context(), &w); err != nil {
		t.Fatal(err)
	}
	tr.anchor()
	page, err := tr.List(t.Context(), "acme", audit.Filter{})
	if err != nil {
		t.Fatal(err)
	}
	var hashes []string
	for i, entry := range slices.Backward(page.Entries) {
		text, _ := json.Marshal(entry)
		if err := (*jsontext.Value)(&text).Canonicalize(); err != nil {
			t.Fatal(err)
		}
		hashes = append(hashes, hexHash(text))
		if i > 0 && *page.Entries[i-1].PrevHash != hexHash(text) {
			t.Errorf("entry %d is not the next one's prevHash", entry.Seq)
		}
	}
	root := hexHash([]byte(hexHash([]byte(hashes[0]+hashes[1])) + hashes[2]))
	result := tr.verifyAll()
	if !result.ChainValid || len(result.Checkpoints) != 1 || result.Checkpoints[0].MerkleRoot != root {
		t.Fatalf("want root %s, got %+v", root, result)
	}
	der, _ := base64.StdEncoding.DecodeString(tr.PublicKey())
	public, err := x509.ParsePKIXPublicKey(der)
	message, _ := hex.DecodeString(root)
	signature, _ := base64.StdEncoding.DecodeString(result.Checkpoints[0].Signature)
	if err != nil || !ed25519.Verify(public.(ed25519.PublicKey), message, signature) {
		t.Errorf("the signature does not verify: %v", err)
	}
}

func TestEveryKindOfTamperingIsCaughtAndStaysCaught(t *testing.T) {
	const forge = `UPDATE audit_entries SET entry = replace(entry, 'alice', 'mallory') WHERE tenant = 'acme' AND seq = `
	statement := func(query string) func(trail) { return func(tr trail) { tr.exec(query) } }
	rehashed := func(seq string) func(trail) {
		return func(tr trail) {
			tr.exec(forge + seq)
			var text []byte
			if err := tr.db.QueryRow(tr.t.Context(), `SELECT entry FROM audit_entries WHERE tenant = 'acme' AND seq = `+seq).Scan(&text); err != nil {
				tr.t.Fatal(err)
			}
			tr.exec(`UPDATE audit_entries SET hash = $1 WHERE tenant = 'acme' AND seq = `+seq, hexHash(text))
		}
	}
	queued := func(change string) func(trail) {
		return func(tr trail) {
			tr.record("acme", 1)
			tr.exec(`UPDATE audit_queue SET ` + change)
		}
	}
	// Entries 1 to 4 are anchored, and 5 and 6 only chained.
	for name, test := range map[string]struct {
		tamper func(trail)
		want   string
	}{
		"AnchoredEntryAltered":  {statement(forge + "2"), audit.HashMismatch},
		"AnchoredEntryRehashed": {rehashed("4"), audit.MerkleMismatch},
		"ChainedEntryRehashed":  {rehashed("5"), audit.ChainBreak},
		"LastEntryRehashed":     {rehashed("6"), audit.HashMismatch},
		"EntryDeleted":          {statement(`DELETE FROM audit_entries WHERE tenant = 'acme' AND seq = 3`), audit.MissingEntry},
		"TailDeleted":           {statement(`DELETE FROM audit_entries WHERE tenant = 'acme' AND seq > 4`), audit.MissingEntry},
		"EntryAppended":         {statement(`INSERT INTO audit_entries VALUES ('acme', 7, '{}', 'x')`), audit.HashMismatch},
		"CheckpointDeleted":     {statement(`DELETE FROM audit_checkpoints WHERE tenant = 'acme'`), audit.MissingEntry},
		"SignatureReplaced":     {statement(`UPDATE audit_checkpoints SET signature = 'AAAA' WHERE tenant = 'acme'`), audit.SignatureInvalid},
		"HeadAltered":           {statement(`UPDATE audit_heads SET anchor_by = 0 WHERE tenant = 'acme'`), audit.HashMismatch},
		"HeadDeleted":           {statement(`DELETE FROM audit_heads WHERE tenant = 'acme'`), audit.HashMismatch},
		"QueuedEntryAltered":    {queued(`entry = replace(entry, 'alice', 'mallory')`), audit.HashMismatch},
		"QueuedEntryGarbled":    {queued(`entry = 'x'`), audit.HashMismatch},
		"QueuedEntryMoved":      {queued(`tenant = 'elsewhere'`), audit.HashMismatch},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tr := open(t)
			tr.record("acme", 4)
			tr.record("other", 1)
			tr.anchor()
			tr.record("acme", 2)
			if result := tr.verifyAll(); !result.ChainValid || result.ToSeq != 6 {
				t.Fatalf("before: %+v", result)
			}
			test.tamper(tr)
			result := tr.verifyAll()
			if result.ChainValid || !slices.ContainsFunc(result.Anomalies, func(a audit.Anomaly) bool { return a.Kind == test.want }) {
				t.Errorf("want %s, got %+v", test.want, result)
			}
			tr.record("acme", 1)
			tr.record("other", 1)
			tr.anchor()
			if tr.verifyAll().ChainValid {
				t.Error("a later checkpoint vouched for the forgery")
			}
			if other := tr.verify("other", 0, 100); !other.ChainValid || other.ToSeq != 2 {
				t.Errorf("another tenant suffered: %+v", other)
			}
		})
	}
}

func TestHostsChainingAtOnceKeepEveryEntryOnceAndTheCadence(t *testing.T) {
	tr := open(t)
	var hosts sync.WaitGroup
	for range 3 {
		peer := tr
		peer.Log = audit.New(audit.Options{DB: tr.db, Key: masterKey})
		hosts.Go(func() {
			for range 5 {
				peer.record("acme", 140)
				if result := peer.verify("acme", 0, 1); !result.ChainValid {
					t.Errorf("while others write: %+v", result.Anomalies)
				}
			}
		})
	}
	hosts.Wait()
	for _, test := range []struct {
		from, to int64
		want     string
	}{{0, math.MaxInt64, "2100 [1000 2000]"}, {0, 100, "100 []"}, {1000, 1500, "1500 [1000]"}, {1001, 2000, "2000 [2000]"}, {5000, 6000, "5000 []"}} {
		result := tr.verify("acme", test.from, test.to)
		var at []int64
		for _, checkpoint := range result.Checkpoints {
			at = append(at, checkpoint.AtSequence)
		}
		if got := fmt.Sprint(result.ToSeq, at); got != test.want || !result.ChainValid {
			t.Errorf("%d..%d: got %s, want %s; anomalies %+v", test.from, test.to, got, test.want, result.Anomalies)
		}
	}
}

func TestListPagesOneTenantNewestFirst(t *testing.T) {
	tr := open(t)
	tr.record("acme", 3)
	tr.record("other", 3)
	first, err := tr.List(t.Context(), "acme", audit.Filter{Limit: 2})
	if err != nil || len(first.Entries) != 2 || first.Entries[0].Target != "2" {
		t.Fatalf("got %+v, %v", first, err)
	}
	last, err := tr.List(t.Context(), "acme", audit.Filter{Cursor: first.NextCursor, Limit: 2})
	if err != nil || len(last.Entries) != 1 || last.Entries[0].Seq != 1 || last.Entries[0].PrevHash != nil || last.NextCursor != "" {
		t.Errorf("got %+v, %v", last, err)
	}
	if _, err := tr.List(t.Context(), "other", audit.Filter{Cursor: first.NextCursor, Limit: 2}); !fault.Is(err, fault.Validation) {
		t.Errorf("another tenant's cursor: %v", err)
	}
}

func TestEmptyTrailIsValidAndABackwardRangeIsRefused(t *testing.T) {
	tr := open(t)
	text, _ := json.Marshal(tr.verify("acme", 0, 100))
	if want := `{"fromSeq":0,"toSeq":0,"chainValid":true,"checkpointsValid":true,"checkpoints":[],"anomalies":[]}`; string(text) != want {
		t.Errorf("got %s", text)
	}
	if _, err := tr.Verify(t.Context(), "acme", 5, 4); !fault.Is(err, fault.Validation) {
		t.Errorf("got %v", err)
	}
}
