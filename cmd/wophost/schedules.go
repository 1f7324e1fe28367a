package main

import (
	"fmt"
	"net/http"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/wophost/wophost/internal/client"
)

var scheduleFields = []column{
	{"Workflow", "workflowId"}, {"Trigger", "triggerId"}, {"Cron", "cron"}, {"Time zone", "timezone"}, {"Overlap", "overlap"},
	{"Missed ticks", "missedFirePolicy"}, {"Status", "status"}, {"Next", "nextFireAt"}, {"Upcoming", "upcoming"}, {"Problem", "problem"},
}

func schedulePath(args []string) string { return client.Path("admin", "schedules", args[0], args[1]) }

func schedulesCommand() *cobra.Command {
	list := listing{
		path: "/admin/schedules", member: "schedules", footnotes: scheduleNotes,
		whenEmpty: `No schedules. Give a workflow one with: triggers: [{type: schedule, config: {cron: "0 3 * * *"}}]`,
		columns: []column{
			{"WORKFLOW", "workflowId"}, {"TRIGGER", "triggerId"}, {"CRON", "cron"}, {"ZONE", "timezone"}, {"STATUS", "status"},
			{"NEXT", "nextFireAt"}, {"LAST", "lastFiring.scheduledFor"}, {"OUTCOME", "lastFiring.outcome"},
		},
	}.command("List schedules with their next and last ticks", "wophost schedules list")
	get := remote(define("get WORKFLOW TRIGGER", "Show a schedule's next ticks, and what became of the latest", "wophost schedules get nightly schedule"), showSchedule)
	change := func(verb, short string) *cobra.Command {
		return calling(define(verb+" WORKFLOW TRIGGER", short, "wophost schedules "+verb+" nightly schedule"), scheduleFields,
			func(args []string) (client.Request, error) {
				return client.Request{Method: http.MethodPost, Path: schedulePath(args) + "/" + verb}, nil
			})
	}
	return group("schedules", "See and pause the workflows that start by the clock", list, get,
		change("pause", "Stop a schedule from starting runs"),
		change("resume", "End a pause, or turn on the schedule of a folder's workflow"))
}

func scheduleNotes(schedule jsontext.Value) []string {
	name := textAt(schedule, "workflowId") + " " + textAt(schedule, "triggerId")
	switch problem := textAt(schedule, "problem"); {
	case problem != "":
		return []string{name + " is waiting: " + problem}
	case textAt(schedule, "status") == "off":
		return []string{"Turn it on with: wophost schedules resume " + name}
	case textAt(schedule, "lastFiring.outcome") == "refused":
		return []string{name + " was refused: " + textAt(schedule, "lastFiring.reason")}
	}
	return nil
}

func showSchedule(cmd *cobra.Command, args []string, c *client.Client) error {
	var schedule jsontext.Value
	if err := c.Get(cmd.Context(), schedulePath(args), &schedule); err != nil {
		return err
	}
	if err := showOne(cmd, schedule, scheduleFields); err != nil || wantsJSON(cmd) {
		return err
	}
	fmt.Fprintln(cmd.OutOrStdout())
	return showList(cmd, itemsAt(schedule, "firings"), "It has not ticked yet.",
		[]column{{"TICK", "scheduledFor"}, {"OUTCOME", "outcome"}, {"RUN", "runId"}, {"REASON", "reason"}})
}
