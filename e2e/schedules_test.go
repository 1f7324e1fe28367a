package e2e

import (
	"net/http"
	"testing"

	"github.com/wophost/wophost/internal/hosttest"
)

const everySecond = `id: pulse
triggers: [{type: schedule, config: {cron: "* * * * * *", timezone: Asia/Tokyo, overlap: allow, inputs: {region: eu}}}]
variables: [{name: scheduledFor, type: string, required: true}, {name: region, type: string}]
nodes: [{id: n, type: core.noop}]`

func TestEachTickStartsOneRunThroughAKill(t *testing.T) {
	t.Parallel()
	process := hosttest.StartProcess(t, "--workflows", hosttest.WorkflowDir(t, everySecond))
	admin := process.Admin("acme")
	term := terminalOf(t, admin)
	wantHolds(t, term.ok("schedules", "list"), "off", "wophost schedules resume pulse schedule")
	wantHolds(t, term.ok("schedules", "resume", "pulse", "schedule"), "active")
	listRuns := func() []hosttest.JSON { return admin.Get("/runs").At("runs").Items() }
	hosttest.Eventually(t, "a tick", func() bool { return len(listRuns()) > 0 })
	process.Kill()
	process.Restart()
	before := len(listRuns())
	hosttest.Eventually(t, "a tick after the restart", func() bool { return len(listRuns()) > before })
	wantHolds(t, term.ok("schedules", "pause", "pulse", "schedule"), "paused")
	wantHolds(t, term.ok("schedules", "get", "pulse", "schedule"), "started")

	ticks := map[string]bool{}
	for _, firing := range admin.Get("/admin/schedules/pulse/schedule").At("firings").Items() {
		if firing.Text("outcome") == "started" {
			run := admin.Run(firing.Text("runId")).Await("completed")
			wantText(t, run, "metadata.schedule.scheduledFor", firing.Text("scheduledFor"), "variables.region", "eu")
			wantHolds(t, run.Text("variables.scheduledFor"), "+09:00")
			ticks[firing.Text("scheduledFor")] = true
		}
	}
	if runs := len(listRuns()); runs != len(ticks) {
		t.Errorf("%d runs for %d ticks", runs, len(ticks))
	}
	other := process.Admin("globex")
	wantText(t, other.Get("/admin/schedules/pulse/schedule"), "status", "off")
	other.Post("/admin/schedules/pulse/nightly/pause", nil).WantError(http.StatusNotFound, "not_found")
}
