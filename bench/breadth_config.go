package main

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
)

// scheduled is a workflow whose schedule does not tick while the suite runs.
const (
	scheduled           = "scheduled"
	scheduledDefinition = `triggers: [{type: schedule, config: {cron: "0 3 29 2 *", timezone: Europe/Berlin}}]
nodes: [{id: check, type: core.noop}]`
)

func (f *fixture) activeSchedule() string { return f.changeSchedule("resume") }
func (f *fixture) pausedSchedule() string { return f.changeSchedule("pause") }

func (f *fixture) changeSchedule(verb string) string {
	f.check(f.define(scheduled, scheduledDefinition))
	return f.submit("/admin/schedules/"+scheduled+"/schedule/"+verb, "", http.StatusOK, "workflowId")
}

// onSchedule is on for an operation whose trigger is a schedule.
func onSchedule(prepare func(*fixture) string) recipe {
	return func(f *fixture) call { return call{id: prepare(f), trigger: "schedule"} }
}

// configFolder holds the sample workflow, an endpoint, and as many approvers as the fixture has of everything.
func (f *fixture) configFolder() string {
	var approvers strings.Builder
	for i := range f.crowd {
		fmt.Fprintf(&approvers, "- {id: configured%d, groups: [configured]}\n", i)
	}
	dir := f.newPath()
	f.check(os.Mkdir(dir, 0o700))
	for name, content := range map[string]string{
		"sample.yaml":    "id: " + sample + "\n" + f.definition(),
		"approvers.yaml": approvers.String(),
		"endpoints.yaml": fmt.Sprintf("- {url: %q, events: [run.failed], tags: [unused]}", f.echo.url+"?configured"),
	} {
		f.check(os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	return dir
}

// appliedFolder is a folder that the tenant matches already.
func (f *fixture) appliedFolder() string {
	dir := f.configFolder()
	f.check(with("", fixed(dir))(f, []string{"apply"})())
	return dir
}
