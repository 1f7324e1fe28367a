// Package audit keeps each tenant's tamper-evident record of who did what.
//
// An entry passes through three states, and something that only the master key
// can make guards it in each:
//
//	queued    written with the change it describes   a MAC on its row
//	chained   numbered, and hashed into the next     a MAC on the chain's head
//	anchored  under a checkpoint's Merkle root       an Ed25519 signature
//
// Tampering found on the way becomes an entry itself, so a later step never
// vouches for a forgery. spec/audit.md gives the formats.
package audit

import (
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"hash"
	"log/slog"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/seal"
	"github.com/wophost/wophost/internal/search"
	"github.com/wophost/wophost/internal/stamp"
	"github.com/wophost/wophost/internal/store"
)

// The checkpoint cadence that discovery advertises.
const (
	CheckpointEntries  = 1000
	CheckpointInterval = 5 * time.Minute
)

// MaxPageSize is the most entries that List returns at once.
const MaxPageSize = 100

// The surfaces through which an act reaches the host.
const (
	SurfaceAPI     = "api"
	SurfaceConsole = "console"
	SurfaceCommand = "command-line"
)

// Entry is one act. Detail holds no secret.
type Entry struct {
	Tenant, Actor, Action, Target, Surface, Detail string
	Seen
}

// Chained is an entry with its place in the chain. The fields are in
// alphabetical order, which makes its JSON the RFC 8785 form that is hashed.
type Chained struct {
	Action       string  `json:"action"`
	Actor        string  `json:"actor"`
	At           string  `json:"at"`
	Detail       string  `json:"detail,omitempty"`
	Digest       string  `json:"digest,omitempty"`
	EditedDigest string  `json:"editedDigest,omitempty"`
	EditedTitle  string  `json:"editedTitle,omitempty"`
	Events       int64   `json:"events,omitzero"`
	EventsDigest string  `json:"eventsDigest,omitempty"`
	PrevHash     *string `json:"prevHash"`
	Revision     *int    `json:"revision,omitzero"`
	Seq          int64   `json:"seq"`
	Surface      string  `json:"surface,omitempty"`
	Target       string  `json:"target,omitempty"`
	Tenant       string  `json:"tenant"`
	Title        string  `json:"title,omitempty"`
}

// Options configure a Log.
type Options struct {
	DB  *store.DB
	Key *seal.Key
	Log *slog.Logger
}

// Log is the audit trail of every tenant. It is never pruned.
type Log struct {
	db      *store.DB
	key     *seal.Key
	log     *slog.Logger
	macs    sync.Pool // of *keyedMAC, since keying one costs more than using it
	signer  func() ed25519.PrivateKey
	linking sync.Mutex

	index      *search.Index
	checkVotes VoteChecker
}

// New returns a Log. Entries are chained by Run, and before any read.
func New(options Options) *Log {
	if options.Log == nil {
		options.Log = slog.New(slog.DiscardHandler)
	}
	l := &Log{
		index: search.New(options.DB, options.Key.Derive("search"), options.Log),
		db:    options.DB,
		key:   options.Key,
		log:   options.Log,
		signer: sync.OnceValue(func() ed25519.PrivateKey {
			return ed25519.NewKeyFromSeed(options.Key.Derive("audit-checkpoint"))
		}),
	}
	macKey := options.Key.Derive("audit-mac")
	l.macs.New = func() any { return &keyedMAC{Hash: hmac.New(sha256.New, macKey)} }
	l.index.Follow(l.source())
	return l
}

// PublicKey is the base64 SubjectPublicKeyInfo that checkpoints verify under.
func (l *Log) PublicKey() string {
	der, err := x509.MarshalPKIXPublicKey(l.signer().Public())
	if err != nil {
		panic(err) // only for a kind of key that x509 does not know
	}
	return base64.StdEncoding.EncodeToString(der)
}

// Record adds the entry to w, so that it commits with the act or not at all.
func (l *Log) Record(w *store.Write, e Entry) {
	id := l.db.NewKey()
	text := l.dated(e).canonical()
	w.Insert(`INSERT INTO audit_queue (id, tenant, entry, mac) VALUES ($1, $2, $3, $4)`,
		id, e.Tenant, text, l.queueMAC(id, e.Tenant, text))
}

func (l *Log) dated(e Entry) Chained {
	return Chained{
		Tenant: e.Tenant, Actor: e.Actor, Action: e.Action, Target: e.Target, Surface: e.Surface, Detail: e.Detail,
		At: stamp.Time(l.db.Now()), Title: e.Title, Revision: e.Revision, Digest: e.Digest,
		EditedTitle: e.EditedTitle, EditedDigest: e.EditedDigest, Events: e.Events, EventsDigest: e.EventsDigest,
	}
}

func (c Chained) canonical() string {
	text, err := json.Marshal(&c, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		panic(err) // strings and integers always marshal
	}
	return string(text)
}

// placed is canonical for an entry that was written without its place in the chain. A quote
// within a string is escaped, so what is replaced can only be the member itself.
func placed(unplaced string, seq int64, prevHash string) string {
	before, rest, _ := strings.Cut(unplaced, `"prevHash":null`)
	between, after, _ := strings.Cut(rest, `"seq":0`)
	previous := "null"
	if seq > 1 {
		quoted, _ := jsontext.AppendQuote(make([]byte, 0, 80), prevHash) // it replaces invalid UTF-8
		previous = string(quoted)
	}
	return before + `"prevHash":` + previous + between + `"seq":` + strconv.FormatInt(seq, 10) + after
}

func (l *Log) queueMAC(id int64, tenant, entry string) string {
	return l.mac("queue ", strconv.FormatInt(id, 10), " ", tenant, " ", entry)
}

type keyedMAC struct {
	hash.Hash
	buffer []byte
}

// mac authenticates the parts, joined.
func (l *Log) mac(parts ...string) string {
	mac := l.macs.Get().(*keyedMAC)
	defer l.macs.Put(mac)
	mac.buffer = mac.buffer[:0]
	for _, part := range parts {
		mac.buffer = append(mac.buffer, part...)
	}
	mac.Reset()
	mac.Write(mac.buffer)
	return hex.EncodeToString(mac.Sum(mac.buffer[:0]))
}

func sameMAC(a, b string) bool { return hmac.Equal([]byte(a), []byte(b)) }
