// Package slack asks for approvals in Slack, and takes the votes that come back.
//
// It is the outbox's Slack channel. Each message that is posted with a request is
// remembered as a copy of it. When the request changes, one more notice goes through
// the outbox and brings every copy up to date.
//
// A click arrives at the request URL or over Socket Mode. It is tied to its request
// by the copy that it was made on, and to a person by their record, and is then
// handed to the engine as that person's own link would be. Nothing here counts votes.
package slack

import (
	"cmp"
	"context"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	slackapi "github.com/slack-go/slack"

	"github.com/wophost/wophost/internal/approvers"
	"github.com/wophost/wophost/internal/audit"
	"github.com/wophost/wophost/internal/egress"
	"github.com/wophost/wophost/internal/fair"
	"github.com/wophost/wophost/internal/interrupt"
	"github.com/wophost/wophost/internal/outbox"
	"github.com/wophost/wophost/internal/runs"
	"github.com/wophost/wophost/internal/seal"
	"github.com/wophost/wophost/internal/store"
)

// DefaultAPIURL is the base of Slack's Web API.
const DefaultAPIURL = slackapi.APIURL

const (
	cachedTenants = 16384
	// remembered bounds the rate limits, and the members, that are kept in memory.
	remembered = 8192
)

// Options configure a Service.
type Options struct {
	DB         *store.DB
	Key        *seal.Key
	Audit      *audit.Log
	Log        *slog.Logger
	Egress     *egress.Client
	Outbox     *outbox.Outbox
	Approvers  *approvers.Directory
	Interrupts *interrupt.Service
	Runs       *runs.Engine

	// PublicURL has no trailing slash.
	PublicURL string
	APIURL    string
}

// Service is safe for concurrent use.
type Service struct {
	Options
	apps    *store.Cache[string, *app]
	limits  rateLimits
	members recentMembers
	sockets sockets

	// handling bounds the clicks being dealt with, which may outlast their requests.
	handling *fair.Pool
	handlers sync.WaitGroup
}

// New returns a Service, which Run must keep running.
func New(options Options) *Service {
	options.APIURL = strings.TrimSuffix(cmp.Or(options.APIURL, DefaultAPIURL), "/") + "/"
	s := &Service{
		Options:  options,
		limits:   rateLimits{buckets: newLRU[bucketKey, *bucket]()},
		members:  recentMembers{checked: newLRU[memberKey, time.Time]()},
		sockets:  sockets{wake: make(chan struct{}, 1), open: map[string]*socket{}},
		handling: fair.NewPool(fair.Limits{Size: 1024, PerTenant: 64, Assured: 4}),
	}
	s.apps = store.NewCache(s.DB, cachedTenants, store.KeyIsTenant[*app], s.loadApp)
	return s
}

func newLRU[K comparable, V any]() *simplelru.LRU[K, V] {
	cache, err := simplelru.NewLRU[K, V](remembered, nil)
	if err != nil {
		panic(err) // only for a size below one
	}
	return cache
}

// Run keeps the Socket Mode connections open until ctx ends, and then sees out the clicks being dealt with.
func (s *Service) Run(ctx context.Context) {
	s.keepSockets(ctx)
	s.handlers.Wait()
}
