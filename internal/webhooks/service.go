package webhooks

import (
	"cmp"
	"log/slog"
	"time"

	"github.com/wophost/wophost/internal/audit"
	"github.com/wophost/wophost/internal/egress"
	"github.com/wophost/wophost/internal/seal"
	"github.com/wophost/wophost/internal/store"
)

// What a zero field of Options stands for.
const (
	DefaultRetryBase        = time.Second
	DefaultRetryAttempts    = 18
	DefaultSecretOverlap    = 24 * time.Hour
	DefaultRetentionDays    = 7
	DefaultMaxSubscriptions = 256
)

// MaxPageSize is the most records that one page of a list holds.
const MaxPageSize = 200

const (
	defaultPageSize = 50
	cachedTenants   = 16384
	// changeBatch is the most rows that one write changes, so that it cannot hold up the commits of runs.
	changeBatch = 256
)

// Options configure a Service.
type Options struct {
	DB     *store.DB
	Key    *seal.Key
	Egress *egress.Client
	Audit  *audit.Log
	Log    *slog.Logger

	// RetryBase is the gap after the first attempt; each later gap doubles.
	RetryBase     time.Duration
	RetryAttempts int
	// SecretOverlap is how long a rotated secret goes on signing.
	SecretOverlap time.Duration
	// RetentionDays is how long ended deliveries are kept, dead letters included.
	RetentionDays int
	// MaxSubscriptions is how many one tenant may hold.
	MaxSubscriptions int

	// OnAttempt hears of each attempt, with the state that it leads to.
	OnAttempt func(outcome State, took time.Duration)
}

// Service holds subscriptions and the outbox. It is safe for concurrent use.
type Service struct {
	db      *store.DB
	key     *seal.Key
	egress  *egress.Client
	audit   *audit.Log
	log     *slog.Logger
	options Options

	retry           retryPolicy
	originSalt      string
	subscriptions   *store.Cache[string, subscriptions]
	callbackSecrets *store.Cache[string, callbackSecrets]
	schedule        *schedule
	direct          directCalls
}

// New returns a service that queues deliveries. Run sends them.
func New(options Options) *Service {
	options.SecretOverlap = cmp.Or(options.SecretOverlap, DefaultSecretOverlap)
	options.RetentionDays = cmp.Or(options.RetentionDays, DefaultRetentionDays)
	options.MaxSubscriptions = cmp.Or(options.MaxSubscriptions, DefaultMaxSubscriptions)
	s := &Service{
		db:         options.DB,
		key:        options.Key,
		egress:     options.Egress,
		audit:      options.Audit,
		log:        cmp.Or(options.Log, slog.New(slog.DiscardHandler)),
		options:    options,
		originSalt: string(options.Key.Derive("notice-origin")),
		retry: newRetryPolicy(cmp.Or(options.RetryBase, DefaultRetryBase),
			cmp.Or(options.RetryAttempts, DefaultRetryAttempts), options.Egress.Limits()),
	}
	s.subscriptions = store.NewCache(s.db, cachedTenants, store.KeyIsTenant, s.loadSubscriptions)
	s.callbackSecrets = store.NewCache(s.db, cachedTenants, store.KeyIsTenant, s.loadCallbackSecrets)
	s.schedule = newSchedule(s.retry)
	return s
}

// Facet is the part of discovery's webhooks family that depends on this service.
type Facet struct {
	SignatureAlgorithms []string `json:"signatureAlgorithms"`
	RetryPolicy         struct {
		MaxAttempts  int    `json:"maxAttempts"`
		Backoff      string `json:"backoff"`
		MaxElapsedMs int64  `json:"maxElapsedMs"`
	} `json:"retryPolicy"`
	DeadLetter struct {
		RetentionDays int `json:"retentionDays"`
		MaxPageSize   int `json:"maxPageSize"`
	} `json:"deadLetter"`
	SecretRotation struct {
		OverlapSeconds int64 `json:"overlapSeconds"`
	} `json:"secretRotation"`
}

// Facet returns the bounds that this service keeps.
func (s *Service) Facet() Facet {
	f := Facet{SignatureAlgorithms: []string{AlgorithmV1, AlgorithmStandard}}
	f.RetryPolicy.MaxAttempts = s.retry.attempts
	f.RetryPolicy.Backoff = "exponential"
	f.RetryPolicy.MaxElapsedMs = s.retry.maxElapsed.Milliseconds()
	f.DeadLetter.RetentionDays = s.options.RetentionDays
	f.DeadLetter.MaxPageSize = MaxPageSize
	f.SecretRotation.OverlapSeconds = int64(s.options.SecretOverlap / time.Second)
	return f
}

func (s *Service) now() int64 { return s.db.Now().UnixMilli() }

func (s *Service) retention() time.Duration {
	return time.Duration(s.options.RetentionDays) * 24 * time.Hour
}
