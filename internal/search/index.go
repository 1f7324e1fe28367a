package search

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"log/slog"
	"slices"
	"sync/atomic"

	"github.com/go-json-experiment/json"

	"github.com/wophost/wophost/internal/keylock"
	"github.com/wophost/wophost/internal/store"
)

// Collection is a kind of row that can be found.
type Collection string

// The collections. Runs and approvals go by their row keys, and audit entries by their numbers.
const (
	Runs      Collection = "runs"
	Approvals Collection = "approvals"
	Audit     Collection = "audit"
)

// Index is safe for concurrent use, once its sources are added.
type Index struct {
	db      *store.DB
	log     *slog.Logger
	secret  []byte
	sources []Source
	// changing keeps this host from doing one tenant's work twice.
	changing keylock.Locks[string]
	// hurry is set when a search has met a backlog, until that is gone.
	hurry atomic.Bool
}

// New returns an index whose terms are hashed with a secret of 32 bytes.
func New(db *store.DB, secret []byte, log *slog.Logger) *Index {
	return &Index{db: db, secret: secret, log: log}
}

// termOf differs between tenants, so that the tables do not show what words they share.
func (x *Index) termOf(tenant, word string) term {
	var room [192]byte
	sum := sha256.Sum256(append(append(append(append(room[:0], x.secret...), tenant...), '/'), word...))
	return max(term(binary.LittleEndian.Uint64(sum[:])), everyRow+1)
}

// manifest is all that the index knows of a tenant.
type manifest struct {
	version int64
	Marks   map[string]*mark `json:"marks"`
	// Segments are oldest first.
	Segments []segment `json:"segments"`
}

func (m *manifest) of(collection Collection) []segment {
	return slices.DeleteFunc(slices.Clone(m.Segments), func(s segment) bool { return s.Collection != collection })
}

func (x *Index) readManifest(ctx context.Context, tenant string) (*manifest, error) {
	m := &manifest{Marks: map[string]*mark{}}
	var encoded []byte
	err := x.db.QueryRow(ctx, `SELECT version, manifest FROM search_manifests WHERE tenant = $1`, tenant).Scan(&m.version, &encoded)
	if errors.Is(err, store.ErrNoRows) {
		return m, nil
	} else if err != nil {
		return nil, err
	}
	return m, json.Unmarshal(encoded, m)
}

var errOvertaken = errors.New("another host changed the search index first")

// change commits what edit does to a tenant's manifest and adds to the write, if it reports a change.
func (x *Index) change(ctx context.Context, tenant string, edit func(*store.Write, *manifest) (changed bool, err error)) error {
	if err := x.changing.Lock(ctx, tenant); err != nil {
		return err
	}
	defer x.changing.Unlock(tenant)
	for {
		m, err := x.readManifest(ctx, tenant)
		if err != nil {
			return err
		}
		var w store.Write
		// This comes first, because it is what shuts out another host.
		w.MustChange(errOvertaken, `INSERT INTO search_manifests (tenant, version, manifest) VALUES ($1, 1, '')
			ON CONFLICT (tenant) DO UPDATE SET version = search_manifests.version + 1 WHERE search_manifests.version = $2`, tenant, m.version)
		if changed, err := edit(&w, m); err != nil || !changed {
			return err
		}
		encoded, err := json.Marshal(m)
		if err != nil {
			return err
		}
		w.Exec(`UPDATE search_manifests SET manifest = $2 WHERE tenant = $1`, tenant, string(encoded))
		if err := x.db.Commit(ctx, &w); !errors.Is(err, errOvertaken) {
			return err
		}
	}
}

// Batch gathers the words of the rows that one step reads.
type Batch struct {
	keys  map[Collection]map[string][]int64
	dates map[Collection]Dates
	// RunWords holds the words of the runs that this step has read, for the sources that come after.
	RunWords map[int64][]string
}

// Add makes a row findable by terms, beside any that it has. They are Words, or
// have a character that no word has, so that only a Clause made for them matches.
func (b *Batch) Add(collection Collection, key int64, terms ...string) {
	words := b.keys[collection]
	if words == nil {
		words = map[string][]int64{}
		b.keys[collection] = words
	}
	words[""] = append(words[""], key)
	for _, word := range terms {
		words[word] = append(words[word], key)
	}
}

func (x *Index) postingsOf(tenant string, words map[string][]int64) postings {
	p := make(postings, len(words))
	for word, keys := range words {
		t := everyRow
		if word != "" {
			t = x.termOf(tenant, word)
		}
		slices.Sort(keys)
		p[t] = slices.Compact(keys)
	}
	return p
}
