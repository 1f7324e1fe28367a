package main

import (
	"net/http"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/wophost/wophost/internal/client"
	"github.com/wophost/wophost/internal/triggers"
)

var hookFields = []column{
	{"URL", "url"}, {"Verifies", "verify"}, {"Enabled", "enabled"}, {"Secret", "secret"},
	{"Sender's secret stored", "senderSecret"}, {"Previous secret works until", "previousSecretExpiresAt"},
}

// hookPath is the path of the hook that the arguments WORKFLOW TRIGGER name.
func hookPath(args []string) string { return client.Path("admin", "hooks", args[0], args[1]) }

func hooksCommand() *cobra.Command {
	list := listing{
		path: "/admin/hooks", member: "hooks", whenEmpty: "No hooks. Give a workflow one with: triggers: [webhook]",
		columns: []column{{"WORKFLOW", "workflowId"}, {"TRIGGER", "triggerId"}, {"VERIFIES", "verify"}, {"ENABLED", "enabled"}, {"URL", "url"}},
	}.command("List the webhook triggers of every workflow", "wophost hooks list")
	get := calling(define("get WORKFLOW TRIGGER", "Show a hook's URL and secret", "wophost hooks get invoice webhook"), hookFields,
		func(args []string) (client.Request, error) {
			return client.Request{Method: http.MethodGet, Path: hookPath(args)}, nil
		})
	return group("hooks", "Manage the URLs at which other systems start runs", list, get, hookSecretCommand(), hookRotateCommand(), hookMessagesCommand())
}

func hookSecretCommand() *cobra.Command {
	cmd := define("set-secret WORKFLOW TRIGGER", "Store the sender's own signing secret, read from standard input", "wophost hooks set-secret invoice webhook < stripe-secret.txt")
	var overlap time.Duration
	durationFlag(cmd.Flags(), &overlap, "overlap", "how long the old secret is still accepted")
	return calling(cmd, hookFields, func(args []string) (client.Request, error) {
		secret, err := readSecret(cmd)
		body := triggers.SenderSecret{Secret: secret, OverlapSeconds: int64(overlap.Seconds())}
		return client.Request{Method: http.MethodPut, Path: hookPath(args) + "/secret", Body: body}, err
	})
}

func hookRotateCommand() *cobra.Command {
	cmd := define("rotate-secret WORKFLOW TRIGGER", "Give a hook a new secret of the host's making", "wophost hooks rotate-secret invoice webhook --overlap 0s")
	overlap := 24 * time.Hour
	durationFlag(cmd.Flags(), &overlap, "overlap", "how long the old secret is still accepted")
	return calling(cmd, hookFields, func(args []string) (client.Request, error) {
		body := triggers.Rotation{OverlapSeconds: new(int64(overlap.Seconds()))}
		return client.Request{Method: http.MethodPost, Path: hookPath(args) + "/rotate-secret", Body: body}, nil
	})
}

func hookMessagesCommand() *cobra.Command {
	cmd := define("messages WORKFLOW TRIGGER", "List a hook's recent messages, and why each started no run", "wophost hooks messages invoice webhook")
	return remote(cmd, func(cmd *cobra.Command, args []string, c *client.Client) error {
		var recent struct {
			Messages []jsontext.Value `json:"messages"`
		}
		if err := c.Call(cmd.Context(), client.Request{Method: http.MethodGet, Path: hookPath(args) + "/messages"}, &recent); err != nil {
			return err
		}
		return showList(cmd, recent.Messages, "No message has reached this hook lately.",
			[]column{{"RECEIVED", "receivedAt"}, {"OUTCOME", "outcome"}, {"EVENT", "event"}, {"RUN", "runId"}, {"REASON", "reason"}})
	})
}
