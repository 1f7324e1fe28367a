package runs

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/wophost/wophost/internal/audit"
	"github.com/wophost/wophost/internal/interrupt"
	"github.com/wophost/wophost/internal/loop"
	"github.com/wophost/wophost/internal/runs/due"
	"github.com/wophost/wophost/internal/runs/effects"
	"github.com/wophost/wophost/internal/runs/loader"
	"github.com/wophost/wophost/internal/runs/machine"
	"github.com/wophost/wophost/internal/runs/query"
	"github.com/wophost/wophost/internal/seal"
	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/telemetry"
	"github.com/wophost/wophost/internal/tenants"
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
	// OnCleanupFailure hears of each node of finally that has failed for good.
	OnCleanupFailure func()
	// Tenants has the operator's suspensions and quotas, and Tracer takes spans. Either may be nil.
	Tenants *tenants.Service
	Tracer  *telemetry.Tracer
}

// Engine runs workflows. It is safe for concurrent use.
type Engine struct {
	*query.Reader

	db               *store.DB
	key              *seal.Key
	log              *slog.Logger
	workflows        *registry.Registry
	interrupts       *interrupt.Service
	webhooks         *webhooks.Service
	audit            *audit.Log
	basePath         string
	onFinish         func(Status)
	onCleanupFailure func()
	tenants          *tenants.Service
	tracing          *tracing

	loader     *loader.Loader
	effects    *effects.Runner
	timers     *due.Queue
	waking     waking
	processors *processors
}

// New returns an engine. It takes commands at once; timers fire while Run is running.
func New(options Options) *Engine {
	e := &Engine{
		db: options.DB, key: options.Key, log: cmp.Or(options.Log, slog.New(slog.DiscardHandler)),
		workflows: options.Workflows, interrupts: options.Interrupts, webhooks: options.Webhooks, audit: options.Audit,
		basePath: options.BasePath, onFinish: options.OnFinish, onCleanupFailure: options.OnCleanupFailure, processors: newProcessors(),
		tenants: options.Tenants, tracing: newTracing(options.Tracer),
	}
	e.loader = loader.New(e.db, e.key, e.workflows, e.log)
	e.Reader = query.New(e.db, e.key, e.loader, e.audit)
	e.effects = effects.New(effects.Options{DB: e.db, Sealer: e.key, Log: e.log, Runs: calls{e}, Skip: e.tenants.Suspended})
	e.timers = e.newTimers()
	e.feedSearch()
	e.audit.CheckVotesWith(e.checkVotes)
	return e
}

// effectGrace is how long a shutdown waits for effects in flight.
const effectGrace = 5 * time.Second

// Run fires timers, makes waiting calls and resumes what a dead process left, until ctx ends.
func (e *Engine) Run(ctx context.Context) {
	var background sync.WaitGroup
	background.Go(func() { e.effects.Run(ctx, effectGrace) })
	if e.db.Shared() {
		background.Go(func() {
			loop.Run(store.ForJob(ctx, "followers"), e.log, "look for missed signals", nil, e.db.WakeMissed)
		})
	}
	e.runTimers(ctx)
	background.Wait()
}

// finished writes the log line that the protocol's production family asks for.
func (e *Engine) finished(s *machine.State) {
	id := s.ID().String()
	correlation := id
	if s.Header().Parent != nil {
		correlation = s.Header().Parent.RunID.String()
	}
	// Logger.Info would also walk the stack, for a source line that is never shown.
	if ctx := context.Background(); e.log.Enabled(ctx, slog.LevelInfo) {
		line := slog.NewRecord(time.Now(), slog.LevelInfo, "run ended", 0)
		line.AddAttrs(slog.String("run", id), slog.String("tenant", s.ID().Tenant), slog.String("workflow", s.Workflow().ID),
			slog.String("status", string(s.Status())), slog.String("correlationId", correlation))
		if s.Failure() != nil {
			line.AddAttrs(slog.String("code", string(s.Failure().Code)))
		}
		_ = e.log.Handler().Handle(ctx, line) // there is nowhere to report that the log fails
	}
	if e.onFinish != nil {
		e.onFinish(s.Status())
	}
	if s.IsReplay() {
		return
	}
	for _, failed := range s.CleanupFailures() {
		e.log.Error("a run's cleanup has failed for good; retry the run to try it again", "run", id, "tenant", s.ID().Tenant,
			"workflow", s.Workflow().ID, "node", failed.NodeID, "code", failed.Error.Code)
		if e.onCleanupFailure != nil {
			e.onCleanupFailure()
		}
	}
}

// Stats is a reading of the engine for metrics.
type Stats struct {
	// Overdue counts runs whose timer should have fired a second ago or more, but for suspended tenants'.
	Overdue int64
	// Quarantined counts runs that have not ended, and whose logs cannot be read.
	Quarantined     int64
	EffectsInFlight int
}

// Stats reads the engine's gauges.
func (e *Engine) Stats(ctx context.Context) (stats Stats, err error) {
	stats.EffectsInFlight = e.effects.Queue.Busy()
	err = e.db.QueryRow(ctx, `SELECT (SELECT count(*) FROM runs WHERE wake_at <= $1 AND tenant NOT IN (`+tenants.SuspendedSQL+`)),
		(SELECT count(*) FROM runs WHERE quarantined = 1 AND ended_at IS NULL)`,
		e.db.Now().Add(-due.PollEvery).UnixMilli()).Scan(&stats.Overdue, &stats.Quarantined)
	return stats, err
}
