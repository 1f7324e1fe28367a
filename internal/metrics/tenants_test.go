package metrics

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/wophost/wophost/internal/tenants"
)

func TestOnlyTheHeaviestTenantsAreNamed(t *testing.T) {
	all := make([]tenants.Tenant, 1000)
	for i := range all {
		all[i] = tenants.Tenant{Name: fmt.Sprint("t", i), Usage: tenants.Amounts{OpenRuns: int64(i), StoredBytes: int64(1000 - i)}}
	}
	all[500].SuspendedAt = "2027-01-02T00:00:00.000Z"
	m, page := New("test"), httptest.NewRecorder()
	m.registry.MustRegister(tenantGauges(func() []tenants.Tenant { return all }))
	m.Handler(slog.New(slog.DiscardHandler)).ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	for text, want := range map[string]int{
		`{tenant="`: 2 * heaviest, `wophost_tenant_open_runs{tenant="t990"} 990`: 1, `wophost_tenant_stored_bytes{tenant="t0"} 1000`: 1,
		"\nwophost_tenants_suspended 1\n": 1,
	} {
		if got := strings.Count(page.Body.String(), text); got != want {
			t.Errorf("%q is there %d times, want %d", text, got, want)
		}
	}
}
