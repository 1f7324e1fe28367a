package runs

import (
	"cmp"
	"context"
	"crypto/rand"
	"log/slog"
	"time"

	"github.com/wophost/wophost/internal/audit"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/interrupt"
	"github.com/wophost/wophost/internal/loop"
	"github.com/wophost/wophost/internal/seal"
	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/webhooks"
	"github.com/wophost/wophost/internal/workflow/registry"
)

// Options are what an Engine works with.
type Options struct {
	DB         *store.DB
	Key        *seal.Key
	Log        *slog.Logger
	Workflows  *registry.Registry
	Interrupts *interrupt.Service
	Webhooks   *webhooks.Service
	Audit      *audit.Log
	// BasePath is the path of the public URL, without a trailing slash.
	BasePath string
	// OnFinish hears of each run that this host ends.
	OnFinish func(Status)
}

// Engine runs workflows. It is safe for concurrent use.
type Engine struct {
	db         *store.DB
	key        *seal.Key
	log        *slog.Logger
	workflows  *registry.Registry
	interrupts *interrupt.Service
	webhooks   *webhooks.Service
	audit      *audit.Log
	basePath   string
	onFinish   func(Status)

	// self names this process in the leases of effects.
	self   string
	cache  *cache
	locks  familyLocks
	slots  *slots
	timers timers
}

// New returns an engine. It takes commands at once; timers fire while Run is running.
func New(options Options) *Engine {
	return &Engine{
		db: options.DB, key: options.Key, log: cmp.Or(options.Log, slog.New(slog.DiscardHandler)),
		workflows: options.Workflows, interrupts: options.Interrupts, webhooks: options.Webhooks, audit: options.Audit,
		basePath: options.BasePath, onFinish: options.OnFinish,
		self: rand.Text(), cache: newCache(), locks: familyLocks{held: map[int64]*familyLock{}},
		slots: newSlots(), timers: timers{wake: make(chan struct{}, 1)},
	}
}

// effectGrace is how long a shutdown waits for effects in flight.
const effectGrace = 5 * time.Second

// Run fires timers and resumes what a dead process left, until ctx ends.
func (e *Engine) Run(ctx context.Context) {
	reclaimed := e.db.Shared()
	loop.Run(ctx, e.log, "run timers", e.timers.wake, func(ctx context.Context) (time.Duration, error) {
		if !reclaimed {
			if err := e.reclaim(ctx); err != nil {
				return 0, err
			}
			reclaimed = true
		}
		return e.wakeDue(ctx)
	})
	e.timers.workers.Wait()
	e.slots.drain(effectGrace)
}

func (e *Engine) newRunID(tenant string) ids.Bound { return ids.New(tenant, e.db.NewKey()) }

// finished writes the log line that the protocol's production family asks for.
func (e *Engine) finished(s *state) {
	id := s.id.String()
	correlation := id
	if s.header.Parent != nil {
		correlation = s.header.Parent.RunID.String()
	}
	attrs := []slog.Attr{
		slog.String("run", id), slog.String("tenant", s.id.Tenant), slog.String("workflow", s.workflow.ID),
		slog.String("status", string(s.outcome)), slog.String("correlationId", correlation),
	}
	if s.failure != nil {
		attrs = append(attrs, slog.String("code", string(s.failure.Code)))
	}
	e.log.LogAttrs(context.Background(), slog.LevelInfo, "run ended", attrs...)
	if e.onFinish != nil {
		e.onFinish(s.outcome)
	}
}

// Stats is a reading of the engine for metrics.
type Stats struct {
	// Overdue counts runs whose timer should have fired a second ago or more.
	Overdue         int64
	EffectsInFlight int
}

// Stats reads the engine's gauges.
func (e *Engine) Stats(ctx context.Context) (stats Stats, err error) {
	e.slots.mu.Lock()
	stats.EffectsInFlight = e.slots.taken
	e.slots.mu.Unlock()
	err = e.db.QueryRow(ctx, `SELECT count(*) FROM runs WHERE wake_at <= $1`, e.db.Now().Add(-pollEvery).UnixMilli()).Scan(&stats.Overdue)
	return stats, err
}

func millis(ms int64) time.Time { return time.UnixMilli(ms).UTC() }
