package console_test

import (
	"net/http"
	"testing"

	"github.com/wophost/wophost/internal/hosttest"
)

func TestAnAdminSeesAndPausesASchedule(t *testing.T) {
	s, b := startSite(t, "/ops"), startBrowser(t).withoutScripts()
	s.admin.Do(http.MethodPut, "/admin/workflows/often",
		`{"id":"often","nodes":[{"id":"n","type":"core.noop"}],"triggers":[{"type":"schedule","config":{"cron":"* * * * * *"}}]}`).Want(http.StatusOK)
	hosttest.Eventually(t, "a tick", func() bool {
		return s.admin.Get("/admin/schedules").Text("schedules.0.lastFiring.outcome") == "started"
	})
	b.open(s.public + "/console/schedules")
	b.signIn(s.admin.Key)
	b.inspect("schedules")
	b.follow(".rows a")
	b.see("#firings", "Started a run")
	b.inspect("schedule")
	b.follow("main form button")
	b.see("h1", "Paused")
	b.follow("main form button")
	b.see("#upcoming", "Next")
}
