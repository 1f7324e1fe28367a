package outbox

import (
	"cmp"
	"log/slog"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/wophost/wophost/internal/audit"
	"github.com/wophost/wophost/internal/lease"
	"github.com/wophost/wophost/internal/seal"
	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/tenants"
)

// What a zero field of Options stands for.
const (
	DefaultRetryBase     = time.Second
	DefaultRetryAttempts = 18
	DefaultRetentionDays = 7
)

const (
	// MaxPageSize is the most records that one page of a list holds.
	MaxPageSize     = 200
	defaultPageSize = 50
	// WriteBatch is the most deliveries that one write changes, so that it cannot hold up the commits of runs.
	WriteBatch = 256
)

// Options configure an Outbox.
type Options struct {
	DB    *store.DB
	Key   *seal.Key
	Audit *audit.Log
	Log   *slog.Logger
	// Tenants says whose deliveries are to wait. It may be nil.
	Tenants *tenants.Service

	// RetryBase is the gap after the first attempt; each later gap doubles.
	RetryBase     time.Duration
	RetryAttempts int
	// AttemptTime is how long an attempt may take by default. A delivery's deadline allows for it.
	AttemptTime time.Duration
	// RetentionDays is how long an ended delivery is kept, and the longest that one waits for an attempt.
	RetentionDays int

	// OnAttempt hears of each attempt, with the state that it leads to.
	OnAttempt func(outcome State, took time.Duration)
}

// Outbox queues deliveries, and Run sends them. It is safe for concurrent use once it is wired.
type Outbox struct {
	db      *store.DB
	key     *seal.Key
	audit   *audit.Log
	log     *slog.Logger
	options Options

	subscribers Subscribers
	channels    map[ChannelName]Channel

	retry      retryPolicy
	originSalt string
	schedule   *schedule
	leases     *lease.Leases
	// withdrawn has, for the latest interrupts whose notices were withdrawn, a key above any of those notices'.
	withdrawn  *lru.Cache[int64, int64]
	fanoutWake chan struct{}
}

// New returns an outbox that has no subscribers and no channels yet.
func New(options Options) *Outbox {
	options.RetentionDays = cmp.Or(options.RetentionDays, DefaultRetentionDays)
	retry := newRetryPolicy(cmp.Or(options.RetryBase, DefaultRetryBase), cmp.Or(options.RetryAttempts, DefaultRetryAttempts), options.AttemptTime)
	withdrawn, err := lru.New[int64, int64](rememberedWithdrawn)
	if err != nil {
		panic(err) // only for a size below one
	}
	o := &Outbox{
		db: options.DB, key: options.Key, audit: options.Audit, log: cmp.Or(options.Log, slog.New(slog.DiscardHandler)), options: options,
		channels:   map[ChannelName]Channel{},
		retry:      retry,
		leases:     newLeases(options.DB),
		withdrawn:  withdrawn,
		originSalt: string(options.Key.Derive("notice-origin")),
		fanoutWake: make(chan struct{}, 1),
	}
	o.schedule = newSchedule(retry, o.channels)
	return o
}

// SetSubscribers must be called before the outbox is run or its deliveries are read.
func (o *Outbox) SetSubscribers(s Subscribers) { o.subscribers = s }

// Register adds a channel, before Run. A notice for a channel that the host lacks becomes a dead letter.
func (o *Outbox) Register(name ChannelName, c Channel) { o.channels[name] = c }

// Bounds are what the outbox promises of a delivery.
type Bounds struct {
	MaxAttempts int
	// MaxElapsed is the longest time from a first attempt to a dead letter.
	MaxElapsed    time.Duration
	RetentionDays int
}

// Bounds returns the bounds that this outbox keeps.
func (o *Outbox) Bounds() Bounds {
	return Bounds{MaxAttempts: o.retry.attempts, MaxElapsed: o.retry.maxElapsed, RetentionDays: o.options.RetentionDays}
}

func (o *Outbox) now() int64 { return o.db.Now().UnixMilli() }

func (o *Outbox) retention() time.Duration {
	return time.Duration(o.options.RetentionDays) * 24 * time.Hour
}
