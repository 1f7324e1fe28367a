// Package tenants lets the operator see what each tenant holds, put quotas on
// it, and stop it.
//
// The operator's command writes the tenant's row, with a server running or not.
// Every host reads the rows twice a second and answers from memory, so a tenant
// with no row costs a request one map lookup.
package tenants

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/wophost/wophost/internal/audit"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/loop"
	"github.com/wophost/wophost/internal/store"
)

const refreshInterval = 500 * time.Millisecond

// Options configure a Service.
type Options struct {
	DB    *store.DB
	Audit *audit.Log
	Log   *slog.Logger
	// Backlog counts a tenant's deliveries that have not ended.
	Backlog func(ctx context.Context, db *store.DB, tenant string) (int64, error)
	// OnRefusal hears of each request that a quota refuses.
	OnRefusal func(Resource)
}

// Service holds the operator's decisions. A nil Service restricts nobody.
type Service struct {
	Options
	// controls has the tenants that the operator has acted on. Each refresh replaces the map.
	controls atomic.Pointer[map[string]control]
	// meters maps a meterKey to a *meter, from the first use of that quota.
	meters   sync.Map
	overview sampler[[]Tenant]
	// running ends when Run returns, and with it any measurement under way.
	running context.Context
	stop    context.CancelFunc
}

// control is a tenant's row.
type control struct {
	suspendedAt int64
	reason      string
	sparedUntil int64
	quotas      Amounts
	// cancelThrough is the highest key of the runs that are to be cancelled, or 0.
	cancelThrough int64
}

// Open reads the operator's decisions, so that a host that restarts obeys them from its first moment.
func Open(ctx context.Context, options Options) (*Service, error) {
	options.Log = cmp.Or(options.Log, slog.New(slog.DiscardHandler))
	s := &Service{Options: options}
	s.running, s.stop = context.WithCancel(context.WithoutCancel(ctx))
	s.overview = sampler[[]Tenant]{lifetime: s.running, measure: s.List, restFactor: overviewRestFactor, freshFor: overviewFreshFor}
	return s, s.Refresh(ctx)
}

// Run follows the operator's decisions until ctx ends, and carries out those to cancel runs.
func (s *Service) Run(ctx context.Context, cancel CancelFunc) {
	defer s.stop()
	var cancelling sync.WaitGroup
	defer cancelling.Wait()
	cancelling.Go(func() {
		loop.Run(ctx, s.Log, "cancel tenants' runs", nil, func(ctx context.Context) (time.Duration, error) {
			return refreshInterval / 5, s.cancelRequested(ctx, cancel)
		})
	})
	loop.Run(ctx, s.Log, "follow tenants' settings", nil, func(ctx context.Context) (time.Duration, error) {
		return refreshInterval, s.Refresh(ctx)
	})
}

// Refresh reads the operator's decisions now.
func (s *Service) Refresh(ctx context.Context) error {
	controls, err := s.readControls(ctx)
	if err != nil {
		return err
	}
	var before map[string]control
	if old := s.controls.Swap(&controls); old != nil {
		before = *old
	}
	for tenant, now := range controls {
		if was := before[tenant].suspendedAt; was == 0 && now.suspendedAt != 0 {
			s.Log.Warn("tenant suspended", "tenant", tenant, "reason", now.reason)
		} else if was != 0 && now.suspendedAt == 0 {
			s.Log.Info("tenant resumed", "tenant", tenant)
		}
	}
	return nil
}

func (s *Service) readControls(ctx context.Context) (map[string]control, error) {
	controls := map[string]control{}
	err := s.DB.Query(ctx, func(row store.Row) error {
		var tenant string
		var c control
		err := row.Scan(&tenant, &c.suspendedAt, &c.reason, &c.sparedUntil, &c.quotas.OpenRuns, &c.quotas.StoredBytes, &c.quotas.Backlog, &c.cancelThrough)
		controls[tenant] = c
		return err
	}, `SELECT name, suspended_at, reason, spared_until, max_open_runs, max_stored_bytes, max_backlog, cancel_through FROM tenants`)
	return controls, err
}

func (s *Service) controlOf(tenant string) control {
	if s == nil {
		return control{}
	}
	return (*s.controls.Load())[tenant]
}

// Suspended reports whether background work must leave the tenant's rows alone.
func (s *Service) Suspended(tenant string) bool { return s.controlOf(tenant).suspendedAt != 0 }

// Spared reports whether the tenant's deliveries must not expire: while it is
// suspended, and for as long again afterwards, which gives them their time back.
func (s *Service) Spared(tenant string) bool {
	c := s.controlOf(tenant)
	return c.suspendedAt != 0 || c.sparedUntil != 0 && c.sparedUntil > s.DB.Now().UnixMilli()
}

// These select the tenants that Suspended is true of, and those that Spared is at the time $1.
const (
	SuspendedSQL = `SELECT name FROM tenants WHERE suspended_at > 0`
	SparedSQL    = SuspendedSQL + ` OR spared_until > $1`
)

// CheckActive refuses whatever is asked for a suspended tenant.
func (s *Service) CheckActive(tenant string) error {
	c := s.controlOf(tenant)
	if c.suspendedAt == 0 {
		return nil
	}
	message := "the host's operator has suspended the tenant " + tenant
	if c.reason != "" {
		message += ": " + c.reason
	}
	return fault.New(fault.Forbidden, message)
}
