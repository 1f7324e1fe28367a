package main

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/wophost/wophost/internal/client"
	"github.com/wophost/wophost/internal/fault"
)

func runsCommand() *cobra.Command {
	list := listing{
		path: "/admin/runs", member: "runs", whenEmpty: "No runs. Start one with: wophost runs create WORKFLOW",
		columns: []column{{"ID", "runId"}, {"WORKFLOW", "workflowId"}, {"STATUS", "status"}, {"STARTED", "startedAt"}, {"ENDED", "completedAt"}, {"RETRIED AS", "retriedAs"}, {"QUARANTINED", "quarantined"}, {"TITLE", "title"}},
		filters: append([]filter{
			{"workflow", "workflowId", "only this workflow's runs", nil},
			{"tag", "tag", "only runs with this tag", nil},
			{"status", "status", "only runs with this status", []string{
				"running", "paused", "waiting-approval", "waiting-input", "waiting-external", "cancelling", "completed", "failed", "cancelled",
			}},
		}, searchFilters...),
	}.command("List runs, newest first", "wophost runs list --status waiting-approval", "wophost runs list --search 'order 1042' --from 7d")

	get := calling(define("get RUN", "Show a run", `wophost runs get "$RUN"`), []column{
		{"Run", "runId"}, {"Workflow", "workflowId"}, {"Status", "status"}, {"Waiting at", "currentNodeId"}, {"Error", "error.message"},
		{"Started by", "owner.subject.subjectId"}, {"Started", "startedAt"}, {"Ended", "completedAt"}, {"Tags", "tags"},
		{"Inputs", "inputs"}, {"Variables", "variables"},
	}, to(http.MethodGet, "/runs/%s"))

	cancel := define("cancel RUN", "Cancel a run", `wophost runs cancel "$RUN" --reason 'sent twice'`)
	reason := cancel.Flags().String("reason", "", "why, for the run's log")
	calling(cancel, []column{{"Run", "runId"}, {"Status", "status"}}, func(args []string) (client.Request, error) {
		return cancelRequest(args[0], *reason), nil
	})

	return group("runs", "Start, follow, pause, cancel and retry runs", runsCreateCommand(), list, get, runsWhyCommand(), runsWatchCommand(),
		pauseCommand("pause", "Pause a run and its children"), pauseCommand("resume", "Let a paused run go on"), cancel, runsRetryCommand())
}

func pauseCommand(verb, short string) *cobra.Command {
	cmd := define(verb+" RUN", short, "wophost runs "+verb+` "$RUN"`)
	return calling(cmd, []column{{"Run", "runId"}, {"Status", "status"}}, func(args []string) (client.Request, error) {
		return client.Request{Method: http.MethodPost, Path: client.Path("runs", args[0]) + ":" + verb}, nil
	})
}

func cancelRequest(runID, reason string) client.Request {
	return client.Request{Method: http.MethodPost, Path: client.Path("runs", runID, "cancel"), Body: struct {
		Reason string `json:"reason,omitempty"`
	}{reason}}
}

type newRun struct {
	WorkflowID  string                    `json:"workflowId"`
	Inputs      map[string]jsontext.Value `json:"inputs,omitempty"`
	Tags        []string                  `json:"tags,omitempty"`
	CallbackURL string                    `json:"callbackUrl,omitempty"`
}

type createdRun struct {
	RunID string `json:"runId"`
}

func runsCreateCommand() *cobra.Command {
	cmd := define("create WORKFLOW", "Start a run, and wait for its approval if asked to",
		"wophost runs create refund -i customer=ana -i amount:=720",
		`wophost runs create approval -i title='Deploy v2?' --require-approval --timeout 2h --key "$CI_JOB_ID" --cancel-on-exit`)
	cmd.Long = "Start a run and print its id. Its status goes to standard error.\n\nWith --wait, " + exitCodesHelp
	var (
		run     newRun
		waiting waiter
		f       = cmd.Flags()
	)
	pairs := f.StringArrayP("input", "i", nil, "an input, as `name=text` or name:=JSON")
	file := f.String("inputs", "", "read a JSON or YAML object of inputs from this `file`, or - for standard input")
	f.StringArrayVar(&run.Tags, "tag", nil, "a `tag` to find the run by")
	f.StringVar(&run.CallbackURL, "callback-url", "", "`URL` that is told whenever the run waits at a gate")
	key := f.String("key", "", "a name for this request, such as a CI job's id: repeating it within a day joins the same run")
	// WOPHOST_KEY is the API key. Read as this flag, it would make every run the same run.
	ignoreEnvironment(cmd, "key")
	wait := f.Bool("wait", false, "wait for the run to end; exit 0 only if it completed and every approval in it was accepted")
	waiting.flags(f)
	f.BoolVar(&waiting.cancelOnExit, "cancel-on-exit", false, "cancel the run if the wait times out or is interrupted")

	return remote(cmd, func(cmd *cobra.Command, args []string, c *client.Client) (err error) {
		*wait = *wait || waiting.requireApproval
		if !*wait && (waiting.cancelOnExit || waiting.timeout > 0) {
			return usageErrorf("--timeout and --cancel-on-exit need --wait")
		}
		if err := refuseEmpty(cmd, "key", "callback-url", "inputs"); err != nil {
			return err
		}
		run.WorkflowID = args[0]
		if run.Inputs, err = readInputs(cmd.InOrStdin(), *file, *pairs); err != nil {
			return err
		}
		// The true status, but at once, since a script may start many runs.
		request := client.Request{Method: http.MethodPost, Path: "/runs", Body: run, Strict: true, Wait: new(0)}
		if *key != "" {
			// A job may start several workflows.
			request.IdempotencyKey = idempotencyKey(run.WorkflowID, *key)
		}
		if *wait {
			return waiting.createAndWait(cmd, c, request)
		}
		var created jsontext.Value
		if err := c.Call(cmd.Context(), request, &created); err != nil {
			return notCreated(err)
		}
		if wantsJSON(cmd) {
			return showJSON(cmd.OutOrStdout(), created)
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), textAt(created, "runId"))
		status := textAt(created, "status")
		if why := textAt(created, "error.message"); why != "" {
			status += ": " + why
		}
		cmd.PrintErrln("Status:", status)
		return err
	})
}

// idempotencyKey makes the 22 or more plain characters that the protocol wants.
func idempotencyKey(within, name string) string {
	sum := sha256.Sum256([]byte(within + "\x00" + name))
	return hex.EncodeToString(sum[:])
}

// notCreated adds what to try.
func notCreated(err error) error {
	switch {
	case fault.Is(err, fault.IdempotencyKeyMismatch):
		return fmt.Errorf("%w\nThis --key was first used with other inputs or by another caller", err)
	case fault.Is(err, fault.NotFound):
		return fmt.Errorf("%w\nSee `wophost workflows list`, or add it with `wophost workflows push FILE`", err)
	}
	return err
}
