package tenants

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/wophost/wophost/internal/stamp"
	"github.com/wophost/wophost/internal/store"
)

// Resource is something that a tenant holds, and that a quota can bound.
type Resource string

// The resources, as flags spell them.
const (
	OpenRuns    Resource = "open-runs"
	StoredBytes Resource = "stored-bytes"
	Backlog     Resource = "backlog"
)

// Resources lists them all.
var Resources = []Resource{OpenRuns, StoredBytes, Backlog}

// Amounts has a number for each resource. As a quota, zero is no limit.
type Amounts struct {
	OpenRuns    int64 `json:"openRuns"`
	StoredBytes int64 `json:"storedBytes"`
	Backlog     int64 `json:"backlog"`
}

// Of points to one resource's number.
func (a *Amounts) Of(resource Resource) *int64 {
	switch resource {
	case OpenRuns:
		return &a.OpenRuns
	case StoredBytes:
		return &a.StoredBytes
	default:
		return &a.Backlog
	}
}

// Tenant is what the operator sees of one.
type Tenant struct {
	Name        string  `json:"tenant"`
	SuspendedAt string  `json:"suspendedAt,omitempty"`
	Reason      string  `json:"reason,omitempty"`
	Cancelling  bool    `json:"cancelling,omitzero"`
	Usage       Amounts `json:"usage"`
	Quotas      Amounts `json:"quotas"`
}

// Names lists every tenant that has a key, a run or an audit entry, in order.
func (s *Service) Names(ctx context.Context) ([]string, error) {
	// The recursion takes one step through the index for each tenant, however many runs there are.
	names, err := store.Collect(ctx, s.DB, store.Column[string], `WITH RECURSIVE with_runs (tenant) AS (
			SELECT min(tenant) FROM runs
			UNION ALL SELECT (SELECT min(tenant) FROM runs WHERE tenant > w.tenant) FROM with_runs w WHERE w.tenant IS NOT NULL)
		SELECT tenant FROM with_runs WHERE tenant IS NOT NULL
		UNION SELECT tenant FROM api_keys UNION SELECT tenant FROM audit_heads UNION SELECT name FROM tenants`)
	slices.Sort(names)
	return names, err
}

// List measures every tenant. It reads the size of every run, in short queries.
func (s *Service) List(ctx context.Context) ([]Tenant, error) {
	names, err := s.Names(ctx)
	if err != nil {
		return nil, err
	}
	controls, err := s.readControls(ctx)
	if err != nil {
		return nil, err
	}
	all := make([]Tenant, len(names))
	for i, name := range names {
		c := controls[name]
		all[i] = Tenant{Name: name, Reason: c.reason, Cancelling: c.cancelThrough != 0, Quotas: c.quotas}
		if c.suspendedAt != 0 {
			all[i].SuspendedAt = stamp.Millis(c.suspendedAt)
		}
		for _, resource := range Resources {
			if *all[i].Usage.Of(resource), err = s.measure(ctx, name, resource); err != nil {
				return nil, err
			}
		}
	}
	return all, nil
}

const (
	overviewFreshFor   = 5 * time.Second
	overviewRestFactor = 50
)

// Overview is a recent List, for metrics. However often it is asked for, it
// takes a fiftieth of one processor at most. It waits for a newer one only as
// long as patience, and is empty until the first is complete.
func (s *Service) Overview(ctx context.Context, patience time.Duration) []Tenant {
	if all, isRecent := s.overview.latest(0); isRecent {
		return all
	}
	return s.overview.await(ctx, patience)
}

func (s *Service) measure(ctx context.Context, tenant string, resource Resource) (int64, error) {
	ctx = store.ForTenant(ctx, tenant)
	switch resource {
	case OpenRuns:
		return s.countOpenRuns(ctx, tenant)
	case StoredBytes:
		return s.sumStoredBytes(ctx, tenant)
	default:
		return s.Backlog(ctx, s.DB, tenant)
	}
}

// The protocol's statuses. Runs are indexed by tenant, status and key, so each query names them.
var (
	openStatuses  = []string{"pending", "running", "paused", "waiting-approval", "waiting-input", "waiting-external", "cancelling"}
	endedStatuses = []string{"completed", "failed", "cancelled"}
	isOpen        = "status IN ('" + strings.Join(openStatuses, "', '") + "')"
)

func (s *Service) countOpenRuns(ctx context.Context, tenant string) (int64, error) {
	return store.Column[int64](s.DB.QueryRow(ctx, `SELECT count(*) FROM runs WHERE tenant = $1 AND `+isOpen, tenant))
}

// runsAtOnce keeps each query short, so that it holds a connection for milliseconds.
const runsAtOnce = 500

// sumStoredBytes counts what a tenant can grow without end: its runs' logs and
// annotations, and its workflows' definitions.
func (s *Service) sumStoredBytes(ctx context.Context, tenant string) (int64, error) {
	total, err := store.Column[int64](s.DB.QueryRow(ctx, `SELECT CAST(coalesce(sum(length(document)), 0) AS BIGINT) FROM workflow_definitions
		WHERE id IN (SELECT definition FROM workflow_revisions WHERE tenant = $1)`, tenant))
	// Ended runs come first: one that ends meanwhile is then missed once, and never counted twice.
	for _, status := range slices.Concat(endedStatuses, openStatuses) {
		for after, count := int64(0), int64(runsAtOnce); err == nil && count == runsAtOnce; {
			var size int64
			err = s.DB.QueryRow(ctx, `SELECT count(*), coalesce(max(id), 0), CAST(coalesce(sum(
					coalesce((SELECT sum(length(records)) FROM run_log WHERE run_id = r.id), 0) +
					coalesce((SELECT sum(length(body)) FROM run_annotations WHERE run_id = r.id), 0)), 0) AS BIGINT)
				FROM (SELECT id FROM runs WHERE tenant = $1 AND status = $2 AND id > $3 ORDER BY id LIMIT $4 + 0) r`,
				tenant, status, after, runsAtOnce).Scan(&count, &after, &size)
			total += size
		}
	}
	return total, err
}
