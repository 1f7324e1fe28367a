package main

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/wophost/wophost/internal/approvers"
	"github.com/wophost/wophost/internal/client"
	"github.com/wophost/wophost/internal/interrupt"
)

func approvalsCommand() *cobra.Command {
	list := listing{
		path: "/approvals", member: "approvals", whenEmpty: "Nothing waits for you.",
		columns: []column{
			{"ID", "approvalId"}, {"WORKFLOW", "workflowId"}, {"KIND", "kind"}, {"ACCEPTS", "accepts"}, {"NEEDS", "requiredApprovals"},
			{"DEADLINE", "deadline"}, {"TITLE", "title"},
		},
	}.command("List what waits for your decision", "wophost approvals list")

	get := calling(define("get ID", "Show an approval, by its id or its run's", `wophost approvals get "$RUN"`), []column{
		{"Approval", "approvalId"}, {"Run", "runId"}, {"Title", "title"}, {"Description", "description"}, {"Artifact", "artifact"},
		{"Revision", "revision"}, {"Outcome", "outcome"}, {"Feedback", "feedback"}, {"Deadline", "deadline"}, {"Votes", "votes"},
		{"You cannot decide", "refusal"},
	}, to(http.MethodGet, "/approvals/%s"))

	stuck := listing{
		path: "/admin/stuck-approvals", member: "stuck", whenEmpty: "Nothing is stuck.",
		columns: []column{{"ID", "approval.approvalId"}, {"TITLE", "approval.title"}, {"NOBODY CAN DECIDE", "undecidable"}, {"NOT REACHED", "unreached"}},
	}.command("List the requests that nobody can decide, or whose email did not arrive", "wophost approvals stuck")
	stuck.Use = "stuck"

	return group("approvals", "See and decide what waits for you", list, get, stuck, voteCommand(interrupt.ActionAccept), voteCommand(interrupt.ActionReject))
}

type vote struct {
	Action   string `json:"action"`
	Feedback string `json:"feedback,omitempty"`
	Revision *int   `json:"revision,omitzero"`
}

type resolution struct {
	ResumeValue vote `json:"resumeValue"`
}

func voteCommand(action string) *cobra.Command {
	cmd := define(action+" ID", "Vote to "+action+" an approval, by its id or its run's",
		"wophost approvals "+action+` "$RUN" --comment 'checked the invoice'`)
	v := vote{Action: action}
	cmd.Flags().StringVarP(&v.Feedback, "comment", "m", "", "a comment to record with the vote")
	revision := cmd.Flags().Int("revision", 0, "the revision that you read, which accept needs once the artifact has been edited")
	return remote(cmd, func(cmd *cobra.Command, args []string, c *client.Client) error {
		var approval interrupt.Summary
		if err := c.Get(cmd.Context(), client.Path("approvals", args[0]), &approval); err != nil {
			return err
		}
		if approval.Kind != interrupt.Approval {
			return fmt.Errorf("this interrupt is of the kind %s, not an approval; answer it in the console or through the API", approval.Kind)
		}
		if approval.Outcome != interrupt.Pending {
			return fmt.Errorf("this approval is already closed: %s", approval.Outcome)
		}
		if cmd.Flags().Changed("revision") {
			v.Revision = revision
		}
		path := client.Path("runs", approval.RunID.String(), "interrupts", approval.NodeID)
		if err := c.Call(cmd.Context(), client.Request{Method: http.MethodPost, Path: path, Body: resolution{v}}, nil); err != nil {
			return err
		}
		return callAndShow(cmd, c, client.Request{Method: http.MethodGet, Path: client.Path("approvals", approval.ID.String())}, []column{
			{"Title", "title"}, {"Outcome", "outcome"}, {"Accepts", "accepts"}, {"Needs", "requiredApprovals"},
		})
	})
}

func approversCommand() *cobra.Command {
	columns := []column{{"Id", "id"}, {"Name", "name"}, {"Email", "email"}, {"Groups", "groups"}, {"Roles", "roles"}}
	list := listing{
		path: "/admin/approvers", member: "approvers", whenEmpty: "No approvers. Record one with: wophost approvers set ID", columns: headings(columns),
		filters: []filter{{"group", "group", "only this group's members", nil}, {"role", "role", "only those with this role", nil}},
	}.command("List the tenant's approvers", "wophost approvers list --group finance")
	fields := append(columns, column{"Notification URL", "notificationUrl"}, column{"OIDC subject", "oidcSubject"})

	set := define("set ID", "Record a person, replacing any record with that id",
		"wophost approvers set ana --name 'Ana Lima' --email ana@example.com --group approvers,finance")
	var profile approvers.Profile
	f := set.Flags()
	f.StringVar(&profile.Name, "name", "", "name to show")
	f.StringVar(&profile.Email, "email", "", "`address` to email their links to")
	f.StringVar(&profile.NotificationURL, "notification-url", "", "`URL` to post their links to")
	f.StringSliceVar(&profile.Groups, "group", nil, "their `groups`")
	f.StringSliceVar(&profile.Roles, "role", nil, "their `roles`")
	f.StringVar(&profile.OIDCSubject, "oidc-subject", "", "the sub claim of their login")
	calling(set, fields, func(args []string) (client.Request, error) {
		return client.Request{Method: http.MethodPut, Path: client.Path("admin", "approvers", args[0]), Body: profile}, nil
	})

	return group("approvers", "Manage the people who may decide", set, list,
		calling(define("get ID", "Show a person", "wophost approvers get ana"), fields, to(http.MethodGet, "/admin/approvers/%s")),
		calling(define("delete ID", "Remove a person, which voids their links", "wophost approvers delete ana"), nil, to(http.MethodDelete, "/admin/approvers/%s")))
}

// headings turns the fields of one item into the columns of a table.
func headings(fields []column) []column {
	columns := make([]column, len(fields))
	for i, field := range fields {
		columns[i] = column{strings.ToUpper(field.heading), field.path}
	}
	return columns
}
