package golden

import (
	"net/url"
	"testing"

	"github.com/wophost/wophost/internal/host"
	"github.com/wophost/wophost/internal/hosttest"
)

func TestWhatAReleaseStoredIsFoundAndVerifies(t *testing.T) {
	eachRelease(t, func(t *testing.T, release string) {
		storage, m := restore(t, release, engineUnderTest())
		clock := &clock{stoppedAt: m.StoppedAt}
		admin := hosttest.Start(t, func(c *host.Config) {
			c.Storage, c.Clock, c.OnUnnamed = storage, clock.now, wantTenantNamed(t)
			c.Egress.AllowPrivate = false // nothing listens where the release delivered
		}).Admin("acme")
		decided := admin.Get("/approvals?state=decided&limit=5").At("approvals").Items()
		if len(decided) == 0 {
			t.Fatal("the store has no decided request")
		}
		for _, approval := range decided {
			q := url.QueryEscape(approval.Text("title") + " " + approval.Text("runId"))
			if runs := admin.Get("/admin/runs?q=" + q).At("runs").Items(); len(runs) == 0 || runs[0].Text("runId") != approval.Text("runId") {
				t.Errorf("%s finds %s", q, runs)
			}
		}
		if len(admin.Get("/admin/audit?q=vote").At("entries").Items()) == 0 || admin.Get("/audit/verify").Text("chainValid") != "true" {
			t.Errorf("its votes are not found, or do not verify: %s", admin.Get("/audit/verify"))
		}
	})
}
