//go:build unix

package soak

import (
	"net/http"
	"net/url"
	"time"
)

const pulse = `{"id": "pulse", "nodes": [{"id": "n", "type": "core.noop"}],
	"triggers": [{"type": "schedule", "config": {"cron": "* * * * * *", "overlap": "allow"}}]}`

// startSchedule has a tenant of its own tick every second. What it returns checks that no tick has two
// runs, and that each of the latest either has its run or is on record as missed.
func (c *cluster) startSchedule() (check func()) {
	const path = "/admin/schedules/pulse/schedule"
	admin := c.hosts[0].Admin("clock")
	admin.Do(http.MethodPut, "/admin/workflows/pulse", pulse).Want(http.StatusOK)
	return func() {
		admin.Post(path+"/pause", nil).Want(http.StatusOK)
		runOf := map[string]string{}
		for query := ""; ; {
			page := admin.Get("/runs?limit=100" + query)
			for _, listed := range page.At("runs").Items() {
				id := listed.Text("runId")
				tick := admin.Get(runPath(id)).Text("metadata.schedule.scheduledFor")
				if other, twice := runOf[tick]; twice {
					c.t.Errorf("the tick %s started both %s and %s", tick, other, id)
				}
				runOf[tick] = id
			}
			if page.Text("nextCursor") == "" {
				break
			}
			query = "&cursor=" + url.QueryEscape(page.Text("nextCursor"))
		}
		var later time.Time
		for _, firing := range admin.Get(path).At("firings").Items() {
			tick, err := time.Parse(time.RFC3339, firing.Text("scheduledFor"))
			isAccountedFor := firing.Text("outcome") == "missed" || later.IsZero() || later.Sub(tick) == time.Second
			if err != nil || !isAccountedFor || runOf[firing.Text("scheduledFor")] != firing.Text("runId") {
				c.t.Errorf("%s has the run %q, and the next tick on record is %v", firing, runOf[firing.Text("scheduledFor")], later)
			}
			later = tick
		}
		if c.t.Logf("%d ticks started a run", len(runOf)); len(runOf) == 0 {
			c.t.Error("the schedule never fired")
		}
	}
}
