package webhooks

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/wophost/wophost/internal/audit"
	"github.com/wophost/wophost/internal/egress"
	"github.com/wophost/wophost/internal/fair"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/outbox"
	"github.com/wophost/wophost/internal/seal"
	"github.com/wophost/wophost/internal/store"
)

// What a zero field of Options stands for.
const (
	DefaultSecretOverlap    = 24 * time.Hour
	DefaultMaxSubscriptions = 256
)

const cachedTenants = 16384

// Options configure a Service.
type Options struct {
	DB     *store.DB
	Key    *seal.Key
	Egress *egress.Client
	Audit  *audit.Log
	Outbox *outbox.Outbox
	Log    *slog.Logger

	// SecretOverlap is how long a rotated secret goes on signing.
	SecretOverlap time.Duration
	// MaxSubscriptions is how many one tenant may hold.
	MaxSubscriptions int
	// Traceparent, if set, names the span of the run that a delivery is about, or is empty.
	Traceparent func(ctx context.Context, run ids.Bound) string
}

// Service holds subscriptions and secrets. It is safe for concurrent use.
type Service struct {
	db      *store.DB
	key     *seal.Key
	egress  *egress.Client
	audit   *audit.Log
	outbox  *outbox.Outbox
	log     *slog.Logger
	options Options

	subscriptions   *store.Cache[string, subscriptions]
	callbackSecrets *store.Cache[string, callbackSecrets]
	// directCalls bounds the challenges and pings in flight, which do not pass through the outbox.
	directCalls *fair.Pool
}

// New returns a service, and makes it the sender of the outbox's webhooks.
func New(options Options) *Service {
	options.SecretOverlap = cmp.Or(options.SecretOverlap, DefaultSecretOverlap)
	options.MaxSubscriptions = cmp.Or(options.MaxSubscriptions, DefaultMaxSubscriptions)
	s := &Service{
		db:          options.DB,
		key:         options.Key,
		egress:      options.Egress,
		audit:       options.Audit,
		log:         cmp.Or(options.Log, slog.New(slog.DiscardHandler)),
		options:     options,
		outbox:      options.Outbox,
		directCalls: fair.NewPool(fair.Limits{Size: directCallsPerHost, PerTenant: directCallsPerTenant, Assured: 1}),
	}
	s.subscriptions = store.NewCache(s.db, cachedTenants, store.KeyIsTenant, s.loadSubscriptions)
	s.callbackSecrets = store.NewCache(s.db, cachedTenants, store.KeyIsTenant, s.loadCallbackSecrets)
	s.outbox.SetSubscribers(subscribers{s})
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
	bounds := s.outbox.Bounds()
	f.RetryPolicy.MaxAttempts = bounds.MaxAttempts
	f.RetryPolicy.Backoff = "exponential"
	f.RetryPolicy.MaxElapsedMs = bounds.MaxElapsed.Milliseconds()
	f.DeadLetter.RetentionDays = bounds.RetentionDays
	f.DeadLetter.MaxPageSize = outbox.MaxPageSize
	f.SecretRotation.OverlapSeconds = int64(s.options.SecretOverlap / time.Second)
	return f
}

func (s *Service) now() int64 { return s.db.Now().UnixMilli() }
