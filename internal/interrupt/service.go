package interrupt

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/wophost/wophost/internal/approvers"
	"github.com/wophost/wophost/internal/audit"
	"github.com/wophost/wophost/internal/mail"
	"github.com/wophost/wophost/internal/outbox"
	"github.com/wophost/wophost/internal/seal"
	"github.com/wophost/wophost/internal/store"
)

// DefaultTokenTTL is how long a callback's token lives unless Options say otherwise.
const DefaultTokenTTL = 30 * time.Minute

// Options configure a Service.
type Options struct {
	DB        *store.DB
	Key       *seal.Key
	Audit     *audit.Log
	Approvers *approvers.Directory
	Outbox    *outbox.Outbox
	// Mail is nil when the host sends no email.
	Mail *mail.Sender
	// PublicURL is the base of every link, path prefix included.
	PublicURL string
	TokenTTL  time.Duration
	Logins    Logins
}

// Logins says what the host's identity provider supplies, and so who may exist beyond the directory.
type Logins struct {
	Accepted bool
	// Groups and Roles say that a login may assert them.
	Groups, Roles bool
}

// Service is safe for concurrent use. Its Compose and Mail write the notices that the outbox sends.
type Service struct {
	db             *store.DB
	key            *seal.Key
	audit          *audit.Log
	people         *approvers.Directory
	outbox         *outbox.Outbox
	mail           *mail.Sender
	publicURL      string
	tokenTTL       time.Duration
	logins         Logins
	slackConnected func(ctx context.Context, tenant string) (bool, error)
	keyring        *store.Cache[struct{}, []tokenKey]
}

// New returns a Service.
func New(options Options) *Service {
	s := &Service{
		db:        options.DB,
		key:       options.Key,
		audit:     options.Audit,
		people:    options.Approvers,
		outbox:    options.Outbox,
		mail:      options.Mail,
		publicURL: strings.TrimSuffix(options.PublicURL, "/"),
		logins:    options.Logins,
		tokenTTL:  cmp.Or(options.TokenTTL, DefaultTokenTTL),
	}
	owner := func(struct{}, []tokenKey) string { return store.EveryTenant }
	s.keyring = store.NewCache(s.db, 1, owner, func(ctx context.Context, _ struct{}) ([]tokenKey, error) {
		return loadTokenKeys(ctx, s.db, s.key)
	})
	s.people.Watch(s.recordChanged)
	return s
}

// Stats are the figures that metrics publish.
type Stats struct {
	Open int64
}

// Stats counts the open interrupts of every tenant.
func (s *Service) Stats(ctx context.Context) (stats Stats, err error) {
	err = s.db.QueryRow(ctx, `SELECT count(*) FROM interrupts WHERE outcome = 'pending'`).Scan(&stats.Open)
	return stats, err
}
