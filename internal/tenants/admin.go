package tenants

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/suggest"
)

const maxReasonLength = 200

// Suspend stops all of a tenant's requests and background work. The tenant is
// shown the reason. A second call changes only the reason.
func (s *Service) Suspend(ctx context.Context, tenant, reason string) error {
	if !utf8.ValidString(reason) || utf8.RuneCountInString(reason) > maxReasonLength || strings.ContainsFunc(reason, unicode.IsControl) {
		return fault.Invalid("reason", fmt.Sprintf("the reason must be one line of at most %d characters", maxReasonLength))
	}
	w, err := s.change(ctx, tenant, "tenant.suspend", reason)
	if err != nil {
		return err
	}
	w.Exec(`UPDATE tenants SET suspended_at = $1 WHERE name = $2 AND suspended_at = 0`, s.DB.Now().UnixMilli(), tenant)
	w.Exec(`UPDATE tenants SET reason = $1 WHERE name = $2`, reason, tenant)
	return s.DB.Commit(ctx, w)
}

// Resume lets a suspended tenant go on from where it was.
func (s *Service) Resume(ctx context.Context, tenant string) error {
	w, err := s.change(ctx, tenant, "tenant.resume", "")
	if err != nil {
		return err
	}
	w.MustChange(fault.New(fault.Validation, "the tenant "+tenant+" is not suspended"),
		`UPDATE tenants SET suspended_at = 0, reason = '', spared_until = CAST($2 AS BIGINT) + ($2 - suspended_at) +
			CASE WHEN spared_until > suspended_at THEN spared_until - suspended_at ELSE 0 END
		WHERE name = $1 AND suspended_at > 0`, tenant, s.DB.Now().UnixMilli())
	return s.DB.Commit(ctx, w)
}

var quotaColumns = map[Resource]string{OpenRuns: "max_open_runs", StoredBytes: "max_stored_bytes", Backlog: "max_backlog"}

// Limit sets the quotas given, of which zero lifts one, and returns all of the tenant's.
func (s *Service) Limit(ctx context.Context, tenant string, quotas map[Resource]int64) (Amounts, error) {
	var changes []string
	for _, resource := range Resources {
		if quota, given := quotas[resource]; given {
			changes = append(changes, fmt.Sprintf("%s %d", resource, quota))
		}
	}
	w, err := s.change(ctx, tenant, "tenant.limit", strings.Join(changes, ", "))
	if err != nil {
		return Amounts{}, err
	}
	for resource, quota := range quotas {
		w.Exec(`UPDATE tenants SET `+quotaColumns[resource]+` = $1 WHERE name = $2`, quota, tenant)
	}
	if err := s.DB.Commit(ctx, w); err != nil {
		return Amounts{}, err
	}
	controls, err := s.readControls(ctx)
	return controls[tenant].quotas, err
}

// change begins an audited write to a tenant's row. A name that is nobody's is
// refused, or a slip would seem to have stopped a tenant that runs on.
func (s *Service) change(ctx context.Context, tenant, action, detail string) (*store.Write, error) {
	names, err := s.Names(ctx)
	if err != nil {
		return nil, err
	}
	if !slices.Contains(names, tenant) {
		hint := "a tenant begins with its first key"
		if nearest := suggest.Nearest(tenant, names); nearest != "" {
			hint = "did you mean " + nearest + "?"
		}
		return nil, fault.New(fault.NotFound, fmt.Sprintf("there is no tenant %q; %s", tenant, hint))
	}
	w := &store.Write{}
	w.Exec(`INSERT INTO tenants (name) VALUES ($1) ON CONFLICT DO NOTHING`, tenant)
	s.Audit.Record(w, auth.Operator(tenant).Did(action, tenant, detail))
	return w, nil
}
